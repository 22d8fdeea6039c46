package optimize

import "github.com/vyre-runtime/vyre/engine/internal/tree"

// hoistChecks moves each Check, with the values that it needs, ahead of the loads and the arithmetic before it.
// Adjacent checks can then share a branch, and adjacent loads can become one vector load. A check never moves
// past another check, past an effect that could be seen after its trap, or past a load in early.
func hoistChecks(k *tree.Kernel, early map[*tree.Node]bool) {
	waiting := make([]bool, k.Nodes)
	startsTrapPath := map[*tree.Node]bool{}
	for n := range tree.Walk(k.Body) {
		if n.Op == tree.If && n.Imm == Unlikely {
			startsTrapPath[n.Body[0]] = true
		}
	}
	k.Body = rewriteLists(k.Body, func(list []*tree.Node) (ordered []*tree.Node) {
		if startsTrapPath[list[0]] {
			return list
		}
		var place func(n *tree.Node)
		place = func(n *tree.Node) {
			if waiting[n.ID] {
				waiting[n.ID] = false
				for _, arg := range n.Args {
					place(arg)
				}
				ordered = append(ordered, n)
			}
		}
		start := 0
		for i, n := range list {
			waiting[n.ID] = true
			isMovableCheck := n.Op == tree.Check && !n.IsTerminator()
			passable := n.Op.IsPure() || n.Op == tree.Load || n.Op == tree.Set || isMovableCheck
			if isMovableCheck || early[n] {
				place(n)
			}
			if !passable || i == len(list)-1 || i-start == maxHoist {
				for _, m := range list[start : i+1] {
					place(m)
				}
				start = i + 1
			}
		}
		return ordered
	})
}

// maxHoist bounds how far a check moves, which limits register pressure.
const maxHoist = 96
