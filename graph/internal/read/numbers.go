package read

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// ID is a vertex id from -2⁶³ to 2⁶⁴-1.
type ID struct {
	Bits     int64
	Negative bool
}

// IsHuge reports whether the id needs to be unsigned.
func (id ID) IsHuge() bool { return id.Bits < 0 && !id.Negative }

// floatID matches a whole number as a table of floats writes it: 7.0, 1e+05. It does not match three zeros after the
// point, since 7.000 can also mean seven thousand.
var floatID = regexp.MustCompile(`^[-+]?\d+(\.(0{0,2}|0{4,})|(\.\d*)?[eE]\+?\d+)$`)

// ParseID reads a decimal integer.
func ParseID(field []byte) (ID, bool) {
	if n, ok := parseDigits(field); ok {
		return ID{Bits: n}, true
	}
	text := string(field)
	if strings.HasPrefix(text, "-") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return ID{n, n < 0}, true
		}
	} else if n, err := strconv.ParseUint(strings.TrimPrefix(text, "+"), 10, 64); err == nil {
		return ID{Bits: int64(n)}, true
	}
	// A spreadsheet shows a number of this size as 1.23457E+11, and saves no more digits than it shows.
	const rounded = 1e11
	x, err := strconv.ParseFloat(text, 64)
	if err != nil || math.Abs(x) >= rounded || x != math.Trunc(x) || !floatID.Match(field) {
		return ID{}, false
	}
	return ID{int64(x), x < 0}, true
}

// maxDigits is the largest number of decimal digits that always fits an int64.
const maxDigits = 18

// parseDigits is the fast path for a field of nothing but digits.
func parseDigits(field []byte) (n int64, ok bool) {
	n, digits := leadingDigits(field)
	return n, digits == len(field) && digits > 0 && digits <= maxDigits
}

func leadingDigits(text []byte) (n int64, digits int) {
	for i, c := range text {
		c -= '0'
		if c > 9 {
			return n, i
		}
		n = 10*n + int64(c)
	}
	return n, len(text)
}

func isID(field []byte) bool {
	_, ok := ParseID(field)
	return ok
}

func isNumber(field []byte) bool {
	_, ok := parseFloat(field)
	return ok
}

var otherSpellings = strings.NewReplacer(",", ".", "d", "e", "D", "e", "−", "-")

// parseFloat also takes a decimal comma, Fortran's 1D+03 and a typeset minus.
func parseFloat(field []byte) (float64, bool) {
	x, err := strconv.ParseFloat(string(field), 64)
	if errors.Is(err, strconv.ErrSyntax) {
		x, err = strconv.ParseFloat(otherSpellings.Replace(string(field)), 64)
	}
	return x, err == nil || errors.Is(err, strconv.ErrRange)
}

// weightStyle tracks which decimal mark a file's weights use, because 1,250 alone could mean 1.25 or 1250.
type weightStyle struct {
	hasPoint, hasComma bool
	// firstComma is the error to give if the commas prove not to be decimal.
	firstComma *diag.Error
}

// weight reads an edge's weight. If that is not a valid length, it sets BadWeight and goes on.
func (p *parser) weight(field []byte) (float64, *diag.Error) {
	if n, ok := parseDigits(field); ok {
		return float64(n), nil
	}
	x, ok := parseFloat(field)
	if !ok {
		return 0, p.errorf("write a number such as 2 or 0.5, with no unit and no separator of thousands", "the weight %s is not a number%s", quoted(field), p.truncationHint())
	}
	if p.BadWeight == nil && !IsLength(x) {
		p.BadWeight = p.atCurrentLine(InvalidLength(x, fmt.Sprintf("%.60s", field)))
	}
	whole, fraction, hasComma := bytes.Cut(field, []byte(","))
	style := &p.weights
	style.hasPoint = style.hasPoint || bytes.IndexByte(field, '.') >= 0
	couldBeThousands := len(fraction) == 3 && len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0'
	style.hasComma = style.hasComma || (hasComma && !couldBeThousands)
	if hasComma && style.firstComma == nil {
		style.firstComma = p.errorf("write the weights with a decimal point, and no separator of thousands",
			"the comma in the weight %s could mark a fraction or thousands", quoted(field))
	}
	return x, nil
}

func (p *parser) checkDecimalMarks() {
	if style := p.weights; p.BadWeight == nil && (style.hasPoint || !style.hasComma) {
		p.BadWeight = style.firstComma
	}
}

// maxWeight keeps every distance finite, and the sum of them all.
const maxWeight = 1e280

// IsLength reports whether a weight is valid for shortest paths.
func IsLength(weight float64) bool { return weight >= 0 && weight <= maxWeight }

// InvalidLength is the error for a weight that [IsLength] refuses. The text describes the weight.
func InvalidLength(weight float64, text string) *diag.Error {
	const others = "; bfs and components ignore weights"
	if weight < 0 {
		return diag.New(fmt.Sprintf("the weight %s is negative, which shortest paths cannot have", text), "make every weight 0 or more"+others)
	}
	return diag.New(fmt.Sprintf("the weight %s is no length: shortest paths need a number from 0 to %g", text, maxWeight), "correct it, or leave the edge out"+others)
}
