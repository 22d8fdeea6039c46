package host

import (
	"reflect"
	"unsafe"
)

// Slice is a Go slice as an argument. It is copied to the device if in, and back if out.
type Slice struct {
	bytes   []byte
	element reflect.Type
	length  int
	in, out bool
}

// NewSlice returns an argument that shares the memory of s.
func NewSlice[E any](s []E, in, out bool) Slice {
	element := reflect.TypeFor[E]()
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(element.Size()))
	return Slice{bytes: bytes, element: element, length: len(s), in: in, out: out}
}

func (s *Slice) overlaps(other []byte) bool {
	a := uintptr(unsafe.Pointer(unsafe.SliceData(s.bytes)))
	b := uintptr(unsafe.Pointer(unsafe.SliceData(other)))
	return max(a, b) < min(a+uintptr(len(s.bytes)), b+uintptr(len(other)))
}

// bytesOf returns a copy of a value's memory.
func bytesOf(v reflect.Value) []byte {
	copied := reflect.New(v.Type())
	copied.Elem().Set(v)
	return unsafe.Slice((*byte)(copied.UnsafePointer()), v.Type().Size())
}

// isPlain reports whether a type is made only of numbers and booleans, so that it can be copied to a device as bytes.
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
