package race

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// loopBody is a loop, with the assignments that it makes to variables.
type loopBody struct {
	*tree.Node
	inside    map[*tree.Node]bool
	sets      map[*tree.Node][]*tree.Node
	continues bool
}

func newLoopBody(loop *tree.Node, sets map[*tree.Node][]*tree.Node) *loopBody {
	body := &loopBody{Node: loop, inside: map[*tree.Node]bool{}, sets: sets}
	for n := range tree.Walk([]*tree.Node{loop}) {
		body.inside[n] = true
		body.continues = body.continues || (n.Op == tree.Continue && n.Target == loop)
	}
	return body
}

// onAnyIteration returns the values of a loop's variables after any number of iterations.
func (a *analysis) onAnyIteration(body *loopBody, variables []*tree.Node) []value {
	values := make([]value, len(variables))
	choices := map[*tree.Node]symbolID{}
	for i, v := range variables {
		own := a.values[v.ID]
		if counter, ok := a.counter(body, v); ok {
			values[i] = value{number: counter}
			continue
		}
		other := body.swappedWith(v)
		if other == nil || len(own.places) != 1 || len(a.values[other.ID].places) != 1 {
			values[i] = a.unknownValue(v)
			continue
		}
		choices[v] = choices[other]
		if choices[v] == 0 {
			choices[v] = a.unknown(v)
		}
		values[i] = value{places: slices.Concat(own.places, a.values[other.ID].places), choice: choices[v]}
	}
	return values
}

// counter returns start + iterations*step, for a variable whose one assignment adds a step to it.
func (a *analysis) counter(body *loopBody, v *tree.Node) (counter polynomial, ok bool) {
	if len(body.sets[v]) != 1 || body.inside[v] || !v.Type.IsInteger() || v.Type.Size() < 4 {
		return nil, false
	}
	next := body.sets[v][0].Args[1]
	isStep := next.Op == tree.Add || (next.Op == tree.Sub && v.Type.IsSigned())
	if !isStep || !body.reads(next.Args[0], v) {
		return nil, false
	}
	step, ok := a.invariant(body, next.Args[1], tree.MaxNesting/8)
	if !ok {
		return nil, false
	}
	if next.Op == tree.Sub {
		step.number = step.number.negated()
	}
	iterations := a.unknown(v)
	a.symbol(iterations).natural = true
	moved, ok := a.asStride(step.number, variable(iterations)).times(variable(iterations))
	return a.values[v.ID].number.plus(moved), ok
}

func (body *loopBody) reads(n, v *tree.Node) bool {
	return n.Op == tree.Get && n.Args[0] == v && body.inside[n]
}

// invariant returns the value of an integer that is the same on each iteration.
func (a *analysis) invariant(body *loopBody, n *tree.Node, depth int) (v value, ok bool) {
	switch {
	case !n.Type.IsInteger():
		return value{}, false
	case !body.inside[n]:
		return a.valueOf(n), true
	case n.Op == tree.Get && !body.inside[n.Args[0]] && body.sets[n.Args[0]] == nil:
		return a.valueOf(n.Args[0]), true
	case !n.Op.IsPure() || depth == 0:
		return value{}, false
	}
	operands := map[*tree.Node]value{}
	for _, arg := range n.Args {
		operands[arg], ok = a.invariant(body, arg, depth-1)
		if !ok {
			return value{}, false
		}
	}
	return a.compute(n, func(arg *tree.Node) value { return operands[arg] }), true
}

// swappedWith returns the other variable of "now, next = next, now", or nil.
func (body *loopBody) swappedWith(v *tree.Node) *tree.Node {
	if len(body.sets[v]) != 1 || !v.Type.IsAddress() || body.inside[v] {
		return nil
	}
	set := body.sets[v][0]
	if set.Args[1].Op != tree.Get {
		return nil
	}
	other := set.Args[1].Args[0]
	if other == v || len(body.sets[other]) != 1 || body.inside[other] || !body.reads(body.sets[other][0].Args[1], v) {
		return nil
	}
	// Both reads come before both writes, in straight code.
	position := func(n *tree.Node) int { return slices.Index(body.Body, n) }
	back := body.sets[other][0]
	firstRead := min(position(set.Args[1]), position(back.Args[1]))
	lastRead := max(position(set.Args[1]), position(back.Args[1]))
	firstWrite := min(position(set), position(back))
	lastWrite := max(position(set), position(back))
	if firstRead < 0 || lastRead > firstWrite {
		return nil
	}
	if slices.ContainsFunc(body.Body[firstWrite:lastWrite], func(n *tree.Node) bool { return n.Op.HasEffect() }) {
		return nil
	}
	return other
}
