// Package arith is PTX's arithmetic on one thread's values, in portable Go. It is the reference: whatever the
// JIT does must give these bits.
//
// Every value is passed zero-extended in a uint64.
package arith

import (
	"math"
	"math/big"

	"github.com/vyre-runtime/vyre/internal/half"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// Func computes one result from up to four operands.
type Func func(a, b, c, d uint64) uint64

// Rounding is the direction in which an inexact result moves.
type Rounding uint8

// The IEEE 754 rounding directions.
const (
	Nearest Rounding = iota
	TowardZero
	Down
	Up
)

func f32(a uint64) float32 { return math.Float32frombits(uint32(a)) }
func f64(a uint64) float64 { return math.Float64frombits(a) }
func bits32(x float32) uint64 {
	if x != x {
		return NaN(ptx.F32)
	}
	return uint64(math.Float32bits(x))
}

func bits64(x float64) uint64 { return Narrow(ptx.F64, Nearest, x) }

// Widen returns the value of a float of type t, which is always exact.
func Widen(t ptx.Type, a uint64) float64 {
	switch t {
	case ptx.F16:
		return half.Float16.Value(uint16(a))
	case ptx.BF16:
		return half.BFloat16.Value(uint16(a))
	case ptx.F32:
		return float64(f32(a))
	}
	return f64(a)
}

// NaN returns the only NaN that arithmetic on t gives, whatever its operands. It has the bits that a GPU gives.
func NaN(t ptx.Type) uint64 {
	if t == ptx.F64 {
		return 0xfff8 << 48
	}
	return Mask(t) >> 1
}

// Narrow rounds x to a float of type t.
func Narrow(t ptx.Type, r Rounding, x float64) uint64 {
	var nearest uint64
	switch {
	case x != x:
		return NaN(t)
	case t == ptx.F64:
		return math.Float64bits(x)
	case t == ptx.F32:
		nearest = bits32(float32(x))
	case t == ptx.F16:
		nearest = uint64(half.Float16.Round(x))
	default:
		nearest = uint64(half.BFloat16.Round(x))
	}
	if r == Nearest {
		return nearest
	}
	return redirect(t, r, nearest, sign(x-Widen(t, nearest)))
}

// redirect turns a result that was rounded to nearest into one rounded by r,
// given the sign of the exact result minus the nearest one.
func redirect(t ptx.Type, r Rounding, nearest uint64, excess int) uint64 {
	negative := nearest&SignBit(t) != 0
	up := r == Up || r == TowardZero && negative
	if r == Nearest || excess == 0 || up != (excess > 0) {
		return nearest
	}
	// Adjacent floats of one sign have adjacent bits.
	if up != negative {
		return nearest + 1
	}
	return nearest - 1
}

func sign(x float64) int {
	switch {
	case x > 0:
		return 1
	case x < 0:
		return -1
	}
	return 0
}

// toOdd records an inexact result in its last bit, which makes a second
// rounding to a narrower type as good as a single one.
func toOdd(x float64, excess int) float64 {
	if excess == 0 || math.Float64bits(x)&1 == 1 {
		return x
	}
	return math.Nextafter(x, math.Inf(excess))
}

// oddSum returns x + y, rounded to odd: see toOdd. It finds the error with Knuth's two-sum.
func oddSum(r Rounding, x, y float64) float64 {
	sum := x + y
	if sum == 0 && r == Down {
		return -(-x - y) // an exact zero is negative, unless both terms are +0
	}
	yPart := sum - x
	return toOdd(sum, sign((x-(sum-yPart))+(y-yPart)))
}

func finite(xs ...float64) bool {
	for _, x := range xs {
		if math.IsInf(x, 0) || x != x {
			return false
		}
	}
	return true
}

// exactSign returns the sign of x*y + z - w with no rounding at all.
func exactSign(x, y, z, w float64) int {
	const spansEveryDouble = 4400
	sum := new(big.Float).SetPrec(spansEveryDouble)
	sum.Mul(big.NewFloat(x), big.NewFloat(y)).Add(sum, big.NewFloat(z))
	return sum.Cmp(big.NewFloat(w))
}

// FMA returns a*b + c with one rounding.
func FMA(t ptx.Type, r Rounding) Func {
	if t != ptx.F64 {
		return func(a, b, c, _ uint64) uint64 {
			product := float64(Widen(t, a) * Widen(t, b)) // exact
			return Narrow(t, r, oddSum(r, product, Widen(t, c)))
		}
	}
	return func(a, b, c, _ uint64) uint64 {
		x, y, z := f64(a), f64(b), f64(c)
		nearest := math.FMA(x, y, z)
		if r == Nearest || !finite(x, y, z) {
			return bits64(nearest)
		}
		excess := exactSign(x, y, z, nearest)
		if nearest == 0 && excess == 0 && r == Down {
			nearest = -math.FMA(-x, y, -z)
		}
		return redirect(t, r, math.Float64bits(nearest), excess)
	}
}

// FloatAdd returns a + b.
func FloatAdd(t ptx.Type, r Rounding) Func {
	switch {
	case t == ptx.F32 && r == Nearest:
		return func(a, b, _, _ uint64) uint64 { return bits32(f32(a) + f32(b)) }
	case t == ptx.F64 && r == Nearest:
		return func(a, b, _, _ uint64) uint64 { return bits64(f64(a) + f64(b)) }
	}
	fma, one := FMA(t, r), Narrow(t, Nearest, 1)
	return func(a, b, _, _ uint64) uint64 { return fma(a, one, b, 0) }
}

// FloatSub returns a - b.
func FloatSub(t ptx.Type, r Rounding) Func {
	add, signBit := FloatAdd(t, r), SignBit(t)
	return func(a, b, _, _ uint64) uint64 { return add(a, b^signBit, 0, 0) }
}

// FloatMul returns a * b.
func FloatMul(t ptx.Type, r Rounding) Func {
	switch {
	case t == ptx.F32 && r == Nearest:
		return func(a, b, _, _ uint64) uint64 { return bits32(f32(a) * f32(b)) }
	case t != ptx.F64:
		return func(a, b, _, _ uint64) uint64 { return Narrow(t, r, Widen(t, a)*Widen(t, b)) }
	}
	return func(a, b, _, _ uint64) uint64 {
		x, y := f64(a), f64(b)
		if r == Nearest || !finite(x, y) {
			return bits64(x * y)
		}
		return redirect(t, r, math.Float64bits(x*y), exactSign(x, y, 0, x*y))
	}
}

// FloatDiv returns a / b.
func FloatDiv(t ptx.Type, r Rounding) Func {
	return func(a, b, _, _ uint64) uint64 {
		x, y := Widen(t, a), Widen(t, b)
		nearest := Narrow(t, Nearest, x/y)
		if r == Nearest || !finite(x, y) || y == 0 {
			return nearest
		}
		return redirect(t, r, nearest, -exactSign(Widen(t, nearest), y, 0, x)*sign(y))
	}
}

// Sqrt returns the square root of a.
func Sqrt(t ptx.Type, r Rounding) Func {
	return func(a, _, _, _ uint64) uint64 {
		x := Widen(t, a)
		nearest := Narrow(t, Nearest, math.Sqrt(x))
		root := Widen(t, nearest)
		if r == Nearest || !finite(root) {
			return nearest
		}
		return redirect(t, r, nearest, -exactSign(root, root, 0, x))
	}
}

// FloatMin returns the lesser operand. It counts -0 as less than +0. If one operand is a NaN,
// it returns the other.
func FloatMin(t ptx.Type) Func {
	return extremum(t, func(x, y float64) float64 { return min(x, y) })
}

// FloatMax is the counterpart of FloatMin.
func FloatMax(t ptx.Type) Func {
	return extremum(t, func(x, y float64) float64 { return max(x, y) })
}

func extremum(t ptx.Type, pick func(x, y float64) float64) Func {
	return func(a, b, _, _ uint64) uint64 {
		x, y := Widen(t, a), Widen(t, b)
		switch {
		case x != x:
			x = y
		case y != y:
			y = x
		}
		return Narrow(t, Nearest, pick(x, y))
	}
}

// Flush turns a subnormal into a zero of the same sign.
func Flush(t ptx.Type) Func {
	exponent := Narrow(t, Nearest, math.Inf(1))
	signBit := SignBit(t)
	return func(a, _, _, _ uint64) uint64 {
		if a&exponent == 0 {
			return a & signBit
		}
		return a
	}
}

// Real applies f in double precision and rounds its result to t.
func Real(t ptx.Type, f func(float64) float64) Func {
	return func(a, _, _, _ uint64) uint64 { return Narrow(t, Nearest, f(Widen(t, a))) }
}

// Whole rounds x to an integer.
func (r Rounding) Whole(x float64) float64 {
	switch r {
	case TowardZero:
		return math.Trunc(x)
	case Down:
		return math.Floor(x)
	case Up:
		return math.Ceil(x)
	}
	return math.RoundToEven(x)
}
