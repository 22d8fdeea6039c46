package optimize

import (
	"cmp"
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file multiplies out 64-bit indices and addresses, so that the distance
// between two can be seen however they were written. Wrapping does no harm, since
// the laws of sums and products hold modulo 2^64.

// The limits on a polynomial. A value that exceeds them is not expanded.
const (
	maxDegree          = 3
	maxTerms           = 12
	maxPolynomialDepth = 16
)

// term is a constant times some values of the input, which are ordered by ID.
type term struct {
	coefficient uint64
	factors     []*tree.Node
}

// polynomial is a sum of terms that differ in their factors. None of them is zero.
type polynomial []term

func byID(a, b *tree.Node) int { return cmp.Compare(a.ID, b.ID) }

// plus returns p + scale*q.
func (p polynomial) plus(scale uint64, q polynomial) polynomial {
	sum := slices.Clone(p)
	for _, t := range q {
		like := slices.IndexFunc(sum, func(other term) bool { return slices.Equal(other.factors, t.factors) })
		if like < 0 {
			sum = append(sum, term{scale * t.coefficient, t.factors})
		} else {
			sum[like].coefficient += scale * t.coefficient
		}
	}
	return slices.DeleteFunc(sum, func(t term) bool { return t.coefficient == 0 })
}

func (p polynomial) minus(q polynomial) polynomial { return p.plus(^uint64(0), q) }

func (p polynomial) times(q polynomial) (product polynomial) {
	for _, a := range p {
		for _, b := range q {
			factors := slices.Concat(a.factors, b.factors)
			slices.SortFunc(factors, byID)
			product = product.plus(a.coefficient, polynomial{{b.coefficient, factors}})
		}
	}
	return product
}

// split separates the constant term from the rest.
func (p polynomial) split() (rest polynomial, constant uint64) {
	for _, t := range p {
		if len(t.factors) == 0 {
			constant = t.coefficient
		} else {
			rest = append(rest, t)
		}
	}
	return rest, constant
}

// expand returns the polynomial of an address or an integer of the input. An
// integer of less than 64 bits stands for its value when widened.
func (s *simplifier) expand(n *tree.Node) polynomial { return s.expandAt(n, maxPolynomialDepth) }

func (s *simplifier) expandAt(n *tree.Node, depth int) polynomial {
	if known, found := s.polynomials[n]; found {
		return known
	}
	s.steps++
	of := func(i int) polynomial { return s.expandAt(n.Args[i], depth-1) }
	opaque := polynomial{{1, []*tree.Node{n}}}
	p := opaque
	switch {
	case n.Op == tree.Const:
		p = polynomial{}.plus(n.Imm, polynomial{{coefficient: 1}})
	case depth == 0:
	case n.Op == tree.Offset:
		p = of(0).plus(n.Imm, of(1))
	case !isWide(n.Type):
	case n.Op == tree.Convert && n.Args[0].Type.IsInteger():
		p = of(0)
	case n.Op == tree.Add:
		p = of(0).plus(1, of(1))
	case n.Op == tree.Sub:
		p = of(0).minus(of(1))
	case n.Op == tree.Mul:
		p = of(0).times(of(1))
	case n.Op == tree.Shl && n.Args[1].Op == tree.Const:
		p = polynomial{}.plus(1<<n.Args[1].Imm, of(0))
	}
	if len(p) > maxTerms || slices.ContainsFunc(p, func(t term) bool { return len(t.factors) > maxDegree }) {
		p = opaque
	}
	s.polynomials[n] = p
	return p
}
