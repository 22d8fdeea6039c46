// Package read parses graph files: edge lists, Matrix Market and DIMACS, plain or
// gzipped. It tells them apart by their content. docs/graph.md gives its rules.
package read

import (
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
	// Progress, if set, is called every few thousand lines with the bytes taken
	// from the input and the edges found in them.
	Progress func(bytes, edges int64)
}

// Result is a graph, and what else its file had to say.
type Result struct {
	*csr.Graph
	// BadWeight says why the weights are no lengths. Only shortest paths mind.
	BadWeight *diag.Error
	// Notes tell of whatever was left out or taken on trust.
	Notes []string
}

// parser is one read under way.
type parser struct {
	*lines
	Result
	options Options
	builder csr.Builder
	weights weightStyle
	// fields is the current line, once it is split.
	fields [][]byte
}

// Graph reads a whole input. Errors call it name.
func Graph(ctx context.Context, input io.Reader, name string, o Options) (Result, error) {
	p := &parser{options: o, builder: csr.Builder{Undirected: o.Undirected, MaxBytes: o.MaxBytes}}
	p.lines = newLines(ctx, input, name, func(bytes int64) {
		if o.Progress != nil {
			o.Progress(bytes, p.builder.Edges())
		}
	})
	// A failure of the input comes first, since it may have cut a line short.
	if err := p.parse(); p.err != nil {
		return Result{}, p.err
	} else if err != nil {
		return Result{}, err
	}
	p.checkDecimalMarks()
	var err error
	p.Graph, err = p.builder.Finish(ctx)
	if problem, ok := errors.AsType[*diag.Error](err); ok {
		problem.File = name
	}
	return p.Result, err
}

// parse reads up to the first line that shows the format, and goes on in that.
func (p *parser) parse() *diag.Error {
	var before preamble
	for p.next() {
		switch {
		case isMatrixBanner(p.text):
			return p.matrixMarket()
		case isComment(p.text):
			before.noteComment(p.text)
			continue
		}
		if p.splitWords(); isProblemLine(p.fields) {
			return p.dimacs()
		}
		if isArcLine(p.fields) && (before.hasDIMACSComment || p.hasExtension(".gr")) {
			return p.errorf(`put a line such as "p sp VERTICES ARCS" before the arcs`, "an arc comes before the problem line")
		}
		if columns, ok := p.findColumns(&before); ok {
			if p.hasExtension(".mtx") {
				return p.errorf(`start the file with a line such as "%%MatrixMarket matrix coordinate pattern general", or rename it if it is an edge list`,
					"the Matrix Market banner is missing")
			}
			return p.edgeList(&before, columns)
		}
		if !before.add(p.number, p.text) {
			break
		}
	}
	return p.noEdges(&before)
}

func (p *parser) hasExtension(extension string) bool {
	return strings.HasSuffix(strings.TrimSuffix(strings.ToLower(p.name), ".gz"), extension)
}

// errorf returns an error at the current line.
func (p *parser) errorf(fix, format string, values ...any) *diag.Error {
	return diag.At(p.name, p.number, fmt.Sprintf(format, values...), fix)
}

// here gives an error, if there is one, the current line.
func (p *parser) here(err *diag.Error) *diag.Error {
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

// failedCell is what a spreadsheet saves for a formula that failed. It is no comment.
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

// shown quotes the input's text for a message.
func shown(text []byte) string {
	const longest = 60
	if utf8.RuneCount(text) > longest {
		return fmt.Sprintf("%.*q…", longest, text)
	}
	return fmt.Sprintf("%q", text)
}
