package gofront

import (
	"fmt"
	"go/token"
	"go/types"
)

// require refuses a type whose values the compiler cannot hold.
func (c *compiler) require(s *goType, pos token.Pos) *goType {
	refused := s.unsupported
	if refused == nil && s.kind != arrayKind && s.elem != nil {
		refused = s.element().unsupported
	}
	switch {
	case refused != nil:
		what := describeType(refused)
		if refused != s.source {
			what += ", within " + describeType(s.source) + ","
		}
		c.unsupported(pos, what, adviceOn(refused))
	case s.parts > maxParts:
		c.refuse(pos, fmt.Sprintf("%s has more than %d fields, pointers and slices", describeType(s.source), maxParts), "keep numbers and indexes in arrays instead")
	}
	return s
}

func adviceOn(t types.Type) string {
	switch t.Underlying().(type) {
	case *types.Interface:
		return "use a concrete type, or a type parameter"
	case *types.Map:
		return "use an array, or pass a slice as a parameter"
	default:
		return "use numbers, bools, and arrays, structs and slices of them"
	}
}

func describeType(t types.Type) string {
	what := "a value"
	switch under := t.Underlying().(type) {
	case *types.Map:
		what = "a map"
	case *types.Chan:
		what = "a channel"
	case *types.Interface:
		what = "an interface"
	case *types.Signature:
		what = "a function"
	case *types.Struct:
		what = "a struct"
	case *types.Array:
		what = "an array"
	case *types.Slice:
		what = "a slice"
	case *types.Pointer:
		what = "a pointer"
	case *types.Basic:
		switch {
		case under.Kind() == types.Invalid:
			return "a value from a package whose source is not available"
		case under.Info()&types.IsString != 0:
			return "a string"
		case under.Info()&types.IsComplex != 0:
			what = "a complex number"
		}
	}
	return what + " of type " + brief(types.TypeString(t, (*types.Package).Name))
}
