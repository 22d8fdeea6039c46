package read

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// maxTitleLines bounds the lines before the first edge that are not comments.
const maxTitleLines = 64

const edgeFix = "write each edge as two whole-number ids and an optional weight, and start any other line with #; " + namesFix

const namesFix = "if the vertices have names, add --names (Options.Names)"

// preamble is what comes before the first edge of an edge list.
type preamble struct {
	titles           []title
	hasDIMACSComment bool
	// separators holds the separators to try, or is empty for all. Excel's "sep=" line sets it.
	separators string
	// statedEdges is the count in a comment, or 0.
	statedEdges int64
	// These are set if a comment says that the graph is undirected or bipartite.
	isUndirected, isBipartite bool
}

type title struct {
	number int
	text   []byte
}

// These match the comments in files from the SNAP and KONECT collections.
var (
	snapCounts        = regexp.MustCompile(`Nodes: *\d+\s+Edges: *(\d+)`)
	undirectedComment = regexp.MustCompile(`^(# *Undirected graph|% *(sym|bip)([ \t,;]+\w*(weighted|positive|signed|dynamic)|[ \t,;]*$))`)
	bipartiteComment  = regexp.MustCompile(`^% *bip\b`)
)

func (b *preamble) noteComment(text []byte) {
	if counts := snapCounts.FindSubmatch(text); counts != nil {
		b.statedEdges, _ = strconv.ParseInt(string(counts[1]), 10, 64)
	}
	if undirectedComment.Match(text) {
		b.isUndirected = true
		b.isBipartite = b.isBipartite || bipartiteComment.Match(text)
	}
}

// noteSeparator reports whether a line is Excel's "sep=", and records the separator that it names.
func (b *preamble) noteSeparator(text []byte) bool {
	rest, found := bytes.CutPrefix(unquote(text), []byte("sep="))
	if found && len(rest) <= 1 {
		b.separators = string(rest)
	}
	return found && len(rest) <= 1
}

func (b *preamble) separatorsToTry() string { return cmp.Or(b.separators, separators) }

// add keeps a line that is not an edge, as a possible title or header.
func (b *preamble) add(number int, text []byte) {
	if text[0] == 'c' && wordEnd(text) == 1 { // DIMACS has any number of these.
		b.hasDIMACSComment = true
		if len(b.titles) > 0 {
			return
		}
	}
	if len(bytes.Trim(text, separators+`"`)) > 0 {
		b.titles = append(b.titles, title{number, slices.Clone(text)})
	}
}

// checkTitles refuses a line before the first edge that looks like a broken edge.
func (p *parser) checkTitles(before *preamble, c columns) *diag.Error {
	if last := len(before.titles) - 1; last > 0 && c.header != nil && !namesBothEnds(c.header) {
		above := before.titles[last-1]
		fields, _ := appendFields(nil, above.text, c.separator)
		switch {
		case len(fields) != len(p.fields) || slices.ContainsFunc(fields, isNumber):
		case namesBothEnds(fields): // A row of units, say, is between the header and the edges.
			return p.notAnEdge(before.titles[last])
		default:
			return diag.At(p.name, above.number, quoted(above.text)+" could be a title or an edge", "start a title with #; "+namesFix)
		}
	}
	for i, t := range before.titles {
		separator := c.separator
		if separator == '\t' {
			separator = blanks
		}
		fields, _ := appendFields(nil, t.text, separator)
		words := 0
		for _, field := range fields {
			words += len(slices.DeleteFunc(bytes.Fields(field), func(word []byte) bool {
				first, _ := utf8.DecodeRune(word)
				return !unicode.IsLetter(first)
			}))
		}
		ends := fields[:min(len(fields), 2)]
		aboveHeader := c.header != nil && i < len(before.titles)-1
		hasNumericEnd := slices.ContainsFunc(ends, isNumber)
		hasDigitsAndNoWords := words == 0 && bytes.ContainsAny(t.text, "0123456789")
		isShortLikeAnEdge := words == 1 || len(fields) <= len(p.fields)
		switch {
		case len(fields) == 0:
			continue
		case hasDigitsAndNoWords && (!aboveHeader || hasNumericEnd),
			!aboveHeader && hasNumericEnd && isShortLikeAnEdge:
			return p.notAnEdge(t)
		}
		if c.header != nil && !aboveHeader {
			p.notef("line %d was taken for a header, by which %s", t.number, c.describe())
		} else {
			p.notef("line %d was taken for a title or a header: %s", t.number, quoted(t.text))
		}
	}
	return nil
}

func (p *parser) notAnEdge(t title) *diag.Error {
	return diag.At(p.name, t.number, fmt.Sprintf("%s is not an edge", quoted(t.text)), edgeFix)
}

// noEdges returns the error for a file without edges. It points at the first line with a digit, since a
// header seldom has one.
func (p *parser) noEdges(before *preamble) *diag.Error {
	if len(before.titles) == 0 {
		return diag.At(p.name, 0, "the file has no edges", "check that it was written or downloaded completely")
	}
	at := slices.IndexFunc(before.titles, func(t title) bool { return bytes.ContainsAny(t.text, "0123456789") })
	err := p.notAnEdge(before.titles[max(at, 0)])
	err.Message += fmt.Sprintf(", and the file has none up to line %d", p.number)
	return err
}
