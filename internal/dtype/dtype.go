// Package dtype defines the element types of job files, and converts their values to and from text and
// little-endian bytes.
package dtype

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/vyre-runtime/vyre/internal/half"
)

// Type is an element type, spelled as in a job file.
type Type string

// The element types.
const (
	I8   Type = "i8"
	U8   Type = "u8"
	I16  Type = "i16"
	U16  Type = "u16"
	I32  Type = "i32"
	U32  Type = "u32"
	I64  Type = "i64"
	U64  Type = "u64"
	F16  Type = "f16"
	BF16 Type = "bf16"
	F32  Type = "f32"
	F64  Type = "f64"
	Bool Type = "bool"
)

// All lists the element types.
var All = []Type{I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64, Bool}

// Valid reports whether t is one of [All].
func (t Type) Valid() bool { return slices.Contains(All, t) }

// Size returns the bytes in one element.
func (t Type) Size() int {
	switch t {
	case I16, U16, F16, BF16:
		return 2
	case I32, U32, F32:
		return 4
	case I64, U64, F64:
		return 8
	default:
		return 1
	}
}

// IsFloat reports whether t is a floating-point type.
func (t Type) IsFloat() bool { return t == F16 || t == BF16 || t == F32 || t == F64 }

// IsSigned reports whether t is a signed integer type.
func (t Type) IsSigned() bool { return t == I8 || t == I16 || t == I32 || t == I64 }

// Append adds one element, given by its bits, to data.
func (t Type) Append(data []byte, bits uint64) []byte {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], bits)
	return append(data, word[:t.Size()]...)
}

// At returns the bits of element i of data.
func (t Type) At(data []byte, i int) uint64 {
	var word [8]byte
	size := t.Size()
	copy(word[:], data[i*size:(i+1)*size])
	return binary.LittleEndian.Uint64(word[:])
}

// IsFinite reports whether an element is neither infinite nor NaN.
func (t Type) IsFinite(bits uint64) bool {
	if !t.IsFloat() {
		return true
	}
	f := t.float(bits)
	return !math.IsInf(f, 0) && !math.IsNaN(f)
}

// AppendText adds an element's value to text. A float reads back as the same
// bits, and always has a point or an exponent.
func (t Type) AppendText(text []byte, bits uint64) []byte {
	switch {
	case t == Bool:
		return strconv.AppendBool(text, bits != 0)
	case t.IsSigned():
		spare := 64 - 8*t.Size()
		return strconv.AppendInt(text, int64(bits<<spare)>>spare, 10)
	case !t.IsFloat():
		return strconv.AppendUint(text, bits, 10)
	}
	// The 16-bit floats print exactly, since few readers can round to them.
	f, precision := t.float(bits), 64
	if t == F32 {
		precision = 32
	}
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(text, f, 'e', -1, precision)
	}
	text = strconv.AppendFloat(text, f, 'f', -1, precision)
	if f == math.Trunc(f) {
		text = append(text, ".0"...)
	}
	return text
}

func (t Type) float(bits uint64) float64 {
	switch t {
	case F16:
		return half.Float16.Value(uint16(bits))
	case BF16:
		return half.BFloat16.Value(uint16(bits))
	case F32:
		return float64(math.Float32frombits(uint32(bits)))
	default:
		return math.Float64frombits(bits)
	}
}

// ParseFloat returns the bits of the value of float type t that is nearest to text. It reports false if text is
// not a number, or is finite but beyond t's range.
func (t Type) ParseFloat(text string) (bits uint64, ok bool) {
	if t == F32 {
		f, err := strconv.ParseFloat(text, 32)
		return uint64(math.Float32bits(float32(f))), err == nil
	}
	f, err := strconv.ParseFloat(text, 64)
	switch t {
	case F16:
		bits = uint64(half.Float16.Round(f))
	case BF16:
		bits = uint64(half.BFloat16.Round(f))
	default:
		bits = math.Float64bits(f)
	}
	overflows := !t.IsFinite(bits) && F64.IsFinite(math.Float64bits(f))
	return bits, err == nil && !overflows
}

// ParseInt returns the bits of text, in Go's syntax, as integer type t. It reports false if text is not an
// integer, or is beyond t's range.
func (t Type) ParseInt(text string) (bits uint64, ok bool) {
	width := 8 * t.Size()
	if t.IsSigned() {
		n, err := strconv.ParseInt(text, 0, width)
		return uint64(n), err == nil
	}
	if text == "-0" {
		return 0, true
	}
	if len(text) > 1 && text[0] == '+' {
		text = text[1:]
	}
	n, err := strconv.ParseUint(text, 0, width)
	return n, err == nil
}

// Range describes the finite values of a numeric type, as "-128 to 127".
func (t Type) Range() string {
	ones := uint64(math.MaxUint64) >> (64 - 8*t.Size())
	least, most := uint64(0), ones
	switch {
	case t.IsSigned():
		least, most = ones>>1+1, ones>>1
	case t.IsFloat():
		infinity, _ := t.ParseFloat("inf")
		most = infinity - 1
		least = most | (ones>>1 + 1)
	}
	return string(t.AppendText(nil, least)) + " to " + string(t.AppendText(nil, most))
}
