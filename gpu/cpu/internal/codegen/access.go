package codegen

import (
	"math/bits"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/abi"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// access holds the state for emitting one load, store or atomic.
//
// The fast path checks a whole vector at once against the region that the address is expected in. If that
// check fails, the slow path takes the lanes one by one. Only the slow path can fault. Every register is
// chosen before the first jump, so all paths end in the same state.
//
// An access is regular if its lanes are evenly spaced. It is a run if they are consecutive.
type access struct {
	*ssa.Access
	g     *generator
	v     *ssa.Value
	instr *isa.Instr

	base, scalarIndex x64.Operand
	result            []x64.Vec
	resultReg         x64.Reg
	slowPath, done    x64.Label
	// words and temps belong to a Fetch.
	words x64.Mem
	temps [2]x64.Vec
}

func (g *generator) newAccess(v *ssa.Value) *access {
	return &access{Access: v.Access, g: g, v: v, instr: &g.f.Program.Instrs[v.Instr], done: g.NewLabel()}
}

func (g *generator) access(v *ssa.Value) {
	a := g.newAccess(v)
	step, regular := a.Step()
	if a.InBounds {
		a.base = g.reg(a.Base)
	} else {
		a.base = g.regOrMem(a.Base)
	}
	var start x64.Reg
	switch {
	case a.Index != nil && regular:
		a.scalarIndex = g.regOrMem(a.Index)
	case a.MayBeConsecutive:
		start = a.runStart()
	}
	emitSlowPath := a.laneByLane
	switch {
	case v.Op == ssa.Fetch:
		a.prepareFetch()
		emitSlowPath = a.fetchLaneByLane
	case v.Variation.Class == ssa.Scalar:
		a.resultReg = g.tempReg()
	case !v.Is128Bit() && (v.Op == ssa.Load || v.Uses > 0):
		for range g.forms(v) {
			a.result = append(a.result, g.tempVec())
		}
	}

	g.isConditional = true
	if !a.InBounds {
		a.slowPath = g.OutOfLine(emitSlowPath)
	}
	switch refused := a.slowPath; {
	case a.InBounds && a.needsAddressInRAX(step):
		g.Lea(8, x64.RAX, x64.At(a.base.(x64.Reg), int32(a.Offset)))
		a.prefetch(step)
		a.regular(x64.At(x64.RAX, 0), step)
	case a.InBounds:
		a.regular(x64.At(a.base.(x64.Reg), int32(a.Offset)), step)
	case a.Cell != 0 && regular:
		a.oneCell()
	case !regular:
		if a.MayBeConsecutive {
			a.tryRun(start)
		}
		a.irregular()
	case !fitsDisplacement(step) || step%int64(a.instr.Align) != 0 || a.Index != nil && !fitsDisplacement(a.Index.Variation.Step()):
		g.Jump(a.slowPath)
	default:
		if step == int64(v.Size) && v.Size >= 4 && !v.Is128Bit() && v.Op != ssa.Atomic {
			refused = g.OutOfLine(a.trimmedRun)
		}
		a.checkRegular(step, refused)
		a.prefetch(step)
		a.regular(x64.At(x64.RAX, 0), step)
	}
	g.Bind(a.done)
	g.isConditional = false

	if v.Variation.Class == ssa.Scalar {
		g.defineReg(a.resultReg)
	}
	for form, r := range a.result {
		g.define(&g.vectors, form, int(r))
	}
}

// needsAddressInRAX reports whether the code for an unchecked access expects its address in RAX. Only the
// simplest accesses can use any register.
func (a *access) needsAddressInRAX(step int64) bool {
	if !a.writes() {
		return a.wantsPrefetch(step)
	}
	return a.v.Op != ssa.Store || step != int64(a.v.Size) || a.v.Size < 4 || a.streams() || a.wantsPrefetch(step)
}

// fitsDisplacement reports whether a step is so short that every lane can be reached by a 32-bit
// displacement.
func fitsDisplacement(step int64) bool { return step >= -1<<24 && step <= 1<<24 }

func (a *access) limit(span int64) x64.Mem {
	return a.g.limit(abi.Limit{Slot: a.Slot, Write: a.writes(), Span: span, Scale: 1})
}

// laneBytes is how much each lane touches, from its address on.
func (a *access) laneBytes() int64 { return a.Reach + int64(a.v.Size) }

func (a *access) writes() bool { return a.v.Op == ssa.Store || a.v.Op == ssa.Atomic }

func (g *generator) addInt(r x64.Reg, n int64) {
	if !fitsInt32(n) {
		g.Do(x64.Add, 8, r, g.splat(8, n))
	} else if n != 0 {
		g.DoInt(x64.Add, 8, r, int32(n))
	}
}

// scaleIndex puts an index, extended and scaled, in dst.
func (a *access) scaleIndex(dst x64.Reg, index x64.Operand) {
	g := a.g
	if a.Signed && a.Index.Kind != ssa.Long {
		g.LoadSigned(dst, index)
	} else {
		g.Load(sizeOf(a.Index), dst, index)
	}
	if a.Scale&(a.Scale-1) != 0 {
		g.MultiplyInt(8, dst, dst, int32(a.Scale))
	} else if a.Scale > 1 {
		g.ShiftInt(x64.Shl, 8, dst, bits.TrailingZeros64(uint64(a.Scale)))
	}
}

// checkRegular leaves in RAX the host address of the first of evenly spaced lanes.
func (a *access) checkRegular(step int64, refused x64.Label) {
	g := a.g
	if a.Index == nil {
		g.Load(8, x64.RAX, a.base)
	} else {
		wrapped := x64.Below
		if a.Signed {
			wrapped = x64.Overflow
		}
		op := x64.Add
		distance := a.Index.Variation.Step() * int64(g.f.Lanes-1)
		if distance < 0 {
			op, distance = x64.Sub, -distance
		}
		g.Load(4, x64.RAX, a.scalarIndex)
		g.DoInt(op, 4, x64.RAX, int32(distance))
		g.JumpIf(wrapped, refused)
		a.scaleIndex(x64.RAX, a.scalarIndex)
		a.addBase()
	}
	reach := step * int64(g.f.Lanes-1)
	lowest := min(reach, 0)
	g.addInt(x64.RAX, a.Offset+lowest)
	a.checkWithin(max(reach, -reach), refused)
	g.addInt(x64.RAX, -lowest)
}

func (a *access) baseIsZero() bool { return a.Base.Op == ssa.Const && a.Base.Aux == 0 }

func (a *access) addBase() {
	if !a.baseIsZero() {
		a.g.Do(x64.Add, 8, x64.RAX, a.base)
	}
}

// checkWithin turns the offset in RAX into a host address. It jumps to refused unless the lanes from that
// offset to reach bytes further on are all in bounds.
func (a *access) checkWithin(reach int64, refused x64.Label) {
	g, span := a.g, reach+a.laneBytes()
	if a.Slot == 0 {
		a.findRegion(refused)
		a.loadLimit(span, refused)
		g.Do(x64.Cmp, 8, x64.RAX, x64.RDX)
	} else {
		g.Do(x64.Cmp, 8, x64.RAX, a.limit(span))
	}
	g.JumpIf(x64.AboveOrEqual, refused)
	a.toHost(refused)
}

// findRegion looks up the region of an access that has no Slot. It turns the address in RAX into an offset,
// and points pending at the region. It refuses local memory, where each thread has its own copy.
func (a *access) findRegion(refused x64.Label) {
	g := a.g
	a.searchRegions(pending, refused)
	g.DoInt(x64.Cmp, 8, a.region().Plus(regionStride), 0)
	g.JumpIf(x64.NotZero, refused)
}

func (a *access) region() x64.Mem {
	if a.Slot == 0 {
		return region(0).By(pending, 1)
	}
	return region(a.Slot)
}

// sizeIn is how much of a region the access may touch.
func (a *access) sizeIn(region x64.Mem) x64.Mem {
	if !a.writes() {
		return region.Plus(regionReadable)
	}
	return region.Plus(regionWritable)
}

// loadLimit puts a Limit in RDX.
func (a *access) loadLimit(span int64, refused x64.Label) {
	if a.Slot != 0 {
		a.g.Load(8, x64.RDX, a.limit(span))
		return
	}
	a.g.Load(8, x64.RDX, a.sizeIn(a.region()))
	a.g.DoInt(x64.Sub, 8, x64.RDX, int32(span-1))
	a.g.JumpIf(x64.Below, refused)
}

// toHost turns the offset in RAX into a host address, and jumps to refused if it is misaligned. A buffer may
// start anywhere, so the host address is tested. Interleaving changes the low bits, so with cells the offset
// is tested instead.
func (a *access) toHost(refused x64.Label) {
	if a.Cell != 0 {
		a.checkAlignment(refused)
		a.interleave()
	}
	a.g.Do(x64.Add, 8, x64.RAX, a.region().Plus(regionBase))
	if a.Cell == 0 {
		a.checkAlignment(refused)
	}
}

func (a *access) checkAlignment(refused x64.Label) {
	if !a.Aligned && a.instr.Align > 1 {
		a.g.TestByte(x64.RAX, a.instr.Align-1)
		a.g.JumpIf(x64.NotZero, refused)
	}
}

// regular accesses lanes that are step bytes apart, and all in bounds.
func (a *access) regular(first x64.Mem, step int64) {
	g, size := a.g, a.v.Size
	switch {
	case a.v.Is128Bit():
		a.moveLatch(func(lane int) x64.Mem { return first.Plus(lane * int(step)) })
	case a.v.Op == ssa.Fetch:
		a.fetch(func(lane int) x64.Mem { return first.Plus(lane * int(step)) })
	case size == 3:
		a.storeTriples()
	case a.v.Variation.Class == ssa.Scalar:
		g.Load(size, a.resultReg, first)
	case a.v.Op == ssa.Load && step == 0:
		var from x64.Operand = first
		if size < 4 {
			g.Load(size, x64.RAX, first)
			from = x64.RAX
		}
		for _, r := range a.result {
			g.broadcast(sizeOf(a.v), r, from)
		}
	case a.v.Op == ssa.Atomic && step == 0:
		a.updateOnePlace()
	case a.v.Op != ssa.Atomic && step == int64(size):
		a.run(first)
	case a.v.Op == ssa.Load && size == 4 && step == 8:
		for slice, r := range a.result { // the word past the last is padding at worst
			g.V2(x64.Vmovups, r, first.Plus(2*slice*g.registerBytes))
			g.Words(r, r, first.Plus((2*slice+1)*g.registerBytes), x64.LowWords)
		}
	case a.v.Op == ssa.Load && isPacked(size, step):
		for slice, r := range a.result {
			g.loadPacked(r, first.Plus(slice*g.f.SliceLanes()*int(step)), size, int(step))
		}
	case a.v.Op == ssa.Load:
		a.gather(func(lane int) x64.Mem { return first.Plus(lane * int(step)) })
	default:
		a.scatter(func(lane int) x64.Mem { return first.Plus(lane * int(step)) }, func() { g.MultiplyInt(8, x64.RAX, x64.RCX, int32(step)) })
	}
}

func (a *access) unlessAllActive(to x64.Label) {
	a.g.DoInt(x64.Cmp, a.g.maskBytes, activeLanes, -1)
	a.g.JumpIf(x64.NotZero, to)
}

// run loads or stores consecutive lanes that are all in bounds.
func (a *access) run(first x64.Mem) {
	switch {
	case a.v.Op == ssa.Fetch:
		a.fetchRun(first)
		return
	case a.v.Op == ssa.Load:
	case a.v.Size < 4:
		a.unlessAllActive(a.g.OutOfLine(func() {
			a.stageData()
			a.scatterActive(func() { a.g.MultiplyInt(4, x64.RAX, x64.RCX, int32(a.v.Size)) })
			a.g.Jump(a.done)
		}))
	default:
		a.unlessAllActive(a.g.OutOfLine(func() { a.partOfRun(first, a.Private) }))
		if a.streams() {
			a.tryStreaming()
		}
	}
	a.wholeRun(first)
}

func (a *access) wholeRun(first x64.Mem) {
	g, size := a.g, a.v.Size
	stride := g.registerBytes * min(size, 4) / 4
	for form := range g.slices * max(size/4, 1) {
		switch place := first.Plus(form * stride); {
		case a.v.Op == ssa.Load:
			g.V2(map[int]x64.VOp{1: x64.Vpmovzxbd, 2: x64.Vpmovzxwd, 4: x64.Vmovups, 8: x64.Vmovups}[size], a.result[form], place)
		case size < 4:
			g.StorePacked(size, place, g.held(a.Data, form, scratchA), scratchB)
		default:
			g.V2(x64.VmovupsStore, g.held(a.Data, form, scratchA), place)
		}
	}
}

// partOfRun finishes an access to consecutive lanes for the active lanes only. If mayRewrite is set, a store
// may write the inactive lanes back unchanged.
func (a *access) partOfRun(first x64.Mem, mayRewrite bool) {
	g, size := a.g, a.v.Size
	g.Load(g.maskBytes, x64.RCX, activeLanes)
	for form := range g.slices * size / 4 {
		place := first.Plus(form * g.registerBytes)
		if a.v.Op == ssa.Load {
			g.laneMask(scratchB, size, form)
			g.loadLanes(size, a.result[form], place, scratchB)
			continue
		}
		// A masked store is slow on some processors, even of nothing.
		lanes, skip := g.registerBytes/size, g.NewLabel()
		g.Test(4, g.splat(4, (1<<lanes-1)<<(form*lanes)), x64.RCX)
		g.JumpIf(x64.Zero, skip)
		g.laneMask(scratchB, size, form)
		g.storeLanes(size, place, g.held(a.Data, form, scratchA), scratchB, scratchC, mayRewrite)
		g.Bind(skip)
	}
	g.Jump(a.done)
}

// trimmedRun handles consecutive lanes that failed the check of the whole vector. They may be at the edge of
// their region, or in another region. It checks only the first and the last active lanes.
func (a *access) trimmedRun() {
	g := a.g
	laneZero := func(pick func()) {
		pick()
		a.laneAddress()
		g.Lea(8, x64.RAX, a.locate(a.slowPath))
		pick()
		g.MultiplyInt(8, x64.RCX, x64.RCX, int32(a.v.Size))
		g.Do(x64.Sub, 8, x64.RAX, x64.RCX)
	}
	first := func() { g.TrailingZeros(x64.RCX, pending) }
	last := func() {
		g.LeadingZeros(x64.RCX, pending)
		g.DoInt(x64.Xor, 4, x64.RCX, 31)
	}
	g.Load(g.maskBytes, pending, activeLanes)
	if a.Index == nil && isa.Window(a.instr.Space) != 0 {
		// This happens in the first vector at each step of a scan.
		g.Load(8, x64.RAX, a.base)
		g.addInt(x64.RAX, a.Offset)
		for _, pick := range []func(){first, last} {
			pick()
			g.Lea(8, x64.RCX, x64.At(x64.RAX, 0).By(x64.RCX, a.v.Size))
			g.Do(x64.Cmp, 8, x64.RCX, a.limit(int64(a.v.Size)))
			g.JumpIf(x64.AboveOrEqual, a.slowPath)
		}
		a.toHost(a.slowPath)
	} else {
		laneZero(last)
		g.Store(8, keptAddress, x64.RAX)
		laneZero(first)
		g.Do(x64.Cmp, 8, x64.RAX, keptAddress)
		g.JumpIf(x64.NotZero, a.slowPath)
	}
	const mayRewrite = false // the inactive lanes may be outside the region
	a.partOfRun(x64.At(x64.RAX, 0), mayRewrite)
}
