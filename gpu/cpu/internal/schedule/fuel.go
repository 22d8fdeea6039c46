package schedule

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/abi"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
)

// Code spends fuel as it runs, and returns to Go when it has none left. That is how a kernel can be stopped.

func (p *Plan) sumCosts() {
	const overhead, ofAccess = 4, 8
	p.costBefore = make([]int, len(p.f.Blocks)+1)
	for i, b := range p.f.Blocks {
		cost := overhead + len(b.Phis) + len(b.Values)
		for _, v := range b.Values {
			if v.Access != nil && !v.Access.InBounds || v.Op == ssa.Div {
				cost += ofAccess
			}
		}
		p.costBefore[i+1] = p.costBefore[i] + (cost+overhead)*(p.f.Vectors()*p.f.Lanes/p.f.SliceLanes()+overhead)
	}
}

// ChargeOf returns the fuel that is spent on entering b. Fuel is charged only at the top of each loop, and at
// intervals in long straight-line code.
func (p *Plan) ChargeOf(b *ssa.Block) int {
	const contentionPenalty, spinsPerQuantum = 16, 3
	switch loop := b.Loop; {
	case loop != nil && loop.First == b.Index:
		cost := p.costBefore[loop.Last+1] - p.costBefore[b.Index]
		switch loop.Waiting {
		case ssa.Contends:
			cost *= contentionPenalty
		case ssa.Spins, ssa.SpinsOnShared:
			cost = abi.Quantum / spinsPerQuantum
		}
		return min(cost, abi.Quantum)
	case p.costBefore[b.Index]/abi.Quantum != p.costBefore[b.Index+1]/abi.Quantum:
		return abi.Quantum
	}
	return 0
}

// CostOfAll is the fuel for one pass through every block.
func (p *Plan) CostOfAll() int { return min(p.costBefore[len(p.f.Blocks)], abi.Quantum) }
