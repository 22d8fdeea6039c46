// Package ir builds kernels without Go source, for programs that generate them.
//
// The calls on a [Builder], and on the values it returns, record what each thread will do, in the order in
// which they are made. Operations have Go's semantics: integers wrap, and a bad index, a zero divisor or a
// negative shift is a trap. A trap is reported at the line of the call that recorded the operation.
//
// No call fails or panics. [Builder.Build] returns the first mistake, with the
// line that made it.
package ir

import "github.com/vyre-runtime/vyre/engine/internal/tree"

// Kernel is a finished kernel. It is immutable, and safe for concurrent use.
type Kernel tree.Opaque

// Type is the type of a value or of a buffer's elements.
type Type uint8

// The types. Go's int is Int64, and its uint is Uint64.
const (
	Bool    = Type(tree.Bool)
	Int8    = Type(tree.I8)
	Uint8   = Type(tree.U8)
	Int16   = Type(tree.I16)
	Uint16  = Type(tree.U16)
	Int32   = Type(tree.I32)
	Uint32  = Type(tree.U32)
	Int64   = Type(tree.I64)
	Uint64  = Type(tree.U64)
	Float32 = Type(tree.F32)
	Float64 = Type(tree.F64)
	// Float16 is IEEE half precision, and BFloat16 the upper half of a Float32.
	Float16  = Type(tree.F16)
	BFloat16 = Type(tree.BF16)
)

// String returns the type's name in Go.
func (t Type) String() string { return tree.Type(t).String() }

// Size returns the bytes that a value takes in memory.
func (t Type) Size() int { return int(tree.Type(t).Size()) }

// Axis is one of the three axes of a grid or a block.
type Axis uint8

// The axes.
const (
	X Axis = iota
	Y
	Z
)
