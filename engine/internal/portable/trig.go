package portable

import (
	"math"
	"math/bits"
)

// quarterTurns reduces an angle a, which is not negative. It returns a small r and a k for which a = r + k*π/2,
// apart from whole turns.
func quarterTurns[F Float](a F) (F, int32) {
	if a > pick[F](0x1p16, 0x1p30) && isFinite(a) {
		r, k := hugeQuarterTurns(float64(a))
		return F(r), k
	}
	k := roundEven(a * (2 / math.Pi))
	high, middle, low := halfPiPieces[F]()
	return fma(-k, low, fma(-k, middle, fma(-k, high, a))), int32(k)
}

// hugeQuarterTurns is quarterTurns for a large angle, by Payne-Hanek reduction. It multiplies the 53 bits of a
// by 192 bits of 2/π. The earlier bits of 2/π would add only whole turns, and the later ones too little to
// matter.
func hugeQuarterTurns(a float64) (float64, int32) {
	word := math.Float64bits(a)
	digits := word&(1<<52-1) | 1<<52
	first := uint32(word>>52) - 1075 - 2 + 64
	at, shift := min(first/64, 16), first%64
	w0 := twoOverPi[at]
	w1 := twoOverPi[at+1]
	w2 := twoOverPi[at+2]
	w3 := twoOverPi[at+3]
	fromLast, _ := bits.Mul64(digits, w2<<shift|w3>>(64-shift))
	fromMiddle, middle := bits.Mul64(digits, w1<<shift|w2>>(64-shift))
	low, carry := bits.Add64(middle, fromLast, 0)
	high := digits*(w0<<shift|w1>>(64-shift)) + fromMiddle + carry

	// The top two bits count quarter turns, and the rest is a signed fraction of one.
	const unit = math.Pi / 2 * 0x1p-64
	upper, lower := int64(high<<2|low>>62), low<<2
	rest := float64(upper&0x7ff) + float64(lower)*0x1p-64
	if upper>>11 == -1 {
		upper, rest = 0, float64(upper)+float64(lower)*0x1p-64
	}
	return fma(float64(upper&^0x7ff), unit, rest*unit), int32((high + 1<<61) >> 62)
}

// Sincos returns the sine and the cosine of x.
func Sincos[F Float](x F) (F, F) {
	r, k := quarterTurns(abs(x))
	square := r * r
	sin := fma(square*sinTail(square), r, r)
	cos := fma(square, cosTail(square), 1)
	if k&1 != 0 {
		sin, cos = cos, -sin
	}
	if k&2 != 0 {
		sin, cos = -sin, -cos
	}
	return sin * Copysign(1, x), cos
}

// Sin returns the sine of x.
func Sin[F Float](x F) F {
	sin, _ := Sincos(x)
	return sin
}

// Cos returns the cosine of x.
func Cos[F Float](x F) F {
	_, cos := Sincos(x)
	return cos
}

// Tan returns the tangent of x.
func Tan[F Float](x F) F {
	sin, cos := Sincos(x)
	return sin / cos
}

// angle returns the angle of the point (run, rise), in the first quadrant.
func angle[F Float](rise, run F) F {
	steep := rise > run
	if steep {
		rise, run = run, rise
	}
	slope := rise / run
	if rise == run {
		slope = 1
		if rise == 0 {
			slope = 0
		}
	}
	result := fma(slope*slope*atanTail(slope*slope), slope, slope)
	if steep {
		result = math.Pi/2 - result
	}
	return result
}

// Atan returns the inverse tangent of x.
func Atan[F Float](x F) F { return Copysign(angle(abs(x), 1), x) }

// Atan2 returns the angle of the point (x, y).
func Atan2[F Float](y, x F) F {
	result := angle(abs(y), abs(x))
	if Signbit(x) {
		result = math.Pi - result
	}
	return Copysign(result, y)
}

// otherLeg returns sqrt(1 - x²). In float64 it rounds the square, so that Asin and Acos match Go's near 1.
func otherLeg[F Float](x F) F {
	return sqrt(pick[F](float32(fma(-x, x, 1)), float64(1-F(x*x)))) //nolint:unconvert // it forbids fusing
}

// Asin returns the inverse sine of x.
func Asin[F Float](x F) F { return Copysign(angle(abs(x), otherLeg(x)), x) }

// Acos returns the inverse cosine of x.
func Acos[F Float](x F) (result F) {
	if single[F]() {
		result = Atan2(otherLeg(x), x)
	} else {
		result = math.Pi/2 - Asin(x)
	}
	return result
}
