package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

// This file has the kernels that run a step. Each is generic in the algorithm, and runs in
// blocks of [BlockThreads].

// stepArgs is the parameters of a step's kernel. A dispatch passes its fields one by one.
type stepArgs struct {
	// steps has one element. It is a slice because the CPU device compiles a kernel again
	// whenever an integer parameter grows much.
	steps  []Step
	limits Limits
	// tallies start at zero, and the kernel adds to them.
	tallies []Tally
	memory
}

func (args *stepArgs) state() *state { return &state{args.steps[0], args.memory} }

// Start initialises every vertex before the first step. If the algorithm has a source, it makes the first
// queue.
func Start[A algorithm](t *kernel.Thread, args stepArgs) {
	start[A](t, args.state(), &args.tallies[0])
}

// Collect makes a bitset of the vertices that a step has marked.
func Collect[A algorithm](t *kernel.Thread, args stepArgs) { collect[A](t, args.state()) }

// CountBits tallies the bitset that a sweep has left.
func CountBits[A algorithm](t *kernel.Thread, args stepArgs) {
	countBits(t, args.state(), &args.tallies[0])
}

// ListBits is CountBits that also leaves a queue.
func ListBits[A algorithm](t *kernel.Thread, args stepArgs) {
	listBits[A](t, args.state(), &args.tallies[0])
}

// Sparse pushes from the queue into the next. A block shares the arcs of a hub.
func Sparse[A algorithm](t *kernel.Thread, args stepArgs) {
	pushQueue[A](t, args.state(), newOutput(t, blockTeam(t), &args.tallies[0]), andEnqueue)
}

// WarpSparse is Sparse with each warp on its own: no barrier spans the block.
func WarpSparse[A algorithm](t *kernel.Thread, args stepArgs) {
	pushQueue[A](t, args.state(), newOutput(t, warpTeam(t), &args.tallies[0]), andEnqueue)
}

// HybridPush pushes from the queue and only marks, which needs no atomic to keep a
// vertex from being queued twice. Its tally is the vertices and arcs that it
// pushed from, and Collect follows it.
func HybridPush[A algorithm](t *kernel.Thread, args stepArgs) {
	pushQueue[A](t, args.state(), newOutput(t, blockTeam(t), &args.tallies[0]), markOnly)
}

// HybridPushRows is HybridPush for a CPU, whose cores are fastest along whole rows.
func HybridPushRows[A algorithm](t *kernel.Thread, args stepArgs) {
	pushRows[A](t, args.state(), &args.tallies[0])
}

// HybridPullUnreached is a pull for a search that has reached most vertices.
func HybridPullUnreached[A algorithm](t *kernel.Thread, args stepArgs) {
	pullUnreached[A](t, args.state(), &args.tallies[0])
}

// Dense pulls from the frontier's bitset, and writes the next bitset.
func Dense[A algorithm](t *kernel.Thread, args stepArgs) { pull[A](t, args.state()) }

// BlockDense is like Dense, but first packs the vertices that have work into each block's shared memory.
func BlockDense[A algorithm](t *kernel.Thread, args stepArgs) { pullPacked[A](t, args.state()) }

// Fused runs steps of Sparse with the grid's barrier between them. It writes a tally for each step, and
// stops when the tallies are used up or it has reached the limits.
func Fused[A algorithm](t *kernel.Thread, args stepArgs) {
	s := args.state()
	o := newOutput(t, blockTeam(t), &args.tallies[0])
	for i := range args.tallies {
		o.total = &args.tallies[i]
		pushQueue[A](t, s, o, andEnqueue)
		t.SyncGrid()
		next := args.tallies[i]
		s.Step = s.Next(next)
		if args.limits.Stops(next) {
			break
		}
	}
}
