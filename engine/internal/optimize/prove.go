package optimize

import (
	"math"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file proves relations between integers, such as "i < len(x)". A value is read as in [valueRange], and the
// relations are between mathematical integers, which do not wrap.

// upperBound says that some value plus slack is at most limit. The upper bounds of one value form a linked
// list.
type upperBound struct {
	limit *tree.Node
	slack int64
	older *upperBound
}

// The limits on the work done for one condition.
const (
	maxUpperBounds = 6
	maxProofSteps  = 48
	maxProofDepth  = 5
	maxAssumeDepth = 8
)

// decideComparison tries to prove a comparison of integers true or false.
func (s *simplifier) decideComparison(op tree.Op, x, y *tree.Node) (holds, known bool) {
	if op == tree.Eq || op == tree.Ne {
		same := s.stripConversions(x) == s.stripConversions(y)
		return same == (op == tree.Eq), same || s.atMost(x, 1, y) || s.atMost(y, 1, x)
	}
	below := func(op tree.Op, x, y *tree.Node) bool {
		return s.atMost(x, gap(op), y) && (x.Type != tree.U64 || s.atMost(s.constant(tree.I64, 0), 0, x))
	}
	if below(op, x, y) {
		return true, true
	}
	return false, below(opposite(op, x, y))
}

// atMost tries to prove that x + slack <= y.
func (s *simplifier) atMost(x *tree.Node, slack int64, y *tree.Node) bool {
	p := proof{s, maxProofSteps}
	return p.atMost(x, slack, y, maxProofDepth)
}

// proof is one attempt to prove an inequality, with a limit on its work.
type proof struct {
	*simplifier
	stepsLeft int
}

func (p *proof) atMost(x *tree.Node, slack int64, y *tree.Node, depth int) bool {
	p.stepsLeft--
	if p.stepsLeft < 0 {
		return false
	}
	x, y = p.stripConversions(x), p.stripConversions(y)
	if x == y {
		return slack <= 0
	}
	if top, ok := add(p.rangeOf(x).hi, slack); ok && top <= p.rangeOf(y).lo {
		return true
	}
	if depth == 0 {
		return false
	}
	via := func(x, y *tree.Node, extra int64) bool {
		more, ok := add(slack, extra)
		return ok && p.atMost(x, more, y, depth-1)
	}
	c := p.upperBounds.get(x)
	for i := 0; c != nil && i < maxUpperBounds; c, i = c.older, i+1 {
		if c.slack != math.MinInt64 && via(c.limit, y, -c.slack) {
			return true
		}
	}
	if x.Op == tree.Select && x.Type != tree.U64 {
		return via(x.Args[1], y, 0) && via(x.Args[2], y, 0)
	}
	if y.Op == tree.Select && y.Type != tree.U64 && via(x, y.Args[1], 0) && via(x, y.Args[2], 0) {
		return true
	}
	if low, high := p.midpointEnds(x); low != nil && p.atMost(low, 1, high, 1) && via(high, y, -1) {
		return true
	}
	if low, high := p.midpointEnds(y); low != nil && p.atMost(low, 0, high, 1) && via(x, low, 0) {
		return true
	}
	return (p.isExactBinary(x) && p.expandLeft(x, y, via)) || (p.isExactBinary(y) && p.expandRight(x, y, via))
}

// refineByOrder narrows the range of n if it is high-low, or the midpoint of low and high, and low is known to
// be the lower of the two. The ranges of low and high alone would not show that.
func (s *simplifier) refineByOrder(n *tree.Node) {
	switch {
	case n.Op == tree.Sub && n.Type.IsSigned():
		if s.rangeOf(n).lo < 0 && s.cannotWrap(n) && s.atMost(n.Args[1], 0, n.Args[0]) {
			s.refine(n, valueRange{0, math.MaxInt64})
		}
	case isMidpoint(n):
		if low, high := s.midpointEnds(n); low != nil && s.atMost(low, 1, high) {
			s.refine(n, valueRange{s.rangeOf(low).lo, s.rangeOf(high).hi - 1})
		}
	}
}

// halved returns x if n is x/2 or x>>1, and otherwise nil.
func halved(n *tree.Node) *tree.Node {
	if (n.Op == tree.Shr && isConstant(n.Args[1], 1)) || (n.Op == tree.Div && isConstant(n.Args[1], 2)) {
		return n.Args[0]
	}
	return nil
}

// isMidpoint reports whether n is low + (high-low)/2.
func isMidpoint(n *tree.Node) bool {
	if n.Op != tree.Add {
		return false
	}
	width := halved(n.Args[1])
	return width != nil && width.Op == tree.Sub && width.Args[1] == n.Args[0]
}

// midpointEnds returns low and high if n is their midpoint, rounded down, and low is not negative. Otherwise it
// returns nil.
func (s *simplifier) midpointEnds(n *tree.Node) (low, high *tree.Node) {
	if isMidpoint(n) {
		low, high = n.Args[0], halved(n.Args[1]).Args[0]
	} else if sum := halved(n); sum != nil && s.stripConversions(sum).Op == tree.Add && s.cannotWrap(s.stripConversions(sum)) {
		low = s.stripConversions(sum).Args[0]
		high = s.stripConversions(sum).Args[1]
	}
	if low == nil || s.rangeOf(low).lo < 0 {
		return nil, nil
	}
	return low, high
}

// proofStep continues a proof with new sides x and y, and with extra added to the slack.
type proofStep func(x, y *tree.Node, extra int64) bool

// isExactBinary reports whether n is a binary operation that is known not to wrap.
func (p *proof) isExactBinary(n *tree.Node) bool {
	return len(n.Args) == 2 && n.Op.IsPure() && p.cannotWrap(n)
}

// expandLeft tries to prove x + slack <= y from the operands of x.
func (p *proof) expandLeft(x, y *tree.Node, via proofStep) bool {
	a, b := x.Args[0], x.Args[1]
	as, bs := p.rangeOf(a), p.rangeOf(b)
	switch x.Op {
	case tree.Add:
		return via(a, y, bs.hi) || via(b, y, as.hi)
	case tree.Sub:
		return bs.lo != math.MinInt64 && via(a, y, -bs.lo)
	case tree.Min, tree.And:
		signed := x.Op == tree.Min && x.Type != tree.U64
		return (signed || as.lo >= 0) && via(a, y, 0) || (signed || bs.lo >= 0) && via(b, y, 0)
	case tree.Max:
		return via(a, y, 0) && via(b, y, 0)
	case tree.Rem:
		return bs.lo > 0 && via(b, y, -1)
	case tree.Div, tree.Shr:
		return as.lo >= 0 && via(a, y, 0)
	default:
		return false
	}
}

// expandRight tries to prove x + slack <= y from the operands of y.
func (p *proof) expandRight(x, y *tree.Node, via proofStep) bool {
	a, b := y.Args[0], y.Args[1]
	as, bs := p.rangeOf(a), p.rangeOf(b)
	switch y.Op {
	case tree.Add:
		return bs.lo != math.MinInt64 && via(x, a, -bs.lo) || as.lo != math.MinInt64 && via(x, b, -as.lo)
	case tree.Sub: // c <= a - b if b + c <= a
		return via(x, a, bs.hi) || x.Op == tree.Const && via(b, a, int64(x.Imm))
	case tree.Max:
		return via(x, a, 0) || via(x, b, 0)
	case tree.Min:
		return (y.Type != tree.U64 || as.lo >= 0 && bs.lo >= 0) && via(x, a, 0) && via(x, b, 0)
	default:
		return false
	}
}
