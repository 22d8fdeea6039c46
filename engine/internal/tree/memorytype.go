package tree

import (
	"slices"
	"strconv"
	"strings"
)

// MemoryType describes a scalar, an array or a struct in memory. The layout is Go's on a 64-bit machine, so that a
// host's slice can be copied byte for byte.
type MemoryType struct {
	// Type is set for a scalar. It is Void for an array or a struct.
	Type Type
	// An array has Count elements of type Element.
	Element *MemoryType
	Count   int64
	// A struct has Fields, at Offsets.
	Fields  []*MemoryType
	Offsets []int64

	Size, Align int64
}

// hugeSize is the value at which sizes saturate. It exceeds every limit on a kernel, and is small enough to
// multiply without overflow.
const hugeSize = 1 << 30

// ScalarOf returns the memory type of one scalar.
func ScalarOf(t Type) *MemoryType {
	return &MemoryType{Type: t, Size: t.Size(), Align: max(t.Size(), 1)}
}

// ArrayOf returns the memory type of [count]element.
func ArrayOf(element *MemoryType, count int64) *MemoryType {
	return &MemoryType{Element: element, Count: count, Size: min(element.Size*min(count, hugeSize), hugeSize), Align: element.Align}
}

// StructOf returns the memory type of a struct with these fields.
func StructOf(fields ...*MemoryType) *MemoryType {
	s := &MemoryType{Fields: fields, Align: 1}
	for i, field := range fields {
		s.Offsets = append(s.Offsets, roundUp(s.Size, field.Align))
		s.Size = s.Offsets[i] + field.Size
		s.Align = max(s.Align, field.Align)
	}
	if s.Size > 0 && fields[len(fields)-1].Size == 0 {
		s.Size++ // Go keeps the address of an empty last field inside the struct
	}
	s.Size = min(roundUp(s.Size, s.Align), hugeSize)
	return s
}

// String writes the type as Go would, without names: "struct{int8; [2]float32}".
func (s *MemoryType) String() string {
	switch {
	case s.Type != Void:
		return s.Type.String()
	case s.Element != nil:
		return "[" + strconv.FormatInt(s.Count, 10) + "]" + s.Element.String()
	}
	fields := make([]string, len(s.Fields))
	for i, field := range s.Fields {
		fields[i] = field.String()
	}
	return "struct{" + strings.Join(fields, "; ") + "}"
}

// isPlain reports whether s holds numbers and bools alone.
func (s *MemoryType) isPlain() bool {
	switch {
	case s.Type != Void:
		return s.Type.IsScalar()
	case s.Element != nil:
		return s.Element.isPlain()
	default:
		return !slices.ContainsFunc(s.Fields, func(field *MemoryType) bool { return !field.isPlain() })
	}
}

func (s *MemoryType) eachScalar(at int64, visit func(t Type, offset int64)) {
	switch {
	case s.Size == 0:
	case s.Type != Void:
		visit(s.Type, at)
	case s.Element != nil:
		for i := range s.Count {
			s.Element.eachScalar(at+i*s.Element.Size, visit)
		}
	default:
		for i, field := range s.Fields {
			field.eachScalar(at+s.Offsets[i], visit)
		}
	}
}
