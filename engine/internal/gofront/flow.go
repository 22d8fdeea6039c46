package gofront

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// jumpTarget is a loop or a switch that encloses the statement being compiled.
type jumpTarget struct {
	label types.Object
	// One of these is set.
	node      *tree.Node
	rangeFunc *rangeFuncLoop
}

// noTarget is the index in frame.targets for a Return, which leaves all of them.
const noTarget = -1

func (t jumpTarget) isLoop() bool { return t.rangeFunc != nil || t.node.Op == tree.Loop }

func (c *compiler) compileBodyOf(t jumpTarget, body []ast.Stmt) {
	c.targets = append(c.targets, t)
	c.statements(body)
	c.targets = c.targets[:len(c.targets)-1]
}

func (c *compiler) branch(s *ast.BranchStmt) {
	op := tree.Break
	switch s.Tok {
	case token.GOTO:
		c.unsupported(s.Pos(), "goto", "use a labelled break or continue")
	case token.FALLTHROUGH: // switchStatement handles it
		return
	case token.CONTINUE:
		op = tree.Continue
	}
	for i, t := range slices.Backward(c.targets) {
		if (s.Label == nil || t.label == c.info.Uses[s.Label]) && (op == tree.Break || t.isLoop()) {
			c.jump(op, i)
			return
		}
	}
}

// jump emits a Break or a Continue of c.targets[to], or a Return if to is noTarget. If the jump leaves a range
// over a function, it is delayed until that iterator has returned.
func (c *compiler) jump(op tree.Op, to int) {
	for _, t := range slices.Backward(c.targets[to+1:]) {
		if t.rangeFunc != nil {
			c.leaveRange(t.rangeFunc, func() { c.jump(op, to) })
			return
		}
	}
	switch {
	case op == tree.Return && c.isKernel:
		c.b.Emit(tree.Return, tree.Void)
	case op == tree.Return:
		c.b.Jump(tree.Break, c.exit)
	case c.targets[to].rangeFunc == nil:
		c.b.Jump(op, c.targets[to].node)
	case op == tree.Continue:
		c.b.Jump(tree.Break, c.targets[to].rangeFunc.body)
	default:
		c.leaveRange(c.targets[to].rangeFunc, nil)
	}
}

// ifStatement flattens a chain of else-ifs, so that a long one does not nest.
func (c *compiler) ifStatement(s *ast.IfStmt) {
	if _, chained := s.Else.(*ast.IfStmt); !chained {
		c.statement(s.Init)
		switch condition := c.scalar(s.Cond); {
		case c.unit == c.user || condition.Op != tree.Const:
			c.b.If(condition, func() { c.statement(s.Body) }, func() { c.statement(s.Else) })
		case condition.Imm != 0: // In the library, only the live arm of a constant test is compiled.
			c.statement(s.Body)
		default:
			c.statement(s.Else)
		}
		return
	}
	c.b.Block(func(chain *tree.Node) {
		var rest ast.Stmt = s
		for link, ok := s, true; ok; link, ok = rest.(*ast.IfStmt) {
			c.statement(link.Init)
			c.emitCase(chain, c.scalar(link.Cond), func() { c.statement(link.Body) })
			rest = link.Else
		}
		c.statement(rest)
	})
}

// emitCase runs body and leaves the block, if the condition holds.
func (c *compiler) emitCase(block, condition *tree.Node, body func()) {
	c.b.If(condition, func() {
		body()
		c.b.Jump(tree.Break, block)
	}, nil)
}

func (c *compiler) switchStatement(s *ast.SwitchStmt, label types.Object) {
	c.statement(s.Init)
	var tag operand
	if s.Tag != nil {
		tag = c.operand(s.Tag)
		tag.value = c.snapshot(c.read(tag), tag.typ)
	}
	clauses := make([]*ast.CaseClause, len(s.Body.List))
	for i, clause := range s.Body.List {
		clauses[i] = clause.(*ast.CaseClause)
	}
	if !slices.ContainsFunc(clauses, fallsThrough) {
		c.matchClauses(tag, clauses, func(block *tree.Node, i int) { c.compileBodyOf(jumpTarget{label: label, node: block}, clauses[i].Body) })
		return
	}
	// Record which clause matches, and then test for each body in source order.
	chosen := c.b.Var(c.b.Int(-1))
	c.matchClauses(tag, clauses, func(_ *tree.Node, i int) { c.b.Set(chosen, c.b.Int(int64(i))) })
	c.b.Block(func(block *tree.Node) {
		for i, clause := range clauses {
			c.b.If(c.b.Binary(tree.Eq, c.b.Get(chosen), c.b.Int(int64(i))), func() {
				c.compileBodyOf(jumpTarget{label: label, node: block}, clause.Body)
				if fallsThrough(clause) {
					c.b.Set(chosen, c.b.Int(int64(i+1)))
				}
			}, nil)
		}
	})
}

// matchClauses runs body for the first clause that matches, or else for the default.
func (c *compiler) matchClauses(tag operand, clauses []*ast.CaseClause, body func(block *tree.Node, clause int)) {
	matches := func(e ast.Expr) *tree.Node {
		if tag.typ == nil {
			return c.scalar(e)
		}
		return c.equal(tag.value, c.expr(e), tag.typ)
	}
	c.b.Block(func(block *tree.Node) {
		for i, clause := range clauses {
			if clause.List == nil {
				continue
			}
			matched := matches(clause.List[0])
			for _, e := range clause.List[1:] {
				matched = c.shortCircuit(tree.Or, matched, func() *tree.Node { return matches(e) })
			}
			c.emitCase(block, matched, func() { body(block, i) })
		}
		if i := slices.IndexFunc(clauses, func(clause *ast.CaseClause) bool { return clause.List == nil }); i >= 0 {
			body(block, i)
		}
	})
}

func fallsThrough(clause *ast.CaseClause) bool {
	for _, s := range slices.Backward(clause.Body) {
		for labelled, ok := s.(*ast.LabeledStmt); ok; labelled, ok = s.(*ast.LabeledStmt) {
			s = labelled.Stmt
		}
		if _, empty := s.(*ast.EmptyStmt); !empty {
			branch, ok := s.(*ast.BranchStmt)
			return ok && branch.Tok == token.FALLTHROUGH
		}
	}
	return false
}
