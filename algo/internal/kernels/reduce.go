// Package kernels has the kernels of package algo. None depends on the order in which threads run,
// provided that what it writes does not overlap what it reads.
package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

const (
	lanes = kernel.WarpSize
	// Span is how many consecutive elements a warp reduces, scans or selects from. Adjacent lanes take adjacent
	// elements, which suits both a GPU's memory and a CPU's vectors.
	Span = 4096
	// batch is how many elements a lane loads before it uses them.
	batch = 8
)

// warpInGrid numbers the warps of a launch along X.
func warpInGrid(t *kernel.Thread) int { return t.Block.X*(t.BlockDim.X/lanes) + t.Warp() }

// spanOf returns the part of x that a warp works on. It is empty for a warp past the end.
func spanOf[E any](x []E, warp int) []E {
	return x[min(warp*Span, len(x)):min((warp+1)*Span, len(x))]
}

func add[E kernel.Number](a, b E) E { return a + b }

// Sum sets each element of totals to the sum of a span of x.
func Sum[E kernel.Number](t *kernel.Thread, totals, x []E) {
	if warp := warpInGrid(t); warp < len(totals) {
		total := kernel.WarpSum(t, reduceLane(t, spanOf(x, warp), 0, add[E]))
		storeOnce(t, &totals[warp], total)
	}
}

// Min sets each element of least to the minimum of a span of x.
func Min[E kernel.Number](t *kernel.Thread, least, x []E) {
	if warp := warpInGrid(t); warp < len(least) {
		x = spanOf(x, warp)
		v := reduceLane(t, x, x[0], func(a, b E) E { return min(a, b) })
		storeOnce(t, &least[warp], kernel.WarpMin(t, v))
	}
}

// Max sets each element of greatest to the maximum of a span of x.
func Max[E kernel.Number](t *kernel.Thread, greatest, x []E) {
	if warp := warpInGrid(t); warp < len(greatest) {
		x = spanOf(x, warp)
		v := reduceLane(t, x, x[0], func(a, b E) E { return max(a, b) })
		storeOnce(t, &greatest[warp], kernel.WarpMax(t, v))
	}
}

// storeOnce stores a value that every lane has.
func storeOnce[E any](t *kernel.Thread, to *E, v E) {
	if t.Lane() == 0 {
		*to = v
	}
}

// reduceLane combines total with every 32nd element of x, starting at the lane's index.
func reduceLane[E any](t *kernel.Thread, x []E, total E, combine func(a, b E) E) E {
	for len(x) >= batch*lanes {
		loaded := (*[batch * lanes]E)(x)
		part := loaded[t.Lane()]
		for j := 1; j < batch; j++ {
			part = combine(part, loaded[j*lanes+t.Lane()])
		}
		total = combine(total, part)
		x = x[batch*lanes:]
	}
	for i := t.Lane(); i < len(x); i += lanes {
		total = combine(total, x[i])
	}
	return total
}
