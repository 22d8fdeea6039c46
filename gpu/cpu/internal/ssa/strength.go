package ssa

import (
	"math"
	"math/bits"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// reduceStrength emits v, which replaces old, with cheaper operations if it can.
func (p *splitter) reduceStrength(v, old *Value) *Value {
	if v.Kind != Word {
		return p.emit(v, v.Args...)
	}
	x, y := v.Args[0], v.Args[len(v.Args)-1]
	switch {
	case v.Op == Div && y.Op == Const && y.Aux > 2 && !isPowerOfTwo(y) && !x.isOfThreadAlone():
		return p.divideByConstant(x, y.Aux, v.Signed, old.Args[0].activeRange(), old.variesInVector)
	case v.Op == Truncate:
		return p.lowWord(x, wordsDepth)
	case x.Op == Const:
	case v.Op == Select && y.isConst(0):
		return p.masked(v.Args[1], x)
	case v.Op == Select && v.Args[1].Op == Add && v.Args[1].Args[0] == y && v.Args[1].Args[1].isConst(1):
		return p.op(Sub, y, x) // true is -1
	case v.Op == Add && isOneIfTrue(y):
		return p.op(Sub, x, y.Args[0])
	case v.Op == Add && isOneIfTrue(x):
		return p.op(Sub, y, x.Args[0])
	}
	return p.emit(v, v.Args...)
}

// masked returns x where a condition holds, and 0 elsewhere.
func (b *builder) masked(x, cond *Value) *Value {
	if x.isConst(-1) || cond.isOfThreadAlone() {
		return b.pick(cond, x, b.word(0))
	}
	return b.emit(&Value{Op: And, Kind: Word}, cond, x)
}

func isOneIfTrue(v *Value) bool {
	return v.Op == And && v.Kind == Word && v.Args[0].Kind == Pred && v.Args[1].isConst(1)
}

// divideByConstant multiplies by a reciprocal, after Granlund and Montgomery. The quotient is right
// wherever x is in the given range.
func (b *builder) divideByConstant(x *Value, divisor int64, signed bool, within facts, mayUseFloats bool) *Value {
	// Up to here, adding a half keeps a float's quotient clear of whole numbers by more than its error.
	const exactInSingles = 1 << 21
	length := bits.Len64(uint64(divisor))
	switch {
	case within.Lo < 0 && signed:
		sign := b.signedOp(Shr, asSigned, x, b.word(31))
		size := b.op(Sub, b.op(Xor, x, sign), sign)
		quotient := b.divideByConstant(size, divisor, asUnsigned, facts{Hi: max(-within.Lo, within.Hi)}, mayUseFloats)
		return b.op(Sub, b.op(Xor, quotient, sign), sign)
	case within.Lo < 0: // all 32 bits are in use, so the reciprocal has 33
		high := b.op(MulHigh, x, b.word((1<<length-divisor)<<32/divisor+1))
		return b.op(Shr, b.op(Add, high, b.op(Shr, b.op(Sub, x, high), b.word(1))), b.word(int64(length-1)))
	}
	for shift := int64(length); shift < 32; shift++ {
		reciprocal := 1<<shift/divisor + 1
		if excess := reciprocal*divisor - 1<<shift; excess*within.Hi < 1<<shift && reciprocal*within.Hi <= math.MaxUint32 {
			return b.op(Shr, b.op(Mul, x, b.word(reciprocal)), b.word(shift))
		}
	}
	if mayUseFloats && within.Hi <= exactInSingles {
		reciprocal := float64(float32(1 / float64(divisor)))
		quotient := b.op(FMA, b.emit(&Value{Op: IntToFloat, Kind: Word}, x), b.real(ptx.F32, reciprocal), b.real(ptx.F32, reciprocal/2))
		return b.emit(&Value{Op: FloatToInt, Kind: Word}, quotient)
	}
	reciprocal := int64(uint64(1)<<(31+length)/uint64(divisor)) + 1
	return b.op(Shr, b.op(MulHigh, x, b.word(reciprocal)), b.word(int64(length-1)))
}

// singleToUnsigned converts a float32 that is neither negative nor a NaN to 32 bits, with saturation.
func (b *builder) singleToUnsigned(x *Value) *Value {
	topBit := b.real(ptx.F32, 1<<31)
	isHigh := b.floatCompare(x, arith.Greater|arith.Equal, topBit)
	low := b.emit(&Value{Op: FloatToInt, Kind: Word}, b.op(FSub, x, b.pick(isHigh, topBit, b.word(0))))
	exact := b.op(Xor, low, b.pick(isHigh, b.word(math.MinInt32), b.word(0)))
	return b.pick(b.floatCompare(x, arith.Greater|arith.Equal, b.real(ptx.F32, 1<<32)), b.word(-1), exact)
}
