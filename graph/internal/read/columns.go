package read

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// columns says how the rows of an edge list are laid out.
type columns struct {
	separator byte
	// These are column indices. weight and direction are -1 if there is no such column.
	from, to, weight, direction int
	// maxFields is the largest number of fields that a row may have.
	maxFields int
	// header is the names of the fields, if the file has them.
	header [][]byte
}

// These are the column names that are recognised in a header.
var (
	fromNames      = strings.Fields("source src from sourceid srcid fromid sourcenode fromnode fromnodeid startid startnode node1 vertex1 origin u")
	toNames        = strings.Fields("target dst dest destination to targetid dstid destid toid targetnode tonode tonodeid endid endnode node2 vertex2 v")
	weightNames    = strings.Fields("weight weights cost length distance value wt w")
	directionNames = strings.Fields("directed direction type edgetype")
	rowNames       = strings.Fields("edgeid linkid arcid eid index row")
)

func findName(header [][]byte, names []string) int {
	for _, name := range names {
		if at := slices.IndexFunc(header, func(field []byte) bool { return bareName(field) == name }); at >= 0 {
			return at
		}
	}
	return -1
}

func bareName(field []byte) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, string(field))
}

// findColumns reports whether a line is an edge between two ids, and how it is laid out.
func (b *preamble) findColumns(raw []byte) (columns, bool) {
	for _, separator := range []byte(b.separatorsToTry()) {
		c := columns{separator: separator}
		if len(b.titles) > 0 {
			c.header, _ = appendFields(nil, b.titles[len(b.titles)-1].text, separator)
		}
		row, _ := appendFields(nil, raw, separator)
		// Without a header, tabs might just be aligning the columns, so they are treated as blanks.
		if separator == '\t' && len(c.header) < 2 {
			continue
		}
		c.locate(row)
		if max(c.from, c.to) < len(row) && isID(row[c.from]) && isID(row[c.to]) {
			return c, true
		}
	}
	return columns{}, false
}

// locate finds the columns by their names in the header, or else takes the first columns that are in use.
func (c *columns) locate(row [][]byte) {
	c.from = findName(c.header, fromNames)
	c.to = findName(c.header, toNames)
	c.weight = findName(c.header, weightNames)
	// With blanks as the separator no field is empty, so a header that is longer than the row is a
	// sentence.
	isSentence := c.separator == blanks && len(c.header) > len(row)
	if c.from < 0 || c.to < 0 || isSentence {
		if len(c.header) != len(row) || slices.ContainsFunc(c.header, isNumber) {
			// The line is a title, and not a header.
			c.header = nil
			c.weight = -1
		}
		used := row
		if c.header != nil {
			used = c.header // pandas and R leave the column of row numbers unnamed.
		}
		c.from = max(slices.IndexFunc(used, func(field []byte) bool { return len(field) > 0 }), 0)
		for c.from+2 < len(c.header) && (c.from == c.weight || slices.Contains(rowNames, bareName(c.header[c.from]))) {
			c.from++
		}
		c.to = c.from + 1
		if c.weight == c.from || c.weight == c.to {
			c.weight = -1 // As in the header "v w".
		}
	}
	c.direction = findName(c.header, directionNames)
	third := max(c.from, c.to) + 1
	if c.weight < 0 && third < len(row) && (third != c.direction || !c.statesDirection(row[third])) {
		c.weight = third
	}
	c.maxFields = max(len(row), len(c.header))
	if c.maxFields > max(c.from, c.to)+2 {
		c.maxFields = maxLineBytes // Nothing is read from the columns that may vary.
	}
}

// statesDirection reports whether a field of the direction column really states a direction, as Gephi's do.
func (c *columns) statesDirection(field []byte) bool {
	return c.isUndirected(field) || bytes.EqualFold(field, []byte("directed")) || bareName(c.header[c.direction]) == "directed"
}

// isUndirected reports whether a field of the direction column marks its edge as undirected.
func (c *columns) isUndirected(field []byte) bool {
	is := func(word string) bool { return strings.EqualFold(string(field), word) }
	if is("undirected") || is("mutual") {
		return true
	}
	return (is("false") || is("no") || is("0")) && bareName(c.header[c.direction]) == "directed"
}

// describe names the columns that are read, so that a person can see a wrong guess.
func (c *columns) describe() string {
	text := fmt.Sprintf("edges lead from %s to %s", quoted(c.header[c.from]), quoted(c.header[c.to]))
	if c.weight >= 0 && c.weight < len(c.header) {
		text += ", and weigh " + quoted(c.header[c.weight])
	}
	return text
}
