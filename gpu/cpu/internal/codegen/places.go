package codegen

import (
	"cmp"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/schedule"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// serialRegs are free in serial code, which keeps vector and pending in memory.
var serialRegs = []x64.Reg{x64.RBX, x64.RSI, x64.RDI, x64.R8, x64.R9, x64.R10, pending, vector}

// lifetime is the live range of a value in serial code. Both from and to are included.
type lifetime struct {
	v         *ssa.Value
	from, to  int
	uses      int
	asFloat   bool
	asInteger bool
	// coalesced lists the values that share this value's place. Each is defined at the last use of the one
	// before.
	coalesced []*ssa.Value
}

// placeValues is the register allocator for serial code. It gives each value one register or memory cell for
// its whole lifetime. It returns the values that come from outside and must be copied in.
func (l *serial) placeValues() (inputs []*ssa.Value) {
	g, lives := l.g, l.findLifetimes()
	// The densest uses get the registers.
	slices.SortStableFunc(lives, func(a, b *lifetime) int { return cmp.Compare(b.uses*(a.to-a.from+1), a.uses*(b.to-b.from+1)) })
	var general, floats []x64.Operand
	for _, r := range serialRegs {
		general = append(general, r)
	}
	for r := x64.Vec(firstAllocatedVec); r < 16; r++ {
		floats = append(floats, r)
	}
	assigned := map[x64.Operand][]*lifetime{}
	for _, life := range lives {
		v, candidates := life.v, general
		if life.isFloat() {
			candidates = floats
		}
		i := slices.IndexFunc(candidates, func(r x64.Operand) bool {
			return !slices.ContainsFunc(assigned[r], func(t *lifetime) bool { return t.from <= life.to && life.from <= t.to })
		})
		switch {
		case v.Op == ssa.Const:
			l.places[v] = g.splat(sizeOf(v), v.Aux)
			continue
		case !l.Contains(v.Block) && v.Variation.Uniform() && (i < 0 || !life.asFloat):
			l.places[v] = g.home(part{v, scalarForm})
			continue
		case i < 0:
			l.places[v] = inHeader(g.header.scalar())
		default:
			l.places[v] = candidates[i]
			assigned[candidates[i]] = append(assigned[candidates[i]], life)
		}
		for _, sharer := range life.coalesced {
			l.places[sharer] = l.places[v]
		}
		if l.isInput(v) {
			inputs = append(inputs, v)
		}
	}
	return inputs
}

func (l *serial) isInput(v *ssa.Value) bool {
	return !l.Contains(v.Block) || v.Op == ssa.Phi && v.Block == l.blocks[0]
}

// lifetimes numbers the steps of serial code, in the order of its blocks.
type lifetimes struct {
	*serial
	position int
	all      []*lifetime
	byValue  map[*ssa.Value]*lifetime
}

func (l *serial) findLifetimes() []*lifetime {
	t := &lifetimes{serial: l, byValue: map[*ssa.Value]*lifetime{}}
	for _, phi := range l.blocks[0].Phis {
		t.touch(phi)
	}
	spans := map[*ssa.Loop][2]int{}
	for _, b := range l.blocks {
		t.position++
		start := t.position
		if !l.isLoopHeader(b) {
			start = spans[b.Loop][0]
		}
		t.visit(b)
		spans[b.Loop] = [2]int{start, t.position}
	}
	for _, b := range l.blocks {
		if !l.isLoopHeader(b) {
			continue
		}
		for _, phi := range b.Phis {
			if len(phi.Args) > 1 {
				coalesce(t.byValue[phi], t.byValue)
			}
		}
		// A value that is live on entry to a loop must stay live through the whole loop.
		for _, life := range t.all {
			isPhi := life.v.Op == ssa.Phi && life.v.Block == b
			if span := spans[b.Loop]; isPhi || life.from < span[0] && life.to >= span[0] && life.uses > 0 {
				life.to = max(life.to, span[1])
				if l.Contains(life.v.Block) {
					l.carried[b.Loop] = append(l.carried[b.Loop], life.v)
				}
			}
		}
	}
	return slices.DeleteFunc(t.all, func(life *lifetime) bool { return life.uses == 0 })
}

func (t *lifetimes) touch(v *ssa.Value) *lifetime {
	life := t.byValue[v]
	if life == nil {
		life = &lifetime{v: v}
		if !t.isInput(v) {
			life.from = t.position
		}
		t.byValue[v] = life
		t.all = append(t.all, life)
	}
	life.to = t.position
	life.uses++
	return life
}

func (t *lifetimes) read(v *ssa.Value) {
	for _, arg := range v.Args {
		life := t.touch(arg)
		isFloat := v.IsFloat()
		isOnlyStored := v.Op == ssa.Store && arg != v.Access.Index && arg != v.Access.Base
		life.asFloat = life.asFloat || isFloat
		life.asInteger = life.asInteger || !isFloat && !isOnlyStored
	}
}

func (t *lifetimes) visit(b *ssa.Block) {
	for _, phi := range b.Phis {
		t.touch(phi)
	}
	for _, v := range b.Values {
		if t.fused[v] {
			continue
		}
		t.position++
		t.read(v)
		if v.Kind != ssa.Void {
			life := t.touch(v)
			life.asFloat, life.asInteger = v.IsFloat(), !v.IsFloat() && (v.Op != ssa.Load || v.Size < 4)
		}
	}
	t.position++
	if b.Cond != nil {
		t.test(b.Cond)
	}
	for _, m := range schedule.Moves(b) {
		if t.fused[m.From] {
			continue
		}
		from := t.touch(m.From)
		if t.Contains(m.To.Block) && m.To.Block.Index > b.Index {
			to := t.touch(m.To)
			to.asFloat = to.asFloat || from.asFloat
		}
	}
}

// coalesce lets a loop's phi be updated in place. Each operation from the phi to its next value must be the
// last use of the value before it.
func coalesce(phi *lifetime, byValue map[*ssa.Value]*lifetime) {
	var chain []*lifetime
	for life := byValue[phi.v.Args[len(phi.v.Args)-1]]; life != phi; {
		before := byValue[overwritten(life.v)]
		if before == nil || !phi.v.Block.Loop.Contains(life.v.Block) || life.uses == 0 || before.to != life.from || life.isFloat() != phi.isFloat() {
			return
		}
		chain = append(chain, life)
		life = before
	}
	for _, life := range chain {
		phi.coalesced = append(phi.coalesced, life.v)
		phi.uses += life.uses
		life.uses = 0
	}
}

func (l *lifetime) isFloat() bool { return l.asFloat && !l.asInteger }

// overwritten returns the argument that an operation can put its result in.
func overwritten(v *ssa.Value) *ssa.Value {
	switch _, isALU := aluOps[v.Op]; {
	case v.Op == ssa.FMA && v.Args[2] != v.Args[0] && v.Args[2] != v.Args[1]:
		return v.Args[2]
	case isALU && v.Args[0] != v.Args[1], v.Op == ssa.FAdd:
		return v.Args[0]
	}
	return nil
}

// fuse marks the parts of a block's condition that only its branch reads. They are compiled to jumps, and
// need no register. If a thread takes a comparison out of the serial code, for example to report a trap, it
// computes the comparison again at the exit.
func (l *serial) fuse(v *ssa.Value, in *ssa.Block) {
	isLogic, uses := v.Op == ssa.And || v.Op == ssa.Or, v.Uses
	for _, m := range schedule.Moves(in) {
		if m.From == v && v.Op == ssa.Compare && !l.Contains(m.To.Block) {
			uses--
		}
	}
	l.fused[v] = v.Block == in && uses == 1 && (isLogic || v.Op == ssa.Compare)
	if l.fused[v] && isLogic {
		l.fuse(v.Args[0], in)
		l.fuse(v.Args[1], in)
	}
}

func (t *lifetimes) test(cond *ssa.Value) {
	switch {
	case !t.fused[cond]:
		t.touch(cond).asInteger = true
	case cond.Op == ssa.Compare:
		t.read(cond)
	default:
		t.test(cond.Args[0])
		t.test(cond.Args[1])
	}
}

// copyBetween moves a scalar between any two places. It may change RDX.
func (g *generator) copyBetween(size int, to, from x64.Operand) {
	fromVec, isFromVec := from.(x64.Vec)
	toVec, isToVec := to.(x64.Vec)
	toReg, isToReg := to.(x64.Reg)
	fromReg, isFromReg := from.(x64.Reg)
	switch {
	case to == from:
	case isToVec && isFromVec:
		g.V2(x64.Vmovups.Narrow(), toVec, fromVec)
	case isToVec:
		g.V2(bySize(size, x64.Vmovd, x64.Vmovq), toVec, from)
	case isFromVec && !isToReg:
		g.V2(bySize(size, x64.VmovssStore, x64.VmovsdStore), fromVec, to)
	case isFromVec:
		g.V2(bySize(size, x64.VmovdOut, x64.VmovqOut), fromVec, to)
	case isToReg:
		g.Load(size, toReg, from)
	case isFromReg:
		g.Store(size, to.(x64.Mem), fromReg)
	default:
		g.Load(size, x64.RDX, from)
		g.Store(size, to.(x64.Mem), x64.RDX)
	}
}

// The methods below implement scalarPlaces. A result never shares a place with an argument, except with the
// one that overwritten returns.

func (l *serial) regOrMem(v *ssa.Value) x64.Operand { return l.places[v] }

func (l *serial) reg(v *ssa.Value) x64.Reg {
	r, ok := l.places[v].(x64.Reg)
	if !ok {
		r = x64.RAX
		l.g.Load(sizeOf(v), r, l.places[v])
	}
	return r
}

func (l *serial) tempReg() x64.Reg {
	if r, ok := l.places[l.value].(x64.Reg); ok {
		return r
	}
	return x64.RDX
}

func (l *serial) ownReg(v *ssa.Value) x64.Reg {
	r := l.tempReg()
	l.g.copyBetween(sizeOf(v), r, l.places[v])
	return r
}

func (l *serial) defineReg(r x64.Reg) { l.g.copyBetween(sizeOf(l.value), l.places[l.value], r) }
