package gofront

import (
	"fmt"
	"go/token"
	"go/types"
	"strconv"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

const (
	// maxParts bounds the fields of a type, including those of the types nested in it. Each element of an array
	// that holds pointers or slices counts separately.
	maxParts = 4096
	// maxUnpacked is the most scalars that an array can have and still be copied without a loop.
	maxUnpacked = 16
)

type kind uint8

const (
	otherKind kind = iota // outside the subset
	scalarKind
	arrayKind
	structKind
	pointerKind
	sliceKind
	functionKind
)

// goType is a Go type with its type parameters replaced. Identical types share one goType.
type goType struct {
	id     int
	source types.Type
	args   []*goType // of a generic type
	// complete fills in the fields below. It is called only when they are needed, since a type can point to itself.
	complete func()

	kind   kind
	scalar tree.Type
	elem   *goType // see element
	count  int64
	fields []*goType
	// layout is set for plain data, which holds no pointer and so can be in memory.
	layout *tree.MemoryType
	// unsupported is the first type within this one that is outside the subset.
	unsupported types.Type
	holdsArray  bool
	// isComplex marks a complex number, whose kind is structKind.
	isComplex bool
	// These count the cells of a variable of this type, the parts that maxParts bounds, and the scalars. Each is
	// capped by saturate.
	cells, parts, scalars int64
}

func (s *goType) completed() *goType {
	if complete := s.complete; complete != nil {
		s.complete = nil
		complete()
	}
	return s
}

// element returns what an array or a slice holds, or what a pointer points to.
func (s *goType) element() *goType { return s.elem.completed() }

// isReference reports whether a value of the type is a pointer to a place.
func (s *goType) isReference() bool {
	return s.kind == pointerKind || s.kind == sliceKind || s.kind == functionKind
}

// inMemory reports whether a variable of the type has an address in the IR.
func (s *goType) inMemory() bool { return s.kind == arrayKind && s.layout != nil }

// isLargeArray reports whether the type is an array of plain data that is too large to keep in registers, even as a
// value.
func (s *goType) isLargeArray() bool { return s.inMemory() && s.scalars > maxUnpacked }

// items counts the parts of a value: fields, or elements unless it is a large array.
func (s *goType) items() int {
	if s.kind == arrayKind && !s.isLargeArray() {
		return int(s.count)
	}
	return len(s.fields)
}

func (s *goType) item(i int) *goType {
	if s.kind == arrayKind {
		return s.element()
	}
	return s.fields[i]
}

// typeArguments gives the type parameters of one inlined function their types.
type typeArguments struct {
	of    map[*types.TypeParam]*goType
	key   string
	known map[types.Type]*goType
}

func (a *typeArguments) bind(param *types.TypeParam, arg *goType) {
	a.of[param] = arg
	a.key += strconv.Itoa(arg.id) + " "
}

func (c *compiler) goTypeOf(t types.Type) *goType { return c.intern(t, c.typeArgs).completed() }

// intern returns the one goType for t, given the type arguments in scope. It may not be complete yet.
func (c *compiler) intern(t types.Type, in *typeArguments) *goType {
	t = types.Unalias(t)
	if in.known[t] == nil {
		c.step(token.NoPos)
		in.known[t] = c.internUncached(t, in)
	}
	return in.known[t]
}

func (c *compiler) internUncached(t types.Type, in *typeArguments) *goType {
	var key string
	var args []*goType
	id := func(t types.Type) string { return strconv.Itoa(c.intern(t, in).id) }
	switch t := t.(type) {
	case *types.TypeParam:
		if s := in.of[t]; s != nil {
			return s
		}
		key = fmt.Sprintf("%p", t)
	case *types.Named:
		key = fmt.Sprintf("%p", t.Obj())
		for arg := range t.TypeArgs().Types() {
			args = append(args, c.intern(arg, in))
			key += " " + id(arg)
		}
		if pkg := t.Obj().Pkg(); pkg != nil && t.Obj().Parent() != pkg.Scope() {
			key += "/" + in.key
		}
	case *types.Pointer:
		key = "*" + id(t.Elem())
	case *types.Slice:
		key = "[]" + id(t.Elem())
	case *types.Array:
		key = fmt.Sprintf("[%d]%s", t.Len(), id(t.Elem()))
	case *types.Struct:
		var text []byte
		for field := range t.Fields() {
			text = fmt.Appendf(text, "%s %t %s;", field.Name(), field.Embedded(), id(field.Type()))
		}
		key = "{" + string(text)
	case *types.Signature:
		key = "func" + tupleKey(t.Params(), id) + tupleKey(t.Results(), id) + strconv.FormatBool(t.Variadic())
	case *types.Basic:
		key = "basic " + strconv.Itoa(int(t.Kind()))
	default:
		key = fmt.Sprintf("%p", t)
	}
	if c.goTypes[key] == nil {
		s := &goType{id: len(c.goTypes), source: t, args: args, unsupported: t, cells: 1, parts: 1, scalars: 1}
		s.complete = func() { c.fillIn(s, in) }
		c.goTypes[key] = s
	}
	return c.goTypes[key]
}

func tupleKey(tuple *types.Tuple, id func(types.Type) string) string {
	key := []byte("(")
	for v := range tuple.Variables() {
		key = append(append(key, id(v.Type())...), ',')
	}
	return string(key)
}

var scalarTypes = map[types.BasicKind]tree.Type{
	types.Bool: tree.Bool,
	types.Int8: tree.I8, types.Int16: tree.I16, types.Int32: tree.I32, types.Int64: tree.I64, types.Int: tree.I64,
	types.Uint8: tree.U8, types.Uint16: tree.U16, types.Uint32: tree.U32, types.Uint64: tree.U64, types.Uint: tree.U64,
	types.Uintptr: tree.U64, types.Float32: tree.F32, types.Float64: tree.F64,
}

var complexParts = map[types.BasicKind]types.BasicKind{types.Complex64: types.Float32, types.Complex128: types.Float64}

// halfFields identifies package kernel's 16-bit float types by the name of their only field.
var halfFields = map[string]tree.Type{"float16": tree.F16, "bfloat16": tree.BF16}

func (c *compiler) fillIn(s *goType, in *typeArguments) {
	switch under := s.source.Underlying().(type) {
	case *types.Basic:
		s.setScalar(scalarTypes[under.Kind()])
		if under.Kind() == types.UntypedNil {
			s.kind = pointerKind
			s.unsupported = nil
		}
		if part, isComplex := complexParts[under.Kind()]; isComplex {
			float := c.intern(types.Typ[part], in).completed()
			s.setStruct([]*goType{float, float})
			s.isComplex = true
		}
	case *types.Signature:
		s.kind = functionKind
		s.unsupported = nil
	case *types.Pointer:
		s.kind = pointerKind
		s.unsupported = nil
		s.elem = c.intern(under.Elem(), in)
	case *types.Slice:
		s.kind = sliceKind
		s.unsupported = nil
		s.elem = c.intern(under.Elem(), in)
	case *types.Array:
		s.setArray(c.intern(under.Elem(), in).completed(), under.Len())
	case *types.Struct:
		if under.NumFields() == 1 && under.Field(0).Pkg().Path() == kernelPath && halfFields[under.Field(0).Name()] != tree.Void {
			s.setScalar(halfFields[under.Field(0).Name()])
			return
		}
		var fields []*goType
		for field := range under.Fields() {
			fields = append(fields, c.intern(field.Type(), in).completed())
		}
		s.setStruct(fields)
	}
}

func (s *goType) setScalar(t tree.Type) {
	if t != tree.Void {
		s.kind = scalarKind
		s.unsupported = nil
		s.scalar = t
		s.layout = tree.ScalarOf(t)
	}
}

func saturate(n int64) int64 { return min(n, 1<<30) }

func (s *goType) setArray(elem *goType, count int64) *goType {
	s.kind = arrayKind
	s.elem = elem
	s.count = count
	s.unsupported = elem.unsupported
	s.holdsArray = true
	s.scalars = saturate(1 + saturate(count)*elem.scalars)
	if count > 0 {
		s.scalars--
	}
	if elem.layout != nil {
		s.layout = tree.ArrayOf(elem.layout, count)
		s.cells = 1
		s.parts = saturate(1 + elem.parts)
	} else {
		s.cells = saturate(1 + saturate(count)*elem.cells)
		s.parts = saturate(1 + saturate(max(count, 1))*elem.parts)
	}
	return s
}

func (s *goType) setStruct(fields []*goType) {
	s.kind = structKind
	s.fields = fields
	s.unsupported = nil
	s.scalars = 0
	var layouts []*tree.MemoryType
	for _, field := range fields {
		s.cells = saturate(s.cells + field.cells)
		s.parts = saturate(s.parts + field.parts)
		s.scalars = saturate(s.scalars + field.scalars)
		s.holdsArray = s.holdsArray || field.holdsArray
		if s.unsupported == nil {
			s.unsupported = field.unsupported
		}
		if field.layout != nil {
			layouts = append(layouts, field.layout)
		}
	}
	s.scalars = max(s.scalars, 1)
	if len(layouts) == len(fields) {
		s.layout = tree.StructOf(layouts...)
	}
}

// arrayOf returns the type of the array behind a slice that the compiler makes.
func arrayOf(elem *goType, count int64) *goType {
	return (&goType{source: types.NewArray(elem.source, count)}).setArray(elem, count)
}
