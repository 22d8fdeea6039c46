package read

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/graph/internal/csr"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// adjacencyReader reads a square table whose cell (i, j) is the weight of the edge from i to j. The table
// may have labels for its columns, its rows, or both. Only the final number of rows shows which, so the
// cells are kept until the end.
type adjacencyReader struct {
	*parser
	// problem says why the file is not a matrix. Once it is set, no more lines are read.
	problem *diag.Error

	// above is the last line before the numbers, which may label the columns.
	above      []byte
	titleLines int
	separator  byte
	// firstRow holds the fields of the first row of numbers, since those numbers may be labels.
	firstRow []string
	// starts has the first field of each row.
	starts []string
	// width is the largest number of fields in a row, not counting empty fields at the row's end.
	width int
	// shortest is the smallest number of fields in a row that does not end in empty fields.
	shortest int
	cells    []cell

	// isCertain means that the same labels name the rows and the columns. isLikely means
	// that the table is at least as plausible as an edge list of the same shape.
	isCertain, isLikely bool
}

// cell is a field that holds an edge.
type cell struct {
	row, column int32
	weight      float64
}

const fixSquare = "give a row and a column for each vertex"

func (a *adjacencyReader) observeLine(number int, raw []byte) (wantsMore bool) {
	if a.problem != nil {
		return false
	}
	a.number = number
	a.raw = raw
	a.text = trim(raw)
	switch {
	case len(raw) > maxLineBytes:
		a.problem = a.atCurrentLine(lineTooLong(maxLineBytes))
	case len(bytes.Trim(a.text, separators)) == 0 || isComment(a.text):
	case a.separator == 0:
		a.problem = a.start()
	default:
		a.problem = a.row()
	}
	if a.problem != nil {
		a.cells = nil
	}
	return a.problem == nil
}

func isCell(field []byte) bool { return len(field) == 0 || isNumber(field) }

func isNotCell(field []byte) bool { return !isCell(field) }

// holdsEdge reports whether a cell of a dense matrix is an edge. Zero and infinity both stand for none.
func holdsEdge(field []byte) bool {
	x, ok := parseFloat(field)
	return !ok || x != 0 && !math.IsInf(x, 1)
}

// start looks for the first row of numbers.
func (a *adjacencyReader) start() *diag.Error {
	for _, separator := range []byte(separators) {
		a.fields, _ = appendFields(a.fields[:0], a.raw, separator)
		if len(a.fields) > 1 && !slices.ContainsFunc(a.fields[1:], isNotCell) {
			a.separator = separator
			a.shortest = math.MaxInt
			a.firstRow = toStrings(a.fields)
			return a.row()
		}
	}
	a.above = slices.Clone(a.raw)
	a.titleLines++
	if a.titleLines > maxTitleLines {
		return a.noNumbers()
	}
	return nil
}

func (a *adjacencyReader) noNumbers() *diag.Error {
	return a.errorf("write a row of numbers for each vertex", "no row of numbers comes up to this line")
}

func toStrings(fields [][]byte) []string {
	texts := make([]string, len(fields))
	for i, field := range fields {
		texts[i] = string(field)
	}
	return texts
}

func (a *adjacencyReader) row() *diag.Error {
	a.fields, _ = appendFields(a.fields[:0], a.raw, a.separator)
	if len(a.fields) == 0 {
		return nil
	}
	a.width = max(a.width, len(a.fields))
	if a.separator == blanks || a.raw[len(a.raw)-1] != a.separator {
		a.shortest = min(a.shortest, len(a.fields))
	}
	room := max(a.width, bytes.Count(a.raw, []byte{a.separator})+1)
	switch {
	case a.shortest < a.width:
		return a.errorf(fixSquare, "one row has %d fields, and another %d", a.shortest, a.width)
	case len(a.starts) > room, len(a.starts) == room && !areDistinctIDs(a.firstRow):
		return a.errorf(fixSquare, "the matrix has more rows than columns")
	case int64(len(a.cells)) > a.options.MaxBytes/12:
		return a.errorf("use a machine with more memory, or raise the limit (--max-bytes, or Options.MaxBytes)", "the matrix is too large")
	}
	for column, field := range a.fields {
		isLabel := column == 0 && !isNumber(field)
		if len(field) == 0 || isLabel || !holdsEdge(field) {
			continue
		}
		weight, problem := a.weight(field)
		if problem != nil {
			return problem
		}
		a.cells = append(a.cells, cell{int32(len(a.starts)), int32(column), weight})
	}
	a.starts = append(a.starts, string(a.fields[0]))
	return nil
}

// matrixLayout says where the matrix is in the table, and what labels it has.
type matrixLayout struct {
	size                    int
	skipRows, skipColumns   int32
	rowLabels, columnLabels []string
}

// findLayout works out from the table's shape which of its rows and columns are labels. It returns false if
// no layout gives a square matrix.
func (a *adjacencyReader) findLayout() (matrixLayout, bool) {
	fields, _ := appendFields(nil, a.above, a.separator)
	header := toStrings(fields)
	rows := len(a.starts)
	width := a.width
	if a.shortest == math.MaxInt { // Every row ends in empty cells.
		width = max(width, len(header))
	}
	isLabel := func(text string) bool { return !isCell([]byte(text)) }
	hasLabels := slices.ContainsFunc(a.starts, isLabel)
	firstRowCouldBeLabels := len(header) != width && len(a.firstRow) == width && areDistinctIDs(a.firstRow)
	switch {
	case rows == width-1 && (len(header) == rows || len(header) == width):
		return matrixLayout{size: rows, skipColumns: 1, rowLabels: a.starts, columnLabels: header[len(header)-rows:]}, true
	case rows == width-1 && hasLabels:
		return matrixLayout{size: rows, skipColumns: 1, rowLabels: a.starts}, true
	case rows == width-1 && rows > 2 && countsUp(a.starts):
		return matrixLayout{size: rows, skipColumns: 1, rowLabels: a.starts}, true
	case rows == width+1 && firstRowCouldBeLabels && !hasLabels:
		return matrixLayout{size: width, skipRows: 1, columnLabels: a.firstRow}, true
	case rows != width:
		return matrixLayout{}, false
	case len(header) == width && !hasLabels:
		return matrixLayout{size: rows, columnLabels: header}, true
	case !isNumber([]byte(a.starts[0])) && len(a.firstRow) == width:
		return matrixLayout{size: rows - 1, skipRows: 1, skipColumns: 1, rowLabels: a.starts[1:], columnLabels: a.firstRow[1:]}, true
	}
	return matrixLayout{size: rows}, !hasLabels
}

// areDistinctIDs reports whether numbers could be labels, as pandas writes those of numbered vertices.
func areDistinctIDs(labels []string) bool {
	isNotID := func(label string) bool { return !isID([]byte(label)) || strings.Contains(label, ".") }
	return !slices.ContainsFunc(labels, isNotID) && len(slices.Compact(slices.Sorted(slices.Values(labels)))) == len(labels)
}

// countsUp reports whether labels are the numbers from 0 or from 1, in order.
func countsUp(labels []string) bool {
	first := 0
	if labels[0] == "1" {
		first = 1
	}
	for i, label := range labels {
		if label != strconv.Itoa(first+i) {
			return false
		}
	}
	return true
}

// finish is called after the last line, and passes the edges to the builder.
func (a *adjacencyReader) finish() *diag.Error {
	if a.problem != nil {
		return a.problem
	}
	if len(a.starts) == 0 {
		return a.noNumbers()
	}
	l, ok := a.findLayout()
	if !ok {
		return a.errorf(fixSquare, "the matrix has %d rows of %d fields, and a graph's is square", len(a.starts), a.width)
	}
	labels := l.columnLabels
	if labels == nil {
		labels = l.rowLabels
	}
	columnVertices, problem := a.numberVertices(labels, l.size)
	if problem != nil {
		return problem
	}
	rowVertices, sameLabels := l.rowVertices(columnVertices)
	a.isCertain = sameLabels && l.size > 1

	a.builder.Weighted = !a.options.Unweighted
	if _, problem := a.declare(uint64(l.size), uint64(len(a.cells))); problem != nil {
		return problem
	}
	kept := a.cells[:0]
	for _, c := range a.cells {
		c.row, c.column = c.row-l.skipRows, c.column-l.skipColumns
		if c.row < 0 || c.column < 0 {
			continue
		}
		kept = append(kept, c)
		if problem := a.builder.Add(rowVertices[c.row], columnVertices[c.column], c.weight); problem != nil {
			return a.atCurrentLine(problem)
		}
	}
	a.isLikely = looksLikeMatrix(l.size, kept)
	if l.skipRows == 1 && l.skipColumns == 0 {
		a.notef("the first row was taken for the labels of the columns")
		// An edge list would not write an id as 0 in its first row, and as 0.0 in the next.
		a.isLikely = a.isLikely || strings.Contains(a.starts[1], ".")
	}
	a.cells = nil
	return nil
}

// rowVertices matches the rows to the columns by their labels if it can, and else by their order.
func (l matrixLayout) rowVertices(columnVertices []int64) (vertices []int64, sameLabels bool) {
	unused := map[string]int64{}
	for column, label := range l.columnLabels {
		unused[label] = columnVertices[column]
	}
	for _, label := range l.rowLabels {
		if vertex, found := unused[label]; found {
			vertices = append(vertices, vertex)
			delete(unused, label)
		}
	}
	if len(vertices) < l.size {
		return columnVertices, false
	}
	return vertices, true
}

// numberVertices returns each column's vertex, counted from 1 in the order of the labels.
func (a *adjacencyReader) numberVertices(labels []string, size int) ([]int64, *diag.Error) {
	vertices := make([]int64, size)
	for i := range vertices {
		vertices[i] = int64(i + 1)
	}
	if labels == nil {
		return vertices, nil
	}
	var ids []int64
	for _, label := range labels {
		if id, ok := ParseID([]byte(label)); ok && !id.IsHuge() {
			ids = append(ids, id.Bits)
		}
	}
	// Labels such as 02134 and 2134 are names, since as ids they would be the same.
	if a.options.Names || len(slices.Compact(slices.Sorted(slices.Values(ids)))) < size {
		a.Names = slices.Compact(slices.Sorted(slices.Values(labels)))
		ids = ids[:0]
		for _, label := range labels {
			index, _ := slices.BinarySearch(a.Names, label)
			ids = append(ids, int64(index))
		}
	}
	sorted := slices.Compact(slices.Sorted(slices.Values(ids)))
	if len(sorted) < size || slices.Contains(labels, "") {
		return nil, diag.At(a.name, 0, "two vertices have the same label, or one has none", "give each its own")
	}
	for column, id := range ids {
		index, _ := slices.BinarySearch(sorted, id)
		vertices[column] = int64(index + 1)
	}
	a.ids = new(csr.SortedIDs(sorted))
	return vertices, nil
}

// looksLikeMatrix distinguishes a small matrix from an edge list of two or three rows that is square by
// chance. An edge list seldom has a zero diagonal, symmetry, or only 0 and 1.
func looksLikeMatrix(size int, cells []cell) bool {
	if size < 2 || size > 3 {
		return size > 3
	}
	zeroDiagonal := true
	symmetric := true
	binary := true
	for _, c := range cells {
		zeroDiagonal = zeroDiagonal && c.row != c.column
		symmetric = symmetric && slices.Contains(cells, cell{c.column, c.row, c.weight})
		binary = binary && c.weight == 1
	}
	return zeroDiagonal || size == 3 && (symmetric || binary)
}
