package lower

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file chooses between PTX's two barriers. With barrier.sync, threads may wait at different instructions, so
// ptxas adds a path for a divergent warp. bar.sync, which is CUDA's __syncthreads, needs every thread that has not
// exited to reach the same one.

// barrier waits for the block. Threads that have exited count as having arrived.
func (l *lowering) barrier() {
	if l.hasUniformBarriers {
		l.emit("bar.sync", "0")
	} else {
		l.emit("barrier.sync", "0")
	}
}

// barriersAreUniform reports whether the block is known, and all its threads agree on every branch and loop
// around a barrier. A return or a trap does not count as disagreement, since it ends its thread.
func (l *lowering) barriersAreUniform() bool {
	if !l.target.hasKnownBlock() || l.kernel.GridBarrierState != nil {
		return false
	}
	divergent := l.dependents(l.variesByThread, func(n *tree.Node) []*tree.Node { return n.Args })
	return !slices.ContainsFunc(l.order, func(n *tree.Node) bool { return n.Op == tree.Barrier && divergent[n.ID] })
}

// variesByThread reports whether n can differ within a block even if its arguments do not.
func (l *lowering) variesByThread(n *tree.Node) bool {
	if n.Op == tree.Builtin {
		coordinate := n.Coordinate()
		return coordinate == tree.LocalID || coordinate == tree.GlobalID
	}
	return n.Op == tree.Lane || l.readsFromOtherThreads(n)
}
