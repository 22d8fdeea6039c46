package kernels

import (
	"sync/atomic"

	"github.com/vyre-runtime/vyre/engine/kernel"
)

// components is union-find, whose work does not grow with the graph's diameter as
// that of spreading labels does. A vertex's mark is its parent, which is never
// larger, so a root is the lowest vertex of its tree.
//
// Each step joins the ends of four times as many of a vertex's arcs as the one
// before. The first few link most of a graph, and the rest then find that done.
// The frontier is the vertices that have arcs left.
type components struct{}

// joinedBefore is how many arcs of each vertex come before those of a step.
func joinedBefore(step uint32) uint32 { return 1<<(2*step) - 1 }

func (components) start(s *state, v uint32) bool {
	s.marks[v] = v
	return true
}

func (components) collect(s *state, v uint32) bool {
	return s.Number+1 == 0 || s.out.degree(v) > joinedBefore(s.Number+1)
}

func (components) open(s *state, v uint32, _ bool) (t task, stays, deferred bool) {
	first, end := s.out.arcs(v)
	t.first, t.end = first+joinedBefore(s.Number), first+min(end-first, joinedBefore(s.Number+1))
	t.value = uint64(root(s.marks, v))
	return t, t.end < end, false
}

func (components) push(s *state, t task, _, w uint32, _ bool) bool {
	a, b := uint32(t.value), s.marks[w]
	for a != b {
		a, b = root(s.marks, a), root(s.marks, b)
		a, b = max(a, b), min(a, b)
		if a == b || atomic.CompareAndSwapUint32(&s.marks[a], a, b) {
			break
		}
		a = atomic.LoadUint32(&s.marks[a]) // It was a root no longer.
	}
	return false
}

func (components) glance(s *state, v uint32) (active, pending bool) { return false, s.inFrontier(v) }

// pull has no use for the reversed arcs: joining has no direction.
func (a components) pull(s *state, v uint32) bool {
	t, stays, _ := a.open(s, v, false)
	for arc := t.first; arc < t.end; arc++ {
		a.push(s, t, arc, s.out.ends[arc], false)
	}
	return stays
}

// root returns an ancestor of v that was a root lately, and shortens the way there.
func root(parents []uint32, v uint32) uint32 {
	for parent := parents[v]; parent != v; {
		above := parents[parent]
		if above != parent {
			kernel.AtomicMin(&parents[v], above)
		}
		v, parent = parent, above
	}
	return v
}

// Flatten gives each vertex its root for a parent, once every arc is joined.
func Flatten(t *kernel.Thread, parents []uint32) {
	for v := t.Global.X; v < len(parents); v += t.GridDim.X * t.BlockDim.X {
		if top := root(parents, uint32(v)); top != parents[v] {
			kernel.AtomicMin(&parents[v], top)
		}
	}
}
