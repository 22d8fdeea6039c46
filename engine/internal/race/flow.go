package race

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file executes the kernel symbolically for one thread, and records each of its accesses.

// path is a linked list of the conditions that hold at a point, the latest first.
type path struct {
	*condition
	before *path
	length int
}

func (p *path) size() int {
	if p == nil {
		return 0
	}
	return p.length
}

func (a *analysis) assume(c *condition) { a.path = &path{c, a.path, a.path.size() + 1} }

// common returns the conditions that two paths share.
func common(p, q *path) *path {
	for p != q {
		if p.size() > q.size() {
			p = p.before
		} else {
			q = q.before
		}
	}
	return p
}

// access is a load, a store or an atomic on memory that threads share, and that the kernel may write.
type access struct {
	*tree.Node
	address value
	stored  polynomial
	path    *path
	// known is filled by factsAt.
	known *facts
}

// statements executes a list symbolically, and reports whether control can reach its end.
func (a *analysis) statements(list []*tree.Node) (reachesEnd bool) {
	for _, n := range list {
		if !a.statement(n) {
			return false
		}
	}
	return true
}

func (a *analysis) statement(n *tree.Node) (reachesEnd bool) {
	switch {
	case n.Op.IsPure():
		a.values[n.ID] = a.compute(n, a.valueOf)
	case n.Op == tree.Var || n.Op == tree.Get:
		a.values[n.ID] = a.valueOf(n.Args[0])
	case n.Op == tree.Set:
		a.values[n.Args[0].ID] = a.valueOf(n.Args[1])
	case n.Op == tree.Load || n.Op == tree.Store || n.Op.IsAtomic():
		a.access(n)
	case n.Op == tree.MatrixLoad:
		// A tile load counts as a read of an unknown place in the array.
		a.accesses[n] = &access{Node: n, address: a.unknownAddressIn(n.Args[0]), path: a.path}
		a.values[n.ID] = a.unknownValue(n)
	case n.Op == tree.Check:
		a.assume(a.valueOf(n.Args[0]).condition)
	case n.Op == tree.If:
		return a.branch(n)
	case n.Op == tree.Block || n.Op == tree.CollectiveOp:
		return a.block(n)
	case n.Op == tree.Loop:
		a.executeLoop(n)
	case n.Op == tree.Break || n.Op == tree.Continue:
		a.exits[n.Target] = append(a.exits[n.Target], a.path)
	case n.Type != tree.Void:
		a.values[n.ID] = a.unknownValue(n)
	}
	return !n.IsTerminator()
}

func (a *analysis) access(n *tree.Node) {
	address := a.valueOf(n.Args[0])
	isWritten := func(p place) bool { return a.isWritten(p.root) }
	isShared := n.Args[0].Type != tree.Local && slices.ContainsFunc(address.places, isWritten)
	if isShared {
		a.accesses[n] = &access{Node: n, address: address, path: a.path}
		if n.Op == tree.Store {
			a.accesses[n].stored = a.valueOf(n.Args[1]).number
		}
	}
	switch {
	case n.Type == tree.Void:
	case a.forwarded[n] != nil:
		a.values[n.ID] = a.valueOf(a.forwarded[n])
	case n.Args[0].Type == tree.Global && !isShared && len(address.places) == 1 && n.Type.IsInteger():
		from := address.places[0]
		id, _ := a.function(tree.Load, n.Type, from.root.index<<8|uint64(from.root.op), from.offset)
		a.values[n.ID] = value{number: variable(id)}
	default:
		a.values[n.ID] = a.unknownValue(n)
	}
}

func (a *analysis) isWritten(r root) bool {
	switch {
	case r.op != tree.Argument:
		return r.op == tree.Address
	case a.kernel.Overlap == tree.Disjoint:
		return a.written[r.index]
	}
	return slices.Contains(a.written, true)
}

func (a *analysis) snapshot(variables []*tree.Node) []value {
	values := make([]value, len(variables))
	for i, v := range variables {
		values[i] = a.values[v.ID]
	}
	return values
}

func (a *analysis) restore(variables []*tree.Node, values []value) {
	for i, v := range variables {
		a.values[v.ID] = values[i]
	}
}

func (a *analysis) forget(variables []*tree.Node) {
	for _, v := range variables {
		a.values[v.ID] = a.unknownValue(v)
	}
}

func (a *analysis) branch(n *tree.Node) (reachesEnd bool) {
	test := a.valueOf(n.Args[0]).condition
	start := a.path
	variables, _ := assignedIn(n.Body, n.Tail)
	before := a.snapshot(variables)

	a.assume(test)
	bodyEnds := a.statements(n.Body)
	afterBody := a.snapshot(variables)
	bodyPath := a.path

	a.restore(variables, before)
	a.path = start
	a.assume(not(test))
	tailEnds := a.statements(n.Tail)

	switch {
	case bodyEnds && tailEnds:
		a.path = start
		for i, v := range variables {
			otherwise := a.values[v.ID].condition
			a.values[v.ID] = a.unknownValue(v)
			if v.Type == tree.Bool {
				a.values[v.ID].condition = shortCircuit(test, afterBody[i].condition, otherwise)
			}
		}
	case bodyEnds:
		a.restore(variables, afterBody)
		a.path = bodyPath
	}
	return bodyEnds || tailEnds
}

// shortCircuit recognises the branch of && or ||, which picks one of two bools.
func shortCircuit(test, then, otherwise *condition) *condition {
	switch {
	case otherwise == nil:
	case test == otherwise:
		return and(otherwise, then)
	case test.op == tree.Not && test.left == otherwise:
		return or(otherwise, then)
	}
	return &condition{}
}

func (a *analysis) block(n *tree.Node) (reachesEnd bool) {
	reachesEnd = a.statements(n.Body)
	exits := a.exits[n]
	if len(exits) == 0 {
		return reachesEnd
	}
	for _, exit := range exits {
		a.path = common(a.path, exit)
	}
	variables, _ := assignedIn(n.Body)
	a.forget(variables)
	return true
}

// executeLoop executes one arbitrary iteration of a loop, which stands for them all.
func (a *analysis) executeLoop(n *tree.Node) {
	variables, sets := assignedIn(n.Body, n.Tail)
	start := a.path
	initial := a.snapshot(variables)
	body := newLoopBody(n, sets)
	vary := func() {
		a.restore(variables, initial)
		a.restore(variables, a.onAnyIteration(body, variables))
	}

	a.loop = &loop{a.loop}
	a.loops[n] = a.loop
	vary()
	reachesTail := a.statements(n.Body)
	if body.continues {
		a.path = start
		inBody, _ := assignedIn(n.Body)
		a.forget(inBody)
	}
	if reachesTail || body.continues {
		a.statements(n.Tail)
	}
	a.loop = a.loop.outer
	a.path = start
	vary()
}
