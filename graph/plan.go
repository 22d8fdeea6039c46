package graph

import (
	"errors"
	"math"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/engine/frontier"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/graph/internal/kernels"
)

const (
	// smallWorkPerUnit is the largest step, in vertices and arcs for each compute unit, that is worth
	// fusing.
	smallWorkPerUnit = 1 << 14
	// sweepCost is what a pull pays for each vertex, even a visited one, counted in arcs.
	sweepCost = 2
	// pulledPerPushed is how many arcs a pull covers for the cost of pushing along one. In a breadth-first
	// search a pull is cheaper, since it stops at a vertex's first active neighbour.
	pulledPerPushed = 8
)

// chooseTopology asks the planner how to run the next step.
func (t *traversal) chooseTopology() (frontier.Topology, error) {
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
		Kind: t.kind, LayoutHash: t.graph.layoutHash, BytesPerNode: 4, BytesPerEdge: 4,
		Graph:          frontier.Graph{NodeCount: uint64(t.graph.vertices.Len()), EdgeCount: uint64(t.graph.arcs)},
		FusionPressure: new(0.0),
	}
	if t.isWeighted && t.graph.out.weights.Len() > 0 {
		w.BytesPerEdge += 8
	}
	// Tell the planner that the step is short. The frontier's size shows that, and past timings could not.
	if t.frontier.Work() <= t.smallWork() {
		*w.FusionPressure = 1
	}
	return w
}

// smallWork is the largest step, in vertices and arcs, that is worth fusing.
func (t *traversal) smallWork() int64 { return smallWorkPerUnit * int64(t.computeUnits) }

// density returns the figure by which the planner picks a topology. It is normally the frontier's share of
// the remaining work. A large step that would run best as hybrid reports a density in hybrid's range
// instead.
func (t *traversal) density() float64 {
	const hybrid = 0.4
	share := t.frontierShare()
	// A hybrid step marks vertices and then collects them. That costs a sweep over all vertices, and saves
	// an atomic for each vertex found.
	const verticesPerAtomic = 64
	isLarge := t.frontier.Work() > max(int64(t.step.Vertices)/verticesPerAtomic, t.smallWork()/4)
	switch {
	case !isLarge:
		return share
	case t.visitsOnce && (!t.shouldPull() || !t.fewAreUnreached()):
		return max(share, hybrid)
	}
	return hybrid
}

// frontierShare is the frontier's part of the work that is left. It weighs a vertex by its arcs, since a few hubs
// can hold most of a graph's arcs.
func (t *traversal) frontierShare() float64 {
	vertices := int64(t.graph.vertices.Len())
	arcs := t.graph.arcs
	if t.isUnionFind { // A step takes about the same number of arcs from each vertex.
		return float64(t.frontier.Vertices) / float64(vertices)
	}
	active := t.frontier.Work()
	rest := vertices + arcs - t.settledVertices - t.settledArcs - active
	if t.visitsOnce {
		rest += sweepCost * vertices
	}
	if t.visitsOnce && t.canPull() {
		active *= pulledPerPushed
	}
	return float64(active) / float64(active+rest)
}

// canPull reports whether a hybrid step of a search may ever pull.
func (t *traversal) canPull() bool { return t.graph.symmetric != nil || t.graph.hasHighDegree() }

// shouldPull reports whether a hybrid step pulls, or else pushes. Shortest paths never pull, since that would relax
// the far vertices too early.
func (t *traversal) shouldPull() bool {
	switch {
	case !t.visitsOnce || !t.canPull():
		return false
	case t.graph.arcs-t.settledArcs <= int64(t.step.Vertices):
		// So few arcs are left that a pull costs no more than the sweep that follows a push.
		return true
	}
	return t.frontierShare() >= 0.55
}

// fewAreUnreached reports whether a search has so few unreached vertices that visiting only those is
// quicker than a sweep over all.
func (t *traversal) fewAreUnreached() bool {
	reached := t.settledVertices + int64(t.frontier.Vertices)
	return 3*reached >= 2*int64(t.step.Vertices)
}

// defersFarVertices reports whether steps put off the vertices whose distance is beyond a bound, as delta-stepping
// does.
func (t *traversal) defersFarVertices() bool { return t.isWeighted && t.step.BaseStride > 0 }

// strideAfter returns how far beyond the nearest vertex the bound of a hybrid step of shortest paths should
// lie. The stride estimates the lightest arc of the frontier's vertices, so that few vertices are pushed
// from twice. Hubs are reached first, and get a short stride. pushed is the tally of the last push, and
// next is that of the frontier that it produced.
func (t *traversal) strideAfter(pushed, next kernels.Tally) float64 {
	degree := func(of kernels.Tally) float64 { return float64(of.Arcs) / float64(max(of.Vertices, 1)) }
	stride := t.graph.typicalWeight / max(degree(pushed), degree(next), 1)
	overhead := int64(pushed.Deferred) + int64(t.step.Vertices)/4
	if pushed.Work() < overhead {
		return max(stride, 2*t.stride)
	}
	return stride
}

// setBoundFromNearest puts the bound a stride beyond the frontier's nearest vertex.
func (t *traversal) setBoundFromNearest(frontier kernels.Tally, stride float64) {
	if t.defersFarVertices() && frontier.Vertices > 0 {
		t.stride = stride
		t.step.Bound = frontier.Nearest() + stride
	}
}
