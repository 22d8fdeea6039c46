package schedule

import (
	"cmp"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
)

// Move sets a phi on one edge.
type Move struct {
	To, From *ssa.Value
	Succ     int
	// A Masked move writes only the lanes that take the edge. The other lanes may belong to threads that are
	// already parked at the successor.
	Masked bool
}

// Moves lists the phi assignments on the edges out of b. The moves on a back edge come last, since the others
// may read the phis that they set.
func Moves(b *ssa.Block) []Move {
	var list []Move
	for n, to := range b.Succs {
		if to == nil {
			continue
		}
		pred := slices.Index(to.Preds, b)
		leavesLoop := b.Loop != nil && !b.Loop.Contains(to)
		isForward := to.Index > b.Index
		masked := to.Mixed && isForward && (pred > 0 || leavesLoop)
		for _, phi := range to.Phis {
			list = append(list, Move{phi, phi.Args[pred], n, masked})
		}
	}
	slices.SortStableFunc(list, func(m, n Move) int { return cmp.Compare(n.To.Block.Index, m.To.Block.Index) })
	return list
}

// DecidedByLane reports whether b's condition has to be evaluated in each vector to find who takes the
// branch.
func DecidedByLane(b *ssa.Block) bool { return !b.Cond.Variation.Uniform() && !IsMask(b.Cond) }

// Nearer returns the index of the successor that runs first.
func Nearer(b *ssa.Block) int {
	if b.Succs[0] == nil || b.Succs[1] != nil && b.Succs[1].Index < b.Succs[0].Index {
		return 1
	}
	return 0
}

// IsMask reports whether the set of threads for which cond holds can be computed for the whole block at once,
// without visiting any vector.
func IsMask(cond *ssa.Value) bool {
	return cond.Op == ssa.Thread || cond.Op == ssa.Span && cond.Args[0].Variation.Uniform() && cond.Args[1].Variation.Uniform()
}

// ConstantThreads returns the threads for which a condition holds, if that is known when compiling.
func (p *Plan) ConstantThreads(cond *ssa.Value) (threads machine.Threads, ok bool) {
	switch {
	case cond.Op == ssa.Thread && cond.Kind == ssa.Pred:
		return threadsWhere(p.f.Table(cond)), true
	case cond.Op != ssa.Span || cond.Args[0].Op != ssa.Const || cond.Args[1].Op != ssa.Const:
		return threads, false
	}
	threads = machine.FirstThreads(int(cond.Args[1].Aux))
	for warp, early := range machine.FirstThreads(int(cond.Args[0].Aux)) {
		threads[warp] &^= early
	}
	return threads, true
}

func threadsWhere(table []int64) (threads machine.Threads) {
	for rank, holds := range table {
		threads[rank/32] |= machine.Lanes(holds&1) << (rank % 32)
	}
	return threads
}

// VectorRange is the vectors from First to Last.
type VectorRange struct{ First, Last int }

// AllVectors returns the range of a whole block.
func (p *Plan) AllVectors() VectorRange { return VectorRange{0, p.f.Vectors() - 1} }

// PossibleVectors returns the vectors that can have active threads in a block. They are few after
// a test such as "thread < 16".
func (p *Plan) PossibleVectors(b *ssa.Block) VectorRange {
	if len(b.Preds) != 1 || b.Preds[0].Cond == nil || b.Preds[0].Succs[0] == b.Preds[0].Succs[1] {
		return p.AllVectors()
	}
	threads, ok := p.ConstantThreads(b.Preds[0].Cond)
	if !ok {
		return p.AllVectors()
	}
	var ranks []int
	for rank := range int(p.f.Block.Count()) {
		if holds := threads[rank/32]>>(rank%32)&1 != 0; holds == (b.Preds[0].Succs[0] == b) {
			ranks = append(ranks, rank)
		}
	}
	if len(ranks) == 0 {
		return VectorRange{}
	}
	return VectorRange{slices.Min(ranks) / p.f.Lanes, slices.Max(ranks) / p.f.Lanes}
}
