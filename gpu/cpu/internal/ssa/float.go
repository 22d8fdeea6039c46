package ssa

import (
	"math"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

var floatOps = map[isa.Op]Op{isa.Add: FAdd, isa.Sub: FSub, isa.Mul: FMul, isa.Div: FDiv, isa.Sqrt: FSqrt, isa.FMA: FMA}

func (b *builder) float(in *isa.Instr, args []*Value) *Value {
	t, x, y := in.Type, args[0], args[1]
	switch {
	case in.Op == isa.Flush:
		return b.emit(&Value{Op: Flush, Kind: x.Kind, Aux: int64(t)}, x)
	case t.Width() == 16:
		return b.shortFloat(in, args)
	case in.Op == isa.Compare:
		return b.floatCompare(x, in.Relation, y)
	case in.Op == isa.RoundToWhole:
		return b.canonical(b.emit(&Value{Op: FRound, Kind: x.Kind, Aux: int64(in.Rounding)}, x))
	case in.Op == isa.Min:
		return b.canonical(b.extremum(FMin, Or, x, y))
	case in.Op == isa.Max:
		return b.canonical(b.extremum(FMax, And, x, y))
	case in.Op == isa.Sqrt:
		args = args[:1]
	case in.Op == isa.FMA:
		args = args[:3]
	default:
		args = args[:2]
	}
	return b.canonical(b.emit(&Value{Op: floatOps[in.Op], Kind: x.Kind, Aux: int64(in.Rounding)}, args...))
}

// shortFloat translates arithmetic on 16-bit floats. It computes in float32, which is wide enough that
// rounding twice changes nothing. An FMA is the exception: its first rounding must be round-to-odd.
func (b *builder) shortFloat(in *isa.Instr, args []*Value) *Value {
	if in.Rounding != arith.Nearest && in.Op != isa.RoundToWhole {
		return nil
	}
	single := *in
	wide := []*Value{b.toSingle(in.Type, args[0]), b.toSingle(in.Type, args[1]), b.toSingle(in.Type, args[2])}
	single.Type = ptx.F32
	if in.Op == isa.FMA {
		single.Rounding = arith.Down
		down := b.float(&single, wide)
		single.Rounding = arith.Up
		return b.fromSingle(in.Type, b.pick(b.compare(b.op(And, down, b.word(1)), arith.Equal, b.word(1), asUnsigned), down, b.float(&single, wide)))
	}
	v := b.float(&single, wide)
	if v.Kind == Pred {
		return v
	}
	return b.fromSingle(in.Type, v)
}

func (b *builder) toSingle(from ptx.Type, x *Value) *Value {
	if from == ptx.F16 {
		return b.op(FromHalf, x)
	}
	return b.op(Shl, x, b.word(16))
}

func (b *builder) fromSingle(to ptx.Type, x *Value) *Value {
	if to == ptx.F16 {
		return b.op(ToHalf, b.canonical(x))
	}
	isOdd := b.op(And, b.op(Shr, x, b.word(16)), b.word(1))
	rounded := b.op(Shr, b.op(Add, b.op(Add, x, isOdd), b.word(1<<15-1)), b.word(16))
	return b.pick(b.floatCompare(x, arith.Unordered, x), b.real(to, math.NaN()), rounded)
}

func (b *builder) real(t ptx.Type, x float64) *Value {
	return b.constant(kindOf(t.Width()), int64(arith.Narrow(t, arith.Nearest, x)))
}

func (b *builder) floatCompare(x *Value, r arith.Relation, y *Value) *Value {
	if r == arith.Unordered && x.real.isNumber && y.real.isNumber {
		return b.constant(Pred, 0)
	}
	return b.emit(&Value{Op: FCompare, Kind: Pred, Relation: r}, x, y)
}

// extremum returns PTX's minimum or maximum of two floats. It computes op with the operands in both orders,
// whose results differ only for zeros and NaNs.
func (b *builder) extremum(op, mergeSigns Op, x, y *Value) *Value {
	if x.Op == Const {
		x, y = y, x
	}
	// One order is enough if y is a number that wins every tie.
	t := floatOf(x.Kind)
	if n := arith.Widen(t, uint64(y.Aux)&arith.Mask(t)); y.Op == Const && !math.IsNaN(n) && (n != 0 || math.Signbit(n) == (op == FMin)) {
		return b.op(op, x, y)
	}
	ordered := b.op(mergeSigns, b.op(op, x, y), b.op(op, y, x))
	result := b.unlessNaN(x, y, b.unlessNaN(y, x, ordered))
	if x.real.isNumber {
		result.real = deduceExtremum(op, y.real, x.real)
	} else {
		result.real = deduceExtremum(op, x.real, y.real)
	}
	return result
}

// unlessNaN is a step of extremum. It returns other if x is a NaN, and else result.
func (b *builder) unlessNaN(x, other, result *Value) *Value {
	v := b.pick(b.floatCompare(x, arith.Unordered, x), other, result)
	v.isExtremum = v.isExtremum || v != result && v.Op == Select && v.Args[2] == result
	return v
}

func (b *builder) convert(in *isa.Instr, x *Value) *Value {
	to, from := in.Type, in.From
	if from == ptx.F16 || from == ptx.BF16 {
		x, from = b.toSingle(from, x), ptx.F32
	}
	kind := kindOf(to.Width())
	switch {
	case !from.IsFloat() && !to.IsFloat():
		x = b.toWord(from, x)
		if kind == Long {
			return b.widen(x, from.IsSigned())
		}
		return b.narrow(to, x)
	case !to.IsFloat():
		return b.floatToInteger(in, from, x)
	case to == from:
		return b.canonical(x)
	case in.Rounding != arith.Nearest:
		return nil
	case to.Width() == 16 && from == ptx.F32:
		return b.fromSingle(to, x)
	case to.Width() == 16:
		return nil
	case from.IsFloat():
		return b.canonical(b.emit(&Value{Op: FResize, Kind: kind}, x))
	}
	return b.integerToFloat(b.toWord(from, x), from.IsSigned(), kind)
}

// In a float64 between wholeFrom and twice that, the lowest bit is worth exactly 1.
const wholeFrom = 1 << 52

// integerToFloat converts an integer to a float. AVX2 can convert only signed words. Any other integer is
// split into pieces that convert exactly, so that only their sum is rounded.
func (b *builder) integerToFloat(x *Value, signed bool, kind Kind) *Value {
	ofWord := func(x *Value) *Value { return b.emit(&Value{Op: IntToFloat, Kind: kind}, x) }
	long := func(n int64) *Value { return b.constant(Long, n) }
	switch {
	case x.FitsWord() && (signed || x.Lo >= 0):
		return ofWord(b.narrow(ptx.U32, x))
	case x.Kind == Word && kind == Word:
		return b.op(FMA, ofWord(b.op(Shr, x, b.word(16))), b.real(ptx.F32, 1<<16), ofWord(b.op(And, x, b.word(1<<16-1))))
	case kind == Word:
		// The bits that a float64 would drop become one sticky bit, which says whether any was set.
		const exact, dropped = 1 << 53, 1<<11 - 1
		shortened := b.op(And, b.op(Or, x, b.op(Add, b.op(And, x, long(dropped)), long(dropped))), long(^dropped))
		size := b.op(Add, x, long(exact*int64(arith.Bit(signed))))
		fits := b.compare(size, arith.Less, long(exact<<arith.Bit(signed)), asUnsigned)
		return b.emit(&Value{Op: FResize, Kind: Word}, b.integerToFloat(b.pick(fits, x, shortened), signed, Long))
	}
	x = b.widen(x, asUnsigned)
	low := b.op(Or, b.op(And, x, long(math.MaxUint32)), b.real(ptx.F64, wholeFrom))
	origin := float64(wholeFrom << 32)
	if signed {
		origin += 1 << 63
	}
	high := b.op(Xor, b.op(Shr, x, b.word(32)), b.real(ptx.F64, origin))
	return b.op(FAdd, b.op(FSub, high, b.real(ptx.F64, origin+wholeFrom)), low)
}

// wholeToLong converts a float that is a whole number of up to 64 bits.
func (b *builder) wholeToLong(x *Value) *Value {
	if x.Kind == Word {
		x = b.emit(&Value{Op: FResize, Kind: Long}, x)
	}
	high := b.emit(&Value{Op: FRound, Kind: Long}, b.op(FMul, x, b.real(ptx.F64, 1.0/(1<<32))))
	low := b.op(FMA, high, b.real(ptx.F64, -1<<32), x)
	origin := b.real(ptx.F64, 1.5*wholeFrom)
	return b.op(Add, b.op(Shl, b.op(FAdd, high, origin), b.word(32)), b.op(Sub, b.op(FAdd, low, origin), origin))
}

func (b *builder) floatToInteger(in *isa.Instr, from ptx.Type, x *Value) *Value {
	to := in.Type
	floor, ceiling := 0.0, float64(arith.Mask(to))
	if to.IsSigned() {
		floor, ceiling = -float64(arith.SignBit(to)), float64(arith.SignBit(to)-1)
	}
	resultOf := func(n float64) *Value {
		return b.constant(kindOf(to.Width()), int64(arith.Convert(to, from, in.Rounding)(arith.Narrow(from, arith.Nearest, n), 0, 0, 0)))
	}
	if in.Rounding != arith.TowardZero {
		x = b.emit(&Value{Op: FRound, Kind: x.Kind, Aux: int64(in.Rounding)}, x)
	}
	if floor == 0 && resultOf(math.NaN()).isConst(0) && !x.real.isWithin(0, math.Inf(1)) {
		x = b.op(FMax, x, b.real(from, 0)) // which also turns a NaN into 0
	}

	var v *Value
	switch fitsWord := x.real.isWithin(math.MinInt32, math.MaxInt32); {
	case to.Width() == 64 && fitsWord:
		v = b.widen(b.emit(&Value{Op: FloatToInt, Kind: Word}, x), asSigned)
	case to == ptx.U32 && !fitsWord && from == ptx.F32 && x.real.isWithin(0, math.Inf(1)):
		return b.singleToUnsigned(x)
	case to.Width() == 64 || to == ptx.U32 && !fitsWord:
		v = b.narrow(to, b.wholeToLong(b.emit(&Value{Op: FRound, Kind: x.Kind, Aux: int64(arith.TowardZero)}, x)))
	default:
		v = b.narrow(to, b.emit(&Value{Op: FloatToInt, Kind: Word}, x))
	}
	if !x.real.isWithin(floor, math.Inf(1)) {
		v = b.pick(b.floatCompare(x, arith.Less|arith.Equal, b.real(from, floor)), resultOf(floor), v)
	}
	if !x.real.isNumber || x.real.hi >= ceiling {
		v = b.pick(b.floatCompare(x, arith.Greater|arith.Equal, b.real(from, ceiling)), resultOf(ceiling), v)
	}
	return b.pick(b.floatCompare(x, arith.Unordered, x), resultOf(math.NaN()), v)
}
