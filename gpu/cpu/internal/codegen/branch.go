package codegen

import (
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/schedule"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// prepareOutcomes computes, before the loop over the vectors, the masks of the stretch's conditions that pass
// schedule.IsMask.
func (g *generator) prepareOutcomes(s *schedule.Stretch) {
	defer g.withAVX2()()
	prepare := func(to x64.Mem, cond *ssa.Value) {
		for c := range g.chunks {
			g.maskChunk(scratchA, cond, c)
			g.V2(x64.VmovupsStore, scratchA, to.Plus(c*chunkBytes))
		}
	}
	for _, step := range s.Steps {
		if step.Exit != nil && schedule.IsMask(step.Exit.Cond) {
			g.outcomes[step.Exit] = inHeader(g.header.bytes(g.chunks * chunkBytes))
			prepare(g.outcomes[step.Exit], step.Exit.Cond)
		}
	}
	if b := s.Last(); b.Cond != nil && schedule.IsMask(b.Cond) && slices.ContainsFunc(schedule.Moves(b), func(m schedule.Move) bool { return m.Masked }) {
		prepare(taken, b.Cond)
	}
}

// outcome puts in RAX a bit for each lane where cond holds.
func (g *generator) outcome(cond *ssa.Value, prepared x64.Mem) {
	switch {
	case schedule.IsMask(cond):
		g.Load(g.maskBytes, x64.RAX, prepared.By(vector, 1))
	case cond.Variation.Class == ssa.Scalar:
		from, _ := g.peek(part{cond, scalarForm})
		g.Load(4, x64.RAX, from)
	default:
		g.signBits(func(slice int) x64.Vec { return g.held(cond, slice, scratchA) })
	}
}

// signBits collects in RAX the top bit of every lane. It changes RDX.
func (g *generator) signBits(slice func(int) x64.Vec) {
	g.SignBits(x64.RAX, slice(0))
	for s := 1; s < g.slices; s++ {
		g.SignBits(x64.RDX, slice(s))
		g.ShiftInt(x64.Shl, 4, x64.RDX, s*g.f.SliceLanes())
		g.Do(x64.Or, 4, x64.RAX, x64.RDX)
	}
}

// lanesGoingTo puts in RCX the active lanes that go to a successor, given the outcome in RAX. It sets the
// zero flag if there are none.
func (g *generator) lanesGoingTo(succ int) {
	g.Load(g.maskBytes, x64.RCX, activeLanes)
	if succ == 0 {
		g.Do(x64.And, 4, x64.RCX, x64.RAX)
	} else {
		g.AndNot(x64.RCX, x64.RAX, x64.RCX)
	}
}

// testAnyLane clears the zero flag if a condition has the given outcome in any lane, active or not.
func (g *generator) testAnyLane(cond *ssa.Value, outcome bool) {
	merge, none := x64.Vpor, 0
	if !outcome {
		merge, none = x64.Vpand, 1<<g.f.SliceLanes()-1
	}
	merged := g.held(cond, 0, scratchA)
	for slice := 1; slice < g.slices; slice++ {
		g.V3(merge, scratchA, merged, g.held(cond, slice, scratchB))
		merged = scratchA
	}
	g.SignBits(x64.RAX, merged)
	g.DoInt(x64.Cmp, 4, x64.RAX, int32(none))
}

// sideExit parks the lanes of one vector that leave its stretch.
func (g *generator) sideExit(s schedule.Step) {
	b := s.Exit
	far := 1 - schedule.Nearer(s.Exit)
	back := g.NewLabel()
	findLeavers := func() {
		g.outcome(b.Cond, g.outcomes[b])
		g.lanesGoingTo(far)
	}
	exitIsCold := b.Succs[far] != nil && b.Succs[far].IsCold
	isRare := exitIsCold && b.Cond.Variation.Class == ssa.Varying && !schedule.IsMask(b.Cond) && g.slices > 1
	if isRare {
		g.testAnyLane(b.Cond, far == 0)
	} else {
		findLeavers()
	}
	g.JumpIf(x64.NotZero, g.OutOfLine(func() {
		if isRare {
			findLeavers()
			g.JumpIf(x64.Zero, back)
		}
		for _, v := range s.Saves {
			if !g.plan.Escapes[v.ID] {
				g.setHomes([]schedule.Move{{To: v, From: v}})
			}
		}
		g.setHomes(schedule.Moves(b))
		if to := b.Succs[far]; to != nil {
			g.DoTo(x64.Or, g.maskBytes, inHeader(g.parkings[to.Index].Threads).By(vector, 1), x64.RCX)
			g.occupy(to)
		}
		g.DoTo(x64.Xor, g.maskBytes, activeLanes, x64.RCX)
		g.JumpIf(x64.NotZero, back)
		g.StoreInt(4, vectorEmptied, 1)
		g.Jump(g.nextVector)
	}))
	g.Bind(back)
}

// repeatVector runs another iteration for the current vector, if all its threads repeat the loop and fuel is
// left. Otherwise the iteration ends as it would in lockstep.
func (g *generator) repeatVector(s *schedule.Stretch, top x64.Label) {
	last, inLockstep := s.Last(), g.NewLabel()
	back := schedule.Nearer(last)
	g.outcome(last.Cond, taken)
	g.lanesGoingTo(1 - back)
	g.JumpIf(x64.NotZero, inLockstep)
	g.DoInt(x64.Sub, 4, fuel, int32(g.plan.ChargeOf(s.Blocks[0])/g.f.Vectors()+1))
	g.JumpIf(x64.Less, inLockstep)
	g.setHomes(slices.DeleteFunc(schedule.Moves(last), func(m schedule.Move) bool { return m.Succ != back }))
	g.Jump(top)
	g.Bind(inLockstep)
}

// drainIfEmptied ends a stretch early if every thread took a side exit.
func (g *generator) drainIfEmptied(last *ssa.Block) {
	back := g.NewLabel()
	g.DoInt(x64.Cmp, 4, vectorEmptied, 0)
	g.JumpIf(x64.NotZero, g.OutOfLine(func() {
		g.StoreInt(4, vectorEmptied, 0)
		g.testActive()
		g.JumpIf(x64.NotZero, back)
		g.Jump(g.drain(last))
	}))
	g.Bind(back)
}

// finishVector records the branch's outcome for one vector and sets its phis.
// A move that needs no mask is made even if its edge is not taken: nothing
// reads that phi until some edge has set it again.
func (g *generator) finishVector(b *ssa.Block) {
	list := slices.DeleteFunc(schedule.Moves(b), func(m schedule.Move) bool { return m.To.Variation.Uniform() })
	anyMasked := slices.ContainsFunc(list, func(m schedule.Move) bool { return m.Masked })
	if b.Cond != nil && (anyMasked || schedule.DecidedByLane(b)) {
		g.outcome(b.Cond, taken)
		if schedule.DecidedByLane(b) {
			g.Store(g.maskBytes, taken.By(vector, 1), x64.RAX)
		}
	}
	for len(list) > 0 {
		first, n := list[0], 1
		for n < len(list) && list[n].Succ == first.Succ {
			n++
		}
		done := g.NewLabel()
		switch {
		case first.Masked && b.Cond != nil:
			g.lanesGoingTo(first.Succ)
			g.JumpIf(x64.Zero, done)
		case first.Masked:
			g.Load(g.maskBytes, x64.RCX, activeLanes)
		}
		g.setHomes(list[:n])
		g.Bind(done)
		list = list[n:]
	}
}

// setHomes emits the phi moves of one edge. If they are masked, RCX has the lanes to write. It allocates no
// register, so its code may be jumped over.
func (g *generator) setHomes(list []schedule.Move) {
	const value, mask, temp = scratchA, scratchB, scratchC
	if len(list) > 0 && list[0].Masked && g.slices*len(list) > 1 {
		done := g.NewLabel()
		defer g.Bind(done)
		g.DoInt(x64.Cmp, g.maskBytes, x64.RCX, -1)
		g.JumpIf(x64.Zero, g.OutOfLine(func() {
			whole := slices.Clone(list)
			for i := range whole {
				whole[i].Masked = false
			}
			g.setHomes(whole)
			g.Jump(done)
		}))
	}
	for _, m := range list {
		if m.To.Variation.Class == ssa.Scalar {
			g.moveScalar(m)
		}
	}
	for _, size := range []int{4, 8} {
		for form := range g.slices * size / 4 {
			hasMask := false
			for _, m := range list {
				switch {
				case m.To.Variation.Class == ssa.Scalar || sizeOf(m.To) != size || form >= g.forms(m.To):
				case !m.Masked:
					g.V2(x64.VmovupsStore, g.held(m.From, form, value), g.home(part{m.To, form}))
				default:
					if !hasMask {
						g.laneMask(mask, size, form)
						hasMask = true
					}
					g.storeLanes(size, g.home(part{m.To, form}), g.held(m.From, form, value), mask, temp, privateMemory)
				}
			}
		}
	}
}

func (g *generator) moveScalar(m schedule.Move) {
	from, _ := g.peek(part{m.From, scalarForm})
	r, ok := from.(x64.Reg)
	if !ok {
		r = x64.RDX
		g.Load(sizeOf(m.From), r, from)
	}
	g.Store(sizeOf(m.To), g.home(part{m.To, scalarForm}), r)
}

// moveUniforms sets the uniform phis. It first tests a uniform condition,
// which may be one of them, and leaves the flags alone after that.
func (g *generator) moveUniforms(b *ssa.Block) {
	if b.Cond != nil && b.Cond.Variation.Uniform() {
		g.DoInt(x64.Cmp, 4, g.regOrMem(b.Cond), 0)
	}
	for _, m := range schedule.Moves(b) {
		if m.To.Variation.Uniform() {
			g.moveScalar(m)
		}
	}
}
