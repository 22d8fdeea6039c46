// Package schedule plans how a kernel's basic blocks run. It emits nothing, and is the same for every
// processor.
//
// Generated code loops over the vectors of a thread block, and one turn of that loop is a visit to a vector.
// The plan says which basic blocks share one such loop, which values have to be stored between visits, where
// threads park to wait for the others, and how much fuel each loop spends.
package schedule

import "github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"

// Plan is the schedule of one function.
type Plan struct {
	Stretches []*Stretch
	// Escapes marks, by ID, the values that must be stored in the frame. They are read outside the list of
	// steps that computes them.
	Escapes []bool
	// Live has, for each block that JoinsGroups, the values that are live at its start. It is nil if they are
	// not known.
	Live map[*ssa.Block][]*ssa.Value

	// The remaining fields are indexed by block. HasParking marks the blocks at which threads can park.
	// NextParking is the first later block at which threads can be parked while this one runs.
	HasParking  []bool
	NextParking []int
	// IsIdle marks the blocks from which a thread cannot signal any other before the next barrier.
	IsIdle []bool

	f                *ssa.Func
	fusedComparisons map[*ssa.Value]bool
	stretchOf        []*Stretch
	costBefore       []int
}

// New plans a function. A comparison in fused gets no step of its own, because the Select that reads it
// computes it. If the function is interrupted meanwhile, the plan must not be used.
func New(f *ssa.Func, fused map[*ssa.Value]bool) *Plan {
	p := &Plan{f: f, fusedComparisons: fused}
	p.sumCosts()
	p.formStretches()
	p.findEscapes()
	p.Live = f.LiveAt(p.JoinsGroups)
	p.findParkings()
	p.IsIdle = p.findIdleBlocks()
	p.planSearchesForVectors()
	return p
}
