package gofront

import (
	"go/ast"
	"go/token"
	"go/types"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// operand is an expression that has been evaluated but not yet read. If locate is set, it is a place, such as a
// variable or x[i]. Otherwise it is a value. The zero operand is the blank identifier.
type operand struct {
	typ   *goType
	value value
	// locate returns a pointer to the place, and emits its bounds and nil checks. It is a separate step because
	// Go makes those checks only after it has evaluated both sides of an assignment.
	locate func() pointer
	root   *cell // of a whole variable
}

func placeAt(p pointer, s *goType) operand {
	return operand{typ: s, locate: func() pointer { return p }}
}

func (c *compiler) read(o operand) value {
	if o.locate == nil {
		return o.value
	}
	return c.load(o.locate(), o.typ)
}

// addressOf returns a pointer to an operand. A value that is not a place is first copied to a new variable.
func (c *compiler) addressOf(o operand) pointer {
	if o.locate == nil {
		return c.temporary(o.typ, o.value)
	}
	return o.locate()
}

func (c *compiler) operand(e ast.Expr) operand {
	defer c.descend(e)()
	if c.info.Types[e].Value != nil {
		return c.computed(e)
	}
	switch e := e.(type) {
	case *ast.ParenExpr:
		return c.operand(e.X)
	case *ast.Ident:
		return c.named(e)
	case *ast.StarExpr:
		return c.pointee(c.operand(e.X), e.Star)
	case *ast.IndexExpr:
		if _, generic := c.objectOf(e.X).(*types.Func); !generic {
			return c.indexed(e)
		}
	case *ast.SelectorExpr:
		if s := c.info.Selections[e]; s != nil && s.Kind() == types.FieldVal {
			return c.selected(c.operand(e.X), s.Index(), e.Sel.Pos())
		}
		if v, ok := c.info.Uses[e.Sel].(*types.Var); ok {
			return c.packageVariable(v, e.Pos())
		}
	}
	return c.computed(e)
}

func (c *compiler) computed(e ast.Expr) operand {
	v := c.evaluate(e)
	return operand{typ: c.goTypeOf(c.typeOf(e)), value: v}
}

func (c *compiler) named(name *ast.Ident) operand {
	if name.Name == "_" {
		return operand{}
	}
	switch object := c.info.Uses[name].(type) {
	case *types.Var:
		if o, found := c.variables[object]; found {
			return o
		}
		return c.packageVariable(object, name.Pos())
	case *types.Nil:
		return operand{typ: c.goTypeOf(types.Typ[types.UntypedNil]), value: sliceValue(nilPointer, c.b.Int(0), c.b.Int(0))}
	default:
		return c.computed(name)
	}
}

// pointee returns the place that the pointer o points to.
func (c *compiler) pointee(o operand, pos token.Pos) operand {
	p := c.read(o).pointer
	return operand{typ: c.require(o.typ.element(), pos), locate: func() pointer { return c.dereference(p, pos) }}
}

// selected follows a path of fields, through the pointers on the way.
func (c *compiler) selected(o operand, path []int, pos token.Pos) operand {
	for _, i := range path {
		if o.typ.kind == pointerKind {
			o = c.pointee(o, pos)
		}
		whole := o
		o = operand{typ: whole.typ.fields[i]}
		if whole.locate == nil {
			o.value = whole.value.items[i]
		} else {
			o.locate = func() pointer { return c.fieldOf(whole.locate(), whole.typ, i) }
		}
	}
	return o
}

func (c *compiler) indexed(e *ast.IndexExpr) operand {
	s := c.sequence(c.operand(e.X), e.Lbrack)
	index := c.integer(e.Index)
	return operand{typ: s.element, locate: func() pointer {
		start := s.start()
		c.setPosition(e.Lbrack)
		c.b.CheckIndex(index, s.length, start.notNil().spaces == 1<<inShared)
		return c.elementOf(start, s.element, index)
	}}
}

// integer evaluates an index or a bound, which can be a constant of any type.
func (c *compiler) integer(e ast.Expr) *tree.Node {
	if known := c.info.Types[e].Value; known != nil {
		return c.constant(known, tree.I64)
	}
	return c.scalar(e)
}

// sequence is what indexing, slicing and range need of a slice, an array or a
// pointer to an array.
type sequence struct {
	element          *goType
	start            func() pointer
	length, capacity *tree.Node
}

func (c *compiler) sequence(o operand, pos token.Pos) sequence {
	if o.typ.kind == pointerKind {
		o = c.pointee(o, pos)
	}
	element := c.require(o.typ.element(), pos)
	if o.typ.kind == sliceKind {
		v := c.read(o)
		return sequence{element, func() pointer { return v.pointer }, v.items[0].node, v.items[1].node}
	}
	if o.locate == nil && o.value.pointer.spaces != 0 {
		o = placeAt(c.inPlace(o.value), o.typ)
	} else if o.locate == nil {
		o = c.variable(o.typ, o.value)
	}
	length := c.b.Int(o.typ.count)
	return sequence{element, func() pointer { return c.firstOf(o.locate(), o.typ) }, length, length}
}

func (c *compiler) slice(e *ast.SliceExpr) value {
	s := c.sequence(c.operand(e.X), e.Lbrack)
	bound := func(e ast.Expr, otherwise *tree.Node) *tree.Node {
		if e == nil {
			return otherwise
		}
		return c.integer(e)
	}
	low := bound(e.Low, c.b.Int(0))
	high := bound(e.High, s.length)
	limit := bound(e.Max, s.capacity)
	start := s.start()
	c.setPosition(e.Lbrack)
	if e.Max != nil {
		c.b.SliceBound(limit, s.capacity)
	}
	if e.High != nil {
		c.b.SliceBound(high, limit)
	}
	if e.Low != nil {
		c.b.SliceBound(low, high)
	}
	low = c.b.Convert(low, tree.I64)
	from := func(end *tree.Node) *tree.Node {
		end = c.b.Convert(end, tree.I64)
		if e.Low == nil {
			return end
		}
		return c.b.Binary(tree.Sub, end, low)
	}
	return sliceValue(c.advance(start, s.element, low), from(high), from(limit))
}
