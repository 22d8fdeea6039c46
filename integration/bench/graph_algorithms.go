package main

import (
	"container/heap"
	"math"
	"slices"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/graph"
)

func init() {
	register("graph/components/kronecker", func(s *session) { s.timeComponents(undirectedEdges) })
	register("graph/components/directed-kronecker", func(s *session) { s.timeComponents(directedEdges) })
	register("graph/sssp/kronecker", func(s *session) { s.timeShortestPaths(undirectedEdges) })
	register("graph/sssp/directed-kronecker", func(s *session) { s.timeShortestPaths(directedEdges) })
}

// weightOf gives an edge a weight from 1 to 255, as the GAP benchmark suite does. It is
// the same in both directions.
func weightOf(from, to uint32) float64 {
	const golden = 0x9e3779b97f4a7c15
	hash := (uint64(min(from, to))<<32 | uint64(max(from, to))) * golden
	return float64(1 + ((hash^hash>>32)*golden>>32)%255)
}

func (s *session) uploadGraph(g plainGraph, weighted bool) *graph.Resident {
	edges := must(graph.New(s.ctx, g.edges(), graph.Options{Undirected: g.undirected, Unweighted: !weighted}))
	return must(graph.Upload(s.ctx, s.start(s.cpu(0), vyre.Config{}), edges))
}

func (s *session) timeComponents(undirected bool) {
	g := generateGraph(kroneckerEdges, s.graphScale(), undirected)
	resident := s.uploadGraph(g, withoutWeights)
	var got *graph.Components
	var want []int32
	ours, plain := maxDuration, maxDuration
	for range 3 {
		ours = min(ours, timed(func() { got = must(resident.Components(s.ctx)) }))
		plain = min(plain, timed(func() { want = g.labels() }))
	}
	if !slices.Equal(got.Labels, want) {
		failf("the components differ from plain Go's")
	}
	s.report(row{unit: "ms", ours: ms(ours), peer: ms(plain), peerName: "union-find in Go"})
}

func (s *session) timeShortestPaths(undirected bool) {
	g := generateGraph(kroneckerEdges, s.graphScale(), undirected)
	resident := s.uploadGraph(g, withWeights)
	source := g.targets[len(g.targets)/2] // Most arcs are in the large component.
	var got *graph.Paths
	var want []float64
	ours := maxDuration
	for range 3 {
		ours = min(ours, timed(func() { got = must(resident.ShortestPaths(s.ctx, int64(source))) }))
	}
	plain := timed(func() { want = g.dijkstra(source) })
	if !slices.Equal(got.Distances, want) {
		failf("the distances from vertex %d differ from plain Go's", source)
	}
	s.report(row{unit: "ms", ours: ms(ours), peer: ms(plain), peerName: "Dijkstra in Go"})
}

// labels is union-find with path halving. A component's label is its lowest vertex.
func (g plainGraph) labels() []int32 {
	parents := make([]int32, g.vertices())
	for v := range parents {
		parents[v] = int32(v)
	}
	root := func(v int32) int32 {
		for parents[v] != v {
			parents[v] = parents[parents[v]]
			v = parents[v]
		}
		return v
	}
	for v := range uint32(g.vertices()) {
		for _, w := range g.row(v) {
			if g.undirected && w > v {
				break // The rest of the row is joined from its other end.
			}
			a, b := root(int32(v)), root(int32(w))
			parents[max(a, b)] = min(a, b)
		}
	}
	for v := range parents {
		parents[v] = root(int32(v))
	}
	return parents
}

// candidate is a vertex with the length of one path to it.
type candidate struct {
	distance float64
	vertex   uint32
}

// candidateHeap is a heap with the nearest candidate first.
type candidateHeap []candidate

func (h candidateHeap) Len() int           { return len(h) }
func (h candidateHeap) Less(i, j int) bool { return h[i].distance < h[j].distance }
func (h candidateHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *candidateHeap) Push(x any)        { *h = append(*h, x.(candidate)) }

func (h *candidateHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func (g plainGraph) dijkstra(source uint32) []float64 {
	distances := slices.Repeat([]float64{math.Inf(1)}, g.vertices())
	distances[source] = 0
	for h := (&candidateHeap{{0, source}}); h.Len() > 0; {
		best := heap.Pop(h).(candidate)
		if best.distance > distances[best.vertex] {
			continue
		}
		for _, w := range g.row(best.vertex) {
			if distance := best.distance + weightOf(best.vertex, w); distance < distances[w] {
				distances[w] = distance
				heap.Push(h, candidate{distance, w})
			}
		}
	}
	return distances
}
