package lower

import (
	"slices"
	"strconv"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// A thread that traps can leave others waiting for a lock or a flag, or with values that it never finished. So a
// loop whose end depends on other threads polls the status, and ends its thread once the launch has failed.
//
// A loop that communicates, by an atomic, a barrier or a warp operation, polls once in many iterations. Any other
// loop, such as a search in shared memory, works on data that was complete before it began. A trap that spoiled that
// data was recorded before the barrier or the warp operation that let this thread go on. So one poll, on entry, is
// enough.

// pollPeriod is the number of iterations between a loop's polls. It is a power of two.
const pollPeriod = 64

// polling says when a loop looks for a trap in another thread.
type polling uint8

const (
	neverPolls polling = iota
	pollsOnEntry
	pollsPeriodically
)

// loopStart places the label that each iteration of a loop starts at, with the loop's polls.
func (l *lowering) loopStart(loop *tree.Node) *label {
	switch l.info(loop).polls {
	case pollsOnEntry:
		l.poll()
	case pollsPeriodically:
		var skipped label
		iterations := l.inRegister(tree.U32, "0")
		start := l.placeNewLabel()
		l.emit("add.u32", iterations, iterations, "1")
		phase := l.compute(tree.U32, "and.b32", iterations, strconv.Itoa(pollPeriod-1))
		l.jumpIf(l.compute(tree.Bool, "setp.ne.u32", phase, "0"), &skipped)
		l.poll()
		l.place(&skipped)
		return start
	}
	return l.placeNewLabel()
}

func (l *lowering) poll() {
	trap := l.compute(tree.U32, "ld.relaxed.gpu.global.u32", l.statusField(l.status(), trapAt))
	l.jumpIf(l.compute(tree.Bool, "setp.ne.u32", trap, "0"), &l.end)
}

func (p *plan) findPolls() {
	canTrap := slices.ContainsFunc(p.order, func(n *tree.Node) bool { return n.Op == tree.Check })
	if !canTrap || !slices.ContainsFunc(p.order, p.communicates) {
		return
	}
	communicates := map[*tree.Node]bool{}
	for _, n := range p.order {
		if p.communicates(n) || p.loadsSameAddress(n) {
			for loop := p.info(n).loop; loop != nil; loop = p.info(loop).loop {
				communicates[loop] = true
			}
		}
	}
	for loop := range p.loopsAffectedByOtherThreads() {
		if communicates[loop] {
			p.info(loop).polls = pollsPeriodically
			continue
		}
		for p.info(loop).loop != nil && !communicates[p.info(loop).loop] {
			loop = p.info(loop).loop
		}
		p.info(loop).polls = pollsOnEntry
	}
}

// communicates reports whether a thread can learn of another's progress at n, without a race.
func (p *plan) communicates(n *tree.Node) bool {
	return waitsForOtherThreads(n) || n.Op == tree.CollectiveOp || n.Op.IsAtomic() && p.ordering.used[n.ID]
}

// loadsSameAddress reports whether n loads from the same writable address in each iteration of its loop, as a
// loop does that spins on a flag without atomics.
func (p *plan) loadsSameAddress(n *tree.Node) bool {
	loop := p.info(n).loop
	if n.Op != tree.Load || loop == nil || n.Args[0].Type == tree.Local || !p.readsFromOtherThreads(n) {
		return false
	}
	base, _ := n.Args[0].Displacement()
	return base.Op.IsLeaf() || p.info(base).first < p.info(loop).first
}

// loopsAffectedByOtherThreads returns the loops whose end depends on other threads.
func (p *plan) loopsAffectedByOtherThreads() map[*tree.Node]bool {
	affected := p.affectedByOtherThreads()
	hasAffectedExit := map[*tree.Node]bool{}
	loops := map[*tree.Node]bool{}
	for _, n := range p.order {
		if n.Op != tree.Break && n.Op != tree.Return {
			continue
		}
		isAffected := false
		for outer := p.info(n).parent; outer != nil; outer = p.info(outer).parent {
			// If an early exit depends on other threads, so does every later exit from the same branch, block
			// or loop.
			isAffected = isAffected || hasAffectedExit[outer] || (outer.Op == tree.If && affected[outer.Args[0].ID])
			hasAffectedExit[outer] = isAffected
			if isAffected && outer.Op == tree.Loop {
				loops[outer] = true
			}
			if outer == n.Target {
				break
			}
		}
	}
	return loops
}
