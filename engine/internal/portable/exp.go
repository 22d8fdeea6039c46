package portable

import "math"

// clamp limits x to the range from low to high. A NaN stays a NaN.
func clamp[F Float](x, low, high F) F {
	if x < low {
		x = low
	}
	if x > high {
		x = high
	}
	return x
}

// nearestExponent rounds a small x to the nearest whole number, with ties to even. It also returns that number
// as an integer, plus exponentOffset. In float32 an addition leaves that integer in the bits of the sum, which
// is cheaper than two conversions.
func nearestExponent[F Float](x F) (whole F, offset int32) {
	if single[F]() {
		rounder := math.Float32frombits(uint32(exponentOffset[F]()))
		sum := float32(x) + rounder
		whole, offset = F(sum-rounder), int32(math.Float32bits(sum))
	} else {
		whole = roundEven(x)
		offset = int32(whole)
	}
	return whole, offset
}

// exponentOffset is 0 for float64. For float32 it is the bits of 1.5 * 2**23, whose last
// place is worth 1, plus twice the bias of an exponent.
func exponentOffset[F Float]() (offset int32) {
	if single[F]() {
		offset = 0x4b400000 + 2*127
	}
	return offset
}

// scaleOnePlus returns (1 + m) * 2**k, given k plus exponentOffset. It multiplies by 2**k in two steps, since
// 2**k itself may be out of range.
func scaleOnePlus[F Float](m F, offset int32) (scaled F) {
	if single[F]() {
		half := uint32(offset) << 22 & (0xff << 23)
		first := F(math.Float32frombits(half))
		second := F(math.Float32frombits(uint32(offset)<<23 - half))
		scaled = fma(m, first, first) * second
	} else {
		scaled = scale(1+m, offset)
	}
	return scaled
}

// expParts returns the small m for which exp(x) = 2**k * (1 + m), and k plus exponentOffset.
func expParts[F Float](x F) (F, int32) {
	k, offset := nearestExponent(F(x * math.Log2E)) //nolint:unconvert // it forbids fusing
	high, low := ln2Pieces[F]()
	r := fma(-k, low, fma(-k, high, x))
	return fma(r*r, expTail(r), r), offset
}

// scaledExp returns exp(x) * 2**n, for a small n.
func scaledExp[F Float](x F, n int32) F {
	limit := pick[F](110, 760)
	m, offset := expParts(clamp(x, -limit, limit))
	return scaleOnePlus(m, offset+n)
}

// Exp returns e**x.
func Exp[F Float](x F) F { return scaledExp(x, 0) }

// Exp2 returns 2**x.
func Exp2[F Float](x F) F {
	limit := pick[F](160, 1100)
	within := clamp(x, -limit, limit)
	k, offset := nearestExponent(within)
	r := (within - k) * math.Ln2
	return scaleOnePlus(fma(r*r, expTail(r), r), offset)
}

// Expm1 returns e**x - 1, which it keeps accurate near 0.
func Expm1[F Float](x F) F {
	if abs(x) < 0x1p-60 {
		return x
	}
	m, offset := expParts(clamp(x, -60, pick[F](89, 710)))
	half := powerOfTwo[F](offset - exponentOffset[F]() - 1)
	return 2 * fma(half, m, half-0.5)
}

// halfExp returns exp(x) / 2. In float64 it overflows with exp(x), as Go's Sinh and Cosh do.
func halfExp[F Float](x F) (half F) {
	if single[F]() {
		half = scaledExp(x, -1)
	} else {
		half = Exp(x) * 0.5
	}
	return half
}

// Sinh returns the hyperbolic sine of x.
func Sinh[F Float](x F) F {
	if abs(x) < 1 {
		return fma(x*x*sinhTail(x*x), x, x)
	}
	half := halfExp(abs(x))
	return Copysign(half-0.25/half, x)
}

// Cosh returns the hyperbolic cosine of x.
func Cosh[F Float](x F) F {
	half := halfExp(abs(x))
	return half + 0.25/half
}

// Tanh returns the hyperbolic tangent of x.
func Tanh[F Float](x F) F {
	a := abs(x)
	if a < 0.625 {
		return Copysign(fma(a*a*tanhTail(a*a), a, a), x)
	}
	return Copysign(1-2/(Exp(2*a)+1), x)
}

// logParts returns e and log(m), where x = m * 2**e and m is near 1. If x has no finite logarithm, the second
// result is log(x) itself: an infinity or a NaN.
func logParts[F Float](x F) (F, F) {
	m, e := split(x, math.Sqrt2/2)
	f := m - 1
	log := fma(f*f, logTail(f), f)
	switch {
	case x > 0 && isFinite(x):
	case x == 0:
		log = -infinity[F]()
	case x < 0:
		log = nan[F]()
	default:
		log = x
	}
	return F(e), log
}

// Log returns the natural logarithm of x.
func Log[F Float](x F) F {
	e, log := logParts(x)
	high, low := ln2Pieces[F]()
	return fma(e, high, fma(e, low, log))
}

// Log2 returns the binary logarithm of x.
func Log2[F Float](x F) F {
	e, log := logParts(x)
	return fma(log, math.Log2E, e)
}

// Log10 returns the decimal logarithm of x.
func Log10[F Float](x F) F { return Log(x) * math.Log10E }

// Log1p returns the logarithm of 1 + x, which it keeps accurate near 0.
func Log1p[F Float](x F) F {
	sum := 1 + x
	log := Log(sum)
	if isFinite(log) {
		log += (x - (sum - 1)) / sum // corrects for the rounding of the sum
	}
	return Copysign(log, x)
}

// logOfSum returns log(1 + small), or log(2x) for an x so large that small may overflow.
func logOfSum[F Float](x, small F) F {
	var offset F
	if x > pick[F](0x1p28, 0x1p60) {
		small, offset = x, math.Ln2
	}
	return Log1p(small) + offset
}

// Asinh returns the inverse hyperbolic sine of x.
func Asinh[F Float](x F) F {
	a := abs(x)
	return Copysign(logOfSum(a, a+a*a/(1+sqrt(fma(a, a, 1)))), x)
}

// Acosh returns the inverse hyperbolic cosine of x.
func Acosh[F Float](x F) F {
	if x < 1 {
		return nan[F]()
	}
	t := x - 1
	return logOfSum(x, t+sqrt(fma(t, t, 2*t)))
}

// Atanh returns the inverse hyperbolic tangent of x.
func Atanh[F Float](x F) F {
	a := abs(x)
	return Copysign(0.5*Log1p(2*a/(1-a)), x)
}

// Pow returns x**y. For float32 it works in float64.
func Pow[F Float](x, y F) F {
	switch {
	case y == 2: // The commonest case. With a constant y, it compiles to one instruction.
		return x * x
	case y == 0 || x == 1 || x == -1 && IsInf(y, 0):
		return 1
	case x != x || y != y || x < 0 && isFinite(x) && y != trunc(y):
		return nan[F]()
	}
	a, power := abs(x), F(1)
	switch {
	case a == 1:
	case !isOrdinary(a) || abs(y) >= 0x1p63:
		power = 0
		if (a > 1) == (y > 0) {
			power = infinity[F]()
		}
	default:
		if single[F]() {
			power = F(Exp(float64(y) * Log(float64(a))))
		} else {
			power = F(ordinaryPow(float64(a), float64(y)))
		}
	}
	if y == trunc(y) && y/2 != trunc(y/2) {
		power = Copysign(power, x)
	}
	return power
}

// ordinaryPow returns a**y for a finite, positive a. It handles the whole part of y by repeated squaring. That
// is exact for small integers, and for a large y its error grows like that of Go's Pow.
func ordinaryPow(a, y float64) float64 {
	whole := trunc(abs(y))
	if abs(y)-whole > 0.5 {
		whole++
	}
	product, exponent := 1.0, 0
	if abs(y) == 0.5 {
		product = sqrt(a)
	} else if abs(y) != whole {
		product = Exp((abs(y) - whole) * Log(a))
	}
	m, e := split(a, 0.5)
	for n := uint64(whole); n > 0; n /= 2 {
		if n%2 == 1 {
			product, exponent = product*m, exponent+int(e)
		}
		m, e = m*m, max(-1<<20, min(2*e, 1<<20))
		if m < 0.5 {
			m, e = 2*m, e-1
		}
	}
	if y < 0 {
		product, exponent = 1/product, -exponent
	}
	return Ldexp(product, exponent)
}

// exactTens are the powers of ten that a float64 holds exactly.
var exactTens = [...]float64{
	1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

// tenStrides holds every 23rd power of ten, since exactTens has 23 elements. Element 14 is 1.
var tenStrides = [...]float64{
	1e-322, 1e-299, 1e-276, 1e-253, 1e-230, 1e-207, 1e-184, 1e-161, 1e-138, 1e-115, 1e-92, 1e-69, 1e-46, 1e-23,
	1, 1e23, 1e46, 1e69, 1e92, 1e115, 1e138, 1e161, 1e184, 1e207, 1e230, 1e253, 1e276, 1e299,
}

// Pow10 returns 10**n.
func Pow10[F Float](n int) F {
	within := int32(max(-330, min(n, 310)))
	stride, rest := tenStrides[within/23+14], within%23
	if rest < 0 {
		return F(stride / exactTens[-rest])
	}
	return F(stride * exactTens[rest])
}

// tailOfErf returns erfc(a) for an a that is not negative.
func tailOfErf[F Float](a F) F {
	x := clamp(a, 0, 27.5)
	square := F(x * x) //nolint:unconvert // it forbids fusing
	t := (x - 4) / (x + 4)
	t += fma(-t, x, fma(-4, t+1, x)) / (x + 4) // corrects for the rounding of that division
	scaled := (1 + erfcTail(t)) / fma(2, x, 1)
	return Exp(-square) * fma(fma(-x, x, square), scaled, scaled)
}

// Erf returns the error function of x.
func Erf[F Float](x F) F {
	if abs(x) < 1 {
		return Copysign(fma(erfTail(x*x), x, x), x)
	}
	return Copysign(1-tailOfErf(abs(x)), x)
}

// Erfc returns 1 - Erf(x), which it keeps accurate for a large x.
func Erfc[F Float](x F) F {
	tail := tailOfErf(abs(x))
	if x < 0 {
		tail = 2 - tail
	}
	return tail
}
