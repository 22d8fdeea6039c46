// Package textfile undoes what editors and shells do to text: byte-order marks,
// UTF-16, and line endings other than LF.
package textfile

import (
	"bufio"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

const (
	mark = "\ufeff"
	// headBytes is how much of a text shows its encoding.
	headBytes = 4
)

// IsUTF16 reports whether a text that starts so is in UTF-16.
func IsUTF16[T string | []byte](text T) bool {
	_, wide := byteOrder(string(text[:min(len(text), headBytes)]))
	return wide
}

func byteOrder(head string) (_ unicode.Endianness, wide bool) {
	// Without a mark, UTF-16 shows by the zero in each ASCII character.
	zeroAt := func(i int) bool {
		return len(head) == headBytes && head[i]|head[i+2] == 0 && head[1-i] != 0 && head[3-i] != 0
	}
	if strings.HasPrefix(head, "\xff\xfe") || zeroAt(1) {
		return unicode.LittleEndian, true
	}
	return unicode.BigEndian, strings.HasPrefix(head, "\xfe\xff") || zeroAt(0)
}

// Clean drops the mark of a UTF-8 text, and ends its lines in LF.
func Clean(text string) string {
	if text = strings.TrimPrefix(text, mark); !strings.Contains(text, "\r") {
		return text
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
}

// UTF8 returns the text of r in UTF-8 with no mark. It waits for the first few
// bytes, but not past the end of the first line.
func UTF8(r *bufio.Reader) io.Reader {
	var head []byte
	for n := 1; n <= headBytes; n++ {
		if head, _ = r.Peek(n); len(head) < n || head[n-1] == '\n' && r.Buffered() == n {
			break
		}
	}
	if order, wide := byteOrder(string(head)); wide {
		return unicode.UTF16(order, unicode.UseBOM).NewDecoder().Reader(r)
	}
	if strings.HasPrefix(string(head), mark) {
		_, _ = r.Discard(len(mark)) // It has been peeked at.
	}
	return r
}

// NewReader is [UTF8], with every line ending in LF.
func NewReader(r io.Reader) io.Reader { return &lineFeeds{from: UTF8(bufio.NewReader(r))} }

// lineFeeds ends a line at its CR, since the LF of a pipe may never come.
type lineFeeds struct {
	from    io.Reader
	afterCR bool
}

func (l *lineFeeds) Read(into []byte) (kept int, _ error) {
	for {
		n, err := l.from.Read(into)
		for _, c := range into[:n] {
			repeated := c == '\n' && l.afterCR
			if l.afterCR = c == '\r'; l.afterCR {
				c = '\n'
			}
			if !repeated {
				into[kept] = c
				kept++
			}
		}
		if kept > 0 || n == 0 || err != nil {
			return kept, err
		}
	}
}
