package codegen

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/abi"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

func (l *serial) access(v *ssa.Value) {
	g, a := l.g, l.g.newAccess(v)
	if a.InBounds {
		l.finish(a, x64.At(l.reg(a.Base), int32(a.Offset)), anyMemory)
		return
	}
	slowPath := func() {
		for _, member := range a.Members {
			l.locate(g.newAccess(member))
		}
		l.finish(a, l.locate(a), isa.Window(a.instr.Space) != 0)
	}
	if a.Slot == 0 || a.Slot == isa.LocalSlot {
		slowPath()
		return
	}
	defer g.Bind(a.done)
	limit, ok := l.limitOfIndex(a)
	if !ok {
		l.address(a)
		if !fitsInt32(a.Offset) && l.lookedUp == nil {
			g.Set(x64.RCX, a.Offset)
			g.Do(x64.Add, 8, x64.RAX, x64.RCX)
		} else {
			g.addInt(x64.RAX, a.Offset)
		}
		a.checkWithin(0, l.outOfLine(slowPath, a.done))
		l.finish(a, x64.At(x64.RAX, 0), a.Private)
		return
	}
	index := l.places[a.Index].(x64.Reg)
	base := x64.RAX
	size := sizeOf(a.Index)
	if a.ActiveLanesFit && v.Op != ssa.Locate && (size == 8 || a.Offset == 0) { // so a word is not negative
		g.Load(8, base, region(a.Slot).Plus(regionBase))
		l.finish(a, x64.At(base, int32(a.Offset)).By(index, int(a.Scale)), a.Private)
		return
	}
	if !a.writes() && size == 4 {
		base = x64.RDX
		l.lookUp(limit)
		g.Do(x64.Cmp, size, index, x64.RCX)
	} else {
		g.Load(8, base, region(a.Slot).Plus(regionBase))
		g.Do(x64.Cmp, size, index, bySize(size, g.limit(limit).Plus(8), g.limit(limit)))
	}
	g.JumpIf(x64.AboveOrEqual, l.outOfLine(slowPath, a.done))
	place := x64.At(base, int32(a.Offset)).By(index, int(a.Scale))
	if a.appends() {
		const nextLine = 64
		g.Prefetch(place.Plus(nextLine))
	}
	l.finish(a, place, a.Private)
}

// appends reports whether the access is a store whose index is a cursor in shared memory, as when a radix
// sort fills its buckets. There are too many buckets for the processor to prefetch by itself.
func (a *access) appends() bool {
	return a.v.Op == ssa.Store && !a.Private && a.Index.Op == ssa.Load && a.Index.Access.Slot == isa.SharedSlot
}

// limitOfIndex returns the limit to compare an access's index with. It reports false unless the index can be
// both checked and used directly from its register.
func (l *serial) limitOfIndex(a *access) (abi.Limit, bool) {
	const farthest = 1 << 20
	_, scales := l.scaledIndex(a)
	return abi.Limit{Slot: a.Slot, Write: a.writes(), Span: a.Offset + a.Reach + int64(a.v.Size), Scale: a.Scale},
		scales && a.baseIsZero() && a.Aligned && uint64(a.Offset) < farthest
}

// lookUp puts a limit in RCX and its region's host address in RDX, unless they are still there. Avoiding
// these two loads matters in a loop that misses the cache, whose speed depends on how many loads the
// processor can keep in flight.
func (l *serial) lookUp(limit abi.Limit) {
	if l.lookedUp == nil || *l.lookedUp != limit {
		l.g.Load(4, x64.RCX, l.g.limit(limit).Plus(8))
		l.g.Load(8, x64.RDX, region(limit.Slot).Plus(regionBase))
		l.lookedUp = &limit
	}
}

// outOfLine emits a rare path that may change RCX and RDX. The path then restores what lookUp loaded, and
// jumps back.
func (l *serial) outOfLine(emit func(), back x64.Label) x64.Label {
	return l.g.OutOfLine(func() {
		emit()
		if limit := l.lookedUp; limit != nil {
			l.lookedUp = nil
			l.lookUp(*limit)
		}
		l.g.Jump(back)
	})
}

// preservesLookUp reports whether the code for v changes RCX and RDX only through lookUp.
func (l *serial) preservesLookUp(v *ssa.Value) bool {
	_, inMemory := l.places[v].(x64.Mem)
	_, isALU := aluOps[v.Op]
	isLoad := (v.Op == ssa.Load || v.Op == ssa.Locate) && (v.Access.InBounds || v.Access.Slot != 0 && v.Access.Slot != isa.LocalSlot)
	return !inMemory && !l.g.plan.Escapes[v.ID] && (isLoad || isALU || v.IsFloat())
}

// scaledIndex returns the index if an address can scale it.
func (l *serial) scaledIndex(a *access) (x64.Reg, bool) {
	index, ok := l.places[a.Index].(x64.Reg)
	return index, ok && a.Scale <= 8 && a.Scale&(a.Scale-1) == 0
}

// address puts in RAX an access's address without its Offset.
func (l *serial) address(a *access) {
	a.base = l.places[a.Base]
	switch index, ok := l.scaledIndex(a); {
	case a.Index == nil:
		l.g.Load(8, x64.RAX, a.base)
		return
	case ok && a.Scale > 1 && (!a.Signed || a.Index.Kind == ssa.Long):
		l.g.Lea(8, x64.RAX, x64.Scaled(index, int(a.Scale)))
	default:
		a.scaleIndex(x64.RAX, l.places[a.Index])
	}
	a.addBase()
}

func (l *serial) locate(a *access) x64.Mem {
	l.address(a)
	a.addOffset()
	l.rank()
	return a.locate(a.fault())
}

// finish does an access whose place has been checked.
func (l *serial) finish(a *access, place x64.Mem, private bool) {
	g, v := l.g, a.v
	data, isFloat := l.places[a.Data].(x64.Vec)
	switch _, inMemory := l.places[v].(x64.Mem); {
	case v.Op == ssa.Locate:
		g.Lea(8, l.tempReg(), place)
		l.defineReg(l.tempReg())
	case a.Feeds != nil:
		l.loadIndex(a, place)
	case v.Op == ssa.Load && v.Size >= 4 && !inMemory:
		g.copyBetween(v.Size, l.places[v], place)
	case v.Op == ssa.Load:
		g.Load(v.Size, l.tempReg(), place)
		l.defineReg(l.tempReg())
	case isFloat:
		g.copyBetween(sizeOf(a.Data), x64.RDX, data)
		a.writeRDX(place, private)
	default:
		a.write(place, l.places[a.Data], l.places[a.Swap], private)
		if v.Uses > 0 {
			l.defineReg(x64.RDX)
		}
	}
}

// float emits a floating-point operation, in the lowest lane of a vector register.
func (l *serial) float(v *ssa.Value) {
	g, x := l.g, v.Args[0]
	size := sizeOf(x)
	arg := func(i int) x64.Vec {
		r, ok := l.places[v.Args[i]].(x64.Vec)
		if !ok {
			r = scratchA + x64.Vec(i)
			g.copyBetween(sizeOf(v.Args[i]), r, l.places[v.Args[i]])
		}
		return r
	}
	dst, ok := l.places[v].(x64.Vec)
	if !ok {
		dst = scratchC
	}
	switch v.Op {
	case ssa.FMA:
		g.copyBetween(size, dst, l.places[v.Args[2]])
		g.V3(bySize(size, x64.Vfmadd231ps, x64.Vfmadd231pd).Narrow(), dst, arg(0), arg(1))
	case ssa.FCompare:
		g.V3Int(bySize(size, x64.Vcmpps, x64.Vcmppd).Narrow(), dst, arg(0), arg(1), floatPredicates[v.Relation])
	case ssa.FSqrt:
		g.V2(bySize(size, x64.Vsqrtps, x64.Vsqrtpd).Narrow(), dst, arg(0))
	case ssa.FRound:
		g.V2Int(bySize(size, x64.Vroundps, x64.Vroundpd).Narrow(), dst, arg(0), roundingBits[arith.Rounding(v.Aux)]|suppressInexact)
	case ssa.FResize:
		g.V2(bySize(size, x64.Vcvtps2pd, x64.Vcvtpd2ps).Narrow(), dst, arg(0))
	case ssa.FloatToInt:
		g.V2(bySize(size, x64.Vcvttps2dq, x64.Vcvttpd2dq).Narrow(), dst, arg(0))
	case ssa.IntToFloat:
		g.V2(bySize(sizeOf(v), x64.Vcvtdq2ps, x64.Vcvtdq2pd).Narrow(), dst, arg(0))
	default:
		g.V3(direct[v.Op][halves(v)-1].Narrow(), dst, arg(0), arg(1))
	}
	g.copyBetween(sizeOf(v), l.places[v], dst)
}
