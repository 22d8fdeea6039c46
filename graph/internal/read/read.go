// Package read parses graph files: edge lists, METIS, Matrix Market, DIMACS and adjacency
// matrices, plain or gzipped. It tells them apart by their content. docs/graph.md gives its rules.
package read

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/vyre-runtime/vyre/graph/internal/csr"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// Options adjust a read.
type Options struct {
	Undirected, Unweighted bool
	MaxBytes               int64
	// Format, Names and Header resolve what the content leaves ambiguous.
	Format Format
	Names  bool
	Header *bool
	// Progress, if set, is called every few thousand lines with the bytes taken
	// from the input and the edges found in them.
	Progress func(bytes, edges int64)
}

// Result is a graph, with its file's names and notes.
type Result struct {
	*csr.Graph
	// Names is nil unless the vertices have names. It is sorted, and a vertex's id is its index here.
	Names []string
	// BadWeight says why the weights are not valid lengths. Only shortest paths report it.
	BadWeight *diag.Error
	// Notes describe whatever the reader left out or had to assume.
	Notes []string
}

// parser holds the state of reading one file in one format.
type parser struct {
	*lines
	Result
	options Options
	builder csr.Builder
	weights weightStyle
	// fields is the current line, once it is split.
	fields [][]byte
	// entriesRead counts the entries of a Matrix Market or DIMACS file.
	entriesRead int64
	// ids, if set, replaces the builder's ids of 1 to n.
	ids *csr.IDs

	// isAnnounced means that a line has named the format.
	isAnnounced bool
	// isKnownEdgeList means that a header or a comment shows the file to be an edge list.
	isKnownEdgeList bool
	// startsWithCounts means that the first edge could be the numbers of vertices and edges.
	startsWithCounts bool
	// isNearlySquare means that an edge list is wide, and has about as many rows as columns.
	// It may be a matrix with a flaw, such as a row of totals.
	isNearlySquare bool
}

func newParser(l *lines, o Options) *parser {
	return &parser{lines: l, options: o, builder: csr.Builder{Undirected: o.Undirected, MaxBytes: o.MaxBytes}}
}

// Graph reads a whole input. name identifies the input in errors.
func Graph(ctx context.Context, input io.Reader, name string, o Options) (Result, error) {
	if err := o.Format.Check(); err != nil {
		return Result{}, err
	}
	p := newParser(nil, o)
	p.lines = newLines(ctx, input, name, func(bytes int64) {
		if o.Progress != nil {
			o.Progress(bytes, p.builder.Edges())
		}
	})
	chosen, problem := p.parse()
	// A failure of the input comes first, since it may have cut a line short.
	if p.err != nil {
		return Result{}, p.err
	}
	if problem != nil {
		return Result{}, problem
	}
	return chosen.build(ctx)
}

func (p *parser) build(ctx context.Context) (Result, error) {
	p.checkDecimalMarks()
	var err error
	p.Graph, err = p.builder.Finish(ctx)
	if problem, ok := errors.AsType[*diag.Error](err); ok {
		problem.File = p.name
	}
	if err == nil && p.ids != nil {
		p.IDs = *p.ids
	}
	return p.Result, err
}

// parseRows reads up to the first line that shows a Matrix Market file, a DIMACS file or
// an edge list, and goes on in that format.
func (p *parser) parseRows() *diag.Error {
	var before preamble
	isFirst := true
	for p.next() {
		p.splitWords()
		switch {
		case isMatrixBanner(p.text):
			if problem := p.announce(MatrixMarket); problem != nil {
				return problem
			}
			return p.matrixMarket()
		case isComment(p.text):
			before.noteComment(p.text)
			continue
		case p.options.Format == MatrixMarket:
			return p.noBanner()
		case isProblemLine(p.fields):
			if problem := p.announce(DIMACS); problem != nil {
				return problem
			}
			return p.dimacs()
		case p.options.Format == DIMACS && p.text[0] == 'c', before.noteSeparator(p.text):
			continue
		case p.options.Format == DIMACS, isArcLine(p.fields) && (before.hasDIMACSComment || p.hasExtension(".gr")):
			return p.errorf(`put a line such as "p sp VERTICES ARCS" before the arcs`, "an arc comes before the problem line")
		}
		list, problem := p.findEdgeList(&before, isFirst)
		switch {
		case problem != nil:
			return problem
		case list != nil:
			return list.read(&before)
		}
		isFirst = false
		if len(before.titles) > maxTitleLines {
			break
		}
	}
	return p.noEdges(&before)
}

// findEdgeList returns a reader if an edge list starts at the current line, or just below it. Otherwise it
// records the line as a title. isFirst means that only comments came before the line.
func (p *parser) findEdgeList(before *preamble, isFirst bool) (*edgeList, *diag.Error) {
	if isFirst {
		if problem := p.findRowNames(before); problem != nil {
			return nil, problem
		}
	}
	c, hasIDs := before.findColumns(p.raw)
	if isFirst && (!hasIDs || p.options.Names) {
		if problem := cmp.Or(p.refuseUnsupportedFormat(), p.refuseInteractions(before)); problem != nil {
			return nil, problem
		}
		if list := p.findNames(before); list != nil {
			return list, nil
		}
	}
	switch {
	case !hasIDs || p.options.Names:
		before.add(p.number, p.text)
		return nil, nil
	case isFirst && p.options.Header != nil && *p.options.Header:
		return nil, nil // The header is made of numbers.
	case p.options.Format == "" && p.hasExtension(".mtx"):
		return nil, p.noBanner()
	}
	p.fields, _ = appendFields(p.fields[:0], p.raw, c.separator)
	return &edgeList{parser: p, columns: c}, p.checkTitles(before, c)
}

func (p *parser) noBanner() *diag.Error {
	return p.errorf(`start the file with a line such as "%%MatrixMarket matrix coordinate pattern general", or add --format edges if it is an edge list`,
		"the Matrix Market banner is missing")
}

func (p *parser) hasExtension(extension string) bool {
	return strings.HasSuffix(strings.TrimSuffix(strings.ToLower(p.name), ".gz"), extension)
}

// errorf returns an error at the current line.
func (p *parser) errorf(fix, format string, values ...any) *diag.Error {
	return diag.At(p.name, p.number, fmt.Sprintf(format, values...), fix)
}

// atCurrentLine sets an error's position to the current line. err may be nil.
func (p *parser) atCurrentLine(err *diag.Error) *diag.Error {
	if err != nil {
		err.File, err.Line = p.name, p.number
	}
	return err
}

func (p *parser) notef(format string, values ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, values...))
}

// splitWords splits the line at its blanks. The formats that use it have no
// quotes, so it cannot fail.
func (p *parser) splitWords() { p.fields = appendWords(p.fields[:0], p.text) }

// failedCell matches what a spreadsheet saves for a formula that failed. It starts with #, but is not a
// comment.
var failedCell = regexp.MustCompile(`^#(N/A|DIV/0!|NAME\?|(NULL|NUM|REF|VALUE|SPILL|CALC)!)`)

func isComment(text []byte) bool {
	switch text[0] {
	case '#':
		return !failedCell.Match(text)
	case '/':
		return len(text) > 1 && text[1] == '/'
	}
	return text[0] == '%'
}

// quoted quotes the input's text for a message.
func quoted(text []byte) string {
	const longest = 60
	if utf8.RuneCount(text) > longest {
		return fmt.Sprintf("%.*q…", longest, text)
	}
	return fmt.Sprintf("%q", text)
}
