package graph

import (
	"context"
	"math"
	"time"

	"github.com/vyre-runtime/vyre/engine/frontier"
	"github.com/vyre-runtime/vyre/graph/internal/kernels"
)

// algorithm is what the host needs to know about a kind of traversal.
type algorithm struct {
	name kernels.Algorithm
	// kind keeps the algorithm's timings apart from the others' in the planner.
	kind frontier.Kind
	// isWeighted is set for shortest paths, which reads weights and writes distances.
	isWeighted bool
	// visitsOnce is set for breadth-first search, in which a vertex is in the frontier only once.
	visitsOnce bool
	// isUnionFind is set for components, which follows each arc once and ignores its direction.
	isUnionFind bool
}

var (
	search     = &algorithm{name: kernels.Search, kind: frontier.Custom(0), visitsOnce: true}
	paths      = &algorithm{name: kernels.Paths, kind: frontier.Custom(1), isWeighted: true}
	components = &algorithm{name: kernels.Components, kind: frontier.Custom(2), isUnionFind: true}
)

// TraversalOption adjusts a traversal.
type TraversalOption func(*traversalOptions)

type traversalOptions struct {
	forced            frontier.Topology
	wantsPredecessors bool
}

// ForceTopology runs every step with one topology, instead of asking the planner. The empty topology leaves
// the choice to the planner.
func ForceTopology(t frontier.Topology) TraversalOption {
	return func(o *traversalOptions) { o.forced = t }
}

// Report says how a traversal ran.
type Report struct {
	// Steps counts the steps that led to the result, by their topology. If the steps of shortest paths
	// waste too much work, a single thread finishes the search, which does not count as a step.
	Steps map[frontier.Topology]int
	// Launches counts the kernels launched, those of lost attempts included.
	Launches int
	// Reruns counts the times that the traversal lost its state, and started again.
	Reruns int
	// Elapsed is the time until the result reached the host. It leaves out one-time costs: compiling,
	// reversing the arcs, and the overhead of each kernel's first launch, which copies the graph to the
	// device.
	Elapsed time.Duration
}

// Levels is the result of a breadth-first search.
type Levels struct {
	// Depths holds, for each vertex, the fewest edges on a path from the source, or -1 if there is no path.
	Depths []int32
	// Sizes counts the vertices at each depth. The source is at depth 0.
	Sizes []int32
	// Predecessors is nil without [WithPredecessors].
	Predecessors Predecessors
	Report       Report
}

// BFS searches breadth first from the vertex whose id is source.
func (r *Resident) BFS(ctx context.Context, source int64, options ...TraversalOption) (*Levels, error) {
	t, err := r.newTraversalFrom(search, source, options)
	if err != nil {
		return nil, err
	}
	depths := make([]int32, r.vertices.Len())
	if err := t.run(ctx, func() error { return readAs(ctx, t.marks, depths) }); err != nil {
		return nil, err
	}
	levels := &Levels{Depths: depths, Sizes: t.sizes, Report: t.report}
	if !t.wantsPredecessors {
		return levels, nil
	}
	levels.Predecessors, err = r.findPredecessors(ctx, int32(t.first.Source), t.isWeighted, func(vertex uint32) float64 {
		if depths[vertex] < 0 {
			return math.Inf(1)
		}
		return float64(depths[vertex])
	})
	if err != nil {
		return nil, err
	}
	return levels, nil
}

// Paths is the result of a search for shortest paths.
type Paths struct {
	// Distances holds the length of the shortest path to each vertex, or +Inf if there is none. The weights
	// are summed in order from the source.
	Distances []float64
	// Predecessors is nil without [WithPredecessors].
	Predecessors Predecessors
	Report       Report
}

// ShortestPaths finds the distance to every vertex from the vertex whose id is source. A weight that is
// negative or not finite, anywhere in the graph, is a [*vyre.InputError].
func (r *Resident) ShortestPaths(ctx context.Context, source int64, options ...TraversalOption) (*Paths, error) {
	if r.badWeight != nil {
		return nil, new(*r.badWeight)
	}
	t, err := r.newTraversalFrom(paths, source, options)
	if err != nil {
		return nil, err
	}
	distances := make([]float64, r.vertices.Len())
	if err := t.run(ctx, func() error { return readAs(ctx, t.distances, distances) }); err != nil {
		return nil, err
	}
	result := &Paths{Distances: distances, Report: t.report}
	if !t.wantsPredecessors {
		return result, nil
	}
	result.Predecessors, err = r.findPredecessors(ctx, int32(t.first.Source), t.isWeighted, func(vertex uint32) float64 { return distances[vertex] })
	if err != nil {
		return nil, err
	}
	return result, nil
}

// Components is a graph's weakly connected components.
type Components struct {
	// Labels holds, for each vertex, the lowest vertex index in its component.
	Labels []int32
	// Count is the number of components, and Largest is the number of vertices in the largest.
	Count, Largest int
	Report         Report
}

// Components finds the weakly connected components, that is, it ignores the direction of edges.
func (r *Resident) Components(ctx context.Context, options ...TraversalOption) (*Components, error) {
	t, err := r.newTraversal(components, int(r.anchor), options)
	if err != nil {
		return nil, err
	}
	c := &Components{Labels: make([]int32, r.vertices.Len())}
	err = t.run(ctx, func() error {
		if _, err := t.dispatch(ctx, "Flatten", oneThreadPer(len(c.Labels)), t.marks); err != nil {
			return err
		}
		return readAs(ctx, t.marks, c.Labels)
	})
	if err != nil {
		return nil, err
	}
	c.Report = t.report
	c.countComponents()
	return c, nil
}

// countComponents sets Count and Largest. To avoid allocating, it temporarily stores each component's size,
// negated, in the label of the component's first vertex.
func (c *Components) countComponents() {
	for v, first := range c.Labels {
		if int(first) == v {
			c.Labels[v] = 0
		}
		c.Labels[first]--
	}
	for v, label := range c.Labels {
		if label < 0 {
			c.Labels[v] = int32(v)
			c.Count++
			c.Largest = max(c.Largest, int(-label))
		}
	}
}
