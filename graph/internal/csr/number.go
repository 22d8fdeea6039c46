package csr

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// idTable numbers ids of any size in the order in which they appear. It takes a
// third of the memory of a map, which matters when ids outnumber edges.
type idTable struct {
	ids []int64
	// slots holds a number plus one, or 0. It is at most half full.
	slots []uint32
	// seed is random, so that no file can be made in which every id collides.
	seed uint64
}

func newIDTable() *idTable { return &idTable{slots: make([]uint32, 1024), seed: rand.Uint64()} }

// lookupBatch is how many ids the table should be asked for at once.
const lookupBatch = 256

// numberAll stores the number of each id in numbers, and adds the ids that are new. It works in stages, so
// that the cache misses of each loop overlap, which keeps the time linear.
func (t *idTable) numberAll(ids []int64, numbers []uint32) {
	var found [lookupBatch]int64
	for i, id := range ids {
		numbers[i] = t.slots[t.firstSlot(id)]
	}
	for i := 0; i < len(ids) && len(t.ids) > 0; i++ {
		found[i] = t.ids[max(numbers[i], 1)-1]
	}
	for i, id := range ids {
		if numbers[i] != 0 && found[i] == id {
			numbers[i]--
		} else {
			numbers[i] = t.number(id)
		}
	}
}

func (t *idTable) number(id int64) uint32 {
	at := t.firstSlot(id)
	for ; t.slots[at] != 0; at = t.nextSlot(at) {
		if number := t.slots[at] - 1; t.ids[number] == id {
			return number
		}
	}
	t.ids = append(t.ids, id)
	t.slots[at] = uint32(len(t.ids))
	if 2*len(t.ids) > len(t.slots) {
		t.grow()
	}
	return uint32(len(t.ids) - 1)
}

func (t *idTable) grow() {
	t.slots = make([]uint32, 2*len(t.slots))
	for number, id := range t.ids {
		at := t.firstSlot(id)
		for t.slots[at] != 0 {
			at = t.nextSlot(at)
		}
		t.slots[at] = uint32(number + 1)
	}
}

// firstSlot is the first slot that an id may be in.
func (t *idTable) firstSlot(id int64) int {
	const golden = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(uint64(id)^t.seed, golden)
	return int(bits.RotateLeft64((high^low)*golden, 32)) & (len(t.slots) - 1)
}

func (t *idTable) nextSlot(slot int) int { return (slot + 1) & (len(t.slots) - 1) }

// rank fills in ids, and returns the vertex of each of the table's numbers. The table cannot be used afterwards.
func (t *idTable) rank(ids *IDs) []uint32 {
	keys := make([]uint64, len(t.ids))
	for i, id := range t.ids {
		keys[i] = ids.key(id)
	}
	slices.Sort(keys)
	vertices := make([]uint32, len(keys))
	var wanted [lookupBatch]int64
	var numbers [lookupBatch]uint32
	for first := 0; first < len(keys); first += lookupBatch {
		count := min(lookupBatch, len(keys)-first)
		for i := range count {
			wanted[i] = int64(keys[first+i] ^ ids.bias())
		}
		t.numberAll(wanted[:count], numbers[:])
		for i := range count {
			vertices[numbers[i]] = uint32(first + i)
		}
	}
	*t = idTable{}
	ids.setKeys(len(keys), keys[0], keys[len(keys)-1], slices.Values(keys))
	return vertices
}

// idBitset is the set of the ids that appear, when they are small enough for a bitset.
type idBitset struct {
	words []uint64
	// before counts the ids in earlier words.
	before []uint32
}

func newIDBitset(highest uint32) *idBitset {
	words := highest/64 + 1
	return &idBitset{make([]uint64, words), make([]uint32, words)}
}

func (p *idBitset) add(id uint32) { p.words[id/64] |= 1 << (id % 64) }

// rank fills in ids, after which vertex can be called.
func (p *idBitset) rank(ids *IDs) {
	count := 0
	lowest := int64(math.MaxInt64)
	highest := int64(0)
	for i, word := range p.words {
		p.before[i] = uint32(count)
		count += bits.OnesCount64(word)
		if word != 0 {
			lowest = min(lowest, int64(64*i+bits.TrailingZeros64(word)))
			highest = int64(64*i + bits.Len64(word) - 1)
		}
	}
	ids.setKeys(count, ids.key(lowest), ids.key(highest), func(yield func(uint64) bool) {
		for i, word := range p.words {
			for ; word != 0; word &= word - 1 {
				if !yield(ids.key(int64(64*i + bits.TrailingZeros64(word)))) {
					return
				}
			}
		}
	})
}

func (p *idBitset) vertex(id uint32) uint32 {
	return p.before[id/64] + uint32(bits.OnesCount64(p.words[id/64]&^(math.MaxUint64<<(id%64))))
}
