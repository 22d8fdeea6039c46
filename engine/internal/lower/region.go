package lower

import "github.com/vyre-runtime/vyre/engine/internal/tree"

// regions divides a kernel's memory into parts that never overlap. A region is one
// buffer, table or variable, or several if some address can point into any of them.
// If the kernel allows its buffers to overlap, they are all one region.
type regions struct {
	// parents is a union-find forest over Node.ID. The ID of a root identifies its region.
	parents []int
	written map[int]bool
}

func findRegions(k *tree.Kernel, order []*tree.Node) *regions {
	r := &regions{parents: make([]int, k.Nodes), written: map[int]bool{}}
	for id := range r.parents {
		r.parents[id] = id
	}
	type identity struct {
		op  tree.Op
		imm uint64
	}
	leaves := map[identity]*tree.Node{}
	for _, n := range order {
		for _, arg := range n.Args {
			// A constant address is nil, which points into nothing.
			if !arg.Type.IsAddress() || arg.Op == tree.Const {
				continue
			}
			if arg.Op.IsLeaf() {
				key := identity{arg.Op, arg.Imm}
				if arg.Op == tree.Argument && k.Overlap != tree.Disjoint {
					key.imm = 0
				}
				if leaves[key] == nil {
					leaves[key] = arg
				}
				r.join(arg, leaves[key])
			}
			switch {
			case n.Op == tree.Set:
				r.join(arg, n.Args[0])
			case n.Type.IsAddress():
				r.join(arg, n)
			}
		}
	}
	for _, n := range order {
		if n.Op.WritesMemory() {
			r.written[r.of(n.Args[0])] = true
		}
	}
	return r
}

// of returns the region that an address points into.
func (r *regions) of(address *tree.Node) int {
	id := address.ID
	for r.parents[id] != id {
		r.parents[id] = r.parents[r.parents[id]]
		id = r.parents[id]
	}
	return id
}

func (r *regions) join(a, b *tree.Node) { r.parents[r.of(a)] = r.of(b) }

// readOnly reports whether an address is in a buffer or a table that the kernel never writes.
func (r *regions) readOnly(address *tree.Node) bool {
	return address.Type == tree.Global && !r.written[r.of(address)]
}
