package gofront

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// This file compiles function values. A function value is a pointer to a cell that identifies the function, and the
// cells after that one hold what it has captured. So it can be stored, chosen and returned as any pointer can. A
// call inlines each function that the pointer can point to.

// function compiles a call of the function value that self points to.
type function func(self pointer, syntax *ast.CallExpr, args []value) []value

// capture is a value that a closure or a method value has captured.
type capture struct {
	typ   *goType
	value value
	// offset is the distance from the function's cell to the capture's first cell.
	offset int64
}

func (c *compiler) newFunction(call function, captures []capture) value {
	root := &cell{id: len(c.cells), root: len(c.cells), loopStart: c.loopStart, function: call}
	c.cells = append(c.cells, root)
	for i := range captures {
		captures[i].offset = int64(len(c.cells) - root.id)
		c.makeCells(captures[i].typ, captures[i].value, root.id)
	}
	return value{pointer: pointer{pointsTo: pointsTo{spaces: 1 << inCells, cells: []int{root.id}, loopStart: root.loopStart}}}
}

func (c *compiler) captured(self pointer, held capture) value {
	return c.load(c.resolveArrayCell(c.moveCells(self, held.offset), held.typ), held.typ)
}

func pointerTo(s *goType) *goType {
	return &goType{source: types.NewPointer(s.source), kind: pointerKind, elem: s, cells: 1, parts: 1, scalars: 1}
}

// functionLiteral makes a closure. It captures a variable by value if the variable never changes, and by
// address otherwise.
func (c *compiler) functionLiteral(literal *ast.FuncLit) value {
	var variables []types.Object
	var captures []capture
	home := c.frame
	byAddress := map[types.Object]bool{}
	for node := range ast.Preorder(literal.Body) {
		c.steps++
		name, _ := node.(*ast.Ident)
		v := c.info.Uses[name]
		o, isOuter := c.variables[v]
		if _, seen := byAddress[v]; seen || !isOuter {
			continue
		}
		variables = append(variables, v)
		byAddress[v] = o.locate != nil
		if byAddress[v] {
			captures = append(captures, capture{typ: pointerTo(o.typ), value: value{pointer: o.locate()}})
		} else {
			captures = append(captures, capture{typ: o.typ, value: o.value})
		}
	}
	return c.newFunction(func(self pointer, syntax *ast.CallExpr, args []value) []value {
		f := newFrame(home.unit, nil, c.frame)
		f.typeArgs = home.typeArgs
		f.closure = c.cells[self.cells[0]]
		if c.closure == f.closure {
			c.unsupported(syntax.Pos(), "recursion, as in this call of a closure,", recursionFix)
		}
		defer c.enter(f, syntax.Pos())()
		for i, v := range variables {
			held := c.captured(self, captures[i])
			if byAddress[v] {
				c.variables[v] = placeAt(held.pointer, captures[i].typ.elem)
			} else {
				c.variables[v] = operand{typ: captures[i].typ, value: held}
			}
		}
		return c.compileFunction(c.typeOf(literal).(*types.Signature), literal.Body, syntax, args)
	}, captures)
}

// namedFunction evaluates a function's name, a method value or a method expression.
func (c *compiler) namedFunction(e ast.Expr, f *types.Func) value {
	callee := withoutTypeArguments(e)
	if f.Signature().Recv() == nil {
		call := c.functionCall(&ast.CallExpr{Fun: e}, f)
		return c.newFunction(func(_ pointer, syntax *ast.CallExpr, args []value) []value {
			return c.invoke(invocation{syntax, call.function, call.typeArgs, args})
		}, nil)
	}
	selector := callee.(*ast.SelectorExpr)
	if c.info.Selections[selector].Kind() == types.MethodExpr {
		receiver := c.require(c.goTypeOf(c.typeOf(selector.X)), e.Pos())
		return c.newFunction(func(_ pointer, syntax *ast.CallExpr, args []value) []value {
			call, first := c.bindReceiver(invocation{syntax: syntax, function: f}, operand{typ: receiver, value: args[0]}, token.NoPos)
			call.args = slices.Concat([]value{first.value}, args[1:])
			return c.invoke(call)
		}, nil)
	}
	call, first := c.bindReceiver(invocation{function: f}, c.operand(selector.X), selector.Sel.Pos())
	captures := []capture{{typ: first.typ, value: first.value}}
	return c.newFunction(func(self pointer, syntax *ast.CallExpr, args []value) []value {
		receiver := c.snapshot(c.captured(self, captures[0]), first.typ)
		return c.invoke(invocation{syntax, call.function, call.typeArgs, slices.Concat([]value{receiver}, args)})
	}, captures)
}

// callValue compiles a call of anything but a function's name or a method.
func (c *compiler) callValue(e *ast.CallExpr) []value {
	callee := c.expr(e.Fun)
	args := c.values(e.Args)
	var results []*goType
	if tuple, several := c.typeOf(e).(*types.Tuple); several {
		for result := range tuple.Variables() {
			results = append(results, c.require(c.goTypeOf(result.Type()), e.Pos()))
		}
	} else {
		results = append(results, c.require(c.goTypeOf(c.typeOf(e)), e.Pos()))
	}
	return c.callIndirect(c.dereference(callee.pointer, e.Lparen), e, args, results)
}

// callIndirect calls the function that p points to.
func (c *compiler) callIndirect(p pointer, syntax *ast.CallExpr, args []value, results []*goType) (values []value) {
	callees := c.destinations(p)
	c.noteCallees(callees)
	call := func(to destination) []value {
		self := pointer{pointsTo: p.pointsTo}
		self.cells = []int{to.cell.id}
		return to.cell.function(self, syntax, slices.Clone(args))
	}
	if len(callees) == 1 {
		return call(callees[0])
	}
	variables := make([]operand, len(results))
	for i, s := range results {
		variables[i] = c.variable(s, c.uninitialised(s))
	}
	for _, to := range callees {
		c.b.If(to.isChosen(), func() {
			for i, v := range call(to) {
				c.store(variables[i].locate(), results[i], v)
			}
		}, nil)
	}
	for i, v := range variables {
		values = append(values, c.snapshot(c.read(v), results[i]))
	}
	return values
}

// declaredSoFar removes from a function value the functions that are declared later in the source. Otherwise a
// closure that calls the old value of the variable that it is assigned to would seem to call itself.
func (c *compiler) declaredSoFar(p pointer) pointer {
	existing, _ := slices.BinarySearch(p.cells, len(c.cells))
	p.cells = p.cells[:existing]
	return p
}

// restartPass is the panic that abandons a pass whose cells no longer have the numbers of the pass before.
type restartPass struct{}

// noteCallees restarts the pass if a call inlines other functions than it did in the last one. The cells from here
// on get new numbers, so the facts about them are dropped.
func (c *compiler) noteCallees(callees []destination) {
	var ids []int
	for _, to := range callees {
		ids = append(ids, to.cell.id)
	}
	facts, site := c.facts, c.indirectCalls
	c.indirectCalls++
	if site == len(facts.callees) {
		facts.callees = append(facts.callees, ids)
	}
	if !slices.Equal(facts.callees[site], ids) {
		facts.callees = append(facts.callees[:site], ids)
		facts.forgetFrom(len(c.cells))
		panic(restartPass{})
	}
}
