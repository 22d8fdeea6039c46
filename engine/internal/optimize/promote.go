package optimize

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// cell is one scalar of a variable in local memory.
type cell struct {
	storage uint64
	offset  int64
}

// cellAt returns the cell that an address always names, if there is one.
func cellAt(address *tree.Node) (c cell, ok bool) {
	base, offset := address.Displacement()
	return cell{base.Imm, offset}, base.Op == tree.Address && base.Type == tree.Local
}

// constantlyIndexedStorage reports which storage is only loaded and stored at constant
// offsets, each always as one type.
func constantlyIndexedStorage(k *tree.Kernel) []bool {
	fixed := slices.Repeat([]bool{true}, len(k.Storage))
	types := map[cell]tree.Type{}
	for n := range tree.Walk(k.Body) {
		for i, arg := range n.Args {
			c, isCell := cellAt(arg)
			switch base, _ := n.Displacement(); {
			case !isCell || base != n:
			case i == 0 && (n.Op == tree.Load || n.Op == tree.Store):
				t := n.AccessType()
				if known, seen := types[c]; seen && known != t {
					fixed[c.storage] = false
				}
				types[c] = t
			default:
				fixed[c.storage] = false
			}
		}
	}
	for c, t := range types {
		for offset := c.offset + 1; offset < c.offset+t.Size(); offset++ {
			if _, overlaps := types[cell{c.storage, offset}]; overlaps {
				fixed[c.storage] = false
			}
		}
	}
	return fixed
}

// promote moves local storage to registers if it is only accessed at constant offsets: each cell becomes a
// variable. It reports whether it changed anything.
func promote(k *tree.Kernel) bool {
	fixed := constantlyIndexedStorage(k)
	variables := map[cell]*tree.Node{}
	var declarations []*tree.Node
	for n := range tree.Walk(k.Body) {
		if n.Op != tree.Load && n.Op != tree.Store {
			continue
		}
		c, isCell := cellAt(n.Args[0])
		if !isCell || !fixed[c.storage] {
			continue
		}
		t := n.AccessType()
		if variables[c] == nil {
			variables[c] = newNode(k, tree.Var, t, 0, newNode(k, tree.Const, t, 0))
			declarations = append(declarations, variables[c])
		}
		n.Args[0] = variables[c]
		if n.Op == tree.Load {
			n.Op = tree.Get
		} else {
			n.Op = tree.Set
		}
	}
	k.Body = append(declarations, k.Body...)
	return len(declarations) > 0
}

// dropUnusedStorage shrinks the local storage that nothing refers to any more to 0 bytes.
func dropUnusedStorage(k *tree.Kernel) {
	used := make([]bool, len(k.Storage))
	for n := range tree.Walk(k.Body) {
		for _, arg := range n.Args {
			if arg.Op == tree.Address {
				used[arg.Imm] = true
			}
		}
	}
	for i, s := range k.Storage {
		if s.Space == tree.Local && !used[i] {
			k.Storage[i] = tree.Storage{Space: tree.Local, Align: 1}
		}
	}
}
