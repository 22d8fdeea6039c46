package ssa

import (
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// origin is the slot of the region that a pointer was derived from, or one of
// the constants below.
type origin int

const (
	untraced origin = 0
	noRegion origin = -1 // a number, or a pointer that was loaded
	several  origin = -2
)

func (o origin) merge(p origin) origin {
	switch {
	case o == untraced || o == p:
		return p
	case p == untraced:
		return o
	}
	return several
}

// traceOrigins returns the origin of each long, by ID.
func (f *Func) traceOrigins() []origin {
	origins := make([]origin, f.Values)
	for _, leaf := range f.leaves {
		origins[leaf.ID] = f.originOfLeaf(leaf)
	}
	for changed := true; changed && f.spend(f.Values/8); {
		changed = false
		for _, b := range f.Blocks {
			b.each(func(v *Value) {
				if o := origins[v.ID].merge(derive(v, origins)); o != origins[v.ID] {
					origins[v.ID], changed = o, true
				}
			})
		}
	}
	return origins
}

func (f *Func) originOfLeaf(leaf *Value) origin {
	const near = 1 << 36
	if leaf.Op == Address {
		return origin(leaf.Aux)
	}
	for slot := 1; leaf.Op == Const && slot < isa.FirstBufferSlot; slot++ {
		if uint64(leaf.Aux)-f.Program.AddressOf(slot)+near < 2*near {
			return origin(slot)
		}
	}
	return noRegion
}

func derive(v *Value, origins []origin) (o origin) {
	switch {
	case v.Kind != Long:
	case v.Op == Select:
		return origins[v.Args[1].ID].merge(origins[v.Args[2].ID])
	case v.Op == Phi:
		for _, arg := range v.Args {
			o = o.merge(origins[arg.ID])
		}
		return o
	case v.Op == Add || v.Op == Sub || v.Op == And || v.Op == Or:
		switch x, y := origins[v.Args[0].ID], origins[v.Args[1].ID]; {
		case y == noRegion:
			return x
		case x == noRegion && v.Op != Sub:
			return y
		}
		return several
	}
	return noRegion
}

func (f *Func) slotOf(v *Value, origins []origin) int {
	if slot := isa.Window(f.Program.Instrs[v.Instr].Space); slot != 0 {
		return slot
	}
	// Only an access that mayBeLocal has a result for each thread.
	if slot := int(origins[v.Args[0].ID]); slot > 0 && (slot != isa.LocalSlot || f.mayBeLocal(v)) {
		return slot
	}
	return 0
}

// mayBeLocal reports whether v is an access for which one address may mean a different
// place in each thread.
func (f *Func) mayBeLocal(v *Value) bool {
	space := f.Program.Instrs[v.Instr].Space
	return space == ptx.Local || space == ptx.Generic && f.Program.LocalBytes > 0
}

// findStreams picks the regions whose stores should bypass the cache: large buffers that the kernel never
// reads. It picks none if the kernel has a fence or an ordered store, which may signal to other blocks.
func (f *Func) findStreams() map[int]bool {
	streams := map[int]bool{}
	if slices.ContainsFunc(f.Program.Instrs, func(in isa.Instr) bool { return in.Op == isa.Fence || in.Op == isa.Store && in.Ordered }) {
		return streams
	}
	for slot, size := range f.Regions {
		streams[slot] = size&Uncached != 0
	}
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if v.Op == Load || v.Op == Atomic {
				delete(streams, v.slot)
			}
		}
	}
	return streams
}

// findTallies picks the buffers that the kernel only adds to, and never reads. The kernel cannot tell if each
// core adds to its own copy of such a buffer. It sets f.Tallies, and returns their slots.
func (f *Func) findTallies() map[int]bool {
	tallies := make([]machine.Tally, len(f.Regions))
	isDisqualified := make([]bool, len(f.Regions))
	for _, b := range f.Blocks {
		b.each(func(v *Value) {
			if v.Op <= Phi || v.Op == Fence || v.Op == SetLatch || v.Op == Call && !f.callReachesBuffers(v) {
				return
			}
			in, earlier := &f.Program.Instrs[v.Instr], tallies[v.slot]
			tally := machine.Tally{Slot: v.slot, Size: v.Size, IsFloat: in.Type.IsFloat()}
			onlyAdds := v.Op == Atomic && v.Uses == 0 && in.Combine == isa.Add
			isDisqualified[v.slot] = isDisqualified[v.slot] || !onlyAdds || earlier.Size != 0 && earlier != tally
			tallies[v.slot] = tally
		})
	}
	private := map[int]bool{}
	if isDisqualified[0] || tallies[0].Size != 0 {
		return private // an access with no guess may reach any buffer
	}
	for slot := isa.FirstBufferSlot; slot < len(tallies); slot++ {
		if tallies[slot].Size != 0 && !isDisqualified[slot] && f.Regions[slot]&Copyable != 0 {
			private[slot] = true
			f.Tallies = append(f.Tallies, tallies[slot])
		}
	}
	return private
}

func (f *Func) callReachesBuffers(v *Value) bool {
	in := &f.Program.Instrs[v.Instr]
	return in.Op == isa.Copy || in.Op == isa.Atomic && isa.Window(in.Space) == 0
}
