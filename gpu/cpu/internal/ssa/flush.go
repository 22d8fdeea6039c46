package ssa

import (
	"math"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// Fast math flushes every operand and every result. Most operands are themselves results that have been
// flushed, and need no second flush.

func (b *builder) flush(t ptx.Type, x *Value) *Value {
	exponent := b.op(And, x, b.real(t, math.Inf(1)))
	sign := b.op(And, x, b.constant(x.Kind, int64(arith.SignBit(t))))
	return b.pick(b.compare(exponent, arith.Equal, b.constant(x.Kind, 0), asUnsigned), sign, x)
}

// isFlushed reports whether v is a word that is not a subnormal float32.
func isFlushed(v *Value) bool {
	if v.Op == Const {
		return uint64(uint32(v.Aux)) == arith.Flush(ptx.F32)(uint64(uint32(v.Aux)), 0, 0, 0)
	}
	return !v.Op.IsLeaf() && !v.mayBeSubnormal
}

// findSubnormals marks the values that may be subnormal. It assumes at first that none is.
func (f *Func) findSubnormals() {
	for changed := true; changed && f.spend(f.Values/8); {
		changed = false
		for _, b := range f.Blocks {
			b.each(func(v *Value) {
				if !v.mayBeSubnormal && !staysFlushed(v) {
					v.mayBeSubnormal, changed = true, true
				}
			})
		}
	}
}

func staysFlushed(v *Value) bool {
	sources := v.Args
	switch {
	case v.Kind != Word:
		return false
	case v.Op == Flush:
		return ptx.Type(v.Aux) == ptx.F32
	case v.Op == IntToFloat || v.Op == FRound || v.Op == FSqrt || v.Op == FromHalf:
		return true
	case v.Op == Select:
		sources = sources[1:]
	case v.Op == Xor && sources[1].isConst(math.MinInt32), v.Op == And && sources[1].isConst(math.MaxInt32):
		sources = sources[:1]
	case v.Op != Phi && v.Op != Canonical && v.Op != FMin && v.Op != FMax:
		return false
	}
	for _, source := range sources {
		if !isFlushed(source) {
			return false
		}
	}
	return true
}
