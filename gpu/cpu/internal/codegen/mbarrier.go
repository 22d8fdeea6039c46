package codegen

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// endPhaseIfDue starts the next phase of the mbarrier in RDX, if nothing is outstanding.
func (g *generator) endPhaseIfDue() {
	done := g.NewLabel()
	g.Test(8, g.splat(8, isa.OutstandingMask), x64.RDX)
	g.JumpIf(x64.NotZero, done)
	g.Store(8, stagedBound, x64.RDX)
	g.ShiftInt(x64.Shr, 8, x64.RDX, isa.ExpectedShift)
	g.DoInt(x64.And, 4, x64.RDX, isa.PendingMask)
	g.Do(x64.Or, 8, x64.RDX, stagedBound)
	g.Do(x64.Xor, 8, x64.RDX, g.splat(8, isa.PhaseBit))
	g.Bind(done)
}

// tryArrivingTogether applies all the lanes' arrivals to the mbarrier at RAX in one step, if they all belong
// to its current phase. Otherwise it falls through.
func (a *access) tryArrivingTogether() {
	g := a.g
	barrier := x64.At(x64.RAX, 0)
	each := -a.Data.Aux
	if !a.Private || a.Data.Op != ssa.Const || each <= 0 || each > isa.PendingMask {
		return
	}
	oneByOne := g.NewLabel()
	g.Load(g.maskBytes, x64.RCX, activeLanes)
	g.OnesCount(x64.RCX, x64.RCX)
	g.MultiplyInt(4, x64.RCX, x64.RCX, int32(each))
	g.Load(4, x64.RDX, barrier)
	g.DoInt(x64.And, 4, x64.RDX, isa.PendingMask)
	g.Do(x64.Cmp, 4, x64.RDX, x64.RCX)
	g.JumpIf(x64.Below, oneByOne)
	for _, r := range a.result {
		g.broadcast(8, r, barrier)
	}
	g.Load(8, x64.RDX, barrier)
	g.Do(x64.Sub, 8, x64.RDX, x64.RCX)
	g.endPhaseIfDue()
	g.Store(8, barrier, x64.RDX)
	g.Jump(a.done)
	g.Bind(oneByOne)
}

// tryOnePlace finishes an irregular access if the staged offsets of all active lanes are equal.
func (a *access) tryOnePlace() {
	g, scattered := a.g, a.g.NewLabel()
	g.Load(8, pending, x64.RAX)
	g.Load(g.maskBytes, x64.RCX, activeLanes)
	g.TrailingZeros(x64.RDX, x64.RCX)
	g.broadcast(4, scratchB, stagedFirst.By(x64.RDX, 4))
	g.signBits(func(slice int) x64.Vec {
		g.Compare(x64.Vpcmpeqd, scratchA, scratchB, stagedFirst.Plus(slice*g.registerBytes))
		return scratchA
	})
	g.AndNot(x64.RAX, x64.RAX, x64.RCX)
	g.JumpIf(x64.NotZero, scattered)
	g.V2(x64.VmovdOut, scratchB, x64.RAX)
	g.Do(x64.Add, 8, x64.RAX, pending)
	a.regular(x64.At(x64.RAX, 0), 0)
	g.Jump(a.done)
	g.Bind(scattered)
	g.Load(8, x64.RAX, pending)
}
