// Package tomlfile decodes a small TOML file, and keeps the line of each key.
package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/textfile"
)

// File is a decoded file.
type File struct {
	Values map[string]any
	// Lines holds the first line of each key, by its dotted path.
	Lines map[string]int
}

// Decode reads UTF-8 text. Its error has a line but no file, and quotes nothing of
// the text but one character, since a file may hold a secret.
func Decode(saved []byte) (File, *diag.Error) {
	if bytes.IndexByte(saved, 0) >= 0 {
		return File{}, diag.New("the file is UTF-16 or binary, not UTF-8 text", "save it as UTF-8")
	}
	text := []byte(textfile.Clean(string(saved)))
	if !utf8.Valid(text) {
		return File{}, diag.New("the file is not UTF-8 text", "save it as UTF-8")
	}
	var values map[string]any
	if err := toml.Unmarshal(text, &values); err != nil {
		return File{}, syntaxError(text, err)
	}
	return File{values, keyLines(text)}, nil
}

// Line returns a line of a file as [Decode] counts them, or "".
func Line(saved []byte, number int) string {
	if lines := strings.Split(textfile.Clean(string(saved)), "\n"); number > 0 && number <= len(lines) {
		return lines[number-1]
	}
	return ""
}

func syntaxError(text []byte, err error) *diag.Error {
	problem := diag.New("this is not valid TOML: "+strings.TrimPrefix(err.Error(), "toml: "),
		"write each key = value once, with text in straight quotes, plain spaces, and numbers without units or commas")
	if strings.Contains(err.Error(), "escape") {
		problem.Fix = "write paths with forward slashes, or in 'single quotes'"
	}
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		var column int
		problem.Line, column = at.Position()
		// The parser would name only the first byte, of what is often invisible.
		source := Line(text, problem.Line)
		if c, size := utf8.DecodeRuneInString(source[min(max(column-1, 0), len(source)):]); size > 1 {
			problem.Message = fmt.Sprintf("this is not valid TOML: unexpected character %#U", c)
		}
	}
	return problem
}

func keyLines(text []byte) map[string]int {
	lines := map[string]int{}
	var parser unstable.Parser
	parser.Reset(text)
	table := ""
	for line, counted := 1, 0; parser.NextExpression(); {
		expression, path := parser.Expression(), table
		if expression.Kind != unstable.KeyValue {
			path = ""
		}
		for keys := expression.Key(); keys.Next(); {
			offset := int(keys.Node().Raw.Offset)
			line, counted = line+bytes.Count(text[counted:offset], []byte("\n")), offset
			// No known key is this long, and a file of dots must not cost their square.
			if len(path) > 200 {
				continue
			}
			if path += string(keys.Node().Data); lines[path] == 0 {
				lines[path] = line
			}
			path += "."
		}
		if expression.Kind != unstable.KeyValue {
			table = path
		}
	}
	return lines
}
