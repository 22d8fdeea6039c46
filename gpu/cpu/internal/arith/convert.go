package arith

import (
	"math"
	"math/bits"

	"github.com/vyre-runtime/vyre/internal/ptx"
)

// Convert changes a value's type. A conversion between integers wraps, and one from a float to an integer
// saturates.
func Convert(to, from ptx.Type, r Rounding) Func {
	switch {
	case to.IsFloat() && from.IsFloat():
		return func(a, _, _, _ uint64) uint64 { return Narrow(to, r, Widen(from, a)) }
	case to.IsFloat():
		return func(a, _, _, _ uint64) uint64 { return integerToFloat(to, r, Extend(from, a), from.IsSigned()) }
	case from.IsFloat():
		return floatToInteger(to, from, r)
	}
	mask, k := Mask(to), bias(from)
	return func(a, _, _, _ uint64) uint64 { return ((a ^ k) - k) & mask }
}

func integerToFloat(to ptx.Type, r Rounding, n uint64, signed bool) uint64 {
	scale := 1.0
	if signed && int64(n) < 0 {
		n, scale = -n, -1
	}
	const doubleDigits = 53
	spare := max(bits.Len64(n)-doubleDigits, 0)
	kept, lost := n>>spare, n&(1<<spare-1)
	scale *= float64(uint64(1) << spare)
	if to != ptx.F64 {
		return Narrow(to, r, float64(kept|Bit(lost != 0))*scale)
	}
	var away bool
	if r == Nearest {
		away = 2*lost+kept&1 > 1<<spare
	} else {
		away = lost != 0 && (r == Up && scale > 0 || r == Down && scale < 0)
	}
	return math.Float64bits(float64(kept+Bit(away)) * scale)
}

func floatToInteger(to, from ptx.Type, r Rounding) Func {
	least, most := bias(to), Mask(to)^bias(to)
	floor, ceiling := -float64(least), float64(most)
	var ofNaN uint64
	if from == ptx.F64 || to.Width() == 64 {
		ofNaN = SignBit(to)
	}
	return func(a, _, _, _ uint64) uint64 {
		switch x := r.Whole(Widen(from, a)); {
		case x != x:
			return ofNaN
		case x <= floor:
			return least
		case x >= ceiling:
			return most
		case x < 0:
			return uint64(int64(x)) & Mask(to)
		default:
			return uint64(x)
		}
	}
}

// Clamp changes an integer's type, saturating.
func Clamp(to, from ptx.Type) Func {
	least := -int64(bias(to))
	most := Mask(to) ^ bias(to)
	return func(a, _, _, _ uint64) uint64 {
		if n := int64(Extend(from, a)); from.IsSigned() && n < 0 {
			return uint64(max(n, least)) & Mask(to)
		}
		return min(a, most)
	}
}
