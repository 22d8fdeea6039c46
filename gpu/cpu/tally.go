package cpu

import (
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
)

// A small buffer that a kernel only adds to is a tally: each workspace adds to a copy of its own,
// without locks, and the copies are merged when the launch ends.
//
// A copy of integers starts from zero. A copy of floats starts from the buffer's contents, so a
// cell that only one core adds to is rounded exactly as if there were no copies.

func cellsOf[T any](r machine.Region) []T {
	return unsafe.Slice((*T)(r.Base), r.Writable/uint64(unsafe.Sizeof(*new(T))))
}

// seedTally initialises a workspace's copy of a float tally from the buffer, and saves those values in seed.
// Another launch may be adding to the buffer, as on a GPU, so the race detector is turned off here.
//
//go:norace
func seedTally(private privateRegion, buffer machine.Region) {
	copy(private.seed, cellsOf[byte](buffer))
	copy(private.data, private.seed)
}

// mergeTallies adds the workspaces' copies to the real buffers.
func (g *grid) mergeTallies() {
	for _, s := range g.workspaces {
		for _, private := range s.private {
			if !s.inUse || private.tally.Size == 0 {
				continue
			}
			from, to := s.memory[private.slot], g.launch.Memory[private.slot]
			switch isWord := private.tally.Size == 4; {
			case private.tally.IsFloat && isWord:
				mergeFloats(from, machine.NewRegion(private.seed, 0), to, atomic.CompareAndSwapUint32, atomic.LoadUint32, addChangeOfSingle)
			case private.tally.IsFloat:
				mergeFloats(from, machine.NewRegion(private.seed, 0), to, atomic.CompareAndSwapUint64, atomic.LoadUint64, addChangeOfDouble)
			case isWord:
				mergeCounters(from, to, atomic.AddUint32)
			default:
				mergeCounters(from, to, atomic.AddUint64)
			}
		}
	}
}

func mergeCounters[T uint32 | uint64](from, to machine.Region, add func(*T, T) T) {
	totals := cellsOf[T](to)
	for i, n := range cellsOf[T](from) {
		if n != 0 {
			add(&totals[i], n)
		}
	}
}

// mergeFloats adds to each total the difference between the copy and its seed. T holds a float's bits.
func mergeFloats[T uint32 | uint64](from, seed, to machine.Region, swap func(*T, T, T) bool, load func(*T) T, addChange func(total, before, after T) T) {
	totals := cellsOf[T](to)
	seeds := cellsOf[T](seed)
	for i, sum := range cellsOf[T](from) {
		if sum == seeds[i] || swap(&totals[i], seeds[i], sum) {
			continue
		}
		for isDone := false; !isDone; {
			total := load(&totals[i])
			isDone = swap(&totals[i], total, addChange(total, seeds[i], sum))
		}
	}
}

// addChange returns total + (after - before). An infinite seed changes only by becoming a NaN.
func addChange(total, before, after float64) float64 { return total + (after - before) }

func addChangeOfSingle(total, before, after uint32) uint32 {
	const signBit, exponentBits, canonicalNaN = 1 << 31, 0xff << 23, 0x7fffffff
	widen := func(bits uint32) float64 { return float64(math.Float32frombits(bits)) }
	sum := addChange(widen(total), widen(before), widen(after))
	bits := math.Float32bits(float32(sum))
	switch {
	case math.IsNaN(sum):
		return canonicalNaN
	case bits&exponentBits == 0:
		return bits & signBit // a GPU flushes subnormals when it adds in global memory
	}
	return bits
}

func addChangeOfDouble(total, before, after uint64) uint64 {
	const canonicalNaN = 0xfff8 << 48
	sum := addChange(math.Float64frombits(total), math.Float64frombits(before), math.Float64frombits(after))
	if math.IsNaN(sum) {
		return canonicalNaN
	}
	return math.Float64bits(sum)
}
