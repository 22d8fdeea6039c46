package ssa

import "slices"

// A divergent branch costs masks, and a separate loop over the vectors for each of its arms. If an arm is a
// little pure arithmetic, it is cheaper for all threads to do it, and to select the result. This is
// if-conversion.

// largestFlattenedArm is the most values that a flattened arm may have, not counting Canonical and Flush.
const largestFlattenedArm = 16

type flattener struct {
	builder
	isGone []bool // by block
}

// flattenBranches replaces small divergent branches with selections. A uniform branch costs little, and
// stays. Variations must have been inferred over the whole block.
func (f *Func) flattenBranches() {
	fl := flattener{builder: builder{f: f}, isGone: make([]bool, len(f.Blocks))}
	// Inner branches come later in the order, so they go first.
	for _, b := range slices.Backward(f.Blocks) {
		if b.Cond == nil || b.Cond.Variation.Uniform() {
			continue
		}
		fl.startBlock(b)
		for b.Cond != nil && f.spend(1) && (fl.absorbArm(0) || fl.absorbArm(1) || fl.absorbStores()) {
			fl.absorbJoin()
		}
	}
	if slices.Contains(fl.isGone, true) {
		fl.finish()
	}
}

// isArm reports whether arm is small and pure enough to be moved into the current block.
func (fl *flattener) isArm(arm *Block) bool {
	if arm == nil || len(arm.Preds) != 1 || arm.Call != nil || len(arm.Phis) > 0 || arm.Loop != fl.block.Loop || arm.IsCold {
		return false
	}
	size := 0
	for _, v := range arm.Values {
		if !v.isMovable() || v.Op == Div {
			return false
		}
		if v.Op != Canonical && v.Op != Flush {
			size++
		}
	}
	goesBack := func(to *Block) bool { return to != nil && to.Index <= arm.Index }
	return size <= largestFlattenedArm && !slices.ContainsFunc(arm.Succs, goesBack)
}

// absorbArm moves one successor into the current block, if that removes an edge from the flow graph.
func (fl *flattener) absorbArm(succ int) bool {
	b := fl.block
	arm, other := b.Succs[succ], b.Succs[1-succ]
	if arm == other || !fl.isArm(arm) || other != nil && other.Index <= b.Index {
		return false
	}
	shared := slices.Index(arm.Succs, other)
	isDiamond := len(arm.Succs) == 1 && fl.isArm(other) && slices.Equal(other.Succs, arm.Succs)
	if shared < 0 && !isDiamond || len(arm.Succs) == 2 && arm.Succs[0] == arm.Succs[1] {
		return false
	}
	fl.takeValuesOf(arm)
	if isDiamond {
		b.Succs[succ] = arm.Succs[0]
		replacePred(arm.Succs[0], arm, b)
		return fl.absorbArm(1 - succ)
	}

	entersArm := b.Cond
	if succ == 1 {
		entersArm = fl.not(b.Cond)
	}
	fl.mergeEdges(other, arm, entersArm)
	if arm.Cond == nil {
		b.Cond, b.Succs = nil, []*Block{other}
		return true
	}
	// This is a condition such as "a && b", whose second half was the arm.
	goesOn, next := arm.Cond, arm.Succs[1-shared]
	if shared == 0 {
		goesOn = fl.not(arm.Cond)
	}
	b.Cond, b.Succs = fl.op(And, entersArm, goesOn), []*Block{next, other}
	replacePred(next, arm, b)
	return true
}

func (fl *flattener) takeValuesOf(from *Block) {
	for _, v := range from.Values {
		v.Block = fl.block
	}
	fl.block.Values = append(fl.block.Values, from.Values...)
	fl.isGone[from.Index] = true
}

func replacePred(b, old, pred *Block) {
	if b != nil {
		b.Preds[slices.Index(b.Preds, old)] = pred
	}
}

// mergeEdges merges the two edges that reach a block from the current block and from its arm. Each phi's two
// arguments become one selection.
func (fl *flattener) mergeEdges(to, arm *Block, entersArm *Value) {
	if to == nil {
		return
	}
	direct := slices.Index(to.Preds, fl.block)
	viaArm := slices.Index(to.Preds, arm)
	for _, phi := range to.Phis {
		firstNew := fl.f.Values
		merged := fl.pick(entersArm, phi.Args[viaArm], phi.Args[direct])
		if merged.ID >= firstNew && merged.Op == Select && phi.hasActive {
			merged.setActive(phi.active)
		}
		phi.Args[direct] = merged
		phi.Args = slices.Delete(phi.Args, viaArm, viaArm+1)
		clear(fl.known) // an equal selection for another phi may have another range
	}
	to.Preds = slices.Delete(to.Preds, viaArm, viaArm+1)
}

// absorbJoin appends the current block's successor to it, if no other block leads there or lies between them.
func (fl *flattener) absorbJoin() {
	b, join := fl.block, fl.block.Succs[0]
	if b.Cond != nil || join == nil || len(join.Preds) != 1 || join.Call != nil || join.Loop != b.Loop ||
		slices.Contains(fl.isGone[b.Index+1:join.Index], false) || len(b.Values)+len(join.Values) > longestBlock {
		return
	}
	hasEffects := slices.ContainsFunc(b.Values, func(v *Value) bool { return v.Op > Load || v.Op == Load && fl.f.Program.Instrs[v.Instr].Ordered })
	for _, v := range join.Values {
		v.afterEffect = v.afterEffect || hasEffects
	}
	for _, phi := range join.Phis {
		phi.replacement = phi.Args[0]
	}
	fl.takeValuesOf(join)
	b.Cond, b.Succs = join.Cond, join.Succs
	for _, to := range b.Succs {
		replacePred(to, join, b)
	}
}

// finish numbers the remaining blocks, and bypasses the phis that are gone.
func (fl *flattener) finish() {
	f := fl.f
	current := func(v *Value) *Value {
		for v != nil && v.replacement != nil {
			v = v.replacement
		}
		return v
	}
	f.Blocks = slices.DeleteFunc(f.Blocks, func(b *Block) bool { return fl.isGone[b.Index] })
	for i, b := range f.Blocks {
		if b.isHeader() {
			b.Loop.First = i
		}
		b.Index = i
		for loop := b.Loop; loop != nil && f.spend(1); loop = loop.Parent {
			loop.Last = i
		}
		b.Cond = current(b.Cond)
		b.each(func(v *Value) {
			for n, arg := range v.Args {
				v.Args[n] = current(arg)
			}
		})
	}
	for _, b := range f.Blocks {
		b.sortPreds()
	}
}

// sortPreds puts a block's predecessors in running order. schedule.Moves relies on that order to decide which
// phi moves need a mask.
func (b *Block) sortPreds() {
	for i := 1; i < len(b.Preds); i++ {
		for j := i; j > 0 && b.Preds[j].Index < b.Preds[j-1].Index; j-- {
			b.Preds[j], b.Preds[j-1] = b.Preds[j-1], b.Preds[j]
			for _, phi := range b.Phis {
				phi.Args[j], phi.Args[j-1] = phi.Args[j-1], phi.Args[j]
			}
		}
	}
}
