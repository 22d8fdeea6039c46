package main

import (
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/engine/kernel"
)

// The helpers in this file make the workloads of package drafts.

// draft returns a workload with width by height threads. Its reference result comes from calling run once
// for each thread. run is usually the kernel in Go, as the Go compiler built it, which works if the kernel
// needs no barrier. A caller that passes nil must replace the workload's plain.
func draft[T any](width, height int, output []T, run func(t *kernel.Thread, output []T)) workload {
	w := workload{grid: threads(width, height), block: size2D{256, 1}, poclBlocks: blocks1D, buffers: [][]byte{reinterpret[byte](output)}}
	if height > 1 {
		w.block = size2D{16, 16}
		w.poclBlocks = []size2D{{16, 16}, {32, 8}, {256, 1}}
	}
	w.plain = func(out []byte) {
		output := reinterpret[T](out)
		onAllCores(width*height, func(from, to int) {
			t := &kernel.Thread{Global: kernel.Dim{X: from % width, Y: from / width}}
			for range to - from {
				run(t, output)
				t.Global.X++
				if t.Global.X == width {
					t.Global.X, t.Global.Y = 0, t.Global.Y+1
				}
			}
		})
	}
	return w
}

// withArgs sets the arguments that come before the output: each is an int, a float32 or a []byte.
func (w workload) withArgs(args ...any) workload {
	var inputs [][]byte
	for _, arg := range args {
		switch arg := arg.(type) {
		case int:
			w.scalars = append(w.scalars, uint32(arg))
		case float32:
			w.scalars = append(w.scalars, math.Float32bits(arg))
		default:
			inputs = append(inputs, arg.([]byte))
		}
	}
	w.buffers = slices.Concat(inputs, w.buffers)
	return w
}

// withOperations sets the least number of operations that the job needs.
func (w workload) withOperations(operations int) workload {
	w.operations = operations
	return w
}

// withTolerance lets the output's floats differ by rounding, as when one side fuses a multiply and an add.
func (w workload) withTolerance() workload {
	w.near = func(got, want float64) bool { return math.Abs(got-want) <= 2e-4*max(1, math.Abs(want)) }
	return w
}

func bytesOf[T any](values []T) []byte { return reinterpret[byte](values) }

// randomBetween returns real numbers from low up to high. Lists of the same length differ if their salts do.
func randomBetween(n int, low, high float32, salt int) []float32 {
	values := randomReal(n+salt, high-low)[:n]
	for i := range values {
		values[i] += low
	}
	return values
}
