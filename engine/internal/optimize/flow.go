package optimize

import (
	"maps"
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file tracks variables through branches. Every read of a variable is replaced by the value last assigned
// to it. Where paths meet, one new Get stands for the merged value, as a phi node would.

// variableType returns a variable's type in the input. It is kept in Imm, because the Var itself may have been
// narrowed.
func variableType(variable *tree.Node) tree.Type { return tree.Type(variable.Imm) }

func (s *simplifier) declare(n *tree.Node) *tree.Node {
	initial := s.value(n.Args[0])
	storedType := n.Type
	if s.final && isWide(storedType) {
		storedType = narrowType(storedType, s.ranges[n.ID])
	}
	variable := s.emit(tree.Var, storedType, uint64(n.Type), s.convert(initial, storedType))
	s.out.ranges[variable.ID] = s.rangeOf(initial)
	s.current.set(variable, initial)
	return variable
}

// newVariable declares a variable that the input does not have.
func (s *simplifier) newVariable(initial *tree.Node) *tree.Node {
	variable := s.emit(tree.Var, initial.Type, uint64(initial.Type), initial)
	s.current.set(variable, initial)
	return variable
}

func (s *simplifier) assign(variable, v *tree.Node) {
	if s.current.get(variable) == v {
		return
	}
	s.verifyMonotonic(variable, v)
	s.emit(tree.Set, tree.Void, 0, variable, s.convert(v, variable.Type))
	s.current.set(variable, v)
	values := s.rangeOf(v)
	s.assignments = append(s.assignments, assignment{variable, values})
	s.out.ranges[variable.ID] = s.out.ranges[variable.ID].union(values)
}

// reload reads a variable whose value is known only to be within a range.
func (s *simplifier) reload(variable *tree.Node, within valueRange) *tree.Node {
	s.steps++
	get := s.emit(tree.Get, variable.Type, 0, variable)
	s.refine(get, within)
	s.assumeMonotonic(variable, get)
	s.out.ranges[get.ID] = s.rangeOf(get)
	s.current.set(variable, s.convert(get, variableType(variable)))
	return get
}

// assignedSince lists the variables in scope that were assigned after a point
// in s.assignments, each with all the values that it was given.
func (s *simplifier) assignedSince(from int) (merged []assignment) {
	var places map[*tree.Node]int
	for _, a := range s.assignments[from:] {
		s.steps++
		if i, seen := places[a.variable]; seen {
			merged[i].values = merged[i].values.union(a.values)
		} else if s.current.get(a.variable) != nil {
			if places == nil {
				places = map[*tree.Node]int{}
			}
			places[a.variable] = len(merged)
			merged = append(merged, a)
		}
	}
	return merged
}

// reloadAssigned reloads the variables after a region that can be left at many points.
func (s *simplifier) reloadAssigned(from int) {
	for _, a := range s.assignedSince(from) {
		s.reload(a.variable, a.values.union(s.rangeOf(s.current.get(a.variable))))
	}
}

// nested returns the nodes that build emits, as a nested list. The scoped facts that build recorded are undone.
func (s *simplifier) nested(build func()) []*tree.Node {
	outer, mark := s.list, s.undo.mark()
	s.list = nil
	build()
	inner := s.list
	s.list = outer
	s.undo.rewind(mark)
	return inner
}

func (s *simplifier) emitBreak(e *exit) (reachesEnd bool) {
	s.emit(tree.Break, tree.Void, 0).Target = e.target
	e.breaks++
	return false
}

// emitBreakIf takes an exit when the condition holds.
func (s *simplifier) emitBreakIf(condition *tree.Node, e *exit) (reachesEnd bool) {
	return s.guard(condition, func() bool { return s.emitBreak(e) })
}

// guard emits an If whose body, which arm writes, never reaches its end. The code after it can assume that the
// condition is false.
func (s *simplifier) guard(condition *tree.Node, arm func() bool) (reachesEnd bool) {
	if condition.Op == tree.Const {
		return isConstant(condition, 0) || arm()
	}
	n := s.emit(tree.If, tree.Void, 0, condition)
	n.Body = s.nested(func() {
		s.assume(condition, true)
		arm()
	})
	s.assume(condition, false)
	return true
}

// block calls body, and wraps the nodes that it emits in a Block if any of them breaks out early.
func (s *simplifier) block(body func(*exit) bool) (reachesEnd bool) {
	start := len(s.list)
	mark := s.undo.mark()
	assigned := len(s.assignments)
	e := &exit{target: s.node(tree.Block, tree.Void, 0)}
	reachesEnd = body(e)
	if last := len(s.list) - 1; last >= start && s.list[last].Target == e.target {
		s.list = s.list[:last]
		e.breaks--
		reachesEnd = true
	}
	if e.breaks == 0 {
		return reachesEnd
	}
	e.target.Body = slices.Clone(s.list[start:])
	s.list = append(s.list[:start], e.target)
	s.undo.rewind(mark)
	s.reloadAssigned(assigned)
	return true
}

// terminates reports whether it is obvious that control cannot reach the end of a list.
func terminates(list []*tree.Node) bool {
	if len(list) == 0 {
		return false
	}
	last := list[len(list)-1]
	return last.IsTerminator() || last.Op == tree.If && terminates(last.Body) && terminates(last.Tail)
}

// arm is one side of a branch, and the values that the assigned variables have at its end.
type arm struct {
	list       []*tree.Node
	reachesEnd bool
	values     map[*tree.Node]valueWithRange
}

type valueWithRange struct {
	value  *tree.Node
	values valueRange
}

// choice records how a bool variable was merged after a branch: it is yes if the condition held, and otherwise no.
type choice struct{ condition, yes, no *tree.Node }

func (s *simplifier) arm(condition *tree.Node, holds bool, list []*tree.Node, assigned int) (a arm) {
	a.values = map[*tree.Node]valueWithRange{}
	a.list = s.nested(func() {
		s.assume(condition, holds)
		a.reachesEnd = s.copyList(list)
		for _, changed := range s.assignedSince(assigned) {
			v := s.current.get(changed.variable)
			a.values[changed.variable] = valueWithRange{v, s.rangeOf(v)}
		}
	})
	return a
}

func (s *simplifier) branch(n *tree.Node) (reachesEnd bool) {
	condition := s.value(n.Args[0])
	body := n.Body
	tail := n.Tail
	if len(body) == 0 || (terminates(tail) && !terminates(body)) {
		condition = s.not(condition)
		body, tail = tail, body
	}
	switch {
	case isConstant(condition, 1):
		return s.copyList(body)
	case isConstant(condition, 0) || terminates(body):
		return s.guard(condition, func() bool { return s.copyList(body) }) && s.copyList(tail)
	}
	out := s.emit(tree.If, tree.Void, 0, condition)
	assigned := len(s.assignments)
	// The second arm sees none of the first one's stores, and the code after them sees those of both.
	// The arms can use the same epochs, since what each makes available is forgotten at its end.
	epochsBefore := maps.Clone(s.epochs)
	yes := s.arm(condition, true, body, assigned)
	epochsAfterYes := s.epochs
	s.epochs = epochsBefore
	no := s.arm(condition, false, tail, assigned)
	for space, epoch := range epochsAfterYes {
		s.epochs[space] = max(s.epochs[space], epoch)
	}
	out.Body, out.Tail = yes.list, no.list
	if yes.reachesEnd != no.reachesEnd {
		s.assume(condition, yes.reachesEnd)
	}
	for _, changed := range s.assignedSince(assigned) {
		variable := changed.variable
		first, assignedFirst := yes.values[variable]
		second := no.values[variable]
		if assignedFirst {
			s.merge(variable, condition, first, second)
		} else {
			before := s.current.get(variable)
			s.merge(variable, condition, valueWithRange{before, s.rangeOf(before)}, second)
		}
	}
	return yes.reachesEnd || no.reachesEnd
}

// merge sets a variable's value after a branch, from its values at the ends of the two arms.
func (s *simplifier) merge(variable, condition *tree.Node, yes, no valueWithRange) {
	if yes.value == no.value { // A value that both arms have was computed before the branch.
		s.current.set(variable, yes.value)
	} else if get := s.reload(variable, yes.values.union(no.values)); get.Type == tree.Bool {
		s.choices[get] = choice{condition, yes.value, no.value}
	}
}
