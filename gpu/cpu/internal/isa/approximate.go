package isa

import (
	"math"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// approximation is one of PTX's .approx functions, such as sin. On float32 it is expanded into plain
// arithmetic, which the JIT can vectorise and which gives the same bits on every processor.
type approximation struct {
	exact  func(float64) float64
	single func(f singles, x Reg, flushes bool) Reg
}

var approximations = map[string]approximation{
	"ex2":  {math.Exp2, singles.exp2},
	"lg2":  {math.Log2, singles.log2},
	"tanh": {math.Tanh, singles.tanh},
	"sin":  {math.Sin, func(f singles, x Reg, flushes bool) Reg { return f.sine(f.flushedIf(flushes, x), 0) }},
	"cos":  {math.Cos, func(f singles, x Reg, _ bool) Reg { return f.sine(x, 1) }},
}

func (d *decoder) approximate(a approximation) {
	d.need("approx")
	flushes := d.flag("ftz")
	d.eachPart(d.typeOf(floatTypes&^(1<<ptx.F64)), func(t ptx.Type, src []Reg) Reg {
		if t == ptx.F32 {
			d.ignoresSubnormals = flushes
			return a.single(singles{d}, src[0], flushes)
		}
		if !flushes {
			return d.other(t, arith.Real(t, a.exact), src[0])
		}
		return d.op(Flush, t, d.other(t, arith.Real(t, a.exact), d.op(Flush, t, src[0])))
	})
}

// singles emits arithmetic on float32. Its polynomials interpolate at Chebyshev points, and their error is
// less than a rounding error.
type singles struct{ d *decoder }

const (
	// Adding rounder leaves a small number's nearest integer in the low bits.
	rounder      = 3 << 22
	fractionBits = 23
)

func (f singles) number(x float64) Reg       { return f.d.real(ptx.F32, x) }
func (f singles) op(op Op, src ...Reg) Reg   { return f.d.op(op, ptx.F32, src...) }
func (f singles) bits(op Op, src ...Reg) Reg { return f.d.op(op, ptx.S32, src...) }

func (f singles) is(x Reg, r arith.Relation, y float64) Reg {
	return f.d.compare(ptx.F32, x, r, f.number(y))
}

func (f singles) flushedIf(flushes bool, x Reg) Reg {
	if flushes {
		return f.op(Flush, x)
	}
	return x
}

// polynomial takes its coefficients from the constant term up.
func (f singles) polynomial(x Reg, coefficients ...float64) Reg {
	sum := f.number(coefficients[len(coefficients)-1])
	for i := len(coefficients) - 2; i >= 0; i-- {
		sum = f.op(FMA, sum, x, f.number(coefficients[i]))
	}
	return sum
}

func (f singles) exp2(x Reg, flushes bool) Reg {
	const leastNormal, lift = -126, 64
	d := f.d
	if !flushes {
		tiny := f.is(x, arith.Less, leastNormal)
		lifted := f.exp2(d.pick(tiny, f.op(Add, x, f.number(lift)), x), true)
		return f.op(Mul, lifted, d.pick(tiny, f.number(1.0/(1<<lift)), f.number(1)))
	}
	whole := f.op(Add, x, f.number(rounder))
	rest := f.op(Sub, x, f.op(Sub, whole, f.number(rounder)))
	power := f.polynomial(rest, 1, 0.693147188, 0.240226508, 0.0555035711, 0.00961808256, 0.00133908634, 0.000154531629)
	power = f.bits(Add, power, f.bits(Shl, whole, d.u32(fractionBits)))
	power = d.pick(f.is(x, arith.Less, 128), power, f.op(Add, x, f.number(math.Inf(1))))
	return d.pick(f.is(x, arith.Less, leastNormal), f.number(0), power)
}

func (f singles) log2(x Reg, flushes bool) Reg {
	const lift = 24
	d := f.d
	x = f.flushedIf(flushes, x)
	tiny := f.is(x, arith.Less, 0x1p-126)
	normal := d.pick(tiny, f.op(Mul, x, f.number(1<<lift)), x)
	// The fraction is between √½ and √2.
	exponent := f.bits(Shr, f.bits(Sub, normal, f.number(math.Sqrt2/2)), d.u32(fractionBits))
	fraction := f.bits(Sub, normal, f.bits(Shl, exponent, d.u32(fractionBits)))
	exponent = f.bits(Sub, exponent, d.pick(tiny, d.u32(lift), d.u32(0)))
	s := f.op(Div, f.op(Sub, fraction, f.number(1)), f.op(Add, fraction, f.number(1)))
	log := f.op(FMA, s, f.polynomial(f.op(Mul, s, s), 2.88539008, 0.961798853, 0.576713603, 0.431760722),
		d.result(ptx.F32, Instr{Op: Convert, Type: ptx.F32, From: ptx.S32}, exponent))
	log = d.pick(f.is(x, arith.Less, math.Inf(1)), log, x)
	log = d.pick(f.is(x, arith.Less, 0), f.number(math.NaN()), log)
	return d.pick(f.is(x, arith.Equal, 0), f.number(math.Inf(-1)), log)
}

// sine returns sin(x + quarters×π/2). As on a GPU, it loses accuracy far from zero: here, past a million or
// so.
func (f singles) sine(x Reg, quarters uint64) Reg {
	const widest = 0.8
	d := f.d
	turns := f.op(FMA, x, f.number(2/math.Pi), f.number(rounder))
	whole, rest := f.op(Sub, turns, f.number(rounder)), x
	for _, part := range []float64{0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50} { // of π/2
		rest = f.op(FMA, whole, f.number(-part), rest)
	}
	rest = d.pick(f.is(d.onSignBit(And, ptx.F32, rest), arith.Greater, 2*widest), f.number(widest), rest)
	square := f.op(Mul, rest, rest)
	sin := f.op(FMA, f.op(Mul, square, f.polynomial(square, -0.166666644, 0.00833270372, -0.00019578444)), rest, rest)
	cos := f.polynomial(square, 1, -0.5, 0.0416666488, -0.00138874902, 2.44511954e-05)
	quadrant := f.bits(Add, turns, d.u32(quarters))
	isOdd := d.compare(ptx.U32, f.bits(And, quadrant, d.u32(1)), arith.Equal, d.u32(1))
	value := f.bits(Xor, d.pick(isOdd, cos, sin), f.bits(Shl, f.bits(And, quadrant, d.u32(2)), d.u32(30)))
	if quarters == 0 {
		return d.pick(f.is(x, arith.Equal, 0), x, value) // a zero keeps its sign
	}
	return value
}

func (f singles) tanh(x Reg, _ bool) Reg {
	d := f.d
	d.ignoresSubnormals = true // a subnormal x is returned unchanged
	size := d.onSignBit(And, ptx.F32, x)
	square := f.op(Mul, x, x)
	series := f.op(Mul, size, f.polynomial(square, 1, -1.0/3, 2.0/15, -17.0/315, 62.0/2835, -1382.0/155925))
	series = d.pick(f.is(size, arith.Less, 0x1p-126), size, series)
	power := f.exp2(f.op(Mul, size, f.number(2*math.Log2E)), true)
	far := f.op(Sub, f.number(1), f.op(Div, f.number(2), f.op(Add, power, f.number(1))))
	sign := f.bits(And, x, d.u32(1<<31))
	return f.bits(Or, d.pick(f.is(size, arith.Less, 0.35), series, far), sign)
}
