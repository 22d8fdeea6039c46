package gofront

import (
	"encoding/binary"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"iter"
	"strconv"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// elements yields the index of each field or element that a literal gives.
func (c *compiler) elements(e *ast.CompositeLit, s *goType) iter.Seq2[int64, ast.Expr] {
	return func(yield func(int64, ast.Expr) bool) {
		var index int64
		for _, element := range e.Elts {
			c.step(element.Pos())
			if pair, ok := element.(*ast.KeyValueExpr); ok {
				index, element = c.keyIndex(pair.Key, s), pair.Value
			}
			if !yield(index, element) {
				return
			}
			index++
		}
	}
}

func (c *compiler) keyIndex(key ast.Expr, s *goType) (index int64) {
	fields, ok := s.source.Underlying().(*types.Struct)
	if !ok {
		index, _ = constant.Int64Val(constant.ToInt(c.info.Types[key].Value))
		return index
	}
	for fields.Field(int(index)).Name() != nameOf(key).Name {
		index++
	}
	c.steps += int(index / 64)
	return index
}

func (c *compiler) literal(e *ast.CompositeLit, s *goType) value {
	switch {
	case s.kind == pointerKind: // an element of an outer literal, with its &T elided
		return value{pointer: c.temporary(s.element(), c.literal(e, c.require(s.element(), e.Pos())))}
	case s.kind == sliceKind:
		var count int64
		for index := range c.elements(e, s) {
			count = max(count, index+1)
		}
		array := c.require(arrayOf(s.element(), count), e.Pos())
		return c.sliceOver(array, c.literal(e, array))
	case s.isLargeArray():
		return c.largeArrayLiteral(e, s)
	}
	v := c.zero(s)
	for index, element := range c.elements(e, s) {
		v.items[index] = c.evaluateSnapshot(element)
	}
	return v
}

// sliceOver returns a slice of a new array.
func (c *compiler) sliceOver(array *goType, v value) value {
	length := c.b.Int(array.count)
	return sliceValue(c.firstOf(c.placeValue(array, v), array), length, length)
}

// placeValue returns a pointer to a new variable that holds v. A package-level array of constants becomes a table
// instead, since each thread would otherwise copy it to local memory in order to index it.
func (c *compiler) placeValue(s *goType, v value) pointer {
	if !c.initialises || !s.inMemory() {
		return c.temporary(s, v)
	}
	if !s.isLargeArray() && s.layout.Size > 0 {
		if data := make([]byte, s.layout.Size); encodeValue(data, v, s) {
			v = c.table(data)
		}
	}
	if v.pointer.spaces != 1<<inTable {
		return c.temporary(s, v)
	}
	p := c.inPlace(v)
	p.readOnlyName = "a package-level table"
	return p
}

func (c *compiler) largeArrayLiteral(e *ast.CompositeLit, s *goType) value {
	if len(e.Elts) == 0 {
		return value{}
	}
	if s.layout.Size > 0 && s.layout.Size <= tree.MaxTableBytes && c.isConstant(e, s) {
		data := make([]byte, s.layout.Size)
		c.steps += len(data) / 64
		c.encode(data, e, s)
		return c.table(data)
	}
	p := pointerAt(c.b.AllocateVariable(tree.Local, s.layout))
	if int64(len(e.Elts)) < s.count {
		c.store(p, s, value{})
	}
	for index, element := range c.elements(e, s) {
		v := c.expr(element)
		c.store(c.advance(p, s.element(), c.b.Int(index)), s.element(), v)
	}
	return value{pointer: p, isPrivateCopy: true}
}

// table returns an array value that is stored in a constant table with the given bytes.
func (c *compiler) table(data []byte) value {
	if c.tables[string(data)] == nil {
		c.tables[string(data)] = c.b.Table(data)
	}
	var p pointer
	p.spaces = 1 << inTable
	p.address[inTable] = c.tables[string(data)]
	return value{pointer: p}
}

// encodeValue writes plain data that is not a large array, and reports whether all of it was constant.
func encodeValue(data []byte, v value, s *goType) bool {
	if s.kind == scalarKind {
		copy(data[:s.layout.Size], binary.LittleEndian.AppendUint64(nil, v.node.Imm))
		return v.node.Op == tree.Const
	}
	for i, item := range v.items {
		offset := int64(i) * s.item(i).layout.Size
		if s.kind == structKind {
			offset = s.layout.Offsets[i]
		}
		if !encodeValue(data[offset:], item, s.item(i)) {
			return false
		}
	}
	return len(v.items) == s.items()
}

// isConstant reports whether e, which is plain data, consists only of constants.
func (c *compiler) isConstant(e ast.Expr, s *goType) bool {
	literal, ok := ast.Unparen(e).(*ast.CompositeLit)
	if !ok {
		return c.info.Types[e].Value != nil
	}
	for index, element := range c.elements(literal, s) {
		if !c.isConstant(element, s.item(int(index))) {
			return false
		}
	}
	return true
}

func (c *compiler) encode(data []byte, e ast.Expr, s *goType) {
	literal, ok := ast.Unparen(e).(*ast.CompositeLit)
	known := c.info.Types[e].Value
	if s.isComplex {
		part := s.fields[0]
		copy(data[:part.layout.Size], binary.LittleEndian.AppendUint64(nil, constantBits(constant.Real(known), part.scalar)))
		copy(data[part.layout.Size:s.layout.Size], binary.LittleEndian.AppendUint64(nil, constantBits(constant.Imag(known), part.scalar)))
		return
	}
	if !ok {
		copy(data[:s.layout.Size], binary.LittleEndian.AppendUint64(nil, constantBits(c.info.Types[e].Value, s.scalar)))
		return
	}
	for index, element := range c.elements(literal, s) {
		item := s.item(int(index))
		if s.kind == structKind {
			c.encode(data[s.layout.Offsets[index]:], element, item)
		} else {
			c.encode(data[index*item.layout.Size:], element, item)
		}
	}
}

// packageVariable computes a variable's initial value before the kernel's body.
func (c *compiler) packageVariable(v *types.Var, use token.Pos) operand {
	if o, found := c.globals[v]; found {
		return o
	}
	const fix = "pass it as a parameter; a kernel can read a package-level variable only if it has an initial value and nothing changes it"
	name := "the package-level variable " + brief(v.Name())
	s := c.require(c.goTypeOf(v.Type()), use)
	spec := c.declarations[v][0].(*ast.ValueSpec)
	if change := c.changes[v]; change.IsValid() {
		at := c.position(change)
		c.unsupported(use, name+", which is changed at "+at.File+":"+strconv.Itoa(at.Line)+",", fix)
	} else if len(spec.Values) == 0 {
		c.unsupported(use, name+", which has no initial value,", fix)
	}

	f := newFrame(c.unit, nil, c.frame)
	f.initialises = true
	defer c.enter(f, use)()
	loopStart := c.loopStart
	c.loopStart = 0
	code := c.b.Collect(func() {
		values := c.values(spec.Values)
		for i, declared := range spec.Names {
			if c.info.Defs[declared] != v {
				continue
			}
			p := c.placeValue(s, values[i])
			p.readOnlyName = name
			c.globals[v] = placeAt(p, s)
		}
	})
	c.stopOnError()
	c.loopStart = loopStart
	c.prologue = append(c.prologue, code...)
	return c.globals[v]
}
