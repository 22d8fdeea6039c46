package schedule

import (
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
)

// findEscapes fills in Escapes. If only the threads that take a side exit need a value later, the value goes
// in that exit's Saves instead.
func (p *Plan) findEscapes() {
	p.Escapes = make([]bool, p.f.Values)
	exitTo := map[*ssa.Block]*Step{} // for the blocks that only one side exit reaches
	for _, s := range p.Stretches {
		for i := range s.Steps {
			if b := s.Steps[i].Exit; b != nil && b.Succs[1-Nearer(b)] != nil && len(b.Succs[1-Nearer(b)].Preds) == 1 {
				exitTo[b.Succs[1-Nearer(b)]] = &s.Steps[i]
			}
		}
	}
	for _, b := range p.f.Blocks {
		use := func(v *ssa.Value, fromUniformStep bool) {
			if v.Block == nil {
				return
			}
			switch from, exit := p.stretchOf[v.Block.Index], exitTo[b]; {
			case from == p.stretchOf[b.Index] && v.Variation.Uniform() == fromUniformStep:
			case exit != nil && from == p.stretchOf[exit.Exit.Index] && !v.Variation.Uniform() && v.Op != ssa.Phi && v.Op != ssa.Call:
				if !slices.Contains(exit.Saves, v) {
					exit.Saves = append(exit.Saves, v)
				}
			default:
				p.Escapes[v.ID] = true
			}
		}
		for _, v := range b.Values {
			for _, arg := range v.Args {
				use(arg, v.Variation.Uniform())
			}
		}
		if b.Call != nil {
			for _, arg := range b.Call.Args {
				p.Escapes[arg.ID] = true
			}
		}
		// The branch and the moves run after the uniform steps, and cannot read their registers.
		if b.Cond != nil {
			use(b.Cond, false)
		}
		for _, m := range Moves(b) {
			use(m.From, false)
		}
	}
}
