package optimize

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file merges the bounds checks and the addresses of a run: a piece of straight-line code. It applies to a GPU.
// Of the indices into one array, only the lowest and the highest are tested, before the run. A thread that fails
// that test is sure to trap, and does so in a copy of the run that has every check.

// Unlikely is the Imm of an If whose Body ends in a trap and holds no Break.
const Unlikely = 1

const (
	maxRunNodes = 1024
	// maxClusters bounds the sets of related indices, or addresses, in a run.
	maxClusters = 16
)

// straightRun returns the run at the start of a list, and the checks in it. The run ends before any node that
// is not straight-line code, and before any check whose condition cannot be computed ahead of the run, such as
// one that depends on a load in the run.
func (r *region) straightRun(list []*tree.Node) (run, checks []*tree.Node) {
	isLate := func(n *tree.Node) bool {
		_, late := r.recurrences[n]
		return late
	}
	for i, n := range list {
		r.steps++
		isCheck := n.Op == tree.Check && r.substitutes[n] == nil
		isStraight := n.Op <= tree.Store || n.Op == tree.Check
		if i == maxRunNodes || !isStraight || (isCheck && isLate(n.Args[0])) {
			return list[:i], checks
		}
		r.inside[n] = true
		isCostly := isSlow(n.Op) && n.Args[len(n.Args)-1].Op != tree.Const
		if !n.Op.IsPure() || isCostly || slices.ContainsFunc(n.Args, isLate) {
			r.recurrences[n] = nil
		}
		if isCheck {
			checks = append(checks, n)
		}
	}
	return list, checks
}

// copyRun copies the run at the start of a list, with its checks merged, and returns how many nodes it copied.
// The list starts with a check.
func (s *simplifier) copyRun(list []*tree.Node) (copied int, reachesEnd bool) {
	r := s.newRegion(map[*tree.Node]bool{})
	run, checks := r.straightRun(list)
	s.inRun = true
	defer func() { s.inRun = false }()
	if len(checks) < 2 {
		return len(run), s.copyList(run)
	}
	substitutes := map[*tree.Node]*tree.Node{}
	through := run[:slices.Index(run, checks[len(checks)-1])+1]
	tests := r.extremeChecks(checks)
	// Checking first pays if it saves tests. It also pays if a store comes before the last check, since
	// hoistChecks cannot move a check past a store. Loads can overlap only with no branch between them.
	if len(tests) < len(checks) || slices.ContainsFunc(through, isStore) {
		if !r.checkBeforeRun(tests, through) {
			return len(run), false
		}
		for _, n := range checks {
			substitutes[n] = s.boolConstant(true)
		}
	}
	r.relateAddresses(run, substitutes)
	return len(run), s.copyWithSubstitutes(substitutes, run)
}

func isStore(n *tree.Node) bool { return n.Op == tree.Store }

// checkBeforeRun emits all the tests as one branch. A thread that fails it goes through a copy of the run with
// every check, and traps there.
func (r *region) checkBeforeRun(tests, run []*tree.Node) (reachesEnd bool) {
	var conditions []*tree.Node
	for _, n := range tests {
		conditions = append(conditions, r.invariant(n.Args[0]))
		r.noteCheckedIndex(r.invariant(n.Args[0]))
	}
	fails := r.not(r.all(conditions...))
	reachesEnd = r.guard(fails, func() bool {
		if r.copyList(run) {
			r.emit(tree.Return, tree.Void, 0) // never reached
		}
		return false
	})
	if fails.Op != tree.Const {
		r.list[len(r.list)-1].Imm = Unlikely
	}
	return reachesEnd
}

// extremeChecks returns a subset of the checks that implies all of them: those of the lowest and the highest
// index in each set of related indices.
func (r *region) extremeChecks(checks []*tree.Node) (tests []*tree.Node) {
	checks = slices.Clone(checks)
	for range maxClusters {
		if len(checks) == 0 {
			break
		}
		lowest, highest := checks[0], checks[0]
		for _, n := range checks[1:] {
			if r.indexPrecedes(n, lowest) {
				lowest = n
			} else if r.indexPrecedes(highest, n) {
				highest = n
			}
		}
		tests = append(tests, highest)
		if lowest != highest && !r.rangeOf(r.invariant(lowest.Args[0].Args[0])).within(valueRange{0, safeToAdd.hi}) {
			tests = append(tests, lowest)
		}
		checks = slices.DeleteFunc(checks, func(n *tree.Node) bool {
			return n == lowest || n == highest || r.indexPrecedes(lowest, n) && r.indexPrecedes(n, highest)
		})
	}
	return append(tests, checks...)
}

// maxApart bounds the distance between two related indices. It is small enough that a whole chain of them cannot
// wrap.
const maxApart = 1 << 48

// indexPrecedes reports whether two checks are against the same length, and the second's index is known to
// exceed the first's by 0 to maxApart.
func (r *region) indexPrecedes(first, second *tree.Node) bool {
	r.steps++
	a, b := first.Args[0], second.Args[0]
	if !isBoundsTest(a) || !isBoundsTest(b) || a.Op != b.Op || a.Args[1] != b.Args[1] {
		return false
	}
	return r.rangeOf(r.invariant(a.Args[1])).within(valueRange{0, safeToAdd.hi}) &&
		r.rangeOfSum(r.expand(b.Args[0]).minus(r.expand(a.Args[0]))).within(valueRange{0, maxApart})
}

func (r *region) rangeOfSum(p polynomial) (sum valueRange) {
	for _, t := range p {
		var exact bool
		product := valueRange{int64(t.coefficient), int64(t.coefficient)}
		for _, factor := range t.factors {
			product, exact = rangeFromCorners(product, r.rangeOf(r.invariant(factor)), multiply)
			if !exact {
				return fullRange
			}
		}
		sum, exact = rangeFromCorners(sum, product, add)
		if !exact {
			return fullRange
		}
	}
	return sum
}

// relateAddresses computes an address in a buffer from an earlier one, where the two
// differ only by a constant and a multiple of one value, such as the length of a row.
func (r *region) relateAddresses(run []*tree.Node, substitutes map[*tree.Node]*tree.Node) {
	var anchors []*tree.Node
	for _, n := range run {
		if !accessesMemory(n) || n.Args[0].Type != tree.Global || r.substitutes[n.Args[0]] != nil || r.invariant(n.Args[0]) == nil {
			continue
		}
		address := n.Args[0]
		var related *tree.Node
		for i := 0; i < len(anchors) && related == nil; i++ {
			related = r.addressFrom(anchors[i], address)
		}
		if related == nil && len(anchors) < maxClusters {
			anchors = append(anchors, address)
			related = r.invariant(address)
		}
		if related != nil && r.inside[address] {
			substitutes[address] = related
		}
	}
}

func (r *region) addressFrom(anchor, address *tree.Node) *tree.Node {
	r.steps++
	rest, bytes := r.expand(address).minus(r.expand(anchor)).split()
	if len(rest) == 0 {
		return r.displaced(r.invariant(anchor), bytes)
	}
	if len(rest) > 1 || len(rest[0].factors) > 1 || !rest[0].factors[0].Type.IsInteger() {
		return nil
	}
	rows := r.convert(r.invariant(rest[0].factors[0]), tree.I64)
	stride := rest[0].coefficient
	if int64(stride) < 0 {
		rows = r.compute(tree.Neg, tree.I64, rows)
		stride = -stride
	}
	if stride >= 1<<31 {
		return nil
	}
	return r.displaced(r.offset(r.invariant(anchor), rows, stride), bytes)
}
