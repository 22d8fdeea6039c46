package ssa

import "slices"

// hoistInvariants moves to the block before a loop whatever is the same in all its iterations.
func (f *Func) hoistInvariants() {
	// Inner loops go first, so that a value can climb out of several.
	for _, header := range slices.Backward(f.Blocks) {
		if !header.isHeader() || !f.spend(header.Loop.Last-header.Index) {
			continue
		}
		loop, before := header.Loop, header.Preds[0]
		body := f.Blocks[loop.First : loop.Last+1]
		// A load can move only if every thread would have made it anyway, and would have read the same.
		movesLoads := before.Cond == nil && hasCounter(header) && !slices.ContainsFunc(body, f.mayChangeMemory)
		isInside := func(v *Value) bool { return loop.Contains(v.Block) }
		for _, b := range body {
			if b.Loop != loop {
				continue
			}
			for _, v := range b.Values {
				isMovableLoad := movesLoads && b == header && v.Op == Load && !v.Is128Bit() && !v.Args[0].Variation.flat()
				if (v.isMovable() || isMovableLoad) && !slices.ContainsFunc(v.Args, isInside) && v != b.Cond {
					v.Block = before
					before.Values = append(before.Values, v)
				}
			}
			b.Values = slices.DeleteFunc(b.Values, func(v *Value) bool { return v.Block != b })
		}
	}
}

// isMovable reports whether v is a pure operation that reads nothing but its own lanes of its arguments.
func (v *Value) isMovable() bool {
	return v.Op < Phi && v.Op != Copy && v.Op != Spread && v.Op != GetLatch && v.Op != GetRows && v.Op != Permute
}

// hasCounter reports whether a loop adds to some phi. A loop with no counter may be waiting for another
// thread's store.
func hasCounter(header *Block) bool {
	return slices.ContainsFunc(header.Phis, func(phi *Value) bool { return phi.Args[len(phi.Args)-1].Op == Add })
}

// mayChangeMemory reports whether a load after b may read something different from the same load before b.
func (f *Func) mayChangeMemory(b *Block) bool {
	return b.Call != nil || slices.ContainsFunc(b.Values, func(v *Value) bool {
		return v.Op > Load || v.Op == Load && f.Program.Instrs[v.Instr].Ordered
	})
}
