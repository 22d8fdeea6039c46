package tree

import (
	"fmt"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// Builder appends nodes to a kernel. It enforces the limits as it goes, and
// leaves types and scopes to [Verify], so no mistake makes it panic.
type Builder struct {
	// At is the source position given to the nodes, traps and errors that are made next.
	At Position
	// Precise is copied to the nodes that are made next.
	Precise bool

	kernel      Kernel
	list        []*Node
	nesting     int
	bytes       map[Type]int64
	paramBytes  int64
	printBuffer *Node // see Print
	err         error
}

// NewBuilder starts a kernel.
func NewBuilder(name string) *Builder {
	return &Builder{kernel: Kernel{Name: name}, bytes: map[Type]int64{}}
}

// Fail records a mistake. The first one is kept.
func (b *Builder) Fail(message, fix string) {
	if b.err == nil {
		b.err = b.At.Error(message, fix)
	}
}

// Error returns a compile error at p.
func (p Position) Error(message, fix string) *diag.Error {
	return &diag.Error{File: p.File, Line: p.Line, Column: p.Column, Message: message, Fix: fix}
}

// Err returns the first mistake.
func (b *Builder) Err() error { return b.err }

// Finish returns the kernel as it stands, which later calls do not change.
func (b *Builder) Finish() (*Kernel, error) {
	if b.nesting > 0 {
		b.Fail("the kernel is finished inside one of its own branches or loops", "finish it after the outermost one")
	}
	if b.err != nil {
		return nil, b.err
	}
	k := b.kernel
	k.Body = b.list
	return &k, nil
}

// SetBlock gives the kernel a default block.
func (b *Builder) SetBlock(block [3]int) { b.kernel.Block = block }

// RequireBlock is SetBlock for a kernel that can run with no other block.
func (b *Builder) RequireBlock(block [3]int) { b.kernel.Block, b.kernel.BlockRequired = block, true }

// Node makes a node that is in no list yet.
func (b *Builder) Node(op Op, t Type, imm uint64, args ...*Node) *Node {
	if b.kernel.Nodes == MaxNodes {
		b.Fail(fmt.Sprintf("the kernel has more than %d nodes, counting a function once for each call", MaxNodes),
			"use loops in place of repeated code, or split the kernel")
	}
	b.kernel.Nodes++
	return &Node{ID: b.kernel.Nodes - 1, Op: op, Type: t, Precise: b.Precise, Imm: imm, Args: args, At: b.At}
}

// Append adds nodes to the list being built.
func (b *Builder) Append(nodes ...*Node) {
	if b.err == nil {
		b.list = append(b.list, nodes...)
	}
}

// Emit appends a new node.
func (b *Builder) Emit(op Op, t Type, args ...*Node) *Node {
	n := b.Node(op, t, 0, args...)
	b.Append(n)
	return n
}

// Collect returns the nodes that build emits, as a nested list.
func (b *Builder) Collect(build func()) []*Node {
	if b.nesting == MaxNesting {
		b.Fail(fmt.Sprintf("branches, loops and calls nest more than %d deep", MaxNesting), "flatten the code with early returns or loops")
	}
	if build == nil || b.err != nil {
		return nil
	}
	outer := b.list
	b.list = nil
	b.nesting++
	build()
	b.nesting--
	inner := b.list
	b.list = outer
	return inner
}

// Const returns the constant with the given bits.
func (b *Builder) Const(t Type, bits uint64) *Node { return b.Node(Const, t, t.Wrap(bits)) }

// Int returns a constant of Go's type int.
func (b *Builder) Int(v int64) *Node { return b.Const(I64, uint64(v)) }

// Bool returns a constant.
func (b *Builder) Bool(v bool) *Node {
	if v {
		return b.Const(Bool, 1)
	}
	return b.Const(Bool, 0)
}

// Float returns v rounded to the float type t.
func (b *Builder) Float(t Type, v float64) *Node { return b.Const(t, t.FloatBits(v)) }

// Builtin returns one axis, from 0 to 2, of one of the thread's coordinates.
func (b *Builder) Builtin(c Coordinate, axis int) *Node {
	return b.Node(Builtin, I64, c.Along(uint64(axis)))
}

// Var declares a variable.
func (b *Builder) Var(initial *Node) *Node { return b.Emit(Var, initial.Type, initial) }

// Get reads a variable.
func (b *Builder) Get(variable *Node) *Node { return b.Emit(Get, variable.Type, variable) }

// Set writes a variable.
func (b *Builder) Set(variable, value *Node) { b.Emit(Set, Void, variable, value) }

// MaxPrinted is CUDA's limit on the values of one printf.
const MaxPrinted = 32

// Print emits a call of printf. All the calls pass their values through one array in local memory.
func (b *Builder) Print(format *Node, values []*Node) {
	if b.printBuffer == nil {
		b.printBuffer = b.Allocate(Local, U64, MaxPrinted)
	}
	b.kernel.Prints = true
	b.Emit(Print, Void, append([]*Node{format, b.printBuffer}, values...)...)
}

// If builds a branch. Either arm can be nil.
func (b *Builder) If(condition *Node, then, otherwise func()) {
	n := b.Emit(If, Void, condition)
	n.Body, n.Tail = b.Collect(then), b.Collect(otherwise)
}

// Block builds a list that a Break can leave.
func (b *Builder) Block(body func(block *Node)) {
	n := b.Emit(Block, Void)
	n.Body = b.Collect(func() { body(n) })
}

// Loop builds a loop. The tail, which can be nil, runs after each iteration.
func (b *Builder) Loop(body func(loop *Node), tail func()) {
	n := b.Emit(Loop, Void)
	n.Body = b.Collect(func() { body(n) })
	n.Tail = b.Collect(tail)
}

// Jump emits a Break or a Continue.
func (b *Builder) Jump(op Op, target *Node) { b.Emit(op, Void).Target = target }

// BreakUnless leaves target when condition is false.
func (b *Builder) BreakUnless(condition, target *Node) {
	b.If(b.Unary(Not, condition), func() { b.Jump(Break, target) }, nil)
}

// CountedLoop builds the loop "for i := from; i < to; i += step".
func (b *Builder) CountedLoop(from, to, step *Node, body func(loop, i *Node)) {
	counter := b.Var(from)
	b.Loop(func(loop *Node) {
		i := b.Get(counter)
		b.BreakUnless(b.Binary(Lt, i, to), loop)
		body(loop, i)
	}, func() {
		b.Set(counter, b.Binary(Add, b.Get(counter), step))
	})
}
