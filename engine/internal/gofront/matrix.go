package gofront

import (
	"go/token"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file compiles the intrinsics of the tensor cores, and of dynamic shared memory.

// maxStride keeps the end of a tile from overflowing.
const maxStride = 1 << 40

func nodesOf(v value) (nodes []*tree.Node) {
	for _, item := range v.items {
		nodes = append(nodes, item.node)
	}
	return nodes
}

func valueOfNodes(nodes []*tree.Node) (v value) {
	for _, n := range nodes {
		v.items = append(v.items, value{node: n})
	}
	return v
}

func (c *compiler) matrixDepth(call invocation) []value {
	return []value{{node: c.b.Int(tree.TileDepthBytes / call.typeArgs[0].completed().scalar.Size())}}
}

func (c *compiler) loadTile(call invocation) []value {
	from, stride := call.args[0], call.args[1].node
	tile := tree.Tile{Element: call.typeArgs[0].completed().scalar, IsRight: call.args[2].node.Imm != 0, Depthwise: call.args[3].node.Imm != 0}
	start := from.pointer.notNil()
	if start.spaces != 1<<inGlobal && start.spaces != 1<<inShared && start.spaces != 1<<inTable {
		c.unsupported(token.NoPos, "loading a matrix from a thread's own memory, or from memory of a kind that is chosen at run time,",
			"load it from a slice parameter, or from shared memory")
	}
	rows, columns := tile.Extent()
	c.b.SliceBound(stride, c.b.Int(maxStride))
	last := c.b.Binary(tree.Add, c.b.Binary(tree.Mul, stride, c.b.Int(rows-1)), c.b.Int(columns-1))
	const hintSharedArray = false // The hint about a block's size does not apply to a tile.
	c.b.CheckIndex(last, from.items[0].node, hintSharedArray)
	return []value{valueOfNodes(c.b.LoadTile(tile, c.destinations(start)[0].address, stride))}
}

func (c *compiler) filledTile(call invocation) []value {
	v := call.args[0].node
	unsigned := map[int64]tree.Type{1: tree.U8, 2: tree.U16, 4: tree.U32}[v.Type.Size()]
	if v.Type.IsFloat() {
		v = c.b.Emit(tree.Bitcast, unsigned, v)
	}
	const ones = 1<<32 - 1
	copies := c.b.Const(tree.U32, ones/unsigned.Wrap(ones))
	word := c.b.Binary(tree.Mul, c.b.Convert(c.b.Convert(v, unsigned), tree.U32), copies)
	return []value{valueOfNodes([]*tree.Node{word, word, word, word})}
}

func (c *compiler) multiplyAdd(call invocation) []value {
	sum := call.typeArgs[0].completed()
	element := call.typeArgs[1].completed().scalar
	if want := tree.SumType(element); sum.scalar != want {
		c.refuse(token.NoPos, "products of "+element.String()+" cannot be added in "+sum.scalar.String(), "use a kernel.Accumulator["+want.String()+"]")
	}
	values := arrayOf(sum, tree.TileSums)
	accumulator := &goType{}
	accumulator.setStruct([]*goType{values})
	place := c.fieldOf(c.dereference(call.args[1].pointer, token.NoPos), accumulator, 0)
	left := nodesOf(call.args[2].items[0])
	right := nodesOf(call.args[3].items[0])
	c.store(place, values, valueOfNodes(c.b.MultiplyTiles(element, left, right, nodesOf(c.load(place, values)))))
	return nil
}

// dynamicShared compiles kernel.DynamicShared. Every call gets the same memory, which is cleared before the
// kernel's body.
func (c *compiler) dynamicShared(call invocation) []value {
	element := call.typeArgs[0].completed()
	switch {
	case element.layout == nil || element.layout.Size == 0:
		c.unsupported(token.NoPos, "sharing "+describeType(element.source), "share numbers, bools, and arrays and structs of them")
	case c.dynamicElement == nil:
		c.dynamicElement = c.require(element, token.NoPos)
		c.prologue = append(c.prologue, c.b.Collect(func() { c.b.ClearDynamicShared(element.layout.Size) })...)
	case c.dynamicElement != element:
		c.unsupported(token.NoPos, "dynamic shared memory of a second type", "take one slice, and split it into parts")
	}
	start, bytes := c.b.DynamicShared()
	length := c.b.Binary(tree.Div, bytes, c.b.Int(element.layout.Size))
	return []value{sliceValue(pointerAt(start), length, length)}
}
