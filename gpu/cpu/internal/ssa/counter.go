package ssa

import "github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"

// boundCounter returns facts for the base that splitUniforms makes of a loop's phi. The whole block shares
// that base, and the loop repeats only if some thread passes the loop's test. So the test bounds the base,
// whichever threads are still in the loop.
func (p *splitter) boundCounter(phi *Value, start facts) facts {
	const room = 60 // within this many bits, the sums below cannot overflow
	next, all := phi.Args[1], fullRange(phi.Kind)
	if next.Op == Shr && next.Args[0] == phi && phi.Variation.Uniform() && start.Lo >= 0 {
		return facts{Hi: start.Hi} // the step of a tree reduction
	}
	if next.Op != Add || next.Args[0] != phi || !next.Args[1].Variation.Uniform() {
		return all
	}
	step := next.Args[1].facts
	loopEnd := phi.Block.Preds[1]
	all.Zeros = min(start.Zeros, step.Zeros)
	if phi.Variation.Class != Scalar || loopEnd.Cond == nil || loopEnd.Succs[0] == loopEnd.Succs[1] {
		return all
	}
	limit := limitOf(next, loopEnd.Cond, loopEnd.Succs[0] == phi.Block, 4)
	below, above, ok := p.inferrer.spread(phi)
	if limit == nil || !ok || step.Lo < 0 || max(start.magnitude(), step.magnitude(), limit.magnitude()) > room {
		return all
	}
	known := facts{start.Lo, max(start.Hi, limit.Hi+below), all.Zeros}
	if known.Lo-below < all.Lo || known.Hi+step.Hi+above > all.Hi {
		return all // it may wrap
	}
	return known
}

// limitOf returns a value that x, read as signed, does not exceed when a
// condition has the given outcome. It is nil if there is none.
func limitOf(x, cond *Value, outcome bool, depth int) *Value {
	switch {
	case depth == 0:
	case cond.Op == Xor && cond.Args[1].isConst(-1):
		return limitOf(x, cond.Args[0], !outcome, depth-1)
	case cond.Op == And && outcome, cond.Op == Or && !outcome:
		if limit := limitOf(x, cond.Args[0], outcome, depth-1); limit != nil {
			return limit
		}
		return limitOf(x, cond.Args[1], outcome, depth-1)
	case cond.Op == Compare:
		left := cond.Args[0]
		limit := cond.Args[1]
		relation := cond.Relation
		if limit == x {
			left, limit, relation = limit, left, relation.Swapped()
		}
		if left == x && (relation&arith.Greater == 0) == outcome && (cond.Signed || limit.Lo >= 0) {
			return limit
		}
	}
	return nil
}
