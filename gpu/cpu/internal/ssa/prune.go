package ssa

import "slices"

// prune drops the values that nothing needs, and counts the uses of the rest.
func (f *Func) prune() {
	var work []*Value
	use := func(v *Value) {
		v.Uses++
		if v.Uses == 1 && !f.hasEffect(v) {
			work = append(work, v)
		}
	}
	for _, b := range f.Blocks {
		b.each(func(v *Value) {
			v.Uses, v.feedsScalar = 0, false
			if f.hasEffect(v) {
				work = append(work, v)
			}
		})
	}
	for _, b := range f.Blocks {
		if b.Cond != nil {
			use(b.Cond)
		}
	}
	for len(work) > 0 {
		v := work[len(work)-1]
		work = work[:len(work)-1]
		for i, arg := range v.Args {
			use(arg)
			arg.feedsScalar = arg.feedsScalar || v.Op.hasScalarForm() || v.Op > Phi && i == 0
		}
	}
	dead := func(v *Value) bool { return v.Uses == 0 && !f.hasEffect(v) }
	for _, b := range f.Blocks {
		b.Phis, b.Values = slices.DeleteFunc(b.Phis, dead), slices.DeleteFunc(b.Values, dead)
		if b.Call != nil && dead(b.Call) {
			b.Call = nil
		}
	}
}

// hasEffect reports whether v must run even if its result is unused. That includes loads, since a load that
// is out of bounds has to fault.
func (f *Func) hasEffect(v *Value) bool {
	return v.Op > Phi && (v.Op != Call || !f.Program.Instrs[v.Instr].Op.IsPure())
}
