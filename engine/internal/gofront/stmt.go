package gofront

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
)

func (c *compiler) statements(list []ast.Stmt) {
	for _, s := range list {
		c.statement(s)
	}
}

func (c *compiler) statement(s ast.Stmt) { c.labelled(s, nil) }

func (c *compiler) labelled(s ast.Stmt, label types.Object) {
	if s == nil {
		return
	}
	c.step(s.Pos())
	switch s := s.(type) {
	case *ast.EmptyStmt:
	case *ast.BlockStmt:
		c.statements(s.List)
	case *ast.LabeledStmt:
		c.labelled(s.Stmt, c.info.Defs[s.Label])
	case *ast.ExprStmt:
		if call, ok := ast.Unparen(s.X).(*ast.CallExpr); ok {
			c.call(call)
		} else {
			c.expr(s.X)
		}
	case *ast.DeclStmt:
		c.declaration(s.Decl.(*ast.GenDecl))
	case *ast.AssignStmt:
		c.assignment(s)
	case *ast.IncDecStmt:
		op := map[token.Token]token.Token{token.INC: token.ADD, token.DEC: token.SUB}[s.Tok]
		c.update(s.X, op, s.TokPos, func(of *goType) value { return c.constantValue(constant.MakeInt64(1), of) })
	case *ast.IfStmt:
		c.ifStatement(s)
	case *ast.SwitchStmt:
		c.switchStatement(s, label)
	case *ast.ForStmt:
		c.forStatement(s, label)
	case *ast.RangeStmt:
		c.rangeStatement(s, label)
	case *ast.BranchStmt:
		c.branch(s)
	case *ast.ReturnStmt:
		c.returnStatement(s)
	case *ast.GoStmt:
		c.unsupported(s.Pos(), "a go statement (a goroutine)", "launch more threads instead")
	case *ast.DeferStmt:
		c.unsupported(s.Pos(), "a defer statement", "make the call before each return")
	case *ast.TypeSwitchStmt:
		c.unsupported(s.Pos(), "a type switch on an interface", "switch on a number")
	case *ast.SelectStmt:
		c.unsupported(s.Pos(), "a select statement", "share data through kernel.Shared and t.Sync")
	default:
		c.unsupported(s.Pos(), "a channel send", "share data through kernel.Shared and t.Sync")
	}
}

// declaration compiles a var declaration. Constants and types need no code, since go/types resolves them.
func (c *compiler) declaration(decl *ast.GenDecl) {
	if decl.Tok != token.VAR {
		return
	}
	for _, s := range decl.Specs {
		spec := s.(*ast.ValueSpec)
		values := c.values(spec.Values)
		for i, name := range spec.Names {
			c.step(name.Pos())
			object := c.info.Defs[name]
			if len(spec.Values) == 0 {
				values = append(values, c.zero(c.require(c.goTypeOf(object.Type()), name.Pos())))
			}
			c.declare(object, values[i])
		}
	}
}

func (c *compiler) assignment(s *ast.AssignStmt) {
	if s.Tok != token.ASSIGN && s.Tok != token.DEFINE {
		op := s.Tok - token.ADD_ASSIGN + token.ADD
		c.update(s.Lhs[0], op, s.TokPos, func(of *goType) value {
			if of.isComplex {
				return c.expr(s.Rhs[0])
			}
			return value{node: c.rightOperand(op, s.Rhs[0])}
		})
		return
	}
	c.assign(s.Lhs, func() []value {
		if len(s.Lhs) == 1 { // With one target, the right side needs no snapshot.
			return []value{c.expr(s.Rhs[0])}
		}
		return c.values(s.Rhs)
	})
}

// assign evaluates the operands on the left, and then the right side, before it
// assigns or declares anything.
func (c *compiler) assign(targets []ast.Expr, evaluate func() []value) {
	places := make([]operand, len(targets))
	declared := make([]types.Object, len(targets))
	for i, target := range targets {
		if name, ok := target.(*ast.Ident); ok && name.Name != "_" {
			declared[i] = c.info.Defs[name]
		}
		if declared[i] == nil {
			places[i] = c.operand(target)
		}
	}
	values := evaluate()
	for i, target := range targets {
		if declared[i] != nil {
			c.declare(declared[i], values[i])
		} else if places[i].typ != nil {
			p := places[i].locate()
			c.setPosition(target.Pos())
			c.store(p, places[i].typ, values[i])
		}
	}
}

// update compiles "target op= operand".
func (c *compiler) update(target ast.Expr, op token.Token, pos token.Pos, operand func(of *goType) value) {
	o := c.operand(target)
	y := operand(o.typ)
	p := o.locate()
	result := c.load(p, o.typ)
	if o.typ.isComplex {
		result = c.operateOnComplex(op, pos, result, y)
	} else {
		result.node = c.operate(op, pos, result.node, y.node)
	}
	c.setPosition(target.Pos())
	c.store(p, o.typ, result)
}
