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
	// sweepCost is what a pull pays for each vertex, even a settled one, in arcs.
	sweepCost = 2
	// pulledPerPushed is how many arcs a search can leave to a pull, which skips
	// most of them, for the cost of pushing along one.
	pulledPerPushed = 8
)

// choose asks the planner how to run the next step.
func (t *traversal) choose() (frontier.Topology, error) {
	if t.forced != "" {
		return t.forced, nil
	}
	n := t.graph.vertices.Len()
	size := t.workspaceSize(n)
	wave := frontier.Wave{
		FrontierBytes: uint64(4*(size.queues+size.bitsets) + size.touched),
		OutputBytes:   uint64(4*size.marks + 8*size.distances + tallyBytes*t.fusibleSteps()),
	}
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

// density is the frontier's share of the work that is left. It weighs a
// vertex by its arcs, since a few hubs can hold most of a graph's.
func (t *traversal) density() float64 {
	vertices, arcs := int64(t.graph.vertices.Len()), t.graph.arcs
	if t.joins { // A step takes about as many arcs of each vertex.
		return float64(t.frontier.Vertices) / float64(vertices)
	}
	active := t.frontier.Work()
	rest := vertices + arcs - t.settledVertices - t.settledArcs - active
	if t.settles {
		rest += sweepCost * vertices
	}
	if t.settles && t.gainsByPull() {
		active *= pulledPerPushed
	}
	return float64(active) / float64(active+rest)
}

// gainsByPull reports whether a hybrid step may ever pull.
func (t *traversal) gainsByPull() bool {
	return t.joins || t.graph.symmetric != nil || t.graph.hasHighDegree()
}

// pulls says which way a hybrid step goes.
func (t *traversal) pulls() bool {
	vertices, arcs := int64(t.graph.vertices.Len()), t.graph.arcs
	switch {
	case !t.gainsByPull():
		return false
	case !t.settles:
		return t.density() >= 0.7
	case arcs-t.settledArcs <= vertices: // A pull is no more than the sweep that follows a push.
		return true
	case int64(t.frontier.Arcs/t.frontier.Vertices) > 2*arcs/vertices:
		return t.density() >= 0.35 // The frontier has the hubs, so guides find it and other rows are short.
	}
	return t.density() >= 0.5
}
