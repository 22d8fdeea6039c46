package gofront

import (
	"go/ast"
	"go/types"
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// rangeFuncLoop is a range over a function, whose body is the function that the iterator calls.
type rangeFuncLoop struct {
	// body is the Block around the loop's body. Leaving it returns to the iterator.
	body *tree.Node
	// exit is an IR variable. It is 0 until the body jumps out of the loop, and then 1 more than that jump's
	// index in jumps. The jump is made once the iterator has returned.
	exit  *tree.Node
	jumps []func()
}

func (c *compiler) leaveRange(r *rangeFuncLoop, jump func()) {
	r.jumps = append(r.jumps, jump)
	c.b.Set(r.exit, c.b.Const(tree.I32, uint64(len(r.jumps))))
	c.b.Jump(tree.Break, r.body)
}

func (c *compiler) rangeOverFunction(s *ast.RangeStmt, variables []ast.Expr, label types.Object) {
	iterator := c.dereference(c.expr(s.X).pointer, s.X.Pos())
	r := &rangeFuncLoop{exit: c.b.Var(c.b.Const(tree.I32, 0))}
	home := c.frame
	ended := false
	exitIs := func(n int) *tree.Node { return c.b.Binary(tree.Eq, c.b.Get(r.exit), c.b.Const(tree.I32, uint64(n))) }

	yield := c.newFunction(func(self pointer, syntax *ast.CallExpr, args []value) []value {
		if ended || r.body != nil {
			c.unsupported(syntax.Pos(), "calling the body of a range loop after the loop, or from within itself,", "call yield only from the iterator")
		}
		// The body sees the variables, the results and the loops of the function around it.
		f := *home
		f.caller = c.frame
		f.closure = c.cells[self.cells[0]]
		f.targets = slices.Clone(home.targets)
		defer c.enter(&f, syntax.Pos())()
		f.entryLoopStart = home.entryLoopStart

		jumps, running := len(r.jumps), exitIs(0)
		iteration := c.b.Node(tree.Block, tree.Void, 0)
		r.body = iteration
		iteration.Body = c.b.Collect(func() {
			c.assign(variables, func() []value { return args })
			c.compileBodyOf(jumpTarget{label: label, rangeFunc: r}, s.Body.List)
		})
		r.body = nil
		if len(r.jumps) == jumps {
			c.b.Append(iteration)
			return []value{{node: c.b.Bool(true)}}
		}
		c.setPosition(s.For)
		c.b.Check(running, tree.Trap{Cause: tree.RangeContinued})
		c.b.Append(iteration)
		return []value{{node: exitIs(0)}}
	}, nil)

	c.callIndirect(iterator, &ast.CallExpr{Fun: s.X}, []value{yield}, nil)
	ended = true
	for i, jump := range r.jumps {
		if jump != nil {
			c.b.If(exitIs(i+1), jump, nil)
		}
	}
}
