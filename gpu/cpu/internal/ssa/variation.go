package ssa

import (
	"math/bits"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
)

// Class says whether a value needs a vector register, or can be held as a scalar.
type Class uint8

// The classes. Inference moves a value only down this list.
const (
	unseen Class = iota
	// A Scalar value is affine in the thread's index. Only its base, the value in the first lane, is
	// computed. The other lanes follow from the Strides.
	Scalar
	// A Varying value is computed separately in every lane.
	Varying
)

// Variation describes how a value differs among the threads that compute it
// together. In a finished Func only the first stride is used: it is the Step.
type Variation struct {
	Class Class
	// PerVector gives each vector its own base. Otherwise the block shares one.
	PerVector bool
	Strides   Strides
	align     int // low bits of the base that are zero
}

// Uniform reports whether the value is the same for the whole block.
func (s Variation) Uniform() bool { return s.flat() && !s.PerVector }

// Step is the difference between neighbouring lanes of a Scalar.
func (s Variation) Step() int64 { return s.Strides[0] }

// flat reports whether a value is the same in every lane of a vector. Unless it is also Uniform, it may
// differ between vectors.
func (s Variation) flat() bool { return s.Class == Scalar && s.Strides == Strides{} }

// meet returns the most precise variation that describes both s and t.
func (s Variation) meet(t Variation) Variation {
	switch {
	case s.Class == unseen:
		return t
	case t.Class == unseen:
		return s
	case s.Class == Varying || t.Class == Varying || s.Strides != t.Strides:
		return Variation{Class: Varying}
	}
	return Variation{Scalar, s.PerVector || t.PerVector, s.Strides, min(s.align, t.align)}
}

// scope is the set of threads over which strides are measured.
type scope bool

const (
	wholeBlock scope = false
	oneVector  scope = true
)

// inferrer infers variations over one scope. extent is the shape of the threads in that scope.
type inferrer struct {
	f      *Func
	scope  scope
	extent machine.Dim
}

func (f *Func) inferrer(s scope) inferrer {
	if s == oneVector {
		return inferrer{f, s, machine.Dim{f.Lanes, 1, 1}}
	}
	return inferrer{f, s, f.Block}
}

// inferVariations finds the variation of every value. It assumes at first that nothing varies, and
// repeats until no variation has to be widened.
func (f *Func) inferVariations(in scope) {
	s := f.inferrer(in)
	for _, leaf := range f.leaves {
		leaf.Variation = s.transfer(leaf)
	}
	for _, b := range f.Blocks {
		b.Mixed = slices.ContainsFunc(b.Preds, (*Block).isSerial)
		b.each(func(v *Value) { v.Variation = Variation{} })
	}
	flow := newDivergence(f)
	for changed := true; changed && f.spend(f.Values/8); {
		changed = false
		for _, b := range f.Blocks {
			b.each(func(v *Value) {
				if variation := v.Variation.meet(s.transfer(v)); variation != v.Variation {
					v.Variation, changed = variation, true
				}
			})
			if b.Cond != nil && (b.isSerial() || b.Cond.Variation.Class != unseen && !b.Cond.Variation.Uniform()) && flow.split(b) {
				changed = true
			}
		}
	}
}

// each visits a block's phis, its call and its values, in that order.
func (b *Block) each(visit func(*Value)) {
	for _, v := range b.Phis {
		visit(v)
	}
	if b.Call != nil {
		visit(b.Call)
	}
	for _, v := range b.Values {
		visit(v)
	}
}

// transfer returns v's variation, given those of its arguments.
func (s inferrer) transfer(v *Value) Variation {
	varying := Variation{Class: Varying}
	switch {
	case v.Op == Thread && s.scope == oneVector:
		return s.f.laneVariation(v)
	case v.Op == Thread:
		return Variation{Class: Scalar, Strides: v.Strides, align: 64}
	case v.Op.IsLeaf():
		return Variation{Class: Scalar, align: v.Zeros}
	case v.Block.isSerial():
		return varying
	case v.Op == Phi && !v.Block.Mixed:
		var variation Variation
		for _, arg := range v.Args {
			variation = variation.meet(arg.Variation)
		}
		variation.PerVector = variation.PerVector || variation.Class == Scalar && v.Block.runsByVector()
		return variation
	case v.Op == First:
		return Variation{Class: Scalar, PerVector: true}
	case v.Op == Load:
		return s.load(v)
	case !v.Op.hasScalarForm():
		return varying
	}

	variation, flat := Variation{Class: Scalar}, true
	for _, arg := range v.Args {
		if arg.Variation.Class != Scalar {
			return Variation{Class: arg.Variation.Class}
		}
		variation.PerVector = variation.PerVector || arg.Variation.PerVector
		flat = flat && arg.Variation.flat()
	}
	strides, align, linear := s.linear(v)
	if !linear && !flat {
		return varying
	}
	variation.Strides = strides
	variation.align = min(max(align, v.Zeros), 64)
	return variation
}

func (b *Block) runsByVector() bool { return b.Loop != nil && b.Loop.ByVector }

func (s inferrer) load(v *Value) Variation {
	switch address := v.Args[0].Variation; {
	case address.Class == unseen:
		return address
	case !address.flat() || s.f.mayBeLocal(v) || v.Is128Bit():
	case address.Uniform() && !v.afterEffect && !v.Block.runsByVector():
		return Variation{Class: Scalar}
	case s.scope == oneVector && v.feedsScalar:
		return Variation{Class: Scalar, PerVector: true}
	}
	return Variation{Class: Varying}
}

// linear returns the strides and alignment of v, if v can be computed from the bases of its arguments alone.
func (s inferrer) linear(v *Value) (strides Strides, align int, ok bool) {
	x, y := v.Args[0], v.Args[len(v.Args)-1]
	a, b := x.Variation, y.Variation
	switch {
	case v.Op == Add:
		return a.Strides.combined(1, b.Strides, 1, v.Kind), min(a.align, b.align), true
	case v.Op == Sub:
		return a.Strides.combined(1, b.Strides, -1, v.Kind), min(a.align, b.align), true
	case v.Op == Mul && (y.Op == Const || a.flat() && b.flat()):
		return a.Strides.combined(y.Aux, Strides{}, 0, v.Kind), a.align + b.align, true
	case v.Op == Shl && y.Op == Const:
		return a.Strides.combined(1<<y.Aux, Strides{}, 0, v.Kind), a.align + int(y.Aux), true
	case v.Op == Xor && y.isConst(-1):
		return a.Strides.combined(-1, Strides{}, 0, v.Kind), 0, true
	case v.Op == Truncate || v.Op == Copy || v.Op == Extend && s.neverWraps(x, v.Signed):
		return a.Strides.combined(1, Strides{}, 0, v.Kind), a.align, true
	case v.Op == Select && a.flat() && v.Args[1].Variation.Strides == b.Strides:
		return b.Strides, min(v.Args[1].Variation.align, b.align), true
	}
	low, isolated := s.laneBits(x)
	mask := int64(1)<<low - 1
	if isolated && y.Op == Const {
		switch {
		case v.Op == And && y.Aux&mask == mask:
			return a.Strides, a.align, true
		case v.Op == And && y.Aux&mask == 0, v.Op == Shr && y.Aux >= int64(low):
			return Strides{}, 0, true
		}
	}
	return Strides{}, 0, false
}

// spread returns how far below and above its base a Scalar reaches.
func (s inferrer) spread(v *Value) (below, above int64, ok bool) {
	const maxStride = 1 << 40
	for axis, stride := range v.Variation.Strides {
		if stride < -maxStride || stride > maxStride {
			return 0, 0, false
		}
		reach := stride * int64(s.extent[axis]-1)
		below -= min(reach, 0)
		above += max(reach, 0)
	}
	return below, above, true
}

// laneBits returns how many low bits the strides use, and whether the base
// leaves those bits alone, so that no lane carries out of them.
func (s inferrer) laneBits(v *Value) (n int, isolated bool) {
	below, above, ok := s.spread(v)
	n = bits.Len64(uint64(above))
	return n, ok && below == 0 && n <= v.Variation.align && n < v.Kind.Bits()
}

// neverWraps reports that a Scalar's lanes differ by its strides as true
// integers, not merely modulo its width.
func (s inferrer) neverWraps(v *Value, signed bool) bool {
	if _, isolated := s.laneBits(v); isolated {
		return true
	}
	below, above, ok := s.spread(v)
	if !ok || !signed && v.Lo < 0 {
		return false
	}
	// Two differences that are congruent, and together less than the modulus,
	// are equal.
	total, carry := bits.Add64(uint64(v.Hi-v.Lo), uint64(below+above), 0)
	return carry == 0 && (v.Kind == Long || total < 1<<32)
}
