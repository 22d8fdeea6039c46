package ssa

import (
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// Two operations clean up a float's bits. A Canonical is emitted after every float result, because the NaN
// that a processor gives depends on the processor and on the order of the operands. A Flush is emitted before
// and after every fast-math operation. Most of both can be skipped, since only further arithmetic sees the
// bits.

// cleanup describes one of those operations.
type cleanup struct {
	// is reports whether a value is this cleanup, and make builds the cleanup of arg.
	is   func(*Value) bool
	make func(arg *Value) *Value
	// leavesAlone reports whether the cleanup would leave a constant unchanged.
	leavesAlone func(constant *Value) bool
	// isIgnoredBy reports whether an operation gives the same result even if its operands are not cleaned.
	isIgnoredBy func(*Value) bool
}

var canonicalising = cleanup{
	is:   func(v *Value) bool { return v.Op == Canonical },
	make: func(arg *Value) *Value { return &Value{Op: Canonical, Kind: arg.Kind, Args: []*Value{arg}} },
	leavesAlone: func(constant *Value) bool {
		return constant.real.isNumber || uint64(constant.Aux) == arith.NaN(floatOf(constant.Kind))
	},
	// If such an operation gives a NaN, another Canonical follows.
	isIgnoredBy: func(v *Value) bool { return v.Op == Canonical || v.Op >= FAdd && v.Op <= FResize },
}

// flushing can be skipped only if the processor reads subnormal operands as zeros.
var flushing = cleanup{
	is: isSingleFlush,
	make: func(arg *Value) *Value {
		return &Value{Op: Flush, Kind: Word, Aux: int64(ptx.F32), Args: []*Value{arg}}
	},
	leavesAlone: isFlushed,
	isIgnoredBy: func(v *Value) bool { return isSingleFlush(v) || v.Op >= FAdd && v.Op <= FMA || v.Op == FCompare },
}

func isSingleFlush(v *Value) bool { return v.Op == Flush && ptx.Type(v.Aux) == ptx.F32 }

func floatOf(k Kind) ptx.Type {
	if k == Long {
		return ptx.F64
	}
	return ptx.F32
}

func (b *builder) canonical(x *Value) *Value {
	if x.Op == Canonical || x.real.isNumber {
		return x
	}
	return b.op(Canonical, x)
}

func (b *builder) replaceNaN(x *Value) *Value {
	return b.pick(b.floatCompare(x, arith.Unordered, x), b.real(floatOf(x.Kind), math.NaN()), x)
}

// passesFloats reports whether v passes a float through, changing at most its sign or cleaning it. A NaN then
// stays a NaN and a subnormal stays tiny, so the operand's exact bits matter only if the result's do.
func (v *Value) passesFloats() bool {
	sign := v.Kind.wrap(-1 << (v.Kind.Bits() - 1))
	switch v.Op {
	case Phi, Select, Permute, Canonical:
		return true
	case Flush:
		return ptx.Type(v.Aux) == floatOf(v.Kind)
	case Xor:
		return v.Args[1].isConst(sign)
	case And:
		return v.Args[1].isConst(^sign)
	}
	return false
}

func (f *Func) skipCleanups() {
	f.ZeroesSubnormals = f.Program.CanZeroSubnormals()
	if f.ZeroesSubnormals {
		f.postpone(flushing)
		f.skip(flushing)
		f.prune()
	}
	f.postpone(canonicalising)
	f.skip(canonicalising)
}

// choices returns the arguments that a phi or a selection picks among.
func (v *Value) choices() []*Value {
	switch v.Op {
	case Phi:
		return v.Args
	case Select:
		return v.Args[1:]
	}
	return nil
}

// postpone repeats a cleanup after each phi or selection that has only clean values to pick from.
// That makes the earlier ones needless, so a loop's sum is cleaned once, and not in every iteration.
func (f *Func) postpone(c cleanup) {
	isClean := f.findCleanChoices(c)
	repeatIn := func(b *Block, arg *Value) *Value {
		if arg.ID >= len(isClean) || !isClean[arg.ID] {
			return arg
		}
		return (&builder{f: f, block: b}).append(c.make(arg))
	}
	for _, b := range f.Blocks {
		values := b.Values
		b.Values = nil
		for _, v := range values {
			for i := 0; i < len(v.Args) && !isClean[v.ID] && !c.isIgnoredBy(v); i++ {
				v.Args[i] = repeatIn(b, v.Args[i])
			}
			b.Values = append(b.Values, v)
		}
	}
	for _, b := range f.Blocks {
		for _, phi := range b.Phis {
			for i := 0; i < len(phi.Args) && !isClean[phi.ID]; i++ {
				phi.Args[i] = repeatIn(b.Preds[i], phi.Args[i])
			}
		}
	}
}

// findCleanChoices marks, by ID, the phis and selections whose every choice is clean. At least one of the
// choices must come from a cleanup.
func (f *Func) findCleanChoices(c cleanup) []bool {
	isDirty := make([]bool, f.Values)
	isReached := make([]bool, f.Values)
	mayBeDirty := func(v *Value) bool {
		if v.Op == Const {
			return !c.leavesAlone(v)
		}
		return isDirty[v.ID] || !c.is(v) && v.choices() == nil
	}
	followsCleanup := func(v *Value) bool { return isReached[v.ID] || c.is(v) }
	for changed := true; changed && f.spend(f.Values/8); {
		changed = false
		for _, b := range f.Blocks {
			b.each(func(v *Value) {
				dirty := slices.ContainsFunc(v.choices(), mayBeDirty)
				reached := slices.ContainsFunc(v.choices(), followsCleanup)
				changed = changed || dirty != isDirty[v.ID] || reached != isReached[v.ID]
				isDirty[v.ID], isReached[v.ID] = dirty, reached
			})
		}
	}
	for id, dirty := range isDirty {
		isReached[id] = isReached[id] && !dirty
	}
	return isReached
}

// skip bypasses a cleanup wherever nothing can see the difference.
func (f *Func) skip(c cleanup) {
	// isSeen marks the values whose exact bits matter.
	isSeen := make([]bool, f.Values)
	var work []*Value
	seeArgs := func(v *Value) {
		for _, arg := range v.Args {
			if !isSeen[arg.ID] && arg.passesFloats() && !c.isIgnoredBy(arg) {
				work = append(work, arg)
			}
			isSeen[arg.ID] = true
		}
	}
	for _, b := range f.Blocks {
		b.each(func(v *Value) {
			if !c.isIgnoredBy(v) && !v.passesFloats() {
				seeArgs(v)
			}
		})
	}
	for len(work) > 0 {
		v := work[len(work)-1]
		work = work[:len(work)-1]
		seeArgs(v)
	}
	for _, b := range f.Blocks {
		b.each(func(v *Value) {
			if !c.isIgnoredBy(v) && (!v.passesFloats() || isSeen[v.ID]) {
				return
			}
			for i := range v.Args {
				for c.is(v.Args[i]) {
					v.Args[i] = v.Args[i].Args[0]
				}
			}
		})
	}
}
