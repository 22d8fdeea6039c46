package arith

import (
	"math"
	"math/bits"

	"github.com/vyre-runtime/vyre/internal/ptx"
)

// Popc counts the ones in a.
func Popc(ptx.Type) Func {
	return func(a, _, _, _ uint64) uint64 { return uint64(bits.OnesCount64(a)) }
}

// Clz counts the leading zeros in a.
func Clz(t ptx.Type) Func {
	return func(a, _, _, _ uint64) uint64 { return uint64(t.Width() - bits.Len64(a)) }
}

// Brev reverses the bits of a.
func Brev(t ptx.Type) Func {
	return func(a, _, _, _ uint64) uint64 { return bits.Reverse64(a) >> (64 - t.Width()) }
}

// Bfe extracts c bits of a, from bit b.
func Bfe(t ptx.Type) Func {
	return func(a, b, c, _ uint64) uint64 {
		position, length := b&0xff, c&0xff
		if length == 0 {
			return 0
		}
		field := Shr(t)(a, position, 0, 0) & (1<<length - 1)
		if t.IsSigned() && field>>(length-1) != 0 {
			field |= math.MaxUint64 << length
		}
		return field & Mask(t)
	}
}

// Bfi puts d bits of a into b, from bit c.
func Bfi(t ptx.Type) Func {
	return func(a, b, c, d uint64) uint64 {
		field := (uint64(1)<<(d&0xff) - 1) << (c & 0xff) & Mask(t)
		return b&^field | a<<(c&0xff)&field
	}
}

// Permute picks four of the eight bytes of b:a by the nibbles of c. The top bit
// of a nibble spreads the byte's sign.
func Permute(a, b, c, _ uint64) uint64 {
	var result uint64
	for i := range 4 {
		selector := c >> (4 * i)
		picked := (b<<32 | a) >> (selector & 7 * 8) & 0xff
		if selector&8 != 0 {
			picked = picked >> 7 * 0xff
		}
		result |= picked << (8 * i)
	}
	return result
}

// Fns finds the c-th set bit of a, counting from bit b. It counts up if c is positive, and down if c is
// negative.
func Fns(a, b, c, _ uint64) uint64 {
	left, step := int64(int32(c)), int64(1)
	if left < 0 {
		left, step = -left, -1
	}
	if left == 0 && a>>b&1 == 1 {
		return b
	}
	for at := int64(b); left > 0 && at >= 0 && at < 32; at += step {
		left -= int64(a >> at & 1)
		if left == 0 {
			return uint64(at)
		}
	}
	return math.MaxUint32
}
