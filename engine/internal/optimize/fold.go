package optimize

import (
	"math"
	"math/bits"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// fold computes an operation of type t on the constants v. from is the type of the first operand. It declines
// where the device's answer could differ: for a NaN, or a result that Go leaves undefined.
func fold(op tree.Op, t, from tree.Type, v [3]uint64) (result uint64, ok bool) {
	switch {
	case op == tree.Select:
		return v[2-v[0]], true
	case op == tree.DotProduct:
		return 0, false
	case op == tree.Bitcast:
		result, ok = v[0], true
	case op == tree.Convert:
		result, ok = foldConversion(t, from, v[0])
	case op.IsComparison():
		return foldComparison(op, from, v[0], v[1]), true
	case t.IsFloat():
		return foldFloat(op, t, t.FloatValue(v[0]), t.FloatValue(v[1]))
	case t == tree.Bool && op == tree.Not:
		return v[0] ^ 1, true
	default:
		result, ok = foldInteger(op, t, v[0], v[1])
	}
	return t.Wrap(result), ok
}

func foldConversion(to, from tree.Type, v uint64) (uint64, bool) {
	x := from.FloatValue(v)
	switch {
	case from.IsInteger() && to.IsInteger():
		return v, true
	case from.IsFloat() && to.IsFloat():
		return to.FloatBits(x), !math.IsNaN(x)
	case from.IsFloat():
		whole := valueRange{int64(x), int64(x)}
		return uint64(whole.lo), math.Abs(x) < 1<<62 && whole.within(rangeOfType(to)) && (x > -1 || to.IsSigned())
	case from.IsSigned():
		return integerToFloat(to, int64(v)), true
	default:
		return integerToFloat(to, v), true
	}
}

func integerToFloat[T int64 | uint64](to tree.Type, v T) uint64 {
	if to == tree.F32 {
		return to.FloatBits(float64(float32(v)))
	}
	return to.FloatBits(float64(v))
}

func foldComparison(op tree.Op, t tree.Type, x, y uint64) uint64 {
	var holds bool
	switch {
	case t.IsFloat():
		holds = compare(op, t.FloatValue(x), t.FloatValue(y))
	case t.IsSigned():
		holds = compare(op, int64(x), int64(y))
	default:
		holds = compare(op, x, y)
	}
	if holds {
		return 1
	}
	return 0
}

func compare[T int64 | uint64 | float64](op tree.Op, x, y T) bool {
	switch op {
	case tree.Eq:
		return x == y
	case tree.Ne:
		return x != y
	case tree.Lt:
		return x < y
	case tree.Le:
		return x <= y
	default:
		return false
	}
}

var floatFunctions = map[tree.Op]func(float64) float64{
	tree.Abs: math.Abs, tree.Sqrt: math.Sqrt, tree.Floor: math.Floor, tree.Ceil: math.Ceil, tree.Trunc: math.Trunc,
	tree.RoundEven: math.RoundToEven, tree.Neg: func(x float64) float64 { return -x },
}

// foldFloat works in float64, which has over twice the precision of the other
// types, so that rounding twice does no harm.
func foldFloat(op tree.Op, t tree.Type, x, y float64) (uint64, bool) {
	result, ok := arithmetic(op, x, y)
	if f := floatFunctions[op]; f != nil {
		result, ok = f(x), true
	}
	return t.FloatBits(result), ok && !math.IsNaN(result)
}

func arithmetic[T int64 | uint64 | float64](op tree.Op, x, y T) (T, bool) {
	switch op {
	case tree.Add:
		return x + y, true
	case tree.Sub:
		return x - y, true
	case tree.Mul, tree.MulWide:
		return x * y, true
	case tree.Div:
		return x / y, true
	case tree.Min:
		return min(x, y), true
	case tree.Max:
		return max(x, y), true
	default:
		return 0, false
	}
}

func foldInteger(op tree.Op, t tree.Type, x, y uint64) (uint64, bool) {
	switch spare := 64 - 8*t.Size(); {
	case (op == tree.Div || op == tree.Rem) && y == 0:
		return 0, false
	case op == tree.MulHigh:
		high, _ := bits.Mul64(x<<spare, y)
		return high, true
	case op == tree.OnesCount:
		return uint64(bits.OnesCount64(x)), true
	case op == tree.LeadingZeros:
		return uint64(int64(bits.LeadingZeros64(x)) - spare), true
	case op == tree.Reverse:
		return bits.Reverse64(x) >> spare, true
	case t.IsSigned():
		return integerArithmetic(op, int64(x), int64(y))
	default:
		return integerArithmetic(op, x, y)
	}
}

func integerArithmetic[T int64 | uint64](op tree.Op, x, y T) (uint64, bool) {
	switch op {
	case tree.Rem:
		return uint64(x % y), true
	case tree.And:
		return uint64(x & y), true
	case tree.Or:
		return uint64(x | y), true
	case tree.Xor:
		return uint64(x ^ y), true
	case tree.Shl:
		return uint64(x << uint64(y)), true
	case tree.Shr:
		return uint64(x >> uint64(y)), true
	case tree.Neg:
		return uint64(-x), true
	case tree.Not:
		return uint64(^x), true
	default:
		result, ok := arithmetic(op, x, y)
		return uint64(result), ok
	}
}
