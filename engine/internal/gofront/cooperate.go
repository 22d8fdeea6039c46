package gofront

import (
	"go/ast"
	"go/token"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

func (c *compiler) shuffle(v value, s *goType, lane *tree.Node) (moved value) {
	c.step(token.NoPos)
	switch {
	case s.layout == nil:
		c.unsupported(token.NoPos, "shuffling a pointer, a slice or a function", "shuffle an index instead")
	case s.kind == scalarKind:
		moved.node = c.b.Shuffle(v.node, lane)
	case s.isLargeArray():
		moved = value{pointer: pointerAt(c.b.AllocateVariable(tree.Local, s.layout)), isPrivateCopy: true}
		c.emitLoop(c.b.Int(s.count), func(i *tree.Node) {
			c.store(c.advance(moved.pointer, s.element(), i), s.element(), c.shuffle(c.largeArrayElement(v, s, i), s.element(), lane))
		})
	}
	for i := range s.items() {
		moved.items = append(moved.items, c.shuffle(v.items[i], s.item(i), lane))
	}
	return moved
}

// sharedSite is a call of kernel.Shared in the source, however often it is inlined.
type sharedSite struct {
	call *ast.CallExpr
	typ  *goType // A generic function has a separate variable for each type.
}

func (c *compiler) sharedVariable(call invocation) []value {
	site := sharedSite{call.syntax, call.typeArgs[0].completed()}
	if site.typ.layout == nil {
		c.unsupported(token.NoPos, "sharing "+describeType(site.typ.source), "share numbers, bools, and arrays and structs of them")
	}
	if c.shared[site] == nil {
		c.shared[site] = c.b.AllocateVariable(tree.Shared, c.require(site.typ, token.NoPos).layout)
	}
	return []value{{pointer: pointerAt(c.shared[site])}}
}

// reductions is indexed by the values of kernel.Reduction.
var reductions = []tree.Op{tree.Add, tree.Min, tree.Max}

// collective compiles a call of a collective. Its arguments are a thread, a group, a reduction or a root if it
// has one, and then its slices.
func (c *compiler) collective(kind tree.CollectiveKind, call invocation) {
	known := func(v value, what string) uint64 {
		if v.node.Op != tree.Const {
			c.unsupported(token.NoPos, "a collective whose "+what+" is not a constant", "name it with a constant")
		}
		return min(v.node.Imm, 1<<32-1)
	}
	x := tree.Collective{Kind: kind, Element: call.typeArgs[0].completed().scalar, Group: uint32(known(call.args[1], "group"))}
	buffers := call.args[3:]
	switch kind {
	case tree.AllGather:
		buffers = call.args[2:]
	case tree.Broadcast:
		x.Root = uint32(known(call.args[2], "root"))
	default:
		reduction := known(call.args[2], "reduction")
		if reduction >= uint64(len(reductions)) {
			c.refuse(token.NoPos, "the collective has an unknown reduction", "use kernel.Sum, kernel.Min or kernel.Max")
		}
		x.Combine = reductions[reduction]
	}
	dst, src := buffers[0], buffers[len(buffers)-1]
	for _, buffer := range buffers {
		isGlobal := buffer.pointer.spaces&^(1<<inGlobal|1<<nilSpace) == 0
		if !isGlobal || buffer.pointer.readOnlyName != "" || x.Element == tree.Void {
			c.unsupported(token.NoPos, "a collective on anything but a slice parameter of numbers", "pass the data to the kernel in a slice of numbers")
		}
	}
	c.b.Collective(x, c.addressIn(dst.pointer, inGlobal), dst.items[0].node, c.addressIn(src.pointer, inGlobal), src.items[0].node)
}

// registerCooperation covers the operations in which threads work together.
func registerCooperation() {
	for name, op := range map[string]tree.Op{"Sum": tree.Add, "Min": tree.Min, "Max": tree.Max, "And": tree.And, "Or": tree.Or, "Xor": tree.Xor} {
		register("kernel.Warp"+name, func(c *compiler, call invocation) []value {
			return []value{{node: c.b.WarpReduce(op, call.args[1].node)}}
		})
	}
	for name, wait := range map[string]func(*tree.Builder){
		"Sync": func(b *tree.Builder) { b.Emit(tree.Barrier, tree.Void) }, "SyncWarp": (*tree.Builder).SyncWarp, "SyncGrid": (*tree.Builder).SyncGrid,
	} {
		register("kernel."+name, func(c *compiler, _ invocation) []value {
			wait(c.b)
			return nil
		})
	}
	for name, kind := range map[string]tree.CollectiveKind{
		"AllReduce": tree.AllReduce, "AllGather": tree.AllGather, "ReduceScatter": tree.ReduceScatter, "Broadcast": tree.Broadcast,
	} {
		register("kernel."+name, func(c *compiler, call invocation) []value {
			c.collective(kind, call)
			return nil
		})
	}
	register("kernel.Lane", func(c *compiler, _ invocation) []value { return []value{{node: c.b.Lane()}} })
	register("kernel.Ballot", func(c *compiler, call invocation) []value { return []value{{node: c.b.Ballot(call.args[1].node)}} })
	register("kernel.Shuffle", func(c *compiler, call invocation) []value {
		return []value{c.shuffle(call.args[1], c.resultOf(call), call.args[2].node)}
	})
	register("kernel.MatchAny", func(c *compiler, call invocation) []value {
		return []value{{node: c.b.Emit(tree.Match, tree.U32, call.args[1].node)}}
	})
	register("kernel.MatrixDepth", (*compiler).matrixDepth)
	register("kernel.loadTile", (*compiler).loadTile)
	register("kernel.filledTile", (*compiler).filledTile)
	register("kernel.MultiplyAdd", (*compiler).multiplyAdd)
	register("kernel.DynamicShared", (*compiler).dynamicShared)
	register("iter.Pull iter.Pull2", func(c *compiler, call invocation) []value {
		c.unsupported(token.NoPos, "iter."+call.function.Name(), "range over the iterator instead")
		return nil
	})
	register("kernel.Shared", (*compiler).sharedVariable)
}
