package codegen

import (
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/schedule"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// part is the piece of a value that one register holds. Its form is scalarForm for the base of a Scalar, and
// otherwise numbers the vector registers that the lanes are spread over.
type part struct {
	v    *ssa.Value
	form int
}

const (
	scalarForm = -1
	// This form and those below it hold what access.runStart computed from the value.
	firstRunStartForm = -2
)

// partOf returns the part that holds one register's worth of v's lanes.
func partOf(v *ssa.Value, form int) part {
	if v.FitsRegister() {
		form = 0
	}
	return part{v, form}
}

// inSlice returns the form of one half of the current slice.
func (g *generator) inSlice(v *ssa.Value, half int) int { return g.slice*halves(v) + half }

// bank is the vector registers or the general ones. The allocator works on straight-line code, so it can
// always evict the value whose next use is furthest off.
type bank struct {
	usable uint32
	pinned uint32 // in use by the current operation
	holds  [32]part
}

const usableScalars = 1<<x64.RBX | 1<<x64.RSI | 1<<x64.RDI | 1<<x64.R8 | 1<<x64.R9 | 1<<x64.R10 | 1<<x64.R11

func (b *bank) find(p part) (int, bool) {
	r := slices.Index(b.holds[:], p)
	return r, r >= 0
}

// allocator is the register allocator's state within one list of steps. No value stays in a register from one
// list to the next.
type allocator struct {
	vectors, scalars bank
	uses             map[*ssa.Value][]int // positions, in order
	position         int
	value            *ssa.Value
	slice            int
	// unsaved marks the values that these steps computed and did not store in a home.
	unsaved    map[*ssa.Value]bool
	spilled    map[part]x64.Mem
	prefetches map[[2]*ssa.Value][]int64
	// isConditional is set while the code being emitted runs on only some paths. No register may be claimed
	// then.
	isConditional bool
}

// resetAllocator empties the registers, and prepares to emit steps. The values in last stay live after the
// steps.
func (g *generator) resetAllocator(steps []schedule.Step, last []*ssa.Value) {
	usableVectors := uint32(1<<(g.registerBytes/2) - 1<<firstAllocatedVec)
	g.allocator = allocator{vectors: bank{usable: usableVectors}, scalars: bank{usable: usableScalars},
		uses: map[*ssa.Value][]int{}, unsaved: map[*ssa.Value]bool{}, spilled: map[part]x64.Mem{},
		prefetches: map[[2]*ssa.Value][]int64{}}
	for i, s := range steps {
		for _, arg := range s.Reads() {
			g.uses[arg] = append(g.uses[arg], i)
		}
	}
	for _, v := range last {
		g.uses[v] = append(g.uses[v], len(steps))
	}
}

func (g *generator) nextUse(v *ssa.Value, from int) int {
	uses := g.uses[v]
	if i, _ := slices.BinarySearch(uses, from); i < len(uses) {
		return uses[i]
	}
	return math.MaxInt
}

// diesHere reports whether the current operation is the last to use v, and uses it only once.
func (g *generator) diesHere(v *ssa.Value) bool {
	uses := g.uses[v]
	n := len(uses)
	return n > 0 && uses[n-1] == g.position && (n == 1 || uses[n-2] != g.position)
}

// claim returns a pinned register that holds nothing.
func (g *generator) claim(b *bank) int {
	if g.isConditional {
		panic("codegen: a register was claimed on only one path") // it could spill another
	}
	best, furthest := -1, -1
	for r, p := range b.holds {
		if (b.usable&^b.pinned)>>r&1 == 0 {
			continue
		}
		if p.v == nil {
			best = r
			break
		}
		next := g.nextUse(p.v, g.position)
		if p.form >= 0 && p.form < g.inSlice(p.v, 0) && !p.v.FitsRegister() {
			next = g.nextUse(p.v, g.position+1) // its slice is done
		}
		if next > furthest {
			best, furthest = r, next
		}
	}
	if p := b.holds[best]; p.v != nil && (furthest != math.MaxInt) {
		g.spill(p, best)
	}
	b.holds[best] = part{}
	b.pinned |= 1 << best
	return best
}

func (g *generator) spill(p part, r int) {
	if p.form <= firstRunStartForm {
		return
	}
	if _, ok := g.inMemory(p); ok || p.form != scalarForm && p.v.Variation.Class == ssa.Scalar {
		return
	}
	if len(g.spilled) == len(g.spillCells) {
		g.spillCells = append(g.spillCells, inHeader(g.header.bytes(g.registerBytes)))
	}
	g.spilled[p] = g.spillCells[len(g.spilled)]
	g.storePart(g.spilled[p], p, r)
}

func (g *generator) storePart(to x64.Mem, p part, r int) {
	if p.form == scalarForm {
		g.Store(sizeOf(p.v), to, x64.Reg(r))
	} else {
		g.V2(x64.VmovupsStore, x64.Vec(r), to)
	}
}

// unpin lets the allocator reuse the registers of the operands that have been read.
func (g *generator) unpin() { g.vectors.pinned, g.scalars.pinned = 0, 0 }

// define records that a register holds a result. It stores the result in its home if other steps need it.
func (g *generator) define(b *bank, form, r int) {
	p := part{g.value, form}
	b.holds[r] = p
	if g.plan.Escapes[p.v.ID] {
		g.storePart(g.home(p), p, r)
	} else {
		g.unsaved[p.v] = true
	}
	g.unpin()
}

func (g *generator) defineVec(half int, r x64.Vec) {
	g.define(&g.vectors, g.inSlice(g.value, half), int(r))
}
func (g *generator) defineReg(r x64.Reg) { g.define(&g.scalars, scalarForm, int(r)) }

// retire frees the registers of values that have had their last use.
func (g *generator) retire() {
	g.unpin()
	g.position++
	g.slice = 0
	for _, b := range []*bank{&g.vectors, &g.scalars} {
		for r, p := range b.holds {
			if p.v != nil && g.nextUse(p.v, g.position) == math.MaxInt {
				b.holds[r] = part{}
			}
		}
	}
}

// inMemory returns a place in memory that already holds a part, if there is one.
func (g *generator) inMemory(p part) (x64.Mem, bool) {
	v := p.v
	if m, ok := g.spilled[p]; ok {
		return m, true
	}
	switch {
	case v.Op == ssa.Const:
		return g.splat(sizeOf(v), v.Aux), true
	case g.unsaved[v], v.Op != ssa.Thread && (p.form == scalarForm) != (v.Variation.Class == ssa.Scalar):
		return x64.Mem{}, false
	}
	return g.home(p), true
}

// peek returns where a part is, without moving anything.
func (g *generator) peek(p part) (x64.Operand, bool) {
	if r, ok := g.scalars.find(p); ok {
		return x64.Reg(r), true
	}
	if r, ok := g.vectors.find(p); ok {
		return x64.Vec(r), true
	}
	return g.inMemory(p)
}

// fill puts one form of v's vector in dst, and changes nothing else.
func (g *generator) fill(dst x64.Vec, v *ssa.Value, form int) {
	if from, ok := g.peek(partOf(v, form)); ok {
		g.V2(x64.Vmovups, dst, from)
		return
	}
	if r, ok := g.vectors.find(part{v, 0}); ok {
		g.V3(bySize(sizeOf(v), x64.Vpaddd, x64.Vpaddq), dst, x64.Vec(r), g.splat(sizeOf(v), int64(form*g.registerBytes/sizeOf(v))*v.Variation.Step()))
		return
	}
	base, _ := g.peek(part{v, scalarForm})
	g.broadcast(sizeOf(v), dst, base)
	if step := v.Variation.Step(); step != 0 {
		g.V3(bySize(sizeOf(v), x64.Vpaddd, x64.Vpaddq), dst, dst, g.laneRamp(sizeOf(v), form, step))
	}
}

// held returns the register that has one form of v, or else fills spare.
func (g *generator) held(v *ssa.Value, form int, spare x64.Vec) x64.Vec {
	if r, ok := g.vectors.find(partOf(v, form)); ok {
		return x64.Vec(r)
	}
	g.fill(spare, v, form)
	return spare
}

func (g *generator) broadcast(size int, dst x64.Vec, from x64.Operand) {
	move, spread := x64.Vmovd, x64.Vpbroadcastd
	if size == 8 {
		move, spread = x64.Vmovq, x64.Vpbroadcastq
	}
	if r, ok := from.(x64.Reg); ok {
		g.V2(move, dst, r)
		from = dst
	}
	g.V2(spread, dst, from)
}

func bySize[T any](size int, word, long T) T {
	if size == 8 {
		return long
	}
	return word
}

func (g *generator) tempVec() x64.Vec { return x64.Vec(g.claim(&g.vectors)) }
func (g *generator) tempReg() x64.Reg { return x64.Reg(g.claim(&g.scalars)) }

// vec returns a register with half of v's slice, for reading.
func (g *generator) vec(v *ssa.Value, half int) x64.Vec {
	p := partOf(v, g.inSlice(v, half))
	r, ok := g.vectors.find(p)
	if !ok {
		r = g.claim(&g.vectors)
		g.fill(x64.Vec(r), v, p.form)
		g.vectors.holds[r] = p
	}
	g.vectors.pinned |= 1 << r
	return x64.Vec(r)
}

// vecOrMem is vec for an operand that can be read from memory.
func (g *generator) vecOrMem(v *ssa.Value, half int) x64.Operand {
	if from, ok := g.peek(partOf(v, g.inSlice(v, half))); ok {
		if m, isMem := from.(x64.Mem); isMem && (v.Op.IsLeaf() || g.diesHere(v)) {
			return m
		}
	}
	return g.vec(v, half)
}

// ownVec is vec for a register that will be overwritten.
func (g *generator) ownVec(v *ssa.Value, half int) x64.Vec {
	if r, ok := g.vectors.find(partOf(v, g.inSlice(v, half))); ok && g.diesHere(v) && g.forms(v) == g.forms(g.value) {
		g.vectors.holds[r] = part{}
		g.vectors.pinned |= 1 << r
		return x64.Vec(r)
	}
	r := g.tempVec()
	g.fill(r, v, g.inSlice(v, half))
	return r
}

// regOrMem returns v's scalar form, for reading.
func (g *generator) regOrMem(v *ssa.Value) x64.Operand {
	from, _ := g.peek(part{v, scalarForm})
	if r, ok := from.(x64.Reg); ok {
		g.scalars.pinned |= 1 << r
	}
	return from
}

// reg is regOrMem for an operand that must be a register.
func (g *generator) reg(v *ssa.Value) x64.Reg {
	from := g.regOrMem(v)
	r, ok := from.(x64.Reg)
	if !ok {
		r = g.tempReg()
		g.Load(sizeOf(v), r, from)
		g.scalars.holds[r] = part{v, scalarForm}
	}
	return r
}

// ownReg is reg for a register that will be overwritten.
func (g *generator) ownReg(v *ssa.Value) x64.Reg {
	from := g.regOrMem(v)
	r, ok := from.(x64.Reg)
	if ok && g.diesHere(v) {
		g.scalars.holds[r] = part{}
		return r
	}
	r = g.tempReg()
	g.Load(sizeOf(v), r, from)
	return r
}
