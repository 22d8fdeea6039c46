package kernels

import (
	"math/bits"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/engine/kernel"
)

// team is a group of threads that share work: a block, or one warp.
type team struct {
	isWarp bool
	// rank is this thread's index in the team, and index is the team's index in the block.
	size, rank, index uint32
}

func blockTeam(t *kernel.Thread) team {
	return team{size: uint32(t.BlockDim.X), rank: uint32(t.Local.X)}
}

func warpTeam(t *kernel.Thread) team {
	return team{isWarp: true, size: kernel.WarpSize, rank: uint32(t.Local.X) % kernel.WarpSize, index: uint32(t.Local.X) / kernel.WarpSize}
}

func (m team) sync(t *kernel.Thread) {
	if m.isWarp {
		t.SyncWarp()
	} else {
		t.Sync()
	}
}

// inGrid returns the team's index in the grid, and the number of teams in the grid.
func (m team) inGrid(t *kernel.Thread) (number, teams uint32) {
	perBlock := uint32(t.BlockDim.X) / m.size
	return uint32(t.Block.X)*perBlock + m.index, uint32(t.GridDim.X) * perBlock
}

const (
	maxTeams = BlockThreads / kernel.WarpSize
	// stagedPerThread is how many vertices the staging area holds for each thread.
	stagedPerThread = 16
)

// stagingArea is the shared memory of an [output], with a part for each team.
type stagingArea struct {
	counts, places [maxTeams]uint32
	sums           [maxTeams]Tally
	vertices       [stagedPerThread * BlockThreads]uint32
}

// output gathers the next frontier. Vertices wait in shared memory, so that a team reserves room in the queue for
// many with one atomic. Every thread of the team must call each method, except add.
type output struct {
	team
	stage *stagingArea
	// threadTally is what this thread has yet to add to the total.
	threadTally Tally
	total       *Tally
}

func newOutput(t *kernel.Thread, m team, total *Tally) *output {
	return &output{team: m, stage: kernel.Shared[stagingArea](t), total: total}
}

func (o *output) capacity() uint32 { return stagedPerThread * o.size }

func (o *output) add(s *state, v uint32) {
	if slot := atomic.AddUint32(&o.stage.counts[o.index], 1) - 1; slot < o.capacity() {
		o.stage.vertices[o.index*o.capacity()+slot] = v
	} else {
		o.enqueue(s, atomic.AddUint32(&o.total.Vertices, 1)-1, v)
	}
}

// appendWarp adds to a list the v of each lane in a ballot, with one atomic. Every
// thread of the warp must call it.
func appendWarp(t *kernel.Thread, list []uint32, length *uint32, lanes, v uint32) {
	if lanes == 0 {
		return
	}
	var first uint32
	lane := uint32(t.Local.X) % kernel.WarpSize
	count := uint32(bits.OnesCount32(lanes))
	if lane == 0 {
		first = atomic.AddUint32(length, count) - count
	}
	first = kernel.Shuffle(t, first, 0)
	if lanes>>lane&1 != 0 {
		list[first+uint32(bits.OnesCount32(lanes&(1<<lane-1)))] = v
	}
}

func (o *output) enqueue(s *state, place, v uint32) {
	s.queues[s.queueAt(s.Number+1)+place] = v
	o.threadTally.Arcs += s.out.degree(v)
}

// flush moves the staged vertices to the queue, if there are more than threshold. It is also a barrier.
func (o *output) flush(t *kernel.Thread, s *state, threshold uint32) {
	o.sync(t)
	staged := min(o.stage.counts[o.index], o.capacity())
	o.sync(t)
	if staged <= threshold {
		return
	}
	if o.rank == 0 {
		o.stage.places[o.index] = atomic.AddUint32(&o.total.Vertices, staged) - staged
		o.stage.counts[o.index] = 0
	}
	o.sync(t)
	place := o.stage.places[o.index]
	for base := uint32(0); base < staged; base += o.size {
		if slot := base + o.rank; slot < staged {
			o.enqueue(s, place+slot, o.stage.vertices[o.index*o.capacity()+slot])
		}
	}
	o.sync(t)
}

// finish completes the total, with one atomic on each field for the whole team.
func (o *output) finish(t *kernel.Thread) {
	sum := &o.stage.sums[o.index]
	addTally(sum, o.threadTally)
	o.sync(t)
	o.threadTally = (Tally{})
	if o.rank == 0 {
		addTally(o.total, *sum)
		*sum = Tally{}
	}
}

func addTally(to *Tally, t Tally) {
	if t.Vertices != 0 {
		atomic.AddUint32(&to.Vertices, t.Vertices)
	}
	if t.Arcs != 0 {
		atomic.AddUint32(&to.Arcs, t.Arcs)
	}
	if t.Deferred != 0 {
		atomic.AddUint32(&to.Deferred, t.Deferred)
	}
}

// addFromWarp adds each thread's tally to the total, with one atomic on each field for the
// warp. Every thread of the warp must call it.
func addFromWarp(t *kernel.Thread, total *Tally, own Tally) {
	sum := Tally{Vertices: kernel.WarpSum(t, own.Vertices), Arcs: kernel.WarpSum(t, own.Arcs), Deferred: kernel.WarpSum(t, own.Deferred)}
	nearness := kernel.WarpMax(t, own.Nearness)
	if t.Lane() != 0 {
		return
	}
	addTally(total, sum)
	if nearness != 0 {
		kernel.RelaxedMax(&total.Nearness, nearness)
	}
}

// reserve adds each thread's count to a length, with one atomic for the warp, and returns
// where the thread's items go. Every thread of the warp must call it.
func reserve(t *kernel.Thread, length *uint32, count uint32) uint32 {
	upToHere := count
	for distance := 1; distance < kernel.WarpSize; distance *= 2 {
		if below := kernel.ShuffleUp(t, upToHere, distance); t.Lane() >= distance {
			upToHere += below
		}
	}
	var first uint32
	if t.Lane() == kernel.WarpSize-1 && upToHere != 0 {
		first = kernel.RelaxedAdd(length, upToHere)
	}
	return kernel.Shuffle(t, first, kernel.WarpSize-1) + upToHere - count
}
