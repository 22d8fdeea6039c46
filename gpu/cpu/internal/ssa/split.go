package ssa

import (
	"slices"

	"github.com/vyre-runtime/vyre/internal/ptx"
)

// splitUniforms takes the thread index out of every value that is affine in it. What is
// left is uniform, and is computed once for the block; the index is added back
// only where something needs the whole value.
//
// It rebuilds every value, and leaves the new one as the old one's replacement.
func (f *Func) splitUniforms() {
	p := &splitter{builder: builder{f: f, tabulates: true}, inferrer: f.inferrer(wholeBlock), spans: map[*Value]span{}, phis: map[*Value]*Value{}}
	for _, leaf := range f.leaves {
		leaf.replacement = leaf
	}
	phis := make([][]*Value, len(f.Blocks))
	for _, b := range f.Blocks {
		phis[b.Index] = b.Phis
		b.Phis = nil
		for _, old := range phis[b.Index] {
			old.replacement = &Value{Op: Phi, Kind: old.Kind, Block: b, Args: make([]*Value, len(old.Args))}
			old.narrows = old.narrows && old.Variation.Class == Varying
			if old.narrows {
				old.replacement.Kind = Word
			}
			b.Phis = append(b.Phis, old.replacement)
			p.phis[old] = old.replacement
		}
	}
	for _, b := range f.Blocks {
		if !f.spend(0) {
			return
		}
		p.rebuild(b, phis[b.Index])
		for _, succ := range b.Succs {
			if succ != nil {
				p.fillPhis(succ, phis[succ.Index])
			}
		}
	}
}

// splitter holds the state of splitUniforms.
type splitter struct {
	builder
	inferrer inferrer
	spans    map[*Value]span
	// phis has the new phi of each old one. If that is narrowed, the replacement is its extension.
	phis map[*Value]*Value
}

// span is a condition that holds for the threads with ranks in [from, to), or if negated for all the others.
type span struct {
	from, to *Value
	negated  bool
}

func (p *splitter) rebuild(b *Block, phis []*Value) {
	values := b.Values
	b.Values = nil
	p.continueIn(b)
	for _, old := range phis {
		phi := p.f.newValue(old.replacement)
		if old.narrows {
			old.replacement = p.widen(phi, asSigned)
		} else if b.isHeader() && len(old.Args) == 2 {
			phi.facts = p.boundCounter(old, phi.Args[0].facts)
		}
	}
	if old := b.Call; old != nil {
		// Its arguments are constants and spreads, which have no strides.
		b.Call = p.f.newValue(p.clone(old, p.base))
		old.replacement = b.Call
	}
	for _, old := range values {
		switch {
		case old.Op > Phi:
			old.replacement = p.append(p.clone(old, p.whole))
		case old.Op == Canonical:
			old.replacement = p.replaceNaN(p.whole(old.Args[0]))
		case old.Op == Flush:
			old.replacement = p.whole(old.Args[0])
			if !isFlushed(old.Args[0]) || ptx.Type(old.Aux) != ptx.F32 {
				old.replacement = p.flush(ptx.Type(old.Aux), old.replacement)
			}
		case old.Variation.Class == Scalar:
			v := p.clone(old, p.base)
			old.replacement = p.emit(v, v.Args...)
		case !p.asSpan(old):
			old.replacement = p.varying(old)
		}
	}
	if b.Cond == nil {
		return
	}
	b.Cond = p.whole(b.Cond)
	if b.Cond.Op == Xor && b.Cond.Args[1].isConst(-1) {
		b.Cond = b.Cond.Args[0]
		slices.Reverse(b.Succs)
	}
}

func (p *splitter) fillPhis(succ *Block, phis []*Value) {
	i := slices.Index(succ.Preds, p.block)
	for _, old := range phis {
		read := p.whole
		if old.Variation.Class == Scalar {
			read = p.base
		}
		arg := read(old.Args[i])
		if old.narrows {
			arg = p.lowWord(arg, wordsDepth)
		}
		if arg.Op == Phi && arg.Block == succ {
			// Phis are assigned one by one, so a phi that reads another phi of its block needs a copy.
			arg = p.op(Copy, arg)
		}
		p.phis[old].Args[i] = arg
	}
}

func (p *splitter) clone(old *Value, read func(*Value) *Value) *Value {
	v := *old
	v.hasActive, v.loaded = false, false
	v.Args = make([]*Value, len(old.Args))
	for i, arg := range old.Args {
		v.Args[i] = read(arg)
	}
	return &v
}

// base returns the new value for old, without the part that depends on the thread's index.
func (p *splitter) base(old *Value) *Value {
	if old.Op == Thread {
		return p.constant(old.Kind, 0)
	}
	return old.replacement
}

// whole returns the new value for old, with the thread's index added back.
func (p *splitter) whole(old *Value) *Value {
	if s, ok := p.spans[old]; ok {
		v := p.emit(&Value{Op: Span, Kind: Pred}, s.from, s.to)
		if s.negated {
			return p.not(v)
		}
		return v
	}
	if old.Variation.Class != Scalar || old.Variation.flat() {
		return old.replacement
	}
	return p.op(Add, p.base(old), p.thread(old.Kind, old.Variation.Strides))
}

// asSpan recognises a comparison of a uniform value with the thread's rank
// plus another. Its mask can be made without visiting any vector.
func (p *splitter) asSpan(old *Value) bool {
	if s, ok := p.spans[old.Args[0]]; ok && old.Op == Xor && old.Args[1].isConst(-1) {
		p.spans[old] = span{s.from, s.to, !s.negated}
		return true
	}
	if old.Op == And || old.Op == Or {
		return p.intersect(old)
	}
	if old.Op != Compare {
		return false
	}
	x, y, relation := oriented(old, Variation.Uniform)
	if !y.Variation.Uniform() || x.Variation.Class != Scalar || x.Variation.Strides != rankStrides(p.f.Block) ||
		!p.inferrer.neverWraps(x, old.Signed) {
		return false
	}
	p.spans[old] = p.spanOf(p.base(x), relation, p.base(y), old.Signed, p.f.Block.Count())
	return true
}

// intersect recognises that threads are in both of two spans, or outside
// either. A uniform condition is a span of all threads or none.
func (p *splitter) intersect(old *Value) bool {
	negated := old.Op == Or
	both := span{p.constant(Word, 0), p.constant(Word, p.f.Block.Count()), negated}
	for _, arg := range old.Args {
		s, ok := p.spans[arg]
		if old.Kind != Pred || !arg.Variation.Uniform() && (!ok || s.negated != negated) {
			return false
		}
	}
	for _, arg := range old.Args {
		s, ok := p.spans[arg]
		switch {
		case ok:
			both.from, both.to = p.op(Max, both.from, s.from), p.op(Min, both.to, s.to)
		case negated:
			both.to = p.pick(p.base(arg), p.constant(Word, 0), both.to)
		default:
			both.to = p.pick(p.base(arg), both.to, p.constant(Word, 0))
		}
	}
	p.spans[old] = both
	return true
}
