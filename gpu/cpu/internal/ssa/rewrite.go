package ssa

import (
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
)

// What range analysis learns is applied to a copy of the program, which is then translated again.
// Translation folds constants and drops dead code by itself, so no pass has to edit the flow graph.

const (
	// maxRewrites bounds the rounds, each of which can unroll one more level of loops.
	maxRewrites = 4
	// Programs of more instructions are analysed only once.
	largestRewrittenProgram = 1 << 13
)

// translation is what an instruction of the program became.
type translation struct {
	// value is the instruction's result, or the condition under which a branch is taken.
	value *Value
	block *Block
}

// analyse translates the program, and rewrites it for as long as that simplifies it.
func (f *Func) analyse() {
	for round := 0; ; round++ {
		f.reset()
		var ranges *rangeAnalysis
		for _, pass := range []func(){f.construct, f.prune, f.resolvePointers, func() { ranges = f.findRanges() }} {
			pass()
			if !f.spend(0) {
				return
			}
		}
		if round == maxRewrites || len(f.Program.Instrs) > largestRewrittenProgram {
			return
		}
		rewritten := *f.Program
		rewritten.Instrs, rewritten.Regs = slices.Clone(f.Program.Instrs), slices.Clone(f.Program.Regs)
		folded := ranges.foldInstructions(&rewritten)
		unrolled := ranges.unrollLoops(&rewritten, round == 0)
		if !folded && !unrolled {
			return
		}
		f.Program = &rewritten
	}
}

// foldInstructions replaces the instructions and the branches that have one outcome in all threads.
func (r *rangeAnalysis) foldInstructions(p *isa.Program) (changed bool) {
	for i, t := range r.f.translations {
		if t.value == nil || !r.isReached[t.block.Index] {
			continue
		}
		in := &p.Instrs[i]
		outcome := r.rangeOf(t.value, nil, r.assumed[t.block.Index], deep)
		switch {
		case outcome.Lo != outcome.Hi:
		case in.Op == isa.Branch:
			if outcome.Lo == 0 {
				// A loop that never goes round is still a loop, until its branch is gone.
				changed = changed || int(in.Target) <= i
				in.Target = int32(i + 1)
			}
			in.Src[0] = isa.NoReg
			changed = changed || t.value.Op != Const
		case in.Op.IsPure() && t.value.Op != Const && t.value.Kind != Long && t.value.Uses > 0:
			// A long may be a pointer, of which the range describes only the offset.
			width := p.Regs[in.Dst].Width
			p.Regs = append(p.Regs, isa.Register{Source: isa.Constant, Width: width, Value: uint64(outcome.Lo) & arith.Mask(isa.Unsigned(int(width)))})
			*in = isa.Instr{Op: isa.Move, Type: isa.Unsigned(int(width)), Dst: in.Dst, Src: [4]isa.Reg{isa.Reg(len(p.Regs) - 1)}, Line: in.Line}
			in.Eval = isa.Semantics(in)
			changed = true
		}
	}
	return changed
}
