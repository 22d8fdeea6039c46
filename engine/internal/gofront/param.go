package gofront

import (
	"fmt"
	"go/token"
	"go/types"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// parameters declares the kernel's parameters, apart from the thread.
func (c *compiler) parameters(params *types.Tuple, constants map[string]any) {
	unused := maps.Clone(constants)
	for i := 1; i < params.Len(); i++ {
		v := params.At(i)
		c.step(v.Pos())
		name := v.Name()
		if name == "" || name == "_" {
			name = fmt.Sprintf("arg%d", i)
		}
		if given, isFixed := constants[name]; isFixed {
			c.declare(v, c.fixedParameter(v, given))
			delete(unused, name)
		} else {
			c.declare(v, c.parameter(name, c.goTypeOf(v.Type()), v.Pos()))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		c.refuse(params.At(0).Pos(), fmt.Sprintf("the kernel has no parameter called %q to fix", brief(name)), "give the constant the name of a parameter")
	}
}

// parameter declares one parameter. A struct or an array that holds slices is split into one parameter for each
// field or element.
func (c *compiler) parameter(name string, s *goType, pos token.Pos) (v value) {
	c.step(pos)
	if s.layout == nil && (s.kind == structKind || s.kind == arrayKind) && s.parts <= maxParts {
		fields, isStruct := s.source.Underlying().(*types.Struct)
		for i := range s.items() {
			switch item := s.item(i); {
			case item.layout != nil && item.layout.Size == 0:
				v.items = append(v.items, c.zero(item))
			case isStruct:
				v.items = append(v.items, c.parameter(name+"."+fields.Field(i).Name(), item, pos))
			default:
				v.items = append(v.items, c.parameter(fmt.Sprintf("%s[%d]", name, i), item, pos))
			}
		}
		return v
	}
	param := tree.Param{Name: name, Buffer: s.kind == sliceKind}
	element := s
	if param.Buffer {
		element = s.element()
	}
	param.Aggregate = element.layout
	if param.Aggregate == nil {
		c.unsupported(pos, fmt.Sprintf("parameter %s, %s,", brief(name), describeType(s.source)),
			"pass numbers, bools, arrays and structs of them, slices of any of these, and structs that hold such slices")
	}
	c.require(element, pos)
	start, length := c.b.Param(param)
	switch {
	case param.Buffer:
		return sliceValue(pointerAt(start), length, length)
	case s.kind == scalarKind:
		return value{node: start}
	}
	return c.load(pointerAt(start), s).markedPrivate()
}

func (c *compiler) fixedParameter(v *types.Var, given any) value {
	s := c.goTypeOf(v.Type())
	if s.kind != scalarKind {
		c.refuse(v.Pos(), fmt.Sprintf("parameter %s is %s, which cannot be fixed", brief(v.Name()), describeType(s.source)), "fix only numbers and bools")
	}
	bits, fits := constantOf(given, s.scalar)
	if !fits {
		c.refuse(v.Pos(), fmt.Sprintf("parameter %s is of type %v, and cannot be fixed at %s", brief(v.Name()), s.scalar, brief(fmt.Sprintf("%T(%[1]v)", given))),
			"give it a value that its type holds")
	}
	return value{node: c.b.Const(s.scalar, bits)}
}

// constantOf converts a caller's value as Go converts an untyped constant.
func constantOf(given any, t tree.Type) (bits uint64, fits bool) {
	if half, ok := given.(interface{ Float32() float32 }); ok && reflect.TypeOf(given).Kind() == reflect.Struct {
		given = half.Float32()
	}
	switch v := reflect.ValueOf(given); {
	case v.Kind() == reflect.Bool && v.Bool():
		return 1, t == tree.Bool
	case v.Kind() == reflect.Bool:
		return 0, t == tree.Bool
	case v.CanInt() && t.IsInteger():
		bits = uint64(v.Int())
		return bits, t.Wrap(bits) == bits && (t.IsSigned() || v.Int() >= 0)
	case v.CanUint() && t.IsInteger():
		bits = v.Uint()
		return bits, t.Wrap(bits) == bits && (!t.IsSigned() || int64(bits) >= 0)
	case v.CanFloat() && t.IsInteger():
		whole := v.Float()
		if whole != math.Trunc(whole) || whole < math.MinInt64 || whole >= 1<<64 {
			return 0, false
		}
		if whole < 0 {
			return constantOf(int64(whole), t)
		}
		return constantOf(uint64(whole), t)
	case (v.CanInt() || v.CanUint() || v.CanFloat()) && t.IsFloat():
		exact := v.Convert(reflect.TypeFor[float64]()).Float()
		bits = t.FloatBits(exact)
		return bits, math.IsInf(t.FloatValue(bits), 0) == math.IsInf(exact, 0)
	}
	return 0, false
}
