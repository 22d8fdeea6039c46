package main

import (
	"time"

	"github.com/vyre-runtime/vyre/engine"
)

// A kernel's floor is the time that its memory traffic or its arithmetic alone would take,
// whichever is longer. Both rates are measured on the machine at hand.

// lookUpCost is how many operations a gather counts as: a load in which each thread has its own index.
// A processor does about eight lanes of arithmetic in the time of one such load.
const lookUpCost = 8

// floorOf returns a workload's floor, and which of the two limits sets it.
func (s *session) floorOf(w workload) (floor time.Duration, limit string) {
	memory := s.timeToTouch(w.buffers)
	arithmetic := time.Duration(float64(w.operations) / s.operationsPerNanosecond())
	if arithmetic > memory {
		return arithmetic, "arithmetic"
	}
	return memory, "memory"
}

// timeToTouch is the time in which all cores read one byte of each cache line of some buffers.
func (s *session) timeToTouch(buffers [][]byte) time.Duration {
	const lineBytes = 64
	var total int
	for _, data := range buffers {
		total += len(data)
	}
	data := make([]byte, total+lineBytes)
	for i := range data {
		data[i] = 1 // or else every page would map to the system's one zero page
	}
	return s.repeating(func() {
		onAllCores(total/lineBytes, func(from, to int) {
			var sum byte
			for i := from; i < to; i++ {
				sum += data[i*lineBytes]
			}
			data[from*lineBytes] = sum
		})
	})()
}

const multiplyAddsSource = `package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

func MultiplyAdds(t *kernel.Thread, iterations int, out []float32) {
	a, b, c := out[t.Global.X], float32(1), float32(2)
	for range iterations {
		for range 16 {
			a, b, c = kernel.FMA32(a, a, a), kernel.FMA32(b, b, a), kernel.FMA32(c, c, a)
		}
	}
	out[t.Global.X] = min(a, b, c)
}`

// operationsPerNanosecond is the rate of a kernel that does nothing but fused multiply-adds.
func (s *session) operationsPerNanosecond() float64 {
	return once(s, "operations per nanosecond", func() float64 {
		const perIteration = 3 * 16
		n, iterations := s.scaled(1<<14), s.scaled(256)
		w := workload{name: "multiply_adds", grid: threads(n, 1), block: size2D{256, 1}, scalars: []uint32{uint32(iterations)},
			buffers: [][]byte{make([]byte, 4*n)}, plain: func([]byte) {}}
		program := must(engine.FromGo("multiply_adds.go", []byte(multiplyAddsSource), "MultiplyAdds"))
		best := s.bestTimes(s.repeating(s.prepareGo(s.open(s.cpu(0)), w, program).run))[0]
		return float64(n*iterations*perIteration) / float64(best)
	})
}
