package main

import (
	"hash/crc32"
	"math"

	"github.com/vyre-runtime/vyre/engine/kernel"
	"github.com/vyre-runtime/vyre/integration/bench/drafts"
)

var heldOutSources = &sources{name: "held_out", goSource: drafts.HeldOutSource}

// heldOut are the kernels that the JIT must not be profiled on. If one is profiled, move it to [profiled],
// and write a new first draft in its place.
var heldOut = heldOutSources.kernels(map[string]func(by int) workload{
	"column_means": func(by int) workload {
		rows, cols := 2000/by, 4000/by
		a := randomSmall[float32](rows*cols, 100)
		return draft(cols, 1, make([]float32, cols), func(t *kernel.Thread, out []float32) { drafts.ColumnMeans(t, rows, cols, a, out) }).
			withArgs(rows, cols, bytesOf(a)).withTolerance()
	},
	"small_products": func(by int) workload {
		n := 1 << 19 / by / by
		matrices := randomSmall[float32](9*n, 10)
		vectors := randomSmall[float32](3*n, 10)
		return draft(n, 1, make([]float32, 3*n), func(t *kernel.Thread, out []float32) { drafts.SmallProducts(t, n, matrices, vectors, out) }).
			withArgs(n, bytesOf(matrices), bytesOf(vectors))
	},
	"jacobi": func(by int) workload {
		n := 160 / by
		in := randomSmall[float32](n*n*n, 1000)
		return draft(n, n, randomBetween(n*n*n, 1, 2, 0), func(t *kernel.Thread, out []float32) { drafts.Jacobi(t, n, in, out) }).
			withArgs(n, bytesOf(in)).withTolerance()
	},
	"life": func(by int) workload {
		n := 1280 / by
		cells := randomSmall[uint8](n*n, 2)
		return draft(n, n, make([]uint8, n*n), func(t *kernel.Thread, out []uint8) { drafts.Life(t, n, cells, out) }).withArgs(n, cells).withOperations(20 * n * n)
	},
	"sobel": func(by int) workload {
		n := 2048 / by
		in := randomSmall[uint8](n*n, 64)
		return draft(n, n, make([]uint8, n*n), func(t *kernel.Thread, out []uint8) { drafts.Sobel(t, n, in, out) }).withArgs(n, in).withOperations(28 * n * n)
	},
	"resize": func(by int) workload {
		from, to := 960/by, 1536/by
		in := randomSmall[float32](from*from, 256)
		return draft(to, to, make([]float32, to*to), func(t *kernel.Thread, out []float32) { drafts.Resize(t, from, to, in, out) }).
			withArgs(from, to, bytesOf(in)).withOperations(24 * to * to).withTolerance()
	},
	"gelu": func(by int) workload {
		const cols = 768
		n := 2048 / by / by * cols
		bias := randomBetween(cols, 0, 1, 0)
		in := randomBetween(n, -1, 3, 0)
		return draft(n, 1, make([]float32, n), func(t *kernel.Thread, out []float32) { drafts.Gelu(t, bias, in, out) }).
			withArgs(n, cols, bytesOf(bias), bytesOf(in)).withOperations(35 * n).withTolerance()
	},
	"layer_norm": func(by int) workload { return layerNorm(4096/by/by, 768) },
	"arg_max": func(by int) workload {
		const classes = 100
		rows := 1 << 15 / by / by
		scores := randomSmall[float32](rows*classes, 1<<20)
		return draft(rows, 1, make([]int32, rows), func(t *kernel.Thread, out []int32) { drafts.ArgMax(t, classes, scores, out) }).
			withArgs(rows, classes, bytesOf(scores))
	},
	"bloom": func(by int) workload {
		const bits = 1 << 20
		n := 1 << 20 / by / by
		filter := reinterpret[uint32](randomSmall[uint8](bits/8, 256))
		queries := randomSmall[uint32](n, 1<<30)
		return draft(n, 1, make([]uint8, n), func(t *kernel.Thread, out []uint8) { drafts.Bloom(t, bits-1, filter, queries, out) }).
			withArgs(n, bits-1, bytesOf(filter), bytesOf(queries)).withOperations(5 * (6 + lookUpCost) * n)
	},
	"checksum": func(by int) workload {
		const length = 40
		n := 1 << 17 / by / by
		table := crc32.IEEETable[:]
		records := randomSmall[uint8](n*length, 256)
		return draft(n, 1, make([]uint32, n), func(t *kernel.Thread, out []uint32) { drafts.Checksum(t, length, table, records, out) }).
			withArgs(n, length, bytesOf(table), records).withOperations(length * (5 + lookUpCost) * n)
	},
	"substring": func(by int) workload {
		n := 1 << 22 / by / by
		text := randomSmall[uint8](n, 20)
		pattern := text[100:108]
		return draft(n, 1, make([]int32, 1), func(t *kernel.Thread, out []int32) { drafts.Substring(t, text, pattern, out) }).
			withArgs(n, len(pattern), text, pattern).withOperations(4 * n)
	},
	"rank_sort": func(by int) workload {
		n := 6144 / by
		in := randomSmall[int32](n, 10000)
		return draft(n, 1, make([]int32, n), func(t *kernel.Thread, out []int32) { drafts.RankSort(t, in, out) }).withArgs(n, bytesOf(in)).withOperations(4 * n * n)
	},
	"median": func(by int) workload {
		n := 1024 / by
		in := randomSmall[float32](n*n, 256)
		return draft(n, n, randomBetween(n*n, 1, 2, 0), func(t *kernel.Thread, out []float32) { drafts.Median(t, n, in, out) }).
			withArgs(n, bytesOf(in)).withOperations(60 * n * n)
	},
	"lennard_jones": func(by int) workload {
		const count = 48
		n := 1 << 15 / by / by
		atoms := reinterpret[drafts.Atom](randomSmall[float32](3*n, 4))
		lists := randomSmall[int32](n*count, n)
		return draft(n, 1, make([]float32, n), func(t *kernel.Thread, out []float32) { drafts.LennardJones(t, count, atoms, lists, out) }).
			withArgs(n, count, bytesOf(atoms), bytesOf(lists)).withOperations(count * (20 + 3*lookUpCost) * n).withTolerance()
	},
	"pendulums": func(by int) workload {
		const steps, dt = 50, float32(0.01)
		n := 1 << 15 / by / by
		starts := randomBetween(n, 0.5, 3, 0)
		return draft(n, 1, make([]float32, n), func(t *kernel.Thread, out []float32) { drafts.Pendulums(t, steps, dt, starts, out) }).
			withArgs(n, steps, dt, bytesOf(starts)).withOperations(steps * 22 * n).withTolerance()
	},
})

func layerNorm(rows, cols int) workload {
	gain := randomBetween(cols, 1, 2, 0)
	in := randomSmall[float32](rows*cols, 10)
	w := draft(rows, 1, make([]float32, rows*cols), func(t *kernel.Thread, out []float32) {
		start := t.Global.X * cols
		var sum, squares float32
		for _, v := range in[start:][:cols] {
			sum += v
			squares += v * v
		}
		mean := sum / float32(cols)
		scale := 1 / float32(math.Sqrt(float64(squares/float32(cols)-mean*mean+1e-5)))
		for j, v := range in[start:][:cols] {
			out[start+j] = (v - mean) * scale * gain[j]
		}
	}).withArgs(cols, bytesOf(gain), bytesOf(in)).withTolerance()
	w.grid = blocks(rows)
	return w
}
