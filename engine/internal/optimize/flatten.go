package optimize

import "github.com/vyre-runtime/vyre/engine/internal/tree"

// maxSpeculated bounds the operations that are run unconditionally to save a branch.
const maxSpeculated = 12

// flatten replaces small branches that only compute and assign with Selects,
// and reports whether there were any.
func flatten(k *tree.Kernel) (changed bool) {
	k.Body = rewriteLists(k.Body, func(list []*tree.Node) []*tree.Node {
		f := flattener{kernel: k}
		for _, n := range list {
			budget := maxSpeculated
			if (n.Op == tree.If || n.Op == tree.Block) && speculable([]*tree.Node{n}, n, &budget) {
				f.copy([]*tree.Node{n}, newNode(k, tree.Const, tree.Bool, 1))
				changed = true
			} else {
				f.list = append(f.list, n)
			}
		}
		return f.list
	})
	return changed
}

// isSlow reports whether an operation is worth a branch to avoid.
func isSlow(op tree.Op) bool { return op == tree.Div || op == tree.Rem || op == tree.Sqrt }

// speculable reports whether a list is cheap and safe to run unconditionally. Its only effects must be
// assignments to variables, and its only jumps must be breaks out of region.
func speculable(list []*tree.Node, region *tree.Node, budget *int) bool {
	for _, n := range list {
		switch {
		case n.Op == tree.Get, n.Op == tree.Break && n.Target == region:
		case n.Op == tree.If || n == region:
			if !speculable(n.Body, region, budget) || !speculable(n.Tail, region, budget) {
				return false
			}
		case n.Op.IsPure() && !isSlow(n.Op), n.Op == tree.Var, n.Op == tree.Set:
			*budget--
			if *budget < 0 {
				return false
			}
		default:
			return false
		}
	}
	return true
}

type flattener struct {
	kernel *tree.Kernel
	list   []*tree.Node
}

func (f *flattener) emit(op tree.Op, t tree.Type, args ...*tree.Node) *tree.Node {
	n := newNode(f.kernel, op, t, 0, args...)
	f.list = append(f.list, n)
	return n
}

// copy appends a list without its branches, so that it takes effect only if active is true. It returns the
// condition under which control reaches the list's end.
func (f *flattener) copy(list []*tree.Node, active *tree.Node) (reachesEnd *tree.Node) {
	for _, n := range list {
		switch n.Op {
		case tree.Break:
			return newNode(f.kernel, tree.Const, tree.Bool, 0)
		case tree.Block:
			f.copy(n.Body, active)
		case tree.If:
			yes := f.emit(tree.And, tree.Bool, active, n.Args[0])
			no := f.emit(tree.And, tree.Bool, active, f.emit(tree.Not, tree.Bool, n.Args[0]))
			afterYes := f.copy(n.Body, yes)
			afterNo := f.copy(n.Tail, no)
			if afterYes != yes || afterNo != no {
				active = f.emit(tree.Or, tree.Bool, afterYes, afterNo)
			}
		case tree.Set:
			variable := n.Args[0]
			n.Args[1] = f.emit(tree.Select, variable.Type, active, n.Args[1], f.emit(tree.Get, variable.Type, variable))
			fallthrough
		default:
			f.list = append(f.list, n)
		}
	}
	return active
}
