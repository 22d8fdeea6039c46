package tree

// HasEffect reports whether a node has to run even if nothing takes its value.
func (op Op) HasEffect() bool { return op >= Store }

// WritesMemory reports whether op may change what is at its first argument.
func (op Op) WritesMemory() bool {
	return op == Store || op == CollectiveOp || op.IsAtomic() && op != AtomicLoad
}

// sources reports, by Node.ID, the roots and every node from which they are computed. It follows each argument
// for which follow returns true, and every assignment to a variable.
func (k *Kernel) sources(roots []*Node, follow func(arg *Node) bool) []bool {
	assigned := make([][]*Node, k.Nodes)
	for n := range Walk(k.Body) {
		if n.Op == Set {
			assigned[n.Args[0].ID] = append(assigned[n.Args[0].ID], n)
		}
	}
	seen := make([]bool, k.Nodes)
	for pending := roots; len(pending) > 0; {
		n := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[n.ID] {
			continue
		}
		seen[n.ID] = true
		pending = append(pending, assigned[n.ID]...)
		for _, arg := range n.Args {
			if follow(arg) {
				pending = append(pending, arg)
			}
		}
	}
	return seen
}

// Used reports, by Node.ID, the values on which some effect depends.
func (k *Kernel) Used() []bool {
	var roots []*Node
	for n := range Walk(k.Body) {
		if n.Op.HasEffect() {
			roots = append(roots, n.Args...)
		}
	}
	return k.sources(roots, func(*Node) bool { return true })
}

// Written reports, for each parameter, whether the kernel may write through it.
func (k *Kernel) Written() []bool {
	var targets []*Node
	for n := range Walk(k.Body) {
		if n.Op.WritesMemory() && n.Args[0].Type == Global {
			targets = append(targets, n.Args[0])
		}
	}
	reached := k.sources(targets, func(n *Node) bool { return n.Type == Global })
	written := make([]bool, len(k.Params))
	for n := range Walk(k.Body) {
		for _, arg := range n.Args {
			if arg.Op == Argument && reached[arg.ID] {
				written[arg.Imm] = true
			}
		}
	}
	return written
}

// atomicsCommute reports whether the atomics on each buffer or variable of a space are all the same commutative
// update, with no result used. Their order then cannot affect anything. used is the result of [Kernel.Used].
func (k *Kernel) atomicsCommute(space Type, used []bool) bool {
	const unknown = -1
	reassigned := make([]bool, k.Nodes)
	origins := make([]*Node, k.Nodes) // the leaf that each address comes from, if known
	for n := range Walk(k.Body) {
		if n.Op == Set {
			reassigned[n.Args[0].ID] = true
		}
	}
	updates := map[int]Op{}
	kinds := map[Op]bool{}
	for n := range Walk(k.Body) {
		if len(n.Args) == 0 || n.Args[0].Type != space {
			continue
		}
		origin := n.Args[0]
		if !origin.Op.IsLeaf() {
			origin = origins[origin.ID]
		}
		if n.Op == Offset || n.Op == Get || (n.Op == Var && !reassigned[n.ID]) {
			origins[n.ID] = origin
		}
		if !n.Op.IsAtomic() {
			continue
		}
		place := unknown
		if origin != nil && origin.Op != Const && (space != Global || k.Overlap == Disjoint) {
			place = int(origin.Imm)
		}
		earlier, seen := updates[place]
		mixesOps := seen && earlier != n.Op
		if mixesOps || used[n.ID] || !n.Op.IsUpdate() {
			return false
		}
		updates[place] = n.Op
		kinds[n.Op] = true
	}
	// An atomic at an unknown place could meet any other, so then all of them need the same operation.
	_, hasUnknownPlace := updates[unknown]
	return !hasUnknownPlace || len(kinds) == 1
}

// IsOrderIndependent reports whether the kernel's results depend neither on the order of its atomics, nor on the
// device that runs it.
func (k *Kernel) IsOrderIndependent() bool {
	for n := range Walk(k.Body) {
		dependsOnDevice := n.Op.IsApproximate() || (n.Op == MatrixMultiply && n.Type.IsFloat())
		sumsFloats := n.Op == AtomicAdd && n.Type.IsFloat() && n.Args[0].Type != Local
		if dependsOnDevice || sumsFloats {
			return false
		}
	}
	used := k.Used()
	return k.atomicsCommute(Global, used) && k.atomicsCommute(Shared, used)
}
