package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/algo"
)

func init() {
	register("algo/matmul", algoMatMul)
	register("algo/search/1", func(s *session) { s.searchVectors(1, 1.2) })
	register("algo/search/16", func(s *session) { s.searchVectors(16, 2) })
}

// The matrices hold small whole numbers, so that every contender's sums are exact.

func total(x []float32) (sum float64) {
	for _, v := range x {
		sum += float64(v)
	}
	return sum
}

// nativePeer returns a contender that runs a program. The program reads input from a file, whose path
// is its last argument. It prints its shortest time and the sum of its results, which must be wantSum.
func (s *session) nativePeer(program string, input []byte, wantSum float64, args ...any) contender {
	path := filepath.Join(s.tempDir(), "input")
	check(os.WriteFile(path, input, 0o600))
	return func() (took time.Duration) {
		var sum float64
		must(fmt.Sscan(s.output(nil, program, append(strings.Fields(fmt.Sprintln(args...)), path)...), &took, &sum))
		if sum != wantSum {
			failf("the results of %s add up to %.0f, and plain Go's to %.0f", filepath.Base(program), sum, wantSum)
		}
		return took
	}
}

func algoMatMul(s *session) {
	n := s.sized(1024, 64)
	rt := s.algoRuntime()
	both := randomSmall[float32](2*n*n, 8)
	want := make([]float32, n*n)
	a := upload(s, rt, both[:n*n])
	b := upload(s, rt, both[n*n:])
	c := upload(s, rt, want)
	inGonum := func() {
		gonum.Implementation{}.Sgemm(blas.NoTrans, blas.NoTrans, n, n, n, 1, both[:n*n], n, both[n*n:], n, 0, want, n)
	}
	inGonum()
	var openBLAS contender
	whyNot := s.tryPeer(func() {
		openBLAS = s.nativePeer(s.buildC("openblas_product.c", "VYRE_TEST_OPENBLAS_ROOT", "openblas"), reinterpret[byte](both), total(want), n, s.scaled(10))
	})
	best := s.bestTimes(s.repeating(func() { check(algo.MatMul(s.ctx, c, a, b, n, n, n)) }), openBLAS, s.repeating(inGonum))
	wantContent(s, c, want)
	s.report(row{name: "openblas", unit: "ms", ours: ms(best[0]), peer: ms(best[1]), peerName: "OpenBLAS", target: atMost(2), note: whyNot})
	s.report(row{name: "gonum", unit: "ms", ours: ms(best[0]), peer: ms(best[2]), peerName: "gonum", target: atMost(0.25)})
}

// searchVectors times the sequence of examples/search, including the copies of the queries from the
// host and of the results back to it.
func (s *session) searchVectors(queries int, target float64) {
	const width, k = 384, 10
	rows := s.scaled(200_000)
	rt := s.algoRuntime()
	data := randomSmall[float32]((rows+queries)*width, 16)
	vectors := upload(s, rt, data[:rows*width])
	asked := data[rows*width:]

	scores := make([]float32, queries*rows)
	gonum.Implementation{}.Sgemm(blas.NoTrans, blas.Trans, queries, rows, width, 1, asked, width, data, width, 0, scores, rows)
	var want []float32
	for row := range slices.Chunk(scores, rows) {
		ranked := slices.Sorted(slices.Values(row))
		slices.Reverse(ranked)
		want = append(want, ranked[:k]...)
	}

	search := must(rt.Record(s.ctx, func(r *vyre.Recorder) {
		scores := vyre.Temp[float32](r, queries*rows)
		algo.RecordMatMul(r, scores, vyre.ParamBuffer[float32](r, 0, len(asked)), vectors, queries, rows, width, algo.TransposeB())
		algo.RecordTopKRows(r, vyre.ParamBuffer[float32](r, 1, len(want)), vyre.ParamBuffer[int](r, 2, len(want)), scores, queries)
	}))
	var faiss contender
	whyNot := s.tryPeer(func() {
		faiss = s.nativePeer(s.buildC("faiss_search.cpp", "VYRE_TEST_FAISS_ROOT", "faiss"), reinterpret[byte](data), total(want), rows, width, queries, k, 3)
	})
	got := make([]float32, len(want))
	indices := make([]int, len(want))
	best := s.bestTimes(s.repeating(func() { check(search.Run(s.ctx, vyre.In(asked), vyre.Out(got), vyre.Out(indices))) }), faiss)
	for i, index := range indices {
		if got[i] != want[i] || scores[i/k*rows+index] != want[i] {
			failf("result %d is row %d with %v, and plain Go's has %v", i, index, got[i], want[i])
		}
	}
	s.report(row{unit: "ms", ours: ms(best[0]), peer: ms(best[1]), peerName: "FAISS's flat index", target: atMost(target), note: whyNot})
}
