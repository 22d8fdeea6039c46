package read

import (
	"bytes"
	"math"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/graph/internal/csr"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// isMatrixBanner reports whether a line is a Matrix Market banner. It allows the single % that some
// collections write.
func isMatrixBanner(text []byte) bool {
	const word = "matrixmarket"
	rest := skipBlanks(bytes.TrimLeft(text, "%"))
	return text[0] == '%' && len(rest) >= len(word) && strings.EqualFold(string(rest[:len(word)]), word)
}

// matrixMarketReader is the state of a Matrix Market file.
type matrixMarketReader struct {
	*parser
	declaredSize
	// values is how many numbers an entry has, apart from its row and column.
	values                       int
	isArray, isSymmetric, isSkew bool
	// row and column are the position of an array's next entry.
	row, column int64
}

// matrixMarket reads from the banner, which is the current line, to the end.
func (p *parser) matrixMarket() *diag.Error {
	m := &matrixMarketReader{parser: p}
	if err := m.banner(); err != nil {
		return err
	}
	if !m.nextData() {
		return p.errorf("fetch the whole file", "the file is truncated: it ends before the size of the matrix")
	}
	err := m.sizeLine()
	for err == nil && m.nextData() {
		err = m.entry()
	}
	if err != nil {
		return err
	}
	return p.checkComplete(m.declaredSize)
}

func (m *matrixMarketReader) nextData() bool {
	for m.next() {
		if !isComment(m.text) {
			m.splitWords()
			return true
		}
	}
	return false
}

var matrixValues = map[string]int{"pattern": 0, "integer": 1, "unsigned-integer": 1, "real": 1, "double": 1, "complex": 2}

func (m *matrixMarketReader) banner() *diag.Error {
	malformed := m.errorf(`write it as "%%MatrixMarket matrix coordinate|array pattern|integer|real|complex general|symmetric|skew-symmetric|hermitian"`,
		"the banner %s is malformed", quoted(m.text))
	words := strings.Fields(strings.ToLower(strings.TrimLeft(string(m.text), "%")))
	if len(words) != 5 || words[1] != "matrix" {
		return malformed
	}
	layout := words[2]
	field := words[3]
	symmetry := words[4]
	var known bool
	m.values, known = matrixValues[field]
	m.isArray = layout == "array"
	m.isSkew = symmetry == "skew-symmetric"
	m.isSymmetric = m.isSkew || symmetry == "symmetric" || symmetry == "hermitian"
	isKnownLayout := m.isArray || layout == "coordinate"
	isKnownSymmetry := m.isSymmetric || symmetry == "general"
	isArrayWithoutValues := m.isArray && m.values == 0
	if !known || !isKnownLayout || !isKnownSymmetry || isArrayWithoutValues {
		return malformed
	}
	if m.values == 2 {
		m.BadWeight = m.errorf("give real weights; bfs and components ignore weights", "the weights are complex, which shortest paths cannot have")
	}
	m.builder.Undirected = m.builder.Undirected || m.isSymmetric
	m.builder.Weighted = m.values == 1 && !m.options.Unweighted
	return nil
}

func (m *matrixMarketReader) sizeLine() (err *diag.Error) {
	form := "ROWS COLUMNS ENTRIES"
	numbers := make([]uint64, 3)
	if m.isArray {
		form = "ROWS COLUMNS"
		numbers = numbers[:2]
	}
	if len(m.fields) != len(numbers) {
		return m.errorf(`write it as "`+form+`"`, "the size line %s is malformed%s", quoted(m.text), m.truncationHint())
	}
	for i, field := range m.fields {
		if numbers[i], err = m.parseCount(field); err != nil {
			return err
		}
	}
	n, entries := numbers[0], numbers[len(numbers)-1]
	if n != numbers[1] {
		return m.errorf("give a square matrix; for a bipartite graph, write an edge list whose two sides have different ids",
			"the matrix has %d rows and %d columns, and a graph's is square", n, numbers[1])
	}
	m.column = 1
	switch {
	case !m.isArray:
	case n > csr.MaxVertices:
		entries = math.MaxUint64
	case m.isSkew:
		entries = n * (n - 1) / 2
	case m.isSymmetric:
		entries = n * (n + 1) / 2
	default:
		entries = n * n
	}
	m.row = m.firstRow()
	m.declaredSize, err = m.declare(n, entries)
	return err
}

// firstRow returns the row at which an array's current column starts. A symmetric array stores only its
// lower triangle.
func (m *matrixMarketReader) firstRow() int64 {
	switch {
	case m.isSkew:
		return m.column + 1
	case m.isSymmetric:
		return m.column
	}
	return 1
}

func (m *matrixMarketReader) entry() (err *diag.Error) {
	place := 2
	if m.isArray {
		place = 0
	}
	if len(m.fields) != place+m.values {
		return m.errorf("correct the entry, or the banner", "the entry %s should have %d numbers%s", quoted(m.text), place+m.values, m.truncationHint())
	}
	if m.isArray && !slices.ContainsFunc(m.fields, holdsEdge) {
		return m.nextCell()
	}
	weight := 1.0
	for _, field := range m.fields[place:] {
		if weight, err = m.weight(field); err != nil {
			return err
		}
	}
	if m.isSkew && m.values == 1 && m.BadWeight == nil && weight != 0 {
		m.BadWeight = m.errorf("give a symmetric matrix; bfs and components ignore weights",
			"the matrix is skew-symmetric, so the weight %s is negative in one direction, which shortest paths cannot have", m.fields[place])
	}
	if !m.isArray {
		return m.addEntry(m.declaredSize, m.fields, weight)
	}
	from, to := m.row, m.column
	if err := m.nextCell(); err != nil {
		return err
	}
	return m.atCurrentLine(m.builder.Add(from, to, weight))
}

// nextCell counts an entry of an array, and moves to the place of the next.
func (m *matrixMarketReader) nextCell() *diag.Error {
	m.row++
	if m.row > m.vertices {
		m.column++
		m.row = m.firstRow()
	}
	return m.countEntry(m.declaredSize)
}
