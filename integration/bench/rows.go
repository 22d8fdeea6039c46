package main

import (
	"fmt"

	"github.com/vyre-runtime/vyre/gpu"
)

func init() {
	register("cpu/rows", rowsAgainstScalarGo)
	register("cpu/fast-math", fastMathAgainstExact)
}

// rowsAgainstScalarGo times the two obvious kernels for a row-wise dot product: a thread for each row,
// and a warp for each row. It tries two widths. Rows of 1,024 floats all start in the same cache set, and
// rows of 384 are short.
func rowsAgainstScalarGo(s *session) {
	for _, c := range []struct {
		name          string
		threadsPerRow int
		target        *target
	}{{"thread_rows", 1, atMost(0.9)}, {"warp_rows", 32, atMost(0.8)}} {
		for _, cols := range []int{384, 1024} {
			w := rowProducts(s.scaled(1<<23/cols), cols, c.threadsPerRow)
			w.name, w.sources = c.name, profiledSources
			d := s.open(s.cpu(0))
			output := w.freshOutput()
			best := s.bestTimes(
				s.repeating(s.prepareGo(d, w, goProgram(w)).run),
				s.repeating(s.prepareNvcc(d, w).run),
				s.repeating(func() { w.plain(output) }))
			for i, language := range []string{"go", "cuda"} {
				s.report(row{name: fmt.Sprint(c.name, "/", cols, "/", language), unit: "ms", ours: ms(best[i]), peer: ms(best[2]),
					peerName: "unrolled Go", target: c.target})
			}
			s.close()
		}
	}
}

// fastMathAgainstExact times PTX that was built with --use_fast_math.
func fastMathAgainstExact(s *session) {
	fastPTX := string(must(testdata.ReadFile("testdata/profiled_fast.ptx")))
	for _, name := range []string{"black_scholes", "fir", "kmeans", "naive_matmul", "neighbours"} {
		d := s.open(s.cpu(0))
		w := s.workload(kernelNamed(name))
		fast, got := launchPTX(s.ctx, d, w, gpu.Module{File: "profiled_fast.ptx", PTX: fastPTX, Entry: name})
		w.verify("fast math", got)
		best := s.bestTimes(s.repeating(fast.run), s.repeating(s.prepareNvcc(d, w).run))
		s.report(row{name: name, unit: "ms", ours: ms(best[0]), peer: ms(best[1]), peerName: "without fast math"})
		s.close()
	}
}
