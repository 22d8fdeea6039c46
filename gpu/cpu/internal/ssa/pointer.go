package ssa

import (
	"math/bits"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
)

// resolvePointers guesses the region of each access, and makes its address an offset in
// that region. Code then does not depend on where a launch's buffers are.
//
// A value that derives from one buffer's address alone is kept as an offset. The address is
// added back wherever the kernel could tell the difference, as when it stores the value.
func (f *Func) resolvePointers() {
	r := resolver{builder: builder{f: f}, origins: f.traceOrigins()}
	for _, b := range f.Blocks {
		for _, phi := range b.Phis {
			if r.bufferOf(phi) != 0 {
				phi.facts = fullRange(Long) // the old facts described an address, not an offset
			}
		}
		values := b.Values
		r.block, b.Values = b, nil
		for _, v := range values {
			r.resolve(v)
			b.Values = append(b.Values, v)
		}
	}
	for _, b := range f.Blocks {
		for _, phi := range b.Phis {
			for i, arg := range phi.Args {
				r.block = b.Preds[i]
				phi.Args[i] = r.read(arg, r.bufferOf(phi))
			}
		}
	}
}

type resolver struct {
	builder
	origins []origin
}

func (b *builder) address(slot int) *Value {
	if slot < isa.FirstBufferSlot {
		return b.constant(Long, int64(b.f.Program.AddressOf(slot)))
	}
	return b.leaf(leafKey{op: Address, kind: Long, aux: int64(slot)})
}

// alignmentZeros is how many low bits of a region's address are known to be zero.
func (f *Func) alignmentZeros(slot int) int {
	if f.Regions[slot]&Unaligned != 0 {
		return 0
	}
	return bits.TrailingZeros(RegionAlignment)
}

// bufferOf returns the slot of the buffer that v is an offset in, or 0.
func (r *resolver) bufferOf(v *Value) int {
	if v.ID < len(r.origins) && r.origins[v.ID] >= isa.FirstBufferSlot {
		return int(r.origins[v.ID])
	}
	return 0
}

// read returns v for a user that wants an offset in the buffer with the slot wanted. If v points into any
// other buffer, read adds that buffer's address back, which gives the value that the kernel computed.
func (r *resolver) read(v *Value, wanted int) *Value {
	switch slot := r.bufferOf(v); {
	case v.Op == Address && slot == wanted:
		return r.constant(Long, 0)
	case v.Op == Address || slot == 0 || slot == wanted:
		return v
	default:
		return r.append(&Value{Op: Add, Kind: Long, Args: []*Value{v, r.address(slot)}})
	}
}

func (r *resolver) readArgs(args []*Value, wanted int) {
	for i, arg := range args {
		args[i] = r.read(arg, wanted)
	}
}

func (r *resolver) resolve(v *Value) {
	slot := r.bufferOf(v)
	switch {
	case v.IsAccess():
		r.resolveAccess(v)
	case v.Op == Compare && r.bufferOf(v.Args[0]) != 0 && r.bufferOf(v.Args[0]) == r.bufferOf(v.Args[1]):
		v.Signed = true // a pointer may be just before its buffer
		r.readArgs(v.Args, r.bufferOf(v.Args[0]))
	case slot != 0 && (v.Op == And || v.Op == Or):
		r.readArgs(v.Args, 0)
		masked := r.append(&Value{Op: v.Op, Kind: Long, Args: v.Args})
		v.Op, v.Args = Sub, []*Value{masked, r.address(slot)}
		v.facts = r.f.deduce(v)
	default:
		r.readArgs(v.Args, slot)
		if slot != 0 {
			v.facts = r.f.deduce(v)
		}
	}
}

func (r *resolver) resolveAccess(v *Value) {
	v.slot = r.f.slotOf(v, r.origins)
	r.readArgs(v.Args[1:], 0)
	v.Args[0] = r.read(v.Args[0], v.slot)
	isGeneric := isa.Window(r.f.Program.Instrs[v.Instr].Space) == 0
	if isGeneric && v.slot != 0 && v.slot < isa.FirstBufferSlot {
		start := r.constant(Long, -r.address(v.slot).Aux)
		v.Args[0] = r.append(&Value{Op: Add, Kind: Long, Args: []*Value{v.Args[0], start}})
	}
}
