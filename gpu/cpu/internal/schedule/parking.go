package schedule

import (
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
)

// findParkings finds the blocks at which threads may have to park. Threads park when a branch diverges, or
// when they would overtake threads that are already parked. Each parking can cause more, so the search
// repeats until it finds no new one.
func (p *Plan) findParkings() {
	blocks := p.f.Blocks
	since := map[int]int{} // for each parking, the first block it can be in use at
	for changed := true; changed && p.f.Interruption() == nil; {
		changed = false
		starting := map[int][]int{}
		for at, from := range since {
			starting[from] = append(starting[from], at)
		}
		p.NextParking = p.NextParking[:0]
		inUse := []int{len(blocks)} // highest first
		add := func(at int) {
			if i, found := slices.BinarySearchFunc(inUse, at, func(a, b int) int { return b - a }); !found {
				inUse = slices.Insert(inUse, i, at)
			}
		}
		for i, b := range blocks {
			for _, at := range starting[i] {
				add(at)
			}
			if inUse[len(inUse)-1] == i {
				inUse = inUse[:len(inUse)-1]
			}
			for n, to := range b.Succs {
				if to == nil || to.Index <= i || !p.alwaysParks(b, n) && to.Index <= inUse[len(inUse)-1] {
					continue
				}
				from := i
				for l := b.Loop; l != nil && !l.Contains(to); l = l.Parent {
					from = l.First
				}
				if before, ok := since[to.Index]; !ok || from < before {
					since[to.Index], changed = from, true
				}
				add(to.Index)
			}
			p.NextParking = append(p.NextParking, inUse[len(inUse)-1])
		}
	}
	p.HasParking = make([]bool, len(blocks))
	for at := range since {
		p.HasParking[at] = true
	}
}

// findIdleBlocks computes IsIdle.
func (p *Plan) findIdleBlocks() []bool {
	idle := make([]bool, len(p.f.Blocks))
	for i, b := range slices.Backward(p.f.Blocks) {
		if b.Call != nil {
			idle[i] = p.IsBlockBarrier(b.Call)
			continue
		}
		idle[i] = !slices.ContainsFunc(b.Values, func(v *ssa.Value) bool { return v.Op == ssa.Store || v.Op == ssa.Atomic }) &&
			!slices.ContainsFunc(b.Succs, func(to *ssa.Block) bool { return to != nil && !idle[to.Index] })
	}
	return idle
}

// alwaysParks reports whether the threads that take an edge have to park at its target, even if no other
// thread is parked before it.
func (p *Plan) alwaysParks(b *ssa.Block, succ int) bool {
	if p.stretchOf[b.Index].IsSerial() {
		return !b.Serial.Contains(b.Succs[succ])
	}
	return b.Cond != nil && succ != Nearer(b) && (!b.Cond.Variation.Uniform() || p.hasSideExit(b))
}

// planSearchesForVectors sets FindsVectors. A stretch has to search for the active vectors only if threads
// may have joined or left since the last search.
func (p *Plan) planSearchesForVectors() {
	changed := make([]bool, len(p.f.Blocks))
	changed[0] = true
	for again := true; again; {
		again = false
		for _, s := range p.Stretches {
			first, last := s.Blocks[0], s.Last()
			joins := p.HasParking[first.Index]
			stale := joins || changed[first.Index]
			callHasResult := first.Call != nil && first.Call.Uses > 0
			s.FindsVectors = stale && (s.VisitsVectors() || p.IsWarpOp(first) || callHasResult)
			if stale && !s.FindsVectors || last.Cond != nil && !last.Cond.Variation.Uniform() {
				for _, to := range last.Succs {
					if to != nil && !changed[to.Index] {
						changed[to.Index], again = true, again || to.Index <= last.Index
					}
				}
			}
		}
	}
}
