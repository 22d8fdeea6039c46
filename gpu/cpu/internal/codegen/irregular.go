package codegen

import (
	"math"
	"math/bits"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// runStart tests at run time whether the lanes are consecutive. It returns a register that then holds the
// first lane's Index×Scale, and otherwise a negative number. Accesses that differ only in their Offset share
// the register.
func (a *access) runStart() x64.Reg {
	g := a.g
	size := sizeOf(a.Index)
	step := int64(a.v.Size) / a.Scale
	key := part{a.Index, firstRunStartForm - 16*int(step) - int(a.Scale)}
	if r, ok := g.scalars.find(key); ok {
		g.scalars.pinned |= 1 << r
		return x64.Reg(r)
	}
	const expected, difference, differences = scratchA, scratchB, scratchC
	r := g.tempReg()
	g.scalars.holds[r] = key
	first := g.held(a.Index, 0, expected)
	g.V2(bySize(size, x64.VmovdOut, x64.VmovqOut), first, x64.RAX)
	g.broadcast(size, expected, first)
	for form := range g.slices * halves(a.Index) {
		into := difference
		if form == 0 {
			into = differences
		}
		g.V3(bySize(size, x64.Vpsubd, x64.Vpsubq), into, g.held(a.Index, form, into), g.laneRamp(size, form, step))
		g.V3(x64.Vpxor, into, into, expected)
		if form > 0 {
			g.V3(x64.Vpor, differences, differences, difference)
		}
	}
	a.scaleIndex(r, x64.RAX)
	g.TestLanes(differences, differences)
	g.LoadIf(x64.NotZero, 8, r, g.ones())
	if size == 4 {
		g.DoInt(x64.Cmp, 4, x64.RAX, int32(math.MaxInt32-step*int64(g.f.Lanes)))
		g.LoadIf(x64.Above, 8, r, g.ones()) // it could wrap
	}
	return r
}

// tryRun finishes the access if the lanes are consecutive and in bounds.
func (a *access) tryRun(start x64.Reg) {
	g, scattered := a.g, a.g.NewLabel()
	g.DoInt(x64.Cmp, 8, start, 0)
	g.JumpIf(x64.Less, scattered)
	g.Load(8, x64.RAX, start)
	a.addBase()
	g.addInt(x64.RAX, a.Offset)
	a.checkWithin(int64(a.v.Size*(g.f.Lanes-1)), scattered)
	a.run(x64.At(x64.RAX, 0))
	g.Jump(a.done)
	g.Bind(scattered)
}

// checkOffsets checks each lane's address. It leaves a host address in RAX, and stages each lane's offset
// from that address as a word.
func (a *access) checkOffsets() {
	g := a.g
	switch {
	case a.Skew != nil:
		a.stageBound()
		a.checkActiveOffsets()
	case a.EveryLaneFits && a.Aligned && a.Index.Kind == ssa.Word && a.fitsWordOffsets():
		g.Load(8, x64.RAX, a.base)
		g.addInt(x64.RAX, a.Offset-a.offsetInIndex())
		a.stageOffsets(a.slowPath)
	default:
		// Inactive lanes are usually in bounds too, and then one comparison clears them all.
		checked := g.NewLabel()
		a.stageBound()
		oneByOne := g.OutOfLine(func() {
			a.checkActiveOffsets()
			g.Jump(checked)
		})
		a.stageOffsets(oneByOne)
		for slice := range g.slices - 1 {
			g.V3(x64.Vpmaxud, scratchA, scratchA, stagedFirst.Plus(slice*g.registerBytes))
		}
		a.refuseFromBound(scratchA, oneByOne)
		g.Bind(checked)
	}
	a.toHost(a.slowPath)
}

// fitsWordOffsets reports whether a word index gives an offset from 0 to 2³¹-1 in every lane.
func (a *access) fitsWordOffsets() bool {
	return a.Index.Lo >= 0 && a.Index.Hi <= math.MaxInt32/a.Scale && a.Index.Lo*a.Scale+a.offsetInIndex() >= 0
}

// stageOffsets stages the offsets of all lanes, and leaves those of the last slice in scratchA.
func (a *access) stageOffsets(misaligned x64.Label) {
	for slice := range a.g.slices {
		a.wordOffsets(slice)
		a.refuseMisaligned(scratchA, misaligned)
		a.g.V2(x64.VmovupsStore, scratchA, stagedFirst.Plus(slice*a.g.registerBytes))
	}
}

func (a *access) refuseMisaligned(offsets x64.Vec, refused x64.Label) {
	if !a.Aligned && a.instr.Align > 1 && !a.indexIsAligned() {
		a.g.TestLanes(offsets, a.g.splat(4, int64(a.instr.Align-1)))
		a.g.JumpIf(x64.NotZero, refused)
	}
}

// refuseFromBound jumps if any offset has reached the staged bound. It changes scratchC and RDX.
func (a *access) refuseFromBound(offsets x64.Vec, refused x64.Label) {
	g := a.g
	g.V3(x64.Vpmaxud, scratchC, offsets, stagedBound)
	g.Compare(x64.Vpcmpeqd, scratchC, scratchC, offsets)
	g.SignBits(x64.RDX, scratchC)
	g.Test(4, x64.RDX, x64.RDX)
	g.JumpIf(x64.NotZero, refused)
}

// checkActiveOffsets checks and stages the offsets of the active lanes.
func (a *access) checkActiveOffsets() {
	const offsets, mask, temp = scratchA, scratchB, scratchC
	g := a.g
	for slice := range g.slices {
		a.wordOffsets(slice)
		// An inactive lane takes the offset 0, which is checked like any other.
		g.activeWords(mask, slice)
		g.V3(x64.Vpand, offsets, offsets, mask)
		a.refuseMisaligned(offsets, a.slowPath)
		a.refuseFromBound(offsets, a.slowPath)
		if a.Skew != nil {
			a.interleaveLanes(offsets, temp)
			g.V3(x64.Vpand, mask, mask, g.held(a.Skew, slice, temp))
			g.V3(x64.Vpaddd, offsets, offsets, mask)
		}
		g.V2(x64.VmovupsStore, offsets, stagedFirst.Plus(slice*g.registerBytes))
	}
}

// tableReach returns the greatest offset of an index that depends on the thread alone, if
// none is negative or misaligned.
func (a *access) tableReach() (reach int64, ok bool) {
	const farthest = 1 << 24
	table := a.g.f.Table(a.Index)
	if table == nil || a.Skew != nil || a.Slot == 0 || a.Scale&(a.Scale-1) != 0 {
		return 0, false
	}
	for _, index := range table {
		if index < 0 || index > farthest/a.Scale || index*a.Scale%int64(a.instr.Align) != 0 {
			return 0, false
		}
		reach = max(reach, index*a.Scale)
	}
	return reach, true
}

// checkReach leaves in RAX the host address that the indices count from, if all of them are in bounds.
func (a *access) checkReach(reach int64, refused x64.Label) {
	a.g.Load(8, x64.RAX, a.base)
	a.g.addInt(x64.RAX, a.Offset)
	a.checkWithin(reach, refused)
}

// checkTable stages the offsets of an index that depends on the thread alone. One check covers all threads.
func (a *access) checkTable(reach int64, refused x64.Label) {
	g := a.g
	a.checkReach(reach, refused)
	for slice := range g.slices {
		offsets := g.held(a.Index, slice*halves(a.Index), scratchA)
		if a.Index.Kind == ssa.Long {
			g.Words(scratchA, offsets, g.held(a.Index, 2*slice+1, scratchB), x64.LowWords)
			offsets = scratchA
		}
		if a.Scale > 1 {
			g.ShiftLanes(x64.Shl, 4, scratchA, offsets, bits.TrailingZeros64(uint64(a.Scale)))
			offsets = scratchA
		}
		g.V2(x64.VmovupsStore, offsets, stagedFirst.Plus(slice*g.registerBytes))
	}
}

// irregular accesses lanes that are not evenly spaced.
func (a *access) irregular() {
	g := a.g
	if reach, ok := a.tableReach(); ok {
		if windows := a.findWindows(); windows != nil && a.EveryLaneFits {
			a.checkReach(reach, a.slowPath)
			a.accessWindows(windows)
			return
		}
		checked := g.NewLabel()
		a.checkTable(reach, g.OutOfLine(func() {
			a.checkOffsets()
			g.Jump(checked)
		}))
		g.Bind(checked)
	} else {
		a.checkOffsets()
	}
	if a.instr.OnBarrier {
		a.tryOnePlace()
	}
	place := func(lane int) x64.Mem {
		g.Load(4, x64.RCX, stagedFirst.Plus(lane*4))
		return x64.At(x64.RAX, 0).By(x64.RCX, 1)
	}
	switch {
	case a.v.Is128Bit():
		a.moveLatch(place)
	case a.v.Op == ssa.Fetch:
		a.fetch(place)
	case a.v.Op == ssa.Load:
		a.gather(place)
	default:
		a.scatter(place, func() { g.Load(4, x64.RAX, stagedFirst.By(x64.RCX, 4)) })
	}
}

func (a *access) indexIsAligned() bool {
	return a.Index.Kind != ssa.Long && (a.Scale|a.offsetInIndex())%int64(a.instr.Align) == 0
}

// offsetInIndex returns the part of Offset that wordOffsets adds to each lane. That is a negative Offset
// down to mostNegativeOffset, since adding it to the base could give an address before the region.
func (a *access) offsetInIndex() int64 {
	if a.Offset >= 0 || a.Offset < mostNegativeOffset {
		return 0
	}
	return a.Offset
}

const mostNegativeOffset = -1 << 30

// stageBound puts in RAX the base that the lanes' offsets are relative to, and stages the least offset that
// is out of bounds.
func (a *access) stageBound() {
	g := a.g
	size := a.laneBytes()
	start := a.Offset - a.offsetInIndex()
	isLong := a.Index.Kind == ssa.Long
	switch {
	case isLong:
		a.stageOrigin()
		g.Set(x64.RAX, 0)
	case a.baseIsZero():
		g.Set(x64.RAX, start)
	default:
		g.Load(8, x64.RAX, a.base)
		g.addInt(x64.RAX, start)
	}
	switch {
	case a.Slot != 0 && isLong:
		g.broadcast(4, scratchA, a.limit(size).Plus(8))
	case a.Slot != 0 && a.baseIsZero() && start >= 0 && fitsInt32(start):
		g.broadcast(4, scratchA, a.limit(start+size).Plus(8))
	default:
		if a.Slot == 0 && !isLong {
			a.findRegion(a.slowPath)
		}
		a.loadLimit(size, a.slowPath)
		g.Do(x64.Sub, 8, x64.RDX, x64.RAX)
		g.JumpIf(x64.Below, a.slowPath)
		g.Set(x64.RCX, math.MaxInt32)
		g.Do(x64.Cmp, 8, x64.RDX, x64.RCX)
		g.LoadIf(x64.Below, 4, x64.RCX, x64.RDX)
		g.broadcast(4, scratchA, x64.RCX)
	}
	g.V2(x64.VmovupsStore, scratchA, stagedBound)
}

// stageOrigin stages the number that is added to a long Index×Scale to give an offset in the region. If the
// access has no Slot, it uses the region of the first active lane.
func (a *access) stageOrigin() {
	g := a.g
	if a.Slot == 0 {
		g.stage(stagedFirst, a.Index)
		g.Load(g.maskBytes, x64.RCX, activeLanes)
		g.TrailingZeros(x64.RCX, x64.RCX)
		a.laneAddress()
		g.Load(8, x64.RCX, x64.RAX)
		a.findRegion(a.slowPath)
		g.Do(x64.Sub, 8, x64.RAX, x64.RCX)
		a.addBase()
	} else {
		g.Load(8, x64.RAX, a.base)
	}
	g.addInt(x64.RAX, a.Offset)
	g.broadcast(8, scratchA, x64.RAX)
	g.V2(x64.VmovupsStore, scratchA, stagedOrigin)
}

// wordOffsets computes one slice's offsets in scratchA. One that is too large
// for a word comes out as at least 2³¹.
func (a *access) wordOffsets(slice int) {
	const dst = scratchA
	g, shift := a.g, bits.TrailingZeros64(uint64(a.Scale))
	if a.Index.Kind == ssa.Long {
		for half, r := range []x64.Vec{scratchB, scratchC} {
			src := g.held(a.Index, 2*slice+half, r)
			if shift > 0 {
				g.ShiftLanes(x64.Shl, 8, r, src, shift)
				src = r
			}
			g.V3(x64.Vpaddq, r, src, stagedOrigin)
		}
		g.Words(dst, scratchB, scratchC, x64.LowWords)
		g.Words(scratchB, scratchB, scratchC, x64.HighWords)
		g.Compare(x64.Vpcmpeqd, scratchB, scratchB, g.splat(4, 0))
		g.V3(x64.Vpandn, scratchB, scratchB, g.ones())
		g.V3(x64.Vpor, dst, dst, scratchB)
		return
	}
	index := g.held(a.Index, slice, dst)
	if !a.fitsWordOffsets() {
		g.V3(x64.Vpminud, dst, index, g.splat(4, (1<<31-mostNegativeOffset)/a.Scale+1))
		index = dst
	}
	switch {
	case a.Scale&(a.Scale-1) != 0:
		g.V3(x64.Vpmulld, dst, index, g.splat(4, a.Scale))
	case shift > 0:
		g.ShiftLanes(x64.Shl, 4, dst, index, shift)
	case index != dst:
		g.V2(x64.Vmovups, dst, index)
	}
	if n := a.offsetInIndex(); n != 0 {
		g.V3(x64.Vpaddd, dst, dst, g.splat(4, n))
	}
}

// gather loads each lane from its place, which is in bounds. Broadcasts and
// blends beat the gather instructions on AMD's processors, and on those of
// Intel's whose microcode has slowed them.
func (a *access) gather(place func(lane int) x64.Mem) {
	g, size, lane := a.g, sizeOf(a.v), 0
	chunk := func(dst x64.Vec) {
		defer g.withAVX2()()
		for at := 0; at < chunkBytes; at, lane = at+size, lane+1 {
			if at == 0 {
				g.broadcast(size, dst, place(lane))
				continue
			}
			g.broadcast(size, scratchC, place(lane))
			g.V3Int(x64.Vpblendd, dst, dst, scratchC, byte(size/2-1)<<(at/4))
		}
	}
	for _, r := range a.result {
		if g.AVX512 {
			chunk(scratchA)
			chunk(scratchB)
			g.JoinHalves(r, scratchA, scratchB)
		} else {
			chunk(r)
		}
		if a.v.Size < 4 {
			// Regions are padded, so the bytes past a narrow value can be read.
			g.V3(x64.Vpand, r, r, g.splat(4, 1<<(8*a.v.Size)-1))
		}
	}
}

// scatter writes each active lane at its place. offsetOfLane emits code that puts in RAX the offset of lane
// RCX, relative to the address that RAX holds now.
func (a *access) scatter(place func(lane int) x64.Mem, offsetOfLane func()) {
	g, width := a.g, sizeOf(a.Data)
	a.stageData()
	if a.onlyAddsFloats() {
		a.addFloatsAt(offsetOfLane)
		return
	}
	if !a.isOneInstruction() {
		a.scatterActive(offsetOfLane)
		return
	}
	a.unlessAllActive(g.OutOfLine(func() {
		a.scatterActive(offsetOfLane)
		g.Jump(a.done)
	}))
	for lane := range g.f.Lanes {
		if lane == 0 || !a.Data.IsAlike() || a.result != nil {
			g.Load(width, x64.RDX, stagedSecond.Plus(lane*width))
		}
		a.writeRDX(place(lane), a.Private)
		if a.result != nil {
			g.Store(width, stagedResult.Plus(lane*width), x64.RDX)
		}
	}
	a.unstageResult()
}

// scatterActive is the general form of scatter: a loop over the active lanes. The data must have been staged.
func (a *access) scatterActive(offsetOfLane func()) {
	g := a.g
	g.Store(8, keptAddress, x64.RAX)
	g.eachActiveLane(func() {
		offsetOfLane()
		g.Do(x64.Add, 8, x64.RAX, keptAddress)
		a.writeLane(x64.At(x64.RAX, 0), a.Private)
	})
	a.unstageResult()
}
