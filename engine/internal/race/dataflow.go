package race

import "github.com/vyre-runtime/vyre/engine/internal/tree"

// dataflow holds the facts about a kernel that are computed before its symbolic execution.
type dataflow struct {
	// sets holds the assignments to each variable.
	sets map[*tree.Node][]*tree.Node
	// forwarded maps a load from local memory to the stored value that it is sure to read, if that is known.
	forwarded map[*tree.Node]*tree.Node
	// varies marks, for each scope and by Node.ID, the values that can differ between the two threads, and the
	// statements that only one of them may run.
	varies [scopes][]bool
}

func newDataflow(k *tree.Kernel, l Launch) dataflow {
	s := dataflow{sets: map[*tree.Node][]*tree.Node{}, forwarded: forwardLocals(k.Body)}
	affects := make([][]*tree.Node, k.Nodes)
	var nodes []*tree.Node
	link := func(from, to *tree.Node) {
		if from != nil && to != nil {
			affects[from.ID] = append(affects[from.ID], to)
		}
	}
	var visit func(list []*tree.Node, parent *tree.Node)
	visit = func(list []*tree.Node, parent *tree.Node) {
		for _, n := range list {
			nodes = append(nodes, n)
			link(s.forwarded[n], n)
			for _, arg := range n.Args {
				link(arg, n)
				if arg.Op.IsLeaf() {
					nodes = append(nodes, arg)
				}
			}
			if n.Op == tree.Set {
				s.sets[n.Args[0]] = append(s.sets[n.Args[0]], n)
				link(n, n.Args[0])
			}
			if n.Type == tree.Void {
				link(parent, n)
				link(n, n.Target)
			}
			visit(n.Body, n)
			visit(n.Tail, n)
		}
	}
	visit(k.Body, nil)

	for in := range scopes {
		varies := make([]bool, k.Nodes)
		var pending []*tree.Node
		for _, n := range nodes {
			if s.variesByItself(n, in, l) {
				pending = append(pending, n)
			}
		}
		for len(pending) > 0 {
			n := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			if !varies[n.ID] {
				varies[n.ID] = true
				pending = append(pending, affects[n.ID]...)
			}
		}
		s.varies[in] = varies
	}
	return s
}

// variesByItself reports whether n can differ between threads even if its arguments do not. Threads that load
// from one address get the same value. That is false if there is a race, but the proof then fails anyway.
func (s *dataflow) variesByItself(n *tree.Node, in scope, l Launch) bool {
	switch n.Op {
	case tree.Builtin:
		byThread := l.Block[n.Axis()] != 1
		byBlock := l.Grid[n.Axis()] != 1 && in == otherBlock
		switch n.Coordinate() {
		case tree.GlobalID:
			return byThread || byBlock
		case tree.LocalID:
			return byThread
		case tree.BlockID:
			return byBlock
		}
		return false
	case tree.Load:
		space := n.Args[0].Type
		return s.forwarded[n] == nil && (space == tree.Local || (space == tree.Shared && in == otherBlock))
	}
	return n.Op == tree.Lane || n.Op.IsAtomic() || n.Op.IsWarp()
}

// forwardLocals matches loads from local memory with earlier stores in straight-line code. A kernel reads a
// struct parameter that way.
func forwardLocals(list []*tree.Node) map[*tree.Node]*tree.Node {
	type cell struct {
		storage uint64
		offset  int64
	}
	forwarded := map[*tree.Node]*tree.Node{}
	stored := map[cell]*tree.Node{}
	for _, n := range list {
		if len(n.Body)+len(n.Tail) > 0 {
			clear(stored)
		}
		if len(n.Args) == 0 || n.Args[0].Type != tree.Local {
			continue
		}
		base, offset := n.Args[0], int64(0)
		for base.Op == tree.Offset && base.Args[1].Op == tree.Const {
			inner, bytes := base.Displacement()
			base, offset = inner, offset+bytes
		}
		at := cell{base.Imm, offset}
		isCell := base.Op == tree.Address
		switch {
		case isCell && n.Op == tree.Store:
			stored[at] = n.Args[1]
		case isCell && n.Op == tree.Load && stored[at] != nil:
			forwarded[n] = stored[at]
		case n.Op.WritesMemory():
			clear(stored)
		}
	}
	return forwarded
}

// assignedIn returns the variables that some code assigns to, each once.
func assignedIn(lists ...[]*tree.Node) (variables []*tree.Node, sets map[*tree.Node][]*tree.Node) {
	for _, list := range lists {
		for n := range tree.Walk(list) {
			if n.Op != tree.Set {
				continue
			}
			if sets == nil {
				sets = map[*tree.Node][]*tree.Node{}
			}
			if sets[n.Args[0]] == nil {
				variables = append(variables, n.Args[0])
			}
			sets[n.Args[0]] = append(sets[n.Args[0]], n)
		}
	}
	return variables, sets
}
