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
	"unicode"
	"unicode/utf8"

	"github.com/vyre-runtime/vyre/internal/diag"
)

const (
	maxLineBytes = 1 << 20
	// reportBytes is how much text passes between looks at the context.
	reportBytes = 256 << 10
)

// lines yields the lines of an input that are not blank. They end in LF, CRLF or CR.
type lines struct {
	name string
	// text is the current line without the blanks around it, and raw has them.
	text, raw []byte
	number    int
	// unfinished means that the input ended in the middle of a line.
	unfinished bool
	// err is why the lines ended early.
	err error

	ctx        context.Context
	input      countingReader
	scanner    *bufio.Scanner
	report     func(bytes int64)
	unreported int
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
	l.scanner.Buffer(make([]byte, bufferBytes), maxLineBytes)
	l.scanner.Split(l.split)
	return l
}

func (l *lines) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	for i, c := range data {
		switch {
		case c > '\r':
		case c == '\n':
			return i + 1, data[:i], nil
		case c != '\r':
		case i+1 == len(data) && !atEOF:
			return 0, nil, nil
		case i+1 < len(data) && data[i+1] == '\n':
			return i + 2, data[:i], nil
		default:
			return i + 1, data[:i], nil
		}
	}
	if !atEOF || len(data) == 0 {
		return 0, nil, nil
	}
	l.unfinished = true
	return len(data), data, nil
}

func (l *lines) next() bool {
	for l.err == nil && l.scanner.Scan() {
		if l.unfinished && l.scanner.Err() != nil {
			break
		}
		l.raw = l.scanner.Bytes()
		l.number++
		if l.unreported += len(l.raw) + 1; l.unreported > reportBytes {
			l.unreported, l.err = 0, l.ctx.Err()
			l.report(l.input.bytes)
		}
		if l.text = trim(l.raw); len(l.text) > 0 {
			return true
		}
	}
	if l.err == nil && l.scanner.Err() != nil {
		l.number++
		l.fail(l.scanner.Err())
	}
	return false
}

func (l *lines) fail(err error) {
	const fetchAgain = "download or compress it again"
	problem, known := errors.AsType[*diag.Error](err)
	switch {
	case known:
	case errors.Is(err, bufio.ErrTooLong):
		problem = diag.New(fmt.Sprintf("the line is longer than %d MiB", maxLineBytes>>20), "write one edge on each line")
	case errors.Is(err, io.ErrUnexpectedEOF):
		problem = diag.New("the file is truncated: its compressed data ends early", fetchAgain)
	case errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader) || errors.As(err, new(flate.CorruptInputError)):
		problem = diag.New("the file is damaged: "+err.Error(), fetchAgain)
	default:
		problem = Unreadable(l.name, err)
	}
	problem.File, problem.Line, l.err = l.name, l.number, problem
}

// Unreadable is the error for a file that the system would not open or read.
func Unreadable(name string, err error) *diag.Error {
	reason := err
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		reason = inner.Err
	}
	return &diag.Error{File: name, Message: "cannot read the graph: " + reason.Error(), Fix: "correct its path or its permissions", Err: err}
}

// trim drops blanks from both ends, and with them what an editor does not show:
// a byte order mark, a space of no width, and the Ctrl-Z that ends a DOS file.
func trim(text []byte) []byte {
	isPlain := func(c byte) bool { return c > ' ' && c < utf8.RuneSelf }
	if len(text) == 0 || isPlain(text[0]) && isPlain(text[len(text)-1]) {
		return text
	}
	return bytes.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' || r == '\x1a' })
}
