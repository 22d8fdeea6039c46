package kernels

import (
	"sync/atomic"

	"github.com/vyre-runtime/vyre/engine/kernel"
)

// components is union-find. Unlike label propagation, its work does not grow with the graph's diameter. A vertex's
// mark is its parent, which is never larger, so a root is the lowest vertex of its tree.
//
// The first step joins the ends of a few arcs of each vertex, which links most of a graph. The next takes the other
// arcs, and mostly finds their ends joined already. The frontier is the vertices that have arcs left.
//
// The algorithm gets guides only if the graph is undirected. A vertex in the hub's tree can then skip its
// arcs, since an arc that leads out of that tree is joined from its other end.
type components struct{}

func (components) traits() traits { return traits{} }

// joinedBefore returns how many arcs of each vertex the steps before the given one have joined.
func (s *state) joinedBefore(step uint32) uint32 {
	const arcsPerStep = 1 << 20 // which keeps one thread's share of a launch short
	if step == 0 {
		return 0
	}
	return s.FirstArcs + (step-1)*arcsPerStep
}

// start puts the vertices whose guides lead to the hub in one tree, with no atomic.
func (components) start(s *state, v uint32) bool {
	parent := v
	if len(s.guides) > 0 && leadsTo(s.Hub, s.guides, v) {
		parent = s.Source
	}
	s.marks[v] = parent
	return false
}

// collect also makes each vertex's root its parent, which is safe since no thread joins trees meanwhile. It
// flags the vertices of the hub's tree in touched, which is small enough to stay in a cache.
func (components) collect(s *state, v uint32) bool {
	top := root(s.marks, v)
	var flag uint8
	if top == root(s.marks, s.Source) {
		flag = 1
	}
	s.marks[v], s.touched[v] = top, flag
	if s.Number+1 == 0 && v == s.Source {
		return true // The first frontier must not be empty.
	}
	return s.out.degree(v) > s.joinedBefore(s.Number+1) && (flag == 0 || len(s.guides) == 0)
}

func (components) expand(s *state, v uint32, _ bool) (t task, stays, deferred bool) {
	top := root(s.marks, v)
	if len(s.guides) > 0 && top == s.marks[s.marks[s.Source]] {
		return t, false, false
	}
	first, end := s.out.arcs(v)
	t.first = first + s.joinedBefore(s.Number)
	t.end = first + min(end-first, s.joinedBefore(s.Number+1))
	t.value = uint64(top)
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
		a = atomic.LoadUint32(&s.marks[a]) // Another thread has given it a parent.
	}
	return false
}

// pushAll handles the arcs that need no search for roots in an inner loop with no nested loop, which is
// what a CPU runs best.
func (a components) pushAll(s *state, t task) {
	for arc := t.first; arc < t.end; arc++ {
		own := uint32(t.value)
		flag := s.touched[own]
		for ; arc < t.end; arc++ {
			if w := s.out.ends[arc]; s.touched[w]&flag == 0 && !joinRoots(s.marks, own, s.marks[w]) {
				break
			}
		}
		if arc < t.end {
			a.push(s, t, arc, s.out.ends[arc], markOnly)
			t.value = uint64(root(s.marks, own))
		}
	}
}

// joinRoots joins two vertices if that takes no search for their roots, and reports whether it did.
func joinRoots(parents []uint32, a, b uint32) bool {
	if a == b {
		return true
	}
	high, low := max(a, b), min(a, b)
	return parents[high] == low || atomic.CompareAndSwapUint32(&parents[high], high, low)
}

func (components) pullQuickly(s *state, v uint32) (active, pending bool) {
	return false, s.inFrontier(v)
}

// pull uses the outgoing arcs, and not the reversed ones, since joining has no direction.
func (a components) pull(s *state, v uint32) bool {
	t, stays, _ := a.expand(s, v, markOnly)
	a.pushAll(s, t)
	return stays
}

// root returns an ancestor of v that was a root when it was read. It also compresses the path to it.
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

// Flatten sets each vertex's parent to its root. It runs after every arc has been joined.
func Flatten(t *kernel.Thread, parents []uint32) {
	v := t.Global.X
	if v >= len(parents) {
		return
	}
	// Most vertices have their root already.
	if parent := parents[v]; parents[parent] != parent {
		kernel.AtomicMin(&parents[v], root(parents, parent))
	}
}
