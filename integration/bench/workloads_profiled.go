package main

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/kernel"
	"github.com/vyre-runtime/vyre/integration/bench/drafts"
)

var profiledSources = &sources{name: "profiled", goSource: drafts.ProfiledSource}

var profiled = profiledSources.kernels(map[string]func(by int) workload{
	"fir": func(by int) workload {
		n := 1 << 21 / by / by
		taps := randomSmall[float32](48, 10)
		in := randomSmall[float32](n+48, 100)
		return draft(n, 1, make([]float32, n), func(t *kernel.Thread, out []float32) { drafts.Fir(t, taps, in, out) }).
			withArgs(n, bytesOf(taps), bytesOf(in)).withOperations(48 * n)
	},
	"blur": func(by int) workload {
		n := 1280 / by
		weights := randomSmall[float32](25, 10)
		in := randomSmall[float32](n*n, 256)
		return draft(n, n, make([]float32, n*n), func(t *kernel.Thread, out []float32) { drafts.Blur(t, n, weights, in, out) }).
			withArgs(n, bytesOf(weights), bytesOf(in)).withOperations(25 * n * n)
	},
	"hash_lookup": hashLookup,
	"count_min": func(by int) workload {
		const width = 8191
		n := 1 << 20 / by / by
		counts := randomSmall[uint32](4*width, 1000)
		queries := randomSmall[uint32](n, 1<<30)
		return draft(n, 1, make([]uint32, n), func(t *kernel.Thread, out []uint32) { drafts.CountMin(t, width, counts, queries, out) }).
			withArgs(n, width, bytesOf(counts), bytesOf(queries)).withOperations(4 * (10 + lookUpCost) * n)
	},
	"particles": func(by int) workload {
		const dt = float32(1.0 / 1024)
		n := 1 << 20 / by / by
		all := reinterpret[drafts.Particle](randomSmall[float32](6*n, 10))
		return draft(n, 1, all, func(t *kernel.Thread, all []drafts.Particle) { drafts.Particles(t, dt, all) }).withArgs(n, dt).withTolerance()
	},
	"kmeans": func(by int) workload {
		const k = 32
		n := 1 << 19 / by / by
		points := reinterpret[drafts.Point](randomSmall[float32](3*n, 1000))
		centres := reinterpret[drafts.Point](randomSmall[float32](3*k, 1000))
		return draft(n, 1, make([]int32, n), func(t *kernel.Thread, out []int32) { drafts.Kmeans(t, points, centres, out) }).
			withArgs(n, k, bytesOf(points), bytesOf(centres)).withOperations(9 * k * n)
	},
	"monte_carlo": func(by int) workload {
		const samples = 64
		n := 1 << 16 / by / by
		return draft(n, 1, make([]int32, n), func(t *kernel.Thread, out []int32) { drafts.MonteCarlo(t, samples, out) }).
			withArgs(n, samples).withOperations(30 * samples * n)
	},
	"grey": func(by int) workload {
		n := 1 << 22 / by / by
		rgb := randomSmall[uint8](3*n, 256)
		return draft(n, 1, make([]uint8, n), func(t *kernel.Thread, out []uint8) { drafts.Grey(t, rgb, out) }).withArgs(n, rgb).withOperations(9 * n)
	},
	"sepia": func(by int) workload {
		n := 1 << 21 / by / by
		in := randomSmall[uint8](3*n, 256)
		return draft(n, 1, make([]uint8, 3*n), func(t *kernel.Thread, out []uint8) { drafts.Sepia(t, n, in, out) }).withArgs(n, in).withOperations(24 * n)
	},
	"thread_rows": func(by int) workload { return rowProducts(8192/by, 1024/by, 1) },
	"bitonic":     bitonic,
	"neighbours":  neighbours,
	"scatter_add": func(by int) workload {
		const size = 4096
		n := 1 << 20 / by / by
		bins := randomSmall[int32](n, size)
		weights := randomSmall[float32](n, 10)
		w := draft(n, 1, make([]float32, size), nil).withArgs(n, bytesOf(bins), bytesOf(weights)).withOperations(2 * lookUpCost * n)
		w.plain = func(out []byte) {
			sums := reinterpret[float32](out)
			for i, bin := range bins {
				sums[bin] += weights[i]
			}
		}
		return w
	},
	"lone_threads": func(by int) workload {
		n := 1 << 19 / by / by
		a := randomSmall[float32](n, 100)
		b := randomSmall[float32](n, 101)
		w := draft(n, 1, make([]float32, n), func(t *kernel.Thread, out []float32) { drafts.LoneThreads(t, a, b, out) }).withArgs(bytesOf(a), bytesOf(b))
		w.block = size2D{1, 1}
		w.poclBlocks = []size2D{{1, 1}}
		return w
	},
	"binary_search": func(by int) workload {
		const size, steps = 50000, 16
		n := 1 << 18 / by / by
		sorted := randomSmall[int32](size, 1<<30)
		queries := randomSmall[int32](n, 1<<30)
		slices.Sort(sorted)
		return draft(n, 1, make([]int32, n), func(t *kernel.Thread, out []int32) { drafts.BinarySearch(t, sorted, queries, out) }).
			withArgs(n, size, bytesOf(sorted), bytesOf(queries)).withOperations(steps * (7 + lookUpCost) * n)
	},
	"naive_matmul": func(by int) workload {
		n := 400 / by
		a := randomSmall[float32](n*n, 10)
		b := randomSmall[float32](n*n, 11)
		return draft(n, n, make([]float32, n*n), func(t *kernel.Thread, out []float32) { drafts.NaiveMatmul(t, n, a, b, out) }).
			withArgs(n, bytesOf(a), bytesOf(b)).withOperations(n * n * n)
	},
	"black_scholes": func(by int) workload {
		n := 1 << 20 / by / by
		spots := randomBetween(n, 5, 30, 0)
		strikes := randomBetween(n, 1, 100, 1)
		years := randomBetween(n, 0.25, 10, 2)
		return draft(n, 1, make([]float32, n), func(t *kernel.Thread, out []float32) { drafts.BlackScholes(t, spots, strikes, years, out) }).
			withArgs(n, bytesOf(spots), bytesOf(strikes), bytesOf(years)).withOperations(120 * n).withTolerance()
	},
	"max_pool": func(by int) workload {
		const side = 56
		n := 512 / by / by * side * side
		in := randomSmall[float32](4*n, 1000)
		return draft(n, 1, make([]float32, n), func(t *kernel.Thread, out []float32) { drafts.MaxPool(t, side, in, out) }).withArgs(n, side, bytesOf(in))
	},
	"ell_spmv": func(by int) workload {
		const entries = 24
		rows := 100000 / by / by
		columns := randomSmall[int32](rows*entries, rows)
		values := randomSmall[float32](rows*entries, 10)
		x := randomSmall[float32](rows, 100)
		return draft(rows, 1, make([]float32, rows), func(t *kernel.Thread, y []float32) { drafts.EllSpmv(t, entries, columns, values, x, y) }).
			withArgs(rows, entries, bytesOf(columns), bytesOf(values), bytesOf(x)).withOperations(entries * lookUpCost * rows)
	},
})

// hashLookup has a table that is half full, and half of its queries are absent.
func hashLookup(by int) workload {
	const slots = 1 << 15
	n := 1 << 19 / by / by
	keys := make([]uint32, slots)
	values := randomSmall[uint32](slots, 1000)
	pool := randomSmall[uint32](slots, 1<<30)
	for _, key := range pool[:slots/2] {
		slot := key * 2654435761 >> 12 % slots
		for keys[slot] != 0 {
			slot = (slot + 1) % slots
		}
		keys[slot] = key
	}
	queries := randomSmall[uint32](n, slots)
	for i, pick := range queries {
		queries[i] = pool[pick]
	}
	return draft(n, 1, make([]uint32, n), func(t *kernel.Thread, out []uint32) { drafts.HashLookup(t, slots-1, keys, values, queries, out) }).
		withArgs(n, slots-1, bytesOf(keys), bytesOf(values), bytesOf(queries)).withOperations(3 * (4 + lookUpCost) * n)
}

// rowProducts multiplies a matrix by a vector. Its plain Go is unrolled, with four sums.
func rowProducts(rows, cols, threadsPerRow int) workload {
	a := randomSmall[float32](rows*cols, 10)
	x := randomSmall[float32](cols, 11)
	w := draft(rows*threadsPerRow, 1, make([]float32, rows), nil).withArgs(rows, cols, bytesOf(a), bytesOf(x))
	w.plain = func(out []byte) {
		y := reinterpret[float32](out)
		onAllCores(rows, func(from, to int) {
			for row := from; row < to; row++ {
				y[row] = unrolledDot(a[row*cols:][:cols], x)
			}
		})
	}
	return w
}

func unrolledDot(a, b []float32) float32 {
	var s0, s1, s2, s3 float32
	b = b[:len(a)]
	i := 0
	for ; i+4 <= len(a); i += 4 {
		x, y := a[i:i+4:i+4], b[i:i+4:i+4]
		s0 += x[0] * y[0]
		s1 += x[1] * y[1]
		s2 += x[2] * y[2]
		s3 += x[3] * y[3]
	}
	for ; i < len(a); i++ {
		s0 += a[i] * b[i]
	}
	return s0 + s1 + s2 + s3
}

func bitonic(by int) workload {
	const block, stages = 256, 36
	n := 1 << 18 / by / by
	in := randomSmall[int32](n, 1<<30)
	w := draft(n, 1, make([]int32, n), nil).withArgs(bytesOf(in)).withOperations(3 * stages * n)
	w.poclBlocks = []size2D{{block, 1}}
	w.plain = func(out []byte) {
		keys := reinterpret[int32](out)
		copy(keys, in)
		onAllCores(n/block, func(from, to int) {
			for part := range slices.Chunk(keys[from*block:to*block], block) {
				slices.Sort(part)
			}
		})
	}
	return w
}

func neighbours(by int) workload {
	const radius = float32(100)
	n := 8192 / by
	xs := randomSmall[float32](n, 1000)
	ys := randomSmall[float32](n, 1001)
	w := draft(n, 1, make([]int32, n), func(t *kernel.Thread, counts []int32) {
		var count int32
		for j := range xs {
			dx, dy := xs[j]-xs[t.Global.X], ys[j]-ys[t.Global.X]
			if dx*dx+dy*dy < radius*radius {
				count++
			}
		}
		counts[t.Global.X] = count
	}).withArgs(n, radius, bytesOf(xs), bytesOf(ys)).withOperations(6 * n * n)
	w.poclBlocks = blocks1D[:3]
	return w
}
