package optimize

import (
	"maps"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file writes a counted loop twice for a GPU. The fast version omits the checks that were made before the loop,
// counts in 32 bits, advances pointers in place of indices, and is unrolled. A thread that fails the early checks
// runs the loop as it was written, and so traps exactly where it should, if at all.

// KeepRolled is the Imm of a Loop that the driver should not unroll.
const KeepRolled = 1

const (
	// maxFastNodes bounds a loop that is written twice.
	maxFastNodes = 1024
	// weightPerDepth bounds the estimated instructions of an unrolled body, for each unit of Options.Unroll.
	weightPerDepth = 48
	// maxUnrolledWeight is the most estimated instructions in the body of a loop that is unrolled.
	maxUnrolledWeight = 128
	// The loops with the smallest bodies are unrolled lightLoopFactor * Options.Unroll times.
	lightLoopFactor = 4
	// slowWeight is the estimated instructions of a division or a square root.
	slowWeight = 10
)

// fastLoop is the state of writing the fast version of a counted loop.
type fastLoop struct {
	*countedLoop
	pointers []*pointer
	// proven maps each check that was made before the loop to the constant true.
	proven map[*tree.Node]*tree.Node
	// ticksLeft is the last tick minus the present one. It is negative once the loop is over.
	ticksLeft *tree.Node
	// done is the exit to the code after both versions of the loop.
	done *exit
}

// canBeFast reports whether a fast version of a loop is worth attempting.
func (s *simplifier) canBeFast(l *loop) bool {
	return s.forGPU() && !l.hasInnerLoop && len(l.inside) <= min(maxFastNodes, s.nodeBudget)
}

// versionLoop emits the fast version of a loop, guarded by its conditions, and then the original loop.
func (s *simplifier) versionLoop(l *loop) (reachesEnd bool) {
	isDone := func() *tree.Node { return s.value(l.exitCondition) }
	return s.block(func(done *exit) bool {
		if !s.copyList(l.head) || !s.emitBreakIf(isDone(), done) {
			return false
		}
		if f, condition := s.planFastLoop(l, done); f != nil {
			l.counted = true
			if !s.guard(condition, f.write) {
				return false
			}
		}
		return s.rotate(l, 1, 0, isDone)
	})
}

// planFastLoop returns the fast version of a loop, and the condition under which a thread can run it. It
// returns nil if the loop cannot have one.
func (s *simplifier) planFastLoop(l *loop, done *exit) (f *fastLoop, condition *tree.Node) {
	c := s.countLoop(l)
	if c == nil {
		return nil, nil
	}
	f = &fastLoop{countedLoop: c, proven: map[*tree.Node]*tree.Node{}, ticksLeft: c.lastTick, done: done}
	c.precheck(l.rest, nil, f.proven)
	f.pointers = c.findPointers()
	if !l.synchronises {
		return f, s.all(c.conditions...)
	}
	condition = c.conditionForBlock()
	if condition == nil || len(f.proven) == 0 {
		return nil, nil
	}
	return f, condition
}

// write emits the loop several times, each unrolled less than the previous one. Each copy runs the iterations
// that the previous one left over.
func (f *fastLoop) write() (reachesEnd bool) {
	for _, load := range f.leadingLoads() {
		if address := f.invariant(load.Args[0]); address != nil {
			f.load(load.Type, address)
		}
	}
	for depth := f.unrollDepth(); depth > 1; depth /= lightLoopFactor {
		if !f.writeUnrolled(depth) {
			return false
		}
	}
	return f.writeUnrolled(1) && f.emitBreak(f.done)
}

// unrollDepth chooses how many times to unroll the loop.
func (f *fastLoop) unrollDepth() int {
	weight, deepest := f.weight(), lightLoopFactor*f.Unroll
	if f.fallback || f.loop.synchronises || !isConstant(f.advance, 1) {
		deepest = f.Unroll
	}
	tooLarge := weight > maxUnrolledWeight || f.nodeBudget < 2*deepest*len(f.inside)
	if f.Unroll == 1 || f.loop.hasBarrier || tooLarge {
		return 1
	}
	depth := f.Unroll
	for 2*depth <= deepest && 2*depth*weight <= weightPerDepth*f.Unroll {
		depth *= 2
	}
	return depth
}

// weight estimates the instructions of a fast iteration.
func (f *fastLoop) weight() (weight int) {
	for n := range tree.Walk(f.loop.rest) {
		switch {
		case f.recurrences[n] != nil || f.proven[n] != nil:
		case n.Op == tree.Get || n.Op == tree.Set || n.Op == tree.Var || n.Op == tree.Offset || n.Op == tree.Convert:
		case n.Op.IsComparison() && isBoundsTest(n):
		case isSlow(n.Op):
			weight += slowWeight
		default:
			weight++
		}
	}
	return weight
}

// leadingLoads returns the loads that an iteration makes before anything can end it. They are
// in bounds at every tick, and so can be made before the iteration has started.
func (f *fastLoop) leadingLoads() (loads []*tree.Node) {
	if len(f.otherExits) > 0 {
		return nil
	}
	for _, n := range f.loop.rest {
		switch {
		case n.Op == tree.Load:
			loads = append(loads, n)
		case n.Op.HasEffect() && f.proven[n] == nil:
			return loads
		}
	}
	return loads
}

// writeUnrolled writes a loop that runs depth iterations at a time, for as long as that many are left.
func (f *fastLoop) writeUnrolled(depth int) (reachesEnd bool) {
	f.nodeBudget -= depth * len(f.inside)
	ticks := func(iterations int) *tree.Node {
		return f.compute(tree.Mul, tree.I32, f.advance, f.constant(tree.I32, uint64(iterations)))
	}
	needed, taken := ticks(depth-1), ticks(depth)
	left := f.newVariable(f.ticksLeft)
	variables := []*tree.Node{left}
	for _, p := range f.pointers {
		variables = append(variables, f.newVariable(p.at))
	}
	tooFew := func() *tree.Node { return f.compute(tree.Lt, tree.Bool, f.current.get(left), needed) }
	reachesEnd = f.block(func(skip *exit) bool {
		return f.emitBreakIf(tooFew(), skip) && f.emitLoop(f.loop, func(leave *exit) {
			for _, v := range variables {
				f.reload(v, fullRange)
			}
			if f.copyIterations(depth, variables[1:]) {
				f.assign(left, f.compute(tree.Sub, tree.I32, f.current.get(left), taken))
				f.emitBreakIf(tooFew(), leave)
			}
		})
	})
	if f.ticksLeft.Op == tree.Const && isConstant(f.advance, 1) {
		f.ticksLeft = f.constant(tree.I32, (f.ticksLeft.Imm+1)%uint64(depth)-1)
	} else {
		f.ticksLeft = f.current.get(left)
	}
	for i, p := range f.pointers {
		p.at = f.current.get(variables[1+i])
	}
	return reachesEnd
}

// copyIterations copies the loop's body depth times, and advances the variables that hold the pointers.
func (f *fastLoop) copyIterations(depth int, variables []*tree.Node) (reachesEnd bool) {
	substitutes := make([]map[*tree.Node]*tree.Node, depth)
	for iteration := range substitutes {
		substitutes[iteration] = maps.Clone(f.proven)
	}
	after := make([]*tree.Node, len(variables))
	for i, p := range f.pointers {
		after[i] = f.current.get(variables[i])
		for iteration := range substitutes {
			for _, u := range p.uses {
				substitutes[iteration][u.address] = f.displaced(after[i], u.bytes)
			}
			after[i] = f.advanced(p, after[i])
		}
	}
	f.loadAhead(substitutes)
	for _, ofIteration := range substitutes {
		if !f.fastIteration(ofIteration) {
			return false
		}
	}
	for i, v := range variables {
		f.assign(v, after[i])
	}
	return true
}

// loadAhead emits the leading loads of all the unrolled iterations together. The driver would not move a load
// above a branch of an earlier iteration, so the loads would not overlap. Each iteration then reuses its loaded
// value, unless a store comes in between.
func (f *fastLoop) loadAhead(substitutes []map[*tree.Node]*tree.Node) {
	loads := f.leadingLoads()
	for _, ofIteration := range substitutes {
		for _, load := range loads {
			if address := ofIteration[load.Args[0]]; address != nil {
				f.out.earlyLoads[f.load(load.Type, address)] = true
			}
		}
	}
}

func (f *fastLoop) fastIteration(substitutes map[*tree.Node]*tree.Node) (reachesEnd bool) {
	f.exits[f.loop.Node] = f.done
	f.copyList(f.loop.head)
	for _, condition := range f.otherExits {
		if !f.emitBreakIf(f.value(condition), f.done) {
			return false
		}
	}
	f.assume(f.value(f.loop.exitCondition), false)
	return f.copyWithSubstitutes(substitutes, f.loop.rest)
}
