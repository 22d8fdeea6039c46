package portable

import "math"

// The kernel compiler replaces the functions of this file with instructions.

// Float is either precision.
type Float interface{ float32 | float64 }

// single reports whether F is float32. An if on it is decided at compile time.
func single[F Float]() bool { return F(1<<24)+F(1) == 1<<24 }

func pick[F Float](ifSingle float32, ifDouble float64) F {
	if single[F]() {
		return F(ifSingle)
	}
	return F(ifDouble)
}

func abs[F Float](x F) F       { return F(math.Abs(float64(x))) }
func sqrt[F Float](x F) F      { return F(math.Sqrt(float64(x))) }
func trunc[F Float](x F) F     { return F(math.Trunc(float64(x))) }
func roundEven[F Float](x F) F { return F(math.RoundToEven(float64(x))) }

func fma[F Float](x, y, z F) F {
	if single[F]() {
		return F(FMA32(float32(x), float32(y), float32(z)))
	}
	return F(math.FMA(float64(x), float64(y), float64(z)))
}

// FMA32 returns x*y + z, rounded once. An inexact float64 sum is first rounded to odd, so that the rounding to
// float32 cannot mistake it for a tie.
func FMA32(x, y, z float32) float32 {
	product := float64(x) * float64(y)
	addend := float64(z)
	sum := product + addend
	seen := sum - product
	lost := (product - (sum - seen)) + (addend - seen)
	if bits := math.Float64bits(sum); math.Abs(lost) > 0 && bits&1 == 0 {
		sum = math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
	}
	return float32(sum)
}
