package frontier

import (
	"fmt"
	"slices"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// Topologies lists every topology.
func Topologies() []Topology {
	return []Topology{WarpSparse, Sparse, Hybrid, Dense, BlockDense, FusedWave}
}

// Validate returns an input error unless t is one of [Topologies].
func (t Topology) Validate() error {
	if slices.Contains(Topologies(), t) {
		return nil
	}
	return diag.New(fmt.Sprintf("there is no topology %.60q", t), "use warp_sparse, sparse, hybrid, dense, block_dense or fused_wave")
}

// WithTopology returns a copy of the plan with the given topology. The groups are the same, and the memory is
// worked out again. It returns an [*Error] if the topology does not fit the budget.
func (p Plan) WithTopology(t Topology) (Plan, error) {
	if err := t.Validate(); err != nil {
		return Plan{}, err
	}
	if !p.setTopology(t) {
		return Plan{}, newError(OverBudget, "raise the budget, or let the planner choose",
			"the scratch of %s does not fit a budget of %d bytes", t, p.Memory.BudgetBytes)
	}
	p.DowngradedToSparse = false
	return p, nil
}

// setTopology sets a plan's topology and memory needs. If they exceed the budget, it changes nothing.
func (p *Plan) setTopology(t Topology) (fits bool) {
	m, scratch := &p.Memory, t.scratch(p.PeakScratchBytes)
	need := scratch.plus(m.GraphBytes).plus(m.FrontierBytes).plus(m.OutputBytes)
	if !need.within(m.BudgetBytes) {
		return false
	}
	p.Topology = t
	m.ScratchBytes = scratch.bytes
	m.RequiredBytes = need.bytes
	m.MemoryPressureBPS = ratio(need.bytes, m.BudgetBytes)
	return true
}
