package read

import (
	"bytes"
	"net/netip"
	"slices"
	"unicode"
)

// sampleRow is one of the first rows of a file.
type sampleRow struct {
	savedLine
	fields [][]byte
}

// sample is the first rows of a file, split at one separator.
type sample struct {
	separator byte
	// header is nil unless a row names the columns of both ends. Rows above it are titles.
	header *sampleRow
	rows   []sampleRow
}

// splitRows splits the lines that are not comments.
func splitRows(lines []savedLine, separator byte) (rows []sampleRow) {
	for _, line := range lines {
		fields, _ := appendNames(nil, line.raw, separator)
		if len(fields) > 0 && !isComment(trim(line.raw)) {
			rows = append(rows, sampleRow{line, fields})
		}
	}
	return rows
}

func newSample(lines []savedLine, separator byte) sample {
	s := sample{separator: separator, rows: splitRows(lines, separator)}
	for i, row := range s.rows {
		if i > 0 && len(s.rows[i-1].fields) == len(row.fields) {
			continue // The row above has as many fields, so it is not a title.
		}
		isSentence := separator == blanks && i+1 < len(s.rows) && len(row.fields) > len(s.rows[i+1].fields)
		if namesBothEnds(row.fields) && !isSentence && !slices.ContainsFunc(row.fields, isNumber) {
			s.header, s.rows = &row, s.rows[i+1:]
			return s
		}
	}
	// A spreadsheet's title is a row of one cell.
	for len(s.rows) > 1 && len(s.rows[0].fields) == 1 && bytes.IndexByte(s.rows[0].raw, separator) >= 0 && separator != blanks {
		s.rows = s.rows[1:]
	}
	return s
}

func namesBothEnds(header [][]byte) bool {
	return findName(header, fromNames) >= 0 && findName(header, toNames) >= 0
}

// mostRows reports whether over half of the rows pass a test.
func (s sample) mostRows(test func(fields [][]byte) bool) bool {
	passed := 0
	for _, row := range s.rows {
		if test(row.fields) {
			passed++
		}
	}
	return 2*passed > len(s.rows)
}

// decideHeader decides whether the first row is a header. It returns false if only the
// rest of the file can tell.
func (s *sample) decideHeader(stated *bool) (settled bool) {
	if s.header != nil {
		// Vertices can be called u and v, or node1 and node2.
		couldBeEdge := len(s.header.fields) == 2 && areColumnNames(string(s.header.fields[0]), string(s.header.fields[1]))
		if (stated == nil && !couldBeEdge) || (stated != nil && *stated) {
			return true
		}
		s.header, s.rows = nil, slices.Insert(s.rows, 0, *s.header)
	}
	first := s.rows[0].fields
	hasWeight := func(fields [][]byte) bool { return len(fields) > 2 && (isNumber(fields[2]) || isAttributes(fields[2])) }
	someRowHasWeight := slices.ContainsFunc(s.rows, func(row sampleRow) bool { return hasWeight(row.fields) })
	namesWeightColumn := len(first) > 2 && !hasWeight(first) && someRowHasWeight
	isHeader := len(first[0]) == 0 || namesWeightColumn
	if stated != nil {
		isHeader = *stated
	}
	if isHeader {
		s.header, s.rows = &s.rows[0], s.rows[1:]
	}
	return isHeader || stated != nil || len(first) > 2 || slices.ContainsFunc(first, isNumber)
}

// mixesNamesAndIDs reports whether the rows with names are edges, in a sample where some other row has two
// ids. They count as edges only if there are several, and they are below a header or share a vertex.
// Otherwise they are titles or mistakes.
func (s sample) mixesNamesAndIDs(c *columns) bool {
	rowsByName := map[string]int{}
	named := 0
	shared := false
	for i, row := range s.rows {
		if !c.isNamedEdge(row.fields) || i > 0 && bytes.Equal(row.raw, s.rows[0].raw) {
			continue
		}
		named++
		for _, end := range [][]byte{row.fields[c.from], row.fields[c.to]} {
			rowsByName[string(end)]++
			shared = shared || isName(end) && rowsByName[string(end)] > 1
		}
	}
	return c.isNamedEdge(s.rows[0].fields) && named > 1 && (s.header != nil || shared)
}

// isName reports whether a field looks like a vertex's name. It is stricter than the reader of rows, so
// that text such as "(1, 2)" or "0.5 1.5" is not mistaken for an edge between two names.
func isName(field []byte) bool {
	if _, err := netip.ParseAddr(string(field)); err == nil {
		return true
	}
	isBalanced := func(opening, closing string) bool {
		return bytes.Count(field, []byte(opening)) == bytes.Count(field, []byte(closing))
	}
	isWord := bytes.ContainsFunc(field, func(r rune) bool { return unicode.IsLetter(r) || unicode.Is(unicode.So, r) })
	hasBalancedBrackets := isBalanced("(", ")") && isBalanced("[", "]")
	return isWord && !isNumber(field) && hasBalancedBrackets && !bytes.HasSuffix(field, []byte(":"))
}

// isNamedEdge reports whether a row is surely an edge, with a name at one end or both.
func (c *columns) isNamedEdge(fields [][]byte) bool {
	if len(fields) <= max(c.from, c.to) {
		return false
	}
	from, to := fields[c.from], fields[c.to]
	if c.header != nil {
		return isName(from) || isName(to)
	}
	endsFit := isName(from) && (isName(to) || isID(to)) || isID(from) && isName(to)
	isDIMACSComment := c.separator == blanks && string(from) == "c" && isID(to)
	switch {
	case !endsFit || isDIMACSComment:
		return false
	case len(fields) > 3:
		return isName(from) && isName(to) && isNumber(fields[2])
	}
	return len(fields) == 2 || isNumber(fields[2]) || isAttributes(fields[2])
}

// findNames looks at the current line and those that follow. If they are an edge list with
// named vertices, it moves to the first edge and returns the list's reader.
func (p *parser) findNames(before *preamble) *edgeList {
	lines := p.lookAhead(maxTitleLines)
	hasIDs, isDIMACS := surveyLines(lines, before.separators)
	if isDIMACS && !p.options.Names {
		return nil
	}
	for _, separator := range []byte(before.separatorsToTry()) {
		s := newSample(lines, separator)
		hasTwoFields := func(fields [][]byte) bool { return len(fields) > 1 }
		if len(s.rows) == 0 || !hasTwoFields(s.rows[0].fields) || !s.mostRows(hasTwoFields) {
			continue
		}
		settled := s.decideHeader(p.options.Header)
		if len(s.rows) == 0 {
			return nil
		}
		c := columns{separator: separator}
		if s.header != nil {
			c.header = s.header.fields
		}
		c.locate(s.rows[0].fields)
		hasNames := p.options.Names || (hasIDs && s.mixesNamesAndIDs(&c)) || (!hasIDs && s.mostRows(c.isNamedEdge))
		if !hasNames {
			return nil
		}
		l := &edgeList{parser: p, columns: c, names: &nameTable{numbers: map[string]uint32{}}}
		if !settled {
			l.names.first = &s.rows[0]
		}
		l.skipToFirstEdge(s)
		return l
	}
	return nil
}

// surveyLines reports whether any of the lines is an edge between two ids, and whether the lines are the
// start of a DIMACS or Matrix Market file.
func surveyLines(lines []savedLine, separators string) (hasIDs, isDIMACS bool) {
	before := preamble{separators: separators}
	onlyComments := true
	for _, line := range lines {
		text := trim(line.raw)
		words := appendWords(nil, text)
		if isProblemLine(words) || isMatrixBanner(text) {
			return false, true
		}
		if isComment(text) {
			continue
		}
		if _, isEdge := before.findColumns(line.raw); isEdge {
			return true, false
		}
		onlyComments = onlyComments && string(words[0]) == "c"
		before.add(line.number, text)
	}
	return false, onlyComments && len(lines) > maxTitleLines
}

func (l *edgeList) skipToFirstEdge(s sample) {
	for l.number < s.rows[0].number {
		switch {
		case l.header != nil && l.number == s.header.number:
			l.notef("line %d was taken for a header, by which %s", l.number, l.describe())
		case s.header != nil && l.number > s.header.number && l.couldBeEdge():
			return // The reader of rows refuses it.
		case !isComment(l.text) && len(bytes.Trim(l.text, separators+`"`)) > 0:
			l.notef("line %d was taken for a title or a header: %s", l.number, quoted(l.text))
		}
		if !l.next() {
			return
		}
	}
}
