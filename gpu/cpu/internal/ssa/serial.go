package ssa

import "slices"

// Serial is a range of basic blocks that is compiled to scalar code, which the threads run one after another.
// It is entered at its first block. All its values are Varying.
//
// That is faster for a loop that follows a list of indices, and that threads leave in different iterations. A
// vector would waste most of its lanes, and need a gather for the rest.
type Serial struct{ First, Last int }

// Contains reports whether b is one of the blocks.
func (s *Serial) Contains(b *Block) bool { return b != nil && b.Serial == s }

const (
	longestSerial = 400
	// A loop with more than opsPerGather operations for each gather is faster in vectors.
	opsPerGather = 30
	// longestLink bounds the code that joins two loops in one Serial.
	longestLink = 80
)

// traceLoads sets Value.loaded.
func (f *Func) traceLoads() {
	for changed := true; changed && f.spend(f.Values/8); {
		changed = false
		for _, b := range f.Blocks {
			b.each(func(v *Value) {
				if v.loaded || v.Variation.Class != Varying {
					return
				}
				v.loaded = v.Op == Atomic || v.Op == Load && !v.Args[0].Variation.flat() ||
					slices.ContainsFunc(v.Args, func(arg *Value) bool { return arg.loaded })
				changed = changed || v.loaded
			})
		}
	}
}

func (f *Func) findSerialLoops() {
	var last *Serial
	for _, b := range f.Blocks {
		if !b.isHeader() || !f.isBetterSerial(b.Loop) {
			continue
		}
		if last == nil || !f.link(last, b.Loop) {
			last = &Serial{b.Loop.First, b.Loop.Last}
		}
		for _, member := range f.Blocks[last.First : last.Last+1] {
			member.Serial = last
		}
	}
	for _, b := range f.Blocks {
		if b.isSerial() && b.Index == b.Serial.First && len(b.Preds) == 1 {
			f.hoistFromSerial(b.Serial, b.Preds[0])
		}
	}
}

// hoistFromSerial moves into the vector code before a Serial the arithmetic on words that does not depend on
// the serial code, such as the number of iterations. Otherwise each thread's first branches would wait for
// that arithmetic.
func (f *Func) hoistFromSerial(s *Serial, before *Block) {
	if before.isSerial() || before.Loop != f.Blocks[s.First].Loop {
		return
	}
	isInside := func(v *Value) bool { return s.Contains(v.Block) }
	for _, b := range f.Blocks[s.First : s.Last+1] {
		for _, v := range b.Values {
			isCheap := v.Kind == Word && v.Op >= Add && v.Op <= Shr && v.Op != Div
			if b.Loop == before.Loop && isCheap && !slices.ContainsFunc(v.Args, isInside) {
				v.Block = before
				before.Values = append(before.Values, v)
			}
		}
		b.Values = slices.DeleteFunc(b.Values, func(v *Value) bool { return v.Block != b })
	}
}

func (f *Func) isBetterSerial(l *Loop) bool {
	ops, gathers, diverges := 0, 0, false
	for _, b := range f.Blocks[l.First : l.Last+1] {
		if b.Loop != l || !b.hasSerialForm() || ops > longestSerial {
			return false
		}
		b.each(func(v *Value) {
			ops++
			if v.IsAccess() && v.Args[0].loaded {
				gathers++
			}
		})
		// An exit that ends the thread is seldom taken.
		leaves := slices.ContainsFunc(b.Succs, func(to *Block) bool { return to != nil && !l.Contains(to) })
		diverges = diverges || b.Cond != nil && b.Cond.loaded && !b.hasColdExit() && (leaves || b.Index == l.Last || b.Index == l.First)
	}
	return diverges && ops <= min(opsPerGather*gathers, longestSerial) && !f.chasesPointers(l)
}

// chasesPointers reports whether an iteration of a loop loads from an address that the previous iteration
// loaded. Serial code would wait for each such load in turn, where a vector overlaps many.
func (f *Func) chasesPointers(l *Loop) (found bool) {
	const loadedNow, loadedBefore = 1, 2
	from := map[*Value]int{}
	for iteration := range 2 {
		for _, b := range f.Blocks[l.First : l.Last+1] {
			b.each(func(v *Value) {
				for _, arg := range v.Args {
					from[v] |= from[arg]
				}
				if v.Op == Phi && b.Index == l.First && iteration == 1 && from[v] != 0 {
					from[v] = loadedBefore
				}
				if v.Op == Load {
					found = found || from[v]&loadedBefore != 0
					from[v] |= loadedNow
				}
			})
		}
	}
	return found
}

// link extends s over the next loop if little lies between, as when a compiler
// has unrolled one loop into two. A thread then reads its data once.
func (f *Func) link(s *Serial, next *Loop) bool {
	first, added, total := s.First, 0, 0
	for i := next.Last; i >= first; i-- {
		b := f.Blocks[i]
		total += 1 + len(b.Values)
		if total > longestSerial {
			return false
		}
		if b.Loop != next && !s.Contains(b) {
			added += 1 + len(b.Values)
			if added > longestLink || b.Loop != next.Parent || b.isHeader() || b.isSerial() || !b.hasSerialForm() {
				return false
			}
		}
		for _, from := range b.Preds {
			if i > first {
				first = min(first, from.Index)
			}
		}
	}
	if f.Blocks[s.Last].Loop.Parent != next.Parent {
		return false
	}
	s.First, s.Last = first, next.Last
	return true
}

func (b *Block) hasSerialForm() bool {
	return b.Call == nil && !slices.ContainsFunc(b.Values, func(v *Value) bool {
		switch v.Op {
		case GetLatch, SetLatch, GetRows, Permute, FromHalf, ToHalf:
			return true
		}
		return v.Is128Bit() || v.IsFloat() && v.Op != FRound && v.Aux != 0
	})
}

func (b *Block) isSerial() bool { return b != nil && b.Serial != nil }
