package optimize

import (
	"math"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// relateCoordinates records that LocalID < BlockDim and BlockID < GridDim, on each axis.
func (s *simplifier) relateCoordinates() {
	for axis := range uint64(3) {
		of := func(c tree.Coordinate) *tree.Node { return s.leaf(tree.Builtin, tree.I64, c.Along(axis)) }
		s.assumeAtMost(of(tree.LocalID), 1, of(tree.BlockDim))
		s.assumeAtMost(of(tree.BlockID), 1, of(tree.GridDim))
	}
}

// assume records that a condition has the given value until the end of the current scope, with the ranges and
// bounds that follow from that.
func (s *simplifier) assume(condition *tree.Node, holds bool) {
	s.assumeAt(condition, holds, maxAssumeDepth)
}

func (s *simplifier) assumeAt(c *tree.Node, holds bool, depth int) {
	if known := s.rangeOf(c); depth == 0 || known.lo == known.hi {
		return
	}
	value := s.boolConstant(holds)
	s.refined.set(c, s.rangeOf(value))
	switch chosen, isChoice := s.choices[c]; {
	case c.Op == tree.Not:
		s.assumeAt(c.Args[0], !holds, depth-1)
	case c.Op == tree.And && holds, c.Op == tree.Or && !holds:
		s.assumeAt(c.Args[0], holds, depth-1)
		s.assumeAt(c.Args[1], holds, depth-1)
	case isChoice && s.contradicts(chosen.no, chosen.condition, false, holds):
		s.assumeAt(chosen.condition, true, depth-1)
		s.assumeAt(chosen.yes, holds, depth-1)
	case isChoice && s.contradicts(chosen.yes, chosen.condition, true, holds):
		s.assumeAt(chosen.condition, false, depth-1)
		s.assumeAt(chosen.no, holds, depth-1)
	case c.Op.IsComparison() && c.Args[0].Type.IsInteger():
		op, x, y := c.Op, c.Args[0], c.Args[1]
		if !holds {
			op, x, y = opposite(op, x, y)
		}
		s.assumeComparison(op, x, y)
	}
}

// contradicts reports whether the bool v is known to differ from wanted whenever the condition equals given.
func (s *simplifier) contradicts(v, condition *tree.Node, given, wanted bool) bool {
	return v == s.boolConstant(!wanted) ||
		(v == condition && given != wanted) ||
		(complements(v, condition) && given == wanted)
}

// opposite returns the comparison of integers that holds when x op y does not.
func opposite(op tree.Op, x, y *tree.Node) (tree.Op, *tree.Node, *tree.Node) {
	switch op {
	case tree.Eq:
		return tree.Ne, x, y
	case tree.Ne:
		return tree.Eq, x, y
	case tree.Lt:
		return tree.Le, y, x
	default:
		return tree.Lt, y, x
	}
}

// complements reports whether a is visibly the negation of b.
func complements(a, b *tree.Node) bool {
	if a.Op.IsComparison() && a.Args[0].Type.IsInteger() {
		if op, x, y := opposite(a.Op, a.Args[0], a.Args[1]); b.Op == op && b.Args[0] == x && b.Args[1] == y {
			return true
		}
	}
	return a.Op == tree.Not && a.Args[0] == b || b.Op == tree.Not && b.Args[0] == a
}

// gap returns the least y - x for which "x op y" holds, where op is Lt or Le.
func gap(op tree.Op) int64 {
	if op == tree.Lt {
		return 1
	}
	return 0
}

func (s *simplifier) assumeComparison(op tree.Op, x, y *tree.Node) {
	switch {
	case op == tree.Eq:
		s.assumeAtMost(x, 0, y)
		s.assumeAtMost(y, 0, x)
	case op == tree.Ne:
		s.assumeNotEqual(x, s.rangeOf(y))
		s.assumeNotEqual(y, s.rangeOf(x))
	case x.Type != tree.U64:
		s.assumeAtMost(x, gap(op), y)
	case s.rangeOf(y).lo >= 0:
		s.refine(x, valueRange{0, math.MaxInt64})
		s.assumeAtMost(x, gap(op), y)
	}
}

// assumeNotEqual narrows the range of x, given that x differs from a value in the range other. That helps only
// if other is a single value, at one end of x's range.
func (s *simplifier) assumeNotEqual(x *tree.Node, other valueRange) {
	switch known := s.rangeOf(x); {
	case other.lo != other.hi || known.lo == known.hi:
	case known.lo == other.lo:
		s.refine(x, valueRange{known.lo + 1, known.hi})
	case known.hi == other.hi:
		s.refine(x, valueRange{known.lo, known.hi - 1})
	}
}

// assumeAtMost records that x + slack <= y.
func (s *simplifier) assumeAtMost(x *tree.Node, slack int64, y *tree.Node) {
	x, y = s.stripConversions(x), s.stripConversions(y)
	if hi, ok := subtract(s.rangeOf(y).hi, slack); ok {
		s.refine(x, valueRange{math.MinInt64, hi})
	}
	if lo, ok := add(s.rangeOf(x).lo, slack); ok {
		s.refine(y, valueRange{lo, math.MaxInt64})
	}
	if x.Op == tree.Builtin && x.Type == tree.I64 && x.Coordinate() == tree.BlockDim {
		s.refine(s.leaf(tree.Builtin, tree.I64, tree.LocalID.Along(x.Axis())), valueRange{0, s.rangeOf(x).hi - 1})
	}
	if x.Op != tree.Const && y.Op != tree.Const {
		s.upperBounds.set(x, &upperBound{y, slack, s.upperBounds.get(x)})
	}
	if x.Op == tree.Add && x.Args[1].Op == tree.Const && x.Args[0].Op != tree.Add && s.cannotWrap(x) {
		if more, ok := add(slack, int64(x.Args[1].Imm)); ok {
			s.assumeAtMost(x.Args[0], more, y)
		}
	}
}
