// Package set has a set with a deterministic order, unlike a map. That keeps the core's decisions reproducible.
package set

import "slices"

// small is the largest size at which a set uses a linear search instead of a map.
const small = 8

// Set is a set with constant-time changes. The zero value is empty.
type Set[T comparable] struct {
	members []T
	// places has the index of each member, once there are too many to search.
	places map[T]int
}

// Members returns the set's own list, which is valid until the set changes.
func (s *Set[T]) Members() []T { return s.members }

// Len returns the number of members.
func (s *Set[T]) Len() int { return len(s.members) }

func (s *Set[T]) find(member T) int {
	if s.places == nil {
		return slices.Index(s.members, member)
	}
	if at, ok := s.places[member]; ok {
		return at
	}
	return -1
}

// Has reports whether member is in the set.
func (s *Set[T]) Has(member T) bool { return s.find(member) >= 0 }

// Add puts member last, unless it is there. It reports whether it was new.
func (s *Set[T]) Add(member T) bool {
	if s.Has(member) {
		return false
	}
	s.members = append(s.members, member)
	if s.places != nil {
		s.places[member] = len(s.members) - 1
	} else if len(s.members) > small {
		s.places = make(map[T]int)
		for at, m := range s.members {
			s.places[m] = at
		}
	}
	return true
}

// Remove takes member out, if it is there. The last member takes its place.
func (s *Set[T]) Remove(member T) {
	at := s.find(member)
	if at < 0 {
		return
	}
	last := len(s.members) - 1
	s.members[at] = s.members[last]
	if s.places != nil {
		s.places[s.members[at]] = at
		delete(s.places, member)
	}
	s.members = slices.Delete(s.members, last, last+1)
}

// Clear empties the set, and keeps the memory of its list.
func (s *Set[T]) Clear() {
	clear(s.members)
	s.members = s.members[:0]
	s.places = nil
}
