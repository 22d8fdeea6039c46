package race

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// The limits on a polynomial. A multiplication that would exceed them fails.
const (
	maxDegree      = 6
	maxTerms       = 40
	maxCoefficient = 1<<31 - 1
)

// monomial is a product of symbols, sorted from the highest ID to the lowest, and padded with zeros.
type monomial [maxDegree]symbolID

func (m monomial) factors() []symbolID {
	if end := slices.Index(m[:], 0); end >= 0 {
		return m[:end]
	}
	return m[:]
}

func (m monomial) times(other monomial) (product monomial, ok bool) {
	i, j := 0, 0
	for k := range product {
		if m[i] >= other[j] {
			product[k] = m[i]
			i++
		} else {
			product[k] = other[j]
			j++
		}
	}
	return product, (i == maxDegree || m[i] == 0) && (j == maxDegree || other[j] == 0)
}

// over returns m / divisor, if that is a monomial.
func (m monomial) over(divisor monomial) (quotient monomial, ok bool) {
	matched, kept := 0, 0
	for _, factor := range m {
		if factor != 0 && factor == divisor[matched] {
			matched++
		} else {
			quotient[kept] = factor
			kept++
		}
	}
	return quotient, matched == maxDegree || divisor[matched] == 0
}

type term struct {
	monomial
	coefficient int64
}

func (t term) isConstant() bool { return t.monomial[0] == 0 }

func byMonomial(a, b term) int { return slices.Compare(b.monomial[:], a.monomial[:]) }

// polynomial is a sum of terms, from the highest monomial to the lowest. None is zero.
// A polynomial never changes once it is made.
type polynomial []term

func constant(c int64) polynomial {
	if c == 0 {
		return nil
	}
	return polynomial{{coefficient: c}}
}

func variable(id symbolID) polynomial { return polynomial{{monomial{id}, 1}} }

// asConstant returns the constant term, and whether there is no other.
func (p polynomial) asConstant() (c int64, only bool) {
	if len(p) > 0 && p[len(p)-1].isConstant() {
		return p[len(p)-1].coefficient, len(p) == 1
	}
	return 0, len(p) == 0
}

// collect sorts terms and adds up those that are alike.
func collect(terms []term) polynomial {
	slices.SortFunc(terms, byMonomial)
	sum := terms[:0]
	for _, t := range terms {
		if last := len(sum) - 1; last >= 0 && sum[last].monomial == t.monomial {
			sum[last].coefficient += t.coefficient
		} else {
			sum = append(sum, t)
		}
	}
	return slices.DeleteFunc(sum, func(t term) bool { return t.coefficient == 0 })
}

func (p polynomial) plus(q polynomial) polynomial { return collect(slices.Concat(p, q)) }

func (p polynomial) plusConstant(c int64) polynomial { return p.plus(constant(c)) }

func (p polynomial) negated() polynomial { return polynomial(nil).minus(p) }

func (p polynomial) minus(q polynomial) polynomial {
	terms := slices.Concat(p, q)
	for i := len(p); i < len(terms); i++ {
		terms[i].coefficient = -terms[i].coefficient
	}
	return collect(terms)
}

// fits reports whether p is small enough to multiply.
func (p polynomial) fits() bool {
	return len(p) <= maxTerms && !slices.ContainsFunc(p, func(t term) bool { return abs(t.coefficient) > maxCoefficient })
}

func (p polynomial) times(q polynomial) (product polynomial, ok bool) {
	if !p.fits() || !q.fits() {
		return nil, false
	}
	terms := make([]term, 0, len(p)*len(q))
	for _, x := range p {
		for _, y := range q {
			m, ok := x.times(y.monomial)
			if !ok || abs(x.coefficient*y.coefficient) > maxCoefficient {
				return nil, false
			}
			terms = append(terms, term{m, x.coefficient * y.coefficient})
		}
	}
	product = collect(terms)
	return product, product.fits()
}

// divide splits p into quotient*divisor + rest, where rest holds the terms that are not multiples of the
// divisor.
func (p polynomial) divide(divisor term) (quotient, rest polynomial) {
	for _, t := range p {
		if m, ok := t.over(divisor.monomial); ok && t.coefficient%divisor.coefficient == 0 {
			quotient = append(quotient, term{m, t.coefficient / divisor.coefficient})
		} else {
			rest = append(rest, t)
		}
	}
	return collect(quotient), rest
}

// commonFactor returns the greatest common divisor of the coefficients, without the constant.
func (p polynomial) commonFactor() (factor int64) {
	for _, t := range p {
		if !t.isConstant() {
			factor = gcd(factor, abs(t.coefficient))
		}
	}
	return factor
}

// renamed replaces each symbol.
func (p polynomial) renamed(rename func(symbolID) symbolID) polynomial {
	terms := slices.Clone(p)
	for i := range terms {
		m := &terms[i].monomial
		for j, id := range m {
			if id != 0 {
				m[j] = rename(id)
			}
		}
		slices.SortFunc(m[:], func(x, y symbolID) int { return cmp.Compare(y, x) })
	}
	return collect(terms)
}

// every reports whether holds is true for every symbol of p.
func (p polynomial) every(holds func(symbolID) bool) bool {
	for _, t := range p {
		if !t.every(holds) {
			return false
		}
	}
	return true
}

func (m monomial) every(holds func(symbolID) bool) bool {
	for _, id := range m {
		if id != 0 && !holds(id) {
			return false
		}
	}
	return true
}

// appendKey appends an encoding of p that differs from that of every other polynomial.
func (p polynomial) appendKey(key []byte) []byte {
	key = append(key, byte(len(p)))
	for _, t := range p {
		key = binary.AppendVarint(key, t.coefficient)
		for _, id := range t.factors() {
			key = binary.AppendUvarint(key, uint64(id))
		}
		key = append(key, 0)
	}
	return key
}

func abs(x int64) int64 { return max(x, -x) }

func gcd(x, y int64) int64 {
	for y != 0 {
		x, y = y, x%y
	}
	return x
}
