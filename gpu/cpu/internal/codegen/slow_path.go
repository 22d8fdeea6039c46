package codegen

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/abi"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// eachActiveLane runs body with a lane's number in RCX.
func (g *generator) eachActiveLane(body func()) {
	g.Load(g.maskBytes, pending, activeLanes)
	top := g.Here()
	g.TrailingZeros(x64.RCX, pending)
	body()
	g.ClearLowest(pending, pending)
	g.JumpIf(x64.NotZero, top)
}

// stage stores every lane of a value in scratch memory, where code can read the lanes one by one.
func (g *generator) stage(to x64.Mem, v *ssa.Value) {
	for form := range g.slices * halves(v) {
		g.V2(x64.VmovupsStore, g.held(v, form, scratchA), to.Plus(form*g.registerBytes))
	}
}

func (a *access) stageData() {
	if a.Data != nil && !a.v.Is128Bit() {
		a.g.stage(stagedSecond, a.Data)
	}
	if a.Swap != nil {
		a.g.stage(stagedThird, a.Swap)
	}
}

// laneByLane is the slow path, which checks and accesses each active lane by itself. It makes the same checks
// as machine.Memory.Locate.
func (a *access) laneByLane() {
	g := a.g
	if a.v.Variation.Uniform() {
		g.findActiveVectors()
	}
	if a.Index != nil && a.scalarIndex == nil {
		g.stage(stagedFirst, a.Index)
	}
	a.stageData()
	readsOnePlace := a.v.Op == ssa.Load && a.v.IsAlike() && !a.v.Is128Bit()
	g.eachActiveLane(func() {
		a.laneAddress()
		place := a.locate(a.fault())
		switch {
		case a.v.Is128Bit():
			a.moveLatchOfLane(place)
		case readsOnePlace:
			g.Load(a.v.Size, x64.RDX, place)
			g.Set(pending, 0)
		case a.v.Op == ssa.Load:
			g.Load(a.v.Size, x64.RDX, place)
			a.keepResult()
		default:
			g.TrailingZeros(x64.RCX, pending)
			a.writeLane(place, isa.Window(a.instr.Space) != 0)
		}
	})
	switch {
	case a.v.Variation.Class == ssa.Scalar:
		g.Load(8, a.resultReg, x64.RDX)
	case readsOnePlace:
		g.broadcast(sizeOf(a.v), a.result[0], x64.RDX)
	default:
		a.unstageResult()
	}
	g.Jump(a.done)
}

// writeLane writes the staged data of lane RCX at a place that RAX gives.
func (a *access) writeLane(place x64.Mem, private bool) {
	g, width := a.g, sizeOf(a.Data)
	data := stagedSecond.By(x64.RCX, width)
	swap := stagedThird.By(x64.RCX, width)
	if !a.isOneInstruction() {
		// The update needs RCX for itself.
		for i, from := range []x64.Mem{data, swap} {
			g.Load(width, x64.RDX, from)
			g.Store(width, stagedOrigin.Plus(8*i), x64.RDX)
		}
		data, swap = stagedOrigin, stagedOrigin.Plus(8)
	}
	a.write(place, data, swap, private)
	a.keepResult()
}

// laneAddress puts in RAX the address that the kernel gave for lane RCX.
func (a *access) laneAddress() {
	g := a.g
	switch {
	case a.scalarIndex != nil:
		g.MultiplyInt(4, x64.RAX, x64.RCX, int32(a.Index.Variation.Step()))
		g.Do(x64.Add, 4, x64.RAX, a.scalarIndex)
		a.scaleIndex(x64.RAX, x64.RAX)
	case a.Index != nil:
		a.scaleIndex(x64.RAX, stagedFirst.By(x64.RCX, sizeOf(a.Index)))
	default:
		g.Set(x64.RAX, 0)
	}
	a.addBase()
	if step := a.Base.Variation.Step(); step != 0 {
		g.Set(x64.RDX, step)
		g.Multiply(8, x64.RDX, x64.RCX)
		g.Do(x64.Add, 8, x64.RAX, x64.RDX)
	}
	a.addOffset()
	g.Lea(4, x64.RCX, x64.At(x64.RCX, 0).By(vector, 8))
}

// addOffset adds Offset and any region's address to RAX, which then holds the address as the kernel computed
// it.
func (a *access) addOffset() {
	a.g.addInt(x64.RAX, a.Offset)
	if isa.Window(a.instr.Space) == 0 && a.Slot != 0 {
		a.g.Do(x64.Add, 8, x64.RAX, region(a.Slot).Plus(regionAddress))
	}
}

// fault returns the label of code that ends the kernel, for an address that locate has refused.
func (a *access) fault() x64.Label {
	g := a.g
	return g.OutOfLine(func() {
		g.Store(4, faultThread, x64.RCX)
		here := g.Here()
		g.leave(abi.Exit{Reason: abi.Faulted, Instr: a.v.Instr}, here, here)
	})
}

// locate checks the address in RAX for the thread whose rank is in RCX, and
// returns the host's place for it.
func (a *access) locate(refused x64.Label) x64.Mem {
	g := a.g
	g.Store(8, faultAddress, x64.RAX)
	g.TestByte(x64.RAX, a.instr.Align-1)
	g.JumpIf(x64.NotZero, refused)
	found := region(isa.Window(a.instr.Space))
	if isa.Window(a.instr.Space) == 0 {
		a.searchRegions(x64.RDX, refused)
		found = found.By(x64.RDX, 1)
	}
	g.DoInt(x64.Add, 8, x64.RAX, int32(a.v.Size))
	g.JumpIf(x64.Below, refused)
	g.Do(x64.Cmp, 8, x64.RAX, a.sizeIn(found))
	g.JumpIf(x64.Above, refused)

	g.addInt(x64.RAX, -int64(a.v.Size))
	a.interleave()
	if a.Cell != 0 {
		g.Load(4, x64.RDX, x64.RCX)
		g.DoInt(x64.And, 4, x64.RDX, isa.WarpSize-1)
		g.Do(x64.Sub, 4, x64.RCX, x64.RDX)
		g.Lea(8, x64.RAX, x64.At(x64.RAX, 0).By(x64.RDX, a.Cell))
	}
	g.Do(x64.Add, 8, x64.RAX, found.Plus(regionBase))
	g.Multiply(8, x64.RCX, found.Plus(regionStride))
	g.Do(x64.Add, 8, x64.RAX, x64.RCX)
	return x64.At(x64.RAX, 0)
}

// searchRegions finds a region as machine.Memory.Locate does. It turns the address in RAX into an offset, and
// puts in slot the region's byte offset in the frame's table of regions.
func (a *access) searchRegions(slot x64.Reg, refused x64.Label) {
	g, candidate, found := a.g, region(0).By(slot, 1), a.g.NewLabel()
	last := g.splat(8, int64(len(g.f.Regions)-1))
	g.Load(8, slot, x64.RAX)
	g.ShiftInt(x64.Shr, 8, slot, isa.SlotShift)
	g.Do(x64.Cmp, 4, slot, last)
	g.LoadIf(x64.Above, 4, slot, last)
	g.MultiplyInt(4, slot, slot, int32(regionBytes))
	top := g.Here()
	g.Do(x64.Sub, 8, x64.RAX, candidate.Plus(regionAddress))
	g.Do(x64.Cmp, 8, x64.RAX, a.sizeIn(candidate))
	g.JumpIf(x64.Below, found)
	g.Do(x64.Add, 8, x64.RAX, candidate.Plus(regionAddress))
	g.DoInt(x64.Sub, 4, slot, int32(regionBytes))
	g.JumpIf(x64.Above, top)
	g.Jump(refused)
	g.Bind(found)
}

// keepResult stages RDX as the result of the lowest pending lane.
func (a *access) keepResult() {
	if a.result != nil {
		a.g.TrailingZeros(x64.RCX, pending)
		a.g.Store(sizeOf(a.v), stagedResult.By(x64.RCX, sizeOf(a.v)), x64.RDX)
	}
}

func (a *access) unstageResult() {
	for form, r := range a.result {
		a.g.V2(x64.Vmovups, r, stagedResult.Plus(form*a.g.registerBytes))
	}
}
