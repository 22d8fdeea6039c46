package ssa

import (
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
)

// Range analysis finds the values that each integer can take in the threads that really
// compute it. Unlike facts, which hold in every lane, a range uses the branches that a thread
// has taken: after "if i < n", i is below n. It says nothing about an inactive lane.

const (
	// maxRangeRounds bounds the passes over the function before every loop's phis are given up on.
	maxRangeRounds = 24
	// maxAssumptions is how many of the latest assumptions a look-up reads.
	maxAssumptions = 64
	// A value that was computed before a branch is evaluated again with what the branch says, down
	// to this depth: a shallow one for any operand, and a deep one for addresses and conditions.
	shallow, deep = 2, 5
)

// assumption is a linked list of what the branches taken so far say about values, the latest first.
type assumption struct {
	value *Value
	facts
	next *assumption
}

// rangeAnalysis holds the state of findRanges.
type rangeAnalysis struct {
	f *Func
	// These three are by block. An edge that no thread takes is not in edges.
	isReached []bool
	assumed   []*assumption
	edges     []map[*Block]*assumption
	dominator []*Block
	// isAssumed marks, by ID, the values that are in some assumption.
	isAssumed []bool
	trips     map[*Loop]tripCount
	growths   map[*Value]growth
	changed   bool
}

// findRanges sets the active range of each value that some thread computes, and marks the
// accesses that are certainly in bounds.
func (f *Func) findRanges() *rangeAnalysis {
	n := len(f.Blocks)
	r := &rangeAnalysis{f: f, isReached: make([]bool, n), assumed: make([]*assumption, n), edges: make([]map[*Block]*assumption, n),
		dominator: f.dominators(), isAssumed: make([]bool, f.Values),
		trips: map[*Loop]tripCount{}, growths: map[*Value]growth{}, changed: true}
	for round := 0; r.changed && f.spend(f.Values/8); round++ {
		r.changed = false
		for _, b := range f.Blocks {
			r.visit(b, func() { r.visitHeader(b, round >= maxRangeRounds) })
		}
	}
	if f.spend(f.Values/8) && r.narrowLoops() {
		for _, b := range f.Blocks {
			r.visit(b, func() {})
		}
	}
	return r
}

// narrowLoops cuts the range of each loop's phi down to the values that pass the loop's test. In
// "for i := thread; i < n; i += threads", the number of iterations alone would let i pass n.
func (r *rangeAnalysis) narrowLoops() (changed bool) {
	for _, b := range r.f.Blocks {
		if !b.isHeader() || !r.isReached[b.Index] {
			continue
		}
		for _, phi := range b.Phis {
			narrower := phi.active.narrowed(r.incoming(phi))
			changed = changed || narrower != phi.active
			phi.setActive(narrower)
		}
	}
	return changed
}

// dominators returns each block's immediate dominator.
func (f *Func) dominators() []*Block {
	dominator := make([]*Block, len(f.Blocks))
	for _, b := range f.Blocks[1:] {
		common := b.Preds[0]
		for _, other := range b.Preds[1:] {
			for other.Index < b.Index && other != common && f.spend(1) {
				if other.Index > common.Index {
					other = dominator[other.Index]
				} else {
					common = dominator[common.Index]
				}
			}
		}
		dominator[b.Index] = common
	}
	return dominator
}

// edge returns what is known on the way from one block to another, and whether any thread goes there.
func (r *rangeAnalysis) edge(from, to *Block) (known *assumption, isTaken bool) {
	known, isTaken = r.edges[from.Index][to]
	return known, isTaken
}

// visit computes the ranges in a block. If that is a loop's header, it leaves the phis to atHeader.
func (r *rangeAnalysis) visit(b *Block, atHeader func()) {
	known, isReached := r.onEntry(b)
	r.isReached[b.Index], r.assumed[b.Index] = isReached, known
	if !isReached {
		r.edges[b.Index] = nil
		return
	}
	if b.isHeader() {
		atHeader()
	} else {
		for _, phi := range b.Phis {
			phi.setActive(r.incoming(phi))
		}
	}
	if b.Call != nil {
		b.Call.setActive(b.Call.facts)
	}
	for _, v := range b.Values {
		v.setActive(r.compute(v, b, known, shallow))
		if v.IsAccess() {
			r.checkAccess(v, r.rangeOf(v.Args[0], b, known, deep))
		}
	}
	r.leave(b, known)
}

func (r *rangeAnalysis) onEntry(b *Block) (known *assumption, isReached bool) {
	ways := 0
	for _, from := range b.Preds {
		if onEdge, isTaken := r.edge(from, b); isTaken && from.Index < b.Index {
			known = onEdge
			ways++
		}
	}
	if ways > 1 {
		known = r.assumed[r.dominator[b.Index].Index]
	}
	return known, ways > 0 || b.Index == 0
}

// incoming returns the union of a phi's arguments on the edges that are taken.
func (r *rangeAnalysis) incoming(phi *Value) facts {
	var all facts
	isFirst := true
	for i, from := range phi.Block.Preds {
		known, isTaken := r.edge(from, phi.Block)
		if !isTaken {
			continue
		}
		arg := r.rangeOf(phi.Args[i], nil, known, deep)
		if !isFirst {
			arg = arg.union(all)
		}
		all, isFirst = arg, false
	}
	return all
}

// leave works out what holds on each edge out of a block.
func (r *rangeAnalysis) leave(b *Block, known *assumption) {
	r.edges[b.Index] = map[*Block]*assumption{}
	for i, to := range b.Succs {
		onEdge, isTaken := known, true
		if b.Cond != nil && b.Succs[0] != b.Succs[1] {
			onEdge, isTaken = r.assume(b.Cond, i == 0, b, r.onLastIteration(b, to, known), deep)
		}
		if !isTaken {
			continue
		}
		r.edges[b.Index][to] = onEdge
		// Another round is needed if the back edge brings values outside the ranges of the loop's phis.
		if to != nil && to.Index <= b.Index && !r.settled(to) {
			r.changed = true
		}
	}
}

// visitHeader gives a loop's phis ranges that only ever grow, so that the analysis ends.
func (r *rangeAnalysis) visitHeader(header *Block, givesUp bool) {
	trips := r.countTrips(header)
	r.trips[header.Loop] = trips
	for _, phi := range header.Phis {
		wanted, isCounted := r.overAllIterations(phi, trips)
		if !isCounted {
			wanted = r.incoming(phi)
		}
		switch {
		case givesUp:
			wanted = fullRange(phi.Kind)
		case phi.hasActive && isCounted:
			wanted = wanted.union(phi.active)
		case phi.hasActive:
			wanted = r.widen(phi, wanted)
		}
		phi.setActive(wanted)
	}
}

// settled reports whether the range of each of a loop's phis covers the values on all its incoming edges.
func (r *rangeAnalysis) settled(header *Block) bool {
	for _, phi := range header.Phis {
		if _, isCounted := r.overAllIterations(phi, r.trips[header.Loop]); !isCounted && r.incoming(phi).union(phi.active) != phi.active {
			return false
		}
	}
	return true
}

// widen returns a range that covers both a phi's range and more. It jumps to the next likely limit, so that
// the analysis needs few rounds.
func (r *rangeAnalysis) widen(phi *Value, more facts) facts {
	old, all := phi.active, fullRange(phi.Kind)
	wider := old.union(more)
	if wider.Lo < old.Lo {
		floors := []int64{0, -1, all.Lo}
		wider.Lo = floors[slices.IndexFunc(floors, func(floor int64) bool { return floor <= wider.Lo })]
	}
	if wider.Hi > old.Hi {
		needed := wider.Hi
		wider.Hi = all.Hi
		for _, ceiling := range r.likelyCeilings(phi.Block) {
			if ceiling >= needed {
				wider.Hi = min(wider.Hi, ceiling)
			}
		}
	}
	return wider
}

// likelyCeilings lists the bounds in a loop's test, the starts of its phis, and some round numbers.
func (r *rangeAnalysis) likelyCeilings(header *Block) []int64 {
	ceilings := []int64{1<<30 - 1, math.MaxInt32, 1 << 40}
	for _, phi := range header.Phis {
		start := phi.Args[0].activeRange().Hi
		ceilings = append(ceilings, start-1, start)
	}
	for _, b := range []*Block{header, r.f.Blocks[header.Loop.Last]} {
		for _, test := range comparisonsIn(b.Cond, deep) {
			for _, arg := range test.Args {
				if !header.Loop.Contains(arg.Block) {
					ceilings = append(ceilings, arg.activeRange().Hi-1, arg.activeRange().Hi)
				}
			}
		}
	}
	return ceilings
}

// comparisonsIn lists the integer comparisons that a condition is made of.
func comparisonsIn(cond *Value, depth int) []*Value {
	switch {
	case cond == nil || depth == 0:
	case cond.Op == Compare:
		return []*Value{cond}
	case cond.Op == And || cond.Op == Or || cond.Op == Xor:
		return append(comparisonsIn(cond.Args[0], depth-1), comparisonsIn(cond.Args[1], depth-1)...)
	}
	return nil
}

func (v *Value) setActive(known facts) { v.active, v.hasActive = known, true }

// activeRange returns what range analysis found, or else the facts of all lanes.
func (v *Value) activeRange() facts {
	if v.hasActive {
		return v.active
	}
	return v.facts
}

// rangeOf returns v's range under the assumptions in known. It evaluates v again from its operands, down to
// depth, unless v is in the block at. That block's own assumptions were in force when v was computed.
func (r *rangeAnalysis) rangeOf(v *Value, at *Block, known *assumption, depth int) facts {
	result := v.activeRange()
	if depth > 0 && known != nil && v.Block != nil && v.Block != at && v.Op.hasScalarForm() {
		result = result.narrowed(r.compute(v, at, known, depth-1))
	}
	for n := 0; known != nil && n < maxAssumptions && r.isAssumed[v.ID]; n++ {
		if known.value == v {
			result = result.narrowed(known.facts)
		}
		known = known.next
	}
	return result
}

// compute returns v's range from those of its arguments.
func (r *rangeAnalysis) compute(v *Value, at *Block, known *assumption, depth int) facts {
	if v.isBlockIndex {
		return facts{Hi: v.Args[0].Hi}
	}
	return v.narrowed(r.f.deduceFrom(v, func(arg *Value) facts { return r.rangeOf(arg, at, known, depth) }))
}

// assume adds to known the facts that follow if cond has the given outcome. It also reports whether that
// outcome is possible.
func (r *rangeAnalysis) assume(cond *Value, outcome bool, at *Block, known *assumption, depth int) (_ *assumption, isPossible bool) {
	truth := exactly(-int64(arith.Bit(outcome)))
	if possible := r.rangeOf(cond, at, known, deep); truth.Lo < possible.Lo || truth.Lo > possible.Hi {
		return nil, false
	}
	known = r.push(cond, truth, known)
	switch {
	case depth == 0:
	case cond.Op == Xor && cond.Args[1].isConst(-1):
		return r.assume(cond.Args[0], !outcome, at, known, depth-1)
	case cond.Op == And && outcome, cond.Op == Or && !outcome:
		// Checks are merged into long chains that lean left, so that side keeps its depth.
		known, isPossible = r.assume(cond.Args[1], outcome, at, known, depth-1)
		if !isPossible || !r.f.spend(1) {
			return known, isPossible
		}
		return r.assume(cond.Args[0], outcome, at, known, depth)
	case cond.Op == Compare:
		relation := cond.Relation
		if !outcome {
			relation ^= arith.Less | arith.Equal | arith.Greater
		}
		x, y := cond.Args[0], cond.Args[1]
		xRange := r.rangeOf(x, at, known, deep)
		yRange := r.rangeOf(y, at, known, deep)
		known = r.assumeRange(x, xRange.where(relation, yRange, cond.Signed), known, deep)
		known = r.assumeRange(y, yRange.where(relation.Swapped(), xRange, cond.Signed), known, deep)
	}
	return known, true
}

func (r *rangeAnalysis) push(v *Value, known facts, next *assumption) *assumption {
	r.isAssumed[v.ID] = true
	return &assumption{v, known, next}
}

// assumeRange records a value's range, and what that says about the value that it was made from.
func (r *rangeAnalysis) assumeRange(v *Value, within facts, known *assumption, depth int) *assumption {
	if before := v.activeRange(); within.Lo <= before.Lo && within.Hi >= before.Hi {
		return known
	}
	known = r.push(v, within, known)
	if depth == 0 || len(v.Args) == 0 {
		return known
	}
	x := v.Args[0]
	source, all := x.activeRange(), fullRange(v.Kind)
	within.Zeros = 0
	switch {
	case v.Op == Extend && (v.Signed || within.FitsWord()), v.Op == Truncate && source.FitsWord():
	case v.Op == Add && v.Args[1].Op == Const && max(source.magnitude(), within.magnitude(), v.Args[1].magnitude()) < safeBits:
		n := v.Args[1].Aux
		if source.Lo+n < all.Lo || source.Hi+n > all.Hi {
			return known // it may wrap
		}
		within.Lo, within.Hi = within.Lo-n, within.Hi-n
	default:
		return known
	}
	return r.assumeRange(x, source.narrowed(within), known, depth-1)
}

// checkAccess records whether an access stays within its region, and how its address is aligned.
func (r *rangeAnalysis) checkAccess(v *Value, address facts) {
	v.isProven = address.Lo >= 0 && address.Hi <= r.f.knownSize(v)-int64(v.Size)
	v.addressZeros = address.Zeros
}
