package algo

import (
	"context"
	"math"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/algo/internal/kernels"
	"github.com/vyre-runtime/vyre/engine/kernel"
)

// Histogram splits the range [low, high) into len(counts) equal bins, and sets each element of counts to the
// number of elements of x in its bin. It ignores NaNs and values outside the range. Elements are compared as
// float64.
func Histogram[E kernel.Number](ctx context.Context, counts *vyre.Buffer[uint32], x *vyre.Buffer[E], low, high float64) error {
	if err := checkBins(counts, low, high); err != nil {
		return err
	}
	return call(ctx, "Histogram", nil, func(r *vyre.Recorder) {
		recordHistogram(r, param(r, 0, counts), inputParam(r, 1, x, counts), vyre.Param(2), vyre.Param(3))
	}, counts, x, low, high)
}

// RecordHistogram records a [Histogram].
func RecordHistogram[E kernel.Number](r *vyre.Recorder, counts *vyre.Buffer[uint32], x *vyre.Buffer[E], low, high float64) {
	if canRecord(r, nil, checkBins(counts, low, high)) {
		recordHistogram(r, counts, x, low, high)
	}
}

func checkBins(counts operand, low, high float64) error {
	if counts.Len() > math.MaxInt32 {
		return refuse("use fewer bins", "there are %d bins, over the limit of %d", counts.Len(), math.MaxInt32)
	}
	if scaled := (high - low) * float64(max(counts.Len(), 1)); !(scaled > 0) || math.IsInf(scaled, 0) {
		return refuse("give a low that is less than high, and a range whose width times the bins is finite", "a histogram cannot range from %g to %g", low, high)
	}
	return nil
}

// recordHistogram takes each end of the range as a float64 or a [vyre.Param].
func recordHistogram[E kernel.Number](r *vyre.Recorder, counts *vyre.Buffer[uint32], x *vyre.Buffer[E], low, high any) {
	if !canRecord(r, []operand{counts, x}, checkCountable("x", x)) || counts.Len() == 0 {
		return
	}
	t := targetOf(r)
	// The CPU device gives each core its own counters by itself.
	name, n := "Histogram", x.Len()
	if !t.isCPU && counts.Len() <= kernels.MaxSharedBins {
		const blocksPerUnit = 8
		name = "HistogramInShared"
		n = min(n, blocksPerUnit*t.units*blockThreads)
	}
	x = separateInput(r, x, counts)
	r.Fill(counts, uint32(0))
	dispatch(r, instance(name, typeName[E]()), threads(n), counts, x, low, high)
}
