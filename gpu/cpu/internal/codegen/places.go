package codegen

import (
	"cmp"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// serialRegs are free in a serial loop, which keeps vector and pending in memory.
var serialRegs = []x64.Reg{x64.RBX, x64.RSI, x64.RDI, x64.R8, x64.R9, x64.R10, pending, vector}

// lifetime is the positions, both included, over which a serial loop needs a value.
type lifetime struct {
	v          *ssa.Value
	from, to   int
	uses       int
	asFloat    bool
	asInteger  bool
	isFromLoop bool
}

// placeValues gives each value of a serial loop one place for all its life. It
// returns those that come from outside and are copied in.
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
	tenants := map[x64.Operand][]*lifetime{}
	for _, life := range lives {
		v, candidates := life.v, general
		if life.asFloat && !life.asInteger {
			candidates = floats
		}
		i := slices.IndexFunc(candidates, func(r x64.Operand) bool {
			return !slices.ContainsFunc(tenants[r], func(t *lifetime) bool { return t.from <= life.to && life.from <= t.to })
		})
		switch {
		case v.Op == ssa.Const:
			l.places[v] = g.splat(sizeOf(v), v.Aux)
			continue
		case !life.isFromLoop && v.Shape.Uniform() && (i < 0 || !life.asFloat):
			l.places[v] = g.home(part{v, scalarForm})
			continue
		case i < 0:
			l.places[v] = inHeader(g.header.scalar())
		default:
			l.places[v], tenants[candidates[i]] = candidates[i], append(tenants[candidates[i]], life)
		}
		if !life.isFromLoop || v.Op == ssa.Phi && v.Block == l.blocks[0] {
			inputs = append(inputs, v)
		}
	}
	return inputs
}

func (l *serial) findLifetimes() (lives []*lifetime) {
	position, byValue := 0, map[*ssa.Value]*lifetime{}
	var wholeLoop []*lifetime
	touch := func(v *ssa.Value) *lifetime {
		life := byValue[v]
		if life == nil {
			life = &lifetime{v: v, from: position, isFromLoop: l.loop.Contains(v.Block)}
			byValue[v], lives = life, append(lives, life)
			if !life.isFromLoop || v.Op == ssa.Phi && v.Block == l.blocks[0] {
				wholeLoop = append(wholeLoop, life)
			}
		}
		life.to, life.uses = position, life.uses+1
		return life
	}
	define := func(v *ssa.Value) {
		for _, arg := range v.Args {
			life := touch(arg)
			isFloat := v.IsFloat() && (v.Op != ssa.IntToFloat || arg.Kind != ssa.Long)
			life.asFloat = life.asFloat || isFloat
			life.asInteger = life.asInteger || !isFloat && (v.Op != ssa.Store || arg != v.Access.Data || arg == v.Access.Index || arg == v.Access.Base)
		}
	}
	for _, phi := range l.blocks[0].Phis {
		touch(phi)
	}
	for _, b := range l.blocks {
		for _, v := range b.Values {
			if v == fusedCondition(b) {
				continue
			}
			position++
			if define(v); v.Kind != ssa.Void {
				life := touch(v)
				life.asFloat = v.IsFloat()
				life.asInteger = !v.IsFloat() && (v.Op != ssa.Load || v.Size < 4)
			}
		}
		position++
		if cond := fusedCondition(b); cond != nil {
			define(cond)
		} else if b.Cond != nil {
			touch(b.Cond).asInteger = true
		}
		for _, m := range moves(b) {
			if from := touch(m.from); l.loop.Contains(m.to.Block) {
				to := touch(m.to)
				to.asFloat = to.asFloat || from.asFloat
			}
		}
	}
	for _, life := range wholeLoop {
		life.from, life.to = 0, position
	}
	return lives
}

// fusedCondition returns a comparison that only the block's branch needs.
func fusedCondition(b *ssa.Block) *ssa.Value {
	if c := b.Cond; c != nil && c.Op == ssa.Compare && c.Block == b && c.Uses == 1 {
		return c
	}
	return nil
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

// The methods of scalarPlaces. A result never shares a place with an argument.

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
	l.g.Load(sizeOf(v), r, l.places[v])
	return r
}

func (l *serial) defineReg(r x64.Reg) { l.g.copyBetween(sizeOf(l.value), l.places[l.value], r) }
