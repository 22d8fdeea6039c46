package optimize

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file finds conditions that can be tested before a counted loop, and under which the loop's checks cannot
// fail. An index that changes linearly is in range if its first and last values are. A condition may be
// stricter than the checks. That only costs time, since a thread that fails it runs the original loop.

// safeToAdd holds the values that can be added to a few others without wrapping.
var safeToAdd = valueRange{-1 << 61, 1 << 61}

// The limits on the work done for one check.
const (
	maxFacts      = 8
	maxBoundDepth = 4
)

// fact says that low + gap <= high at some point in the input.
type fact struct {
	low, high *tree.Node
	gap       int64
}

// addFacts returns facts, with those added that follow from the condition having the given value.
func addFacts(facts []fact, condition *tree.Node, holds bool, depth int) []fact {
	switch op := condition.Op; {
	case depth == 0:
	case op == tree.Not:
		return addFacts(facts, condition.Args[0], !holds, depth-1)
	case op == tree.And && holds, op == tree.Or && !holds:
		return addFacts(addFacts(facts, condition.Args[0], holds, depth-1), condition.Args[1], holds, depth-1)
	case (op == tree.Lt || op == tree.Le) && condition.Args[0].Type.IsInteger() && condition.Args[0].Type != tree.U64:
		low, high := condition.Args[0], condition.Args[1]
		if !holds {
			op, low, high = opposite(op, low, high)
		}
		return append(slices.Clip(facts[max(0, len(facts)-maxFacts+1):]), fact{low, high, gap(op)})
	}
	return facts
}

// precheck adds to proven each check of a list that can be replaced by a condition before the loop, and adds
// that condition to c.conditions.
func (c *countedLoop) precheck(list []*tree.Node, facts []fact, proven map[*tree.Node]*tree.Node) {
	for _, n := range list {
		switch n.Op {
		case tree.Check:
			before := len(c.conditions)
			holds := c.alwaysHolds(n.Args[0], facts)
			isSatisfiable := holds != nil && !isConstant(c.all(append(c.conditions[before:], holds)...), 0)
			if isSatisfiable {
				c.conditions = append(c.conditions, holds)
				proven[n] = c.boolConstant(true)
			} else {
				c.conditions = c.conditions[:before]
			}
		case tree.Block:
			c.precheck(n.Body, facts, proven)
		case tree.If:
			otherwise := addFacts(facts, n.Args[0], false, maxBoundDepth)
			c.precheck(n.Body, addFacts(facts, n.Args[0], true, maxBoundDepth), proven)
			c.precheck(n.Tail, otherwise, proven)
			if terminates(n.Body) {
				facts = otherwise
			}
		}
	}
}

// alwaysHolds returns a test that can be made before the loop, and that implies a check's condition in every
// iteration. It returns nil if it finds none.
func (c *countedLoop) alwaysHolds(condition *tree.Node, facts []fact) *tree.Node {
	if holds := c.invariant(condition); holds != nil {
		return holds
	}
	if !isBoundsTest(condition) {
		return nil
	}
	if c.invariant(condition.Args[1]) == nil {
		return c.lengthAlwaysSuffices(condition)
	}
	index := condition.Args[0]
	length := c.invariant(condition.Args[1])
	c.requireWithin(c.convert(length, tree.I64), valueRange{0, safeToAdd.hi})
	if v := c.wideRecurrence(index); v != nil && len(facts) == 0 {
		c.requireExact(v)
		inRange := func(x *tree.Node) *tree.Node {
			return c.compute(condition.Op, tree.Bool, c.convert(x, tree.U64), length)
		}
		return c.all(inRange(v.first), inRange(c.lastValue(v.first, v.step)))
	}
	highest := c.compute(tree.Sub, tree.I64, c.convert(length, tree.I64), c.constant(tree.I64, uint64(gap(condition.Op))))
	low := c.staysWithin(index, bound{value: c.constant(tree.I64, 0)}, facts, maxBoundDepth)
	high := c.staysWithin(index, bound{value: highest, upper: true}, facts, maxBoundDepth)
	if low == nil || high == nil {
		return nil
	}
	return c.all(low, high)
}

// lengthAlwaysSuffices is alwaysHolds for a constant index into a slice whose length changes linearly, such as
// x[i:].
func (c *countedLoop) lengthAlwaysSuffices(condition *tree.Node) *tree.Node {
	index := condition.Args[0]
	length := c.wideRecurrence(condition.Args[1])
	if index.Op != tree.Const || index.Imm > uint64(safeToAdd.hi) || length == nil {
		return nil
	}
	return c.recurrenceStaysWithin(length, bound{value: c.constant(tree.I64, index.Imm+uint64(gap(condition.Op)))}, nil)
}

// isBoundsTest reports whether a condition compares an index with a length.
func isBoundsTest(condition *tree.Node) bool {
	return (condition.Op == tree.Lt || condition.Op == tree.Le) && condition.Args[0].Type == tree.U64
}

// bound is a lower or an upper limit on a value. The limit is an int64, and is inclusive.
type bound struct {
	value *tree.Node
	upper bool
}

func (c *countedLoop) satisfiesBound(x *tree.Node, b bound) *tree.Node {
	if b.upper {
		return c.compute(tree.Le, tree.Bool, x, b.value)
	}
	return c.compute(tree.Le, tree.Bool, b.value, x)
}

// staysWithin returns a condition under which an integer of the input, read as an
// int64, never passes a bound. It returns nil if it finds none.
func (c *countedLoop) staysWithin(n *tree.Node, b bound, facts []fact, depth int) *tree.Node {
	if v := c.wideRecurrence(n); v != nil {
		return c.recurrenceStaysWithin(v, b, facts)
	}
	known := c.ranges[n.ID].lo
	if b.upper {
		known = c.ranges[n.ID].hi
	}
	if holds := c.satisfiesBound(c.constant(tree.I64, uint64(known)), b); isConstant(holds, 1) {
		return holds
	}
	if depth == 0 || !n.Op.IsPure() || !n.Args[0].Type.IsInteger() {
		return nil
	}
	of := func(i int) *tree.Node { return c.staysWithin(n.Args[i], b, facts, depth-1) }
	switch {
	case n.Op == tree.Convert && isWide(n.Type):
		return of(0)
	case n.Type == tree.U64:
		return nil
	case n.Op == tree.Min && b.upper, n.Op == tree.Max && !b.upper:
		return c.either(of(0), of(1))
	case n.Op == tree.Min || n.Op == tree.Max:
		return c.both(of(0), of(1))
	case n.Op == tree.Rem && !b.upper && isConstant(b.value, 0):
		return of(0)
	case n.Op == tree.Rem && b.upper && c.invariant(n.Args[1]) != nil:
		divisor := c.convert(c.invariant(n.Args[1]), tree.I64)
		return c.isNonNegativeWithin(c.compute(tree.Sub, tree.I64, divisor, c.constant(tree.I64, 1)), b)
	case n.Op == tree.And && c.invariant(n.Args[1]) != nil:
		mask := c.convert(c.invariant(n.Args[1]), tree.I64)
		if b.upper {
			return c.isNonNegativeWithin(mask, b)
		}
		return c.all(c.isWithin(mask, valueRange{0, safeToAdd.hi}), c.satisfiesBound(c.constant(tree.I64, 0), b))
	default:
		return nil
	}
}

// isNonNegativeWithin returns a node that is true if x is not negative, and satisfies a bound.
func (c *countedLoop) isNonNegativeWithin(x *tree.Node, b bound) *tree.Node {
	return c.all(c.isWithin(x, valueRange{0, safeToAdd.hi}), c.satisfiesBound(x, b))
}

// recurrenceStaysWithin is staysWithin for a recurrence. The bound holds if the first and last values satisfy
// it. It also holds if one of the facts bounds another value with the same step closely enough.
func (c *countedLoop) recurrenceStaysWithin(v *recurrence, b bound, facts []fact) *tree.Node {
	if v.step == nil {
		return c.satisfiesBound(v.first, b)
	}
	c.requireExact(v)
	c.requireWithin(v.first, safeToAdd)
	holds := c.all(c.satisfiesBound(v.first, b), c.satisfiesBound(c.lastValue(v.first, v.step), b))
	for _, f := range facts {
		tested := c.wideRecurrence(f.low)
		against := c.wideRecurrence(f.high)
		slack := -f.gap
		if !b.upper {
			tested, against, slack = against, tested, f.gap
		}
		if tested == nil || against == nil || tested.step != v.step || against.step != nil {
			continue
		}
		c.requireExact(tested)
		apart := c.compute(tree.Add, tree.I64, c.compute(tree.Sub, tree.I64, v.first, tested.first), c.constant(tree.I64, uint64(slack)))
		furthest := c.compute(tree.Add, tree.I64, against.first, apart)
		holds = c.either(holds, c.all(c.isWithin(tested.first, safeToAdd), c.isWithin(against.first, safeToAdd), c.satisfiesBound(furthest, b)))
	}
	return holds
}

// either returns a || b. A nil condition is one that was not found, and counts as false.
func (s *simplifier) either(a, b *tree.Node) *tree.Node {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	default:
		return s.compute(tree.Or, tree.Bool, a, b)
	}
}

// both returns a && b, or nil if either is nil.
func (s *simplifier) both(a, b *tree.Node) *tree.Node {
	if a == nil || b == nil {
		return nil
	}
	return s.all(a, b)
}
