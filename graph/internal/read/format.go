package read

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// Format is a kind of graph file. If it is empty, the format is detected from the content.
type Format string

// The formats.
const (
	Edges        Format = "edges"
	METIS        Format = "metis"
	MatrixMarket Format = "mtx"
	DIMACS       Format = "dimacs"
	Matrix       Format = "matrix"
)

// Formats lists them all.
var Formats = []Format{Edges, METIS, MatrixMarket, DIMACS, Matrix}

// Check refuses a format that does not exist.
func (f Format) Check() error {
	if f != "" && !slices.Contains(Formats, f) {
		return diag.New(fmt.Sprintf("there is no graph format %.40q", f), "use edges, metis, mtx, dimacs or matrix")
	}
	return nil
}

// Matrix Market and DIMACS files have a line that names their format. An edge list, a METIS file and an
// adjacency matrix are all just rows of numbers, and only the whole file shows which of them it can be. So
// the input is read as an edge list, while the readers of the other formats also see each line, for as long
// as the lines fit their format. Ordinary edge lists rule those formats out within a few lines.

// candidates are the readers that run alongside the edge list's reader. Any of them can be nil.
type candidates struct {
	metis  *metisReader
	matrix *adjacencyReader
	list   *adjacencyListWatcher
}

// observeLine passes a line to each reader, and reports whether any of them wants more.
func (c *candidates) observeLine(number int, raw []byte) bool {
	metisFits := c.metis != nil && c.metis.observeLine(number, raw)
	matrixFits := c.matrix != nil && c.matrix.observeLine(number, raw)
	listFits := c.list != nil && c.list.observeLine(raw)
	return metisFits || matrixFits || listFits
}

// parse reads the whole input, and returns the parser that holds its graph.
func (p *parser) parse() (*parser, *diag.Error) {
	format := p.options.Format
	if format == "" && p.hasExtension(".metis") {
		format = METIS
	}
	var c candidates
	if format == "" || format == METIS {
		c.metis = &metisReader{parser: p.candidateParser()}
	}
	if format == "" || format == Matrix {
		c.matrix = &adjacencyReader{parser: p.candidateParser()}
	}
	if format == "" {
		c.list = &adjacencyListWatcher{isLabelled: p.hasExtension(".adjlist")}
	}
	p.observe = c.observeLine
	switch format {
	case METIS:
		p.drain()
		return c.metis.parser, c.metis.finish()
	case Matrix:
		p.drain()
		return c.matrix.parser, c.matrix.finish()
	}
	problem := p.parseRows()
	problem = cmp.Or(p.overlong, problem)
	if format != "" || p.isAnnounced {
		return p, problem
	}
	p.drain()
	return p.choose(problem, c)
}

// candidateParser returns a parser for a candidate reader. It reads no input itself, but is given p's
// lines.
func (p *parser) candidateParser() *parser { return newParser(&lines{name: p.name}, p.options) }

// choose decides whether a file is an edge list, a METIS graph or a matrix. asEdges is the error from
// reading it as an edge list, or nil.
func (p *parser) choose(asEdges *diag.Error, c candidates) (*parser, *diag.Error) {
	metis, matrix := c.metis, c.matrix
	asMETIS := metis.finish()
	asMatrix := matrix.finish()
	isMETIS := asMETIS == nil && metis.edges > 0
	namedMETIS := p.hasExtension(".graph") && metis.hasHeader
	couldBeMatrix := (asMatrix == nil && matrix.isLikely) || (asEdges == nil && p.isNearlySquare)
	hasMETISShape := metis.failedAtEnd || p.builder.Edges() == metis.vertices+1
	isBrokenMETIS := (namedMETIS && (asEdges != nil || hasMETISShape)) || (asEdges == nil && metis.hasEveryLine())
	switch {
	case isMETIS && (asEdges != nil || namedMETIS):
		return metis.parser, nil
	case isMETIS:
		return nil, p.ambiguous("a METIS graph", METIS)
	case asMatrix == nil && matrix.isCertain:
		return matrix.parser, nil
	case !p.isKnownEdgeList && couldBeMatrix:
		return nil, p.ambiguous("an adjacency matrix", Matrix)
	case asMETIS == nil: // As METIS it has no edges, which is no evidence for that format.
	case isBrokenMETIS:
		asMETIS.Message = "read as METIS, " + asMETIS.Message
		asMETIS.Fix += "; or if it is an edge list, add --format edges (Options.Format)"
		return nil, asMETIS
	case asEdges != nil && metis.hasHeader && asMETIS.Line > asEdges.Line:
		asEdges.Message += fmt.Sprintf("; nor is it a METIS graph, since at line %d %s", asMETIS.Line, asMETIS.Message)
		asEdges.Fix += "; --format names the format"
	case asEdges != nil && asMatrix != nil && matrix.width > 3 && !p.isKnownEdgeList:
		asEdges.Fix += "; if it is an adjacency matrix, --format matrix says what is wrong"
	}
	if c.list.isLikely() && !p.isKnownEdgeList {
		if asEdges != nil {
			asEdges.Fix += "; " + fixAdjacencyList
			return nil, asEdges
		}
		return nil, diag.At(p.name, 0, "the file could be an adjacency list, or an edge list with weights",
			fixAdjacencyList+"; or add --format edges (Options.Format) if it is an edge list")
	}
	if asEdges == nil && p.startsWithCounts {
		return nil, diag.At(p.name, 0, "the first row could be an edge, or the counts of the vertices and the edges that follow",
			"add --header (Options.Header) to skip it, or --format edges (Options.Format) if it is an edge")
	}
	return p, asEdges
}

func (p *parser) ambiguous(what string, format Format) *diag.Error {
	return diag.At(p.name, 0, "the file could be "+what+" or an edge list",
		fmt.Sprintf("say which, with --format %s or --format edges (Options.Format)", format))
}

// announce records that the current line names the file's format, which rules out the candidates.
func (p *parser) announce(format Format) *diag.Error {
	p.isAnnounced = true
	p.observe = nil
	if asked := p.options.Format; asked != "" && asked != format {
		return p.errorf("leave --format out", "this line shows that the format is %s, not %s", format, asked)
	}
	return nil
}

// unsupportedFormats recognises, by their first lines, the text formats for graphs that cannot be read.
var unsupportedFormats = []struct {
	start *regexp.Regexp
	name  string
}{
	{regexp.MustCompile(`(?i)^<([?!]|html|graphml|gexf)`), "XML or HTML, such as GraphML or GEXF"},
	{regexp.MustCompile(`^[{\[]\s*($|["{\[])`), "JSON"},
	{regexp.MustCompile(`^(graph\s*(\[|$)|Creator\s+")`), "GML"},
	{regexp.MustCompile(`^(strict\s+)?(di)?graph\b[^,;]*\{`), "Graphviz DOT"},
	{regexp.MustCompile(`(?i)^\*(vertices|network)\b`), "a Pajek network"},
	{regexp.MustCompile(`^nodedef>`), "GDF"},
}

func (p *parser) refuseUnsupportedFormat() *diag.Error {
	for _, f := range unsupportedFormats {
		if f.start.Match(p.text) {
			return p.errorf("export the graph as an edge list, such as CSV", "the file is %s, which cannot be read", f.name)
		}
	}
	return nil
}
