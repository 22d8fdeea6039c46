package vyre

import (
	"reflect"
	"unsafe"
)

// Slice is a Go slice as an argument of a dispatch, made by [In], [Out] or
// [InOut]. It may be empty. Nothing else may change it during the dispatch, and
// two slices may overlap only if neither is copied back.
//
// For a Go or IR kernel its elements have the parameter's type, or one that is
// laid out like it. For PTX they can be of any type that holds no pointer.
type Slice struct {
	bytes   []byte
	element reflect.Type
	length  int
	in, out bool
}

// In is a slice that the kernel reads. It is refused for a parameter that a Go
// or IR kernel writes; whatever PTX writes to it is dropped.
func In[E any](s []E) Slice { return newSlice(s, true, false) }

// Out is a slice that the kernel fills. The kernel finds zeros there, and the
// whole slice is overwritten when the dispatch succeeds.
func Out[E any](s []E) Slice { return newSlice(s, false, true) }

// InOut is a slice that the kernel reads and changes. The changes appear when
// the dispatch succeeds.
func InOut[E any](s []E) Slice { return newSlice(s, true, true) }

func newSlice[E any](s []E, in, out bool) Slice {
	element := reflect.TypeFor[E]()
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(element.Size()))
	return Slice{bytes: bytes, element: element, length: len(s), in: in, out: out}
}

func (s *Slice) overlaps(other []byte) bool {
	a, b := uintptr(unsafe.Pointer(unsafe.SliceData(s.bytes))), uintptr(unsafe.Pointer(unsafe.SliceData(other)))
	return max(a, b) < min(a+uintptr(len(s.bytes)), b+uintptr(len(other)))
}

// bytesOf returns a copy of a value's memory.
func bytesOf(v reflect.Value) []byte {
	copied := reflect.New(v.Type())
	copied.Elem().Set(v)
	return unsafe.Slice((*byte)(copied.UnsafePointer()), v.Type().Size())
}

// isPlain reports whether a type's bytes are all that there is to its values.
func isPlain(t reflect.Type) bool {
	switch kind := t.Kind(); kind {
	case reflect.Array:
		return isPlain(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() { // t.Fields would allocate in every call, whatever the kind.
			if !isPlain(t.Field(i).Type) {
				return false
			}
		}
		return true
	default:
		return kind >= reflect.Bool && kind <= reflect.Complex128
	}
}
