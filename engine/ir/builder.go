package ir

import (
	"fmt"
	"math"
	"runtime"
	"strings"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// Builder records one kernel. It is not safe for concurrent use.
type Builder struct {
	core *tree.Builder
	loop *tree.Node // the innermost one being recorded
}

// NewBuilder starts a kernel. Its name can be any text.
func NewBuilder(name string) *Builder { return &Builder{core: tree.NewBuilder(name)} }

// Build returns the kernel recorded so far, or the first mistake in it.
func (b *Builder) Build() (*Kernel, error) {
	k, err := b.atCaller().Finish()
	if err == nil {
		err = tree.Verify(k)
	}
	if err != nil {
		return nil, err
	}
	return (*Kernel)(tree.NewOpaque(k)), nil
}

const thisPackage = "github.com/vyre-runtime/vyre/engine/ir."

// atCaller returns the core builder, with its position set to the call that entered this package.
func (b *Builder) atCaller() *tree.Builder {
	if b.core == nil {
		b.core = tree.NewBuilder("")
	}
	var counters [6]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(2, counters[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, thisPackage) {
			b.core.At = tree.Position{File: frame.File, Line: frame.Line}
			return b.core
		}
	}
}

// nodeOf returns the node behind a Value, a Var or a Buffer.
func (b *Builder) nodeOf(h handle) *tree.Node {
	if h.b != b {
		b.atCaller().Fail("an operand is unset, or comes from another builder", "use only values that this builder returned")
		return b.core.Int(0)
	}
	return h.node
}

// orDetached returns b, or a new builder if b is nil, as it is in a zero Value. The real builder refuses values
// from the new one, and so reports the mistake.
func (b *Builder) orDetached() *Builder {
	if b == nil {
		return NewBuilder("")
	}
	return b
}

// handle is a node, and the builder that it belongs to.
type handle struct {
	b    *Builder
	node *tree.Node
}

// value wraps a node that was computed from some operands.
func (b *Builder) value(n *tree.Node, operands ...Value) Value {
	v := Value{handle: handle{b, n}}
	for _, operand := range operands {
		v.depth = max(v.depth, operand.depth+1)
	}
	if v.depth > tree.MaxExpressionDepth {
		b.core.Fail(fmt.Sprintf("an expression is more than %d operations deep", tree.MaxExpressionDepth), "keep a partial result in a Var")
	}
	return v
}

// scalar checks a type that a caller gave.
func (b *Builder) scalar(t Type) tree.Type {
	if !tree.Type(t).IsScalar() {
		b.atCaller().Fail(fmt.Sprintf("%d is not a type", t), "use one of the package's Type constants")
	}
	return tree.Type(t)
}

// SetBlock gives the kernel a block shape of its own, which launches use
// unless they name another.
func (b *Builder) SetBlock(x, y, z int) {
	core := b.atCaller()
	if min(x, y, z) < 1 || float64(x)*float64(y)*float64(z) > math.MaxInt32 {
		core.Fail(fmt.Sprintf("the block (%d, %d, %d) is empty or huge", x, y, z), "make every axis at least 1, with at most 1024 threads in all")
	}
	core.SetBlock([3]int{x, y, z})
}

// Scalar declares the kernel's next parameter as one value.
func (b *Builder) Scalar(name string, t Type) Value {
	value, _ := b.atCaller().Param(tree.Param{Name: name, Type: b.scalar(t)})
	return b.value(value)
}

// Buffer declares the kernel's next parameter as a slice.
func (b *Builder) Buffer(name string, element Type) Buffer {
	address, length := b.atCaller().Param(tree.Param{Name: name, Type: b.scalar(element), Buffer: true})
	return Buffer{handle: handle{b, address}, length: length, element: tree.Type(element)}
}

// Shared declares an array that a block's threads share. It starts as zeros.
func (b *Builder) Shared(element Type, length int) Buffer {
	core := b.atCaller()
	if length < 0 {
		core.Fail(fmt.Sprintf("a shared array cannot have %d elements", length), "give a length of 0 or more")
	}
	address := core.Allocate(tree.Shared, b.scalar(element), int64(length))
	return Buffer{handle: handle{b, address}, length: core.Int(int64(length)), element: tree.Type(element)}
}

// Int returns a constant of an integer type, which has to hold v.
func (b *Builder) Int(t Type, v int64) Value { return b.integer(t, uint64(v), v < 0, fmt.Sprint(v)) }

// Uint is [Builder.Int] for constants up to the largest uint64.
func (b *Builder) Uint(t Type, v uint64) Value { return b.integer(t, v, false, fmt.Sprint(v)) }

func (b *Builder) integer(t Type, bits uint64, negative bool, shown string) Value {
	core, typ := b.atCaller(), tree.Type(t)
	if !typ.IsInteger() || typ.Wrap(bits) != bits || negative != (typ.IsSigned() && int64(bits) < 0) {
		core.Fail(fmt.Sprintf("%s is not an integer constant of type %v", shown, t), "name an integer type that holds it")
	}
	return b.value(core.Const(typ, bits))
}

// Float returns v, rounded to a float type.
func (b *Builder) Float(t Type, v float64) Value {
	core := b.atCaller()
	if !tree.Type(t).IsFloat() {
		core.Fail(fmt.Sprintf("%v is not a float constant of type %v", v, t), "name one of the four float types")
	}
	return b.value(core.Float(tree.Type(t), v))
}

// Bool returns a constant.
func (b *Builder) Bool(v bool) Value { return b.value(b.atCaller().Bool(v)) }

// Global returns the thread's position in the grid, as an Int64.
func (b *Builder) Global(a Axis) Value { return b.builtin(tree.GlobalID, a) }

// Local returns the thread's position in its block, as an Int64.
func (b *Builder) Local(a Axis) Value { return b.builtin(tree.LocalID, a) }

// Block returns the block's position in the grid, as an Int64.
func (b *Builder) Block(a Axis) Value { return b.builtin(tree.BlockID, a) }

// BlockDim returns the number of threads along a block, as an Int64.
func (b *Builder) BlockDim(a Axis) Value { return b.builtin(tree.BlockDim, a) }

// GridDim returns the number of blocks along the grid, as an Int64.
func (b *Builder) GridDim(a Axis) Value { return b.builtin(tree.GridDim, a) }

func (b *Builder) builtin(c tree.Coordinate, a Axis) Value {
	core := b.atCaller()
	if a > Z {
		core.Fail(fmt.Sprintf("%d is not an axis", a), "use X, Y or Z")
	}
	return b.value(core.Builtin(c, int(a)))
}
