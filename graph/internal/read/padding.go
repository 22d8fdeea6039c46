package read

import (
	"bytes"
	"fmt"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// Ids such as 02134 and 2134 are one number, but may be two vertices, as postal codes are.
// A file can pad its ids with zeros, as long as it writes each id in only one way.

// paddedID is what is known of an id that has been written with leading zeros.
type paddedID struct {
	zeros int32
	// uses counts the edge ends that were written with those zeros.
	uses uint32
}

func leadingZeros(field []byte) (zeros int32) {
	digits := bytes.TrimLeft(field, "+-")
	for len(digits) > 1 && digits[0] == '0' && digits[1] >= '0' && digits[1] <= '9' {
		digits = digits[1:]
		zeros++
	}
	return zeros
}

// notePadding counts one use of an id, if its field has leading zeros.
func (l *edgeList) notePadding(field []byte, id int64) *diag.Error {
	const bytesPerID = 32 // in the map
	if l.names != nil {
		return nil
	}
	zeros := leadingZeros(field)
	if zeros == 0 {
		return nil
	}
	known, found := l.padded[id]
	if found && known.zeros != zeros {
		return l.atCurrentLine(twoSpellings(id))
	}
	if int64(len(l.padded)) > l.options.MaxBytes/bytesPerID {
		return l.errorf("take the zeros out, or raise the limit (--max-bytes, or Options.MaxBytes)", "the graph has too many ids with leading zeros")
	}
	if l.padded == nil {
		l.padded = map[int64]paddedID{}
	}
	l.padded[id] = paddedID{zeros: zeros, uses: known.uses + 1}
	return nil
}

// checkPadding is called after the last line. It refuses an id that was written both with and without
// leading zeros.
func (l *edgeList) checkPadding() *diag.Error {
	if l.padded == nil {
		return nil
	}
	for id := range l.builder.Ends() {
		known, found := l.padded[id]
		if !found {
			continue
		}
		if known.uses == 0 {
			problem := twoSpellings(id)
			problem.File = l.name
			return problem
		}
		known.uses--
		l.padded[id] = known
	}
	return nil
}

func twoSpellings(id int64) *diag.Error {
	return diag.New(fmt.Sprintf("the id %d is written with different numbers of leading zeros, so it could be one vertex or several", id),
		"add --names (Options.Names) to keep them apart, or write the id in one way")
}
