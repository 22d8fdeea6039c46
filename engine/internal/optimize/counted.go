package optimize

import (
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// countedLoop is a loop whose number of iterations can be computed before it starts, apart from early exits.
//
// Its progress is measured in ticks. If its counter has a constant step, a tick is one iteration. Otherwise a
// tick is one unit of the counter, which avoids a division by the step.
type countedLoop struct {
	*region
	loop *loop
	// otherExits are the other conditions on which the loop's test exits, beside the counter's.
	otherExits []*tree.Node
	// ticksAreIterations is set if the counter has a constant step.
	ticksAreIterations bool
	// lastTick is the last tick at which an iteration can start, and advance is the number of ticks in an
	// iteration. Both are int32.
	lastTick, advance *tree.Node
	// conditions must all hold at run time. Otherwise the count, and everything deduced from it, is invalid.
	conditions []*tree.Node
}

// induction is an induction variable: each iteration adds a loop-invariant amount to it, or subtracts one.
type induction struct {
	get, amount *tree.Node // get is in the input, and amount in the output
	op          tree.Op
}

// loopTest is the comparison that keeps a loop going: position < bound if rising, and position > bound
// otherwise. Unless it is strict, equality keeps the loop going too.
type loopTest struct {
	position, bound *tree.Node // of the input
	rising, strict  bool
}

// countLoop returns l as a countedLoop, or nil if its number of iterations cannot be computed before it starts.
// The code that it emits is valid only once the loop's first test has passed.
func (s *simplifier) countLoop(l *loop) *countedLoop {
	inductions := s.findInductions(l)
	var c *countedLoop
	var otherExits []*tree.Node
	for _, exit := range disjuncts(l.exitCondition, maxAssumeDepth) {
		switch next := s.countUpTo(l, exit, inductions); {
		case next != nil && c == nil:
			c = next
		case next != nil && next.ticksAreIterations && c.ticksAreIterations: // the loop ends at the nearer limit
			c.lastTick = s.compute(tree.Min, tree.I32, c.lastTick, next.lastTick)
			c.conditions = append(c.conditions, next.conditions...)
		default:
			otherExits = append(otherExits, exit)
		}
	}
	if c != nil {
		c.otherExits = otherExits
	}
	return c
}

// countUpTo counts the ticks until one exit condition of a loop holds. It returns nil if it cannot.
func (s *simplifier) countUpTo(l *loop, exit *tree.Node, inductions []induction) *countedLoop {
	isOrdering := exit.Op == tree.Lt || exit.Op == tree.Le
	if !isOrdering || !exit.Args[0].Type.IsInteger() || exit.Args[0].Type.Size() < 4 {
		return nil
	}
	strict := exit.Op == tree.Le
	upwards := loopTest{position: exit.Args[1], bound: exit.Args[0], rising: true, strict: strict}
	downwards := loopTest{position: exit.Args[0], bound: exit.Args[1], strict: strict}
	for _, test := range []loopTest{upwards, downwards} {
		if c := s.countIterationsTo(l, test, inductions); c != nil {
			return c
		}
		if c := s.countUnitsTo(l, test, inductions); c != nil {
			return c
		}
	}
	return nil
}

func disjuncts(condition *tree.Node, depth int) []*tree.Node {
	if condition.Op != tree.Or || depth == 0 {
		return []*tree.Node{condition}
	}
	return append(disjuncts(condition.Args[0], depth-1), condition.Args[1])
}

func (s *simplifier) findInductions(l *loop) (found []induction) {
	r := s.newRegion(l.inside)
	for _, set := range l.rest {
		if set.Op != tree.Set || len(l.sets[set.Args[0]]) != 1 {
			continue
		}
		next := set.Args[1]
		if (next.Op != tree.Add && next.Op != tree.Sub) || !next.Type.IsInteger() {
			continue
		}
		get, amount := next.Args[0], next.Args[1]
		isOwn := func(n *tree.Node) bool {
			return n.Op == tree.Get && n.Args[0] == set.Args[0] && slices.Contains(l.head, n)
		}
		if next.Op == tree.Add && isOwn(amount) {
			get, amount = amount, get
		}
		if isOwn(get) && r.invariant(amount) != nil {
			found = append(found, induction{get, r.invariant(amount), next.Op})
		}
	}
	return found
}

// startInduction records the recurrence of an induction variable that moves by amount on each tick.
func (c *countedLoop) startInduction(v induction, amount *tree.Node) {
	if v.op == tree.Sub {
		amount = c.compute(tree.Neg, amount.Type, amount)
	}
	c.recurrences[v.get] = &recurrence{first: c.current.get(c.mapped[v.get.Args[0].ID]), step: amount}
}

// strideTowards returns how far a tick brings the position towards the bound, or 0
// if that is not a constant.
func (c *countedLoop) strideTowards(test loopTest) int64 {
	position := c.recurrence(test.position)
	if position == nil || position.step == nil || position.step.Op != tree.Const || c.invariant(test.bound) == nil {
		return 0
	}
	stride := int64(position.step.Imm)
	if !isWide(position.step.Type) {
		stride = int64(int32(stride))
	}
	if !test.rising {
		stride = -stride
	}
	return stride
}

// countIterationsTo counts a loop whose position moves by a constant, with one tick for each iteration. It
// returns nil for any other loop.
func (s *simplifier) countIterationsTo(l *loop, test loopTest, inductions []induction) *countedLoop {
	c := &countedLoop{region: s.newRegion(l.inside), loop: l, ticksAreIterations: true, advance: s.constant(tree.I32, 1)}
	for _, v := range inductions {
		c.startInduction(v, v.amount)
	}
	stride := c.strideTowards(test)
	if stride < 1 || stride > math.MaxInt32 {
		return nil
	}
	by := s.constant(tree.I32, uint64(stride))
	c.lastTick = s.compute(tree.Div, tree.I32, c.distance(test), by)
	c.requireNoWrap(test, by)
	return c
}

// countUnitsTo counts a loop whose step is known only at run time, such as a grid-stride loop, with one tick
// for each unit of the counter. It returns nil for any other loop.
func (s *simplifier) countUnitsTo(l *loop, test loopTest, inductions []induction) *countedLoop {
	for _, v := range inductions {
		if v.amount.Op == tree.Const || v.amount.Type.Size() < 4 {
			continue
		}
		c := &countedLoop{region: s.newRegion(l.inside), loop: l}
		c.startInduction(v, s.constant(v.amount.Type, 1))
		if c.strideTowards(test) != 1 {
			continue
		}
		// The ticks of a whole unrolled iteration have to fit in an int32.
		c.requireWithin(s.convert(v.amount, tree.I64), valueRange{1, math.MaxInt32 / int64(s.Unroll)})
		c.lastTick = c.distance(test)
		c.advance = s.convert(v.amount, tree.I32)
		c.requireNoWrap(test, c.advance)
		return c
	}
	return nil
}

// distance returns, as an int32, how far the position can move and still pass the test.
func (c *countedLoop) distance(test loopTest) *tree.Node {
	from := c.recurrence(test.position).first
	to := c.invariant(test.bound)
	t := test.position.Type
	if !test.rising {
		from, to = to, from
	}
	distance := c.compute(tree.Sub, t, to, from)
	if test.strict {
		distance = c.compute(tree.Sub, t, distance, c.constant(t, 1))
	}
	// The first test has passed, so the true distance is not negative.
	if most, fits := subtract(c.rangeOf(to).hi, c.rangeOf(from).lo); !fits || most > math.MaxInt32 || t == tree.U64 {
		c.requireWithin(c.convert(distance, tree.I64), valueRange{0, math.MaxInt32})
	}
	return c.compute(tree.And, tree.I32, c.convert(distance, tree.I32), c.constant(tree.I32, math.MaxInt32))
}

// requireNoWrap adds the conditions under which the position does not wrap around as it passes the bound. If it
// wrapped, the loop would keep going.
func (c *countedLoop) requireNoWrap(test loopTest, stride *tree.Node) {
	t, bound := test.position.Type, c.invariant(test.bound)
	overshoot := c.convert(stride, t)
	if test.strict {
		overshoot = c.compute(tree.Sub, t, overshoot, c.constant(t, 1))
	}
	least := c.constant(t, 0)
	if t.IsSigned() {
		least = c.constant(t, 1<<(8*t.Size()-1))
	}
	if test.rising {
		c.require(tree.Le, bound, c.compute(tree.Sub, t, c.compute(tree.Not, t, least), overshoot))
	} else {
		c.require(tree.Le, c.compute(tree.Add, t, least, overshoot), bound)
	}
	afterLast := c.compute(tree.Add, tree.I64, c.convert(c.lastTick, tree.I64), c.convert(c.advance, tree.I64))
	for _, w := range c.recurrence(test.position).widened {
		c.requireWithin(c.compute(tree.Add, tree.I64, w.first, c.compute(tree.Mul, tree.I64, afterLast, w.step)), rangeOfType(w.from))
	}
}

func (c *countedLoop) require(op tree.Op, x, y *tree.Node) {
	c.conditions = append(c.conditions, c.compute(op, tree.Bool, x, y))
}

// requireWithin adds the condition that the int64 x is within bounds.
func (c *countedLoop) requireWithin(x *tree.Node, bounds valueRange) {
	c.conditions = append(c.conditions, c.isWithin(x, bounds))
}

func (s *simplifier) isWithin(x *tree.Node, bounds valueRange) *tree.Node {
	low := s.constant(tree.I64, uint64(bounds.lo))
	high := s.constant(tree.I64, uint64(bounds.hi))
	if bounds.lo == 0 {
		return s.compute(tree.Le, tree.Bool, s.convert(x, tree.U64), s.convert(high, tree.U64))
	}
	return s.all(s.compute(tree.Le, tree.Bool, low, x), s.compute(tree.Le, tree.Bool, x, high))
}

// requireNarrowStep adds the condition that an int64 step fits in an int32, and returns the step as one.
func (c *countedLoop) requireNarrowStep(step *tree.Node) *tree.Node {
	c.requireWithin(step, rangeOfType(tree.I32))
	return c.convert(step, tree.I32)
}

// requireExact adds the conditions under which none of the 32-bit values that v was widened from wraps.
func (c *countedLoop) requireExact(v *recurrence) {
	for _, w := range v.widened {
		c.requireWithin(c.lastValue(w.first, w.step), rangeOfType(w.from))
	}
}

// lastValue returns the value of an int64 recurrence at the last tick. That is less than 2^62 away from its
// first value.
func (c *countedLoop) lastValue(first, step *tree.Node) *tree.Node {
	if step == nil {
		return first
	}
	step = c.convert(c.requireNarrowStep(step), tree.I64)
	return c.compute(tree.Add, tree.I64, first, c.compute(tree.Mul, tree.I64, c.convert(c.lastTick, tree.I64), step))
}

// all returns a node that is true if every condition is.
func (s *simplifier) all(conditions ...*tree.Node) *tree.Node {
	result := s.boolConstant(true)
	seen := map[*tree.Node]bool{}
	for _, condition := range conditions {
		if !seen[condition] {
			result = s.compute(tree.And, tree.Bool, result, condition)
			seen[condition] = true
		}
	}
	return result
}
