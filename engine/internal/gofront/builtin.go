package gofront

import (
	"go/ast"
	"go/constant"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

func (c *compiler) builtin(e *ast.CallExpr, name string) []value {
	switch name {
	case "len", "cap":
		return []value{{node: c.lenOrCap(c.operand(e.Args[0]), name == "cap")}}
	case "min", "max":
		op := map[string]tree.Op{"min": tree.Min, "max": tree.Max}[name]
		args := c.values(e.Args)
		for _, arg := range args[1:] {
			args[0].node = c.b.Binary(op, args[0].node, arg.node)
		}
		return args[:1]
	case "copy":
		if len(e.Args) == 1 {
			c.unsupported(e.Pos(), "copy with the results of one call", "assign them to variables first")
		}
		dst := c.sequence(c.operand(e.Args[0]), e.Pos())
		src := c.sequence(c.operand(e.Args[1]), e.Pos())
		c.setPosition(e.Pos())
		return []value{{node: c.copySlice(dst, src)}}
	case "clear":
		s := c.sequence(c.operand(e.Args[0]), e.Pos())
		c.setPosition(e.Pos())
		c.emitLoop(s.length, func(i *tree.Node) { c.store(c.elementOf(s.start(), s.element, i), s.element, c.zero(s.element)) })
	case "panic":
		text := c.info.Types[e.Args[0]].Value
		if text == nil || text.Kind() != constant.String {
			c.unsupported(e.Pos(), "a panic with anything but a constant string", `write panic("text")`)
		}
		c.setPosition(e.Lparen)
		c.b.Panic(constant.StringVal(text))
	case "make", "new", "append":
		c.unsupported(e.Pos(), "allocation, by "+name+",", "use a variable, an array or kernel.Shared, or pass a slice as a parameter")
	case "complex":
		parts := c.values(e.Args)
		return []value{complexValue(parts[0].node, parts[1].node)}
	case "real":
		return []value{c.expr(e.Args[0]).items[0]}
	case "imag":
		return []value{c.expr(e.Args[0]).items[1]}
	case "print", "println":
		c.print(e, name == "println")
	default:
		c.unsupported(e.Pos(), "the built-in function "+name, "do it on the host; a kernel writes its results to a slice")
	}
	return nil
}

// lenOrCap compiles len(o), or cap(o) if capacity is set.
func (c *compiler) lenOrCap(o operand, capacity bool) *tree.Node {
	switch {
	case o.typ.kind == arrayKind:
		if o.locate != nil {
			o.locate()
		}
		return c.b.Int(o.typ.count)
	case o.typ.kind == pointerKind:
		c.read(o)
		return c.b.Int(o.typ.element().count)
	case capacity:
		return c.read(o).items[1].node
	default:
		return c.read(o).items[0].node
	}
}

// copySlice compiles copy(dst, src). The loop runs backwards if dst starts within src.
func (c *compiler) copySlice(dst, src sequence) (count *tree.Node) {
	count = c.b.Binary(tree.Min, dst.length, src.length)
	to := dst.start().notNil()
	from := src.start().notNil()
	element := dst.element
	position := func(i *tree.Node) *tree.Node { return i }
	if mayOverlap(to, from) {
		overlaps := c.b.Var(c.b.Bool(false))
		c.emitLoop(count, func(i *tree.Node) {
			c.b.Set(overlaps, c.b.Binary(tree.Or, c.b.Get(overlaps), c.samePointer(to, c.advance(from, element, i))))
		})
		backwards := c.b.Get(overlaps)
		last := c.b.Binary(tree.Sub, count, c.b.Int(1))
		position = func(i *tree.Node) *tree.Node { return c.emitSelect(backwards, c.b.Binary(tree.Sub, last, i), i) }
	}
	c.emitLoop(count, func(i *tree.Node) {
		i = position(i)
		c.store(c.elementOf(to, element, i), element, c.load(c.elementOf(from, element, i), element))
	})
	return count
}

func mayOverlap(a, b pointer) bool {
	storage := func(address *tree.Node) *tree.Node {
		for address.Op == tree.Offset {
			address = address.Args[0]
		}
		return address
	}
	for s := inGlobal; s < spaces; s++ {
		if a.has(s) && b.has(s) {
			if x, y := storage(a.address[s]), storage(b.address[s]); x.Op != tree.Address || y.Op != tree.Address || x == y {
				return true
			}
		}
	}
	return a.has(inCells) && b.has(inCells)
}
