package read

import "bytes"

// blanks stands for any run of spaces and tabs, as a separator.
const blanks = ' '

// separators are those of an edge list, in the order in which they are tried.
const separators = "\t;,| "

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

// appendWords splits text at blanks. It does not handle quotes.
func appendWords(fields [][]byte, text []byte) [][]byte {
	for len(text) > 0 {
		end := wordEnd(text)
		fields = append(fields, text[:end])
		text = skipBlanks(text[end:])
	}
	return fields
}

func wordEnd(text []byte) (end int) {
	for end < len(text) && !isBlank(text[end]) {
		end++
	}
	return end
}

func skipBlanks(text []byte) []byte {
	for len(text) > 0 && isBlank(text[0]) {
		text = text[1:]
	}
	return text
}

// appendFields splits a row of an edge list. It removes quotes and padding, and drops a comment and any
// empty fields at the end. If a quote is not closed, its field is the rest of the text and open is true.
func appendFields(fields [][]byte, text []byte, separator byte) (_ [][]byte, open bool) {
	const commentsAnywhere = true
	return splitRow(fields, text, separator, commentsAnywhere)
}

// appendNames is appendFields for a row of names. Since a name can hold # or %, a row ends
// in a comment only where blanks separate the fields, and then only after both names.
func appendNames(fields [][]byte, text []byte, separator byte) (_ [][]byte, open bool) {
	const commentsAnywhere = false
	return splitRow(fields, text, separator, commentsAnywhere)
}

func splitRow(fields [][]byte, text []byte, separator byte, commentsAnywhere bool) (_ [][]byte, open bool) {
	for {
		mayComment := commentsAnywhere || separator == blanks && len(fields) >= 2
		for len(text) > 0 && isBlank(text[0]) && (separator != '\t' || text[0] == ' ') {
			text = text[1:]
		}
		if len(text) == 0 || mayComment && text[0] < '0' && isComment(text) {
			break
		}
		end := 0
		if text[0] == '"' {
			end = closingQuote(text)
			if end < 0 {
				return append(fields, text[1:]), true
			}
		}
		if isAttributes(text) { // networkx writes an edge's attributes last, as a dictionary.
			end = max(bytes.LastIndexByte(text, '}'), 0)
		}
		for end < len(text) && text[end] != separator && (separator != blanks || text[end] != '\t') {
			end++
			if mayComment && end < len(text) && text[end] == '#' && isBlank(text[end-1]) && len(fields) > 0 && isComment(text[end:]) {
				text = text[:end]
			}
		}
		fields = append(fields, unquote(trim(text[:end])))
		text = text[min(end+1, len(text)):]
	}
	for len(fields) > 0 && len(fields[len(fields)-1]) == 0 {
		fields = fields[:len(fields)-1]
	}
	return fields, false
}

func isAttributes(field []byte) bool { return len(field) > 0 && field[0] == '{' }

// closingQuote finds the end of the quoted field that text starts with, or -1.
func closingQuote(text []byte) int {
	for at := 1; at < len(text); at++ {
		if text[at] != '"' {
			continue
		}
		if at+1 == len(text) || text[at+1] != '"' {
			return at
		}
		at++
	}
	return -1
}

func unquote(field []byte) []byte {
	if last := len(field) - 1; last > 0 && field[0] == field[last] && (field[0] == '"' || field[0] == '\'') {
		inner := trim(field[1:last])
		if field[0] == '"' && bytes.IndexByte(inner, '"') >= 0 {
			return bytes.ReplaceAll(inner, []byte(`""`), []byte(`"`))
		}
		return inner
	}
	return field
}
