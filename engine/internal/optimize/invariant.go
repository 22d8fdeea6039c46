package optimize

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// hoistInvariants moves the loop-invariant loads and checks at the start of each loop to before the loop. A
// loop such as "for i := starts[row]; i < starts[row+1]; i++" then becomes a counted loop.
func hoistInvariants(k *tree.Kernel) {
	k.Body = rewriteLists(k.Body, func(list []*tree.Node) (rewritten []*tree.Node) {
		for _, n := range list {
			if n.Op == tree.Loop {
				rewritten = append(rewritten, takeInvariants(n)...)
			}
			rewritten = append(rewritten, n)
		}
		return rewritten
	})
}

func takeInvariants(loop *tree.Node) (taken []*tree.Node) {
	changed := changedSpaces(loop)
	stays := map[*tree.Node]bool{}
	var kept []*tree.Node
	for i, n := range loop.Body {
		movable := n.Op.IsPure() || n.Op == tree.Check || (n.Op == tree.Load && !changed[n.Args[0].Type])
		switch {
		case movable && !slices.ContainsFunc(n.Args, func(arg *tree.Node) bool { return stays[arg] }):
			taken = append(taken, n)
		case n.Op == tree.If && !stays[n.Args[0]]: // perhaps a spin on a flag
			return nil
		case n.Op.HasEffect():
			loop.Body = append(kept, loop.Body[i:]...)
			return taken
		default:
			stays[n] = true
			kept = append(kept, n)
		}
	}
	loop.Body = kept
	return taken
}

// changedSpaces returns the memory spaces whose contents can change from one iteration of a loop to the next.
func changedSpaces(loop *tree.Node) map[tree.Type]bool {
	changed := map[tree.Type]bool{}
	for n := range tree.Walk([]*tree.Node{loop}) {
		if n.Op == tree.Store {
			changed[n.Args[0].Type] = true
		} else if n.Op.HasEffect() && !isControl(n.Op) {
			return map[tree.Type]bool{tree.Global: true, tree.Shared: true, tree.Local: true}
		}
	}
	return changed
}

// isControl reports whether op is control flow that involves no other thread.
func isControl(op tree.Op) bool { return op >= tree.If && op <= tree.Check }
