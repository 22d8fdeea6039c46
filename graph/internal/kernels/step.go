package kernels

import "math"

// Step is the parameters of one step.
type Step struct {
	// Shortest paths defer the vertices whose distance is beyond Bound, and raise it by Stride. See [Step.Next].
	Bound, Stride, BaseStride float64
	// Horizon is the greatest distance that [HybridPushRows] offers to a vertex. See [PullBeyond].
	Horizon float64
	// Number counts from 0. Its parity says which half of the queue and of the
	// bitset holds the frontier.
	Number uint32
	// Frontier is the number of active vertices.
	Frontier uint32
	// Source is where a search starts. For components it is the anchor of [Guide.Hub].
	Source, Hub uint32
	// Vertices is the number of vertices in the graph.
	Vertices uint32
	// FirstArcs is how many arcs of each vertex the first step of components joins.
	FirstArcs uint32
	// GradeOffset is subtracted from the upper bits of a distance to give its grade. See [state.grade].
	GradeOffset int32
}

// Tally describes the frontier that a step produces.
type Tally struct {
	// Arcs is the sum of the degrees of the Vertices.
	Vertices, Arcs uint32
	// Deferred counts the vertices that were moved to the next frontier without being expanded.
	Deferred uint32
	// Nearness encodes the least distance among the Vertices, so that a nearer vertex gives a larger value.
	// Only a sweep of shortest paths sets it: see [Tally.Nearest].
	Nearness uint32
}

// nearnessOf keeps the upper half of a distance's bits, inverted so that 0 means none.
func nearnessOf(distance uint64) uint32 { return ^uint32(distance >> 32) }

// Nearest returns the least distance in the frontier, rounded up a little.
func (t Tally) Nearest() float64 { return math.Float64frombits(uint64(^t.Nearness+1) << 32) }

// Work is what a step over the frontier has to look at.
func (t Tally) Work() int64 { return int64(t.Vertices) + int64(t.Arcs) }

// Next returns the parameters of the step after s, given the tally of the frontier that s produced.
//
// Shortest paths defer the vertices beyond Bound, whose distances are likely to fall again. The bound
// advances with the search, and its stride doubles while nearly all the vertices are deferred.
func (s Step) Next(next Tally) Step {
	const starved = 8
	if s.Frontier-next.Deferred <= next.Deferred/starved {
		s.Stride *= 2
	} else {
		s.Stride = s.BaseStride
	}
	if next.Deferred > 0 {
		s.Bound += s.Stride
	}
	s.Number, s.Frontier = s.Number+1, next.Vertices
	return s
}

// Limits bound the [Tally.Work] of a launch of [Fused].
type Limits struct {
	// Step bounds one step, and Launch the sum of all.
	Step, Launch int64
}

// Stops subtracts the next frontier's work from the launch's limit, and reports whether the launch ends
// before that frontier. The host repeats these calls to learn how many steps ran.
func (l *Limits) Stops(next Tally) bool {
	l.Launch -= next.Work()
	return next.Vertices == 0 || next.Work() > l.Step || l.Launch < 0
}
