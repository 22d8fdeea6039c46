package kernels

import (
	"math/bits"

	"github.com/vyre-runtime/vyre/engine/kernel"
)

// RunThreads is the block size of the radix sort for a CPU, in which each block takes one long run of the keys.
const RunThreads = lanes

// runOf returns the bounds of the block's run.
func runOf(t *kernel.Thread, n int) (first, end int) {
	length := (n + t.GridDim.X - 1) / t.GridDim.X
	return min(t.Block.X*length, n), min((t.Block.X+1)*length, n)
}

// runDigit returns a digit of a rank. To keep their loops short, the CPU kernels compute ranks without the
// order's Flip, and apply it to the index of each counter instead.
func runDigit[K Word](rank K, shift uint32) uint32 {
	width := uint32(bits.Len64(uint64(^K(0))))
	return uint32(rank>>(shift%width)) % Digits
}

// counterOf returns the index of the block's counter for a digit that has not been flipped.
func counterOf[K Word](t *kernel.Thread, digit int, order Order[K], shift uint32) int {
	return (digit^int(runDigit(order.Flip, shift)))*t.GridDim.X + t.Block.X
}

// withDigits calls loop with the function that gives a key's digit. That makes one copy of the loop
// for integers, and one for floats.
func withDigits[K Word](order Order[K], shift uint32, loop func(digitOf func(K) uint32)) {
	if order.Infinity == 0 {
		loop(func(key K) uint32 { return runDigit(key, shift) })
	} else {
		unflipped := Order[K]{Infinity: order.Infinity, NaN: order.NaN ^ order.Flip, NegativeZero: order.NegativeZero}
		loop(func(key K) uint32 { return runDigit(unflipped.rankOfFloat(key), shift) })
	}
}

// CountRuns counts the digits of each run.
func CountRuns[K Word](t *kernel.Thread, counts []uint32, keys []K, order Order[K], shift uint32) {
	own := kernel.Shared[[Digits]uint32](t)
	first, end := runOf(t, len(keys))
	withDigits(order, shift, func(digitOf func(K) uint32) {
		const step = 4 * RunThreads
		done := first
		for ; done+step <= end; done += step {
			loaded := (*[step]K)(keys[done:])
			for j := range step / RunThreads {
				kernel.RelaxedAdd(&own[digitOf(loaded[j*RunThreads+t.Local.X])], 1)
			}
		}
		for i := done + t.Local.X; i < end; i += RunThreads {
			kernel.RelaxedAdd(&own[digitOf(keys[i])], 1)
		}
	})
	t.Sync()
	for digit := t.Local.X; digit < Digits; digit += RunThreads {
		counts[counterOf(t, digit, order, shift)] = own[digit]
	}
}

// ScatterRuns moves the keys of each run to their places.
func ScatterRuns[K Word](t *kernel.Thread, dst, keys []K, places []uint32, order Order[K], shift uint32) {
	scatterRun(t, keys, places, order, shift, func(to uint32, _ int, key K) { dst[to] = key })
}

// ScatterPairRuns is [ScatterRuns] with a value for each key.
func ScatterPairRuns[K, V Word](t *kernel.Thread, dst, keys []K, places []uint32, order Order[K], shift uint32, dstValues, values []V) {
	scatterRun(t, keys, places, order, shift, func(to uint32, from int, key K) {
		dst[to], dstValues[to] = key, values[from]
	})
}

// scatterRun moves the whole run in one thread, in order. The other threads get an empty range. Each thread
// loads its own bounds from memory, because the CPU device then runs the loop as scalar code.
func scatterRun[K Word](t *kernel.Thread, keys []K, places []uint32, order Order[K], shift uint32, move func(to uint32, from int, key K)) {
	next := kernel.Shared[[Digits]uint32](t)
	ranges := kernel.Shared[[RunThreads]struct{ first, end uint32 }](t)
	for digit := t.Local.X; digit < Digits; digit += RunThreads {
		next[digit] = places[counterOf(t, digit, order, shift)]
	}
	if t.Local.X == 0 {
		first, end := runOf(t, len(keys))
		ranges[0].first, ranges[0].end = uint32(first), uint32(end)
	}
	t.Sync()
	first, end := int(ranges[t.Local.X].first), min(int(ranges[t.Local.X].end), len(keys))
	withDigits(order, shift, func(digitOf func(K) uint32) {
		claim := func(key K) uint32 {
			digit := digitOf(key)
			next[digit]++
			return next[digit] - 1
		}
		// A load can have to wait for the addresses of earlier stores, so a few keys do their loads first.
		const together = 4
		i := first
		for ; i+together <= end; i += together {
			loaded := [together]K(keys[i:])
			var to [together]uint32
			for j := range together {
				to[j] = claim(loaded[j])
			}
			for j := range together {
				move(to[j], i+j, loaded[j])
			}
		}
		for ; i < end; i++ {
			move(claim(keys[i]), i, keys[i])
		}
	})
}
