package host

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/engine/ir"
)

// kernelTypes maps a reflect.Kind to the kernel's type. A kernel's int has 64 bits, so on a 32-bit host
// Go's int has no entry.
var kernelTypes = func() (types [reflect.UnsafePointer + 1]ir.Type) {
	types = [...]ir.Type{
		reflect.Bool: ir.Bool, reflect.Float32: ir.Float32, reflect.Float64: ir.Float64,
		reflect.Int8: ir.Int8, reflect.Int16: ir.Int16, reflect.Int32: ir.Int32, reflect.Int64: ir.Int64,
		reflect.Uint8: ir.Uint8, reflect.Uint16: ir.Uint16, reflect.Uint32: ir.Uint32, reflect.Uint64: ir.Uint64,
		reflect.UnsafePointer: 0,
	}
	if strconv.IntSize == 64 {
		types[reflect.Int], types[reflect.Uint], types[reflect.Uintptr] = ir.Int64, ir.Uint64, ir.Uint64
	}
	return types
}()

// typeOf returns the kernel's type for a Go type, or 0.
func typeOf(t reflect.Type) ir.Type { return kernelTypes[t.Kind()] }

func isFloat(t ir.Type) bool { return t == ir.Float32 || t == ir.Float64 }

// typeName names a type for an error message. A named number type is shown as its underlying type, since
// that is what the checks compare.
func typeName(t reflect.Type) string {
	if typeOf(t) != 0 {
		return t.Kind().String()
	}
	return t.String()
}

func valueName(t reflect.Type) string { return "a scalar " + typeName(t) }

// describeAccepted says what a parameter accepts.
func describeAccepted(p engine.Param) string {
	switch {
	case p.Kind == engine.Buffer:
		return "a slice of " + p.TypeName()
	case p.Kind == engine.Scalar && p.Type == 0:
		return "a value of " + p.TypeName()
	case p.Kind == engine.Scalar || isFloat(p.Type):
		return "a scalar " + p.Type.String()
	case p.Type != 0 && p.Size == pointerBytes:
		return "a slice or a 64-bit integer"
	case p.Type != 0:
		return fmt.Sprintf("a %d-bit integer", 8*p.Size)
	case p.Size == pointerBytes:
		return "a slice or a value of 8 bytes"
	default:
		return fmt.Sprintf("a value of %d bytes", p.Size)
	}
}

func mismatch(have string, p engine.Param) *argError {
	return newArgError(fmt.Sprintf("is %s, but the parameter %s takes %s", have, p.Name, describeAccepted(p)), "pass "+describeAccepted(p))
}

func outOfRange[T int64 | float64](value T, p engine.Param) *argError {
	return newArgError(fmt.Sprintf("is %v, which does not fit the parameter %s, %s", value, p.Name, describeAccepted(p)), "pass a value that fits")
}

// signature formats a Go or IR kernel's name and parameters. For PTX it gives only the name, since PTX
// parameters have no useful names or types.
func signature(kernel string, params []engine.Param) string {
	parts := make([]string, len(params))
	for i, p := range params {
		switch p.Kind {
		case engine.Raw:
			return kernel
		case engine.Buffer:
			parts[i] = p.Name + " []" + p.TypeName()
		default:
			parts[i] = p.Name + " " + p.TypeName()
		}
	}
	return kernel + "(" + strings.Join(parts, ", ") + ")"
}
