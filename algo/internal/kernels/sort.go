package kernels

import (
	"math/bits"

	"github.com/vyre-runtime/vyre/engine/kernel"
	"github.com/vyre-runtime/vyre/engine/kernel/block"
)

// A pass of the radix sort splits the keys into parts, and counts each digit in each part. The counts
// are laid out by digit and then by part, so their exclusive scan says where each part's keys go.
const (
	// DigitBits is the width of a digit, and Digits the number of them.
	DigitBits = 8
	Digits    = 1 << DigitBits
	// SortTile is the number of keys in a part on a GPU. A block of [Digits] threads takes one part.
	SortTile = Digits * sortItems

	sortItems = 16
	sortWarps = Digits / lanes
)

func tileOf[K any](t *kernel.Thread, keys []K) []K {
	return keys[t.Block.X*SortTile : min((t.Block.X+1)*SortTile, len(keys))]
}

// CountTiles counts the digits of each tile.
func CountTiles[K Word](t *kernel.Thread, counts []uint32, keys []K, order Order[K], shift uint32) {
	shared := kernel.Shared[[Digits]uint32](t)
	keys = tileOf(t, keys)
	for i := t.Local.X; i < len(keys); i += Digits {
		kernel.RelaxedAdd(&shared[order.digit(keys[i], shift)], 1)
	}
	t.Sync()
	counts[t.Local.X*t.GridDim.X+t.Block.X] = shared[t.Local.X]
}

// ScatterTiles moves the keys of each tile to their places.
func ScatterTiles[K Word](t *kernel.Thread, dst, keys []K, places []uint32, order Order[K], shift uint32) {
	scatterTile(t, keys, places, order, shift, func(to uint32, _ int, key K) { dst[to] = key })
}

// ScatterPairTiles is [ScatterTiles] with a value for each key.
func ScatterPairTiles[K, V Word](t *kernel.Thread, dst, keys []K, places []uint32, order Order[K], shift uint32, dstValues, values []V) {
	scatterTile(t, keys, places, order, shift, func(to uint32, from int, key K) {
		dst[to], dstValues[to] = key, values[from]
	})
}

// scatterTile sorts the tile's indices in shared memory first, so that neighbouring threads write
// to neighbouring places.
func scatterTile[K Word](t *kernel.Thread, keys []K, places []uint32, order Order[K], shift uint32, move func(to uint32, from int, key K)) {
	counts := kernel.Shared[[sortWarps][Digits]uint32](t)
	sorted := kernel.Shared[[SortTile]uint16](t)
	offsets := kernel.Shared[[Digits]uint32](t)
	keys = tileOf(t, keys)

	// Rank each key among those of its warp with the same digit. Absent keys sort last.
	first := t.Warp()*lanes*sortItems + t.Lane()
	var digits, ranks [sortItems]uint32
	for j := range sortItems {
		digits[j] = Digits - 1
		if i := first + j*lanes; i < len(keys) {
			digits[j] = order.digit(keys[i], shift)
		}
	}
	for j := range sortItems {
		ranks[j] = claimRank(t, &counts[t.Warp()], digits[j])
	}
	t.Sync()

	// Each thread turns the counts of one digit into places in the tile.
	digit := t.Local.X
	var total uint32
	for warp := range sortWarps {
		total += counts[warp][digit]
	}
	place, _ := block.ExclusiveSum(t, total)
	offsets[digit] = places[digit*t.GridDim.X+t.Block.X] - place
	for warp := range sortWarps {
		place, counts[warp][digit] = place+counts[warp][digit], place
	}
	t.Sync()

	for j := range sortItems {
		sorted[counts[t.Warp()][digits[j]]+ranks[j]] = uint16(first + j*lanes)
	}
	t.Sync()

	for i := t.Local.X; i < len(keys); i += Digits {
		from := int(sorted[i])
		key := keys[from]
		move(offsets[order.digit(key, shift)]+uint32(i), t.Block.X*SortTile+from, key)
	}
}

// claimRank adds each lane's digit to counts. It returns how many of the warp's earlier keys have this lane's
// digit.
func claimRank(t *kernel.Thread, counts *[Digits]uint32, digit uint32) uint32 {
	peers := ^uint32(0)
	for bit := range DigitBits {
		isSet := digit>>bit&1 != 0
		matching := t.Ballot(isSet)
		if !isSet {
			matching = ^matching
		}
		peers &= matching
	}
	earlier, inWarp := counts[digit], countBelow(t, peers)
	t.SyncWarp()
	if inWarp == 0 {
		counts[digit] = earlier + uint32(bits.OnesCount32(peers))
	}
	t.SyncWarp()
	return earlier + inWarp
}

// countBelow returns how many of the lanes in a mask are lower than the thread's.
func countBelow(t *kernel.Thread, mask uint32) uint32 {
	return uint32(bits.OnesCount32(mask & (1<<t.Lane() - 1)))
}

// Iota sets each element to its index.
func Iota(t *kernel.Thread, x []uint32) {
	if i := t.Global.X; i < len(x) {
		x[i] = uint32(i)
	}
}

// Gather copies the elements of src that indices names. An element has width words.
func Gather[W Word](t *kernel.Thread, dst, src []W, indices []uint32, width int) {
	if i := t.Global.X; i < len(dst) {
		dst[i] = src[int(indices[i/width])*width+i%width]
	}
}
