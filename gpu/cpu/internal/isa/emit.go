package isa

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

func (d *decoder) here() int32 { return int32(len(d.program.Instrs)) }

func (d *decoder) emit(in Instr) int {
	in.Line = int32(d.line)
	in.IgnoresSubnormals = d.ignoresSubnormals
	if in.Op == Branch || in.Op.Waits() {
		d.converged = in.Op == Converge
	}
	d.program.Instrs = append(d.program.Instrs, in)
	return len(d.program.Instrs) - 1
}

// branchUnless emits a branch that is taken when a predicate is false.
func (d *decoder) branchUnless(holds Reg) int {
	return d.emit(Instr{Op: Branch, Src: [4]Reg{holds}, Negated: true})
}

// setTargetHere makes an earlier branch go to the next instruction that is emitted.
func (d *decoder) setTargetHere(branch int) {
	d.program.Instrs[branch].Target = d.here()
	d.converged = false
}

// repeat emits a loop that counts a word from 0 to below end.
func (d *decoder) repeat(end Reg, step int, body func(count Reg)) {
	count := d.copyOf(d.u32(0))
	top := d.here()
	done := d.branchUnless(d.compare(ptx.U32, count, arith.Less, end))
	body(count)
	d.move(count, d.op(Add, ptx.U32, count, d.u32(uint64(step))))
	d.emit(Instr{Op: Branch, Target: top})
	d.setTargetHere(done)
}

func (d *decoder) width(r Reg) int { return int(d.program.Regs[r].Width) }

func (d *decoder) variable(width int) Reg {
	d.program.Regs = append(d.program.Regs, Register{Source: Variable, Width: uint8(width)})
	return Reg(len(d.program.Regs) - 1)
}

// temp returns a register that lives until the next source instruction.
func (d *decoder) temp(width int) Reg {
	w := uint8(width)
	if d.tempsUsed[w] == len(d.temps[w]) {
		d.temps[w] = append(d.temps[w], d.variable(width))
	}
	d.tempsUsed[w]++
	return d.temps[w][d.tempsUsed[w]-1]
}

func (d *decoder) readOnly(r Register) Reg {
	if d.fixed[r] == NoReg {
		d.fixed[r] = Reg(len(d.program.Regs))
		d.program.Regs = append(d.program.Regs, r)
	}
	return d.fixed[r]
}

func (d *decoder) constant(t ptx.Type, bits uint64) Reg {
	return d.readOnly(Register{Source: Constant, Width: uint8(t.Width()), Value: bits & arith.Mask(t)})
}

func (d *decoder) u32(n uint64) Reg { return d.constant(ptx.U32, n) }

func (d *decoder) real(t ptx.Type, x float64) Reg {
	return d.constant(t, arith.Narrow(t, arith.Nearest, x))
}

// result emits in and returns the temporary that holds its value.
func (d *decoder) result(t ptx.Type, in Instr, src ...Reg) Reg {
	in.Dst = d.temp(t.Width())
	copy(in.Src[:], src)
	if in.Op.IsPure() && in.Eval == nil {
		in.Eval = Semantics(&in)
	}
	d.emit(in)
	return in.Dst
}

func (d *decoder) op(op Op, t ptx.Type, src ...Reg) Reg {
	return d.result(t, Instr{Op: op, Type: t}, src...)
}

func (d *decoder) other(t ptx.Type, eval arith.Func, src ...Reg) Reg {
	return d.result(t, Instr{Op: Other, Type: t, Eval: eval}, src...)
}

func (d *decoder) compare(t ptx.Type, a Reg, r arith.Relation, b Reg) Reg {
	return d.result(ptx.Pred, Instr{Op: Compare, Type: t, Relation: r}, a, b)
}

func (d *decoder) pick(condition, ifTrue, ifFalse Reg) Reg {
	return d.op(Select, Unsigned(d.width(ifTrue)), ifTrue, ifFalse, condition)
}

func (d *decoder) not(r Reg) Reg {
	t := Unsigned(d.width(r))
	return d.op(Xor, t, r, d.constant(t, arith.Mask(t)))
}

func (d *decoder) copyOf(r Reg) Reg { return d.op(Move, Unsigned(d.width(r)), r) }

func (d *decoder) move(dst, src Reg) {
	in := Instr{Op: Move, Type: Unsigned(d.width(dst)), Dst: dst, Src: [4]Reg{src}}
	in.Eval = Semantics(&in)
	d.emit(in)
}

// resize truncates an integer of type from, or extends it by its signedness.
func (d *decoder) resize(r Reg, from ptx.Type, width int) Reg {
	if from.Width() == width {
		return r
	}
	if known := d.program.Regs[r]; known.Source == Constant {
		return d.constant(Unsigned(width), arith.Extend(from, known.Value))
	}
	if !from.IsSigned() {
		from = Unsigned(from.Width())
	}
	return d.result(Unsigned(width), Instr{Op: Convert, Type: Unsigned(width), From: from}, r)
}

// field returns the index-th run of width bits in r.
func (d *decoder) field(r Reg, width, index int) Reg {
	t := Unsigned(d.width(r))
	if index > 0 {
		r = d.op(Shr, t, r, d.u32(uint64(index*width)))
	}
	return d.resize(r, t, width)
}

// pack joins equal parts, lowest first.
func (d *decoder) pack(parts ...Reg) Reg {
	part := Unsigned(d.width(parts[0]))
	t := Unsigned(part.Width() * len(parts))
	whole := d.resize(parts[0], part, t.Width())
	for i, r := range parts[1:] {
		shifted := d.op(Shl, t, d.resize(r, part, t.Width()), d.u32(uint64((i+1)*part.Width())))
		whole = d.op(Or, t, whole, shifted)
	}
	return whole
}

// Unsigned returns the unsigned type of a width, or the predicate for 1.
func Unsigned(width int) ptx.Type {
	switch width {
	case 1:
		return ptx.Pred
	case 8:
		return ptx.U8
	case 16:
		return ptx.U16
	case 32:
		return ptx.U32
	}
	return ptx.U64
}

// Signed returns the signed type of a width from 8 to 64.
func Signed(width int) ptx.Type { return Unsigned(width) + ptx.S8 - ptx.U8 }

// Semantics returns the function that a pure instruction computes.
func Semantics(in *Instr) arith.Func {
	t := in.Type
	switch in.Op {
	case Move:
		return func(a, _, _, _ uint64) uint64 { return a }
	case And:
		return func(a, b, _, _ uint64) uint64 { return a & b }
	case Or:
		return func(a, b, _, _ uint64) uint64 { return a | b }
	case Xor:
		return func(a, b, _, _ uint64) uint64 { return a ^ b }
	case Select:
		return func(a, b, c, _ uint64) uint64 { return b ^ (a^b)&-c }
	case PermuteBytes:
		return arith.Permute
	case Compare:
		return arith.Compare(t, in.Relation)
	case Convert:
		return arith.Convert(t, in.From, in.Rounding)
	case Flush:
		return arith.Flush(t)
	case RoundToWhole:
		return arith.Real(t, in.Rounding.Whole)
	case Min, Max:
		if t.IsFloat() && in.Op == Min {
			return arith.FloatMin(t)
		} else if t.IsFloat() {
			return arith.FloatMax(t)
		}
	}
	if t.IsFloat() {
		return floatOps[in.Op](t, in.Rounding)
	}
	return integerOps[in.Op](t)
}

var floatOps = [lastPure]func(ptx.Type, arith.Rounding) arith.Func{
	Add: arith.FloatAdd, Sub: arith.FloatSub, Mul: arith.FloatMul, Div: arith.FloatDiv, FMA: arith.FMA, Sqrt: arith.Sqrt,
}

var integerOps = [lastPure]func(ptx.Type) arith.Func{
	Add: arith.Add, Sub: arith.Sub, Mul: arith.Mul, MulHigh: arith.MulHigh, Div: arith.Div, Rem: arith.Rem,
	Min: arith.Min, Max: arith.Max, Shl: arith.Shl, Shr: arith.Shr,
	OnesCount: arith.Popc, LeadingZeros: arith.Clz, Reverse: arith.Brev, ExtractBits: arith.Bfe, InsertBits: arith.Bfi,
}
