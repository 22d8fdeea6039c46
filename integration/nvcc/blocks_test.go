package nvcc

import (
	"math"
	"slices"
)

// around returns the aligned run of size elements that holds element i.
func around[T number](in []T, i, size int) []T { return in[i/size*size:][:size] }

func sum[T number](values []T) (total T) {
	for _, v := range values {
		total += v
	}
	return total
}

func count(values []uint32, passes func(uint32) bool) (total uint32) {
	for _, v := range values {
		total += bit(passes(v))
	}
	return total
}

func isOdd(x uint32) bool { return x&1 == 1 }

func sortedIn(size int) check {
	return whole(n, 0, func(in []uint32) []uint32 {
		out := slices.Clone(in)
		for run := range slices.Chunk(out, size) {
			slices.Sort(run)
		}
		return out
	})
}

var (
	blockSum = exact(func(in []uint32, i int) uint32 { return sum(around(in, i, block)) })
	mirrored = exact(func(in []uint32, i int) uint32 { return in[i^(block-1)] })
)

var blockKernels = map[string]check{
	"bitonic_sort":    sortedIn(block),
	"transpose":       exact(func(in []uint32, i int) uint32 { return around(in, i, block)[i%8*16+i%block/8] }),
	"warp_scan":       exact(func(in []uint32, i int) uint32 { return sum(in[i&^31 : i+1]) }),
	"volatile_reduce": blockSum,
	"layer_norm": whole(n, 1e-5, perElement(func(in []float32, i int) float32 {
		row := around(in, i, block)
		mean, variance := float64(sum(row))/block, 0.0
		for _, x := range row {
			variance += math.Pow(float64(x)-mean, 2) / block
		}
		return float32((float64(in[i]) - mean) / math.Sqrt(variance))
	})),
	"peers": exact(func(in []uint32, i int) uint32 {
		warp := around(in, i, 32)
		if isOdd(in[i]) {
			return count(warp, func(x uint32) bool { return isOdd(x) && x%5 == in[i]%5 }) + 100*count(around(in, i, block), isOdd)
		}
		return warp[slices.IndexFunc(warp, func(x uint32) bool { return !isOdd(x) })] + 1
	}),
	"named_barriers": exact(func(in []uint32, i int) uint32 { return in[i&^(block/2)] * bit(i%block >= block/2) }),
	"statistics": whole(n, 0, func(in []uint32) []uint32 {
		var least int32
		var parity, seen, small uint32
		total, product := uint64(0), uint32(1)
		for _, x := range in {
			least = min(least, int32(x))
			parity = parity ^ x
			seen |= 1 << (x % 20)
			small += x % 16
			total, product = total+uint64(x), product*(x|1)
		}
		const halfOf1024 = 0x6400
		double := math.Float64bits(float64(small))
		return []uint32{slices.Max(in), uint32(least), parity, seen, uint32(total), uint32(total >> 32), n % 100, -uint32(total),
			uint32(double), uint32(double >> 32), math.Float32bits(float32(small)), halfOf1024 << 16, product - 1}
	}),
	"spin_lock": whole(n, 0, func(in []uint32) []uint32 {
		out := make([]uint32, 2)
		for i := 0; i < n; i += 16 {
			out[1] += in[i]
		}
		return out
	}),
	"last_block": exact(func(in []uint32, i int) uint32 {
		total := in[i] / 2
		for j := i + block; i < block && j < n; j += block {
			total += in[j] / 2
		}
		return total
	}),
	"generic_pointers": exact(func(in []uint32, i int) uint32 { return in[i] + []uint32{0, 101, 1002}[in[i]%3] }),
	"talkative":        exact(func([]uint32, int) uint32 { return 0 }),
	"overflowing":      faults("recursion overflowed"),
	"asserting":        faults(`"GLOBAL_ID != 77 && n > 0" failed at "testdata/blocks.cu" line`),
}

var libraryKernels = map[string]check{
	"cub_reduce":     blockSum,
	"cub_scan":       whole(n, 1e-13, perElement(func(in []float64, i int) float64 { return sum(in[i/block*block : i+1]) })),
	"cub_radix_sort": sortedIn(4 * block),
	"cub_merge_sort": sortedIn(4 * block),
	"cub_histogram": exact(func(in []uint32, i int) uint32 {
		return count(around(in, i, block), func(x uint32) bool { return int(x%block) == i%block })
	}),
	"cg_tiles": exact(func(in []uint32, i int) uint32 {
		return slices.Max(around(in, i, 32)) + sum(in[i&^7:i+1]) + sum(around(in, i, 64))
	}),
	"cg_coalesced": whole(n, 0, func(in []uint32) []uint32 {
		out := []uint32{count(in, isOdd), 0, 0, 0}
		for _, x := range in {
			out[1+x%3] += x
		}
		return out
	}),
	"cg_async_copy": mirrored,
	"split_barrier": mirrored,
	"cg_grid_sync": exact(func(in []uint32, i int) uint32 {
		return in[i] + 3*in[(i+300)%n] + 3*in[(i+600)%n] + in[(i+900)%n]
	}),
}
