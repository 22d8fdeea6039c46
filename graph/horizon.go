package graph

import (
	"context"
	"math"
)

// In a graph with hubs (vertices of very high degree), shortest paths reach the hubs early. Most of the
// distances that the hubs then offer to their neighbours are later beaten. So a push skips any offer above
// a distance called the horizon. Once the search has passed the horizon, each vertex beyond it pulls from
// all its neighbours, which makes up for the skipped offers. There are many such vertices, but they have
// few arcs.

// setHorizon sets the horizon when a large frontier has many hubs. It does so at most once in a traversal.
func (t *traversal) setHorizon() {
	const largeShare, hubFactor, horizonsPerWeight = 16, 2, 6
	// Only the CPU's push kernel uses the horizon. Only in an undirected graph can the later pull use the
	// same rows.
	if t.hadHorizon || !t.isCPU || t.graph.symmetric == nil || t.stride == 0 {
		return
	}
	arcs := int64(t.frontier.Arcs)
	vertices := int64(t.frontier.Vertices)
	usualDegree := t.graph.arcs / int64(t.step.Vertices)
	if arcs > t.graph.arcs/largeShare && arcs/vertices > hubFactor*usualDegree {
		t.hadHorizon = true
		t.step.Horizon = t.step.Bound + t.graph.typicalWeight/horizonsPerWeight
	}
}

// needsHorizonPull reports whether a horizon is set, and it is time to make up for the skipped offers.
func (t *traversal) needsHorizonPull() bool {
	if math.IsInf(t.step.Horizon, 1) {
		return false
	}
	hasPassedHorizon := t.step.Bound > t.step.Horizon
	return hasPassedHorizon || t.frontier.Vertices == 0 || t.workLeft() <= 0
}

// pullBeyondHorizon makes each vertex beyond the horizon pull from its neighbours. A vertex whose distance
// falls joins the frontier. This does not count as a step.
func (t *traversal) pullBeyondHorizon(ctx context.Context) error {
	out := t.graph.out
	_, err := t.dispatch(ctx, "PullBeyond", t.sweepShape(),
		t.step, out.offsets, out.ends, out.weights, t.marks, t.touched, t.distances)
	if err != nil {
		return err
	}
	t.frontier, err = t.collect(ctx, listKernel, t.previousStep())
	t.step.Frontier = t.frontier.Vertices
	t.step.Horizon = math.Inf(1)
	t.setBoundFromNearest(t.frontier, t.graph.typicalWeight) // Most distances are now final.
	return err
}
