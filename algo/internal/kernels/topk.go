package kernels

import (
	"math/bits"

	"github.com/vyre-runtime/vyre/engine/kernel"
)

// MaxTopInWarp is the largest k of [TopOfParts].
const MaxTopInWarp = lanes

// TopOfParts splits each row of x into parts of the given length. It writes the k elements of highest rank in
// each part, best first, with their indices in the row. The earlier element wins a tie. The last part of a row
// takes the remainder too, so that no part is shorter than k.
//
// If x is itself the result of such a launch, origins has its indices. Otherwise origins is empty.
func TopOfParts[K Word](t *kernel.Thread, best []K, indices []int, x []K, origins []int, order Order[K], width, length, k int) {
	warp := warpInGrid(t)
	if warp*k >= len(best) {
		return
	}
	parts := max(width/length, 1)
	row, part := warp/parts, warp%parts
	start := part * length
	if part == parts-1 {
		length = width - start
	}
	first := row*width + start
	at := int(topOfPart(t, x[first:first+length], order, k))
	if t.Lane() < k {
		index := start + at
		if len(origins) > 0 {
			index = origins[first+at]
		}
		best[warp*k+t.Lane()], indices[warp*k+t.Lane()] = x[first+at], index
	}
}

// topOfPart gives lane i the index of the ith best element. The lanes hold a sorted list, and
// most elements cost only a comparison.
func topOfPart[K Word](t *kernel.Thread, x []K, order Order[K], k int) (index uint32) {
	// Each lane's best is a different element, so nothing below the kth highest of them can be among the best
	// k. Without this first pass, every element of an ascending x would enter the list.
	floor := kthHighest(t, highestOfLane(t, x, order), k)

	var held, last K
	count := 0
	enters := func(rank K) bool { return rank >= floor && (count < k || rank > last) }
	insert := func(rank K, at int) {
		place := bits.OnesCount32(t.Ballot(t.Lane() < count && held >= rank))
		heldAbove, indexAbove := kernel.ShuffleUp(t, held, 1), kernel.ShuffleUp(t, index, 1)
		if t.Lane() == place {
			held, index = rank, uint32(at)
		} else if t.Lane() > place {
			held, index = heldAbove, indexAbove
		}
		count = min(count+1, k)
		last = kernel.Shuffle(t, held, k-1)
	}

	for start := 0; start < len(x); start += batch * lanes {
		end := min(start+batch*lanes, len(x))
		if !t.Any(enters(highestOfLane(t, x[start:end], order))) {
			continue
		}
		for first := start; first < end; first += lanes {
			isPresent := first+t.Lane() < end
			var rank K
			if isPresent {
				rank = order.rank(x[first+t.Lane()])
			}
			for candidates := t.Ballot(isPresent && enters(rank)); candidates != 0; {
				lane := bits.TrailingZeros32(candidates)
				insert(kernel.Shuffle(t, rank, lane), first+lane)
				candidates = t.Ballot(isPresent && t.Lane() > lane && enters(rank))
			}
		}
	}
	return index
}

// highestOfLane returns the highest rank among every 32nd element, starting at the lane's index, or 0 if there
// is none.
func highestOfLane[K Word](t *kernel.Thread, x []K, order Order[K]) (highest K) {
	for len(x) >= batch*lanes {
		loaded := [batch]K{}
		for j := range loaded {
			loaded[j] = (*[batch * lanes]K)(x)[j*lanes+t.Lane()]
			highest = max(highest, order.rank(loaded[j]))
		}
		x = x[batch*lanes:]
	}
	for i := t.Lane(); i < len(x); i += lanes {
		highest = max(highest, order.rank(x[i]))
	}
	return highest
}

// kthHighest returns the kth highest of the lanes' values.
func kthHighest[K Word](t *kernel.Thread, own K, k int) K {
	atLeastOwn := 0
	for lane := range lanes {
		if kernel.Shuffle(t, own, lane) >= own {
			atLeastOwn++
		}
	}
	if atLeastOwn < k {
		own = 0
	}
	return kernel.WarpMax(t, own)
}

// RowsOf sets each element of rows to the row that an index lies in.
func RowsOf(t *kernel.Thread, rows, indices []uint32, width uint32) {
	if i := t.Global.X; i < len(rows) {
		rows[i] = indices[i] / width
	}
}

// FirstOfRows writes the first k elements of each row of x, in the order of sorted, with their indices in the row.
func FirstOfRows[K Word](t *kernel.Thread, best []K, indices []int, x []K, sorted []uint32, width, k int) {
	if i := t.Global.X; i < len(best) {
		rowStart := i / k * width
		from := int(sorted[rowStart+i%k])
		best[i], indices[i] = x[from], from-rowStart
	}
}
