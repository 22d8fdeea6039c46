package codegen

import (
	"math"
	"math/bits"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// warpOp emits a warp operation for the current vector. If the warp has to wait for other threads, the code
// jumps to inGo, and Go repeats the operation for every warp. That is safe, since only results have been
// written.
func (g *generator) warpOp(v *ssa.Value, in *isa.Instr, inGo x64.Label) {
	members := v.Args[0]
	switch in.Op {
	case isa.ActiveMask:
	case isa.Converge:
		g.DoInt(x64.Cmp, 4, activeLanes, -1)
		g.JumpIf(x64.NotZero, inGo)
	default:
		g.checkMembers(members, inGo)
	}
	switch {
	case v.Uses == 0:
	case in.Op == isa.Shuffle:
		g.shuffle(v)
	case in.Op == isa.Match:
		g.match(v)
	case in.Op == isa.Reduce && members.Op == ssa.Const:
		g.reduce(v.Args[1], in, activeLanes)
		g.setEveryLane(v, scratchA)
	case in.Op == isa.Reduce:
		g.reduceEachSet(v, in)
	case in.Op == isa.Ballot:
		g.signBits(func(slice int) x64.Vec { return g.held(v.Args[1], slice, scratchA) })
		g.broadcast(4, scratchA, x64.RAX)
		g.setLanesAmongMembers(v, func(int) x64.Vec { return scratchA })
	default:
		g.broadcast(4, scratchA, activeLanes)
		g.setEveryLane(v, scratchA)
	}
}

// setLanesAmongMembers gives each lane a bit mask as its result. It clears the bits of the lanes that are
// inactive, or are not in that lane's member mask.
func (g *generator) setLanesAmongMembers(v *ssa.Value, lanes func(slice int) x64.Vec) {
	const present, result = scratchB, scratchC
	g.broadcast(4, present, activeLanes)
	for slice := range g.slices {
		g.V3(x64.Vpand, result, present, lanes(slice))
		if members := v.Args[0]; members.Op != ssa.Const {
			g.V3(x64.Vpand, result, result, g.home(part{members, slice}))
		}
		g.V2(x64.VmovupsStore, result, g.home(part{v, slice}))
	}
}

// match compares all lanes with each in turn, from the last, and shifts the outcomes in.
func (g *generator) match(v *ssa.Value) {
	const other, equal, firstValue, firstResult = scratchA, scratchB, x64.Vec(3), x64.Vec(7)
	for slice := range g.slices {
		value := firstValue + x64.Vec(slice)
		result := firstResult + x64.Vec(slice)
		g.fill(value, v.Args[1], slice)
		g.V2(x64.VmovupsStore, value, stagedFirst.Plus(slice*g.registerBytes))
		g.V3(x64.Vpxor, result, result, result)
	}
	done := g.NewLabel()
	g.TrailingZeros(x64.RCX, activeLanes)
	g.broadcast(4, other, stagedFirst.By(x64.RCX, 4))
	g.signBits(func(slice int) x64.Vec {
		g.Compare(x64.Vpcmpeqd, equal, firstValue+x64.Vec(slice), other)
		return equal
	})
	g.AndNot(x64.RAX, x64.RAX, activeLanes)
	g.JumpIf(x64.Zero, g.OutOfLine(func() { // all are equal, as when a warp shares one address
		for slice := range g.slices {
			g.V2(x64.Vmovups, firstResult+x64.Vec(slice), g.ones())
		}
		g.Jump(done)
	}))
	for lane := isa.WarpSize - 1; lane >= 0; lane-- {
		g.broadcast(4, other, stagedFirst.Plus(4*lane))
		for slice := range g.slices {
			result := firstResult + x64.Vec(slice)
			g.Compare(x64.Vpcmpeqd, equal, firstValue+x64.Vec(slice), other)
			g.V3(x64.Vpaddd, result, result, result)
			g.V3(x64.Vpsubd, result, result, equal)
		}
	}
	g.Bind(done)
	g.setLanesAmongMembers(v, func(slice int) x64.Vec { return firstResult + x64.Vec(slice) })
}

// checkMembers jumps to refused if the member mask of some active lane names a thread that is inactive, and
// that may still be live.
func (g *generator) checkMembers(members *ssa.Value, refused x64.Label) {
	const named, mask = scratchA, scratchB
	back := g.NewLabel()
	g.DoInt(x64.Cmp, 4, activeLanes, -1)
	g.JumpIf(x64.NotZero, g.OutOfLine(func() {
		g.DoInt(x64.Cmp, 4, others, 0)
		g.JumpIf(x64.Zero, back) // the absent ones have exited
		g.V3(x64.Vpxor, named, named, named)
		for slice := range g.slices {
			g.activeWords(mask, slice)
			g.V3(x64.Vpand, mask, mask, g.held(members, slice, scratchC))
			g.V3(x64.Vpor, named, named, mask)
		}
		g.broadcast(4, mask, activeLanes)
		g.V3(x64.Vpandn, named, mask, named)
		g.TestLanes(named, named)
		g.JumpIf(x64.NotZero, refused)
		g.Jump(back)
	}))
	g.Bind(back)
}

func (g *generator) shuffle(v *ssa.Value) {
	const picked, isFrom, lanes, source, result, firstSlice = scratchA, scratchB, scratchC, x64.Vec(3), x64.Vec(4), x64.Vec(5)
	for slice := range g.slices {
		g.fill(firstSlice+x64.Vec(slice), v.Args[1], slice)
	}
	back := g.NewLabel()
	g.DoInt(x64.Cmp, 4, activeLanes, -1)
	g.JumpIf(x64.NotZero, g.OutOfLine(func() {
		for slice := range g.slices { // an absent lane gives zero
			g.activeWords(scratchA, slice)
			g.V3(x64.Vpand, firstSlice+x64.Vec(slice), firstSlice+x64.Vec(slice), scratchA)
		}
		g.Jump(back)
	}))
	g.Bind(back)

	width := g.f.SliceLanes()
	table := g.f.Table(v.Args[2])
	for slice := range g.slices {
		sources := uint(1<<g.slices - 1)
		if table != nil {
			sources = 0
			for rank, from := range table {
				if rank%isa.WarpSize/width == slice {
					sources |= 1 << (int(from&(isa.WarpSize-1)) / width)
				}
			}
		}
		g.fill(lanes, v.Args[2], slice)
		g.V3(x64.Vpermd, result, lanes, firstSlice+x64.Vec(bits.TrailingZeros(sources)))
		sources &= sources - 1
		if sources != 0 {
			g.V3(x64.Vpand, source, lanes, g.splat(4, int64(isa.WarpSize-width)))
		}
		for ; sources != 0; sources &= sources - 1 {
			from := bits.TrailingZeros(sources)
			g.V3(x64.Vpermd, picked, lanes, firstSlice+x64.Vec(from))
			g.Compare(x64.Vpcmpeqd, isFrom, source, g.splat(4, int64(from*width)))
			g.Blend(result, result, picked, isFrom)
		}
		if members := v.Args[0]; members.Op != ssa.Const { // a lane outside the member mask gives zero too
			g.V3(x64.Vpand, lanes, lanes, g.splat(4, isa.WarpSize-1))
			g.V3(x64.Vpsrlvd, isFrom, g.held(members, slice, isFrom), lanes)
			g.ShiftLanes(x64.Shl, 4, isFrom, isFrom, 31)
			g.ShiftLanes(x64.Sar, 4, isFrom, isFrom, 31)
			g.V3(x64.Vpand, result, result, isFrom)
		}
		g.V2(x64.VmovupsStore, result, g.home(part{v, slice}))
	}
}

// reduceEachSet reduces over each distinct member mask in turn.
func (g *generator) reduceEachSet(v *ssa.Value, in *isa.Instr) {
	g.Load(4, pending, activeLanes)
	top := g.Here()
	g.TrailingZeros(x64.RCX, pending)
	g.KeepLowest(x64.RAX, pending)
	g.Do(x64.Or, 4, x64.RAX, g.home(part{v.Args[0], 0}).By(x64.RCX, 4))
	g.Do(x64.And, 4, x64.RAX, pending)
	g.Store(4, stagedBound, x64.RAX)
	g.reduce(v.Args[1], in, stagedBound)
	g.Load(4, x64.RCX, stagedBound)
	for slice := range g.slices {
		g.laneMask(scratchB, 4, slice)
		g.storeLanes(4, g.home(part{v, slice}), scratchA, scratchB, scratchC, privateMemory)
	}
	g.Do(x64.Xor, 4, pending, x64.RCX)
	g.JumpIf(x64.NotZero, top)
}

// reduce combines x over the lanes in set, and leaves the result in every lane of scratchA.
func (g *generator) reduce(x *ssa.Value, in *isa.Instr, set x64.Mem) {
	const total, next, mask, lanes = scratchA, scratchB, scratchC, x64.Vec(3)
	type monoid struct {
		op       x64.VOp
		identity int64
	}
	m := map[isa.Op][2]monoid{
		isa.Add: {{x64.Vpaddd, 0}, {x64.Vpaddd, 0}}, isa.And: {{x64.Vpand, -1}}, isa.Or: {{x64.Vpor, 0}}, isa.Xor: {{x64.Vpxor, 0}},
		isa.Min: {{x64.Vpminud, -1}, {x64.Vpminsd, math.MaxInt32}}, isa.Max: {{x64.Vpmaxud, 0}, {x64.Vpmaxsd, math.MinInt32}},
	}[in.Combine][arith.Bit(in.Type.IsSigned() && in.Combine < isa.And)]
	g.V2(x64.Vmovups, total, g.splat(4, m.identity))
	for slice := range g.slices {
		g.V3(m.op, next, total, g.held(x, slice, next))
		g.wordsOf(mask, set, slice)
		g.Blend(total, total, next, mask)
	}
	for distance := g.f.SliceLanes() / 2; distance > 0; distance /= 2 {
		g.V2(x64.Vmovups, lanes, g.ramp(4, int64(distance), 1)) // the permutation wraps round
		g.V3(x64.Vpermd, next, lanes, total)
		g.V3(m.op, total, total, next)
	}
}
