package graph

import (
	"context"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/graph/internal/kernels"
)

// A step of shortest paths relaxes many vertices at once, and some of that work is wasted. On some graphs
// the waste grows as the square of the graph's size. So the steps get about as much time as one thread
// would need for Dijkstra's algorithm. If they are not done by then, one thread finishes the search.

// relativeSpeed compares a step on the whole device with Dijkstra's algorithm in one thread.
type relativeSpeed struct {
	// speedup is how many vertices and arcs a step handles while the one thread handles one.
	speedup int64
	// perStep is the fixed cost of a step, in vertices and arcs.
	perStep int64
	// perLaunch is how many vertices and arcs the one thread handles in a launch. It keeps the launch well
	// within a kernel's time limit.
	perLaunch int
}

func (m deviceLimits) relativeSpeed() relativeSpeed {
	units := int64(m.computeUnits)
	if m.isCPU {
		return relativeSpeed{speedup: 4 * units, perStep: 128 * units, perLaunch: 1 << 20}
	}
	return relativeSpeed{speedup: 32 * units, perStep: 64 * units, perLaunch: 1 << 17}
}

// workLeft is how many vertices and arcs the steps may still handle before one thread takes over. A small graph gets
// the allowance of a larger one, so it never runs out.
func (t *traversal) workLeft() int64 {
	const leastSize, endless = 1 << 19, 1 << 62
	if !t.isWeighted || t.forced != "" {
		return endless
	}
	p := t.relativeSpeed()
	return p.speedup*max(t.graph.size(), leastSize) - p.perStep*int64(t.step.Number) - t.work
}

// finishByDijkstra completes shortest paths in one thread, from the current frontier.
func (t *traversal) finishByDijkstra(ctx context.Context) error {
	if err := t.ensureFormat(ctx, queue); err != nil {
		return err
	}
	out := t.graph.out
	backlog := []kernels.Backlog{{Unsorted: t.frontier.Vertices}}
	for !backlog[0].IsEmpty() {
		_, err := t.dispatch(ctx, "Dijkstra", vyre.Grid(1).Block(1),
			t.step, t.relativeSpeed().perLaunch, vyre.InOut(backlog), out.offsets, out.ends, out.weights, t.distances, t.queues)
		if err != nil {
			return err
		}
	}
	t.frontier = kernels.Tally{}
	return nil
}
