package optimize

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file computes, before a region of the input, the values that the region will compute: loop invariants,
// and integers that change linearly.

// recurrence is a value that is first + tick*step, wrapped to its type, where the
// tick counts a loop's progress from 0. Its nodes belong to the output.
type recurrence struct {
	first *tree.Node
	// step is nil if the value never changes.
	step *tree.Node
	// widened lists the 32-bit values that the recurrence was made from. It is valid only as long as none of
	// them wraps.
	widened []widening
}

// widening is a recurrence of 64 bits that has to stay within a narrower type.
type widening struct {
	first, step *tree.Node
	from        tree.Type
}

// maxWidenings bounds the conditions on one recurrence.
const maxWidenings = 8

// region is a part of the input that is about to be copied.
type region struct {
	*simplifier
	inside map[*tree.Node]bool
	// recurrences holds nil for a value that has none.
	recurrences map[*tree.Node]*recurrence
}

func (s *simplifier) newRegion(inside map[*tree.Node]bool) *region {
	return &region{s, inside, map[*tree.Node]*recurrence{}}
}

// invariant computes a value ahead of the region. It returns nil if the value
// changes, or depends on what the region loads.
func (r *region) invariant(n *tree.Node) *tree.Node {
	if v := r.recurrence(n); v != nil && v.step == nil {
		return v.first
	}
	return nil
}

// recurrence returns the recurrence of a value. It returns nil unless the value is invariant, or is an integer
// that changes linearly.
func (r *region) recurrence(n *tree.Node) *recurrence {
	if !r.inside[n] {
		return &recurrence{first: r.value(n)}
	}
	v, known := r.recurrences[n]
	if !known {
		r.steps++
		v = r.deduce(n)
		r.recurrences[n] = v
	}
	return v
}

func (r *region) deduce(n *tree.Node) *recurrence {
	if !n.Op.IsPure() {
		return nil
	}
	var args []*recurrence
	var firsts []*tree.Node
	var widened []widening
	changes := false
	for _, arg := range n.Args {
		v := r.recurrence(arg)
		if v == nil {
			return nil
		}
		args = append(args, v)
		firsts = append(firsts, v.first)
		widened = append(widened, v.widened...)
		changes = changes || v.step != nil
	}
	switch {
	case !changes:
		return &recurrence{first: r.speculate(n, firsts)}
	case !n.Type.IsInteger() || len(widened) > maxWidenings:
		return nil
	case n.Op == tree.Convert:
		return r.converted(args[0], n.Type)
	}
	step := r.stepOf(n, args)
	if step == nil {
		return nil
	}
	return &recurrence{r.compute(n.Op, n.Type, firsts...), step, widened}
}

// speculate computes a pure node ahead of the checks that guard it in the input. A zero divisor is replaced by
// 1.
func (r *region) speculate(n *tree.Node, args []*tree.Node) *tree.Node {
	switch {
	case n.Op == tree.Offset:
		return r.offset(args[0], args[1], n.Imm)
	case (n.Op == tree.Div || n.Op == tree.Rem) && n.Type.IsInteger():
		isZero := r.compute(tree.Eq, tree.Bool, args[1], r.constant(n.Type, 0))
		return r.compute(n.Op, n.Type, args[0], r.compute(tree.Select, n.Type, isZero, r.constant(n.Type, 1), args[1]))
	default:
		return r.compute(n.Op, n.Type, args...)
	}
}

// stepOf returns the step of an operation on recurrences, or nil if the operation is not linear in the operands
// that change.
func (r *region) stepOf(n *tree.Node, args []*recurrence) *tree.Node {
	step := func(i int) *tree.Node {
		if args[i].step == nil {
			return r.constant(n.Type, 0)
		}
		return args[i].step
	}
	switch {
	case n.Op == tree.Add || n.Op == tree.Sub:
		return r.compute(n.Op, n.Type, step(0), step(1))
	case n.Op == tree.Neg || n.Op == tree.Not:
		return r.compute(tree.Neg, n.Type, step(0))
	case (n.Op == tree.Mul || n.Op == tree.Shl) && args[1].step == nil:
		return r.compute(n.Op, n.Type, step(0), args[1].first)
	case n.Op == tree.Mul && args[0].step == nil:
		return r.compute(n.Op, n.Type, args[0].first, step(1))
	default:
		return nil
	}
}

// converted returns an integer recurrence in another type, or nil.
func (r *region) converted(v *recurrence, to tree.Type) *recurrence {
	switch {
	case v == nil || !v.first.Type.IsInteger():
		return nil
	case v.step == nil:
		return &recurrence{first: r.convert(v.first, to)}
	case to.Size() <= v.first.Type.Size():
		return &recurrence{r.convert(v.first, to), r.convert(v.step, to), v.widened}
	case v.first.Type.Size() < 4: // An 8- or 16-bit value is probably meant to wrap.
		return nil
	}
	w := widening{r.convert(v.first, tree.I64), r.convert(r.convert(v.step, tree.I32), tree.I64), v.first.Type}
	return &recurrence{r.convert(w.first, to), r.convert(w.step, to), append(slices.Clip(v.widened), w)}
}

// wideRecurrence returns the recurrence of an integer as an int64, or nil.
func (r *region) wideRecurrence(n *tree.Node) *recurrence {
	return r.converted(r.recurrence(n), tree.I64)
}
