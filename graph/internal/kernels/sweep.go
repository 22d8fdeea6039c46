package kernels

import (
	"math/bits"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/engine/kernel"
)

// A sweep has a thread for each vertex, and leaves the next frontier as a bitset. It has
// no loop over the grid and no atomic, which makes it several times faster on a CPU.
// countBits then takes a word of that bitset in each thread.

// start gives each vertex its first value. A search's first frontier is its source.
func start[A algorithm](t *kernel.Thread, s *state, total *Tally) {
	var a A
	if v := uint32(t.Global.X); v < s.Vertices && a.start(s, v) {
		s.queues[s.queueAt(s.Number+1)] = v
		*total = Tally{Vertices: 1, Arcs: s.out.degree(v)}
	}
}

func collect[A algorithm](t *kernel.Thread, s *state) {
	var a A
	v := uint32(t.Global.X)
	writeFrontierBit[A](t, s, v < s.Vertices && a.collect(s, v))
}

func pull[A algorithm](t *kernel.Thread, s *state) {
	var a A
	var active, pending bool
	v := uint32(t.Global.X)
	if v < s.Vertices {
		active, pending = a.pullQuickly(s, v)
	}
	writeFrontierBit[A](t, s, active || pending && a.pull(s, v))
}

// writeFrontierBit writes each thread's bit of the next frontier. Every thread must call it.
func writeFrontierBit[A algorithm](t *kernel.Thread, s *state, active bool) {
	var a A
	v := uint32(t.Global.X)
	var reached uint32
	if a.traits().tracksReached {
		reached = t.Ballot(s.marks[min(v, s.Vertices-1)] != unmarked)
	}
	word := t.Ballot(active)
	if t.Local.X%kernel.WarpSize == 0 && v < s.Vertices {
		s.bitsets[s.bitsetAt(s.Number+1)+v/wordBits] = word
		if a.traits().tracksReached {
			s.bitsets[s.reachedAt()+v/wordBits] = reached
		}
	}
}

// wordOfThread returns the first vertex of a thread's word of a bitset, and a bit for each
// of the word's vertices that exists.
func wordOfThread(t *kernel.Thread, s *state) (first, validBits uint32) {
	first = uint32(t.Global.X) * wordBits
	if first >= s.Vertices {
		return 0, 0
	}
	return first, ^uint32(0) >> (wordBits - min(s.Vertices-first, wordBits))
}

func lowestBit(word uint32) uint32 { return uint32(bits.TrailingZeros32(word)) }

// countBits tallies the bitset of the next frontier.
func countBits(t *kernel.Thread, s *state, total *Tally) {
	first, validBits := wordOfThread(t, s)
	word := s.bitsets[s.bitsetAt(s.Number+1)+first/wordBits] & validBits
	count := uint32(bits.OnesCount32(word))
	// If most of the word's bits are set, it is quicker to visit the clear ones and subtract.
	isFull := count > wordBits/2
	if isFull {
		word ^= validBits
	}
	var arcs uint32
	for ; word != 0; word &= word - 1 {
		arcs += s.out.degree(first + lowestBit(word))
	}
	if isFull {
		arcs = s.out.offsets[first+uint32(bits.OnesCount32(validBits))] - s.out.offsets[first] - arcs
	}
	addFromWarp(t, total, Tally{Vertices: count, Arcs: arcs})
}

// listBits is countBits that also makes the queue.
func listBits[A algorithm](t *kernel.Thread, s *state, total *Tally) {
	first, validBits := wordOfThread(t, s)
	enqueueWord[A](t, s, total, first, s.bitsets[s.bitsetAt(s.Number+1)+first/wordBits]&validBits)
}

// enqueueWord adds the vertices of a word to the next queue. Every thread must call it.
func enqueueWord[A algorithm](t *kernel.Thread, s *state, total *Tally, first, word uint32) {
	var a A
	var sum Tally
	place := s.queueAt(s.Number+1) + reserve(t, &total.Vertices, uint32(bits.OnesCount32(word)))
	for ; word != 0; word &= word - 1 {
		v := first + lowestBit(word)
		s.queues[place] = v
		if a.traits().tracksReached {
			s.marks[v] = s.Number + 1 // pullUnreached has yet to mark it.
		}
		place++
		sum.Arcs += s.out.degree(v)
		if a.traits().hasDistances {
			sum.Nearness = max(sum.Nearness, nearnessOf(s.distances[v]))
		}
	}
	addFromWarp(t, total, sum)
}

// packed is the shared memory of pullPacked. vertices lists the block's vertices that have yet to pull, and
// found has a bit for each vertex whose pull succeeded.
type packed struct {
	count    uint32
	vertices [BlockThreads]uint32
	found    [BlockThreads / wordBits]uint32
}

// pullPacked is a pulling sweep that packs a block's vertices with work left into shared
// memory, so that no thread idles beside one that pulls.
func pullPacked[A algorithm](t *kernel.Thread, s *state) {
	var a A
	p := kernel.Shared[packed](t)
	v, rank := uint32(t.Global.X), uint32(t.Local.X)
	var active, pending bool
	if v < s.Vertices {
		active, pending = a.pullQuickly(s, v)
	}
	appendWarp(t, p.vertices[:], &p.count, t.Ballot(pending), v)
	t.Sync()
	if rank < p.count {
		if w := p.vertices[rank]; a.pull(s, w) {
			atomic.AddUint32(&p.found[w%BlockThreads/wordBits], 1<<(w%wordBits))
		}
	}
	t.Sync()
	writeFrontierBit[A](t, s, active || p.found[rank/wordBits]>>(rank%wordBits)&1 != 0)
}

// pullUnreached is a pull for the end of a search. Each thread takes one word of the bitset of reached
// vertices, and visits only the vertices whose bits are clear. It writes both a bitset and a queue.
func pullUnreached[A algorithm](t *kernel.Thread, s *state, total *Tally) {
	first, validBits := wordOfThread(t, s)
	reachedAt := s.reachedAt() + first/wordBits
	var unreached uint32
	if validBits != 0 {
		unreached = validBits &^ s.bitsets[reachedAt]
	}

	found, pending := uint32(0), unreached
	if len(s.guides) > 0 {
		pending = 0
		for rest := unreached; rest != 0; rest &= rest - 1 {
			bit := lowestBit(rest)
			guide := s.guides[first+bit]
			found |= s.frontierBit(guide&^manyNeighbours) << bit
			pending |= guide / manyNeighbours << bit
		}
	}
	for rest := pending &^ found; rest != 0; rest &= rest - 1 {
		if bit := lowestBit(rest); s.hasActiveNeighbour(first + bit) {
			found |= 1 << bit
		}
	}
	if validBits != 0 {
		s.bitsets[s.bitsetAt(s.Number+1)+first/wordBits] = found
		s.bitsets[reachedAt] |= found
	}
	enqueueWord[A](t, s, total, first, found)
}
