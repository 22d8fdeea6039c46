package lower

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/optimize"
	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file proves that all 32 lanes come to a warp operation together. That holds if the
// block is made of whole warps, and nothing on the way there can differ between lanes: no
// branch or loop around the operation, and no return before it.
//
// A trap also removes a lane, and the others then read undefined values from it. The launch has already failed,
// so that is usually harmless. The exception is when those values could send lanes to different barriers or
// warp operations, where they would deadlock.

// laneBits is the number of bits in a lane's number.
const laneBits = 5

// isFullWarp reports whether every lane is known to take part in a warp operation.
func (l *lowering) isFullWarp(n *tree.Node) bool {
	if l.fullWarps == nil {
		l.fullWarps = l.findFullWarps()
	}
	return l.fullWarps[n]
}

func (l *lowering) findFullWarps() map[*tree.Node]bool {
	full := map[*tree.Node]bool{}
	block := l.target.Block
	threads := block[0] * block[1] * block[2]
	if l.virtual != nil || threads == 0 || threads%tree.WarpSize != 0 {
		return full
	}
	divergent := l.dependents(l.variesByLane, l.laneInputs)
	affected := l.affectedByOtherThreads()
	within := func(n *tree.Node, influenced []bool) bool {
		parent := l.info(n).parent
		return parent != nil && influenced[parent.ID]
	}
	trapsMatter := slices.ContainsFunc(l.order, func(n *tree.Node) bool { return waitsForOtherThreads(n) && within(n, affected) })

	// From this index of plan.order on, a warp may have lost lanes, or its lanes may be out of step.
	firstBreakup := slices.IndexFunc(l.order, func(n *tree.Node) bool {
		returns := n.Op == tree.Return && !l.endsTrapPath(n)
		splitsWarp := (returns || n.Op.IsWarp()) && within(n, divergent)
		canEndByTrap := n.Op == tree.Check || l.info(n).polls != neverPolls
		return splitsWarp || (trapsMatter && canEndByTrap)
	})
	for _, n := range l.order {
		// The optimiser trusts an integer of 8 or 16 bits to be in range, even after a trap.
		isNarrow := n.Type.IsInteger() && n.Type.Size() < 4
		if n.Op.IsWarp() && !isNarrow && (firstBreakup < 0 || l.lastBefore(n) < firstBreakup) {
			full[n] = true
		}
	}
	return full
}

// endsTrapPath reports whether a Return comes after a check that is bound to fail.
func (p *plan) endsTrapPath(n *tree.Node) bool {
	parent := p.info(n).parent
	return parent != nil && parent.Op == tree.If && parent.Imm == optimize.Unlikely
}

// variesByLane reports whether n can differ between lanes even if its arguments do not.
func (l *lowering) variesByLane(n *tree.Node) bool {
	if n.Op != tree.Builtin {
		isMatrixOp := n.Op == tree.MatrixLoad || n.Op == tree.MatrixMultiply
		loadsWritable := n.Op == tree.Load && !l.regions.readOnly(n.Args[0])
		return n.Op == tree.Lane || isMatrixOp || n.Op.IsAtomic() || loadsWritable
	}
	coordinate, axis := n.Coordinate(), n.Axis()
	return (coordinate == tree.GlobalID || coordinate == tree.LocalID) && (axis == 0 || !l.hasWholeRows())
}

// hasWholeRows reports whether each warp lies within one row of the block.
func (l *lowering) hasWholeRows() bool { return l.target.Block[0]%tree.WarpSize == 0 }

// laneInputs returns the values through which n can differ between the lanes of a full warp.
func (l *lowering) laneInputs(n *tree.Node) []*tree.Node {
	var index *tree.Node
	var others []*tree.Node
	switch {
	case n.Op == tree.WarpReduce || n.Op == tree.Ballot:
		return nil
	case n.Op == tree.Shr && n.Args[1].Op == tree.Const && n.Args[1].Imm >= laneBits:
		index = n.Args[0]
	case n.Op == tree.Lt && l.isWarpMultiple(n.Args[1]):
		index, others = n.Args[0], n.Args[1:]
	case n.Op == tree.Le && l.isWarpMultiple(n.Args[0]):
		index, others = n.Args[1], n.Args[:1]
	default:
		return n.Args
	}
	terms, ok := l.termsBesideLane(index, alignmentDepth)
	if !ok {
		return n.Args
	}
	return append(terms, others...)
}

func (l *lowering) isWarpMultiple(n *tree.Node) bool {
	return n.Type.IsInteger() && l.trailingZeros(n, alignmentDepth) >= laneBits
}

// termsBesideLane reports whether n is the lane's number plus multiples of 32. It returns those
// multiples that are not known to be the same in every lane.
func (l *lowering) termsBesideLane(n *tree.Node, depth int) (terms []*tree.Node, ok bool) {
	switch {
	case depth == 0 || !n.Type.IsInteger():
	case n.Op == tree.Builtin:
		return nil, l.variesByLane(n) && l.hasWholeRows()
	case n.Op == tree.Convert:
		return l.termsBesideLane(n.Args[0], depth-1)
	case n.Op == tree.Add:
		for i, term := range n.Args {
			if l.isWarpMultiple(term) {
				terms, ok = l.termsBesideLane(n.Args[1-i], depth-1)
				return append(terms, term), ok
			}
		}
	}
	return nil, false
}
