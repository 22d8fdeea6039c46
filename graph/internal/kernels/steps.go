package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

// launch has a method for each kernel that runs a step, by that kernel's name.
type launch struct {
	*state
	limits  Limits
	tallies []Tally
}

// Start is the step before the first. It leaves a queue and a bitset.
func (l launch) Start(t *kernel.Thread) { sweep(t, l.state, &l.tallies[0], starting, true) }

// Collect makes a queue and a bitset of the vertices that a step has marked.
func (l launch) Collect(t *kernel.Thread) { sweep(t, l.state, &l.tallies[0], collecting, true) }

// CollectBits is Collect with no queue.
func (l launch) CollectBits(t *kernel.Thread) { sweep(t, l.state, &l.tallies[0], collecting, false) }

// Sparse pushes from the queue into the next. A block shares the arcs of a hub.
func (l launch) Sparse(t *kernel.Thread) { l.push(t, blockTeam(t), true) }

// WarpSparse is Sparse with each warp on its own: no barrier spans the block.
func (l launch) WarpSparse(t *kernel.Thread) { l.push(t, warpTeam(t), true) }

// HybridPush pushes from the queue and only marks, which needs no atomic to keep a
// vertex from being queued twice. Collect follows it.
func (l launch) HybridPush(t *kernel.Thread) { l.push(t, blockTeam(t), false) }

func (l launch) push(t *kernel.Thread, m team, enqueue bool) {
	o := newOutput(t, m, &l.tallies[0])
	pushQueue(t, l.state, &o, enqueue)
}

// HybridPull pulls against the bitset, and leaves a queue and a bitset.
func (l launch) HybridPull(t *kernel.Thread) { sweep(t, l.state, &l.tallies[0], pulling, true) }

// Dense pulls against the bitset, and leaves the next.
func (l launch) Dense(t *kernel.Thread) { sweep(t, l.state, &l.tallies[0], pulling, false) }

// BlockDense is Dense with a run of the vertices in each block's shared memory.
func (l launch) BlockDense(t *kernel.Thread) { pullRuns(t, l.state, &l.tallies[0]) }

// Fused runs steps of Sparse with the grid's barrier between them, and leaves a
// tally for each, until it has filled them all or the limits stop it.
func (l launch) Fused(t *kernel.Thread) {
	o := newOutput(t, blockTeam(t), &l.tallies[0])
	for i := range l.tallies {
		o.total = &l.tallies[i]
		pushQueue(t, l.state, &o, true)
		t.SyncGrid()
		left := l.tallies[i]
		if l.Step = l.Next(left); l.limits.Stops(left) {
			break
		}
	}
}
