package core

import "slices"

// smallSet is the most members that are searched for rather than looked up.
const smallSet = 8

// set takes constant time for each change. Unlike a map's, the order of its members
// depends only on what was done to it. The zero value is empty.
type set[T comparable] struct {
	members []T
	// places is made once there are too many to search.
	places map[T]int
}

func (s *set[T]) find(member T) int {
	if s.places == nil {
		return slices.Index(s.members, member)
	}
	if at, ok := s.places[member]; ok {
		return at
	}
	return -1
}

func (s *set[T]) has(member T) bool { return s.find(member) >= 0 }

func (s *set[T]) add(member T) {
	if s.has(member) {
		return
	}
	s.members = append(s.members, member)
	if s.places != nil {
		s.places[member] = len(s.members) - 1
	} else if len(s.members) > smallSet {
		s.places = make(map[T]int)
		for at, m := range s.members {
			s.places[m] = at
		}
	}
}

// remove puts the last member in the place of the one that goes.
func (s *set[T]) remove(member T) {
	at, last := s.find(member), len(s.members)-1
	if at < 0 {
		return
	}
	if s.members[at] = s.members[last]; s.places != nil {
		s.places[s.members[at]] = at
		delete(s.places, member)
	}
	s.members = slices.Delete(s.members, last, last+1)
}

// empty keeps the memory of the list.
func (s *set[T]) empty() {
	clear(s.members)
	s.members, s.places = s.members[:0], nil
}
