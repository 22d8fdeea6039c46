package kernels

import (
	"math"
	"sync/atomic"
)

// unmarked is the mark of a vertex that no step has activated. As an int32 it is -1.
const unmarked = math.MaxUint32

func (s *state) markSource(v uint32) bool {
	mark := uint32(unmarked)
	if v == s.Source {
		mark = 0
	}
	s.marks[v] = mark
	return v == s.Source
}

// search is breadth-first search. A vertex's mark is its depth.
type search struct{}

func (search) traits() traits { return traits{tracksReached: true} }

func (search) start(s *state, v uint32) bool {
	s.touched[v] = 0
	return s.markSource(v)
}

func (search) collect(s *state, v uint32) bool {
	mark := s.marks[v]
	if touched := s.touched[v]; mark == unmarked && touched != 0 {
		mark = s.Number + 1
	}
	s.marks[v] = mark
	return mark == s.Number+1
}

func (search) expand(s *state, v uint32, _ bool) (t task, stays, deferred bool) {
	t.first, t.end = s.out.arcs(v)
	return t, false, false
}

func (search) push(s *state, _ task, _, w uint32, exclusive bool) bool {
	if !exclusive {
		s.touched[w] = 1 // This store depends on no load, so the thread never waits for memory.
		return false
	}
	return s.marks[w] == unmarked && atomic.CompareAndSwapUint32(&s.marks[w], unmarked, s.Number+1)
}

func (a search) pushAll(s *state, t task) {
	for arc := t.first; arc < t.end; arc++ {
		a.push(s, t, arc, s.out.ends[arc], markOnly)
	}
}

func (search) pullQuickly(s *state, v uint32) (active, pending bool) {
	mark := s.marks[v]
	if len(s.guides) == 0 {
		return false, mark == unmarked
	}
	// Every thread loads and stores, which is cheaper than a divergent branch.
	guide := s.guides[v]
	guideIsActive := s.inFrontier(guide &^ manyNeighbours)
	active = mark == unmarked && guideIsActive
	pending = mark == unmarked && !guideIsActive && guide&manyNeighbours != 0
	if active {
		mark = s.Number + 1
	}
	s.marks[v] = mark
	return active, pending
}

func (search) pull(s *state, v uint32) bool {
	found := s.hasActiveNeighbour(v)
	if found {
		s.marks[v] = s.Number + 1
	}
	return found
}

func (s *state) hasActiveNeighbour(v uint32) bool {
	arc, end := s.in.arcs(v)
	// The first arc is tested outside the loop. Neighbouring threads then wait for their rows' memory
	// together, even on a device that runs each thread's loop on its own.
	found := arc < end && s.inFrontier(s.in.ends[arc])
	for arc++; arc < end && !found; arc++ {
		found = s.inFrontier(s.in.ends[arc])
	}
	return found
}
