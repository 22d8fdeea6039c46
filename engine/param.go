package engine

import (
	"reflect"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
	"github.com/vyre-runtime/vyre/engine/ir"
)

// ParamKind says what a parameter takes.
type ParamKind uint8

// The kinds of parameter.
const (
	// Scalar takes one value, which can be an array or a struct.
	Scalar ParamKind = iota + 1
	// Buffer takes a slice.
	Buffer
	// Raw is a parameter of external PTX, which does not say whether it
	// takes a value or a bare address.
	Raw
)

// Param describes one parameter of a kernel.
type Param struct {
	Name string
	Kind ParamKind
	// Type is the type of the value or of the buffer's elements, and 0 for an array or a struct. For a Raw
	// parameter it only distinguishes floats from integers, and is 0 for untyped bits.
	Type ir.Type
	// Size is the size in bytes of the value, or of one of the buffer's elements.
	Size int
	// Written means that the kernel may write to memory through the parameter.
	Written bool

	aggregate *tree.MemoryType // of an array or a struct
}

func (p Param) element() *tree.MemoryType {
	return tree.Param{Type: tree.Type(p.Type), Aggregate: p.aggregate}.Element()
}

// TypeName describes the type of the value, or of the buffer's elements, without the names of types and fields:
// "float32", or "struct{int8; [2]float32}".
func (p Param) TypeName() string { return p.element().String() }

// Accepts reports whether a Go type has the kernel's own layout for the value,
// or for the buffer's elements. Names do not matter, and a 16-bit float takes
// its bits in a uint16. A Raw parameter accepts any type of its size.
func (p Param) Accepts(t reflect.Type) bool {
	switch {
	case t == nil || int(t.Size()) != p.Size:
		return false
	case p.Kind == Raw:
		return true
	case p.aggregate == nil && p.Type != 0 && scalarKinds[t.Kind()] == tree.Type(p.Type):
		return true // This runs on every dispatch, so it must not allocate.
	}
	return matches(t, p.element())
}

var scalarKinds = [reflect.UnsafePointer + 1]tree.Type{
	reflect.Bool: tree.Bool, reflect.Float32: tree.F32, reflect.Float64: tree.F64,
	reflect.Int8: tree.I8, reflect.Int16: tree.I16, reflect.Int32: tree.I32, reflect.Int64: tree.I64, reflect.Int: tree.I64,
	reflect.Uint8: tree.U8, reflect.Uint16: tree.U16, reflect.Uint32: tree.U32, reflect.Uint64: tree.U64,
	reflect.Uint: tree.U64, reflect.Uintptr: tree.U64,
}

// halfNames identifies package kernel's two 16-bit float types, so that one is not accepted for the other.
var halfNames = map[string]tree.Type{"kernel.Float16": tree.F16, "kernel.BFloat16": tree.BF16}

// matches reports whether the Go type t has the memory layout s.
func matches(t reflect.Type, s *tree.MemoryType) bool {
	named, isHalf := halfNames[t.String()]
	switch {
	case int64(t.Size()) != s.Size:
		return false
	case isHalf:
		return named == s.Type
	case s.Type.IsHalf():
		return t.Kind() == reflect.Uint16
	case t.Kind() == reflect.Complex64 || t.Kind() == reflect.Complex128:
		if len(s.Fields) != 2 {
			return false
		}
		part := s.Fields[0].Type
		return part.IsFloat() && !part.IsHalf() && s.Fields[1].Type == part
	case t.Kind() == reflect.Array:
		return s.Element != nil && int64(t.Len()) == s.Count && matches(t.Elem(), s.Element)
	case t.Kind() != reflect.Struct:
		return s.Type != tree.Void && scalarKinds[t.Kind()] == s.Type
	case s.Type != tree.Void || s.Element != nil || t.NumField() != len(s.Fields):
		return false
	}
	for i, field := range s.Fields {
		if f := t.Field(i); int64(f.Offset) != s.Offsets[i] || !matches(f.Type, field) {
			return false
		}
	}
	return true
}
