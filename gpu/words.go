package gpu

import (
	"regexp"
	"slices"
	"strings"
)

// words is a text reduced to its letters and digits, in lower case, so that
// "illegal address" finds both CUDA_ERROR_ILLEGAL_ADDRESS and cudaErrorIllegalAddress.
// It records where each word began, so that "layout of memory" does not match "out
// of memory". The end of a clause is kept as a line break, which no phrase matches across.
type words struct {
	letters string
	begins  []bool // whether a word begins at each letter, and true for the end of the text
}

// escapes matches a terminal's colour codes, and a line break that is escaped for JSON.
var escapes = regexp.MustCompile(`\x1b\[[0-9;]*m|\\[nr]`)

// charKind is the kind of a byte, as far as it decides where words begin.
type charKind uint8

const (
	nonWord charKind = iota
	lowerLetter
	upperLetter
	digit
)

// kindAt returns the kind of text[i], and nonWord outside the text.
func kindAt(text string, i int) charKind {
	if i < 0 || i >= len(text) {
		return nonWord
	}
	switch c := text[i]; {
	case 'a' <= c && c <= 'z':
		return lowerLetter
	case 'A' <= c && c <= 'Z':
		return upperLetter
	case '0' <= c && c <= '9':
		return digit
	}
	return nonWord
}

func readWords(text string) words {
	if strings.ContainsAny(text, "\x1b\\") {
		text = escapes.ReplaceAllString(text, "\n")
	}
	letters := make([]byte, 0, len(text))
	begins := make([]bool, 0, len(text)+1)
	for i := range len(text) {
		c := text[i]
		previous := kindAt(text, i-1)
		current := kindAt(text, i)
		next := kindAt(text, i+1)
		endsClause := c == '\n' || (strings.IndexByte(".,;", c) >= 0 && next == nonWord)
		switch {
		case current != nonWord:
			continuesWord := previous == current || (previous == upperLetter && current == lowerLetter)
			followsAcronym := current == upperLetter && next == lowerLetter // as the E of "CUDAError" does
			// Setting this bit makes a letter lower case, and leaves a digit as it is.
			letters = append(letters, c|0x20)
			begins = append(begins, !continuesWord || followsAcronym)
		case endsClause:
			letters = append(letters, '\n')
			begins = append(begins, true)
		}
	}
	return words{letters: string(letters), begins: append(begins, true)}
}

// phrase is a run of words to look for, reduced as [words] is.
type phrase struct {
	letters string
	// isPrefix means that the last word may have more letters. It is written as a final "*".
	isPrefix bool
}

func newPhrases(texts ...string) []phrase {
	compiled := make([]phrase, len(texts))
	for i, text := range texts {
		compiled[i] = phrase{letters: readWords(text).letters, isPrefix: strings.HasSuffix(text, "*")}
	}
	return compiled
}

func (w words) hasAny(phrases []phrase) bool { return slices.ContainsFunc(phrases, w.has) }

func (w words) has(p phrase) bool {
	// A name written all in one case, such as cudaerrorillegaladdress, shows no word boundaries.
	// So the word "error" counts as one.
	isName := strings.Contains(p.letters, "error")
	for from := 0; ; from++ {
		i := strings.Index(w.letters[from:], p.letters)
		if i < 0 {
			return false
		}
		from += i
		before, end := w.letters[:from], from+len(p.letters)
		starts := w.begins[from] || isName || strings.HasSuffix(before, "error")
		ends := w.begins[end] || p.isPrefix || strings.HasPrefix(w.letters[end:], "error")
		isAboutHost := func(prefix phrase) bool { return strings.HasSuffix(before, prefix.letters) }
		if starts && ends && !slices.ContainsFunc(hostPrefixes, isAboutHost) {
			return true
		}
	}
}
