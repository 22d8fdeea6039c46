package host

import (
	"reflect"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/engine"
)

// takesFields reports whether a Go kernel has a struct of slices, and so a parameter for each field.
func takesFields(params []engine.Param) bool {
	return slices.ContainsFunc(params, func(p engine.Param) bool { return p.Kind != engine.Raw && strings.ContainsAny(p.Name, ".[") })
}

// flatten replaces each struct or array that holds buffers or slices with its fields or elements, to
// match the kernel's parameters.
func (k *Kernel) flatten(args []any) []any {
	if !k.takesFields {
		return args
	}
	parts := make([]any, 0, len(k.params))
	for _, arg := range args {
		parts = appendParts(parts, arg, maxFlattenDepth)
	}
	return parts
}

// maxFlattenDepth bounds the nesting of an argument. No kernel's parameter is nested this deeply.
const maxFlattenDepth = 64

func appendParts(parts []any, arg any, depth int) []any {
	v := reflect.ValueOf(arg)
	if depth == 0 || !v.IsValid() || !hasParts(v.Type()) {
		return append(parts, arg)
	}
	// Reading an unexported field needs its address, and only a copy is addressable.
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	count, part := copied.Len, copied.Index
	if v.Kind() == reflect.Struct {
		count, part = copied.NumField, copied.Field
	}
	for i := range count() {
		if t := part(i).Type(); t.Size() > 0 {
			parts = appendParts(parts, reflect.NewAt(t, part(i).Addr().UnsafePointer()).Elem().Interface(), depth-1)
		}
	}
	return parts
}

func hasParts(t reflect.Type) bool {
	holdsArgument := func(part reflect.Type) bool {
		return !isPlain(part) || part == reflect.TypeFor[Placeholder]() || hasParts(part)
	}
	switch {
	case t == reflect.TypeFor[Slice]() || t == reflect.TypeFor[Placeholder]():
	case t.Kind() == reflect.Array:
		return holdsArgument(t.Elem())
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			if holdsArgument(field.Type) {
				return true
			}
		}
	}
	return false
}
