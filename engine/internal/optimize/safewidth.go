package optimize

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// An index into a shared array is often in range only because the block is no wider than the array, and only the
// launch knows the block. Such a check becomes "the block is that narrow, or the index is in range". That costs
// almost nothing on a GPU. The CPU device compiles for each block, and can then drop the check.

// maxWidths bounds the block widths that are tried. Each costs one run of the simplifier.
const maxWidths = 2

// findSafeWidths returns, for some checks, a block width up to which they cannot fail.
func (p *passRunner) findSafeWidths(k *tree.Kernel) map[*tree.Node]uint64 {
	if p.forGPU() { // the width is known already
		return nil
	}
	var checks []*tree.Node
	var widths []uint64
	derived := make([]bool, k.Nodes) // whether a node is computed from BlockDim.X or Local.X
	isDerived := func(n *tree.Node) bool {
		return derived[n.ID] || n.Op == tree.Builtin && (n.Imm == tree.LocalID.Along(0) || n.Imm == tree.BlockDim.Along(0))
	}
	for n := range tree.Walk(k.Body) {
		derived[n.ID] = n.Op != tree.Load && slices.ContainsFunc(n.Args, isDerived)
		if n.Op != tree.Check || len(n.Args) < 3 || !derived[n.ID] || n.Args[2].Op != tree.Const {
			continue
		}
		// The CPU device can prove a check of a bare thread position by itself.
		if index := n.Args[1]; index.Op != tree.Convert || index.Args[0].Op != tree.Builtin {
			checks = append(checks, n)
			widths = append(widths, n.Args[2].Imm)
		}
	}
	slices.Sort(widths)
	widths = slices.DeleteFunc(slices.Compact(widths), func(width uint64) bool { return width == 0 || width >= uint64(maxBlock[0]) })
	safeWidths := map[*tree.Node]uint64{}
	for _, width := range widths[:min(len(widths), maxWidths)] {
		needed := p.simplify(k, passOptions{assumedWidth: width}).keptChecks
		for _, check := range checks {
			if !needed[check] {
				safeWidths[check] = width
			}
		}
	}
	return safeWidths
}

// blockWithin returns a node that is true if the block is at most width threads wide.
func (s *simplifier) blockWithin(width uint64) *tree.Node {
	return s.compute(tree.Le, tree.Bool, s.leaf(tree.Builtin, tree.I64, tree.BlockDim.Along(0)), s.constant(tree.I64, width))
}
