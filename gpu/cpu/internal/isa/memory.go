package isa

import (
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

const storableTypes = (byteTypes | bitTypes | numberTypes) &^ (1 << ptx.F32x2)

func memoryRules() map[string]rule {
	hint := rule{decode: func(d *decoder) { d.modifiers = nil }, most: 4}
	fence := rule{decode: (*decoder).fence}
	load := rule{decode: (*decoder).load, least: 2, most: 3}
	return map[string]rule{
		"ld": load, "ldu": load,
		"st":       {decode: (*decoder).store, least: 2, most: 3},
		"atom":     {decode: func(d *decoder) { d.atomic(1) }, least: 3, most: 5},
		"red":      {decode: func(d *decoder) { d.atomic(0) }, least: 2, most: 3},
		"cvta":     computing(2, (*decoder).cvta),
		"isspacep": computing(2, (*decoder).isspacep),
		"membar":   fence, "fence": fence,
		"prefetch": hint, "prefetchu": hint, "applypriority": hint, "discard": hint, "createpolicy": hint,
		"griddepcontrol": hint, "pmevent": hint, "setmaxnreg": hint,
	}
}

func (d *decoder) space() ptx.Space {
	names := []string{"global", "shared", "shared::cta", "shared::cluster", "local", "const", "param", "param::entry", "param::func"}
	spaces := []ptx.Space{ptx.Generic, ptx.Global, ptx.Shared, ptx.Shared, ptx.Shared, ptx.Local, ptx.Const, ptx.Param, ptx.Param, ptx.Param}
	return spaces[1+d.choice(names...)]
}

// access consumes what loads, stores and atomics have in common, and returns
// the access to the first of n elements at the i-th operand.
func (d *decoder) access(op Op, i int) (in Instr, n int) {
	in = Instr{Op: op, Space: d.space()}
	in.Ordered = d.choice("volatile", "relaxed", "acquire", "release", "acq_rel") >= 0
	d.choice("cta", "cluster", "gpu", "sys")
	d.modifiers = slices.DeleteFunc(d.modifiers, isCacheHint)
	n, in.Type = d.vectorLength(), d.typeOf(storableTypes|1<<ptx.B128)
	if in.Type == ptx.B128 {
		n, in.Type = 2, ptx.B64
		if op == Atomic {
			d.unsupported(d.in.Name)
		}
	}
	in.Align = uint8(min(n*in.Type.Size(), 32))
	return d.at(in, d.operand(i)), n
}

// at gives an access its address.
func (d *decoder) at(in Instr, o *ptx.Operand) Instr {
	if o.IsElement {
		o = &ptx.Operand{Kind: ptx.Address, Elems: []ptx.Operand{*o}}
	}
	in.Offset = int64(o.Bits)
	switch {
	case o.Kind != ptx.Address:
		d.malformed("needs an address in brackets")
	case len(o.Elems) == 0:
		in.Src[0] = d.constant(ptx.U64, 0)
	case o.Elems[0].Kind == ptx.Symbol:
		v := o.Elems[0].Var
		if in.Space != ptx.Generic && in.Space != v.Space {
			d.malformed("names %s, which is in .%s memory", v.Name, v.Space)
		}
		in.Space, in.Src[0] = d.placeOf(v).space, d.addressOfSymbol(&o.Elems[0])
	case o.Elems[0].Kind == ptx.Register && o.Elems[0].Var.Type.Width() == 32 && Window(in.Space) != 0:
		in.Src[0] = d.read(&o.Elems[0], ptx.U32)
	default:
		in.Src[0] = d.read(&o.Elems[0], ptx.U64)
	}
	return in
}

// moved returns an access whose address is further on by bytes, an unsigned word or long.
func (d *decoder) moved(in Instr, bytes Reg) Instr {
	t := Unsigned(d.width(in.Src[0]))
	in.Src[0] = d.op(Add, t, in.Src[0], d.resize(bytes, Unsigned(d.width(bytes)), t.Width()))
	return in
}

func isCacheHint(modifier string) bool {
	return strings.HasPrefix(modifier, "L1::") || strings.HasPrefix(modifier, "L2::") ||
		slices.Contains([]string{"weak", "mmio", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt"}, modifier)
}

// next returns the access to the following element of a vector.
func (in Instr) next() Instr {
	in.Offset += int64(in.Type.Size())
	in.Align = uint8(in.Type.Size())
	return in
}

func (d *decoder) load() {
	in, n := d.access(Load, 1)
	values := d.loadVector(in, n)
	if n == 1 && d.operand(0).Kind != ptx.Vector {
		d.finish(in.Type, values[0])
		return
	}
	for i, o := range d.elements(d.operand(0), n) {
		d.write(&o, in.Type, values[i])
	}
}

// asParamLoad marks a load that is known to lie within the kernel's
// parameters, which needs no check and is the same for every thread.
func (d *decoder) asParamLoad(in Instr) Instr {
	base := d.program.Regs[in.Src[0]]
	offset := int64(base.Value) + in.Offset
	if in.Space != ptx.Param || base.Source != Constant || offset < 0 ||
		offset > int64(d.program.ParamBytes-in.Type.Size()) || offset%int64(in.Align) != 0 {
		return in
	}
	return Instr{Op: LoadParam, Type: in.Type, Offset: offset}
}

func (d *decoder) store() {
	in, n := d.access(Store, 0)
	var values []Reg
	for _, o := range d.elements(d.operand(1), n) {
		values = append(values, d.read(&o, in.Type))
	}
	d.storeVector(in, values)
}

// atomic decodes atom or red, whose address is its i-th operand.
func (d *decoder) atomic(i int) {
	d.flag("noftz")
	in, n := d.access(Atomic, i)
	t := in.Type
	if t.Size() == 1 {
		d.unsupported(d.in.Name)
	}
	var compared Reg
	if d.flag("cas") {
		if len(d.in.Operands) < i+3 {
			d.malformed("takes %d operands", i+3)
			return
		}
		in.Combine, compared = Compare, d.source(i+2, t)
		in.Eval = func(old, b, c, _ uint64) uint64 { return old ^ (old^c)*arith.Bit(old == b) }
	} else {
		d.chooseUpdate(&in)
	}
	olds := make([]Reg, n)
	for k, o := range d.elements(d.operand(i+1), n) {
		in.Src[1], in.Src[2] = d.read(&o, t), compared
		if i == 0 {
			d.emit(in)
		} else {
			olds[k] = d.result(t, in)
		}
		in = in.next()
	}
	if i > 0 {
		for k, o := range d.elements(d.operand(0), n) {
			d.write(&o, t, olds[k])
		}
	}
}

// chooseUpdate consumes the operation of an Atomic.
func (d *decoder) chooseUpdate(in *Instr) {
	switch {
	case d.flag("exch"):
		in.Combine = Move
		in.Eval = func(_, b, _, _ uint64) uint64 { return b }
	case d.flag("inc"):
		in.Eval = func(old, b, _, _ uint64) uint64 { return (old + 1) * arith.Bit(old < b) }
	case d.flag("dec"):
		in.Eval = func(old, b, _, _ uint64) uint64 { return min(old-1, b) }
	default:
		in.Combine = []Op{Add, Min, Max, And, Or, Xor}[d.need("add", "min", "max", "and", "or", "xor")]
		in.Eval = combiner(in.Combine, in.Type, in.Space)
	}
}

func combiner(op Op, t ptx.Type, space ptx.Space) arith.Func {
	f := Semantics(&Instr{Op: op, Type: partType(t)})
	switch {
	case partType(t) != t:
		return func(a, b, _, _ uint64) uint64 { return f(a&0xffff, b&0xffff, 0, 0) | f(a>>16, b>>16, 0, 0)<<16 }
	case t == ptx.F32 && space != ptx.Shared:
		// A GPU flushes subnormals when it adds floats in global memory.
		flush := arith.Flush(t)
		return func(a, b, _, _ uint64) uint64 {
			return flush(f(flush(a, 0, 0, 0), flush(b, 0, 0, 0), 0, 0), 0, 0, 0)
		}
	}
	return f
}

func (d *decoder) fence() {
	if d.flag("proxy") || d.flag("mbarrier_init") {
		d.modifiers = nil // the CPU device has no separate proxies for memory
		return
	}
	sequential := d.flag("sc") || strings.HasPrefix(d.in.Name, "membar")
	d.choice("acq_rel", "acquire", "release")
	// One core runs all of a block, so within it there is nothing to order.
	if d.need("cta", "cluster", "gl", "gpu", "sys") > 0 {
		d.emit(Instr{Op: Fence, Ordered: sequential})
	}
}

func (d *decoder) cvta() {
	op := Add
	if d.flag("to") {
		op = Sub
	}
	space, t := d.space(), d.typeOf(1<<ptx.U64)
	if o := d.operand(1); o.Kind == ptx.Symbol {
		space = d.placeOf(o.Var).space
	}
	address := d.source(1, t)
	d.program.LocalEscapes = d.program.LocalEscapes || space == ptx.Local
	if slot := Window(space); slot != 0 {
		address = d.op(op, t, address, d.constant(t, uint64(slot)<<SlotShift))
	}
	d.finish(t, address)
}

func (d *decoder) isspacep() {
	slot := d.op(Shr, ptx.U64, d.source(1, ptx.U64), d.u32(SlotShift))
	relation, bound := arith.Equal, Window(d.space())
	if bound == 0 {
		relation, bound = arith.Greater|arith.Equal, GlobalsSlot
	}
	d.finish(ptx.Pred, d.compare(ptx.U64, slot, relation, d.constant(ptx.U64, uint64(bound))))
}
