package read

import (
	"cmp"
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
	// names is nil if the vertices have ids.
	names *nameTable
	// padded has the ids that were written with leading zeros.
	padded map[int64]paddedID
	// isBipartite means that the two columns number different sets of vertices.
	isBipartite bool
	// firstRow is the first row's numbers, and highest the highest id in the others.
	firstRow []int64
	highest  int64
}

// read reads from the first edge, which is the current line, to the end.
func (l *edgeList) read(before *preamble) *diag.Error {
	if l.couldBeEdge() {
		return l.commentOrEdge()
	}
	l.fields, _ = l.splitLine(l.raw)
	width := int64(len(l.fields))
	if err := l.checkFirstRow(); err != nil {
		return err
	}
	l.isKnownEdgeList = namesBothEnds(l.header) || before.isUndirected || before.statedEdges > 0
	l.builder.Undirected = l.builder.Undirected || before.isUndirected
	l.isBipartite = before.isBipartite && l.names == nil
	if l.isBipartite {
		l.notef("the graph is bipartite, so the vertices of its second column are numbered -1, -2 and so on")
	}
	if l.names == nil || l.names.first == nil {
		if err := l.row(); err != nil {
			return err
		}
	}
	l.highest = 0
	for l.next() {
		if err := l.row(); err != nil {
			return err
		}
	}
	if l.names != nil {
		if err := l.finishNames(); err != nil {
			return err
		}
	}
	if err := l.checkPadding(); err != nil {
		return err
	}
	l.startsWithCounts = l.firstRowIsCounts()
	l.isNearlySquare = width > 4 && l.builder.Edges() >= width-2 && l.builder.Edges() <= width+1
	return l.checkStatedEdges(before)
}

// firstRowIsCounts reports whether the first row could be "VERTICES EDGES" for the rest of the file, or the
// "ROWS COLUMNS ENTRIES" of a matrix. It ignores tiny files, where that can happen by chance.
func (l *edgeList) firstRowIsCounts() bool {
	const fewestEdges = 4
	row := l.firstRow
	edges := l.builder.Edges() - 1
	isDecided := l.isKnownEdgeList || l.header != nil || l.options.Header != nil
	if isDecided || len(row) < 2 || edges < fewestEdges {
		return false
	}
	countsVertices := row[0] == l.highest || row[0] == l.highest+1
	return countsVertices && row[len(row)-1] == edges && (len(row) == 2 || row[0] == row[1])
}

func (p *parser) checkStatedEdges(before *preamble) *diag.Error {
	// Published counts are not always right. So too few edges are an error only if the file also ends in
	// the middle of a line.
	if found := p.builder.Edges(); found < before.statedEdges && p.unfinished {
		return p.truncated(found, before.statedEdges, "edges")
	} else if found < before.statedEdges {
		p.notef("a comment says that there are %d edges, and the file has only %d", before.statedEdges, found)
	}
	return nil
}

func (l *edgeList) checkFirstRow() *diag.Error {
	if l.header != nil && len(l.fields) > len(l.header) {
		return l.errorf("give each column a name, or take the header out", "the row has %d fields, and the header above it %d", len(l.fields), len(l.header))
	}
	if l.names == nil && len(l.fields) <= 3 {
		for _, field := range l.fields {
			number, _ := parseDigits(field)
			l.firstRow = append(l.firstRow, number)
		}
	}
	if at := l.columns.weight; at >= 0 && at < len(l.fields) {
		l.hasDictionaries = isAttributes(l.fields[at])
		if l.header != nil && findName(l.header, weightNames) < 0 && !isNumber(l.fields[at]) {
			l.BadWeight = l.errorf(`name the column of weights "weight", or take this one out so that each edge weighs 1`,
				"the column %s holds %s, which is not a weight", quoted(l.header[at]), quoted(l.fields[at]))
			l.columns.weight = -1
			l.maxFields = maxLineBytes
		}
	}
	l.builder.Weighted = l.columns.weight >= 0 && !l.options.Unweighted
	return nil
}

// plainRow is the fast path, for a row that has only whole numbers and single separators.
func (l *edgeList) plainRow() (numbers [3]int64, ok bool) {
	text := l.raw
	count := 2
	if l.columns.weight == 2 {
		count = 3
	} else if l.columns.weight >= 0 {
		return numbers, false
	}
	for i := range count {
		n, digits := leadingDigits(text)
		if digits == 0 || digits > maxDigits || digits > 1 && text[0] == '0' {
			return numbers, false
		}
		numbers[i] = n
		text = text[digits:]
		if i == count-1 {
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
	if l.names == nil && l.direction < 0 {
		if numbers, ok := l.plainRow(); ok {
			return l.add(numbers[0], numbers[1], float64(numbers[2]))
		}
	}
	if l.couldBeEdge() {
		return l.commentOrEdge()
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
		return l.errorf("write each edge as two vertices and an optional weight, with one kind of separator throughout, and start any other line with #", "%s is not an edge%s", quoted(l.text), l.truncationHint())
	case l.header == nil && l.from > 0 && len(l.fields[l.from-1]) > 0:
		return l.errorf("give every edge both its ids, in the same columns", "%s uses a column that is empty in the first row", quoted(l.text))
	case fields > l.maxFields:
		return l.errorf("give every edge the same columns", "%s has %d fields, and the first row has %d", quoted(l.text), fields, l.maxFields)
	}
	if l.names != nil {
		if err := l.checkNamedRow(); err != nil {
			return err
		}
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
	if err := l.add(from, to, weight); err != nil {
		return err
	}
	if l.isBipartite {
		to = -to
	}
	if err := cmp.Or(l.notePadding(l.fields[l.from], from), l.notePadding(l.fields[l.to], to)); err != nil {
		return err
	}
	if l.direction >= 0 && l.direction < len(l.fields) && l.isUndirected(l.fields[l.direction]) {
		l.builder.MarkUndirected()
	}
	return nil
}

func (l *edgeList) add(from, to int64, weight float64) *diag.Error {
	l.highest = max(l.highest, from, to)
	if l.isBipartite {
		if from < 1 || to < 1 {
			return l.errorf("number each side from 1, or take out the comment that calls the graph bipartite", "%s has an id below 1", quoted(l.text))
		}
		to = -to
	}
	return l.atCurrentLine(l.builder.Add(from, to, weight))
}

func (l *edgeList) splitLine(line []byte) (fields [][]byte, open bool) {
	if l.names != nil {
		return appendNames(l.fields[:0], line, l.separator)
	}
	return appendFields(l.fields[:0], line, l.separator)
}

// split splits the current row into fields. While a quote is open, it joins further lines to the row.
func (l *edgeList) split() *diag.Error {
	var open bool
	l.fields, open = l.splitLine(l.raw)
	if !open {
		return nil
	}
	unclosed := l.errorf("close it, or take it out", "a quote in %s is never closed", quoted(l.text))
	// An edge's ends and weight may not hold a line break, so that a stray quote cannot swallow edges.
	if at := len(l.fields) - 1; at == l.from || at == l.to || at == l.columns.weight {
		return unclosed
	}
	const maxJoinedLines = 100
	l.joined = append(l.joined[:0], l.raw...)
	for more := 0; open; more++ {
		if more == maxJoinedLines || len(l.joined) > maxLineBytes || !l.next() {
			return unclosed
		}
		l.joined = append(append(l.joined, ' '), l.raw...)
		l.fields, open = l.splitLine(l.joined)
	}
	return nil
}

func (l *edgeList) id(field []byte) (int64, *diag.Error) {
	if l.names != nil {
		return l.numberOf(field)
	}
	id, ok := ParseID(field)
	if !ok {
		return 0, l.errorf("write each id as a whole number of up to 64 bits, in plain digits; start a line that is no edge with #; "+namesFix,
			"%s is not a vertex id%s", quoted(field), l.truncationHint())
	}
	if id.Bits < 0 {
		l.hasNegative = l.hasNegative || id.Negative
		l.builder.Unsigned = l.builder.Unsigned || id.IsHuge()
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
		return 0, l.errorf("give every edge a weight, or none", "the edge %s has no weight%s", quoted(l.text), l.truncationHint())
	case !l.hasDictionaries || l.fields[at][0] != '{':
		return l.parser.weight(l.fields[at])
	}
	if found := weightAttribute.FindSubmatch(l.fields[at]); found != nil {
		return l.parser.weight(found[1])
	}
	return 1, nil
}
