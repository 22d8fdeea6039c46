package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

// MaxSharedBins is the most bins that [HistogramInShared] takes.
const MaxSharedBins = 4096

// Histogram splits [low, high) into len(counts) equal bins, and adds to counts the elements of x in each.
func Histogram[E kernel.Number](t *kernel.Thread, counts []uint32, x []E, low, high float64) {
	for i := t.Global.X; i < len(x); i += t.GridDim.X * t.BlockDim.X {
		countInBin(counts, float64(x[i]), low, high)
	}
}

// HistogramInShared is [Histogram] with counters for each block, so that few threads compete for one.
func HistogramInShared[E kernel.Number](t *kernel.Thread, counts []uint32, x []E, low, high float64) {
	own := kernel.Shared[[MaxSharedBins]uint32](t)[:len(counts)]
	Histogram(t, own, x, low, high)
	t.Sync()
	for bin := t.Local.X; bin < len(own); bin += t.BlockDim.X {
		if own[bin] != 0 {
			kernel.RelaxedAdd(&counts[bin], own[bin])
		}
	}
}

func countInBin(counts []uint32, v, low, high float64) {
	if v >= low && v < high {
		// Dividing last keeps a whole number that lies exactly on a bin's edge in the correct bin.
		bin := int32((v - low) * float64(len(counts)) / (high - low))
		kernel.RelaxedAdd(&counts[min(bin, int32(len(counts)-1))], 1)
	}
}
