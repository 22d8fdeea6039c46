package optimize

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// Threads that synchronise in a loop all have to run the same version of it. This file turns the conditions for the
// fast version into uniform ones, which hold for a whole block or for none of it. It does so by taking the lowest
// and the highest value that any of the block's threads can have.

const (
	maxUniformDepth = 8
	// maxSpread bounds a value of which only the range is known. A wider range, such as
	// that of a loaded value, would make the condition fail in every launch.
	maxSpread = 1 << 16
)

// isUniform reports whether a value of the output is obviously the same in all the threads of a block.
func (s *simplifier) isUniform(n *tree.Node) bool {
	uniform, known := s.uniform[n]
	if known {
		return uniform
	}
	s.steps++
	switch {
	case n.Op == tree.Builtin:
		uniform = n.Coordinate() >= tree.BlockID
	case n.Op.IsPure() && n.Op != tree.Lane:
		uniform = !slices.ContainsFunc(n.Args, func(arg *tree.Node) bool { return !s.isUniform(arg) })
	}
	s.uniform[n] = uniform
	return uniform
}

// forWholeBlock returns a uniform condition that implies the given one in every thread of the block, or nil.
func (s *simplifier) forWholeBlock(condition *tree.Node, depth int) *tree.Node {
	switch op := condition.Op; {
	case s.isUniform(condition):
		return condition
	case depth == 0:
		return nil
	case op == tree.And:
		return s.both(s.forWholeBlock(condition.Args[0], depth-1), s.forWholeBlock(condition.Args[1], depth-1))
	case op == tree.Or:
		return s.either(s.forWholeBlock(condition.Args[0], depth-1), s.forWholeBlock(condition.Args[1], depth-1))
	case (op != tree.Lt && op != tree.Le) || !condition.Args[0].Type.IsInteger():
		return nil
	}
	x := s.acrossBlock(condition.Args[0], maxUniformDepth)
	y := s.acrossBlock(condition.Args[1], maxUniformDepth)
	if x == nil || y == nil {
		return nil
	}
	holds := s.compute(condition.Op, tree.Bool, x.highest, y.lowest)
	if condition.Args[0].Type == tree.U64 {
		return s.all(s.compute(tree.Le, tree.Bool, s.constant(tree.I64, 0), x.lowest), holds)
	}
	return holds
}

// extent holds two uniform int64s, between which a value lies in every thread.
type extent struct{ lowest, highest *tree.Node }

// acrossBlock returns the extent of an integer of the output, or nil.
func (s *simplifier) acrossBlock(n *tree.Node, depth int) *extent {
	s.steps++
	if s.isUniform(n) {
		return &extent{s.convert(n, tree.I64), s.convert(n, tree.I64)}
	}
	if known := s.rangeOf(n); known.within(valueRange{-maxSpread, maxSpread}) {
		return &extent{s.constant(tree.I64, uint64(known.lo)), s.constant(tree.I64, uint64(known.hi))}
	}
	if depth == 0 || n.Op.IsLeaf() || !n.Op.IsPure() || !s.cannotWrap(n) {
		return nil
	}
	switch n.Op {
	case tree.Convert:
		return s.acrossBlock(n.Args[0], depth)
	case tree.Add, tree.Sub, tree.Mul, tree.MulWide:
		a := s.acrossBlock(n.Args[0], depth-1)
		if a == nil {
			return nil
		}
		return s.combineExtents(n.Op, a, s.acrossBlock(n.Args[1], depth-1))
	case tree.Shr, tree.Div:
		return s.scaledDown(n, s.acrossBlock(n.Args[0], depth-1))
	default:
		return nil
	}
}

// scaledDown returns the extent of a Shr or a Div by a constant, given the extent of its first operand.
func (s *simplifier) scaledDown(n *tree.Node, a *extent) *extent {
	by := n.Args[1]
	if a == nil || by.Op != tree.Const || s.rangeOf(n.Args[0]).lo < 0 || s.rangeOf(by).lo < 1 {
		return nil
	}
	if n.Op == tree.Div {
		by = s.convert(by, tree.I64)
	}
	return &extent{s.compute(n.Op, tree.I64, a.lowest, by), s.compute(n.Op, tree.I64, a.highest, by)}
}

func (s *simplifier) combineExtents(op tree.Op, a, b *extent) *extent {
	switch {
	case b == nil:
		return nil
	case op == tree.Sub:
		b = &extent{b.highest, b.lowest}
	case op == tree.Add:
	case s.rangeOf(a.lowest).lo < 0 || s.rangeOf(b.lowest).lo < 0:
		return nil
	default:
		op = tree.Mul
	}
	_, lowIsExact := resultRange(op, tree.I64, s.rangeOf(a.lowest), s.rangeOf(b.lowest))
	_, highIsExact := resultRange(op, tree.I64, s.rangeOf(a.highest), s.rangeOf(b.highest))
	if !lowIsExact || !highIsExact {
		return nil
	}
	return &extent{s.compute(op, tree.I64, a.lowest, b.lowest), s.compute(op, tree.I64, a.highest, b.highest)}
}

// conditionForBlock returns a uniform condition under which a loop that synchronises can run its fast version, or
// nil.
func (c *countedLoop) conditionForBlock() *tree.Node {
	if !c.isUniform(c.lastTick) || !c.isUniform(c.advance) {
		return nil
	}
	holds := c.boolConstant(true)
	for _, condition := range c.conditions {
		holds = c.both(holds, c.forWholeBlock(condition, maxUniformDepth))
	}
	return holds
}
