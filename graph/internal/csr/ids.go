package csr

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
)

// IDs maps between vertex numbers and the ids that the input gave them.
type IDs struct {
	// Unsigned means that an id is the bits of a uint64.
	Unsigned bool

	count int
	// first is the lowest key. low and high hold the two halves of each key's distance from it. high is nil if every
	// distance fits 32 bits, and both are nil if the keys are consecutive.
	first     uint64
	low, high []uint32
}

// SortedIDs numbers the given ids, which must be distinct, ascending, and at least one.
func SortedIDs(sorted []int64) (ids IDs) {
	keys := make([]uint64, len(sorted))
	for i, id := range sorted {
		keys[i] = ids.key(id)
	}
	ids.setKeys(len(keys), keys[0], keys[len(keys)-1], slices.Values(keys))
	return ids
}

// Len returns the number of vertices.
func (s *IDs) Len() int { return s.count }

// ID returns the id of a vertex.
func (s *IDs) ID(vertex int) int64 { return int64((s.first + s.distance(vertex)) ^ s.bias()) }

func (s *IDs) distance(vertex int) uint64 {
	switch {
	case s.low == nil:
		return uint64(vertex)
	case s.high == nil:
		return uint64(s.low[vertex])
	}
	return uint64(s.high[vertex])<<32 | uint64(s.low[vertex])
}

// Vertex is the inverse of ID.
func (s *IDs) Vertex(id int64) (vertex int, found bool) {
	distance := s.key(id) - s.first
	return sort.Find(s.count, func(vertex int) int { return cmp.Compare(distance, s.distance(vertex)) })
}

// key maps an id to a uint64 that sorts in the same order.
func (s *IDs) key(id int64) uint64 { return uint64(id) ^ s.bias() }

func (s *IDs) bias() uint64 {
	if s.Unsigned {
		return 0
	}
	return 1 << 63
}

// setKeys stores count keys, which come in ascending order from first to last.
func (s *IDs) setKeys(count int, first, last uint64, keys iter.Seq[uint64]) {
	s.count, s.first = count, first
	if last-first == uint64(count-1) {
		return
	}
	s.low = make([]uint32, 0, count)
	if last-first > math.MaxUint32 {
		s.high = make([]uint32, 0, count)
	}
	for key := range keys {
		s.low = append(s.low, uint32(key-first))
		if s.high != nil {
			s.high = append(s.high, uint32((key-first)>>32))
		}
	}
}
