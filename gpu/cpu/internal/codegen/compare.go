package codegen

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// floatPredicates has the immediate of vcmpps for each arith.Relation.
var floatPredicates = [...]byte{0x0b, 0x11, 0x00, 0x12, 0x1e, 0x0c, 0x1d, 0x07, 0x03, 0x19, 0x08, 0x1a, 0x16, 0x04, 0x15, 0x0f}

func (g *generator) comparison(v *ssa.Value) x64.Vec {
	x := v.Args[0]
	y := v.Args[1]
	relation := v.Relation
	if g.AVX512 && x.Kind != ssa.Long {
		op, predicate := avx512Comparison(v)
		return g.compareBy(op, x, y, 0, predicate)
	}
	// Integers can be tested for only one outcome at a time.
	negated := v.Op == ssa.Compare && relation&(relation-1) != 0
	if negated {
		relation ^= arith.Less | arith.Equal | arith.Greater
	}
	if v.Op == ssa.Compare && relation == arith.Less {
		x, y, relation = y, x, arith.Greater
	}
	if v.Op == ssa.Compare && relation == arith.Greater && negated && x.Kind != ssa.Long {
		dst := g.binary([...]x64.VOp{x64.Vpmaxud, x64.Vpmaxsd}[arith.Bit(v.Signed)], y, x, 0)
		g.Compare(x64.Vpcmpeqd, dst, dst, g.vec(y, 0))
		return dst
	}
	var masks [2]x64.Vec
	for half := range halves(x) {
		switch {
		case v.Op == ssa.FCompare:
			masks[half] = g.compareBy(bySize(sizeOf(x), x64.Vcmpps, x64.Vcmppd), x, y, half, floatPredicates[relation])
		case relation == arith.Equal:
			masks[half] = g.compareBy(bySize(sizeOf(x), x64.Vpcmpeqd, x64.Vpcmpeqq), x, y, half)
		default:
			masks[half] = g.greater(x, y, half, v.Signed)
		}
	}
	dst := masks[0]
	if x.Kind == ssa.Long {
		g.Words(dst, masks[0], masks[1], x64.LowWords)
	}
	if negated {
		g.V3(x64.Vpxor, dst, dst, g.ones())
	}
	return dst
}

// avx512Comparison returns AVX-512's one instruction for a comparison of words.
func avx512Comparison(v *ssa.Value) (op x64.VOp, predicate byte) {
	// These are the immediates of vpcmpd, by arith.Relation.
	integerPredicates := [...]byte{3, 1, 0, 2, 6, 4, 5, 7}
	switch {
	case v.Op == ssa.FCompare:
		return x64.Vcmpps, floatPredicates[v.Relation]
	case v.Signed:
		return x64.Vpcmpd, integerPredicates[v.Relation]
	}
	return x64.Vpcmpud, integerPredicates[v.Relation]
}

// findFusedComparisons marks the comparisons whose only use is one Select of words. With AVX-512 the Select
// then does the comparison itself, and the outcome stays in a mask register.
func (g *generator) findFusedComparisons() {
	g.fusedComparisons = map[*ssa.Value]bool{}
	for _, b := range g.f.Blocks {
		for _, v := range b.Values {
			if !g.AVX512 || b.Serial != nil || v.Op != ssa.Select || v.Kind == ssa.Long {
				continue
			}
			cond := v.Args[0]
			isComparison := cond.Op == ssa.Compare || cond.Op == ssa.FCompare
			if isComparison && cond.Block == b && cond.Uses == 1 && cond.Variation.Class == ssa.Varying && cond.Args[0].Kind != ssa.Long {
				g.fusedComparisons[cond] = true
			}
		}
	}
}

func (g *generator) compareAndSelect(v *ssa.Value) x64.Vec {
	cond := v.Args[0]
	x := g.vec(cond.Args[0], 0)
	y := g.vecOrMem(cond.Args[1], 0)
	ifFalse := g.vec(v.Args[2], 0)
	ifTrue := g.vecOrMem(v.Args[1], 0)
	dst := g.tempVec()
	op, predicate := avx512Comparison(cond)
	g.V3Int(op, x64.Mask, x, y, predicate)
	g.V3(x64.Vblendmps.Masked(), dst, ifFalse, ifTrue)
	return dst
}

func (g *generator) compareBy(op x64.VOp, x, y *ssa.Value, half int, predicate ...byte) x64.Vec {
	a := g.vec(x, half)
	b := g.vecOrMem(y, half)
	dst := g.tempVec()
	g.Compare(op, dst, a, b, predicate...)
	return dst
}

func (g *generator) greater(x, y *ssa.Value, half int, signed bool) x64.Vec {
	op := bySize(sizeOf(x), x64.Vpcmpgtd, x64.Vpcmpgtq)
	if signed {
		return g.compareBy(op, x, y, half)
	}
	a := g.vec(x, half)
	b := g.vec(y, half)
	dst := g.tempVec()
	top := g.splat(sizeOf(x), -1<<(x.Kind.Bits()-1))
	g.V3(x64.Vpxor, dst, a, top)
	g.V3(x64.Vpxor, scratchA, b, top)
	g.Compare(op, dst, dst, scratchA)
	return dst
}

func (g *generator) span(v *ssa.Value) {
	from := g.vec(v.Args[0], 0)
	to := g.vec(v.Args[1], 0)
	rank := g.tempVec()
	early := scratchA
	g.Lea(4, x64.RAX, x64.Scaled(vector, 8))
	g.broadcast(4, rank, x64.RAX)
	g.V3(x64.Vpaddd, rank, rank, g.laneRamp(4, g.slice, 1))
	g.Compare(x64.Vpcmpgtd, early, from, rank)
	g.Compare(x64.Vpcmpgtd, rank, to, rank)
	g.V3(x64.Vpandn, rank, early, rank)
	g.defineVec(0, rank)
}
