package ptx

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/textfile"
)

// MaxBytes bounds the size of a PTX text.
const MaxBytes = 256 << 20

// Clean returns text in the form that a driver accepts: decoded if it has a byte-order mark, with LF line
// endings and no NUL. It returns an error if the text cannot be PTX.
func Clean(file, text string) (string, error) {
	switch {
	case len(text) > MaxBytes:
		return "", diag.At(file, 0, fmt.Sprintf("the PTX is %d bytes, over the limit of %d", len(text), MaxBytes),
			"compile the kernel in a module of its own")
	case strings.HasPrefix(text, "\x7fELF"), strings.HasPrefix(text, "\x50\xed\x55\xba"):
		return "", diag.At(file, 0, "this is a cubin or fat binary, not PTX", "compile the kernel with nvcc -ptx")
	}
	// NVRTC counts a closing NUL in the size of its output, so files saved from it often end with one.
	text = strings.TrimRight(string(textfile.Text([]byte(text))), "\x00")
	if i := strings.IndexByte(text, 0); i >= 0 {
		return "", diag.At(file, 1+strings.Count(text[:i], "\n"), "the PTX holds a NUL byte, so it is binary, or UTF-16 with no byte-order mark",
			"use the text that nvcc -ptx writes, saved as UTF-8")
	}
	return text, nil
}

type tokenKind uint8

const (
	endOfText tokenKind = iota
	word                // a name or an opcode, with any dotted suffixes
	directive           // one dotted word
	number
	quoted
	punctuation
)

type token struct {
	kind tokenKind
	text string
	line int
}

func (t token) isName() bool { return t.kind == word && t.text != "WARP_SZ" }

func (t token) String() string {
	const most = 40
	switch {
	case t.kind == endOfText:
		return "the end of the file"
	case len(t.text) > most:
		return fmt.Sprintf("%q...", t.text[:most])
	}
	return fmt.Sprintf("%q", t.text)
}

type lexer struct {
	text string
	pos  int
	line int
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isWordByte(c byte) bool {
	return c|0x20 >= 'a' && c|0x20 <= 'z' || isDigit(c) || c == '_' || c == '$'
}

func (l *lexer) at(offset int) byte {
	if l.pos+offset < len(l.text) {
		return l.text[l.pos+offset]
	}
	return 0
}

func (l *lexer) skipBlanks() {
	for {
		switch c := l.at(0); {
		case c == '\n':
			l.line++
			l.pos++
		case c == ' ' || c == '\t' || c == '\f' || c == '\v':
			l.pos++
		case c == '#' || c == '/' && l.at(1) == '/':
			for l.at(0) != '\n' && l.at(0) != 0 {
				l.pos++
			}
		case c == '/' && l.at(1) == '*':
			comment, _, closed := strings.Cut(l.text[l.pos+2:], "*/")
			if !closed {
				return // the parser reports the stray slash
			}
			l.line += strings.Count(comment, "\n")
			l.pos += len(comment) + 4
		default:
			return
		}
	}
}

func (l *lexer) next() token {
	l.skipBlanks()
	start, kind := l.pos, punctuation
	switch c := l.at(0); {
	case c == 0:
		kind = endOfText
	case isDigit(c) || c == '.' && isDigit(l.at(1)):
		kind = number
		l.scanNumber()
	case c == '.' && isWordByte(l.at(1)):
		kind = directive
		l.scanWord(false)
	case isWordByte(c) || c == '%' && isWordByte(l.at(1)):
		kind = word
		l.scanWord(true)
	case c == '"':
		kind = quoted
		l.scanQuoted()
	case strings.IndexByte("<>&|", c) >= 0 && l.at(1) == c, strings.IndexByte("<>=!", c) >= 0 && l.at(1) == '=':
		l.pos += 2
	default:
		_, size := utf8.DecodeRuneInString(l.text[l.pos:])
		l.pos += size
	}
	return token{kind, l.text[start:l.pos], l.line}
}

func (l *lexer) scanWord(dotted bool) {
	for l.pos++; ; l.pos++ {
		switch c := l.at(0); {
		case c == ':' && l.at(1) == ':':
			l.pos++
		case isWordByte(c), dotted && c == '.' && isWordByte(l.at(1)):
		default:
			return
		}
	}
}

func (l *lexer) scanNumber() {
	radix := l.at(1) | 0x20
	decimal := l.at(0) != '0' || radix != 'x' && radix != 'f' && radix != 'd'
	for isWordByte(l.at(0)) || l.at(0) == '.' {
		if decimal && l.at(0)|0x20 == 'e' && (l.at(1) == '+' || l.at(1) == '-') {
			l.pos++
		}
		l.pos++
	}
}

func (l *lexer) scanQuoted() {
	for l.pos++; l.at(0) != 0 && l.at(0) != '\n'; l.pos++ {
		if l.at(0) == '"' {
			l.pos++
			return
		}
		if l.at(0) == '\\' && (l.at(1) == '"' || l.at(1) == '\\') {
			l.pos++
		}
	}
}
