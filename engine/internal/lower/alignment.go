package lower

import (
	"math/bits"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// findTrailingZeros caches trailingZeros for every integer and address. It visits the nodes in order, so a
// node's arguments are already cached and the limit on depth seldom matters.
func (l *lowering) findTrailingZeros() {
	for _, n := range l.order {
		if n.Type.IsInteger() || n.Type.IsAddress() {
			l.info(n).trailingZeros = min(l.trailingZeros(n, alignmentDepth), 64)
			l.info(n).hasTrailingZeros = true
		}
	}
}

// trailingZeros returns how many low bits of an integer or an address are known to be 0. It looks through at
// most depth operations.
func (l *lowering) trailingZeros(n *tree.Node, depth int) int {
	of := func(i int) int { return l.trailingZeros(n.Args[i], depth-1) }
	switch {
	case l.info(n).hasTrailingZeros:
		return l.info(n).trailingZeros
	case n.Op == tree.Const:
		return bits.TrailingZeros64(n.Imm)
	case l.kernel.IsDynamicShared(n):
		return bits.TrailingZeros64(bufferAlignment)
	case n.Op == tree.Address:
		return bits.TrailingZeros64(uint64(l.offsets[n.Type][n.Imm]) | bufferAlignment)
	case n.Op == tree.Argument && n.Type == tree.Global && l.kernel.Unaligned:
		return bits.TrailingZeros64(uint64(l.kernel.Params[n.Imm].Element().Align))
	case n.Op == tree.Table, n.Op == tree.Argument && n.Type == tree.Global:
		return bits.TrailingZeros64(bufferAlignment)
	case depth == 0:
		return 0
	}
	switch n.Op {
	case tree.Offset:
		return min(of(0), of(1)+bits.TrailingZeros64(n.Imm))
	case tree.Add, tree.Sub, tree.Or:
		return min(of(0), of(1))
	case tree.Mul, tree.MulWide:
		return of(0) + of(1)
	case tree.And:
		return max(of(0), of(1))
	case tree.Shl:
		if n.Args[1].Op == tree.Const {
			return of(0) + int(min(n.Args[1].Imm, 64))
		}
	case tree.Convert:
		if n.Args[0].Type.IsInteger() {
			return l.trailingZeros(n.Args[0], depth)
		}
	case tree.Get:
		return max(int(n.Imm), l.counterTrailingZeros(n.Args[0], depth-1))
	}
	return 0
}

// counterTrailingZeros is trailingZeros for a counter: a variable whose only assignment adds to it. It returns
// 0 for any other variable.
func (l *lowering) counterTrailingZeros(variable *tree.Node, depth int) int {
	sets := l.info(variable).sets
	if len(sets) != 1 {
		return 0
	}
	sum := sets[0].Args[1]
	isSum := sum.Op == tree.Add || sum.Op == tree.Offset
	if !isSum || sum.Args[0].Op != tree.Get || sum.Args[0].Args[0] != variable {
		return 0
	}
	step := l.trailingZeros(sum.Args[1], depth)
	if sum.Op == tree.Offset {
		step += bits.TrailingZeros64(sum.Imm)
	}
	return min(l.trailingZeros(variable.Args[0], depth), step)
}
