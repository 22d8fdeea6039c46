package codegen

import (
	"math"
	"math/bits"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// call does the instruction that starts a block. Go can do any, and is spared
// those in which nobody has to wait.
func (g *generator) call(b *ssa.Block) {
	v, resume := b.Call, g.NewLabel()
	e := Exit{Reason: Called, Instr: v.Instr}
	for i, arg := range v.Args {
		if e.Args[i] = (Operand{Kind: arg.Kind, IsConst: arg.Op == ssa.Const, Bits: uint64(arg.Aux)}); arg.Op != ssa.Const {
			e.Args[i].At = g.offsetOf(arg, true)
		}
	}
	if v.Uses > 0 {
		e.Result = Operand{Kind: v.Kind, At: g.offsetOf(v, true)}
	}
	if e.Joins = g.live != nil && g.startsWithBarrier(b); e.Joins {
		for _, v := range g.live[b] {
			e.Live = append(e.Live, g.describeHome(v))
		}
	}
	inGo := g.Aside(func() { g.leave(e, resume, g.drain(b)) })
	switch in := &g.f.Program.Instrs[v.Instr]; {
	case g.isWarpOp(b):
		g.startRun(nil, nil)
		g.eachActiveVector(func(x64.Label) { g.warpOp(v, in, inGo) })
	case v.Uses == 0 && in.Op == isa.Ballot, g.isBlockBarrier(v):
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

func (g *generator) startsWithBarrier(b *ssa.Block) bool {
	return b.Call != nil && g.isBlockBarrier(b.Call)
}

func (g *generator) isBlockBarrier(v *ssa.Value) bool {
	in := &g.f.Program.Instrs[v.Instr]
	return in.Op == isa.Barrier && in.Src[1] == isa.NoReg && v.Args[0].Op == ssa.Const && uint64(v.Args[0].Aux) < isa.Barriers
}

// countAtBarrier gives every thread the number of those whose operand is true.
func (g *generator) countAtBarrier(v *ssa.Value) {
	const count = x64.RBX
	g.startRun(nil, nil)
	g.Set(count, 0)
	g.eachActiveVector(func(x64.Label) {
		g.signBits(func(slice int) x64.Vec { return g.held(v.Args[2], slice, scratchA) })
		g.lanesBound(0)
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

// isWarpOp reports a call that a vector can do by itself, being a warp.
func (g *generator) isWarpOp(b *ssa.Block) bool {
	if b.Call == nil || g.f.Lanes != isa.WarpSize {
		return false
	}
	op := g.f.Program.Instrs[b.Call.Instr].Op
	return op.IsWithinWarp() && op != isa.Match
}

// warpOp leaves every warp to Go if one has to wait. Until then it has written
// only results, which Go writes again.
func (g *generator) warpOp(v *ssa.Value, in *isa.Instr, inGo x64.Label) {
	if in.Op != isa.ActiveMask {
		g.checkMembers(v.Args[0], inGo)
	}
	switch {
	case v.Uses == 0:
		return
	case in.Op == isa.Shuffle:
		g.shuffle(v)
		return
	case in.Op == isa.Reduce:
		g.reduce(v.Args[1], in)
	case in.Op == isa.Ballot:
		g.signBits(func(slice int) x64.Vec { return g.held(v.Args[1], slice, scratchA) })
		g.Do(x64.And, 4, x64.RAX, activeLanes)
		g.broadcast(4, scratchA, x64.RAX)
	default:
		g.broadcast(4, scratchA, activeLanes)
	}
	g.setEveryLane(v, scratchA)
}

// checkMembers goes on if the active lanes name one set of members, none of
// which is elsewhere.
func (g *generator) checkMembers(members *ssa.Value, refused x64.Label) {
	if members.Op == ssa.Const {
		g.Set(x64.RCX, int64(uint32(members.Aux)))
	} else {
		g.TrailingZeros(x64.RCX, activeLanes)
		g.Load(4, x64.RCX, g.home(part{members, 0}).By(x64.RCX, 4))
		g.broadcast(4, scratchB, x64.RCX)
		g.signBits(func(slice int) x64.Vec {
			g.Compare(x64.Vpcmpeqd, scratchA, scratchB, g.home(part{members, slice}))
			return scratchA
		})
		g.AndNot(x64.RAX, x64.RAX, activeLanes)
		g.JumpIf(x64.NotZero, refused)
	}
	back := g.NewLabel()
	g.Load(4, x64.RAX, activeLanes)
	g.AndNot(x64.RAX, x64.RAX, x64.RCX)
	g.JumpIf(x64.NotZero, g.Aside(func() {
		g.DoInt(x64.Cmp, 4, others, 0)
		g.JumpIf(x64.NotZero, refused)
		g.Jump(back) // the absent ones have exited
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
	g.JumpIf(x64.NotZero, g.Aside(func() {
		for slice := range g.slices { // an absent lane gives zero
			g.activeWords(scratchA, slice)
			g.V3(x64.Vpand, firstSlice+x64.Vec(slice), firstSlice+x64.Vec(slice), scratchA)
		}
		g.Jump(back)
	}))
	g.Bind(back)

	width, table := g.f.SliceLanes(), g.f.Table(v.Args[2])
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
		if sources &= sources - 1; sources != 0 {
			g.V3(x64.Vpand, source, lanes, g.splat(4, int64(isa.WarpSize-width)))
		}
		for ; sources != 0; sources &= sources - 1 {
			from := bits.TrailingZeros(sources)
			g.V3(x64.Vpermd, picked, lanes, firstSlice+x64.Vec(from))
			g.Compare(x64.Vpcmpeqd, isFrom, source, g.splat(4, int64(from*width)))
			g.Blend(result, result, picked, isFrom)
		}
		g.V2(x64.VmovupsStore, result, g.home(part{v, slice}))
	}
}

// reduce leaves in every lane of scratchA the combination of the active ones.
func (g *generator) reduce(x *ssa.Value, in *isa.Instr) {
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
		g.activeWords(mask, slice)
		g.Blend(total, total, next, mask)
	}
	for distance := g.f.SliceLanes() / 2; distance > 0; distance /= 2 {
		g.V2(x64.Vmovups, lanes, g.ramp(4, int64(distance), 1)) // the permutation wraps round
		g.V3(x64.Vpermd, next, lanes, total)
		g.V3(m.op, total, total, next)
	}
}
