package read

import (
	"strconv"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// declaredSize is the size that the header of a Matrix Market or DIMACS file states.
type declaredSize struct {
	vertices, entries int64
}

// parseCount reads a number of a header.
func (p *parser) parseCount(field []byte) (uint64, *diag.Error) {
	n, err := strconv.ParseUint(string(field), 10, 64)
	if err != nil {
		return 0, p.errorf("correct the size", "the size %s is not a whole number below 2^64", quoted(field))
	}
	return n, nil
}

// declare passes a header's size to the builder. It refuses a size that is too large, before any memory is
// allocated.
func (p *parser) declare(vertices, entries uint64) (declaredSize, *diag.Error) {
	if vertices == 0 {
		return declaredSize{}, p.errorf("correct the size", "the graph has no vertices")
	}
	return declaredSize{int64(vertices), int64(entries)}, p.atCurrentLine(p.builder.Declare(vertices, entries))
}

// addEntry adds an edge whose ends must be between 1 and the number of vertices.
func (p *parser) addEntry(s declaredSize, ends [][]byte, weight float64) *diag.Error {
	var ids [2]int64
	for i := range ids {
		id, ok := ParseID(ends[i])
		ids[i] = id.Bits
		if !ok || id.Bits < 1 || id.Bits > s.vertices {
			return p.errorf("number the vertices from 1, or correct the size in the header", "%s is not a vertex from 1 to %d", quoted(ends[i]), s.vertices)
		}
	}
	if err := p.countEntry(s); err != nil {
		return err
	}
	return p.atCurrentLine(p.builder.Add(ids[0], ids[1], weight))
}

// countEntry counts an entry, and refuses it if the header declares no more.
func (p *parser) countEntry(s declaredSize) *diag.Error {
	if p.entriesRead == s.entries {
		return p.errorf("correct the size in the header", "the file has more than the %d entries that its header declares", s.entries)
	}
	p.entriesRead++
	return nil
}

// checkComplete is called after the last line, and refuses a file that has too few entries.
func (p *parser) checkComplete(s declaredSize) *diag.Error {
	if p.entriesRead < s.entries {
		return p.truncated(p.entriesRead, s.entries, "entries")
	}
	return nil
}

func (p *parser) truncated(found, declared int64, what string) *diag.Error {
	return p.errorf("fetch the whole file, or correct the count in its header", "the file is truncated: it ends after %d of the %d %s that it declares", found, declared, what)
}

// truncationHint returns words to add to an error about a line, if the input ends in the middle of that line.
func (p *parser) truncationHint() string {
	if p.unfinished {
		return ", and the file ends there as if it were truncated"
	}
	return ""
}
