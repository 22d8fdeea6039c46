package ssa

import (
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
)

// The sizes are in values.
const (
	// A loop is unrolled in full if the result is no larger than these limits. An innermost loop with
	// barriers has a lower limit, since its copies stay in separate blocks. An outer loop is unrolled only if
	// it has a barrier and a loop of unknown length. Its limit is higher, since that length may become known.
	largestUnrolledLoop, largestUnrolledWithBarriers, largestUnrolledNest = 640, 256, 1536
	// Each round of Func.analyse lays up to maxCopies iterations of a longer loop side by side,
	// in a body of up to largestLoopBody.
	maxCopies, largestLoopBody = 16, 128
	// Most threads leave a search, such as that of a hash table, in its first iterations. So those are
	// peeled, and run in vectors even if the rest will run a thread at a time.
	peeledProbes, largestSearch = 3, 32
)

// unrolling is a plan to unroll the loop from instruction first to instruction last, which branches back to
// first.
type unrolling struct {
	first, last int
	// peeled is the number of iterations that are copied before the loop. copies is the number of iterations
	// in the new loop's body, or 0 if no loop is left.
	peeled, copies int
	// firstTested is the first peeled iteration that keeps its exit test. The earlier ones never exit.
	firstTested int
}

// unrollLoops unrolls the loops of p that are worth it. It peels search loops only in the first round, so
// that none is peeled twice.
func (r *rangeAnalysis) unrollLoops(p *isa.Program, isFirstRound bool) (changed bool) {
	// Going backwards leaves the places of the earlier loops as they were.
	limit := len(p.Instrs)
	for _, loopEnd := range slices.Backward(r.f.Blocks) {
		loop, last := loopEnd.Loop, loopEnd.lastInstr
		if loop == nil || loop.Last != loopEnd.Index || !r.isReached[loopEnd.Index] || last >= limit {
			continue
		}
		branch := p.Instrs[last]
		if branch.Op != isa.Branch || int(branch.Target) > last || loopEnd.Succs[0] != r.f.Blocks[loop.First] {
			continue
		}
		plan := r.planUnrolling(loop, isFirstRound)
		plan.first, plan.last = int(branch.Target), last
		added := (plan.peeled + plan.copies - 1) * (last + 1 - plan.first)
		if added > 0 && len(p.Instrs)+added <= largestRewrittenProgram && isSelfContained(p.Instrs, plan.first, last) {
			p.Instrs = plan.apply(p.Instrs)
			changed, limit = true, plan.first
		}
	}
	return changed
}

func (r *rangeAnalysis) planUnrolling(loop *Loop, isFirstRound bool) unrolling {
	trips, body := r.trips[loop], r.f.Blocks[loop.First:loop.Last+1]
	size, hasBarrier, isInnermost := 0, false, true
	for _, b := range body {
		size += sizeOf(b)
		isInnermost = isInnermost && b.Loop == loop
		if b.Call != nil && r.f.Program.Instrs[b.Call.Instr].Op != isa.Barrier {
			return unrolling{} // the threads of a warp have to meet at the very same instruction
		}
		hasBarrier = hasBarrier || b.Call != nil
	}
	var largest int64
	switch {
	case isInnermost && hasBarrier:
		largest = largestUnrolledWithBarriers
	case isInnermost:
		largest = largestUnrolledLoop
	case hasBarrier && r.hasLoopOfUnknownLength(body[1:]):
		largest = largestUnrolledNest
	}
	isPlain := isInnermost && !hasBarrier
	switch {
	case trips.most == 0:
		if isFirstRound && isPlain && size <= largestSearch && r.f.isSearch(body) {
			return unrolling{peeled: peeledProbes, copies: 1}
		}
	case trips.most-trips.least > 1:
	case trips.most <= maxSimulatedTrips && trips.most*int64(size) <= largest:
		return unrolling{peeled: int(trips.most), firstTested: int(trips.least) - 1}
	case trips.most == trips.least && isPlain:
		for copies := maxCopies; copies > 1; copies /= 2 {
			peeled := int(trips.most % int64(copies))
			if copies*size <= largestLoopBody && trips.most >= 4*int64(copies) {
				return unrolling{peeled: peeled, copies: copies, firstTested: peeled}
			}
		}
	}
	return unrolling{}
}

// sizeOf counts a block's values. The 64-bit sums and multiples count for less, since most of them
// make addresses, which the copies of an unrolled loop share.
func sizeOf(b *Block) int {
	addressing := 0
	for _, v := range b.Values {
		isScaling := (v.Op == Shl || v.Op == Mul) && v.Args[1].Op == Const
		if v.Kind == Long && (v.Op == Add || v.Op == Extend || isScaling) {
			addressing++
		}
	}
	return 1 + len(b.Values) - addressing*4/5
}

func (r *rangeAnalysis) hasLoopOfUnknownLength(blocks []*Block) bool {
	return slices.ContainsFunc(blocks, func(b *Block) bool { return b.isHeader() && r.trips[b.Loop].most == 0 })
}

// isSearch reports whether body is a loop that only reads, and that threads leave because of a test for
// equality on what they read.
func (f *Func) isSearch(body []*Block) bool {
	loop := body[0].Loop
	isRead := func(v *Value) bool { return v.Op == Load && loop.Contains(v.Block) }
	finds := func(test *Value) bool { return !isOrder(test.Relation) && slices.ContainsFunc(test.Args, isRead) }
	return !slices.ContainsFunc(body, f.mayChangeMemory) && slices.ContainsFunc(body, func(b *Block) bool {
		leaves := slices.ContainsFunc(b.Succs, func(to *Block) bool { return !loop.Contains(to) })
		return leaves && slices.ContainsFunc(comparisonsIn(b.Cond, deep), finds)
	})
}

// isSelfContained reports whether a range of instructions is entered only at its first, and goes back
// there only from its last.
func isSelfContained(instrs []isa.Instr, first, last int) bool {
	for i, in := range instrs {
		if in.Op != isa.Branch || i == last {
			continue
		}
		target, isInside := int(in.Target), i >= first && i <= last
		if isInside && target == first || !isInside && target > first && target <= last {
			return false
		}
	}
	return true
}

func (u unrolling) apply(instrs []isa.Instr) []isa.Instr {
	length, iterations := u.last+1-u.first, u.peeled+u.copies
	end := u.first + iterations*length
	result := make([]isa.Instr, 0, len(instrs)+(iterations-1)*length)
	// appendRun copies instructions. A branch among them into the loop goes to the given iteration.
	appendRun := func(run []isa.Instr, iteration int) {
		for _, in := range run {
			switch target := int(in.Target); {
			case in.Op != isa.Branch:
			case target > u.last:
				in.Target += int32((iterations - 1) * length)
			case target >= u.first:
				in.Target += int32(iteration * length)
			}
			result = append(result, in)
		}
	}
	appendRun(instrs[:u.first], 0)
	for iteration := range iterations {
		appendRun(instrs[u.first:u.last+1], iteration)
		test := &result[len(result)-1]
		switch {
		case iteration == iterations-1 && u.copies > 0:
			test.Target = int32(u.first + u.peeled*length)
		case iteration >= u.firstTested && iteration < min(u.peeled, iterations-1) && test.Src[0] != isa.NoReg:
			test.Target, test.Negated = int32(end), !test.Negated
		default:
			test.Target, test.Src[0] = int32(len(result)), isa.NoReg
		}
	}
	appendRun(instrs[u.last+1:], 0)
	return result
}
