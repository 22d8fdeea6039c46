package gofront

import (
	"go/ast"
	"go/token"
	"go/types"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// beginLoop marks the variables that are declared from now on as lasting for one iteration. Call end after the
// loop's body.
func (c *compiler) beginLoop() (end func()) {
	outer := c.loopStart
	c.loopStart = len(c.cells)
	return func() { c.loopStart = outer }
}

func (c *compiler) forStatement(s *ast.ForStmt, label types.Object) {
	c.statement(s.Init)
	defer c.beginLoop()()
	if init, ok := s.Init.(*ast.AssignStmt); ok {
		for _, name := range init.Lhs { // each iteration has its own copy of these
			if root := c.variables[c.info.Defs[nameOf(name)]].root; root != nil {
				root.loopStart = c.loopStart
			}
		}
	}
	c.b.Loop(func(loop *tree.Node) {
		if s.Cond != nil {
			c.b.BreakUnless(c.loopCondition(s.Cond, loop), loop)
		}
		c.compileBodyOf(jumpTarget{label: label, node: loop}, s.Body.List)
	}, func() { c.statement(s.Post) })
}

// loopCondition evaluates the condition of a loop. In "j > 0 && x[j] > v" it leaves the loop as soon as the first
// part is false, so that the optimiser can count the iterations.
func (c *compiler) loopCondition(e ast.Expr, loop *tree.Node) *tree.Node {
	both, ok := ast.Unparen(e).(*ast.BinaryExpr)
	if !ok || both.Op != token.LAND || c.info.Types[e].Value != nil {
		return c.scalar(e)
	}
	defer c.descend(e)()
	left := c.loopCondition(both.X, loop)
	var right *tree.Node
	work := c.b.Collect(func() { right = c.scalar(both.Y) })
	c.stopOnError()
	if isSpeculable(work) {
		c.b.Append(work...)
		return c.b.Binary(tree.And, left, right)
	}
	c.b.BreakUnless(left, loop)
	c.b.Append(work...)
	return right
}

func (c *compiler) rangeStatement(s *ast.RangeStmt, label types.Object) {
	var targets []ast.Expr
	for _, e := range []ast.Expr{s.Key, s.Value} {
		if e != nil {
			targets = append(targets, e)
		}
	}
	if c.goTypeOf(c.typeOf(s.X)).kind == functionKind {
		c.rangeOverFunction(s, targets, label)
		return
	}
	blank, _ := s.Value.(*ast.Ident)
	wantsElement := s.Value != nil && (blank == nil || blank.Name != "_")
	count, elements := c.rangeOver(s.X, wantsElement)

	defer c.beginLoop()()
	c.b.CountedLoop(c.b.Const(count.Type, 0), count, c.b.Const(count.Type, 1), func(loop, i *tree.Node) {
		c.assign(targets, func() []value {
			if !wantsElement {
				return []value{{node: i}, {}}
			}
			return []value{{node: i}, c.load(c.elementOf(elements.start(), elements.element, i), elements.element)}
		})
		c.compileBodyOf(jumpTarget{label: label, node: loop}, s.Body.List)
	})
}

func (c *compiler) rangeOver(e ast.Expr, wantsElement bool) (count *tree.Node, elements sequence) {
	s := c.require(c.goTypeOf(c.typeOf(e)), e.Pos())
	array := s
	if s.kind == pointerKind {
		array = s.element()
	}
	switch {
	case s.kind == scalarKind:
		return c.scalar(e), elements
	case array.kind == arrayKind && !wantsElement && !c.hasCall(e): // Go does not evaluate it
		return c.b.Int(array.count), elements
	case !wantsElement:
		return c.lenOrCap(c.operand(e), false), elements
	}
	elements = c.sequence(operand{typ: s, value: c.evaluateSnapshot(e)}, e.Pos())
	return elements.length, elements
}

func (c *compiler) hasCall(e ast.Expr) bool {
	for node := range ast.Preorder(e) {
		c.step(node.Pos())
		if call, ok := node.(*ast.CallExpr); ok && c.info.Types[call].Value == nil && !c.info.Types[call.Fun].IsType() {
			return true
		}
	}
	return false
}
