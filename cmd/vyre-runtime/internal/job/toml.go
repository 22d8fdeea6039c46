package job

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/textfile"
)

// The reader walks go-toml's syntax tree rather than decoding into a struct,
// because a decoder forgets lines and stops short of the largest u64.

// value is a TOML value and the line where it starts.
type value struct {
	kind  unstable.Kind
	line  int
	text  string  // of a scalar
	items []value // of an array
	table *table  // of an inline table
}

// table holds keys in the order of the file.
type table struct {
	line   int
	keys   []string
	values map[string]value
}

func newTable(line int) *table { return &table{line: line, values: map[string]value{}} }

func (t *table) has(key string) bool {
	_, ok := t.values[key]
	return ok
}

type tomlReader struct {
	parser   unstable.Parser
	newlines []int
}

// parseTOML returns the top-level table. Each [[arg]] table is an item of its
// key "arg", as if it had been written inline.
func parseTOML(text []byte) (*table, *diag.Error) {
	text, problem := cleanText(text)
	if problem != nil {
		return nil, problem
	}
	var r tomlReader
	for i, c := range text {
		if c == '\n' {
			r.newlines = append(r.newlines, i)
		}
	}
	r.parser.Reset(text)

	top := newTable(0)
	current := top
	var args []value
	for r.parser.NextExpression() {
		node := r.parser.Expression()
		if node.Kind == unstable.KeyValue {
			if problem := r.add(current, node); problem != nil {
				return nil, problem
			}
			continue
		}
		name, line := r.key(node)
		if node.Kind != unstable.ArrayTable || name != "arg" {
			return nil, at(line, fmt.Sprintf("a job has no table like this %.40q", name),
				"start each argument with [[arg]], in double brackets")
		}
		current = newTable(line)
		args = append(args, value{kind: unstable.InlineTable, line: line, table: current})
	}
	if err := r.parser.Error(); err != nil {
		return nil, r.syntaxError(err)
	}
	if len(args) > 0 {
		return top, top.set("arg", value{kind: unstable.Array, line: args[0].line, items: args})
	}
	return top, nil
}

func cleanText(text []byte) ([]byte, *diag.Error) {
	if textfile.IsUTF16(text) || bytes.IndexByte(text[:min(len(text), 4)], 0) >= 0 {
		return nil, at(0, "the file is UTF-16 or binary, not UTF-8 text", "save the job as UTF-8")
	}
	return []byte(textfile.Clean(string(text))), nil
}

func (r *tomlReader) line(offset int) int {
	before, _ := slices.BinarySearch(r.newlines, offset)
	return before + 1
}

func (r *tomlReader) key(node *unstable.Node) (name string, line int) {
	var parts []string
	for it := node.Key(); it.Next(); {
		parts = append(parts, string(it.Node().Data))
		line = r.line(int(it.Node().Raw.Offset))
	}
	return strings.Join(parts, "."), line
}

func (r *tomlReader) add(t *table, pair *unstable.Node) *diag.Error {
	key, line := r.key(pair)
	v, problem := r.value(pair.Value(), line)
	if problem != nil {
		return problem
	}
	return t.set(key, v)
}

func (t *table) set(key string, v value) *diag.Error {
	if first, ok := t.values[key]; ok {
		return at(v.line, fmt.Sprintf("%.40q is already set on line %d", key, first.line),
			"remove one of the two, or add the [[arg]] line that is missing between them")
	}
	t.keys = append(t.keys, key)
	t.values[key] = v
	return nil
}

func (r *tomlReader) value(node *unstable.Node, line int) (value, *diag.Error) {
	v := value{kind: node.Kind, line: line, text: string(node.Data)}
	if node.Raw.Length > 0 {
		v.line = r.line(int(node.Raw.Offset))
	}
	if node.Kind == unstable.InlineTable {
		v.table = newTable(v.line)
	}
	for it := node.Children(); it.Next(); {
		if v.table != nil {
			if problem := r.add(v.table, it.Node()); problem != nil {
				return v, problem
			}
			continue
		}
		item, problem := r.value(it.Node(), v.line)
		if problem != nil {
			return v, problem
		}
		v.items = append(v.items, item)
	}
	return v, nil
}

func (r *tomlReader) syntaxError(err error) *diag.Error {
	problem := at(0, "this is not valid TOML: "+err.Error(), "correct the line; text goes in straight quotes, and lists in [brackets] with commas")
	if parseErr, ok := errors.AsType[*unstable.ParserError](err); ok {
		// The highlight is a tail of the text's own memory, or empty at its end.
		text := r.parser.Data()
		offset := len(bytes.TrimRight(text, "\n"))
		if len(parseErr.Highlight) > 0 {
			offset = min(offset, cap(text)-cap(parseErr.Highlight))
		}
		problem.Line = r.line(offset)
		// The parser would name only the first byte, of what is often invisible.
		if c, size := utf8.DecodeRune(text[offset:]); size > 1 {
			problem.Message = fmt.Sprintf("this is not valid TOML: unexpected character %#U", c)
			problem.Fix = "retype the line with plain spaces, straight quotes and ASCII signs"
		}
	}
	switch message := err.Error(); {
	case strings.Contains(message, "UTF-8"):
		problem.Fix = "save the job as UTF-8"
	case strings.Contains(message, "escape"):
		problem.Fix = "write paths with forward slashes, or in 'single quotes'"
	}
	return problem
}

// at returns an error that [Load] completes with the job's path.
func at(line int, message, fix string) *diag.Error { return diag.At("", line, message, fix) }
