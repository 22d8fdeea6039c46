package ssa

import (
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
)

// A vector has from MinLanes to MaxLanes threads. A long vector takes several registers. It shares its checks
// and its scalar work among them, and keeps several chains of arithmetic in flight. But it spills sooner,
// wastes more lanes where threads diverge, and is more likely to span several rows of the block.
const (
	MinLanes = 8
	MaxLanes = isa.WarpSize
	// Larger kernels keep to one register a vector, to bound their code.
	largestWideKernel = 8192
)

// pad rounds a block up to whole registers, or to whole warps if they cooperate.
func pad(p *isa.Program, spec Spec) int {
	threads := int(spec.Block.Count())
	unit := spec.RegisterLanes
	switch {
	case hasWarpOps(p):
		unit = isa.WarpSize
	case threads <= MinLanes:
		unit = MinLanes
	}
	return (threads + unit - 1) / unit * unit
}

func hasWarpOps(p *isa.Program) bool {
	return slices.ContainsFunc(p.Instrs, func(in isa.Instr) bool { return in.Op == isa.Converge || in.Op.IsWithinWarp() && in.Dst != isa.NoReg })
}

// Vectors returns the number of vectors in a block.
func (f *Func) Vectors() int { return f.paddedThreads / f.Lanes }

// SliceLanes returns the number of words in one register of a vector.
func (f *Func) SliceLanes() int { return min(f.Lanes, f.RegisterLanes) }

// chooseLanes sets Lanes, in most kernels to the length of vector with the lowest estimated cost. It also
// finds the Serial loops.
func (f *Func) chooseLanes() {
	f.Lanes = MinLanes
	f.inferVariations(oneVector)
	f.traceLoads()
	f.findSerialLoops()
	// Long rows often fall in the same set of the first-level cache, which holds about eight lines.
	// So a kernel gets the shortest vector if much of its work is to walk a row in each lane.
	total, ofRowWalks := f.estimate()
	walksRows := ofRowWalks > total/4
	switch {
	case f.needsWholeWarps():
		f.Lanes = MaxLanes
	case !walksRows || f.Spec.Lanes != 0 || hasWarpOps(f.Program):
		f.Lanes = f.cheapestLanes()
	}
	f.inferVariations(oneVector)
}

func (f *Func) cheapestLanes() int {
	best, least := MinLanes, math.Inf(1)
	for f.Lanes = MinLanes; f.Lanes <= MaxLanes && f.paddedThreads%f.Lanes == 0; f.Lanes *= 2 {
		if f.Lanes > f.RegisterLanes && f.Values > largestWideKernel {
			break
		}
		f.inferVariations(oneVector)
		if cost, _ := f.estimate(); cost < least || f.Lanes == f.Spec.Lanes {
			best, least = f.Lanes, cost
		}
		if f.Lanes == f.Spec.Lanes {
			break
		}
	}
	return best
}

// estimate guesses the instructions that one thread costs, and how many of them are in loops that walk a row in each lane.
func (f *Func) estimate() (total, ofRowWalks float64) {
	const iterationsOfALoop, deepest, wasteOfALane, shareOfHugeFloats = 8, 4, 0.006, 0.02
	parts := map[*Loop]bool{}
	for _, b := range f.Blocks {
		if b.Cond != nil && b.Cond.Variation.Class == Varying && b.Cond.Op != Span && !b.hasColdExit() {
			parts[b.Loop] = true
		}
	}
	lastUse := make([]int, f.Values)
	isHugeFloatPath := f.findHugeFloatPaths()
	for _, b := range f.Blocks {
		weight := 1.0
		if isHugeFloatPath[b.Index] {
			weight = shareOfHugeFloats
		}
		for l, depth := b.Loop, 0; l != nil && depth < deepest; l, depth = l.Parent, depth+1 {
			weight *= iterationsOfALoop
		}
		if b.Loop != nil && parts[b.Loop] {
			weight *= 1 + wasteOfALane*float64(f.Lanes)
		}
		if b.isSerial() || b.IsCold {
			continue
		}
		cost := weight * f.estimateBlock(b, lastUse)
		total += cost
		if b.runsByVector() && b.Loop.hasRowPerLane {
			ofRowWalks += cost
		}
	}
	return total, ofRowWalks
}

func (f *Func) estimateBlock(b *Block, lastUse []int) float64 {
	const ofLoop, ofCheck, ofLane, ofRendezvous, ofSpill = 10, 8, 4, 100, 2
	parts := f.Lanes / f.SliceLanes()
	registers := 2*f.SliceLanes() - 4
	size := func(v *Value) int { return parts * v.Kind.Bits() / 32 }
	cost, live := float64(ofLoop), 0
	if b.Call != nil && b.Call.Uses > 0 && f.Program.Instrs[b.Call.Instr].Op.IsWithinWarp() && f.Lanes != MaxLanes {
		cost += ofRendezvous * float64(f.Lanes)
	}
	for i, v := range b.Values {
		for _, arg := range v.Args {
			lastUse[arg.ID] = i
		}
	}
	held := map[*Value]bool{}
	for i, v := range b.Values {
		switch {
		case v.Variation.Uniform():
			continue
		case v.IsAccess() && isScattered(v.Args[0], 8):
			cost += ofCheck + ofLane*float64(f.Lanes)
		case v.IsAccess():
			cost += ofCheck
		}
		if v.Variation.Class == Scalar {
			cost++
			continue
		}
		for _, arg := range v.Args {
			if held[arg] && lastUse[arg.ID] == i {
				held[arg], live = false, live-size(arg)
			}
		}
		if lastUse[v.ID] > i {
			held[v], live = true, live+size(v)
		}
		cost += float64(size(v)) * (1 + ofSpill*float64(max(live-registers, 0))/float64(max(live, 1)))
	}
	return cost / float64(f.Lanes)
}

// isScattered reports whether an address has lanes that formAccess will not find to be evenly spaced.
func isScattered(v *Value, depth int) bool {
	if v.Variation.Class != Varying {
		return false
	}
	isLinear := v.Op == Add || v.Op == Extend || (v.Op == Shl || v.Op == Mul) && v.Args[1].Op == Const
	if !isLinear || depth == 0 {
		return true
	}
	return isScattered(v.Args[0], depth-1) || len(v.Args) > 1 && isScattered(v.Args[1], depth-1)
}

// findAlike marks the vectors whose lanes are all equal.
func (f *Func) findAlike() {
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			switch {
			case v.Variation.Class != Varying || b.isSerial() || v.Op == Spread || v.Op == Span || v.Op == GetRows || v.Op == Field:
			case v.Op == Load:
				a := v.Access
				v.alike = a.Base.Variation.flat() && (a.Index == nil || a.Index.Variation.flat()) && a.Skew == nil && !f.mayBeLocal(v) && !v.fillsLatch
			case v.Op < Phi:
				v.alike = true
				for _, arg := range v.Args {
					v.alike = v.alike && arg.IsAlike()
				}
			}
		}
	}
}

// IsAlike reports whether v is the same throughout a vector, so that one
// register stands for all of it.
func (v *Value) IsAlike() bool { return v.alike || v.Variation.flat() }
