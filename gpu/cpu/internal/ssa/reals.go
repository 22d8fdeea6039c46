package ssa

import (
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
)

// realRange bounds a value that is read as a float of its own width, in every lane. It makes
// tests for NaN needless, and gives a range to an index that is computed in floats.
type realRange struct {
	// The bounds hold only if isNumber, which means that the value is never a NaN.
	isNumber bool
	lo, hi   float64
}

// largestTracked is the largest magnitude for which arithmetic is tracked. Even its square does not overflow.
const largestTracked = 1e18

func (r realRange) isModest() bool { return r.isWithin(-largestTracked, largestTracked) }

func (r realRange) isWithin(lo, hi float64) bool { return r.isNumber && r.lo >= lo && r.hi <= hi }

// rounded returns a range that holds some exact results, however they are rounded or flushed.
func rounded(results ...float64) realRange {
	const relative, tiny = 0x1p-21, 0x1p-120
	lo := slices.Min(results)
	hi := slices.Max(results)
	wider := realRange{true, lo - math.Abs(lo)*relative - tiny, hi + math.Abs(hi)*relative + tiny}
	if lo >= 0 {
		wider.lo = max(wider.lo, 0)
	}
	return wider
}

func (r realRange) times(s realRange) realRange {
	return rounded(r.lo*s.lo, r.lo*s.hi, r.hi*s.lo, r.hi*s.hi)
}

func deduceReal(v *Value) realRange {
	switch {
	case v.Op == Const && v.Kind != Pred:
		t := floatOf(v.Kind)
		n := arith.Widen(t, uint64(v.Aux)&arith.Mask(t))
		return realRange{!math.IsNaN(n), n, n}
	case v.Op == IntToFloat:
		return rounded(float64(v.Args[0].Lo), float64(v.Args[0].Hi))
	case v.Op == Select:
		x, y := v.Args[1].real, v.Args[2].real
		return realRange{x.isNumber && y.isNumber, min(x.lo, y.lo), max(x.hi, y.hi)}
	case v.Op == FMin || v.Op == FMax:
		return deduceExtremum(v.Op, v.Args[0].real, v.Args[1].real)
	case !v.IsFloat() && !isSingleFlush(v) || slices.ContainsFunc(v.Args, func(arg *Value) bool { return !arg.real.isModest() }):
		return realRange{}
	}
	x, y := v.Args[0].real, v.Args[len(v.Args)-1].real
	switch v.Op {
	case Flush, FResize:
		return rounded(x.lo, x.hi)
	case FRound:
		return realRange{true, math.Floor(x.lo), math.Ceil(x.hi)}
	case FAdd:
		return rounded(x.lo+y.lo, x.hi+y.hi)
	case FSub:
		return rounded(x.lo-y.hi, x.hi-y.lo)
	case FMul:
		return x.times(y)
	case FMA:
		product := x.times(v.Args[1].real)
		return rounded(product.lo+y.lo, product.hi+y.hi)
	case FDiv:
		if y.lo >= 1/largestTracked {
			return x.times(rounded(1/y.hi, 1/y.lo))
		}
	case FSqrt:
		if x.lo >= 0 {
			return rounded(math.Sqrt(x.lo), math.Sqrt(x.hi))
		}
	}
	return realRange{}
}

// deduceExtremum returns the range of FMin or FMax. Their result is y if x is a NaN.
func deduceExtremum(op Op, x, y realRange) realRange {
	if !x.isNumber {
		x = realRange{true, math.Inf(-1), math.Inf(1)}
		if op == FMin {
			return realRange{y.isNumber, x.lo, y.hi}
		}
		return realRange{y.isNumber, y.lo, x.hi}
	}
	if op == FMin {
		return realRange{y.isNumber, min(x.lo, y.lo), min(x.hi, y.hi)}
	}
	return realRange{y.isNumber, max(x.lo, y.lo), max(x.hi, y.hi)}
}
