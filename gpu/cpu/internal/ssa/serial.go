package ssa

import "slices"

// A loop that chases indices from memory, and that each thread leaves in a turn
// of its own, wastes most lanes and gathers for the rest. It is faster run to
// its end by one thread after another, in scalar code.
const (
	longestSerialLoop = 400
	// opsPerGather is how much arithmetic a vector repays a gather with.
	opsPerGather = 30
)

// traceLoads marks the values that come from what each thread loaded for itself.
func (f *Func) traceLoads() {
	for changed := true; changed && f.spend(f.Values/8); {
		changed = false
		for _, b := range f.Blocks {
			b.each(func(v *Value) {
				if v.loaded || v.Shape.Class != Varying {
					return
				}
				v.loaded = v.Op == Atomic || v.Op == Load && !v.Args[0].Shape.flat() ||
					slices.ContainsFunc(v.Args, func(arg *Value) bool { return arg.loaded })
				changed = changed || v.loaded
			})
		}
	}
}

func (f *Func) findSerialLoops() {
	for _, b := range f.Blocks {
		if b.isHeader() && f.isBetterSerial(b.Loop) {
			b.Loop.Serial = true
		}
	}
}

func (f *Func) isBetterSerial(l *Loop) bool {
	ops, gathers, parts, possible := 0, 0, false, f.Blocks[l.First].Loop == f.Blocks[l.Last].Loop
	for _, b := range f.Blocks[l.First : l.Last+1] {
		if b.Loop != l || b.Call != nil || ops > longestSerialLoop {
			return false
		}
		b.each(func(v *Value) {
			if ops++; v.IsAccess() && v.Args[0].loaded {
				gathers++
			}
			possible = possible && v.hasSerialForm()
		})
		// An exit that ends the thread, or its kernel, is seldom taken.
		leaves := slices.ContainsFunc(b.Succs, func(to *Block) bool { return to != nil && !l.Contains(to) })
		parts = parts || b.Cond != nil && b.Cond.loaded && (leaves || b.Index == l.Last || b.Index == l.First)
	}
	return possible && parts && ops <= min(opsPerGather*gathers, longestSerialLoop)
}

func (v *Value) hasSerialForm() bool {
	switch v.Op {
	case FromHalf, ToHalf:
		return false
	case FRound:
		return true
	}
	return !v.IsFloat() || v.Aux == 0
}

func (b *Block) isSerial() bool { return b != nil && b.Loop != nil && b.Loop.Serial }
