package isa

import (
	"cmp"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

func arithmeticRules() map[string]rule {
	r := map[string]rule{
		"add":      computing(3, func(d *decoder) { d.number(Add, (*decoder).addOrSub) }),
		"sub":      computing(3, func(d *decoder) { d.number(Sub, (*decoder).addOrSub) }),
		"mul":      computing(3, func(d *decoder) { d.number(Mul, (*decoder).multiply) }),
		"mad":      computing(4, func(d *decoder) { d.number(FMA, (*decoder).multiply) }),
		"div":      computing(3, func(d *decoder) { d.number(Div, (*decoder).integer) }),
		"min":      {func(d *decoder) { d.number(Min, (*decoder).integer) }, 3, 4, true},
		"max":      {func(d *decoder) { d.number(Max, (*decoder).integer) }, 3, 4, true},
		"rem":      computing(3, func(d *decoder) { d.integer(Rem, d.typeOf(integerTypes)) }),
		"fma":      computing(4, func(d *decoder) { d.float(FMA, d.typeOf(floatTypes)) }),
		"sqrt":     computing(2, func(d *decoder) { d.float(Sqrt, d.typeOf(fullFloats)) }),
		"addc":     computing(3, func(d *decoder) { d.withCarry(Add) }),
		"subc":     computing(3, func(d *decoder) { d.withCarry(Sub) }),
		"madc":     computing(4, func(d *decoder) { d.withCarry(FMA) }),
		"abs":      computing(2, func(d *decoder) { d.changeSign(And) }),
		"neg":      computing(2, func(d *decoder) { d.changeSign(Xor) }),
		"mul24":    computing(3, (*decoder).multiply24),
		"mad24":    computing(4, (*decoder).multiply24),
		"sad":      computing(4, (*decoder).sad),
		"dp4a":     computing(4, func(d *decoder) { d.dot(8, 0) }),
		"dp2a":     computing(4, func(d *decoder) { d.dot(16, 2*d.need("lo", "hi")) }),
		"rcp":      computing(2, func(d *decoder) { d.reciprocal(false) }),
		"rsqrt":    computing(2, func(d *decoder) { d.reciprocal(true) }),
		"copysign": computing(3, (*decoder).copysign),
		"cvt":      {(*decoder).cvt, 2, 4, true},
	}
	for name, f := range approximations {
		r[name] = computing(2, func(d *decoder) { d.approximate(f) })
	}
	return r
}

// number decodes an opcode that has both an integer and a floating-point form.
func (d *decoder) number(op Op, integer func(*decoder, Op, ptx.Type)) {
	switch t := d.typeOf(numberTypes | packedIntegers); {
	case t.IsFloat():
		d.float(op, t)
	case partType(t) != t && (op == Add || op == Min || op == Max):
		d.integer(op, t)
	case partType(t) != t:
		d.unsupported(d.in.Name)
	default:
		integer(d, op, t)
	}
}

func (d *decoder) integer(op Op, t ptx.Type) {
	if len(d.in.Operands) != 3 {
		d.malformed("takes 3 operands")
	}
	relu := partType(t).IsSigned() && (op == Min || op == Max) && d.flag("relu")
	d.eachPart(t, func(t ptx.Type, src []Reg) Reg {
		r := d.op(op, t, src[0], src[1])
		if relu {
			r = d.op(Max, t, r, d.constant(t, 0))
		}
		return r
	})
}

func (d *decoder) addOrSub(op Op, t ptx.Type) {
	d.finish(t, d.sum(op, t, d.source(1, t), d.source(2, t), NoReg))
}

// sum adds or subtracts, honouring .sat and .cc.
func (d *decoder) sum(op Op, t ptx.Type, a, b, carryIn Reg) Reg {
	if t == ptx.S32 && d.flag("sat") {
		exact := d.op(op, ptx.S64, d.resize(a, t, 64), d.resize(b, t, 64))
		return d.clamp(exact, ptx.S64, t)
	}
	setsCarry := d.flag("cc")
	if !setsCarry && carryIn == NoReg {
		return d.op(op, t, a, b)
	}
	// A subtraction adds the complement, so its carry is set when it does not
	// borrow. The ISA's text says the opposite, which is the same within a chain
	// of subtractions; but nvcc's 128-bit division feeds this carry to addc.
	if op == Sub {
		b, carryIn = d.not(b), cmp.Or(carryIn, d.constant(ptx.Pred, 1))
	}
	u := Unsigned(t.Width())
	carryIn = cmp.Or(carryIn, d.constant(ptx.Pred, 0))
	partial := d.op(Add, t, a, b)
	total := d.op(Add, t, partial, d.pick(carryIn, d.constant(t, 1), d.constant(t, 0)))
	if setsCarry {
		d.assign(d.carry, d.op(Or, ptx.Pred, d.compare(u, partial, arith.Less, a), d.compare(u, total, arith.Less, partial)))
	}
	return total
}

func (d *decoder) withCarry(op Op) {
	t := d.typeOf(wordIntegers)
	src := d.sources(t)
	if op == FMA {
		op, src = Add, []Reg{d.op([]Op{Mul, MulHigh}[d.need("lo", "hi")], t, src[0], src[1]), src[2]}
	}
	d.finish(t, d.sum(op, t, src[0], src[1], d.carry))
}

func (d *decoder) multiply(op Op, t ptx.Type) {
	a, b := d.source(1, t), d.source(2, t)
	half := d.need("lo", "hi", "wide")
	if half == 2 {
		if t.Width() == 64 {
			d.malformed("has no wider type")
			return
		}
		a, b = d.resize(a, t, 2*t.Width()), d.resize(b, t, 2*t.Width())
		t++ // the next type of the same kind
	}
	product := d.op([]Op{Mul, MulHigh, Mul}[half], t, a, b)
	if op == FMA {
		product = d.sum(Add, t, product, d.source(3, t), NoReg)
	}
	d.finish(t, product)
}

func (d *decoder) multiply24() {
	t := d.typeOf(int32Types)
	low24 := func(i int) Reg {
		return d.resize(d.op(Shr, t, d.op(Shl, t, d.source(i, t), d.u32(8)), d.u32(8)), t, 64)
	}
	product := d.op(Mul, ptx.U64, low24(1), low24(2))
	r := d.field(d.op(Shr, ptx.U64, product, d.u32(uint64(16*d.need("lo", "hi")))), 32, 0)
	if len(d.in.Operands) == 4 {
		r = d.sum(Add, t, r, d.source(3, t), NoReg)
	}
	d.finish(t, r)
}

func (d *decoder) sad() {
	t := d.typeOf(integerTypes)
	src := d.sources(t)
	distance := d.op(Sub, t, d.op(Max, t, src[0], src[1]), d.op(Min, t, src[0], src[1]))
	d.finish(t, d.op(Add, t, distance, src[2]))
}

// dot expands dp4a or dp2a into plain arithmetic, which the JIT vectorises. They are common, since nvcc uses
// them for any sum of products of bytes.
func (d *decoder) dot(width, firstByte int) {
	const t = ptx.U32
	left := d.partOf(width)
	right := d.partOf(8)
	src := d.sources(t)
	part := func(r Reg, of ptx.Type, i int) Reg { return d.resize(d.field(r, of.Width(), i), of, 32) }
	sum := src[2]
	for i := range 32 / width {
		sum = d.op(Add, t, sum, d.op(Mul, t, part(src[0], left, i), part(src[1], right, firstByte+i)))
	}
	d.finish(t, sum)
}

// changeSign is abs when op is And, and neg when it is Xor.
func (d *decoder) changeSign(op Op) {
	t := d.typeOf(signedTypes | floatTypes)
	if t.IsFloat() {
		flush := d.flusher()
		d.eachPart(t, func(t ptx.Type, src []Reg) Reg { return d.onSignBit(op, t, flush(t, src[0])) })
		return
	}
	a := d.source(1, t)
	r := d.op(Sub, t, d.constant(t, 0), a)
	if op == And {
		r = d.op(Max, t, a, r)
	}
	d.finish(t, r)
}
