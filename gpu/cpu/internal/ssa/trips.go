package ssa

import (
	"slices"
)

// tripCount bounds the number of iterations that a thread makes before the test at the loop's end fails. A
// thread may leave sooner by another exit. Both fields are 0 if there is no known bound.
type tripCount struct{ least, most int64 }

const (
	// maxTrips keeps the arithmetic on counters far from overflow.
	maxTrips = 1 << 30
	// maxSimulatedTrips bounds the loops whose counters do not move by a constant, such as one that is halved.
	maxSimulatedTrips = 32
)

// stepOf returns the constant that a loop's phi grows by in each iteration.
func stepOf(phi *Value) (step int64, ok bool) {
	if len(phi.Args) != 2 || phi.Kind == Pred {
		return 0, false
	}
	next := phi.Args[1]
	if next.Op != Add || next.Args[0] != phi || next.Args[1].Op != Const {
		return 0, false
	}
	return next.Args[1].Aux, next.Args[1].FitsWord()
}

func (r *rangeAnalysis) startOf(phi *Value) facts {
	known, _ := r.edge(phi.Block.Preds[0], phi.Block)
	return r.rangeOf(phi.Args[0], nil, known, deep)
}

// inIterations returns the range of a loop's phi from iteration first to iteration last, counting from 0.
func (r *rangeAnalysis) inIterations(phi *Value, first, last int64) facts {
	growth, ok := r.growthOf(phi)
	if !ok {
		return fullRange(phi.Kind)
	}
	moved := deduceBinary(&Value{Op: Mul}, facts{Lo: first, Hi: last}, growth)
	return deduceBinary(&Value{Op: Add}, r.startOf(phi), moved).within(phi.Kind)
}

// overAllIterations returns the range of a phi of bounded growth, in a loop of bounded length.
func (r *rangeAnalysis) overAllIterations(phi *Value, trips tripCount) (_ facts, isCounted bool) {
	if _, ok := r.growthOf(phi); !ok || trips.most == 0 {
		return facts{}, false
	}
	return r.inIterations(phi, 0, trips.most-1), true
}

// onLastIteration adds the counters' last values to what is known, if an edge is the way out at a loop's end.
func (r *rangeAnalysis) onLastIteration(from, to *Block, known *assumption) *assumption {
	if from.Loop == nil || from.Loop.Last != from.Index || from.Loop.Contains(to) {
		return known
	}
	trips := r.trips[from.Loop]
	for _, phi := range r.f.Blocks[from.Loop.First].Phis {
		if _, isCounted := r.overAllIterations(phi, trips); isCounted && trips.least > 1 {
			known = r.push(phi, r.inIterations(phi, trips.least-1, trips.most-1), known)
		}
	}
	return known
}

// loopTest evaluates the test at the end of a loop for given ranges of the loop's phis.
type loopTest struct {
	*rangeAnalysis
	header *Block
	// repeats is the value that cond has when a thread starts another iteration.
	repeats int64
	cond    *Value
}

func (r *rangeAnalysis) countTrips(header *Block) tripCount {
	if len(header.Preds) != 2 {
		return tripCount{}
	}
	loopEnd := header.Preds[1]
	if loopEnd.Cond == nil || loopEnd.Succs[0] == loopEnd.Succs[1] {
		return tripCount{}
	}
	t := loopTest{rangeAnalysis: r, header: header, cond: loopEnd.Cond}
	if loopEnd.Succs[0] == header {
		t.repeats = -1
	}
	if trips := t.solve(); trips.most != 0 {
		return trips
	}
	return t.simulate()
}

// evaluate returns v's range in an iteration in which the loop's phis have the given ranges.
func (t loopTest) evaluate(v *Value, ofPhi func(*Value) facts, depth int) facts {
	switch {
	case !t.header.Loop.Contains(v.Block):
		return t.rangeOf(v, nil, t.assumed[t.header.Index], shallow)
	case v.Op == Phi && v.Block == t.header:
		return ofPhi(v)
	case depth == 0 || !v.Op.hasScalarForm():
		return v.facts
	}
	return t.f.deduceFrom(v, func(arg *Value) facts { return t.evaluate(arg, ofPhi, depth-1) })
}

func (t loopTest) evaluateInIterations(v *Value, first, last int64) facts {
	return t.evaluate(v, func(phi *Value) facts { return t.inIterations(phi, first, last) }, deep)
}

// solve guesses the iterations in which the sides of each comparison meet, and then checks the guesses.
func (t loopTest) solve() (trips tripCount) {
	guesses := []int64{0}
	for _, test := range comparisonsIn(t.cond, deep) {
		gapIn := func(iteration int64) facts {
			return deduceBinary(&Value{Op: Sub}, t.evaluateInIterations(test.Args[0], iteration, iteration), t.evaluateInIterations(test.Args[1], iteration, iteration))
		}
		first, second := gapIn(0), gapIn(1)
		if slope := second.Lo - first.Lo; slope != 0 && max(first.magnitude(), second.magnitude()) < safeBits {
			guesses = append(guesses, -first.Lo/slope, -first.Lo/slope+1, -first.Hi/slope, -first.Hi/slope+1)
		}
	}
	slices.Sort(guesses)
	for _, iteration := range slices.Compact(guesses) {
		if iteration < 0 || iteration >= maxTrips {
			continue
		}
		if iteration == 0 || t.evaluateInIterations(t.cond, 0, iteration-1).is(t.repeats) {
			trips.least = iteration + 1
		}
		if t.evaluateInIterations(t.cond, iteration, iteration).is(^t.repeats) {
			trips.most = iteration + 1
			return trips
		}
	}
	return tripCount{}
}

// simulate follows a short loop iteration by iteration, for as long as its test has only one outcome.
func (t loopTest) simulate() tripCount {
	ranges := map[*Value]facts{}
	for _, phi := range t.header.Phis {
		ranges[phi] = t.startOf(phi)
	}
	ofPhi := func(phi *Value) facts { return ranges[phi] }
	for iteration := int64(1); iteration <= maxSimulatedTrips; iteration++ {
		outcome := t.evaluate(t.cond, ofPhi, deep)
		if outcome.is(^t.repeats) {
			return tripCount{iteration, iteration}
		}
		if !outcome.is(t.repeats) {
			break
		}
		next := map[*Value]facts{}
		for _, phi := range t.header.Phis {
			next[phi] = t.evaluate(phi.Args[1], ofPhi, deep)
		}
		ranges = next
	}
	return tripCount{}
}
