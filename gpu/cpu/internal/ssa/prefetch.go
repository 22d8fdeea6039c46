package ssa

import (
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
)

// A processor prefetches a few long runs of consecutive memory by itself. It does not follow the short rows
// of a tile, a loop that steps from row to row, or dozens of runs at once. Generated code prefetches for
// those.

const (
	// A region of up to coreCacheBytes stays in a core's own cache.
	coreCacheBytes = 1 << 20
	// Accesses within a page of each other count as one run, and the processor follows up to maxRuns.
	pageBytes, maxRuns = 4096, 8
	// Code prefetches up to farthestAhead iterations or blocks ahead, and in a loop up to mostBytesAhead.
	farthestAhead, mostBytesAhead = 4, 16 << 10
)

// choosePrefetches marks the accesses whose next addresses the code should fetch ahead.
func (f *Func) choosePrefetches() {
	type run struct {
		base *Value
		page int64
	}
	var candidates []*Value
	runs := map[run]bool{}
	bytesOfIteration := map[*Loop]int{}
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if !v.IsAccess() || v.Access.Private || v.Access.Streams || v.slot != 0 && v.slot < isa.GlobalsSlot {
				continue
			}
			step, isRegular := v.Access.Step()
			if size := f.knownSize(v); isRegular && step > 0 && (size == 0 || size > coreCacheBytes) && !b.IsCold {
				candidates = append(candidates, v)
				runs[run{v.Access.Base, v.Access.Offset / pageBytes}] = true
				bytesOfIteration[b.Loop] += v.Size * f.paddedThreads
			}
		}
	}
	// Runs are counted only in specialised code. In general code it is too hard to tell which addresses are
	// equal.
	hasManyRuns := len(runs) > maxRuns && f.Fixed.Buffers != nil
	// A kernel with barriers loads in one phase and computes in the next, during which memory would be idle.
	hasPhases := slices.ContainsFunc(f.Blocks, func(b *Block) bool { return b.Call != nil && !b.IsCold })
	for _, v := range candidates {
		hasKnownSize := f.knownSize(v) > 0
		stepsInLockstep := v.Block.Loop != nil && !v.Block.runsByVector() && hasKnownSize
		isOncePerPhase := hasPhases && v.Block.Loop == nil && hasKnownSize
		if f.HasSeveralRows() || hasManyRuns || stepsInLockstep || isOncePerPhase {
			v.Access.PrefetchAhead = farthestAhead
		}
		// A loop that reads much in each iteration prefetches fewer iterations ahead. Data that is fetched
		// too early is evicted before its use, and the first iterations of each block get no prefetch at all.
		// If one iteration exceeds mostBytesAhead, the distance drops to 0: the processor follows such long
		// runs itself.
		for stepsInLockstep && v.Access.PrefetchAhead*bytesOfIteration[v.Block.Loop] > mostBytesAhead {
			v.Access.PrefetchAhead /= 2
		}
	}
}
