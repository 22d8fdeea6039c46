package lower

import "github.com/vyre-runtime/vyre/engine/internal/tree"

// dependents reports, by Node.ID, the nodes that depend on any node for which isSource is true. A value depends
// on its inputs, and a variable on its assignments. A statement also depends on whatever decides whether it
// runs, and a block or a loop on the jumps that leave it.
func (p *plan) dependents(isSource func(*tree.Node) bool, inputs func(*tree.Node) []*tree.Node) []bool {
	var pending []*tree.Node
	affects := make([][]*tree.Node, len(p.nodes))
	link := func(from, to *tree.Node) {
		if from != nil && to != nil {
			affects[from.ID] = append(affects[from.ID], to)
		}
	}
	for _, n := range p.order {
		if isSource(n) {
			pending = append(pending, n)
		}
		for _, input := range inputs(n) {
			link(input, n)
			if input.Op.IsLeaf() && isSource(input) {
				pending = append(pending, input)
			}
		}
		if n.Op == tree.Set {
			link(n, n.Args[0])
		}
		if n.Type == tree.Void {
			link(p.info(n).parent, n)
			link(n, n.Target)
		}
	}
	reached := make([]bool, len(p.nodes))
	for len(pending) > 0 {
		n := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if !reached[n.ID] {
			reached[n.ID] = true
			pending = append(pending, affects[n.ID]...)
		}
	}
	return reached
}

// affectedByOtherThreads reports, by Node.ID, the nodes that can depend on what another thread did.
func (p *plan) affectedByOtherThreads() []bool {
	return p.dependents(p.readsFromOtherThreads, func(n *tree.Node) []*tree.Node { return n.Args })
}

// readsFromOtherThreads reports whether n can yield a value that another thread made.
func (p *plan) readsFromOtherThreads(n *tree.Node) bool {
	return n.Op.IsAtomic() || n.Op.IsWarp() || n.Op == tree.Load && !p.regions.readOnly(n.Args[0])
}

// waitsForOtherThreads reports whether n is a barrier or a warp operation.
func waitsForOtherThreads(n *tree.Node) bool { return isBarrier(n) || n.Op.IsWarp() }
