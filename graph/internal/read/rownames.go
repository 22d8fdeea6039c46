package read

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// R's write.table starts each row with the row's name, which is usually its number. The
// header has no field for that column, so it is one field short.

// defaultColumnName matches what R calls a column that has no name.
var defaultColumnName = regexp.MustCompile(`^[VX]1$`)

// findRowNames looks at the first lines of a file. If the current one is a header that
// leaves out a column of row names, it gives the header an empty field for that column.
func (p *parser) findRowNames(before *preamble) *diag.Error {
	lines := p.lookAhead(maxTitleLines)
	for _, separator := range []byte(before.separatorsToTry()) {
		rows := splitRows(lines, separator)
		if len(rows) < 2 || len(rows[0].fields) < 2 {
			continue
		}
		if p.options.Format == "" && hasQuotedRowNumbers(rows, separator) {
			return p.errorf("write it with row.names = FALSE, or add --format edges (Options.Format) if they are vertices",
				"the first column could be vertices, or the row numbers that R writes")
		}
		header, body := rows[0], rows[1:]
		if !isOneFieldShort(header, body) {
			continue
		}
		stated := p.options.Header
		isQuotedAsByR := startsWithQuote(header.raw) && startsWithQuote(body[0].raw)
		switch {
		case stated != nil && !*stated:
		case stated != nil || isQuotedAsByR:
			p.raw = slices.Concat([]byte{'"', '"', separator}, p.text)
			p.text = p.raw
		case firstColumnRises(body) || defaultColumnName.Match(header.fields[0]):
			return p.errorf("add --header (Options.Header) if each row starts with its name, as R writes it; otherwise name every column, or start this line with #",
				"%s could be a title, or a header that leaves out a first column of row names", quoted(p.text))
		}
		return nil
	}
	return nil
}

func startsWithQuote(text []byte) bool { return bytes.HasPrefix(skipBlanks(text), []byte(`"`)) }

// isOneFieldShort reports whether a row could be the header of all but the first column of the others.
func isOneFieldShort(header sampleRow, body []sampleRow) bool {
	isOneLonger := func(row sampleRow) bool { return len(row.fields) == len(header.fields)+1 }
	if len(header.fields[0]) == 0 || slices.ContainsFunc(header.fields, isNumber) || !slices.ContainsFunc(body, isOneLonger) {
		return false
	}
	// No two rows have the same name. A row can be short, since empty fields at its end are dropped.
	names := map[string]bool{}
	for _, row := range body {
		name := string(row.fields[0])
		if names[name] || len(row.fields) < 3 || len(row.fields) > len(header.fields)+1 {
			return false
		}
		names[name] = true
	}
	return true
}

// firstColumnRises reports whether there are several rows, and they start with increasing numbers.
func firstColumnRises(rows []sampleRow) bool {
	var last int64
	for _, row := range rows {
		number, ok := parseDigits(row.fields[0])
		if !ok || number <= last {
			return false
		}
		last = number
	}
	return len(rows) > 1
}

// hasQuotedRowNumbers reports whether rows look as R writes them without a header: an increasing number in
// quotes, and then at least two unquoted fields.
func hasQuotedRowNumbers(rows []sampleRow, separator byte) bool {
	_, rest, _ := bytes.Cut(trim(rows[0].raw), []byte{separator})
	return len(rows[0].fields) > 2 && startsWithQuote(rows[0].raw) && !startsWithQuote(rest) && firstColumnRises(rows)
}
