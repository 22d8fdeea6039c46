package schedule

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
)

// JoinsGroups reports whether forked groups of threads may merge again at the start of b.
func (p *Plan) JoinsGroups(b *ssa.Block) bool {
	return b.Call != nil && (p.IsBlockBarrier(b.Call) || p.f.Program.Instrs[b.Call.Instr].Op == isa.Converge)
}

// IsBlockBarrier reports whether a call is a barrier that waits for all the threads of the block.
func (p *Plan) IsBlockBarrier(v *ssa.Value) bool {
	in := &p.f.Program.Instrs[v.Instr]
	return in.Op == isa.Barrier && in.Src[1] == isa.NoReg && v.Args[0].Op == ssa.Const && uint64(v.Args[0].Aux) < isa.Barriers
}

// IsWarpOp reports whether b starts with a warp operation that generated code can do without Go. That needs
// each vector to be exactly one warp.
func (p *Plan) IsWarpOp(b *ssa.Block) bool {
	if b.Call == nil || p.f.Lanes != isa.WarpSize {
		return false
	}
	return p.f.Program.Instrs[b.Call.Instr].Op.IsWithinWarp()
}
