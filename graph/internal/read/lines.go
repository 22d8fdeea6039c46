package read

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/vyre-runtime/vyre/internal/diag"
)

const (
	maxLineBytes = 1 << 20
	// maxMETISLineBytes is larger, since one line has all the neighbours of a hub.
	maxMETISLineBytes = 256 << 20
	// reportBytes is how much text is read between checks of the context, and reports of progress.
	reportBytes = 256 << 10
)

// lines yields the non-blank lines of an input. A line may end in LF, CRLF or CR.
type lines struct {
	name string
	// text is the current line without the blanks around it, and raw has them.
	text, raw []byte
	number    int
	// unfinished means that the input ended in the middle of a line.
	unfinished bool
	// err says why reading stopped before the end of the input.
	err error
	// overlong is set at a line that is longer than maxLineBytes. next then yields no more lines, but
	// observe still sees them.
	overlong *diag.Error
	// observe, if set, sees every line, blank or not, until it returns false.
	observe func(number int, raw []byte) (wantsMore bool)
	// ahead holds the lines that were read for lookAhead, and that next has yet to yield.
	ahead []savedLine
	// scanned counts the lines taken from the scanner.
	scanned int
	// searched is how much of the scanner's data is known to hold no line ending.
	searched int

	ctx        context.Context
	input      countingReader
	scanner    *bufio.Scanner
	report     func(bytes int64)
	unreported int
	// endsInLine means that the scanner's last line had no ending.
	endsInLine bool
}

type savedLine struct {
	number     int
	raw        []byte
	unfinished bool
}

type countingReader struct {
	io.Reader
	bytes int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.bytes += int64(n)
	return n, err
}

func newLines(ctx context.Context, input io.Reader, name string, report func(bytes int64)) *lines {
	l := &lines{name: name, ctx: ctx, input: countingReader{Reader: input}, report: report}
	text, err := decode(&l.input)
	if err != nil {
		l.fail(err)
		return l
	}
	l.scanner = bufio.NewScanner(text)
	l.scanner.Buffer(make([]byte, bufferBytes), 2*maxMETISLineBytes)
	l.scanner.Split(l.split)
	return l
}

func lineTooLong(limit int) *diag.Error {
	return diag.New(fmt.Sprintf("the line is longer than %d MiB", limit>>20), "write one edge on each line")
}

func (l *lines) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	start := l.searched
	l.searched = 0
	for i, c := range data[start:] {
		i += start
		switch {
		case c > '\r':
		case c == '\n':
			return i + 1, data[:i], nil
		case c != '\r':
		case i+1 == len(data) && !atEOF:
			l.searched = i
			return 0, nil, nil
		case i+1 < len(data) && data[i+1] == '\n':
			return i + 2, data[:i], nil
		default:
			return i + 1, data[:i], nil
		}
	}
	limit := maxLineBytes
	if l.observe != nil && l.scanned > 0 {
		limit = maxMETISLineBytes
	}
	switch {
	case len(data) > limit:
		return 0, nil, lineTooLong(limit)
	case !atEOF || len(data) == 0:
		l.searched = len(data)
		return 0, nil, nil
	}
	l.endsInLine = true
	return len(data), data, nil
}

// scan takes a line from the input, and shows it to the observer.
func (l *lines) scan() (raw []byte, ok bool) {
	if l.err != nil {
		return nil, false
	}
	if !l.scanner.Scan() || l.endsInLine && l.scanner.Err() != nil {
		if err := l.scanner.Err(); err != nil {
			l.scanned++
			l.fail(err)
		}
		return nil, false
	}
	raw = l.scanner.Bytes()
	l.scanned++
	l.unreported += len(raw) + 1
	if l.unreported > reportBytes {
		l.unreported = 0
		l.err = l.ctx.Err()
		l.report(l.input.bytes)
	}
	if l.observe != nil && !l.observe(l.scanned, raw) {
		l.observe = nil
	}
	if len(raw) > maxLineBytes && l.overlong == nil {
		l.overlong = lineTooLong(maxLineBytes)
		l.overlong.File, l.overlong.Line = l.name, l.scanned
	}
	return raw, true
}

// moveTo makes a line the current one.
func (l *lines) moveTo(line savedLine) {
	l.number = line.number
	l.raw = line.raw
	l.text = trim(line.raw)
	l.unfinished = line.unfinished
}

// next moves to the next line that is not blank.
func (l *lines) next() bool {
	if len(l.ahead) > 0 {
		l.moveTo(l.ahead[0])
		l.ahead = l.ahead[1:]
		return true
	}
	for l.overlong == nil {
		raw, ok := l.scan()
		if !ok || l.overlong != nil {
			break
		}
		l.moveTo(savedLine{l.scanned, raw, l.endsInLine})
		if len(l.text) > 0 {
			return true
		}
	}
	return false
}

// lookAhead returns the current line and up to count more that are not blank, without
// moving. It stops early at a few megabytes.
func (l *lines) lookAhead(count int) []savedLine {
	l.raw = slices.Clone(l.raw) // The scanner will reuse its memory.
	l.text = trim(l.raw)
	for kept := 0; len(l.ahead) < count && kept < maxLineBytes && l.overlong == nil; {
		raw, ok := l.scan()
		if !ok || l.overlong != nil {
			break
		}
		if len(trim(raw)) > 0 {
			l.ahead = append(l.ahead, savedLine{l.scanned, slices.Clone(raw), l.endsInLine})
			kept += len(raw)
		}
	}
	return append([]savedLine{{l.number, l.raw, l.unfinished}}, l.ahead...)
}

// drain passes the rest of the input to observe, for as long as that wants more.
func (l *lines) drain() {
	for more := true; more && l.observe != nil; {
		_, more = l.scan()
	}
}

func (l *lines) fail(err error) {
	const fetchAgain = "download or compress it again"
	problem, known := errors.AsType[*diag.Error](err)
	switch {
	case known:
	case errors.Is(err, io.ErrUnexpectedEOF):
		problem = diag.New("the file is truncated: its compressed data ends early", fetchAgain)
	case errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader) || errors.As(err, new(flate.CorruptInputError)):
		problem = diag.New("the file is damaged: "+err.Error(), fetchAgain)
	default:
		problem = Unreadable(l.name, err)
	}
	problem.File, problem.Line = l.name, l.scanned
	l.err = problem
}

// Unreadable is the error for a file that the system would not open or read.
func Unreadable(name string, err error) *diag.Error {
	reason := err
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		reason = inner.Err
	}
	return &diag.Error{File: name, Message: "cannot read the graph: " + reason.Error(), Fix: "correct its path or its permissions", Err: err}
}

// trim drops blanks from both ends of text. It also drops the characters that an editor does not show: a
// byte order mark, a zero-width space, and the Ctrl-Z that ends a DOS file.
func trim(text []byte) []byte {
	isPlain := func(c byte) bool { return c > ' ' && c < utf8.RuneSelf }
	if len(text) == 0 || isPlain(text[0]) && isPlain(text[len(text)-1]) {
		return text
	}
	return bytes.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' || r == '\x1a' })
}
