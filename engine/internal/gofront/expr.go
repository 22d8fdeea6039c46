package gofront

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// descend enters one more level of an expression, and enforces the limit on depth. Call ascend to leave it.
func (c *compiler) descend(e ast.Expr) (ascend func()) {
	c.step(e.Pos())
	f := c.frame
	f.depth++
	if f.depth > tree.MaxExpressionDepth {
		c.refuse(e.Pos(), fmt.Sprintf("the expression is more than %d deep", tree.MaxExpressionDepth), "split it into several statements")
	}
	return func() { f.depth-- }
}

func (c *compiler) expr(e ast.Expr) value { return c.read(c.operand(e)) }

// scalar evaluates a number or a bool.
func (c *compiler) scalar(e ast.Expr) *tree.Node { return c.expr(e).node }

// evaluateSnapshot evaluates e to a value that no later assignment changes.
func (c *compiler) evaluateSnapshot(e ast.Expr) value {
	o := c.operand(e)
	return c.snapshot(c.read(o), o.typ)
}

// values evaluates a list, or the one call that gives several results.
func (c *compiler) values(list []ast.Expr) (values []value) {
	if len(list) == 1 && is[*types.Tuple](c.typeOf(list[0])) {
		if call, ok := ast.Unparen(list[0]).(*ast.CallExpr); ok {
			return c.call(call)
		}
		c.unsupported(list[0].Pos(), "a map lookup, a type assertion or a receive", "use numbers, bools, and arrays, structs and slices of them")
	}
	for _, e := range list {
		values = append(values, c.evaluateSnapshot(e))
	}
	return values
}

// evaluate computes an expression that does not name a place in memory or a variable.
func (c *compiler) evaluate(e ast.Expr) value {
	known := c.info.Types[e].Value
	if call, ok := e.(*ast.CallExpr); ok && known == nil {
		return c.call(call)[0] // An error about the callee is clearer than one about the result's type.
	}
	s := c.require(c.goTypeOf(c.typeOf(e)), e.Pos())
	if known != nil {
		return c.constantValue(known, s)
	}
	if f, ok := c.objectOf(withoutTypeArguments(e)).(*types.Func); ok {
		return c.namedFunction(e, f)
	}
	switch e := e.(type) {
	case *ast.FuncLit:
		return c.functionLiteral(e)
	case *ast.SliceExpr:
		return c.slice(e)
	case *ast.CompositeLit:
		return c.literal(e, s)
	case *ast.UnaryExpr:
		return c.unary(e)
	case *ast.BinaryExpr:
		if s.isComplex {
			return c.operateOnComplex(e.Op, e.OpPos, c.expr(e.X), c.expr(e.Y))
		}
		return value{node: c.binary(e)}
	case *ast.TypeAssertExpr:
		c.unsupported(e.Pos(), "a type assertion on an interface", "use a concrete type, or a type parameter")
	}
	c.unsupported(e.Pos(), "this kind of expression", "use numbers, bools, and arrays, structs and slices of them")
	return value{}
}

func (c *compiler) constant(v constant.Value, t tree.Type) *tree.Node {
	return c.b.Const(t, constantBits(v, t))
}

func constantBits(v constant.Value, t tree.Type) uint64 {
	switch {
	case t == tree.Bool && constant.BoolVal(v):
		return 1
	case t == tree.Bool:
		return 0
	case t == tree.F32:
		f, _ := constant.Float32Val(constant.ToFloat(v))
		return t.FloatBits(float64(f) + 0) // adding 0 clears the sign of an underflow
	case t == tree.F64:
		f, _ := constant.Float64Val(constant.ToFloat(v))
		return t.FloatBits(f + 0)
	case t.IsSigned():
		i, _ := constant.Int64Val(constant.ToInt(v))
		return uint64(i)
	default:
		u, _ := constant.Uint64Val(constant.ToInt(v))
		return u
	}
}

func (c *compiler) unary(e *ast.UnaryExpr) value {
	switch e.Op {
	case token.AND:
		return value{pointer: c.addressOf(c.operand(e.X))}
	case token.ADD:
		return c.expr(e.X)
	case token.SUB:
		x := c.expr(e.X)
		if x.node == nil {
			return complexValue(c.b.Unary(tree.Neg, x.items[0].node), c.b.Unary(tree.Neg, x.items[1].node))
		}
		return value{node: c.b.Unary(tree.Neg, x.node)}
	case token.ARROW:
		c.unsupported(e.Pos(), "a channel receive", "share data through kernel.Shared and t.Sync")
	}
	return value{node: c.b.Unary(tree.Not, c.scalar(e.X))}
}

func (c *compiler) binary(e *ast.BinaryExpr) *tree.Node {
	left := c.operand(e.X)
	x := c.read(left)
	switch {
	case e.Op == token.LAND:
		return c.shortCircuit(tree.And, x.node, func() *tree.Node { return c.scalar(e.Y) })
	case e.Op == token.LOR:
		return c.shortCircuit(tree.Or, x.node, func() *tree.Node { return c.scalar(e.Y) })
	case x.node != nil && !x.node.Type.IsHalf():
		return c.operate(e.Op, e.OpPos, x.node, c.rightOperand(e.Op, e.Y))
	case e.Op == token.EQL:
		return c.equal(x, c.expr(e.Y), left.typ)
	default:
		return c.b.Unary(tree.Not, c.equal(x, c.expr(e.Y), left.typ))
	}
}

// rightOperand evaluates the right operand of op. A constant shift count can have any type, or none, and becomes a
// uint64.
func (c *compiler) rightOperand(op token.Token, e ast.Expr) *tree.Node {
	if count := c.info.Types[e].Value; count != nil && (op == token.SHL || op == token.SHR) {
		return c.constant(count, tree.U64)
	}
	return c.scalar(e)
}

var operators = map[token.Token]tree.Op{
	token.ADD: tree.Add, token.SUB: tree.Sub, token.MUL: tree.Mul, token.QUO: tree.Div, token.REM: tree.Rem,
	token.AND: tree.And, token.AND_NOT: tree.And, token.OR: tree.Or, token.XOR: tree.Xor, token.SHL: tree.Shl, token.SHR: tree.Shr,
	token.EQL: tree.Eq, token.NEQ: tree.Ne, token.LSS: tree.Lt, token.LEQ: tree.Le, token.GTR: tree.Lt, token.GEQ: tree.Le,
}

func (c *compiler) operate(op token.Token, pos token.Pos, x, y *tree.Node) *tree.Node {
	c.setPosition(pos)
	switch op {
	case token.GTR, token.GEQ:
		x, y = y, x
	case token.AND_NOT:
		y = c.b.Unary(tree.Not, y)
	case token.QUO, token.REM:
		// After inlining, a divisor can be zero although Go does not see a constant. That has to trap at run time.
		if y.Op == tree.Const && y.Imm == 0 {
			y = c.b.Get(c.b.Var(y))
		}
	}
	return c.b.Binary(operators[op], x, y)
}

// shortCircuit compiles && or ||. It needs no branch if the right side has no effect and cannot trap.
func (c *compiler) shortCircuit(op tree.Op, left *tree.Node, evaluate func() *tree.Node) *tree.Node {
	var right *tree.Node
	work := c.b.Collect(func() { right = evaluate() })
	c.stopOnError()
	if isSpeculable(work) {
		c.b.Append(work...)
		return c.b.Binary(op, left, right)
	}
	result, undecided := c.b.Var(left), left
	if op == tree.Or {
		undecided = c.b.Unary(tree.Not, left)
	}
	c.b.If(undecided, func() {
		c.b.Append(work...)
		c.b.Set(result, right)
	}, nil)
	return c.b.Get(result)
}

// isSpeculable reports whether code has no effect and cannot trap, and so can run even if its result is not
// wanted.
func isSpeculable(code []*tree.Node) bool {
	return !slices.ContainsFunc(code, func(n *tree.Node) bool { return !n.Op.IsPure() && n.Op != tree.Get })
}

func (c *compiler) conversion(e *ast.CallExpr) value {
	to := c.require(c.goTypeOf(c.typeOf(e)), e.Pos())
	if known := c.info.Types[e.Args[0]].Value; known != nil && (to.kind == scalarKind || to.isComplex) { // as in T(0.1)
		return c.constantValue(known, to)
	}
	if c.fastMath && to.scalar == tree.F32 {
		if result, ok := c.fastNarrowedCall(e.Args[0]); ok {
			return result
		}
	}
	from := c.operand(e.Args[0])
	v := c.read(from)
	switch {
	case to.kind == scalarKind && to.scalar == v.node.Type && to.scalar.IsFloat():
		preventFusion(v.node)
		return value{node: v.node}
	case to.kind == scalarKind && to.scalar == tree.F32 && isExactInFloat32(v.node):
		return value{node: c.b.Unary(v.node.Op, v.node.Args[0].Args[0])}
	case to.kind == scalarKind:
		return value{node: c.b.Convert(v.node, to.scalar)}
	case to.isComplex:
		return c.convertComplex(v, to.fields[0].scalar)
	case from.typ.kind != sliceKind || to.kind == sliceKind:
		return v
	}
	array := to
	if to.kind == pointerKind {
		array = to.element()
	}
	if array.layout == nil {
		c.unsupported(e.Pos(), "converting a slice of pointers or slices to an array", "copy its elements in a loop")
	}
	c.setPosition(e.Lparen)
	c.b.SliceBound(c.b.Int(array.count), v.items[0].node)
	if to.kind == pointerKind {
		return value{pointer: v.pointer}
	}
	return c.snapshot(c.load(v.pointer.notNil(), array), array)
}

// isExactInFloat32 reports whether n is an operation such as math.Sqrt(float64(x)), where x is a float32.
// Rounding its result to float32 gives the same bits as doing the operation in float32.
func isExactInFloat32(n *tree.Node) bool {
	switch n.Op {
	case tree.Abs, tree.Sqrt, tree.Floor, tree.Ceil, tree.Trunc, tree.RoundEven:
		widened := n.Args[0]
		return n.Type == tree.F64 && widened.Op == tree.Convert && widened.Args[0].Type == tree.F32
	default:
		return false
	}
}
