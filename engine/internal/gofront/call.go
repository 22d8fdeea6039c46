package gofront

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// frame is the state of compiling one inlined call of a function.
type frame struct {
	*unit
	decl *ast.FuncDecl // nil unless the function has a name
	// closure is the cell of a function literal, or of the body of a range over a function.
	closure *cell
	caller  *frame // nil for the kernel
	// isKernel means that a return ends the thread.
	isKernel bool
	// initialises is set in the frame that computes the initial value of a package-level variable.
	initialises bool
	typeArgs    *typeArguments
	variables   map[types.Object]operand
	// exit is the block that a return leaves, after it has assigned to results.
	exit           *tree.Node
	results        []operand
	entryLoopStart int          // compiler.loopStart when the function was entered
	targets        []jumpTarget // the enclosing loops and switches, innermost last
	depth          int          // of the expression being compiled
}

func newFrame(u *unit, decl *ast.FuncDecl, caller *frame) *frame {
	return &frame{
		unit: u, decl: decl, caller: caller, isKernel: caller == nil, variables: map[types.Object]operand{},
		typeArgs: &typeArguments{of: map[*types.TypeParam]*goType{}, known: map[types.Type]*goType{}},
	}
}

const recursionFix = "use a loop, with an array for a stack"

// enter makes f the current frame. Call leave to go back to the caller's.
func (c *compiler) enter(f *frame, pos token.Pos) (leave func()) {
	// A closure can call the function that called it, as nested loops over one iterator do.
	calls, throughClosure := 0, false
	for outer := f.caller; outer != nil; outer = outer.caller {
		calls++
		throughClosure = throughClosure || outer.closure != nil
		sameInstance := f.decl != nil && outer.decl == f.decl && outer.typeArgs.key == f.typeArgs.key
		if sameInstance && f.closure == nil && !throughClosure {
			c.unsupported(pos, "recursion, as in this call of "+brief(f.decl.Name.Name)+",", recursionFix)
		}
	}
	if calls > tree.MaxCallDepth && f.unit == c.user {
		c.refuse(pos, fmt.Sprintf("calls nest more than %d deep", tree.MaxCallDepth), "merge some of the functions, and replace any recursion with a loop")
	}
	c.setPosition(pos)
	at := c.b.At
	c.frame = f
	f.entryLoopStart = c.loopStart
	return func() { c.frame, c.b.At = f.caller, at }
}

// invocation is a call of a function or a method.
type invocation struct {
	syntax   *ast.CallExpr
	function *types.Func // as it is declared
	typeArgs []*goType
	args     []value // with the receiver first
}

func (c *compiler) call(e *ast.CallExpr) []value {
	c.step(e.Pos())
	if c.info.Types[e.Fun].IsType() {
		return []value{c.conversion(e)}
	}
	callee := withoutTypeArguments(e.Fun)
	switch f := c.objectOf(callee).(type) {
	case *types.Builtin:
		return c.builtin(e, f.Name())
	case *types.Func:
		if f.Signature().Recv() != nil {
			return c.invoke(c.method(invocation{syntax: e, function: f}, callee.(*ast.SelectorExpr)))
		}
		call := c.functionCall(e, f)
		call.args = c.values(e.Args)
		return c.invoke(call)
	case nil:
		if name, ok := callee.(*ast.Ident); ok { // perhaps from a package that is imported with a dot
			c.require(c.goTypeOf(c.typeOf(name)), e.Pos())
		}
	}
	return c.callValue(e)
}

// functionCall returns a call of a function that is not a method, without its arguments.
func (c *compiler) functionCall(e *ast.CallExpr, f *types.Func) invocation {
	call := invocation{syntax: e, function: f.Origin()}
	c.implementation(call) // to refuse the function before its arguments
	for arg := range c.info.Instances[nameOf(withoutTypeArguments(e.Fun))].TypeArgs.Types() {
		call.typeArgs = append(call.typeArgs, c.intern(arg, c.typeArgs))
	}
	return call
}

// method evaluates the receiver and the arguments of a method.
func (c *compiler) method(call invocation, callee *ast.SelectorExpr) invocation {
	var first operand
	var rest []value
	if c.info.Selections[callee].Kind() == types.MethodExpr {
		args := c.values(call.syntax.Args)
		receiver := operand{typ: c.require(c.goTypeOf(c.typeOf(callee.X)), callee.Pos()), value: args[0]}
		call, first = c.bindReceiver(call, receiver, callee.Sel.Pos())
		rest = args[1:]
	} else {
		call, first = c.bindReceiver(call, c.operand(callee.X), callee.Sel.Pos())
		rest = c.values(call.syntax.Args)
	}
	call.args = append([]value{first.value}, rest...)
	return call
}

// bindReceiver finds the method of the receiver's concrete type, since the syntax may name a method of a type
// parameter. It also returns the receiver, as a pointer or a value according to what that method takes.
func (c *compiler) bindReceiver(call invocation, receiver operand, pos token.Pos) (bound invocation, first operand) {
	owner := func() *goType {
		if receiver.typ.kind == pointerKind {
			return receiver.typ.element()
		}
		return receiver.typ
	}
	found, path, _ := types.LookupFieldOrMethod(c.require(owner(), pos).source, true, call.function.Pkg(), call.function.Name())
	receiver = c.selected(receiver, path[:len(path)-1], pos)
	call.function = found.(*types.Func).Origin()
	call.typeArgs = c.require(owner(), pos).args

	switch isPointer := receiver.typ.kind == pointerKind; {
	case hasPointerReceiver(call.function) && !isPointer:
		return call, operand{typ: pointerTo(owner()), value: value{pointer: c.addressOf(receiver)}}
	case !hasPointerReceiver(call.function) && isPointer:
		return call, operand{typ: owner(), value: c.snapshot(c.read(c.pointee(receiver, pos)), owner())}
	}
	return call, operand{typ: receiver.typ, value: c.snapshot(c.read(receiver), receiver.typ)}
}

// implementation returns the declaration to inline for a call, and the unit that holds it. Both are nil for an
// intrinsic. It refuses a function that has neither a body nor a version in package portable.
func (c *compiler) implementation(call invocation) (*unit, *ast.FuncDecl) {
	f, home := types.Object(call.function), c.user
	switch {
	case home.ownPackages[f.Pkg()]:
		home.requireValid(f)
	case intrinsicFor(call.function) != nil:
		return nil, nil
	default:
		home = libraries[f.Pkg().Path()]()
	}
	decl := home.declarations[f][0].(*ast.FuncDecl)
	if decl.Body != nil {
		return home, decl
	}
	if home == c.user {
		c.unsupported(decl.Pos(), "a function without a body", "write it in Go")
	}
	home = libraries[portablePath]()
	name, _ := precisionOf(f)
	if portableVersion := home.pkg.Scope().Lookup(name); portableVersion != nil && f.Pkg().Path() != complexPath {
		return home, home.declarations[portableVersion][0].(*ast.FuncDecl)
	}
	c.unsupported(call.syntax.Pos(), f.Pkg().Name()+"."+f.Name(), "compute it in a function of your own, or on the host")
	return nil, nil
}

// precisionOf splits a name such as Exp, Exp32 or Log2F32 into the function's name in package math, and its
// float type.
func precisionOf(f types.Object) (name string, float types.BasicKind) {
	if name, single := strings.CutSuffix(f.Name(), "32"); single {
		return strings.TrimSuffix(name, "F"), types.Float32
	}
	return f.Name(), types.Float64
}

func (c *compiler) invoke(call invocation) []value {
	home, decl := c.implementation(call)
	if decl == nil {
		c.setPosition(call.syntax.Pos())
		return intrinsicFor(call.function)(c, call)
	}
	if c.fastMath && !home.ownPackages[call.function.Pkg()] {
		return c.fastLibraryCall(call, func() []value { return c.inline(call, home, decl) })
	}
	return c.inline(call, home, decl)
}

func (c *compiler) inline(call invocation, home *unit, decl *ast.FuncDecl) []value {
	f := newFrame(home, decl, c.frame)
	signature := home.signature(decl)
	typeParams := signature.TypeParams()
	if signature.Recv() != nil {
		typeParams = signature.RecvTypeParams()
	}
	if !home.ownPackages[call.function.Pkg()] {
		_, float := precisionOf(call.function)
		call.typeArgs = []*goType{c.goTypeOf(types.Typ[float])}
	}
	for i, arg := range call.typeArgs {
		f.typeArgs.bind(typeParams.At(i), arg)
	}
	defer c.enter(f, call.syntax.Pos())()
	return c.compileFunction(signature, decl.Body, call.syntax, call.args)
}

// compileFunction compiles a function in the frame that was just entered, and returns its results.
func (c *compiler) compileFunction(signature *types.Signature, body *ast.BlockStmt, syntax *ast.CallExpr, args []value) []value {
	params := signature.Params()
	if signature.Recv() != nil {
		c.declare(signature.Recv(), args[0])
		args = args[1:]
	}
	last := params.Len() - 1
	if signature.Variadic() && !syntax.Ellipsis.IsValid() {
		args = append(args[:last:last], c.packVariadic(params.At(last), args[last:]))
	}
	for i, arg := range args {
		c.declare(params.At(i), arg)
	}
	return c.body(body, signature.Results())
}

// packVariadic makes the slice that a variadic function takes.
func (c *compiler) packVariadic(param *types.Var, args []value) value {
	slice := c.require(c.goTypeOf(param.Type()), param.Pos())
	if len(args) == 0 {
		return c.zero(slice)
	}
	array := c.require(arrayOf(slice.element(), int64(len(args))), param.Pos())
	if !array.isLargeArray() {
		return c.sliceOver(array, value{items: args})
	}
	p := pointerAt(c.b.AllocateVariable(tree.Local, array.layout))
	for i, arg := range args {
		c.store(c.itemOf(p, array, i), array.element(), arg)
	}
	return c.sliceOver(array, value{pointer: p, isPrivateCopy: true})
}

// body compiles an inlined function, and returns its results.
func (c *compiler) body(body *ast.BlockStmt, results *types.Tuple) []value {
	list := body.List
	for result := range results.Variables() {
		c.require(c.goTypeOf(result.Type()), result.Pos())
	}
	first := c.firstReturn(body)
	returnsOnlyAtEnd := first != nil && list[len(list)-1] == ast.Stmt(first)
	switch {
	case first == nil && results.Len() == 0:
		c.statements(list)
		return nil
	case returnsOnlyAtEnd && results.Len() > 0 && results.At(0).Name() == "":
		c.statements(list[:len(list)-1])
		return c.values(first.Results)
	}
	for result := range results.Variables() {
		s := c.goTypeOf(result.Type())
		if result.Name() == "" {
			c.variables[result] = c.variable(s, c.uninitialised(s))
		} else {
			c.variables[result] = c.variable(s, c.zero(s))
		}
		c.results = append(c.results, c.variables[result])
	}
	c.b.Block(func(exit *tree.Node) {
		c.exit = exit
		c.statements(list)
	})
	var values []value
	for _, result := range c.results {
		values = append(values, c.snapshot(c.read(result), result.typ))
	}
	return values
}

func (c *compiler) firstReturn(body *ast.BlockStmt) (first *ast.ReturnStmt) {
	ast.Inspect(body, func(node ast.Node) bool {
		c.steps++
		if found, ok := node.(*ast.ReturnStmt); ok && first == nil {
			first = found
		}
		_, isLiteral := node.(*ast.FuncLit)
		return first == nil && !isLiteral
	})
	return first
}

func (c *compiler) returnStatement(s *ast.ReturnStmt) {
	for i, v := range c.values(s.Results) {
		c.setPosition(s.Pos())
		c.store(c.results[i].locate(), c.results[i].typ, v.asResult(c.entryLoopStart))
	}
	c.jump(tree.Return, noTarget)
}
