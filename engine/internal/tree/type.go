package tree

import (
	"math"

	"github.com/vyre-runtime/vyre/internal/half"
)

// Type is the type of a value. Arrays and slices exist only in front ends,
// which take them apart into addresses and lengths.
type Type uint8

// The types. Their numbers are part of the canonical form.
const (
	Void Type = iota
	Bool
	I8
	U8
	I16
	U16
	I32
	U32
	I64
	U64
	F32
	F64
	F16
	BF16
	// Global is an address in a buffer.
	Global Type = iota + 32
	// Shared is an address in the block's memory.
	Shared
	// Local is an address in the thread's own memory.
	Local
)

var typeNames = map[Type]string{
	Bool: "bool", I8: "int8", U8: "uint8", I16: "int16", U16: "uint16",
	I32: "int32", U32: "uint32", I64: "int64", U64: "uint64", F32: "float32", F64: "float64",
	F16: "float16", BF16: "bfloat16",
	Global: "buffer address", Shared: "shared address", Local: "local address",
}

func (t Type) String() string {
	if name, known := typeNames[t]; known {
		return name
	}
	return "no type"
}

// IsScalar reports whether t is a number or a bool.
func (t Type) IsScalar() bool { return t >= Bool && t <= BF16 }

// IsInteger reports whether t is a signed or an unsigned integer.
func (t Type) IsInteger() bool { return t >= I8 && t <= U64 }

// IsSigned reports whether t is a signed integer.
func (t Type) IsSigned() bool { return t == I8 || t == I16 || t == I32 || t == I64 }

// IsFloat reports whether t is a floating-point type.
func (t Type) IsFloat() bool { return t >= F32 && t <= BF16 }

// IsHalf reports whether t is a 16-bit float.
func (t Type) IsHalf() bool { return t == F16 || t == BF16 }

// IsNumber reports whether t is an integer or a float.
func (t Type) IsNumber() bool { return t.IsInteger() || t.IsFloat() }

// IsAddress reports whether t points into memory.
func (t Type) IsAddress() bool { return t >= Global && t <= Local }

// Size returns the bytes of a scalar, and 0 for any other type.
func (t Type) Size() int64 {
	switch t {
	case Bool, I8, U8:
		return 1
	case I16, U16, F16, BF16:
		return 2
	case I32, U32, F32:
		return 4
	case I64, U64, F64:
		return 8
	default:
		return 0
	}
}

var halfFormats = map[Type]half.Format{F16: half.Float16, BF16: half.BFloat16}

// FloatBits returns the bits of v, rounded to the float type t.
func (t Type) FloatBits(v float64) uint64 {
	switch {
	case t.IsHalf():
		return uint64(halfFormats[t].Round(v))
	case t == F32:
		return uint64(math.Float32bits(float32(v)))
	default:
		return math.Float64bits(v)
	}
}

// FloatValue is the inverse of [Type.FloatBits].
func (t Type) FloatValue(bits uint64) float64 {
	switch {
	case t.IsHalf():
		return halfFormats[t].Value(uint16(bits))
	case t == F32:
		return float64(math.Float32frombits(uint32(bits)))
	default:
		return math.Float64frombits(bits)
	}
}

// Wrap truncates bits to the width of t, and returns them as a constant is stored: sign-extended to 64 bits if
// t is signed, and zero-extended otherwise.
func (t Type) Wrap(bits uint64) uint64 {
	spare := 64 - 8*t.Size()
	if t.IsSigned() {
		return uint64(int64(bits<<spare) >> spare)
	}
	return bits << spare >> spare
}
