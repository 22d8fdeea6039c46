package kernels

import (
	"sync/atomic"

	"github.com/vyre-runtime/vyre/engine/kernel"
)

// visit is what a sweep does to a vertex.
type visit int

const (
	starting visit = iota
	collecting
	pulling
)

// run reports whether the vertex is in the next frontier.
func (how visit) run(s *state, v uint32) bool {
	var a algorithm
	switch how {
	case starting:
		return a.start(s, v)
	case collecting:
		return a.collect(s, v)
	}
	active, pending := a.glance(s, v)
	return active || pending && a.pull(s, v)
}

// sweep gives each vertex a thread, and leaves the next frontier as a bitset. With
// enqueue it leaves it as a queue too.
func sweep(t *kernel.Thread, s *state, total *Tally, how visit, enqueue bool) {
	o := newOutput(t, blockTeam(t), total)
	o.knowsDegrees = true // Here they lie side by side.
	number, blocks := o.inGrid(t)
	for base := number * BlockThreads; base < s.Vertices; base += blocks * BlockThreads {
		v := base + o.rank
		active := v < s.Vertices && how.run(s, v)
		word := t.Ballot(active)
		if o.rank%wordBits == 0 && v < s.Vertices {
			s.bitsets[s.bitsetAt(s.Number+1)+v/wordBits] = word
		}
		if enqueue {
			if active {
				o.own.Arcs += s.out.degree(v)
			}
			appendWarp(t, o.stage.vertices[:], &o.stage.counts[0], word, v)
			o.flush(t, s, o.room()-BlockThreads)
		} else if active {
			o.count(s, v)
		}
	}
	if enqueue {
		o.flush(t, s, 0)
	}
	o.finish(t)
}

const runWords = RunVertices / wordBits

// run is a block's piece of the graph.
type run struct {
	// pending lists the vertices that have yet to pull, and words is the next bitset.
	count   uint32
	pending [RunVertices]uint32
	words   [runWords]uint32
}

// pullRuns packs the vertices of a run that have work into shared memory, so that
// no thread idles beside one that pulls. It builds the run's bitset there too.
func pullRuns(t *kernel.Thread, s *state, total *Tally) {
	var a algorithm
	o, r := newOutput(t, blockTeam(t), total), kernel.Shared[run](t)
	number, blocks := o.inGrid(t)
	for first := number * RunVertices; first < s.Vertices; first += blocks * RunVertices {
		for base := first; base < first+RunVertices; base += BlockThreads {
			v, active, pending := base+o.rank, false, false
			if v < s.Vertices {
				active, pending = a.glance(s, v)
			}
			if active {
				o.count(s, v)
			}
			if word := t.Ballot(active); o.rank%wordBits == 0 {
				r.words[v/wordBits%runWords] = word
			}
			appendWarp(t, r.pending[:], &r.count, t.Ballot(pending), v)
		}
		t.Sync()
		for base, count := uint32(0), r.count; base < count; base += BlockThreads {
			if base+o.rank >= count {
				continue
			}
			if v := r.pending[base+o.rank]; a.pull(s, v) {
				atomic.AddUint32(&r.words[v/wordBits%runWords], 1<<(v%wordBits))
				o.count(s, v)
			}
		}
		t.Sync()
		if o.rank < runWords && first+o.rank*wordBits < s.Vertices {
			s.bitsets[s.bitsetAt(s.Number+1)+first/wordBits+o.rank] = r.words[o.rank]
		}
		if o.rank == 0 {
			r.count = 0
		}
		t.Sync()
	}
	o.finish(t)
}
