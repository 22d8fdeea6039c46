package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

// The kernels take the same arguments, and run in blocks of [BlockThreads] on a
// grid of any size. Each adds to tallies, which start as zero.

// Start is the step before the first. It leaves a queue and a bitset.
func Start(t *kernel.Thread, step Step, tallies []Tally,
	offsets, targets []uint32, weights []float64, inOffsets, sources []uint32, inWeights []float64,
	guides, marks []uint32, touched []uint8, distances []uint64, queues, bitsets []uint32,
) {
	s := state{step, rows{offsets, targets, weights}, rows{inOffsets, sources, inWeights}, guides, marks, touched, distances, queues, bitsets}
	sweep(t, &s, &tallies[0], starting, true)
}

// Collect makes a queue and a bitset of the vertices that a step has marked.
func Collect(t *kernel.Thread, step Step, tallies []Tally,
	offsets, targets []uint32, weights []float64, inOffsets, sources []uint32, inWeights []float64,
	guides, marks []uint32, touched []uint8, distances []uint64, queues, bitsets []uint32,
) {
	s := state{step, rows{offsets, targets, weights}, rows{inOffsets, sources, inWeights}, guides, marks, touched, distances, queues, bitsets}
	sweep(t, &s, &tallies[0], collecting, true)
}

// CollectBits is [Collect] with no queue.
func CollectBits(t *kernel.Thread, step Step, tallies []Tally,
	offsets, targets []uint32, weights []float64, inOffsets, sources []uint32, inWeights []float64,
	guides, marks []uint32, touched []uint8, distances []uint64, queues, bitsets []uint32,
) {
	s := state{step, rows{offsets, targets, weights}, rows{inOffsets, sources, inWeights}, guides, marks, touched, distances, queues, bitsets}
	sweep(t, &s, &tallies[0], collecting, false)
}

// Sparse pushes from the queue into the next. A block shares the arcs of a hub.
func Sparse(t *kernel.Thread, step Step, tallies []Tally,
	offsets, targets []uint32, weights []float64, inOffsets, sources []uint32, inWeights []float64,
	guides, marks []uint32, touched []uint8, distances []uint64, queues, bitsets []uint32,
) {
	s := state{step, rows{offsets, targets, weights}, rows{inOffsets, sources, inWeights}, guides, marks, touched, distances, queues, bitsets}
	o := newOutput(t, blockTeam(t), &tallies[0])
	pushQueue(t, &s, &o, true)
}

// WarpSparse is [Sparse] with each warp on its own: no barrier spans the block.
func WarpSparse(t *kernel.Thread, step Step, tallies []Tally,
	offsets, targets []uint32, weights []float64, inOffsets, sources []uint32, inWeights []float64,
	guides, marks []uint32, touched []uint8, distances []uint64, queues, bitsets []uint32,
) {
	s := state{step, rows{offsets, targets, weights}, rows{inOffsets, sources, inWeights}, guides, marks, touched, distances, queues, bitsets}
	o := newOutput(t, warpTeam(t), &tallies[0])
	pushQueue(t, &s, &o, true)
}

// HybridPush pushes from the queue and only marks, which needs no atomic to keep a
// vertex from being queued twice. [Collect] follows it.
func HybridPush(t *kernel.Thread, step Step, tallies []Tally,
	offsets, targets []uint32, weights []float64, inOffsets, sources []uint32, inWeights []float64,
	guides, marks []uint32, touched []uint8, distances []uint64, queues, bitsets []uint32,
) {
	s := state{step, rows{offsets, targets, weights}, rows{inOffsets, sources, inWeights}, guides, marks, touched, distances, queues, bitsets}
	o := newOutput(t, blockTeam(t), &tallies[0])
	pushQueue(t, &s, &o, false)
}

// HybridPull pulls against the bitset, and leaves a queue and a bitset.
func HybridPull(t *kernel.Thread, step Step, tallies []Tally,
	offsets, targets []uint32, weights []float64, inOffsets, sources []uint32, inWeights []float64,
	guides, marks []uint32, touched []uint8, distances []uint64, queues, bitsets []uint32,
) {
	s := state{step, rows{offsets, targets, weights}, rows{inOffsets, sources, inWeights}, guides, marks, touched, distances, queues, bitsets}
	sweep(t, &s, &tallies[0], pulling, true)
}

// Dense pulls against the bitset, and leaves the next.
func Dense(t *kernel.Thread, step Step, tallies []Tally,
	offsets, targets []uint32, weights []float64, inOffsets, sources []uint32, inWeights []float64,
	guides, marks []uint32, touched []uint8, distances []uint64, queues, bitsets []uint32,
) {
	s := state{step, rows{offsets, targets, weights}, rows{inOffsets, sources, inWeights}, guides, marks, touched, distances, queues, bitsets}
	sweep(t, &s, &tallies[0], pulling, false)
}

// BlockDense is [Dense] with a run of the vertices in each block's shared memory.
func BlockDense(t *kernel.Thread, step Step, tallies []Tally,
	offsets, targets []uint32, weights []float64, inOffsets, sources []uint32, inWeights []float64,
	guides, marks []uint32, touched []uint8, distances []uint64, queues, bitsets []uint32,
) {
	s := state{step, rows{offsets, targets, weights}, rows{inOffsets, sources, inWeights}, guides, marks, touched, distances, queues, bitsets}
	pullRuns(t, &s, &tallies[0])
}

// Fused runs steps of [Sparse] with the grid's barrier between them, and leaves a
// tally for each, until it has filled them all or the limits stop it.
func Fused(t *kernel.Thread, step Step, tallies []Tally,
	offsets, targets []uint32, weights []float64, inOffsets, sources []uint32, inWeights []float64,
	guides, marks []uint32, touched []uint8, distances []uint64, queues, bitsets []uint32, limits Limits,
) {
	s := state{step, rows{offsets, targets, weights}, rows{inOffsets, sources, inWeights}, guides, marks, touched, distances, queues, bitsets}
	o := newOutput(t, blockTeam(t), &tallies[0])
	for i := range tallies {
		o.total = &tallies[i]
		pushQueue(t, &s, &o, true)
		t.SyncGrid()
		left := tallies[i]
		if s.Step = s.Next(left); limits.Stops(left) {
			break
		}
	}
}

// Flatten gives each vertex its root for a parent, once every arc is joined.
func Flatten(t *kernel.Thread, parents []uint32) {
	for v := t.Global.X; v < len(parents); v += t.GridDim.X * t.BlockDim.X {
		if top := root(parents, uint32(v)); top != parents[v] {
			kernel.AtomicMin(&parents[v], top)
		}
	}
}
