package csr

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// IDs maps between vertex numbers and the ids that the input gave them.
type IDs struct {
	// Unsigned means that an id is the bits of a uint64.
	Unsigned bool

	count int
	// keys is sorted. It is nil when the keys are consecutive from first.
	keys  []uint64
	first uint64
}

// Len returns the number of vertices.
func (s *IDs) Len() int { return s.count }

// ID returns the id of a vertex.
func (s *IDs) ID(vertex int) int64 {
	if s.keys == nil {
		return int64((s.first + uint64(vertex)) ^ s.bias())
	}
	return int64(s.keys[vertex] ^ s.bias())
}

// Vertex is the inverse of ID.
func (s *IDs) Vertex(id int64) (vertex int, found bool) {
	if s.keys == nil {
		distance := s.key(id) - s.first
		return int(distance), distance < uint64(s.count)
	}
	return slices.BinarySearch(s.keys, s.key(id))
}

// key sorts as the id does.
func (s *IDs) key(id int64) uint64 { return uint64(id) ^ s.bias() }

func (s *IDs) bias() uint64 {
	if s.Unsigned {
		return 0
	}
	return 1 << 63
}

func (s *IDs) setKeys(sorted []uint64) {
	if s.count, s.first = len(sorted), sorted[0]; sorted[s.count-1]-s.first != uint64(s.count-1) {
		s.keys = sorted
	}
}

// table numbers ids of any size in the order in which they appear. It takes a
// third of the memory of a map, which matters when ids outnumber edges.
type table struct {
	ids []int64
	// slots holds a number plus one, or 0. It is at most half full.
	slots []uint32
	// seed keeps any one file from making every id collide.
	seed uint64
}

func newTable() *table { return &table{slots: make([]uint32, 1024), seed: rand.Uint64()} }

func (t *table) number(id int64) uint32 {
	slot := t.slot(id)
	if *slot != 0 {
		return *slot - 1
	}
	t.ids = append(t.ids, id)
	if *slot = uint32(len(t.ids)); 2*len(t.ids) > len(t.slots) {
		t.slots = make([]uint32, 2*len(t.slots))
		for number, known := range t.ids {
			*t.slot(known) = uint32(number + 1)
		}
	}
	return uint32(len(t.ids) - 1)
}

func (t *table) slot(id int64) *uint32 {
	const golden = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(uint64(id)^t.seed, golden)
	for at := bits.RotateLeft64((high^low)*golden, 32); ; at++ {
		if slot := &t.slots[at&uint64(len(t.slots)-1)]; *slot == 0 || t.ids[*slot-1] == id {
			return slot
		}
	}
}

// rank fills in ids, and returns the vertex of each of the table's numbers.
func (t *table) rank(ids *IDs) []uint32 {
	keys := make([]uint64, len(t.ids))
	for i, id := range t.ids {
		keys[i] = ids.key(id)
	}
	slices.Sort(keys)
	ids.setKeys(keys)
	vertices := make([]uint32, len(keys))
	for vertex := range vertices {
		vertices[t.number(ids.ID(vertex))] = uint32(vertex)
	}
	return vertices
}

// presence is the set of the ids that appear, when they are small enough for a bitset.
type presence struct {
	words []uint64
	// before counts the ids in earlier words.
	before []uint32
}

func newPresence(highest uint32) *presence {
	words := highest/64 + 1
	return &presence{make([]uint64, words), make([]uint32, words)}
}

func (p *presence) add(id uint32) { p.words[id/64] |= 1 << (id % 64) }

// rank fills in ids, after which vertex can be called.
func (p *presence) rank(ids *IDs) {
	count := 0
	for i, word := range p.words {
		p.before[i] = uint32(count)
		count += bits.OnesCount64(word)
	}
	keys := make([]uint64, 0, count)
	for i, word := range p.words {
		for ; word != 0; word &= word - 1 {
			keys = append(keys, ids.key(int64(64*i+bits.TrailingZeros64(word))))
		}
	}
	ids.setKeys(keys)
}

func (p *presence) vertex(id uint32) uint32 {
	return p.before[id/64] + uint32(bits.OnesCount64(p.words[id/64]&^(math.MaxUint64<<(id%64))))
}
