package jit

import (
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
)

// boundSteps lists the values that a bound can take. Past the last one, it is ssa.Unbounded.
//
// If the compiler knows an upper bound on each size, it can prove that indices never wrap. So code is
// compiled for bounds that cover the launches so far, and compiled again when a launch exceeds one. After
// maxWidenings such launches, every bound goes straight to the last step.
var boundSteps = []int64{1 << 10, 1 << 13, 1 << 15, 1 << 22, 1 << 29}

const maxWidenings = 3

// bounds holds the bounds that general code is compiled for. They only ever grow.
type bounds struct {
	ssa.Bounds
	widenings int
}

// newBounds starts from the least bound for each integer that the program reads
// from its parameters.
func newBounds(p *isa.Program) bounds {
	var b bounds
	seen := map[isa.Extent]bool{}
	for _, in := range p.Instrs {
		at := isa.Extent{Offset: int(in.Offset), Size: in.Type.Size()}
		if in.Op == isa.LoadParam && at.Size >= 4 && !in.Type.IsFloat() && !seen[at] {
			seen[at] = true
			b.Params = append(b.Params, ssa.ParamBound{Extent: at, Most: boundSteps[0]})
		}
	}
	b.Threads = [3]int64{boundSteps[0], boundSteps[0], boundSteps[0]}
	return b
}

// widenFor widens the bounds to cover a launch, and reports whether any had to grow.
func (b *bounds) widenFor(l *machine.Launch) (widened bool) {
	widen := func(most *int64, n uint64) {
		if *most == ssa.Unbounded || n <= uint64(*most) {
			return
		}
		*most, widened = ssa.Unbounded, true
		if i := slices.IndexFunc(boundSteps, func(step int64) bool { return n <= uint64(step) }); i >= 0 {
			*most = boundSteps[i]
		}
	}
	for axis := range b.Threads {
		widen(&b.Threads[axis], uint64(l.Grid[axis])*uint64(l.Block[axis]))
	}
	for i, p := range b.Params {
		widen(&b.Params[i].Most, paramAt(l, p.Offset, p.Size))
	}
	if widened {
		b.widenings++
	}
	last := uint64(boundSteps[len(boundSteps)-1])
	if widened && b.widenings >= maxWidenings {
		for axis := range b.Threads {
			widen(&b.Threads[axis], last)
		}
		for i := range b.Params {
			widen(&b.Params[i].Most, last)
		}
	}
	return widened
}

func paramAt(l *machine.Launch, offset, size int) uint64 {
	var value [8]byte
	copy(value[:size], l.Params[offset:])
	return littleEndian.Uint64(value[:])
}
