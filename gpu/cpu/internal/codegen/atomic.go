package codegen

import (
	"math"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

func (a *access) isOneInstruction() bool { return a.v.Op == ssa.Store || a.instr.AddsIntegers() }

// writeRDX stores or adds RDX, for an access that isOneInstruction. If the old value is wanted, it is left in
// RDX.
func (a *access) writeRDX(to x64.Mem, private bool) {
	g := a.g
	if a.v.Op == ssa.Store {
		g.Store(a.v.Size, to, x64.RDX)
		return
	}
	if !private {
		g.Lock()
	}
	if a.v.Uses > 0 {
		g.ExchangeAdd(a.v.Size, to, x64.RDX)
	} else {
		g.DoTo(x64.Add, a.v.Size, to, x64.RDX)
	}
}

// write stores or updates one place, and leaves the old value in RDX if it is
// wanted. It changes RAX and RCX, so the operands must not need them.
func (a *access) write(to x64.Mem, data, swap x64.Operand, private bool) {
	g := a.g
	if a.isOneInstruction() {
		g.Load(sizeOf(a.Data), x64.RDX, data)
		a.writeRDX(to, private)
		return
	}
	g.Lea(8, x64.RCX, to)
	a.replace(func() { a.combine(data, swap) }, func() {}, private)
	g.Load(a.v.Size, x64.RDX, x64.RAX)
}

// replace emits a read-modify-write of the place that RCX points to, as a compare-and-swap loop unless the
// place is private. change turns the old value in RDX into the new one. locate must then restore RCX if
// change has overwritten it. The old value is left in RAX.
func (a *access) replace(change, locate func(), private bool) {
	g, size, place, done := a.g, a.v.Size, x64.At(x64.RCX, 0), a.g.NewLabel()
	g.Load(size, x64.RAX, place)
	again := g.Here()
	g.Load(size, x64.RDX, x64.RAX)
	change()
	locate()
	if private {
		g.Store(size, place, x64.RDX)
		return
	}
	if !a.Fences {
		g.Do(x64.Cmp, size, x64.RDX, x64.RAX)
		g.JumpIf(x64.Zero, done)
	}
	g.Lock()
	g.CompareExchange(size, place, x64.RDX)
	g.JumpIf(x64.NotZero, again)
	g.Bind(done)
}

// combine turns the old value in RDX into the new one.
func (a *access) combine(data, swap x64.Operand) {
	g, size := a.g, a.v.Size
	switch op := a.instr.Combine; {
	case a.instr.Type.IsFloat():
		a.addFloat(data)
	case op == isa.Arrive:
		g.Do(x64.Add, 8, x64.RDX, data)
		g.endPhaseIfDue()
	case op == isa.Move:
		g.Load(size, x64.RDX, data)
	case op == isa.Compare:
		g.Do(x64.Cmp, size, x64.RDX, data)
		g.LoadIf(x64.Zero, size, x64.RDX, swap)
	case op == isa.Min || op == isa.Max:
		worse := map[isa.Op]arith.Relation{isa.Min: arith.Greater, isa.Max: arith.Less}[op]
		g.Do(x64.Cmp, size, x64.RDX, data)
		g.LoadIf(condition(worse, a.instr.Type.IsSigned()), size, x64.RDX, data)
	default:
		g.Do(map[isa.Op]x64.ALU{isa.Add: x64.Add, isa.And: x64.And, isa.Or: x64.Or, isa.Xor: x64.Xor}[op], size, x64.RDX, data)
	}
}

func (a *access) addFloat(data x64.Operand) {
	g, size := a.g, a.v.Size
	defer g.withAVX2()()
	// A GPU flushes subnormals when it adds floats in global memory.
	flush := func() {
		if a.instr.Type != ptx.F32 || a.instr.Space == ptx.Shared {
			return
		}
		back := g.NewLabel()
		g.Test(4, g.splat(4, int64(math.Float32bits(float32(math.Inf(1))))), x64.RDX)
		g.JumpIf(x64.Zero, g.OutOfLine(func() {
			g.DoInt(x64.And, 4, x64.RDX, math.MinInt32)
			g.Jump(back)
		}))
		g.Bind(back)
	}
	flush()
	g.V2(bySize(size, x64.Vmovd, x64.Vmovq), scratchA, x64.RDX)
	g.Load(size, x64.RDX, data)
	flush()
	g.V2(bySize(size, x64.Vmovd, x64.Vmovq), scratchB, x64.RDX)
	g.V3(bySize(size, x64.Vaddps, x64.Vaddpd).Narrow(), scratchA, scratchA, scratchB)
	g.V3Int(bySize(size, x64.Vcmpps, x64.Vcmppd), scratchB, scratchA, scratchA, floatPredicates[arith.Unordered])
	g.Blend(scratchA, scratchA, g.splat(size, int64(arith.NaN(a.instr.Type))), scratchB)
	g.V2(bySize(size, x64.VmovdOut, x64.VmovqOut), scratchA, x64.RDX)
	flush()
}

// updateOnePlace applies every active lane's update in turn to the place at RAX. Other cores see only the
// final value.
func (a *access) updateOnePlace() {
	g, size := a.g, a.v.Size
	if a.instr.Combine == isa.Arrive {
		a.tryArrivingTogether()
	}
	a.stageData()
	if a.onlyAddsFloats() {
		a.addFloatsAtOnePlace()
		return
	}
	g.Store(8, keptAddress, x64.RAX)
	g.Load(8, x64.RCX, x64.RAX)
	a.replace(func() {
		g.eachActiveLane(func() {
			if a.result != nil {
				g.Store(size, stagedResult.By(x64.RCX, size), x64.RDX)
			}
			a.combine(stagedSecond.By(x64.RCX, size), stagedThird.By(x64.RCX, size))
		})
	}, func() { g.Load(8, x64.RCX, keptAddress) }, a.Private)
	a.unstageResult()
}

// onlyAddsFloats reports whether this is a float addition that needs no lock, and whose old value is not
// wanted.
func (a *access) onlyAddsFloats() bool {
	return a.v.Op == ssa.Atomic && a.instr.Type.IsFloat() && a.Private && a.result == nil
}

// addStagedFloat puts in scratchB the sum of scratchA and the staged data of lane RCX. It jumps to unusual if
// the sum is not finite, or is so small that flushing a subnormal operand could have changed it.
func (a *access) addStagedFloat(unusual x64.Label) {
	const leastExponent, exponentShift = 32, 24 // in the high word, once the sign is shifted out
	g, size := a.g, a.v.Size
	g.V3(bySize(size, x64.Vaddss, x64.Vaddsd), scratchB, scratchA, stagedSecond.By(x64.RCX, size))
	g.V2(bySize(size, x64.VmovdOut, x64.VmovqOut), scratchB, x64.RDX)
	if size == 8 {
		g.ShiftInt(x64.Shr, 8, x64.RDX, 32)
	}
	g.Lea(4, x64.RDX, x64.At(x64.RDX, -leastExponent<<exponentShift).By(x64.RDX, 1))
	g.DoInt(x64.Cmp, 4, x64.RDX, (255-leastExponent)<<exponentShift-1<<32)
	g.JumpIf(x64.AboveOrEqual, unusual)
}

// addFloatsAt adds each active lane at its own place. offsetOfLane is as in scatter.
func (a *access) addFloatsAt(offsetOfLane func()) {
	g := a.g
	size := a.v.Size
	place := x64.At(x64.RAX, 0)
	defer g.withAVX2()()
	g.Store(8, keptAddress, x64.RAX)
	g.eachActiveLane(func() {
		added := g.NewLabel()
		offsetOfLane()
		g.Do(x64.Add, 8, x64.RAX, keptAddress)
		g.V2(bySize(size, x64.Vmovd, x64.Vmovq), scratchA, place)
		a.addStagedFloat(g.OutOfLine(func() {
			a.writeLane(place, privateMemory)
			g.Jump(added)
		}))
		g.V2(bySize(size, x64.VmovssStore, x64.VmovsdStore), scratchB, place)
		g.Bind(added)
	})
}

// addFloatsAtOnePlace adds the active lanes in turn to the place at RAX, with the sum in a register.
func (a *access) addFloatsAtOnePlace() {
	g := a.g
	size := a.v.Size
	place := x64.At(x64.RAX, 0)
	defer g.withAVX2()()
	g.V2(bySize(size, x64.Vmovd, x64.Vmovq), scratchA, place)
	g.eachActiveLane(func() {
		added := g.NewLabel()
		a.addStagedFloat(g.OutOfLine(func() {
			g.V2(bySize(size, x64.VmovdOut, x64.VmovqOut), scratchA, x64.RDX)
			a.addFloat(stagedSecond.By(x64.RCX, size))
			g.V2(bySize(size, x64.Vmovd, x64.Vmovq), scratchB, x64.RDX)
			g.Jump(added)
		}))
		g.Bind(added)
		g.V2(x64.Vmovups.Narrow(), scratchA, scratchB)
	})
	g.V2(bySize(size, x64.VmovssStore, x64.VmovsdStore), scratchA, place)
}
