package ssa

import (
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
)

// In lockstep, a loop in which each thread or warp walks along a row of its own would have hundreds
// of rows under way at once. That defeats the caches and the prefetchers. So such a loop is marked
// to run one vector at a time.

// longestAdvance is the most that an address can move in an iteration, and still be walking a row.
const longestAdvance = 4096

// findRowWalks sets ByVector for the loops that walk rows. It must run after findLongsToNarrow, and with
// variations inferred over the whole block.
func (f *Func) findRowWalks() {
	f.traceLoads()
	for _, header := range f.Blocks {
		if !header.isHeader() || header.Loop.Waiting != NotWaiting || !f.spend(header.Loop.Last-header.Index) {
			continue
		}
		loop, walks := header.Loop, false
		body := f.Blocks[loop.First : loop.Last+1]
		for _, b := range body {
			for _, v := range b.Values {
				if v.IsAccess() && walksRow(v, loop) {
					walks = true
					loop.hasRowPerLane = loop.hasRowPerLane || hasLongRowPerLane(v.Args[0])
				}
			}
		}
		loop.ByVector = walks && !slices.ContainsFunc(body, func(b *Block) bool { return b.Loop != loop || b.Call != nil })
	}
}

// hasLongRowPerLane reports whether neighbouring lanes of an address are far apart. A stride that is not
// known when compiling counts as long.
func hasLongRowPerLane(address *Value) bool {
	const longRowBytes = 512
	if address.Variation.Class == Scalar {
		return address.Variation.Step() >= longRowBytes
	}
	return address.variesInVector && isMultipleOfThread(address, 8)
}

// isMultipleOfThread reports whether v contains a product of a value that differs between lanes and a stride
// that is not a constant.
func isMultipleOfThread(v *Value, depth int) bool {
	switch {
	case depth == 0 || !v.variesInVector || len(v.Args) == 0:
		return false
	case v.Op == Mul && v.Args[1].Op != Const:
		return true
	case v.Op == Phi:
		return isMultipleOfThread(v.Args[0], depth-1)
	}
	return slices.ContainsFunc(v.Args, func(arg *Value) bool { return isMultipleOfThread(arg, depth-1) })
}

func walksRow(access *Value, loop *Loop) bool {
	address := access.Args[0]
	advance, ok := advanceOf(address, loop, 8)
	advancesALittle := ok && advance > 0 && advance <= longestAdvance
	if !advancesALittle || address.loaded || address.isFlatInVector || access.slot < isa.FirstBufferSlot {
		return false
	}
	if address.Variation.Class == Varying {
		return true
	}
	return slices.Max(address.Variation.Strides[:]) > advance
}

// advanceOf returns the constant by which a value grows in each iteration of a loop, if it does not wrap.
func advanceOf(v *Value, loop *Loop, depth int) (advance int64, ok bool) {
	switch {
	case !loop.Contains(v.Block):
		return 0, true
	case v.Op == Phi && v.Block.Index == loop.First:
		return stepOf(v)
	case depth == 0 || !v.Op.hasScalarForm():
		return 0, false
	}
	y := v.Args[len(v.Args)-1]
	advance, ok = advanceOf(v.Args[0], loop, depth-1)
	switch {
	case v.Op == Extend || v.Op == Truncate:
		return advance, ok
	case v.Op == Add:
		other, otherOK := advanceOf(y, loop, depth-1)
		return advance + other, ok && otherOK
	case v.Op == Mul && y.Op == Const:
		return advance * y.Aux, ok
	case v.Op == Shl && y.Op == Const:
		return advance << y.Aux, ok
	}
	return 0, false
}
