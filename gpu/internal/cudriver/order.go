package cudriver

import "slices"

// orderSteps adds to what each step of a graph waits for, and decides which steps need a guard.
//
// A step that traps marks the status records of all later steps, even those that do not depend
// on it and may be running at that moment. So a marked step may be skipped only in part.
//
// That does no harm to a chained Go kernel. It checks its bounds, so it is safe to stop half-way or to read
// half-written input, and only the earliest trap is reported. It is not safe for any other kernel, nor for
// one whose threads wait for each other. Those kernels wait for every earlier step that can trap.
//
// A cooperative step needs the whole GPU, so it overlaps with no other step.
func orderSteps(steps []step) {
	var (
		// Once the steps in trapFence have ended, so has every step so far that can trap.
		trapFence []int
		// recent holds the last cooperative step, and the steps since then.
		recent      []int
		cooperative = -1
	)
	for i := range steps {
		s := &steps[i]
		inputMayBeIncomplete := slices.ContainsFunc(s.After, func(earlier int) bool { return steps[earlier].mayBeIncomplete })
		s.variant.guarded = inputMayBeIncomplete && !s.source.chained
		maySkip := len(trapFence) > 0 && (s.source.chained || s.variant.guarded)
		s.mayBeIncomplete = s.CanTrap || maySkip

		if maySkip && (!s.source.chained || s.source.mayWait) {
			s.After = append(s.After, trapFence...)
			trapFence = append(trapFence[:0], i)
		} else if s.CanTrap {
			trapFence = append(trapFence, i)
		}
		if s.Cooperative {
			s.After = append(s.After, recent...)
			recent = recent[:0]
			cooperative = i
		} else if cooperative >= 0 {
			s.After = append(s.After, cooperative)
		}
		recent = append(recent, i)

		slices.Sort(s.After)
		s.After = slices.Compact(s.After)
	}
}
