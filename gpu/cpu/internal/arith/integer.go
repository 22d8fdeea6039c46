package arith

import (
	"math/bits"

	"github.com/vyre-runtime/vyre/internal/ptx"
)

// Mask has a one for each bit of t.
func Mask(t ptx.Type) uint64 { return 1<<t.Width() - 1 }

// SignBit is the top bit of t.
func SignBit(t ptx.Type) uint64 { return Mask(t)>>1 + 1 }

// Extend widens a to 64 bits by its type's signedness.
func Extend(t ptx.Type, a uint64) uint64 {
	if t.IsSigned() {
		return (a ^ SignBit(t)) - SignBit(t)
	}
	return a
}

// Bit is 1 for true.
func Bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// bias returns the mask that, by exclusive or, makes values of t compare like unsigned integers.
func bias(t ptx.Type) uint64 {
	if t.IsSigned() {
		return SignBit(t)
	}
	return 0
}

// Add returns a + b, wrapping.
func Add(t ptx.Type) Func {
	mask := Mask(t)
	return func(a, b, _, _ uint64) uint64 { return (a + b) & mask }
}

// Sub returns a - b, wrapping.
func Sub(t ptx.Type) Func {
	mask := Mask(t)
	return func(a, b, _, _ uint64) uint64 { return (a - b) & mask }
}

// Mul returns the low half of a * b.
func Mul(t ptx.Type) Func {
	mask := Mask(t)
	return func(a, b, _, _ uint64) uint64 { return a * b & mask }
}

// MulHigh returns the high half of a * b.
func MulHigh(t ptx.Type) Func {
	return func(a, b, _, _ uint64) uint64 {
		if t.Width() < 64 {
			return Extend(t, a) * Extend(t, b) >> t.Width() & Mask(t)
		}
		high, _ := bits.Mul64(a, b)
		if t.IsSigned() {
			high -= a>>63*b + b>>63*a
		}
		return high
	}
}

// Div returns a / b. PTX leaves a zero divisor to the machine: here it gives
// all ones.
func Div(t ptx.Type) Func {
	return func(a, b, _, _ uint64) uint64 {
		switch {
		case b == 0:
			return Mask(t)
		case t.IsSigned():
			return uint64(int64(Extend(t, a))/int64(Extend(t, b))) & Mask(t)
		}
		return a / b
	}
}

// Rem returns the remainder of Div, which for a zero divisor is a.
func Rem(t ptx.Type) Func {
	div := Div(t)
	return func(a, b, _, _ uint64) uint64 { return (a - div(a, b, 0, 0)*b) & Mask(t) }
}

// Min returns the lesser integer.
func Min(t ptx.Type) Func {
	k := bias(t)
	return func(a, b, _, _ uint64) uint64 { return min(a^k, b^k) ^ k }
}

// Max returns the greater integer.
func Max(t ptx.Type) Func {
	k := bias(t)
	return func(a, b, _, _ uint64) uint64 { return max(a^k, b^k) ^ k }
}

// Shl shifts left. An amount past the width gives zero.
func Shl(t ptx.Type) Func {
	mask := Mask(t)
	return func(a, b, _, _ uint64) uint64 { return a << b & mask }
}

// Shr shifts right. An amount past the width gives zero, or all ones for a negative number.
func Shr(t ptx.Type) Func {
	if !t.IsSigned() {
		return func(a, b, _, _ uint64) uint64 { return a >> b }
	}
	return func(a, b, _, _ uint64) uint64 { return uint64(int64(Extend(t, a))>>b) & Mask(t) }
}

// Relation is the set of outcomes for which a comparison holds.
type Relation uint8

// The outcomes of comparing two values.
const (
	Less Relation = 1 << iota
	Equal
	Greater
	Unordered
)

// Swapped returns the relation that holds with the operands exchanged.
func (r Relation) Swapped() Relation { return r&(Equal|Unordered) | r&Less<<2 | r&Greater>>2 }

// Compare returns 1 if a and b stand in relation r.
func Compare(t ptx.Type, r Relation) Func {
	if t.IsFloat() {
		return func(a, b, _, _ uint64) uint64 { return Bit(r&outcome(Widen(t, a), Widen(t, b)) != 0) }
	}
	k := bias(t)
	return func(a, b, _, _ uint64) uint64 { return Bit(r&outcome(a^k, b^k) != 0) }
}

func outcome[T uint64 | float64](a, b T) Relation {
	switch {
	case a < b:
		return Less
	case a > b:
		return Greater
	case a == b:
		return Equal
	}
	return Unordered
}
