package kernels

import (
	"math"
	"sync/atomic"
)

// unmarked is the mark of a vertex that no step has activated. As an int32 it is -1.
const unmarked = math.MaxUint32

// search is breadth-first search. A vertex's mark is its depth.
type search struct{}

func (search) start(s *state, v uint32) bool {
	mark := uint32(unmarked)
	if v == s.Source {
		mark = 0
	}
	s.marks[v] = mark
	return v == s.Source
}

func (search) isMarked(s *state, v uint32) bool { return s.marks[v] == s.Number+1 }

func (search) open(s *state, v uint32, _ bool) (t task, stays, deferred bool) {
	t.first, t.end = s.out.arcs(v)
	return t, false, false
}

func (search) push(s *state, _ task, _, w uint32, once bool) bool {
	if s.marks[w] != unmarked {
		return false
	}
	if once {
		return atomic.CompareAndSwapUint32(&s.marks[w], unmarked, s.Number+1)
	}
	s.marks[w] = s.Number + 1 // Whoever else stores here stores the same.
	return true
}

func (search) wantsPull(s *state, v uint32) bool { return s.marks[v] == unmarked }

func (search) pull(s *state, v uint32) bool {
	arc, end := s.in.arcs(v)
	found := false
	for ; arc < end && !found; arc++ {
		found = s.inFrontier(s.in.ends[arc])
	}
	if found {
		s.marks[v] = s.Number + 1
	}
	return found
}
