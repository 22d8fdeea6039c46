package ssa

import (
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
)

// findColdBlocks marks the blocks that seem to report an error and end the thread. That is a guess,
// which decides only what is optimised for.
func (f *Func) findColdBlocks() {
	isCold := func(b *Block) bool { return b != nil && b.IsCold }
	for _, b := range slices.Backward(f.Blocks[1:]) {
		leadsToCold := !slices.ContainsFunc(b.Succs, func(to *Block) bool { return !isCold(to) })
		b.IsCold = b.Loop == nil && (leadsToCold || f.reportsError(b))
	}
	for _, b := range f.Blocks[1:] {
		b.IsCold = b.IsCold || b.Loop == nil && !slices.ContainsFunc(b.Preds, func(from *Block) bool { return !isCold(from) })
	}
}

// reportsError recognises a trap, a failed assertion, and the code with which a Go kernel reports a trap. In
// that code the first thread claims a status word with a compare-and-swap, and the others end at once.
func (f *Func) reportsError(b *Block) bool {
	if b.Call != nil {
		return f.Program.Instrs[b.Call.Instr].Op.Ends()
	}
	return b.Cond != nil && slices.Contains(b.Succs, nil) && slices.ContainsFunc(b.Values, func(v *Value) bool {
		return v.Op == Atomic && f.Program.Instrs[v.Instr].Combine == isa.Compare && v.Args[0].Op == Const
	})
}

// findHugeFloatPaths marks the blocks that are entered only for a huge float. Mathematical functions keep
// their longest code there, such as a sine's reduction of large angles.
func (f *Func) findHugeFloatPaths() []bool {
	isHugeFloatPath := make([]bool, len(f.Blocks))
	for _, b := range f.Blocks {
		if b.Cond == nil || slices.Contains(b.Succs, nil) {
			continue
		}
		for succ, arm := range b.Succs {
			other := b.Succs[1-succ]
			if arm.Index <= b.Index || other.Loop != b.Loop || !impliesHugeFloat(b.Cond, succ == 0, shallow) {
				continue
			}
			for i := arm.Index; i < other.Index && f.spend(1); i++ {
				isHugeFloatPath[i] = true
			}
		}
	}
	return isHugeFloatPath
}

// impliesHugeFloat reports whether cond is a condition that has the given outcome only if some float is huge,
// or a NaN.
func impliesHugeFloat(cond *Value, outcome bool, depth int) bool {
	isHuge := func(v *Value) bool {
		t := floatOf(v.Kind)
		return v.Op == Const && arith.Widen(t, uint64(v.Aux)&arith.Mask(t)) >= 1<<16
	}
	switch {
	case cond.Op == FCompare:
		// A comparison that fails has one of the relations that it does not name.
		canBe := func(r arith.Relation) bool { return (cond.Relation&r != 0) == outcome }
		return isHuge(cond.Args[1]) && !canBe(arith.Less) || isHuge(cond.Args[0]) && !canBe(arith.Greater)
	case depth == 0:
	case cond.Op == Xor && cond.Args[1].isConst(-1):
		return impliesHugeFloat(cond.Args[0], !outcome, depth-1)
	case cond.Op == And && outcome, cond.Op == Or && !outcome:
		return impliesHugeFloat(cond.Args[0], outcome, depth-1) || impliesHugeFloat(cond.Args[1], outcome, depth-1)
	}
	return false
}

// sinkDepth bounds the expressions that a cold block computes again.
const sinkDepth = 4

// sinkIntoColdBlocks makes cold blocks recompute the values that they need, such as an index that was out of
// range. The usual path then need not keep those values, or even compute them as vectors.
func (f *Func) sinkIntoColdBlocks() {
	for _, b := range f.Blocks {
		if !b.IsCold || !f.spend(len(b.Values)+len(b.Phis)) {
			continue
		}
		s := sinker{builder: builder{f: f, block: b}, copies: map[*Value]*Value{}}
		values := b.Values
		b.Values = nil
		if len(b.Preds) == 1 && b.Call == nil {
			s.replacePhis()
		}
		for _, v := range values {
			for i, arg := range v.Args {
				v.Args[i] = s.recompute(arg, sinkDepth)
			}
			b.Values = append(b.Values, v)
		}
		if b.Cond != nil {
			b.Cond = s.recompute(b.Cond, sinkDepth)
		}
		for _, to := range b.Succs {
			for i := 0; to != nil && i < len(to.Phis); i++ {
				arg := &to.Phis[i].Args[slices.Index(to.Preds, b)]
				*arg = s.recompute(*arg, sinkDepth)
			}
		}
	}
}

type sinker struct {
	builder
	copies map[*Value]*Value
}

// replacePhis turns the phis of a loop's exit into values that the exit computes.
func (s *sinker) replacePhis() {
	phis := s.block.Phis
	s.block.Phis = nil
	for _, phi := range phis {
		phi.Op, phi.Args = Copy, []*Value{s.recompute(phi.Args[0], sinkDepth)}
		s.block.Values = append(s.block.Values, phi)
	}
}

// recompute returns a value equal to v that the cold block may use.
func (s *sinker) recompute(v *Value, depth int) *Value {
	if v.Block == nil || v.Block.IsCold {
		return v
	}
	if s.copies[v] == nil {
		s.copies[v] = s.copyOf(v, depth)
	}
	return s.copies[v]
}

func (s *sinker) copyOf(v *Value, depth int) *Value {
	switch {
	case depth > 0 && v.Op.hasScalarForm() && v.Op != Copy:
		again := &Value{Op: v.Op, Kind: v.Kind, Signed: v.Signed, Relation: v.Relation}
		for _, arg := range v.Args {
			again.Args = append(again.Args, s.recompute(arg, depth-1))
		}
		return s.append(again)
	case crossesLoopExit(v, s.block):
		phi := s.f.newValue(&Value{Op: Phi, Kind: v.Kind, Args: []*Value{v}, Block: s.block})
		s.block.Phis = append(s.block.Phis, phi)
		return phi
	}
	return v
}

func (b *Block) hasColdExit() bool {
	return slices.ContainsFunc(b.Succs, func(to *Block) bool { return to != nil && to.IsCold })
}
