package ssa

import "github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"

// Waiting says whether a loop seems to wait for other threads. It is a guess, which decides only how soon the
// other threads get to run.
type Waiting uint8

// The ways of waiting.
const (
	NotWaiting Waiting = iota // ordinary work
	// A loop that Contends polls one address among other work, as when it takes a lock.
	Contends
	// A loop that Spins only polls, as at a grid barrier.
	Spins
	// A loop that SpinsOnShared only polls shared memory, which only the block's other threads can change.
	SpinsOnShared
)

// findWaits sets Waiting for each loop that polls memory.
func (f *Func) findWaits() {
	polls := map[*Loop]bool{}
	works := map[*Loop]bool{}
	looksOutside := map[*Loop]bool{}
	// A thread that reads a flag only to end at once waits for nothing.
	endsThread := map[*Value]bool{}
	for _, b := range f.Blocks {
		if b.Cond == nil || b.Succs[0] != nil && b.Succs[1] != nil {
			continue
		}
		for v := b.Cond; v.Uses == 1 && v.Op != Phi && len(v.Args) > 0; v = v.Args[0] {
			endsThread[v] = true
		}
	}
	for _, b := range f.Blocks {
		if b.Loop == nil {
			continue
		}
		works[b.Loop.Parent] = true
		b.each(func(v *Value) {
			if v.Op <= Phi || v.Op == Fence || v.Op == SetLatch {
				return
			}
			in := &f.Program.Instrs[v.Instr]
			if in.OnBarrier { // a wait on an mbarrier gives way by itself, with a Pause
				works[b.Loop] = true
				return
			}
			counts := in.Op == isa.Atomic && in.Combine == isa.Add && !v.Args[1].isConst(0)
			readsOtherThreads := (in.Ordered || in.Op == isa.Atomic) && v.Uses > 0
			if readsOtherThreads && !counts && !endsThread[v] && b.Loop.isInvariant(v.Args[0], 6) {
				polls[b.Loop] = true
				looksOutside[b.Loop] = looksOutside[b.Loop] || v.slot != isa.SharedSlot
			}
			if (v.Op != Load || !in.Ordered) && in.Op != isa.Clock {
				works[b.Loop] = true
			}
		})
	}
	for loop := range polls {
		switch {
		case works[loop]:
			loop.Waiting = Contends
		case looksOutside[loop]:
			loop.Waiting = Spins
		default:
			loop.Waiting = SpinsOnShared
		}
	}
}

// isInvariant reports whether v is the same in every iteration of the loop.
func (l *Loop) isInvariant(v *Value, depth int) bool {
	if !l.Contains(v.Block) {
		return true
	}
	for _, arg := range v.Args {
		if v.Op >= Phi || depth == 0 || !l.isInvariant(arg, depth-1) {
			return false
		}
	}
	return true
}
