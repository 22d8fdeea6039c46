package main

import (
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/vyre-runtime/vyre/graph"
)

// edgeFactor is the number of edges drawn for each vertex, as in Graph500.
const edgeFactor = 16

// edgeSource returns a function that draws random edges among 2^scale vertices.
type edgeSource func(r *rand.Rand, scale int) func() (from, to uint32)

func uniformEdges(r *rand.Rand, scale int) func() (from, to uint32) {
	return func() (from, to uint32) { return r.Uint32N(1 << scale), r.Uint32N(1 << scale) }
}

// kroneckerEdges uses Graph500's initiator probabilities, and shuffles the vertices as Graph500 does.
func kroneckerEdges(r *rand.Rand, scale int) func() (from, to uint32) {
	var quadrants [1 << 10]uint8
	for i := range quadrants {
		for _, share := range []float64{0.57, 0.57 + 0.19, 0.57 + 0.19 + 0.19} {
			if float64(i) >= share*float64(len(quadrants)) {
				quadrants[i]++
			}
		}
	}
	names := r.Perm(1 << scale)
	return func() (from, to uint32) {
		var dice uint64
		for level := range scale {
			dice >>= 10
			if level%6 == 0 {
				dice = r.Uint64()
			}
			quadrant := uint32(quadrants[dice%uint64(len(quadrants))])
			from, to = 2*from+quadrant/2, 2*to+quadrant%2
		}
		return uint32(names[from]), uint32(names[to])
	}
}

// plainGraph is a graph in compressed sparse rows, sorted and with no parallel arcs. Every contender
// starts from it.
type plainGraph struct {
	offsets, targets []uint32
	undirected       bool
}

func generateGraph(source edgeSource, scale int, undirected bool) plainGraph {
	draw := source(rand.New(rand.NewPCG(1, 2)), scale)
	edges := make([][2]uint32, edgeFactor<<scale)
	starts := make([]uint32, 1<<scale+1)
	for i := range edges {
		edges[i][0], edges[i][1] = draw()
	}
	eachArc := func(do func(from, to uint32)) {
		for _, e := range edges {
			do(e[0], e[1])
			if undirected {
				do(e[1], e[0])
			}
		}
	}
	eachArc(func(from, _ uint32) { starts[from]++ })
	for v := range 1 << scale {
		starts[v+1] += starts[v]
	}
	targets := make([]uint32, starts[1<<scale])
	eachArc(func(from, to uint32) { starts[from]--; targets[starts[from]] = to })

	g := plainGraph{offsets: []uint32{0}, targets: targets[:0], undirected: undirected}
	for v := range 1 << scale {
		row := targets[starts[v]:starts[v+1]]
		slices.Sort(row)
		g.targets = append(g.targets, slices.Compact(row)...)
		g.offsets = append(g.offsets, uint32(len(g.targets)))
	}
	return g
}

func (g plainGraph) vertices() int { return len(g.offsets) - 1 }

func (g plainGraph) row(v uint32) []uint32 { return g.targets[g.offsets[v]:g.offsets[v+1]] }

// edges lists the edges for package graph. A vertex with no outgoing arc gets a self-loop, so that it is
// not left out.
func (g plainGraph) edges() iter.Seq[graph.Edge] {
	return func(yield func(graph.Edge) bool) {
		for v := range uint32(g.vertices()) {
			row := g.row(v)
			if len(row) == 0 {
				row = []uint32{v}
			}
			for _, w := range row {
				if (v <= w || !g.undirected) && !yield(graph.Edge{From: int64(v), To: int64(w), Weight: weightOf(v, w)}) {
					return
				}
			}
		}
	}
}

// search is a breadth-first search in plain Go, with a queue. It reuses the caller's slices.
func (g plainGraph) search(source uint32, depths []int32, queue []uint32) {
	for v := range depths {
		depths[v] = -1
	}
	depths[source], queue = 0, append(queue[:0], source)
	for head := 0; head < len(queue); head++ {
		v := queue[head]
		next := depths[v] + 1
		for _, w := range g.row(v) {
			if depths[w] < 0 {
				depths[w], queue = next, append(queue, w)
			}
		}
	}
}
