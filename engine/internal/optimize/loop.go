package optimize

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// loop is what analyseLoop finds out about a loop of the input.
type loop struct {
	*tree.Node
	inside map[*tree.Node]bool
	// variables lists the outer variables that the loop assigns to, and sets holds those assignments.
	variables []*tree.Node
	sets      map[*tree.Node][]*tree.Node
	// firstContinue is the index in Body of the first node that holds a Continue.
	firstContinue int
	// These are set if the loop starts by testing its variables. head computes the test, exitCondition is true when
	// the loop ends, and rest is the remainder of the Body.
	head, rest    []*tree.Node
	exitCondition *tree.Node
	// isSimple means that the loop has no other exit, no inner control flow, and no atomic or barrier.
	isSimple     bool
	hasInnerLoop bool
	// synchronises means that the loop has a barrier or a warp operation.
	synchronises bool
	// hasBarrier means that the loop has a barrier for the block or the grid.
	hasBarrier bool
	// counted is set once the loop has been given a fast version.
	counted bool
}

// maxHead bounds the operations of a test that is repeated before a loop.
const maxHead = 24

func operations(list []*tree.Node) (count int) {
	for _, n := range list {
		if n.Op.IsPure() {
			count++
		}
	}
	return count
}

func (s *simplifier) analyseLoop(n *tree.Node) *loop {
	l := &loop{Node: n, inside: map[*tree.Node]bool{}, sets: map[*tree.Node][]*tree.Node{}, firstContinue: len(n.Body), isSimple: true}
	test := slices.IndexFunc(n.Body, func(m *tree.Node) bool { return !m.Op.IsPure() && m.Op != tree.Get })
	if test >= 0 && len(n.Tail) == 0 && operations(n.Body[:test]) <= maxHead {
		m := n.Body[test]
		guardsOneNode := m.Op == tree.If && len(m.Body) == 1 && len(m.Tail) == 0
		if guardsOneNode && m.Body[0].Op == tree.Break && m.Body[0].Target == n {
			l.head = n.Body[:test]
			l.exitCondition = m.Args[0]
			l.rest = n.Body[test+1:]
		}
	}
	all := slices.Concat(n.Body, n.Tail)
	for i := range all {
		for m := range tree.Walk(all[i : i+1]) {
			s.steps++
			l.inside[m] = true
			l.hasInnerLoop = l.hasInnerLoop || m.Op == tree.Loop
			l.hasBarrier = l.hasBarrier || m.Op >= tree.Barrier
			l.synchronises = l.synchronises || l.hasBarrier || m.Op.IsWarp()
			switch {
			case m.Op == tree.Set && !l.inside[m.Args[0]]:
				if l.sets[m.Args[0]] == nil {
					l.variables = append(l.variables, m.Args[0])
				}
				l.sets[m.Args[0]] = append(l.sets[m.Args[0]], m)
			case m.Op == tree.Continue && m.Target == n:
				l.firstContinue = min(l.firstContinue, i)
			case m.Op > tree.Store && m.Op != tree.Check && i != test:
				l.isSimple = false
			}
		}
	}
	return l
}

// copyIteration copies the loop's Body and Tail once. A Continue becomes a Break.
func (s *simplifier) copyIteration(l *loop, leave *exit) (reachesEnd bool) {
	s.exits[l.Node] = leave
	return s.copyList(l.Body[:l.firstContinue]) && s.block(func(next *exit) bool {
		leave.next = next
		return s.copyList(l.Body[l.firstContinue:])
	}) && s.copyList(l.Tail)
}

func (s *simplifier) loop(n *tree.Node) (reachesEnd bool) {
	l := s.analyseLoop(n)
	switch {
	case s.final && l.exitCondition != nil && s.canBeFast(l):
		return s.versionLoop(l)
	case s.final && l.exitCondition != nil:
		return s.unrollInPart(l) && s.rotate(l, 1, 0, func() *tree.Node { return s.value(l.exitCondition) })
	case s.unroll:
		if iterations, worthwhile := s.planUnrolling(l); worthwhile {
			return s.unrollInFull(l, iterations)
		}
	}
	return s.emitLoop(l, func(leave *exit) { s.copyIteration(l, leave) })
}

// emitLoop emits a Loop around a body.
func (s *simplifier) emitLoop(l *loop, body func(leave *exit)) (reachesEnd bool) {
	leave := &exit{target: s.emit(tree.Loop, tree.Void, 0)}
	assigned := len(s.assignments)
	guessed := s.guessMonotonic(l)
	if l.counted {
		leave.target.Imm = KeepRolled
	}
	leave.target.Body = s.nested(func() {
		s.invalidateLoadsFor(l)
		for _, variable := range l.variables {
			s.reload(s.mapped[variable.ID], s.lifetimeRange(variable))
		}
		body(leave)
	})
	s.reloadAssigned(assigned)
	for _, variable := range guessed {
		s.monotonic[variable] = s.monotonic[variable][:len(s.monotonic[variable])-1]
	}
	return leave.breaks > 0
}

// lifetimeRange bounds the values of one of the input's variables.
func (s *simplifier) lifetimeRange(variable *tree.Node) valueRange {
	if s.final && s.forGPU() {
		return s.ranges[variable.ID]
	}
	return fullRange
}

// invalidateLoadsFor forgets the loaded values that a loop may change. For a loop that is not counted, it
// forgets them all. Such a loop may be spinning on a flag, which is a data race, but is better left working.
func (s *simplifier) invalidateLoadsFor(l *loop) {
	if !l.counted {
		s.invalidateLoads()
		return
	}
	for space := range changedSpaces(l.Node) {
		s.epochs[space]++
	}
}

// rotate moves a loop's test to its end, with a copy before the loop, so that an iteration takes one branch. It
// runs the given number of iterations between tests, so done must be true unless at least that many are left.
// zeros is how many low bits of the counter are always zero.
func (s *simplifier) rotate(l *loop, iterations int, zeros uint64, done func() *tree.Node) (reachesEnd bool) {
	test := func(e *exit) bool { return s.copyList(l.head) && s.emitBreakIf(done(), e) }
	return s.block(func(skip *exit) bool {
		return test(skip) && s.emitLoop(l, func(leave *exit) {
			if zeros > 0 {
				s.stripConversions(s.current.get(s.mapped[l.counter().Args[0].ID])).Imm = zeros
			}
			s.exits[l.Node] = leave
			for range iterations {
				s.copyList(l.head)
				s.assume(s.value(l.exitCondition), false)
				if !s.copyList(l.rest) {
					return
				}
			}
			test(leave)
		})
	})
}
