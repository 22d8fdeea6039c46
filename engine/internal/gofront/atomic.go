package gofront

import (
	"go/token"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// memoryOrder says whether an atomic is sequentially consistent or relaxed.
type memoryOrder uint8

const (
	sequential memoryOrder = iota
	relaxed
)

func registerAtomics() {
	for verb, op := range map[string]tree.Op{
		"Load": tree.AtomicLoad, "Store": tree.AtomicStore, "Add": tree.AtomicAdd, "And": tree.AtomicAnd,
		"Or": tree.AtomicOr, "Swap": tree.AtomicSwap, "CompareAndSwap": tree.AtomicCAS,
	} {
		for _, suffix := range []string{"Int32", "Int64", "Uint32", "Uint64", "Uintptr"} {
			register("atomic."+verb+suffix, func(c *compiler, call invocation) []value { return c.goAtomic(op, call) })
		}
	}
	for name, op := range map[string]tree.Op{"Add": tree.AtomicAdd, "Xor": tree.AtomicXor, "Min": tree.AtomicMin, "Max": tree.AtomicMax} {
		register("kernel.Atomic"+name, func(c *compiler, call invocation) []value {
			return []value{{node: c.atomic(op, c.resultOf(call).scalar, sequential, call.args)}}
		})
	}
	for name, op := range map[string]tree.Op{
		"Load": tree.AtomicLoad, "Store": tree.AtomicStore, "Add": tree.AtomicAdd, "And": tree.AtomicAnd, "Or": tree.AtomicOr,
		"Xor": tree.AtomicXor, "Min": tree.AtomicMin, "Max": tree.AtomicMax, "Swap": tree.AtomicSwap, "CompareAndSwap": tree.AtomicCAS,
	} {
		register("kernel.Relaxed"+name, func(c *compiler, call invocation) []value { return c.relaxedAtomic(op, call) })
	}
}

// goAtomic compiles a call of a function of sync/atomic.
func (c *compiler) goAtomic(op tree.Op, call invocation) []value {
	t := c.goTypeOf(call.function.Signature().Params().At(0).Type()).element().scalar
	result := c.atomic(op, t, sequential, call.args)
	switch op {
	case tree.AtomicStore:
		return nil
	case tree.AtomicAdd:
		result = c.b.Binary(tree.Add, result, call.args[1].node)
	case tree.AtomicCAS:
		result = c.b.Binary(tree.Eq, result, call.args[1].node)
	}
	return []value{{node: result}}
}

// relaxedAtomic compiles a call of one of package kernel's Relaxed functions.
func (c *compiler) relaxedAtomic(op tree.Op, call invocation) []value {
	result := c.atomic(op, call.typeArgs[0].completed().scalar, relaxed, call.args)
	switch op {
	case tree.AtomicStore:
		return nil
	case tree.AtomicCAS:
		result = c.b.Binary(tree.Eq, result, call.args[1].node)
	}
	return []value{{node: result}}
}

// atomic emits an atomic operation, and returns the old value.
func (c *compiler) atomic(op tree.Op, t tree.Type, order memoryOrder, args []value) *tree.Node {
	p := c.dereference(args[0].pointer, token.NoPos)
	if op != tree.AtomicLoad {
		c.requireWritable(p)
	}
	result := t
	if op == tree.AtomicStore {
		result = tree.Void
	}
	return c.access(p, result, func(to destination) *tree.Node {
		operands := []*tree.Node{to.address}
		for _, arg := range args[1:] {
			operands = append(operands, arg.node)
		}
		if to.cell != nil {
			return c.privateAtomic(op, to.cell.node, operands[1:])
		}
		return c.b.Atomic(op, result, order == relaxed, operands...)
	})
}

// privateAtomic emits an atomic on a thread's own variable, as plain reads and writes.
func (c *compiler) privateAtomic(op tree.Op, variable *tree.Node, args []*tree.Node) (old *tree.Node) {
	old = c.b.Get(variable)
	switch op {
	case tree.AtomicLoad:
	case tree.AtomicStore, tree.AtomicSwap:
		c.b.Set(variable, args[0])
	case tree.AtomicCAS:
		c.b.Set(variable, c.emitSelect(c.b.Binary(tree.Eq, old, args[0]), args[1], old))
	default:
		c.b.Set(variable, c.b.Binary(op.UpdateOp(), old, args[0]))
	}
	return old
}
