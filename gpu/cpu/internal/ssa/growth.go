package ssa

// A counter that a loop adds to only under some condition has no constant step. But if its growth in one
// iteration is bounded, so is its value, and one of 64 bits can then be kept in 32.

// growth is the range of what has been added to a loop's phi.
type growth struct {
	facts
	isBounded bool
}

// growthOf returns the range of what one iteration adds to a loop's phi. It reports false if the loop changes
// the phi in any other way, or by an unbounded amount.
func (r *rangeAnalysis) growthOf(phi *Value) (_ facts, ok bool) {
	if len(phi.Args) != 2 || phi.Kind == Pred {
		return facts{}, false
	}
	g, isKnown := r.growths[phi]
	if !isKnown {
		tracer := growthTracer{loop: phi.Block.Loop, seen: map[*Value]growth{phi: {exactly(0), true}}}
		g = tracer.trace(phi.Args[1])
		r.f.spend(len(tracer.seen))
		r.growths[phi] = g
	}
	return g.facts, g.isBounded
}

type growthTracer struct {
	loop *Loop
	// seen starts with the phi itself.
	seen map[*Value]growth
}

// trace returns the difference between v and the phi, within one iteration.
func (t growthTracer) trace(v *Value) growth {
	const mostTraced = 256
	if g, isSeen := t.seen[v]; isSeen {
		return g
	}
	if v.Block == nil || v.Block.Loop != t.loop || len(t.seen) > mostTraced {
		return growth{}
	}
	t.seen[v] = growth{}
	switch {
	case v.Op == Add:
		t.seen[v] = t.traceSum(v)
	case v.Op == Select:
		t.seen[v] = t.traceAny(v.Args[1:])
	case v.Op == Phi && !v.Block.isHeader():
		t.seen[v] = t.traceAny(v.Args)
	}
	return t.seen[v]
}

func (t growthTracer) traceSum(sum *Value) growth {
	for i, term := range sum.Args {
		if before := t.trace(term); before.isBounded {
			after := deduceBinary(sum, before.facts, sum.Args[1-i].facts)
			// A term that can be as large as any word bounds nothing of use.
			return growth{after, after.magnitude() < 31}
		}
	}
	return growth{}
}

func (t growthTracer) traceAny(choices []*Value) growth {
	all := t.trace(choices[0])
	for _, choice := range choices[1:] {
		g := t.trace(choice)
		all = growth{all.union(g.facts), all.isBounded && g.isBounded}
	}
	return all
}
