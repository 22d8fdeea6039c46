package race

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file finds the pairs of accesses that no barrier separates.

// pending is an access that some thread can have made since the last barrier.
type pending struct {
	*access
	// loop is the innermost loop that has not begun another iteration since the access.
	loop *loop
}

// phases pairs up the accesses of one scope. A phase is the code between two barriers.
type phases struct {
	*analysis
	scope scope
	// holdsBarrier marks the barriers, and the nodes that they are nested in.
	holdsBarrier map[*tree.Node]bool
	pending      []pending
	// jumped holds the accesses that were pending at the jumps to each target.
	jumped map[jump][]pending
	// lockstep is the innermost loop in which the threads wait for each other.
	lockstep *loop
	proved   map[pair]bool
	failed   bool
}

type jump struct {
	op     tree.Op
	target *tree.Node
}

func (a *analysis) isFreeIn(s scope) bool {
	p := &phases{analysis: a, scope: s, holdsBarrier: map[*tree.Node]bool{}, jumped: map[jump][]pending{}, proved: map[pair]bool{}}
	p.markBarriers(a.kernel.Body)
	for n := range p.holdsBarrier {
		// A barrier that only some threads reach can pair up with any other barrier, so no barrier can be relied on.
		if a.varies[s][n.ID] {
			clear(p.holdsBarrier)
		}
	}
	p.list(a.kernel.Body)
	return !p.failed && a.steps < maxSteps
}

func (p *phases) markBarriers(list []*tree.Node) (found bool) {
	for _, n := range list {
		inBody := p.markBarriers(n.Body)
		inTail := p.markBarriers(n.Tail)
		isBarrier := n.Op == tree.GridBarrier || (n.Op == tree.Barrier && p.scope == sameBlock)
		if isBarrier || inBody || inTail {
			p.holdsBarrier[n] = true
			found = true
		}
	}
	return found
}

func (p *phases) list(list []*tree.Node) {
	for _, n := range list {
		if p.failed {
			return
		}
		switch {
		case !p.holdsBarrier[n]:
			p.unordered(n)
		case n.Op == tree.If:
			before := slices.Clone(p.pending)
			p.list(n.Body)
			before, p.pending = p.pending, before
			p.list(n.Tail)
			p.join(before)
		case n.Op == tree.Block:
			p.list(n.Body)
			p.joinJumps(tree.Break, n)
		case n.Op == tree.Loop:
			p.pairLoop(n)
		default: // a barrier
			p.pending = nil
		}
	}
}

// unordered handles code without a barrier, in which any access can be concurrent with any other.
func (p *phases) unordered(code *tree.Node) {
	var jumps []jump
	for n := range tree.Walk([]*tree.Node{code}) {
		if p.accesses[n] != nil && (p.scope == sameBlock || n.Args[0].Type == tree.Global) {
			p.pairWithPending(p.accesses[n])
		}
		if p.holdsBarrier[n.Target] {
			jumps = append(jumps, jump{n.Op, n.Target})
		}
	}
	for _, j := range jumps {
		p.jumped[j] = append(p.jumped[j], p.pending...)
		p.spend(len(p.pending))
	}
}

// pairLoop goes through a loop twice, so that the accesses at the end of one iteration are paired with those at the
// start of the next.
func (p *phases) pairLoop(n *tree.Node) {
	outer := p.lockstep
	p.lockstep = p.loops[n]
	endIteration := func() {
		for i := range p.pending {
			if p.pending[i].loop == p.lockstep {
				p.pending[i].loop = outer
			}
		}
	}
	for range 2 {
		p.spend(1 + len(n.Body) + len(n.Tail))
		p.list(n.Body)
		p.joinJumps(tree.Continue, n)
		p.list(n.Tail)
		endIteration()
	}
	p.joinJumps(tree.Break, n)
	endIteration()
	p.lockstep = outer
}

func (p *phases) joinJumps(op tree.Op, target *tree.Node) {
	p.join(p.jumped[jump{op, target}])
	delete(p.jumped, jump{op, target})
}

func (p *phases) join(others []pending) {
	p.spend(len(others))
	for _, other := range others {
		if !p.failed && !slices.Contains(p.pending, other) {
			p.pending = append(p.pending, other)
		}
	}
}

func (p *phases) spend(steps int) {
	p.steps += steps
	p.failed = p.failed || p.steps >= maxSteps
}

// pairWithPending proves that an access races neither with itself in another thread, nor with any pending access.
func (p *phases) pairWithPending(later *access) {
	p.join([]pending{{later, p.lockstep}})
	p.spend(len(p.pending) / 16)
	for _, earlier := range p.pending {
		if p.failed {
			return
		}
		if !conflict(earlier.Op, later.Op) || earlier.Args[0].Type != later.Args[0].Type {
			continue
		}
		both := pair{earlier.access, later, p.scope, earlier.loop}
		if !p.proved[both] {
			p.proved[both] = true
			p.failed = !p.cannotRace(both)
			p.spend(1)
		}
	}
}

func conflict(x, y tree.Op) bool {
	return (x.WritesMemory() || y.WritesMemory()) && (!x.IsAtomic() || !y.IsAtomic())
}
