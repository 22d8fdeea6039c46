package frontier

import (
	"math"
	"math/bits"
)

// checkedSum is a sum of bytes that records whether it has overflowed 64 bits.
type checkedSum struct {
	bytes    uint64
	overflow bool
}

func (t checkedSum) plusTimes(n, factor uint64) checkedSum {
	high, low := bits.Mul64(n, factor)
	sum, carry := bits.Add64(t.bytes, low, 0)
	return checkedSum{sum, t.overflow || high != 0 || carry != 0}
}

func (t checkedSum) plus(n uint64) checkedSum { return t.plusTimes(n, 1) }

func (t checkedSum) within(limit uint64) bool { return !t.overflow && t.bytes <= limit }

// basisPoints is the scale of this package's ratios: 10,000 stands for 1.
const basisPoints = 10000

// ratio returns a/b in basis points, rounded down.
func ratio(a, b uint64) uint64 {
	high, low := bits.Mul64(a, basisPoints)
	switch {
	case a == 0:
		return 0
	case high >= b:
		return math.MaxUint64
	}
	quotient, _ := bits.Div64(high, low, b)
	return quotient
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

func clampToUnit(x float64) float64 {
	if !isFinite(x) {
		return 0
	}
	return min(max(x, 0), 1)
}

// saturateUint32 truncates a number that is not negative to 32 bits, saturating.
func saturateUint32(x float64) uint32 { return uint32(min(x, math.MaxUint32)) }
