package gofront

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// A complex number is compiled as a struct of its two parts.

func complexValue(re, im *tree.Node) value { return value{items: []value{{node: re}, {node: im}}} }

func (c *compiler) constantValue(known constant.Value, s *goType) value {
	if !s.isComplex {
		return value{node: c.constant(known, s.scalar)}
	}
	part := s.fields[0].scalar
	return complexValue(c.constant(constant.Real(known), part), c.constant(constant.Imag(known), part))
}

func (c *compiler) convertComplex(v value, part tree.Type) value {
	return complexValue(c.b.Convert(v.items[0].node, part), c.b.Convert(v.items[1].node, part))
}

// operateOnComplex multiplies and divides in float64, as the Go compiler does. Fast math
// multiplies in the number's own precision.
func (c *compiler) operateOnComplex(op token.Token, pos token.Pos, x, y value) value {
	c.setPosition(pos)
	part := x.items[0].node.Type
	if op == token.QUO || (op == token.MUL && !c.fastMath) {
		x, y = c.convertComplex(x, tree.F64), c.convertComplex(y, tree.F64)
	}
	combine := func(op tree.Op, i, j int) *tree.Node { return c.b.Binary(op, x.items[i].node, y.items[j].node) }
	var result value
	switch op {
	case token.MUL:
		re := c.b.Binary(tree.Sub, combine(tree.Mul, 0, 0), combine(tree.Mul, 1, 1))
		result = complexValue(re, c.b.Binary(tree.Add, combine(tree.Mul, 0, 1), combine(tree.Mul, 1, 0)))
	case token.QUO:
		home := libraries[complexPath]()
		quotient := home.pkg.Scope().Lookup("quotient").(*types.Func)
		wasPrecise := c.b.Precise
		c.b.Precise = true
		result = c.invoke(invocation{syntax: &ast.CallExpr{Fun: &ast.BadExpr{From: pos}}, function: quotient, args: []value{x, y}})[0]
		c.b.Precise = wasPrecise
	default:
		result = complexValue(combine(operators[op], 0, 0), combine(operators[op], 1, 1))
	}
	return c.convertComplex(result, part)
}
