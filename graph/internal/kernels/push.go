package kernels

import (
	"sync/atomic"

	"github.com/vyre-runtime/vyre/engine/kernel"
)

// hubArcs is the number of arcs from which a task is shared by a whole team.
const hubArcs = 64

// hubs is the shared memory in which each team lists its tasks of hubArcs or more.
type hubs struct {
	counts [maxTeams]uint32
	tasks  [BlockThreads]task
}

// pushQueue runs a push step over the vertices in the queue. If enqueue is set, it builds the next queue.
// Otherwise it only marks the vertices that it activates.
func pushQueue[A algorithm](t *kernel.Thread, s *state, o *output, enqueue bool) {
	var a A
	shared := kernel.Shared[hubs](t)
	// A short queue is spread thinly, since each of its vertices can be a hub.
	number, teams := o.inGrid(t)
	share := min((s.Frontier+teams-1)/teams, o.size)
	for base := number * share; base < s.Frontier; base += teams * share {
		var own task
		if o.rank < share && base+o.rank < s.Frontier {
			v := s.queues[s.queueAt(s.Number)+base+o.rank]
			var stays, deferred bool
			own, stays, deferred = a.expand(s, v, enqueue)
			if stays && enqueue {
				o.add(s, v)
			}
			if deferred {
				o.threadTally.Deferred++
			} else if !enqueue {
				o.threadTally.Vertices++
				o.threadTally.Arcs += own.end - own.first
			}
			if own.end-own.first >= hubArcs {
				shared.tasks[o.index*o.size+atomic.AddUint32(&shared.counts[o.index], 1)-1] = own
				own.end = own.first
			}
		}
		for arc := own.first; arc < own.end; arc++ {
			pushArc[A](s, o, own, arc, enqueue)
		}
		o.sync(t)
		count := shared.counts[o.index]
		for hub := range count {
			pushHub[A](t, s, o, shared.tasks[o.index*o.size+hub], enqueue)
		}
		o.sync(t)
		if o.rank == 0 {
			shared.counts[o.index] = 0
		}
		o.flush(t, s, 0)
	}
	o.finish(t)
}

// pushRows is a push step with one thread for each vertex of the queue, and only marks vertices. A short
// queue is spread over the blocks, since each of its vertices can be a hub.
func pushRows[A algorithm](t *kernel.Thread, s *state, total *Tally) {
	var a A
	blocks, rank := uint32(t.GridDim.X), uint32(t.Local.X)
	share := (s.Frontier + blocks - 1) / blocks
	var own task
	var sum Tally
	if place := uint32(t.Block.X)*share + rank; rank < share && place < s.Frontier {
		var deferred bool
		own, _, deferred = a.expand(s, s.queues[s.queueAt(s.Number)+place], markOnly)
		sum = Tally{Vertices: 1, Arcs: own.end - own.first}
		if deferred {
			sum = Tally{Deferred: 1}
		}
	}
	addFromWarp(t, total, sum)
	a.pushAll(s, own)
}

func pushHub[A algorithm](t *kernel.Thread, s *state, o *output, hub task, enqueue bool) {
	// Take the arcs in pieces that fit the staging area.
	for first := hub.first; first < hub.end; first += o.capacity() / 2 {
		if enqueue {
			o.flush(t, s, o.capacity()/2)
		}
		for base, end := first, min(first+o.capacity()/2, hub.end); base < end; base += o.size {
			if arc := base + o.rank; arc < end {
				pushArc[A](s, o, hub, arc, enqueue)
			}
		}
	}
}

func pushArc[A algorithm](s *state, o *output, from task, arc uint32, enqueue bool) {
	var a A
	if w := s.out.ends[arc]; a.push(s, from, arc, w, enqueue) && enqueue {
		o.add(s, w)
	}
}
