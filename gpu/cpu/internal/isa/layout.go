package isa

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"

	"github.com/vyre-runtime/vyre/internal/ptx"
)

// reservedSharedBytes is the scratch space that cooperative groups expect a GPU
// to set aside. It comes first.
const reservedSharedBytes = 288

// place is where a variable is stored. space is where the CPU device keeps it, which may differ from its
// declaration: the parameters of a call are in local memory.
type place struct {
	space   ptx.Space
	address uint64
	onStack bool // the address counts from the stack pointer
}

func (p place) generic() uint64 { return uint64(Window(p.space))<<SlotShift + p.address }

// reserve makes room for v at the end of a region of the given size.
func (d *decoder) reserve(v *ptx.Var, size *int, limit int) uint64 {
	offset := ptx.AlignUp(int64(*size), v.Align)
	switch end := offset + v.Size(); {
	case v.Type == ptx.None || v.Space == ptx.Texture:
		d.line = v.Line
		d.unsupported(fmt.Sprintf("the type of %s", v.Name))
	case end > int64(limit):
		d.line = v.Line
		d.fail(fmt.Sprintf("with %s the kernel needs %d bytes of .%s memory, over the limit of %d", v.Name, end, v.Space, limit),
			"make it smaller, or pass it as a buffer")
	default:
		*size = int(end)
		return uint64(offset)
	}
	return 0
}

// layOut places everything that outlives a call.
func (d *decoder) layOut(m *ptx.Module, entry *ptx.Func) {
	p := d.program
	for _, v := range entry.Params {
		offset := d.reserve(v, &p.ParamBytes, MaxParamBytes)
		d.places[v] = place{space: ptx.Param, address: offset}
		p.Params = append(p.Params, Extent{int(offset), int(v.Size())})
	}
	var dynamic []*ptx.Var
	reached, funcs := entry.Reach()
	d.calls = newCallGraph(reached, funcs)
	if d.calls.usesReservedShared {
		p.SharedBytes = reservedSharedBytes
	}
	for _, v := range reached {
		switch {
		case v.Space == ptx.Shared && v.Count == 0:
			dynamic = append(dynamic, v)
		case v.Extern:
			d.line = v.Line
			d.fail(fmt.Sprintf("%s is declared .extern, and %s does not define it", v.Name, m.File), "compile the kernel without -rdc")
		case v.Space == ptx.Shared:
			d.places[v] = place{space: v.Space, address: d.reserve(v, &p.SharedBytes, MaxSharedBytes)}
		case v.Space == ptx.Const:
			d.places[v] = place{space: v.Space, address: d.reserve(v, &p.Const.Size, MaxConstBytes)}
		case v.Space == ptx.Global || v.Space == ptx.Texture:
			d.places[v] = place{space: v.Space, address: p.GlobalsAddress + d.reserve(v, &p.Globals.Size, MaxGlobalBytes)}
		}
	}
	p.HasDynamicShared = len(dynamic) > 0
	// Every dynamic array starts at the same place, which must suit them all.
	for _, v := range dynamic {
		d.reserve(v, &p.SharedBytes, MaxSharedBytes)
	}
	for _, v := range dynamic {
		d.places[v] = place{space: ptx.Shared, address: uint64(p.SharedBytes)}
	}
	for _, v := range reached {
		switch v.Space {
		case ptx.Const:
			d.initialize(v, &p.Const)
		case ptx.Global:
			d.initialize(v, &p.Globals)
		}
	}
}

func (d *decoder) initialize(v *ptx.Var, image *Image) {
	start := int(d.places[v].address & OffsetMask)
	size := v.Type.Size()
	for _, init := range v.Init {
		if init.Ref != nil {
			mask := cmp.Or(init.Bits, math.MaxUint64)
			init.Bits = d.initialAddress(v, init.Ref) & mask >> bits.TrailingZeros64(mask)
		}
		image.Values = append(image.Values, ImageValue{Extent{start + init.Index*size, min(size, 8)}, init.Bits})
	}
}

func (d *decoder) initialAddress(v *ptx.Var, ref *ptx.Operand) uint64 {
	target, placed := d.places[ref.Var]
	switch {
	case ref.Kind == ptx.Function:
		return d.calls.addresses[ref.Func]
	case !placed:
		d.line = v.Line
		d.unsupported("the initializer of " + v.Name)
	case ref.IsGeneric:
		return target.generic() + ref.Bits
	}
	return target.address + ref.Bits
}

// addressOf returns a place's address in its space.
func (d *decoder) addressOf(p place) Reg {
	if p.onStack {
		return d.op(Add, ptx.U64, d.stack.pointer, d.constant(ptx.U64, p.address))
	}
	return d.constant(ptx.U64, p.address)
}

// placeOf finds a variable, giving a local one its place on first use.
func (d *decoder) placeOf(v *ptx.Var) place {
	if p, ok := d.places[v]; ok {
		return p
	}
	p, ok := d.frame.locals[v]
	if !ok {
		p = place{space: ptx.Local, address: d.reserve(v, &d.localTop, MaxLocalBytes), onStack: d.frame.routine != nil}
		d.frame.locals[v] = p
		d.localPeak = max(d.localPeak, d.localTop)
	}
	return p
}
