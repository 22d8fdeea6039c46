package portable

import "math"

func infinity[F Float]() F {
	return pick[F](math.Float32frombits(0xff<<23), math.Float64frombits(0x7ff<<52))
}

func nan[F Float]() F {
	return pick[F](math.Float32frombits(0x1ff<<22), math.Float64frombits(0xfff<<51|1))
}

func isFinite[F Float](x F) bool { return abs(x) < infinity[F]() }

// isOrdinary reports whether x is finite and not zero.
func isOrdinary[F Float](x F) bool { return x != 0 && isFinite(x) }

// Inf returns an infinity, which is negative if sign is.
func Inf[F Float](sign int) F { return Copysign(infinity[F](), F(sign)) }

// NaN returns a value that is not a number.
func NaN[F Float]() F { return nan[F]() }

// IsNaN reports whether x is not a number.
func IsNaN[F Float](x F) bool { return x != x }

// IsInf reports whether x is an infinity: one of that sign, unless sign is 0.
func IsInf[F Float](x F, sign int) bool {
	return sign >= 0 && x == infinity[F]() || sign <= 0 && x == -infinity[F]()
}

// Signbit reports whether x is negative, or a negative zero.
func Signbit[F Float](x F) (negative bool) {
	if single[F]() {
		negative = int32(math.Float32bits(float32(x))) < 0
	} else {
		negative = int64(math.Float64bits(float64(x))) < 0
	}
	return negative
}

// Copysign returns the magnitude of x with the sign of y.
func Copysign[F Float](x, y F) F {
	return pick[F](
		math.Float32frombits(math.Float32bits(float32(abs(x)))|math.Float32bits(float32(y))&(1<<31)),
		math.Float64frombits(math.Float64bits(float64(abs(x)))|math.Float64bits(float64(y))&(1<<63)))
}

// powerOfTwo returns 2**n, where n is in the exponent range of normal numbers.
func powerOfTwo[F Float](n int32) F {
	return pick[F](math.Float32frombits(uint32(n+127)<<23), math.Float64frombits(uint64(n+1023)<<52))
}

// scale returns x * 2**n, for an x near 1. n can be up to twice the exponent range.
func scale[F Float](x F, n int32) F { return x * powerOfTwo[F](n>>1) * powerOfTwo[F](n-n>>1) }

// split returns the m in [from, 2*from) and the e for which x = m * 2**e. x has to be positive and finite.
func split[F Float](x, from F) (m F, e int32) {
	if x < pick[F](0x1p-126, 0x1p-1022) {
		x, e = x*0x1p60, -60
	}
	if single[F]() {
		word := math.Float32bits(float32(x))
		shift := int32(word-math.Float32bits(float32(from))) >> 23
		m = F(math.Float32frombits(word - uint32(shift)<<23))
		e = e + shift
	} else {
		word := math.Float64bits(float64(x))
		shift := int64(word-math.Float64bits(float64(from))) >> 52
		m = F(math.Float64frombits(word - uint64(shift)<<52))
		e = e + int32(shift)
	}
	return m, e
}

// Frexp returns the fraction in [½, 1) and the exponent of x.
func Frexp[F Float](x F) (F, int) {
	if !isOrdinary(x) {
		return x, 0
	}
	m, e := split(abs(x), 0.5)
	return Copysign(m, x), int(e)
}

// Ldexp returns x * 2**n.
func Ldexp[F Float](x F, n int) F {
	m, e := Frexp(x)
	limit := 1100
	if single[F]() {
		limit = 160
	}
	return scale(m, int32(max(-limit, min(max(-4096, min(n, 4096))+e, limit))))
}

// Ilogb returns the binary exponent of x.
func Ilogb[F Float](x F) int {
	switch _, e := split(abs(x), 1); {
	case x == 0:
		return math.MinInt32
	case isFinite(x):
		return int(e)
	default:
		return math.MaxInt32
	}
}

// Logb returns the binary exponent of x.
func Logb[F Float](x F) F {
	switch _, e := split(abs(x), 1); {
	case x == 0:
		return -infinity[F]()
	case isFinite(x):
		return F(e)
	default:
		return abs(x)
	}
}

// Modf returns the whole and the fractional part of x.
func Modf[F Float](x F) (F, F) { return trunc(x), Copysign(x-trunc(x), x) }

// Round rounds ties away from zero.
func Round[F Float](x F) F {
	whole := trunc(x)
	if abs(x-whole) >= 0.5 {
		whole += Copysign(1, x)
	}
	return whole
}

// Min prefers an infinity to a NaN, unlike the built-in min.
func Min[F Float](x, y F) F {
	least := min(x, y)
	if x == -infinity[F]() || y == -infinity[F]() {
		least = -infinity[F]()
	}
	return least
}

// Max prefers an infinity to a NaN, unlike the built-in max.
func Max[F Float](x, y F) F { return -Min(-x, -y) }

// Dim returns x - y, or 0 if that is negative.
func Dim[F Float](x, y F) F { return max(x-y, 0) }

// Nextafter returns the neighbour of x that is towards y.
func Nextafter[F Float](x, y F) F {
	step := int32(1)
	switch {
	case x != x || y != y:
		return nan[F]()
	case x == y:
		return x
	case x == 0:
		x = Copysign(0, y)
	case (x < y) != (x > 0):
		step = -1
	}
	return pick[F](math.Float32frombits(math.Float32bits(float32(x))+uint32(step)), math.Float64frombits(math.Float64bits(float64(x))+uint64(step)))
}

// Mod returns the remainder of x / y that has the sign of x. It is exact: each
// iteration takes off a multiple of y whose factor is small enough to be a float.
func Mod[F Float](x, y F) F {
	if y == 0 || y != y || !isFinite(x) {
		return nan[F]()
	}
	rest, factor := abs(x), pick[F](0x1p20, 0x1p50)
	for rest >= abs(y) {
		unit := abs(y)
		for rest > unit*factor {
			unit *= factor
		}
		rest = fma(-trunc(rest/unit), unit, rest)
		if rest < 0 {
			rest += unit
		}
	}
	return Copysign(rest, x)
}

// Remainder returns x minus the nearest multiple of y, with ties to the even multiple.
func Remainder[F Float](x, y F) F {
	unit := abs(y)
	rest := Mod(abs(x), 2*unit)
	if 2*rest > unit {
		rest -= unit
		if 2*rest >= unit {
			rest -= unit
		}
	}
	return rest * Copysign(1, x)
}

// Hypot returns the length of (x, y), with no needless overflow.
func Hypot[F Float](x, y F) F {
	long := max(abs(x), abs(y))
	short := min(abs(x), abs(y))
	switch ratio := short / long; {
	case IsInf(x, 0) || IsInf(y, 0):
		return infinity[F]()
	case long == 0:
		return 0
	default:
		return long * sqrt(1+F(ratio*ratio)) //nolint:unconvert // it forbids fusing
	}
}

// Cbrt returns the cube root of x. It refines a polynomial estimate with one step of Newton's method.
func Cbrt[F Float](x F) F {
	if !isOrdinary(x) {
		return x
	}
	m, e := split(abs(x), math.Sqrt2/2)
	third := int32(uint32(e+1200)/3) - 400
	root := roughCbrt(m)
	cube := m * powerOfTwo[F](e-3*third)
	switch e - 3*third {
	case 1:
		root *= 1.2599210498948732
	case 2:
		root *= 1.5874010519681994
	}
	square := root * root
	return Copysign((root-fma(square, root, -cube)/(3*square))*powerOfTwo[F](third), x)
}
