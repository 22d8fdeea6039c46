package isa

import "github.com/vyre-runtime/vyre/internal/ptx"

// CanZeroSubnormals reports whether the kernel uses fast math throughout. If so, it gives the same results
// on a processor that is set to read every subnormal operand as zero.
func (p *Program) CanZeroSubnormals() bool {
	flushes := false
	for i := range p.Instrs {
		in := &p.Instrs[i]
		if in.readsSubnormals() {
			return false
		}
		flushes = flushes || in.Op == Flush
	}
	return flushes
}

// readsSubnormals reports whether in is an instruction whose result may depend on a subnormal operand.
func (in *Instr) readsSubnormals() bool {
	// The engines compute on a float16 as a float32, in which it is never subnormal.
	hasSubnormals := func(t ptx.Type) bool { return t.IsFloat() && t != ptx.F16 }
	switch in.Op {
	case Add, Sub, Mul, Div, Min, Max, Compare, FMA, Sqrt, RoundToWhole:
		return hasSubnormals(in.Type) && !in.IgnoresSubnormals
	case Convert:
		return hasSubnormals(in.From) && !in.IgnoresSubnormals
	case Atomic: // an addition of float32 in global memory flushes
		return hasSubnormals(in.Type) && (in.Type != ptx.F32 || in.Space == ptx.Shared)
	}
	return false
}

// HasLoops reports whether any branch goes backwards, other than to an exit.
func (p *Program) HasLoops() bool {
	for i := range p.Instrs {
		if p.goesBack(i) {
			return true
		}
	}
	return false
}

func (p *Program) goesBack(instr int) bool {
	in := &p.Instrs[instr]
	return in.Op == Branch && int(in.Target) <= instr && p.Instrs[p.AfterJumps(int(in.Target))].Op != Exit
}

// AfterJumps returns the instruction that is reached from instr by following up to eight unconditional
// branches.
func (p *Program) AfterJumps(instr int) int {
	const hops = 8
	for range hops {
		if in := &p.Instrs[instr]; in.Op == Branch && in.Src[0] == NoReg {
			instr = int(in.Target)
		}
	}
	return instr
}

// ThreadsAreIndependent reports whether the kernel's threads share no memory of their block, and never
// wait for each other. They can be grouped in any way, and run in any order.
func (p *Program) ThreadsAreIndependent() bool {
	isRead := p.findReadRegisters()
	// loopStart is the earliest instruction that a branch from here on goes back to.
	loopStart := len(p.Instrs)
	for i := len(p.Instrs) - 1; i >= 0; i-- {
		in := &p.Instrs[i]
		if p.goesBack(i) {
			loopStart = min(loopStart, int(in.Target))
		}
		mayPoll := in.Op == Load && in.Ordered || in.Op == Atomic && !p.discardsResult(i, isRead)
		needsItsBlock := in.Op >= ActiveMask || in.Op == Pause || in.Op == Copy || in.Op == Print || in.Op == Assert
		if needsItsBlock || in.Space == ptx.Shared || mayPoll && loopStart <= i {
			return false
		}
	}
	return p.SharedBytes == 0 && !p.HasDynamicShared
}

func (p *Program) findReadRegisters() []bool {
	isRead := make([]bool, len(p.Regs))
	for i := range p.Instrs {
		for _, r := range p.Instrs[i].Src {
			isRead[r] = true
		}
	}
	return isRead
}

// discardsResult reports whether nothing reads the old value that an Atomic gives. The decoder puts that
// value in a temporary register, and the next instruction moves it to the register that the PTX names.
func (p *Program) discardsResult(atomic int, isRead []bool) bool {
	result := p.Instrs[atomic].Dst
	next := &p.Instrs[atomic+1]
	return result == NoReg || next.Op == Move && next.Src[0] == result && !isRead[next.Dst]
}
