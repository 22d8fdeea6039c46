package gofront

import (
	"go/token"
	"go/types"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// value is a Go value, taken apart into values of the IR:
//
//	number, bool    node
//	pointer         pointer
//	function        pointer to its cell
//	slice           pointer, and its length and capacity as items
//	struct, array   items, as are the parts of a complex number
//	large array     pointer to its elements, or no place at all if they are zero
type value struct {
	node    *tree.Node
	pointer pointer
	items   []value
	// isPrivateCopy marks a large array whose local memory belongs to no variable.
	isPrivateCopy bool
}

func sliceValue(start pointer, length, capacity *tree.Node) value {
	return value{pointer: start, items: []value{{node: length}, {node: capacity}}}
}

// markedPrivate marks the large arrays in v, which is plain data, as private copies.
func (v value) markedPrivate() value {
	v.isPrivateCopy = v.pointer.has(inLocal)
	for i, item := range v.items {
		v.items[i] = item.markedPrivate()
	}
	return v
}

// zero returns the zero value of a type.
func (c *compiler) zero(s *goType) value { return c.filled(s, nilPointer) }

// uninitialised is like zero, for a variable that is always assigned before it is read. Its pointers point
// nowhere rather than to nil, so they need no nil check.
func (c *compiler) uninitialised(s *goType) value { return c.filled(s, pointer{}) }

func (c *compiler) filled(s *goType, p pointer) (v value) {
	c.step(token.NoPos)
	switch s.kind {
	case scalarKind:
		v.node = c.b.Const(s.scalar, 0)
	case pointerKind, sliceKind, functionKind:
		v = sliceValue(p, c.b.Int(0), c.b.Int(0))
	default:
		for i := range s.items() {
			v.items = append(v.items, c.filled(s.item(i), p))
		}
	}
	return v
}

// itemOf returns a pointer to a field, or to an element of an array that is not a large array.
func (c *compiler) itemOf(p pointer, s *goType, i int) pointer {
	switch {
	case s.kind == structKind:
		return c.fieldOf(p, s, i)
	case s.layout == nil:
		return c.moveCells(p, 1+int64(i)*s.element().cells)
	default:
		return c.advance(p, s.element(), c.b.Int(int64(i)))
	}
}

// load reads a value from a place. A large array is not copied: see snapshot.
func (c *compiler) load(p pointer, s *goType) (v value) {
	switch {
	case s.kind == scalarKind:
		v.node = c.access(p, s.scalar, func(from destination) *tree.Node {
			if from.cell != nil {
				return c.b.Get(from.cell.node)
			}
			return c.b.Emit(tree.Load, s.scalar, from.address)
		})
	case s.isReference():
		v = c.loadPointer(p, s)
	case s.isLargeArray():
		v.pointer = p
	default:
		for i := range s.items() {
			v.items = append(v.items, c.load(c.itemOf(p, s, i), s.item(i)))
		}
	}
	return v
}

func (c *compiler) loadPointer(p pointer, s *goType) value {
	v := c.uninitialised(s)
	for i, from := range c.destinations(p) {
		held := c.readPointerCell(from.cell)
		if i > 0 {
			chosen := from.isChosen()
			held.pointer = c.choosePointer(chosen, held.pointer, v.pointer)
			for k, size := range held.items {
				held.items[k].node = c.emitSelect(chosen, size.node, v.items[k].node)
			}
		}
		v = held
	}
	if s.kind == functionKind {
		v.pointer = c.declaredSoFar(v.pointer)
	}
	v.pointer.readOnlyName = max(v.pointer.readOnlyName, p.readOnlyName)
	return v
}

func (c *compiler) requireWritable(p pointer) {
	if p.readOnlyName != "" {
		c.unsupported(token.NoPos, "writing to "+p.readOnlyName, "work on a local copy, or pass a slice as a parameter")
	}
}

func (c *compiler) store(p pointer, s *goType, v value) {
	c.requireWritable(p)
	switch {
	case s.kind == scalarKind || s.isReference():
		c.access(p, tree.Void, func(to destination) *tree.Node {
			switch {
			case to.cell == nil:
				c.b.Emit(tree.Store, tree.Void, to.address, v.node)
			case s.kind == scalarKind:
				c.b.Set(to.cell.node, v.node)
			default:
				c.writePointerCell(to.cell, v)
			}
			return nil
		})
	case s.isLargeArray() && s.layout.Size > 0:
		c.emitLoop(c.b.Int(s.count), func(i *tree.Node) {
			c.store(c.advance(p, s.element(), i), s.element(), c.largeArrayElement(v, s, i))
		})
	default:
		for i := range s.items() {
			c.store(c.itemOf(p, s, i), s.item(i), v.items[i])
		}
	}
}

func (c *compiler) largeArrayElement(v value, array *goType, i *tree.Node) value {
	if v.pointer.spaces == 0 {
		return c.zero(array.element())
	}
	return c.load(c.advance(v.pointer, array.element(), i), array.element())
}

func (c *compiler) emitLoop(count *tree.Node, body func(i *tree.Node)) {
	c.b.CountedLoop(c.b.Int(0), count, c.b.Int(1), func(_, i *tree.Node) { body(i) })
}

// snapshot returns a value that no later assignment changes. It copies the large arrays in v.
func (c *compiler) snapshot(v value, s *goType) value {
	switch {
	case !s.holdsArray || v.isPrivateCopy:
	case !s.isLargeArray():
		items := make([]value, s.items())
		for i := range items {
			items[i] = c.snapshot(v.items[i], s.item(i))
		}
		v.items = items
	case v.pointer.spaces&^(1<<inTable) != 0:
		copied := pointerAt(c.b.AllocateVariable(tree.Local, s.layout))
		c.store(copied, s, v)
		return value{pointer: copied, isPrivateCopy: true}
	}
	return v
}

// equal is Go's == on values of one type.
func (c *compiler) equal(x, y value, s *goType) *tree.Node {
	c.step(token.NoPos)
	switch {
	case s.scalar.IsHalf(): // Go sees a struct here, and compares the bits.
		return c.b.Binary(tree.Eq, c.b.Emit(tree.Bitcast, tree.U16, x.node), c.b.Emit(tree.Bitcast, tree.U16, y.node))
	case s.kind == scalarKind:
		return c.b.Binary(tree.Eq, x.node, y.node)
	case s.isReference():
		return c.samePointer(x.pointer, y.pointer)
	case s.isLargeArray() && s.layout.Size > 0:
		same := c.b.Var(c.b.Bool(true))
		c.emitLoop(c.b.Int(s.count), func(i *tree.Node) {
			c.b.Set(same, c.b.Binary(tree.And, c.b.Get(same), c.equal(c.largeArrayElement(x, s, i), c.largeArrayElement(y, s, i), s.element())))
		})
		return c.b.Get(same)
	}
	same := c.b.Bool(true)
	for i := range s.items() {
		if fields, ok := s.source.Underlying().(*types.Struct); !ok || fields.Field(i).Name() != "_" {
			same = c.b.Binary(tree.And, same, c.equal(x.items[i], y.items[i], s.item(i)))
		}
	}
	return same
}

// asResult prepares a value to be returned from a function. The loops that a return leaves run no further iteration,
// so a pointer to one of their variables stays valid.
func (v value) asResult(loopStart int) value {
	v.pointer.loopStart = min(v.pointer.loopStart, loopStart)
	items := make([]value, len(v.items))
	for i, item := range v.items {
		items[i] = item.asResult(loopStart)
	}
	v.items = items
	return v
}
