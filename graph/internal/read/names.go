package read

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// nameTable numbers the names of an edge list's vertices in the order in which they appear.
type nameTable struct {
	numbers map[string]uint32
	bytes   int64
	// first is the first row, if only the rest of the file can show whether it is a header.
	first *sampleRow
}

// numberOf returns the number of the vertex that a field names.
func (l *edgeList) numberOf(field []byte) (int64, *diag.Error) {
	const bytesPerName = 64 // in the map, and then in the sorted list
	if number, found := l.names.numbers[string(field)]; found {
		return int64(number), nil
	}
	if len(field) == 0 || failedCell.Match(field) {
		return 0, l.errorf("give every edge both its vertices", "%s is not a vertex's name%s", quoted(field), l.truncationHint())
	}
	l.names.bytes += bytesPerName + int64(len(field))
	if l.names.bytes > l.options.MaxBytes {
		return 0, l.errorf("use a machine with more memory, or raise the limit (--max-bytes, or Options.MaxBytes)",
			"the graph is too large: its names need over %d bytes", l.options.MaxBytes)
	}
	number := uint32(len(l.names.numbers))
	l.names.numbers[string(field)] = number
	return int64(number), nil
}

// finishNames decides whether an undecided first row is a header, and renumbers the vertices in the order
// of their names.
func (l *edgeList) finishNames() *diag.Error {
	if first := l.names.first; first != nil {
		l.number, l.raw, l.text = first.number, first.raw, trim(first.raw)
		from, to := string(first.fields[0]), string(first.fields[1])
		switch {
		case l.names.hasSimilar(from) || l.names.hasSimilar(to), l.options.Format == Edges && !areColumnNames(from, to):
			if problem := l.row(); problem != nil {
				return problem
			}
		case areColumnNames(from, to) && l.builder.Edges() > 0:
			l.notef("line %d was taken for a header: %s", l.number, quoted(l.text))
		default:
			return l.errorf("add --header if it is one, or --header=false if not (Options.Header); or start the file with the header source,target",
				"%s could be a header or an edge, since neither name appears again", quoted(l.text))
		}
	}
	l.Names = slices.Sorted(maps.Keys(l.names.numbers))
	ranks := make([]uint32, len(l.Names))
	for rank, name := range l.Names {
		ranks[l.names.numbers[name]] = uint32(rank)
	}
	l.builder.Renumber(func(number uint32) uint32 { return ranks[number] })
	return nil
}

// hasSimilar reports whether a vertex has the name, or one that differs only in its final number.
func (t *nameTable) hasSimilar(name string) bool {
	const digits = "0123456789"
	if _, found := t.numbers[name]; found {
		return true
	}
	stem := strings.TrimRight(name, digits)
	for other := range t.numbers {
		if stem != name && stem != other && stem == strings.TrimRight(other, digits) {
			return true
		}
	}
	return false
}

// vertexColumnName matches what people call a column of vertices.
var vertexColumnName = regexp.MustCompile(`^((node|vertex|name|id|user|person|actor|author|character|city|page|item|word|gene|protein)(id|name)?[12ab]?` +
	`|u|v|head|tail|start|end|parent|child|follower|followee|friend)$`)

func areColumnNames(from, to string) bool {
	return vertexColumnName.MatchString(bareName([]byte(from))) && vertexColumnName.MatchString(bareName([]byte(to)))
}

// couldBeEdge reports whether a line that starts like a comment may be an edge from a
// name such as a hashtag.
func (l *edgeList) couldBeEdge() bool {
	if l.names == nil || len(l.text) < 2 || l.text[0] != '#' || isBlank(l.text[1]) {
		return false
	}
	fields, _ := appendNames(nil, l.text[1:], l.separator)
	return len(fields) > max(l.from, l.to) && len(fields) <= l.maxFields
}

// checkNamedRow refuses a repeated header, which would otherwise become an edge between two names.
func (l *edgeList) checkNamedRow() *diag.Error {
	if l.header != nil && slices.EqualFunc(l.fields, l.header, bytes.Equal) {
		return l.errorf("take it out", "the header %s is repeated", quoted(l.text))
	}
	return nil
}

func (l *edgeList) commentOrEdge() *diag.Error {
	return l.errorf("put a name that starts with # in double quotes, and a space after the # of a comment",
		"%s could be a comment or an edge", quoted(l.text))
}
