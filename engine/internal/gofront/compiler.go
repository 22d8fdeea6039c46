package gofront

import (
	"fmt"
	"go/token"
	"go/types"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// compiler is the state of one pass over a kernel.
type compiler struct {
	*frame // of the function being compiled
	b      *tree.Builder
	user   *unit // the user's source, as opposed to the library's
	facts  *pointerFacts
	// prologue runs before the kernel's body, so all of the body can use its values.
	prologue []*tree.Node
	cells    []*cell
	// loopStart is the number of cells that existed when the innermost loop began. A cell with that number or a
	// higher one lasts for only one iteration.
	loopStart int
	goTypes   map[string]*goType
	globals   map[types.Object]operand
	shared    map[sharedSite]*tree.Node
	tables    map[string]*tree.Node
	steps     int
	fastMath  bool
	// dynamicElement is the type of dynamic shared memory, once the kernel has used that.
	dynamicElement *goType
	// indirectCalls counts the calls of function values.
	indirectCalls int
}

func newCompiler(u *unit, spec kernelSpec, facts *pointerFacts) *compiler {
	return &compiler{
		frame:   newFrame(u, spec.decl, nil),
		b:       tree.NewBuilder(spec.name),
		user:    u,
		facts:   facts,
		goTypes: map[string]*goType{},
		globals: map[types.Object]operand{},
		shared:  map[sharedSite]*tree.Node{},
		tables:  map[string]*tree.Node{},
	}
}

// setPosition sets the source position of the nodes and errors that are made next. Code from the library keeps
// its caller's position.
func (c *compiler) setPosition(pos token.Pos) {
	if c.unit == c.user && pos.IsValid() {
		c.b.At = c.user.position(pos)
	}
}

// step is called for each piece of work, to enforce the limits.
func (c *compiler) step(pos token.Pos) {
	c.setPosition(pos)
	c.steps++
	if c.steps > maxSteps {
		c.b.Fail(fmt.Sprintf("the kernel has more than %d statements and expressions, counting a function once for each call", maxSteps),
			"use loops in place of repeated calls")
	}
	c.stopOnError()
}

func (c *compiler) stopOnError() {
	if err := c.b.Err(); err != nil {
		panic(refusal{err})
	}
}

// refuse ends the compile with an error at pos, or at the present position if pos is not valid.
func (c *compiler) refuse(pos token.Pos, message, fix string) {
	c.stopOnError()
	c.setPosition(pos)
	refuse(c.b.At, message, fix)
}

func (c *compiler) unsupported(pos token.Pos, construct, fix string) {
	c.refuse(pos, construct+" is not supported in a kernel", fix)
}

// pass compiles the kernel once. It returns false if the pass was abandoned: see [restartPass].
func (c *compiler) pass(spec kernelSpec) (completed bool) {
	defer func() {
		if failure := recover(); failure != nil && failure != (restartPass{}) {
			panic(failure)
		}
	}()
	c.kernel(spec)
	return true
}

func (c *compiler) kernel(spec kernelSpec) {
	signature := c.signature(spec.decl)
	c.setPosition(spec.decl.Pos())
	if spec.decl.Body == nil {
		c.unsupported(spec.decl.Pos(), "a function without a body", "write it in Go")
	}
	for i, arg := range spec.typeArgs {
		c.typeArgs.bind(signature.TypeParams().At(i), c.intern(arg, c.typeArgs))
	}
	if spec.block != [3]int{} {
		c.b.RequireBlock(spec.block)
	}
	thread := signature.Params().At(0)
	c.declare(thread, c.thread(c.goTypeOf(thread.Type()).element(), spec.block))
	c.parameters(signature.Params(), spec.constants)
	c.statements(spec.decl.Body.List)
}

// thread returns the kernel's first argument, a *kernel.Thread. The block is zero unless the kernel declares
// one.
func (c *compiler) thread(s *goType, block [3]int) value {
	v := c.uninitialised(s)
	for coordinate := range tree.Coordinates {
		for axis := range 3 {
			v.items[coordinate].items[axis].node = c.b.Builtin(coordinate, axis)
		}
	}
	for axis, size := range block {
		if size > 0 {
			v.items[tree.BlockDim].items[axis].node = c.b.Int(int64(size))
		}
		if size == 1 {
			v.items[tree.LocalID].items[axis].node = c.b.Int(0)
		}
	}
	p := c.temporary(s, v)
	p.readOnlyName = "the kernel.Thread"
	return value{pointer: p}
}
