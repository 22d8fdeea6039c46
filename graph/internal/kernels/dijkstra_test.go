package kernels

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestDijkstraGoesOnFromAnyQueueAndAnyPause(t *testing.T) {
	const vertices, degree = 60, 3
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		offsets, targets, weights := []uint32{0}, []uint32(nil), []float64(nil)
		distances, queues, want := make([]uint64, vertices), make([]uint32, 2*vertices), make([]float64, vertices)
		for v := range vertices {
			for range r.IntN(2 * degree) {
				targets, weights = append(targets, r.Uint32N(vertices)), append(weights, float64(r.IntN(20))/7)
			}
			offsets, want[v] = append(offsets, uint32(len(targets))), math.Inf(1)
			queues[v], queues[vertices+v] = r.Uint32N(vertices), r.Uint32N(vertices)
		}
		step, backlog := Step{Number: uint32(seed), Vertices: vertices}, []Backlog{{Unsorted: 1 + r.Uint32N(vertices)}}
		for i, v := range r.Perm(vertices)[:backlog[0].Unsorted] {
			queues[int(seed%2)*vertices+i], want[v] = uint32(v), 30*r.Float64()
		}
		for v := range want {
			distances[v] = math.Float64bits(want[v])
		}
		for range vertices { // Bellman and Ford's way.
			for v := range vertices {
				for arc := offsets[v]; arc < offsets[v+1]; arc++ {
					want[targets[arc]] = min(want[targets[arc]], want[v]+weights[arc])
				}
			}
		}
		// Each vertex is sorted and taken once at most, and so is each arc.
		for left, work := 2*vertices+len(targets), 1+r.IntN(5); left > 0; left -= work {
			Dijkstra(nil, step, work, backlog, offsets, targets, weights, distances, queues)
		}
		if !backlog[0].IsEmpty() || !slices.EqualFunc(distances, want, func(bits uint64, x float64) bool { return bits == math.Float64bits(x) }) {
			t.Fatalf("seed %d leaves %+v, and the distances %x for %v", seed, backlog[0], distances, want)
		}
	}
}
