package graph

import (
	"errors"
	"math"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/engine/frontier"
	"github.com/vyre-runtime/vyre/gpu"
)

const (
	// smallWorkPerUnit is the most vertices and arcs, for each compute unit, in a
	// step that is worth fusing.
	smallWorkPerUnit = 1 << 14
	// sweptPerArc is how many vertices a sweep passes over for the cost of an arc.
	sweptPerArc = 4
	// pullDensity is the density from which a search that can stop at a vertex's
	// first active neighbour gains by pulling.
	pullDensity = 0.07
	// pullDegree is the average degree below which a pull seldom repays a second
	// copy of the graph on the device.
	pullDegree = 4
)

// choose asks the planner how to run the next step.
func (t *traversal) choose() (frontier.Topology, error) {
	if t.forced != "" {
		return t.forced, nil
	}
	n := t.graph.vertices.Len()
	size := t.workspaceSize(n)
	wave := frontier.Wave{FrontierBytes: 4 * uint64(size.queues+size.bitsets), OutputBytes: uint64(4*size.marks + 8*size.distances)}
	plan, err := t.graph.runtime.Plan(t.workload(), uint64(math.Ceil(t.density()*float64(n))), []frontier.Wave{wave}, nil)
	if refusal, ok := errors.AsType[*frontier.Error](err); ok {
		err = tooLarge(refusal)
	}
	return plan.Topology, err
}

func tooLarge(cause error) error {
	return &gpu.Error{Class: gpu.OutOfMemory, Message: "the traversal does not fit the device", Fix: "use a larger device, or a smaller graph", Err: cause}
}

func (t *traversal) workload() vyre.Workload {
	w := vyre.Workload{
		Kind: t.kind, LayoutHash: t.graph.layout, BytesPerNode: 4, BytesPerEdge: 4,
		Graph:          frontier.Graph{NodeCount: uint64(t.graph.vertices.Len()), EdgeCount: uint64(t.graph.arcs)},
		FusionPressure: new(0.0),
	}
	if t.weighs && t.graph.out.weights.Len() > 0 {
		w.BytesPerEdge += 8
	}
	// The frontier's size foretells a short step, which past timings could not.
	if t.frontier.Work() <= t.smallWork() {
		*w.FusionPressure = 1
	}
	return w
}

func (t *traversal) smallWork() int64 { return smallWorkPerUnit * int64(t.units) }

// density is the frontier's share of what a sweep would look at. It weighs a
// vertex by its arcs, since a few hubs can hold most of a graph's.
func (t *traversal) density() float64 {
	vertices, arcs := int64(t.graph.vertices.Len()), t.graph.arcs
	if t.joins { // A step takes about as many arcs of each vertex.
		return float64(t.frontier.Vertices) / float64(vertices)
	}
	swept := vertices - t.settledVertices + arcs - t.settledArcs + t.settledVertices/sweptPerArc
	return min(float64(t.frontier.Work())/float64(swept), 1)
}

// gainsByPull reports whether a hybrid step may ever pull.
func (t *traversal) gainsByPull() bool {
	return t.joins || t.graph.in == t.graph.out || t.graph.arcs >= pullDegree*int64(t.graph.vertices.Len())
}

// pulls says which way a hybrid step goes.
func (t *traversal) pulls() bool {
	const most = 0.7
	return t.gainsByPull() && (t.density() >= most || t.settles && t.density() >= pullDensity)
}
