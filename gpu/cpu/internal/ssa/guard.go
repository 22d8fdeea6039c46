package ssa

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// formGuards finds the branch conditions that compare consecutive numbers with a bound, and computes each as
// a scalar word with a bit for each lane. An example is the test for an image's edge, which a Span cannot
// describe.
func (f *Func) formGuards() {
	g := guardBuilder{builder: builder{f: f}, inferrer: f.inferrer(oneVector)}
	for _, b := range f.Blocks {
		g.room = largestGuard
		if b.Cond == nil || b.Cond.Variation.Class != Varying || b.isSerial() || !g.hasBits(b.Cond, b) {
			continue
		}
		g.startBlock(b)
		first := len(b.Values)
		b.Cond = g.bitsOf(b.Cond)
		for _, v := range b.Values[first:] {
			g.inferrer.inferNew(v)
		}
	}
}

const largestGuard = 64

type guardBuilder struct {
	builder
	inferrer inferrer
	room     int // for more terms in the condition
}

// hasBits reports whether bitsOf can convert a condition.
func (g *guardBuilder) hasBits(v *Value, in *Block) bool {
	g.room--
	switch {
	case v.Variation.flat():
		return true
	case g.room < 0 || v.Block == nil || v.Block.isSerial() || crossesLoopExit(v, in):
		return false
	case v.Op == And || v.Op == Or || v.Op == Xor:
		return g.hasBits(v.Args[0], in) && g.hasBits(v.Args[1], in)
	case v.Op != Compare:
		return false
	}
	const longestStep = 1 << 20
	x, y, relation := oriented(v, Variation.flat)
	return y.Variation.flat() && x.Variation.Class == Scalar && x.Variation.PerVector &&
		(g.isRun(x, v.Signed) || isOrder(relation) && x.Variation.Step() > 0 && x.Variation.Step() < longestStep)
}

func (g *guardBuilder) isRun(x *Value, signed bool) bool {
	return x.Variation.Step() == 1 && g.inferrer.neverWraps(x, signed)
}

// isOrder reports whether r is <, <=, > or >=.
func isOrder(r arith.Relation) bool { return (r&arith.Less == 0) != (r&arith.Greater == 0) }

// oriented returns a comparison's operands with any bound on the right.
func oriented(v *Value, isBound func(Variation) bool) (x, y *Value, r arith.Relation) {
	x, y = v.Args[0], v.Args[1]
	if isBound(x.Variation) {
		return y, x, v.Relation.Swapped()
	}
	return x, y, v.Relation
}

// bitsOf returns a condition as a word with a bit for each lane. A Pred that is the same in all
// lanes is such a word already.
func (g *guardBuilder) bitsOf(v *Value) *Value {
	switch {
	case v.Variation.flat():
		return v
	case v.Op != Compare:
		// The operands are of two kinds, so nothing may be deduced or folded.
		bits := g.append(&Value{Op: v.Op, Kind: Word, Args: []*Value{g.bitsOf(v.Args[0]), g.bitsOf(v.Args[1])}})
		bits.facts = fullRange(Word)
		return bits
	}
	x, y, relation := oriented(v, Variation.flat)
	first := g.emit(&Value{Op: First, Kind: x.Kind}, x)
	// Below is quickest when the comparison holds in every lane, which is likely unless the bound is a
	// constant.
	if isOrder(relation) && (y.Op != Const || !g.isRun(x, v.Signed)) {
		below := &Value{Op: Below, Kind: Word, Signed: v.Signed, Relation: relation, Aux: x.Variation.Step()}
		if relation&arith.Less != 0 {
			return g.emit(below, first, y)
		}
		below.Relation ^= arith.Less | arith.Equal | arith.Greater
		return g.not(g.emit(below, first, y))
	}
	s := g.spanOf(first, relation, y, v.Signed, int64(g.f.Lanes))
	bits := g.op(And, g.emit(&Value{Op: LowOnes, Kind: Word}, s.to), g.not(g.emit(&Value{Op: LowOnes, Kind: Word}, s.from)))
	if s.negated {
		return g.not(bits)
	}
	return bits
}

// spanOf compares each of the n consecutive numbers from first with bound. It returns the span of those for
// which the comparison holds or, if the span is negated, fails.
func (b *builder) spanOf(first *Value, relation arith.Relation, bound *Value, signed bool, n int64) span {
	// count returns how many of the numbers are below the bound. If inclusive is 1, it also counts the bound.
	count := func(inclusive int64) *Value {
		const smallBits = 30
		distance := b.op(Sub, bound, first)
		if signed && max(first.magnitude(), bound.magnitude()) < smallBits {
			distance = b.signedOp(Max, asSigned, b.op(Add, distance, b.constant(first.Kind, inclusive)), b.constant(first.Kind, 0))
			return b.narrow(ptx.U32, b.op(Min, distance, b.constant(first.Kind, n)))
		}
		below := b.narrow(ptx.U32, b.op(Min, distance, b.constant(first.Kind, n-inclusive)))
		return b.pick(b.compare(first, arith.Less|arith.Equal, bound, signed), b.op(Add, below, b.word(inclusive)), b.word(0))
	}
	s := span{from: b.word(0), negated: relation&arith.Greater != 0}
	if s.negated {
		relation ^= arith.Less | arith.Equal | arith.Greater
	}
	if relation&arith.Less == 0 {
		s.from = count(0)
	}
	s.to = count(int64(arith.Bit(relation&arith.Equal != 0)))
	return s
}
