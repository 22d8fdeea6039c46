package optimize

import (
	"math"
	"math/bits"
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// These bound a fully unrolled loop. The first two are for each unit of Options.Unroll. The others apply if
// unrolling can move a local array to registers.
const (
	iterationsPerDepth = 8
	nodesPerDepth      = 128
	arrayIterations    = 256
	arrayNodes         = 1 << 14
	// clearingIterations is for a loop that only stores, most of which will be dead.
	clearingIterations = 1 << 13
	// maxPartialNodes bounds a loop of unknown length that is unrolled.
	maxPartialNodes = 48
)

// planUnrolling counts the iterations of a loop, and reports whether to unroll it in full.
func (s *simplifier) planUnrolling(l *loop) (iterations int, worthwhile bool) {
	if l.exitCondition == nil {
		return 0, false
	}
	size := len(l.inside)
	ordinary := max(1, min(iterationsPerDepth*s.Unroll, nodesPerDepth*s.Unroll/(size*s.copies)))
	if s.Unroll == 1 {
		ordinary = 1
	}
	limit, arrays := ordinary, s.indexedArrays(l)
	if len(arrays) > 0 {
		limit = max(limit, min(arrayIterations, arrayNodes/(size*s.copies)))
		if l.onlyClears() {
			limit = max(limit, clearingIterations/s.copies)
		}
	}
	iterations, known := s.countIterations(l, min(limit, s.nodeBudget/size))
	if !known {
		return 0, false
	}
	for _, storage := range arrays {
		s.out.unrolledFor[storage] = s.out.unrolledFor[storage] || iterations > ordinary
	}
	s.nodeBudget -= iterations * size
	return iterations, true
}

// onlyClears reports whether a loop does nothing but count and store constants.
func (l *loop) onlyClears() bool {
	return !slices.ContainsFunc(l.rest, func(n *tree.Node) bool {
		counts := n.Op == tree.Offset || n.Op == tree.Add || n.Op == tree.Set
		storesConstant := n.Op == tree.Store && n.Args[1].Op == tree.Const
		return !counts && !storesConstant
	})
}

// localRoot returns the index of the local storage that n is an Offset into, if that is obvious.
func localRoot(n *tree.Node) (storage uint64, found bool) {
	root := n.Root()
	return root.Imm, n.Op == tree.Offset && root.Op == tree.Address && root.Type == tree.Local
}

// promotableStorage marks the local arrays that could move to registers. It rules out those indexed by a value that
// is only known at run time.
func promotableStorage(k *tree.Kernel) []bool {
	promotable := slices.Repeat([]bool{true}, len(k.Storage))
	isDynamic := make([]bool, k.Nodes)
	dependsOnRunTime := func(n *tree.Node) bool {
		isConstantLeaf := n.Op == tree.Const || n.Op == tree.Address || n.Op == tree.Table
		return isDynamic[n.ID] || (n.Op.IsLeaf() && !isConstantLeaf)
	}
	for n := range tree.Walk(k.Body) {
		isDynamic[n.ID] = slices.ContainsFunc(n.Args, dependsOnRunTime) || (n.Op == tree.Load && n.Args[0].Type == tree.Shared)
		if storage, found := localRoot(n); found && isDynamic[n.ID] {
			promotable[storage] = false
		}
	}
	return promotable
}

// indexedArrays lists the promotable storage that a loop indexes.
func (s *simplifier) indexedArrays(l *loop) (storage []uint64) {
	for n := range tree.Walk(l.Body) {
		if index, found := localRoot(n); found && l.inside[n.Args[1]] && s.promotable[index] {
			storage = append(storage, index)
		}
	}
	return storage
}

// countIterations simulates a loop on the variables that start as constants. A wrong count would affect only
// the size of the code, since unrollInFull keeps every exit test.
func (s *simplifier) countIterations(l *loop, limit int) (iterations int, known bool) {
	values := map[*tree.Node]uint64{}
	for _, n := range l.rest {
		if n.Op != tree.Set || len(l.sets[n.Args[0]]) != 1 {
			continue
		}
		if start := s.constantIfKnown(s.current.get(s.mapped[n.Args[0].ID])); start.Op == tree.Const {
			values[n.Args[0]] = start.Imm
		}
	}
	for ; iterations <= limit; iterations++ {
		done, known := s.evaluate(l, l.exitCondition, values, maxHead/4)
		if !known || done == 1 {
			return iterations, known
		}
		next := map[*tree.Node]uint64{}
		for variable := range values {
			if v, known := s.evaluate(l, l.sets[variable][0].Args[1], values, maxHead/4); known {
				next[variable] = v
			}
		}
		values = next
	}
	return 0, false
}

func (s *simplifier) evaluate(l *loop, n *tree.Node, variables map[*tree.Node]uint64, depth int) (v uint64, known bool) {
	s.steps++
	switch {
	case !l.inside[n]:
		outer := s.value(n)
		return outer.Imm, outer.Op == tree.Const
	case n.Op == tree.Get:
		v, known = variables[n.Args[0]]
		return v, known
	case depth == 0 || !n.Op.IsPure() || n.Op == tree.Offset:
		return 0, false
	}
	var args [3]uint64
	for i, arg := range n.Args {
		args[i], known = s.evaluate(l, arg, variables, depth-1)
		if !known {
			return 0, false
		}
	}
	return fold(n.Op, n.Type, n.Args[0].Type, args)
}

// unrollInFull copies the loop's body once more than it was counted to run. The exit test of the last copy then
// folds to true. If it does not, the original loop follows the copies.
func (s *simplifier) unrollInFull(l *loop, iterations int) (reachesEnd bool) {
	defer func(copies int) { s.copies = copies }(s.copies)
	s.copies *= max(iterations, 1)
	return s.block(func(leave *exit) bool {
		for range iterations + 1 {
			if !s.copyIteration(l, leave) {
				return false
			}
		}
		return s.emitLoop(l, func(leave *exit) { s.copyIteration(l, leave) })
	})
}

// counter returns the read of i in a loop "for ; i < limit; i += constant".
func (l *loop) counter() *tree.Node {
	if l.exitCondition.Op != tree.Le || l.inside[l.exitCondition.Args[0]] {
		return nil
	}
	i := l.exitCondition.Args[1]
	if !l.inside[i] || i.Op != tree.Get || i.Type.Size() < 4 || !i.Type.IsInteger() || len(l.sets[i.Args[0]]) != 1 {
		return nil
	}
	next := l.sets[i.Args[0]][0].Args[1]
	if next.Op != tree.Add || next.Args[0] != i || next.Args[1].Op != tree.Const || next.Args[1].Imm > math.MaxUint16 {
		return nil
	}
	return i
}

// unrollInPart emits a loop that runs Options.Unroll iterations at a time, for as
// long as that many are left.
func (s *simplifier) unrollInPart(l *loop) (reachesEnd bool) {
	size, i := len(l.inside), l.counter()
	if s.Unroll == 1 || i == nil || !l.isSimple || size > maxPartialNodes || s.nodeBudget < s.Unroll*size {
		return true
	}
	s.nodeBudget -= s.Unroll * size
	step := l.sets[i.Args[0]][0].Args[1].Args[1].Imm
	unsigned := tree.U32
	if isWide(i.Type) {
		unsigned = tree.U64
	}
	var zeros uint64
	if start := s.current.get(s.mapped[i.Args[0].ID]); start.Op == tree.Const {
		zeros = uint64(bits.TrailingZeros64(start.Imm | step*uint64(s.Unroll)))
	}
	return s.rotate(l, s.Unroll, zeros, func() *tree.Node {
		left := s.convert(s.compute(tree.Sub, i.Type, s.value(l.exitCondition.Args[0]), s.value(i)), unsigned)
		tooFew := s.compute(tree.Le, tree.Bool, left, s.constant(unsigned, step*uint64(s.Unroll-1)))
		return s.compute(tree.Or, tree.Bool, s.value(l.exitCondition), tooFew)
	})
}
