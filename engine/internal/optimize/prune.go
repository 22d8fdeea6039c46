package optimize

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// prune removes dead code: the nodes that no effect depends on. It keeps every loop, since a loop may never
// end.
func prune(k *tree.Kernel) {
	// Removing a branch can make its condition dead, which can empty another branch.
	const rounds = 3
	for again, round := true, 0; again && round < rounds; round++ {
		again = false
		used := k.Used()
		k.Body = rewriteLists(k.Body, func(list []*tree.Node) []*tree.Node {
			return slices.DeleteFunc(list, func(n *tree.Node) bool {
				if (n.Op == tree.If || n.Op == tree.Block) && len(n.Body)+len(n.Tail) == 0 {
					again = true
					return true
				}
				return !n.Op.HasEffect() && !used[n.ID]
			})
		})
		k.Body = rewriteLists(k.Body, func(list []*tree.Node) []*tree.Node {
			kept := dropOverwritten(list)
			again = again || len(kept) < len(list)
			return kept
		})
	}
}

// dropOverwritten removes each assignment that a later one overwrites, with no read or jump in between.
func dropOverwritten(list []*tree.Node) []*tree.Node {
	var unread map[*tree.Node]int
	for i, n := range list {
		switch {
		case n.Op == tree.Set:
			if earlier, found := unread[n.Args[0]]; found {
				list[earlier] = nil
			} else if unread == nil {
				unread = map[*tree.Node]int{}
			}
			unread[n.Args[0]] = i
		case n.Op == tree.Get:
			delete(unread, n.Args[0])
		case len(n.Body)+len(n.Tail) > 0 || n.IsTerminator():
			unread = nil
		}
	}
	return slices.DeleteFunc(list, func(n *tree.Node) bool { return n == nil })
}
