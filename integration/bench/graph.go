package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vyre-runtime/vyre/graph"
)

// These name the boolean arguments of the graph benchmarks.
const (
	undirectedEdges, directedEdges = true, false
	withWeights, withoutWeights    = true, false
)

func init() {
	register("graph/bfs/kronecker", func(s *session) { s.searchGraph(kroneckerEdges, undirectedEdges) })
	register("graph/bfs/uniform", func(s *session) { s.searchGraph(uniformEdges, undirectedEdges) })
	register("graph/bfs/directed-kronecker", func(s *session) { s.searchGraph(kroneckerEdges, directedEdges) })
	register("graph/bfs/directed-uniform", func(s *session) { s.searchGraph(uniformEdges, directedEdges) })
}

func (s *session) graphScale() int {
	if s.quick {
		return 12
	}
	return 20
}

// searchGraph times a breadth-first search. It reports the mean over a few sources of each contender's
// best time. Our time is that of the whole call, including the copy of the depths to the host.
func (s *session) searchGraph(edges edgeSource, undirected bool) {
	const sourceCount, runs = 4, 2
	g := generateGraph(edges, s.graphScale(), undirected)
	resident := s.uploadGraph(g, withoutWeights)

	var ours, plain, blas time.Duration
	var sources []uint32
	var sums []uint64
	depths := make([]int32, g.vertices())
	queue := make([]uint32, g.vertices())
	for r := rand.New(rand.NewPCG(3, 4)); len(sources) < sourceCount; {
		source := r.Uint32N(uint32(g.vertices()))
		g.search(source, depths, queue)
		if slices.Max(depths) < 3 {
			continue // The source is outside the large component.
		}
		bestOurs, bestPlain := maxDuration, maxDuration
		for range runs {
			var got *graph.Levels
			bestPlain = min(bestPlain, timed(func() { g.search(source, depths, queue) }))
			for range runs {
				bestOurs = min(bestOurs, timed(func() { got = must(resident.BFS(s.ctx, int64(source))) }))
			}
			if !slices.Equal(got.Depths, depths) {
				failf("the depths from vertex %d differ from plain Go's", source)
			}
		}
		ours += bestOurs / sourceCount
		plain += bestPlain / sourceCount
		sources, sums = append(sources, source), append(sums, depthChecksum(depths))
	}
	whyNot := s.tryPeer(func() { blas = s.searchOnGraphBLAS(g, sources, sums, runs) / sourceCount })
	s.report(row{name: "plain", unit: "ms", ours: ms(ours), peer: ms(plain), peerName: "a Go queue", target: atMost(0.5)})
	s.report(row{name: "graphblas", unit: "ms", ours: ms(ours), peer: ms(blas), peerName: "GraphBLAS push/pull", target: atMost(1.5), note: whyNot})
}

func depthChecksum(depths []int32) (sum uint64) {
	for v, depth := range depths {
		sum += uint64(v+1) * uint64(depth+1)
	}
	return sum
}

func (s *session) searchOnGraphBLAS(g plainGraph, sources []uint32, sums []uint64, runs int) (total time.Duration) {
	program := s.buildC("graphblas_bfs.c", "VYRE_TEST_GRAPHBLAS_ROOT", "graphblas")
	path := filepath.Join(s.tempDir(), "rows")
	check(os.WriteFile(path, must(binary.Append(nil, binary.NativeEndian, slices.Concat(g.offsets, g.targets))), 0o600))
	args := strings.Fields(fmt.Sprint(g.vertices(), len(g.targets), runs) + " " + strings.Trim(fmt.Sprint(sources), "[]"))
	// The variable keeps GraphBLAS's own JIT out of the home folder.
	lines := strings.NewReader(s.output([]string{"GRAPHBLAS_CACHE_PATH=" + s.tempDir()}, program, append([]string{path}, args...)...))
	for i, want := range sums {
		var took time.Duration
		var sum uint64
		must(fmt.Fscan(lines, &took, &sum))
		if sum != want {
			failf("GraphBLAS's depths from vertex %d differ from plain Go's", sources[i])
		}
		total += took
	}
	return total
}
