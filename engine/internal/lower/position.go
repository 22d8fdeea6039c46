package lower

import (
	"math/bits"
	"strconv"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file writes two common 64-bit sums, a thread's global position and an element's address, in the forms
// that ptxas compiles best.

// isGlobalPosition reports whether n is ctaid*size + tid in 64 bits, where the size is
// a power of two.
func (l *lowering) isGlobalPosition(n *tree.Node) bool {
	if l.virtual != nil || n.Op != tree.Add || n.Args[0].Op != tree.MulWide || n.Args[0].Args[0].Type != tree.U32 {
		return false
	}
	block := withoutWidening(n.Args[0].Args[0])
	size := n.Args[0].Args[1]
	local := withoutWidening(n.Args[1])
	if block.Op != tree.Builtin || local.Op != tree.Builtin || local.Coordinate() != tree.LocalID {
		return false
	}
	isBlockSize := size.Op == tree.Const && size.Imm == uint64(l.target.Block[local.Axis()])
	return isBlockSize && bits.OnesCount64(size.Imm) == 1
}

// globalPosition computes the low and high 32 bits separately, since there is no carry between them.
func (l *lowering) globalPosition(n *tree.Node) string {
	product := n.Args[0]
	block := l.operand(product, 0)
	size := product.Args[1].Imm
	low := l.compute(tree.U32, "mad.lo.s32", block, l.operand(product, 1), l.operands[withoutWidening(n.Args[1]).ID])
	high := l.compute(tree.U32, "shr.u32", block, strconv.Itoa(32-bits.TrailingZeros64(size)))
	return l.compute(n.Type, "mov.b64", "{"+low+", "+high+"}")
}

// widensIndex reports whether n is an address in a buffer, with an index of 32 bits.
func widensIndex(n *tree.Node) bool {
	return n.Op == tree.Offset && n.Type == tree.Global && n.Imm > 1 && n.Args[1].Op != tree.Const && classOf(n.Args[1].Type) == b32
}

// widenedOffset writes an Offset as a mul.wide and an add. ptxas makes one machine instruction of that pair,
// but two of a mad.wide by a power of two.
func (l *lowering) widenedOffset(n *tree.Node) string {
	index := n.Args[1].Type
	bytes := l.compute(tree.I64, "mul.wide."+valueSuffix(index), l.operand(n, 1), immediate(index, n.Imm))
	return l.compute(n.Type, "add.s64", l.operand(n, 0), bytes)
}
