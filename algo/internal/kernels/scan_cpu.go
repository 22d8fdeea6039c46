package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

// ScanWindow is the block of [ScanCPU].
const ScanWindow = 8

// A span is scanned a piece at a time, in shared memory, which the CPU device reads with no checks.
const (
	windowsInPiece = 32
	piece          = windowsInPiece * ScanWindow
	// windowPitch leaves room for a window of zeros before each window.
	windowPitch = 2 * ScanWindow
)

// paddedPiece holds a piece, with zeros before each window.
type paddedPiece[E any] = [windowsInPiece * windowPitch]E

// ScanCPU writes the inclusive prefix sums of each span of src, added to that span's element of starts. It
// writes the span's own sum to totals. dst can be src. It has a block for each span, and no shuffles,
// which are slow on a CPU.
func ScanCPU[E kernel.Number](t *kernel.Thread, dst, src, starts, totals []E) {
	scanOnCPU(t, dst, src, starts, totals, 0)
}

// ExclusiveScanCPU is [ScanCPU] without each element's own value.
func ExclusiveScanCPU[E kernel.Number](t *kernel.Thread, dst, src, starts, totals []E) {
	scanOnCPU(t, dst, src, starts, totals, 1)
}

// scanOnCPU leaves the last lag elements out of each sum: 0 for an inclusive scan, and 1 for an exclusive one.
func scanOnCPU[E kernel.Number](t *kernel.Thread, dst, src, starts, totals []E, lag int) {
	staged := kernel.Shared[paddedPiece[E]](t)
	sums := kernel.Shared[paddedPiece[E]](t)
	dst, src = spanOf(dst, t.Block.X), spanOf(src, t.Block.X)
	start, x := starts[t.Block.X], t.Local.X
	for j := range windowsInPiece {
		staged[j*windowPitch+x] = 0
		sums[j*windowPitch+x] = 0
	}

	var carried E
	next := func(j int) E {
		result := start + (carried + sums[j*windowPitch+ScanWindow+x-lag])
		carried += sums[j*windowPitch+windowPitch-1]
		return result
	}
	for done := 0; done < len(src); done += piece {
		stagePiece(t, staged, src[done:])
		t.Sync()
		sumWindows(t, sums, staged)
		t.Sync()
		if done+piece <= len(dst) {
			to := (*[piece]E)(dst[done:])
			// The compiler unrolls a loop that indexes an array of the thread's own.
			var own [windowsInPiece]E
			for j := range own {
				own[j] = next(j)
				to[j*ScanWindow+x] = own[j]
			}
		} else {
			for j := 0; j < windowsInPiece && done+j*ScanWindow+x < len(dst); j++ {
				dst[done+j*ScanWindow+x] = next(j)
			}
		}
	}
	storeOnce(t, &totals[t.Block.X], carried)
}

// stagePiece copies the first piece of src, with zeros past its end.
func stagePiece[E kernel.Number](t *kernel.Thread, staged *paddedPiece[E], src []E) {
	x := t.Local.X
	if len(src) >= piece {
		from := (*[piece]E)(src)
		var own [windowsInPiece]E
		for j := range own {
			own[j] = from[j*ScanWindow+x]
			staged[j*windowPitch+ScanWindow+x] = own[j]
		}
		return
	}
	for j := range windowsInPiece {
		var v E
		if i := j*ScanWindow + x; i < len(src) {
			v = src[i]
		}
		staged[j*windowPitch+ScanWindow+x] = v
	}
}

// sumWindows writes the prefix sums within each window. A thread adds the eight elements that end at its own.
// The padding makes any of them that lie before the window zero.
func sumWindows[E kernel.Number](t *kernel.Thread, sums, staged *paddedPiece[E]) {
	var own [windowsInPiece]E
	for j := range own {
		w := (*[ScanWindow]E)(staged[j*windowPitch+t.Local.X+1:])
		own[j] = w[0] + w[1] + w[2] + w[3] + w[4] + w[5] + w[6] + w[7]
		sums[j*windowPitch+ScanWindow+t.Local.X] = own[j]
	}
}

// AddStarts turns the prefix sums within each span of x into prefix sums of all of x. A warp takes a span.
func AddStarts[E kernel.Number](t *kernel.Thread, x []E, starts Starts[E]) {
	warp := warpInGrid(t)
	if warp*Span >= len(x) {
		return
	}
	x = spanOf(x, warp)
	start := starts.of(warp)
	for len(x) >= batch*lanes {
		part := (*[batch * lanes]E)(x)
		var own [batch]E
		for j := range own {
			own[j] = part[j*lanes+t.Lane()]
			part[j*lanes+t.Lane()] = start.plus(own[j])
		}
		x = x[batch*lanes:]
	}
	for i := t.Lane(); i < len(x); i += lanes {
		x[i] = start.plus(x[i])
	}
}
