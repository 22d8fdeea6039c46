package read

import (
	"bytes"
	"regexp"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// edgeList is the state of a file with one edge on each row.
type edgeList struct {
	*parser
	columns
	// hasDictionaries means that the third column is networkx's attributes.
	hasDictionaries bool
	hasNegative     bool
	// joined holds a row whose quoted field spans lines.
	joined []byte
}

// edgeList reads from the first edge, which is the current line, to the end.
func (p *parser) edgeList(before *preamble, c columns) *diag.Error {
	l := &edgeList{parser: p, columns: c}
	p.fields, _ = appendFields(p.fields[:0], p.raw, c.separator)
	if err := p.checkTitles(before, c); err != nil {
		return err
	}
	if err := l.judgeFirstRow(); err != nil {
		return err
	}
	for more := true; more; more = p.next() {
		if err := l.row(); err != nil {
			return err
		}
	}
	if before.isUndirected && !p.options.Undirected {
		p.notef("a comment calls the graph undirected, but an edge list is read as directed without --undirected or Options.Undirected")
	}
	if before.isBipartite {
		p.notef("a comment calls the graph bipartite, but an id that is in both columns is read as one vertex")
	}
	// Published counts are not always right, so one is held against a file only
	// if that also stops in the middle of a line.
	if found := p.builder.Edges(); found < before.statedEdges && p.unfinished {
		return p.truncated(found, before.statedEdges, "edges")
	} else if found < before.statedEdges {
		p.notef("a comment says that there are %d edges, and the file has only %d", before.statedEdges, found)
	}
	return nil
}

func (l *edgeList) judgeFirstRow() *diag.Error {
	if l.header != nil && len(l.fields) > len(l.header) {
		return l.errorf("give each column a name, or take the header out", "the row has %d fields, and the header above it %d", len(l.fields), len(l.header))
	}
	if at := l.columns.weight; at >= 0 && at < len(l.fields) {
		l.hasDictionaries = bytes.HasPrefix(l.fields[at], []byte("{"))
		if l.header != nil && findName(l.header, weightNames) < 0 && !isNumber(l.fields[at]) {
			l.BadWeight = l.errorf(`name the column of weights "weight", or take this one out so that each edge weighs 1`,
				"the column %s holds %s, which is not a weight", shown(l.header[at]), shown(l.fields[at]))
			l.columns.weight, l.most = -1, maxLineBytes
		}
	}
	l.builder.Weighted = l.columns.weight >= 0 && !l.options.Unweighted
	return nil
}

// plainRow is the fast path, for a row of nothing but its whole numbers.
func (l *edgeList) plainRow() (numbers [3]int64, ok bool) {
	text, count := l.raw, 2
	if l.columns.weight == 2 {
		count = 3
	} else if l.columns.weight >= 0 {
		return numbers, false
	}
	for i := range count {
		n, digits := leadingDigits(text)
		if digits == 0 || digits > mostDigits {
			return numbers, false
		}
		if numbers[i], text = n, text[digits:]; i == count-1 {
			break
		}
		if len(text) == 0 || text[0] != l.separator && (l.separator != blanks || text[0] != '\t') {
			return numbers, false
		}
		text = text[1:]
	}
	return numbers, len(text) == 0 && l.from == 0 && l.to == 1
}

func (l *edgeList) row() *diag.Error {
	if numbers, ok := l.plainRow(); ok {
		return l.here(l.builder.Add(numbers[0], numbers[1], float64(numbers[2])))
	}
	if isComment(l.text) {
		return nil
	}
	if err := l.split(); err != nil || len(l.fields) == 0 {
		return err
	}
	switch fields := len(l.fields); {
	case fields <= max(l.from, l.to):
		if len(l.fields[0]) > 0 && isComment(l.fields[0]) { // A spreadsheet has quoted a comment.
			return nil
		}
		return l.errorf(edgeFix+", with one kind of separator throughout", "%s is not an edge%s", shown(l.text), l.cutShort())
	case l.header == nil && l.from > 0 && len(l.fields[l.from-1]) > 0:
		return l.errorf("give every edge both its ids, in the same columns", "%s uses a column that is empty in the first row", shown(l.text))
	case fields > l.most:
		return l.errorf("give every edge the same columns", "%s has %d fields, and the first row has %d", shown(l.text), fields, l.most)
	}
	from, err := l.id(l.fields[l.from])
	if err != nil {
		return err
	}
	to, err := l.id(l.fields[l.to])
	if err != nil {
		return err
	}
	weight, err := l.edgeWeight()
	if err != nil {
		return err
	}
	return l.here(l.builder.Add(from, to, weight))
}

// split takes in more lines for as long as a quote is open.
func (l *edgeList) split() *diag.Error {
	var open bool
	if l.fields, open = appendFields(l.fields[:0], l.raw, l.separator); !open {
		return nil
	}
	unclosed := l.errorf("close it, or take it out", "a quote in %s is never closed", shown(l.text))
	// Only a label can have a line break, so a stray quote cannot swallow edges.
	if at := len(l.fields) - 1; at == l.from || at == l.to || at == l.columns.weight {
		return unclosed
	}
	const mostLines = 100
	l.joined = append(l.joined[:0], l.raw...)
	for more := 0; open; more++ {
		if more == mostLines || len(l.joined) > maxLineBytes || !l.next() {
			return unclosed
		}
		l.joined = append(append(l.joined, ' '), l.raw...)
		l.fields, open = appendFields(l.fields[:0], l.joined, l.separator)
	}
	return nil
}

func (l *edgeList) id(field []byte) (int64, *diag.Error) {
	id, ok := ParseID(field)
	if !ok {
		return 0, l.errorf("write each id as a whole number of up to 64 bits, in plain digits; start a line that is no edge with #",
			"%s is not a vertex id%s", shown(field), l.cutShort())
	}
	if id.Bits < 0 {
		l.hasNegative, l.builder.Unsigned = l.hasNegative || id.Negative, l.builder.Unsigned || id.IsHuge()
		if l.hasNegative && l.builder.Unsigned {
			return 0, l.errorf("use either signed or unsigned 64-bit ids", "with the id %s, the file has both negative ids and ids of 2^63 or more", field)
		}
	}
	return id.Bits, nil
}

var weightAttribute = regexp.MustCompile(`['"]weight['"]: *(?:np\.\w+\()?([^,})]*)`)

func (l *edgeList) edgeWeight() (float64, *diag.Error) {
	at := l.columns.weight
	switch {
	case at < 0:
		return 1, nil
	case at >= len(l.fields) || len(l.fields[at]) == 0:
		return 0, l.errorf("give every edge a weight, or none", "the edge %s has no weight%s", shown(l.text), l.cutShort())
	case !l.hasDictionaries || l.fields[at][0] != '{':
		return l.parser.weight(l.fields[at])
	}
	if found := weightAttribute.FindSubmatch(l.fields[at]); found != nil {
		return l.parser.weight(found[1])
	}
	return 1, nil
}
