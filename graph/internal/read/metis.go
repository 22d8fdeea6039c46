package read

import (
	"hash/maphash"
	"strings"

	"github.com/vyre-runtime/vyre/graph/internal/csr"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// metisReader reads the format of METIS and Chaco: a header, and then a line for each
// vertex that lists its neighbours. A blank line is a vertex that has none.
type metisReader struct {
	*parser
	// problem is why the file is not METIS. Once it is set, no more lines are read.
	problem *diag.Error
	// failedAtEnd means that every line fitted, and the problem showed only at the end.
	failedAtEnd bool

	hasHeader       bool
	vertices, edges int64
	// vertexFields counts the sizes and weights that come before a vertex's neighbours.
	vertexFields   int64
	hasEdgeWeights bool

	// vertex is the last vertex that was read, and arcs counts the neighbours listed so far.
	vertex, arcs int64
	// imbalance checks that each edge is listed at both its ends. A hash of the edge is added at one end
	// and subtracted at the other, so the total should be zero.
	imbalance uint64
}

var edgeSeed = maphash.MakeSeed()

const fixMETISCounts = "correct the header, which counts each edge once, or fetch the whole file"

func (m *metisReader) observeLine(number int, raw []byte) (wantsMore bool) {
	if m.problem != nil {
		return false
	}
	m.number, m.text = number, trim(raw)
	isEmpty := len(m.text) == 0
	switch {
	case !isEmpty && isComment(m.text):
	case isEmpty && m.vertex == m.vertices: // It is before the header, or after the last vertex.
	case !m.hasHeader:
		m.problem = m.header()
	case m.vertex == m.vertices:
		m.problem = m.errorf(fixMETISCounts, "the file has more lines than the %d vertices that its header declares", m.vertices)
	default:
		m.problem = m.neighbours()
	}
	if m.problem != nil {
		m.builder = csr.Builder{} // frees what was read
	}
	return m.problem == nil
}

// header reads "VERTICES EDGES [FMT [NCON]]". The three digits of FMT say whether there are vertex sizes,
// vertex weights and edge weights. NCON is the number of weights of each vertex.
func (m *metisReader) header() *diag.Error {
	const longestHeader = 200
	malformed := m.errorf(`write it as "VERTICES EDGES [FMT [NCON]]"`, "the header %s is malformed", quoted(m.text))
	if len(m.text) > longestHeader {
		return malformed
	}
	m.splitWords()
	var numbers [4]int64
	if len(m.fields) < 2 || len(m.fields) > len(numbers) {
		return malformed
	}
	for i, field := range m.fields {
		var ok bool
		numbers[i], ok = parseDigits(field)
		if !ok {
			return malformed
		}
	}
	code, weightsPerVertex := numbers[2], numbers[3]
	if code > 111 || len(m.fields) > 2 && strings.Trim(string(m.fields[2]), "01") != "" {
		return malformed
	}
	m.vertices, m.edges = numbers[0], numbers[1]
	m.vertexFields = code/100 + code/10%10*max(weightsPerVertex, 1)
	m.hasEdgeWeights = code%10 == 1
	m.builder.Undirected = true
	m.builder.Weighted = m.hasEdgeWeights && !m.options.Unweighted
	_, problem := m.declare(uint64(m.vertices), uint64(m.edges))
	m.hasHeader = m.vertices > 0
	return problem
}

// nextWord takes a word off the line. A hub's line is too long to split all at once.
func (m *metisReader) nextWord() []byte {
	end := wordEnd(m.text)
	word := m.text[:end]
	m.text = skipBlanks(m.text[end:])
	return word
}

func (m *metisReader) neighbours() *diag.Error {
	const fixFormat = "correct the line, or FMT and NCON in the header"
	m.vertex++
	for range m.vertexFields {
		if !isNumber(m.nextWord()) {
			return m.errorf(fixFormat, "vertex %d does not start with its %d sizes and weights", m.vertex, m.vertexFields)
		}
	}
	for len(m.text) > 0 {
		word := m.nextWord()
		neighbour, ok := parseDigits(word)
		if !ok || neighbour < 1 || neighbour > m.vertices {
			return m.errorf("number the vertices from 1, or correct the header", "%s is not a vertex from 1 to %d", quoted(word), m.vertices)
		}
		weight := 1.0
		if m.hasEdgeWeights {
			if len(m.text) == 0 {
				return m.errorf(fixFormat, "the edge from %d to %d has no weight", m.vertex, neighbour)
			}
			var problem *diag.Error
			weight, problem = m.weight(m.nextWord())
			if problem != nil {
				return problem
			}
		}
		if problem := m.addArc(neighbour, weight); problem != nil {
			return problem
		}
	}
	return nil
}

// addArc counts an arc. An edge is listed at both its ends, and is added to the graph only at the lower.
func (m *metisReader) addArc(neighbour int64, weight float64) *diag.Error {
	m.arcs++
	if m.arcs > 2*m.edges {
		return m.errorf(fixMETISCounts, "the file has more than the %d edges that its header declares", m.edges)
	}
	type edge struct {
		low, high int64
		weight    float64
	}
	hash := maphash.Comparable(edgeSeed, edge{min(m.vertex, neighbour), max(m.vertex, neighbour), weight})
	switch {
	case neighbour < m.vertex:
		m.imbalance -= hash
		return nil
	case neighbour > m.vertex:
		m.imbalance += hash
	}
	return m.atCurrentLine(m.builder.Add(m.vertex, neighbour, weight))
}

// finish is called after the last line. It allows blank lines to be missing at the end, since editors drop
// them.
func (m *metisReader) finish() *diag.Error {
	if m.problem != nil {
		return m.problem
	}
	// Some writers count each edge at both its ends.
	countIsRight := m.builder.Edges() == m.edges || m.arcs == m.edges
	switch {
	case !m.hasHeader:
		m.problem = m.errorf("check that it was written or downloaded completely", "the file has no header")
	case m.imbalance == 0 && countIsRight:
		return nil
	case m.vertex < m.vertices:
		m.problem = m.truncated(m.vertex, m.vertices, "vertices")
	case m.imbalance != 0:
		m.problem = m.errorf("list each edge at both its ends with the same weight, or write a directed graph as an edge list",
			"some edge is not listed alike at both its ends")
	default:
		m.problem = m.errorf(fixMETISCounts, "the file has %d edges, and its header declares %d", m.builder.Edges(), m.edges)
	}
	m.failedAtEnd = true
	return m.problem
}

// hasEveryLine reports whether a file that is not valid METIS still has exactly the numbers of lines and of
// neighbours that its first line declares.
func (m *metisReader) hasEveryLine() bool {
	return m.failedAtEnd && m.vertex == m.vertices && m.vertices > 2 && m.arcs == 2*m.edges
}
