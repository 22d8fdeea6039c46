package engine

import (
	"slices"
	"sync"

	"github.com/vyre-runtime/vyre/engine/internal/race"
	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// Repeatable reports whether the same inputs are known to give the same bits, whatever the order of the
// threads. The compiler has to prove that the kernel has no data race, and that the order of its atomics cannot
// affect results. It is always false for external PTX, and for a program that uses the approximations of
// [Program.FastMath].
//
// The answer assumes the kind of launch that the kernel is written for: one that has size 1 along every axis
// that the kernel never reads, and whole warps if its block is one-dimensional. [Program.RepeatableIn] answers
// for one launch, of any shape.
func (p *Program) Repeatable() bool {
	if p.fused != nil {
		return !slices.ContainsFunc(p.fused.members, func(member *Program) bool { return !member.Repeatable() })
	}
	return p.repeatability != nil && p.repeatability.asIntended().repeatable
}

// RepeatableIn is [Program.Repeatable] for a launch with the given grid and block. Either method can return
// true when the other does not. RepeatableIn allocates nothing once it has seen the block.
//
// It is false for a megakernel, whose items have shapes of their own. Call it on their kernels instead.
func (p *Program) RepeatableIn(grid, block [3]int) bool {
	if p.repeatability == nil {
		return false
	}
	intended := p.repeatability.asIntended()
	if intended.repeatable && intended.launches.Includes(grid, block) {
		return true
	}
	if !intended.orderIndependent || checkLaunchBlock(block) != nil {
		return false
	}
	launch := race.Launch{Block: block}
	for axis, blocks := range grid {
		if blocks == 1 {
			launch.Grid[axis] = 1
		}
	}
	return p.repeatability.holdsIn(launch)
}

// maxVerdicts bounds the shapes for which a program tries a proof.
const maxVerdicts = 64

// repeatability caches the proofs that one kernel is repeatable.
type repeatability struct {
	kernel *tree.Kernel
	// asIntended returns the verdict for the launches that the kernel is written for: see [race.Intended].
	asIntended func() verdict

	mu       sync.Mutex
	byLaunch map[race.Launch]bool
}

// verdict says whether a kernel is repeatable in a set of launches.
type verdict struct {
	launches   race.Launch
	repeatable bool
	// orderIndependent means that nothing but a data race could make results differ.
	orderIndependent bool
}

func newRepeatability(k *tree.Kernel) *repeatability {
	return &repeatability{kernel: k, asIntended: sync.OnceValue(func() verdict {
		if tree.Verify(k) != nil || !k.IsOrderIndependent() {
			return verdict{}
		}
		launches := race.Intended(k)
		return verdict{launches: launches, repeatable: race.Free(k, launches), orderIndependent: true}
	})}
}

// holdsIn reports whether the kernel is free of races in a launch. Once maxVerdicts launches have been tried,
// it returns false for any new one.
func (r *repeatability) holdsIn(launch race.Launch) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	holds, known := r.byLaunch[launch]
	if known || len(r.byLaunch) == maxVerdicts {
		return holds
	}
	if r.byLaunch == nil {
		r.byLaunch = map[race.Launch]bool{}
	}
	r.byLaunch[launch] = race.Free(r.kernel, launch)
	return r.byLaunch[launch]
}
