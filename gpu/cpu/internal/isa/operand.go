package isa

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

func (d *decoder) operand(i int) *ptx.Operand { return &d.in.Operands[i] }

// source reads the instruction's i-th operand as type t.
func (d *decoder) source(i int, t ptx.Type) Reg { return d.read(d.operand(i), t) }

// sources reads every operand after the destination as type t.
func (d *decoder) sources(t ptx.Type) []Reg {
	var regs []Reg
	for i := 1; i < len(d.in.Operands); i++ {
		regs = append(regs, d.source(i, t))
	}
	return regs
}

// read returns a register of exactly t's width.
func (d *decoder) read(o *ptx.Operand, t ptx.Type) Reg {
	if bits, ok := o.Immediate(t); ok {
		if t == ptx.Pred {
			bits = arith.Bit(bits != 0)
		}
		return d.constant(t, bits)
	}
	switch o.Kind {
	case ptx.Symbol:
		return d.resize(d.addressOfSymbol(o), ptx.U64, t.Width())
	case ptx.Unbound:
		r := d.special(o.Name)
		return d.plusConstant(o, t, d.resize(r, Unsigned(d.width(r)), t.Width()))
	case ptx.Register:
		r := d.register(o)
		if !d.fits(o, r, t.Width()) {
			break
		}
		if o.Negated {
			r = d.not(r)
		}
		return d.plusConstant(o, t, d.resize(r, Unsigned(d.width(r)), t.Width()))
	case ptx.Function:
		return d.constant(t, d.calls.addresses[o.Func])
	default:
		d.malformed("has an operand that is not a .%s value", t)
	}
	return d.constant(t, 0)
}

// plusConstant finishes an operand such as "%r + 5".
func (d *decoder) plusConstant(o *ptx.Operand, t ptx.Type, r Reg) Reg {
	if o.Bits == 0 {
		return r
	}
	if t == ptx.Pred {
		d.malformed("adds to the predicate %s", o.Name)
		return r
	}
	return d.op(Add, Unsigned(t.Width()), r, d.constant(t, o.Bits))
}

// addressOfSymbol returns the address, in its own space, of a variable or of an element of it.
func (d *decoder) addressOfSymbol(o *ptx.Operand) Reg {
	at := d.placeOf(o.Var)
	at.address += o.Bits
	if len(o.Elems) == 0 {
		return d.addressOf(at)
	}
	index, t := &o.Elems[0], ptx.U32
	if index.Kind == ptx.Register && index.Var.Type.Width() == 64 {
		t = ptx.U64
	}
	size := d.constant(ptx.U64, uint64(o.Var.Type.Size()*o.Var.Lanes))
	return d.op(Add, ptx.U64, d.addressOf(at), d.op(Mul, ptx.U64, d.resize(d.read(index, t), t, 64), size))
}

// fits allows a register wider than its value, as ld, st and cvt do.
func (d *decoder) fits(o *ptx.Operand, r Reg, width int) bool {
	if d.width(r) == width || d.width(r) > width && width > 1 {
		return true
	}
	d.malformed("needs %d bits where %s has %d", width, o.Name, d.width(r))
	return false
}

func (d *decoder) register(o *ptx.Operand) Reg {
	width := o.Var.Type.Width()
	switch {
	case width == 128 && o.Component != 0:
		width = 64
	case width == 0 || width > 64:
		d.unsupported(fmt.Sprintf("the .%s register %s", o.Var.Type, o.Name))
		width = 64
	case o.Var.Lanes > 1 && o.Component == 0:
		d.malformed("needs one element of the vector %s", o.Name)
	}
	key := registerName{o.Var, o.Index, o.Component}
	if d.frame.registers[key] == NoReg {
		d.frame.registers[key] = d.variable(width)
	}
	return d.frame.registers[key]
}

// write stores a value of type t in an operand, under the instruction's guard.
func (d *decoder) write(o *ptx.Operand, t ptx.Type, value Reg) {
	switch o.Kind {
	case ptx.Sink:
	case ptx.Register:
		if dst := d.register(o); d.fits(o, dst, t.Width()) {
			d.assign(dst, d.resize(value, t, d.width(dst)))
		}
	case ptx.Unbound:
		d.undeclared(o.Name)
	default:
		d.malformed("needs a register for its result")
	}
}

func (d *decoder) assign(dst, value Reg) {
	if d.guard != NoReg {
		value = d.pick(d.guard, value, dst)
	}
	d.move(dst, value)
}

// finish writes the result to the first operand, as the last step of an instruction. If it can, it computes
// the value straight into the destination, with no move.
func (d *decoder) finish(t ptx.Type, value Reg) {
	d.write(d.operand(0), t, value)
	instrs := d.program.Instrs
	if n := len(instrs); n >= 2 && d.err == nil && d.operand(0).Kind == ptx.Register {
		move, maker := instrs[n-1], &instrs[n-2]
		w := d.program.Regs[move.Src[0]].Width
		if maker.Dst == move.Src[0] && slices.Contains(d.temps[w][:d.tempsUsed[w]], maker.Dst) {
			maker.Dst = move.Dst
			d.program.Instrs = instrs[:n-1]
		}
	}
}

// elements returns the n operands that o stands for.
func (d *decoder) elements(o *ptx.Operand, n int) []ptx.Operand {
	switch {
	case o.Kind == ptx.Vector && len(o.Elems) == n:
		return o.Elems
	case n == 1:
		return []ptx.Operand{*o}
	}
	elems := slices.Repeat([]ptx.Operand{*o}, n)
	if o.Kind != ptx.Register || lanesOf(o) != n {
		d.malformed("needs a vector of %d", n)
		return elems
	}
	for i := range elems {
		elems[i].Component = uint8(i + 1)
	}
	return elems
}

// pair returns the two halves of "d|p", or d and a sink.
func (d *decoder) pair(o *ptx.Operand) (first, second *ptx.Operand) {
	if o.Kind == ptx.Pair {
		return &o.Elems[0], &o.Elems[1]
	}
	return o, &ptx.Operand{Kind: ptx.Sink}
}

func (d *decoder) undeclared(name string) {
	d.fail(fmt.Sprintf("%s is not declared, nor a special register that the CPU device has", name), malformedFix)
}

var axisSources = map[string]Source{"%tid": ThreadIndex, "%ctaid": BlockIndex, "%ntid": BlockSize, "%nctaid": GridSize}

func (d *decoder) special(name string) Reg {
	base, axis, _ := strings.Cut(name, ".")
	if source, ok := axisSources[base]; ok && len(axis) == 1 && axis >= "x" && axis <= "z" {
		return d.readOnly(Register{Source: source, Width: 32, Value: uint64(axis[0] - 'x')})
	}
	rank := d.readOnly(Register{Source: ThreadRank, Width: 32})
	dynamicShared := d.readOnly(Register{Source: DynamicSharedSize, Width: 32})
	lane := func() Reg { return d.op(And, ptx.U32, rank, d.u32(WarpSize-1)) }
	fromLane := func(bits uint64) Reg { return d.op(Shl, ptx.U32, d.u32(bits), lane()) }
	const gridBarrier = GridBarrierSlot << SlotShift
	switch name {
	case "%laneid":
		return lane()
	case "%warpid":
		return d.op(Shr, ptx.U32, rank, d.u32(5))
	case "%nwarpid":
		return d.u32(32)
	case "%smid", "%gridid", "%envreg0", "%reserved_smem_offset_begin", "%reserved_smem_offset_0", "%reserved_smem_offset_1":
		return d.u32(0)
	case "%nsmid":
		return d.u32(1)
	case "%envreg1":
		return d.u32(gridBarrier >> 32)
	case "%envreg2":
		return d.u32(gridBarrier & 0xffffffff)
	case "%lanemask_eq":
		return fromLane(1)
	case "%lanemask_ge":
		return fromLane(0xffffffff)
	case "%lanemask_gt":
		return fromLane(0xfffffffe)
	case "%lanemask_lt":
		return d.not(fromLane(0xffffffff))
	case "%lanemask_le":
		return d.not(fromLane(0xfffffffe))
	case "%dynamic_smem_size":
		return dynamicShared
	case "%total_smem_size":
		return d.op(Add, ptx.U32, dynamicShared, d.u32(uint64(d.program.SharedBytes)))
	case "%clock_hi":
		return d.field(d.special("%clock64"), 32, 1)
	case "%globaltimer_hi":
		return d.field(d.special("%globaltimer"), 32, 1)
	case "%globaltimer", "%globaltimer_lo":
		return d.result(ptx.U64, Instr{Op: Timer, Type: ptx.U64})
	case "%clock", "%clock64":
		return d.result(ptx.U64, Instr{Op: Clock, Type: ptx.U64})
	}
	if strings.Contains(name, "cluster") {
		d.unsupported("clusters, and so has no " + name)
	}
	d.undeclared(name)
	return d.u32(0)
}
