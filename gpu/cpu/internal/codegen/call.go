package codegen

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/abi"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// call emits the instruction that starts a block. Go can execute any of them. A block-wide barrier stays
// in generated code as long as no thread has to wait. So does a warp operation, if each vector is one warp.
func (g *generator) call(b *ssa.Block) {
	v, resume := b.Call, g.NewLabel()
	e := abi.Exit{Reason: abi.Called, Instr: v.Instr}
	for i, arg := range v.Args {
		e.Args[i] = (abi.Operand{Kind: arg.Kind, IsConst: arg.Op == ssa.Const, Bits: uint64(arg.Aux)})
		if arg.Op != ssa.Const {
			e.Args[i].At = g.offsetOf(arg, asVector)
		}
	}
	if v.Uses > 0 {
		e.Result = abi.Operand{Kind: v.Kind, At: g.offsetOf(v, asVector)}
	}
	e.Joins = g.plan.Live != nil && g.plan.JoinsGroups(b)
	if e.Joins {
		for _, v := range g.plan.Live[b] {
			e.Live = append(e.Live, g.describeHome(v))
		}
	}
	inGo := g.OutOfLine(func() { g.leave(e, resume, g.drain(b)) })
	switch in := &g.f.Program.Instrs[v.Instr]; {
	case g.plan.IsWarpOp(b):
		g.resetAllocator(nil, nil)
		g.eachActiveVector(func(x64.Label) { g.warpOp(v, in, inGo) })
	case v.Uses == 0 && in.Op == isa.Ballot, g.plan.IsBlockBarrier(v):
		// A plain barrier has nothing to wait for if every live thread is here.
		g.DoInt(x64.Cmp, 4, others, 0)
		g.JumpIf(x64.NotZero, inGo)
		if v.Uses > 0 {
			g.countAtBarrier(v)
		}
	default:
		g.Jump(inGo)
	}
	g.Bind(resume)
}

// countAtBarrier gives every thread the number of those whose operand is true.
func (g *generator) countAtBarrier(v *ssa.Value) {
	const count = x64.RBX
	g.resetAllocator(nil, nil)
	g.Set(count, 0)
	g.eachActiveVector(func(x64.Label) {
		g.signBits(func(slice int) x64.Vec { return g.held(v.Args[2], slice, scratchA) })
		g.lanesGoingTo(0)
		g.OnesCount(x64.RCX, x64.RCX)
		g.Do(x64.Add, 4, count, x64.RCX)
	})
	g.broadcast(4, scratchA, count)
	g.eachActiveVector(func(x64.Label) { g.setEveryLane(v, scratchA) })
}

func (g *generator) setEveryLane(v *ssa.Value, to x64.Vec) {
	for slice := range g.slices {
		g.V2(x64.VmovupsStore, to, g.home(part{v, slice}))
	}
}
