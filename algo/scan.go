package algo

import (
	"context"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/algo/internal/kernels"
	"github.com/vyre-runtime/vyre/engine/kernel"
)

// Scan sets each element of dst to the sum of the elements of src up to and including its index. The lengths
// must be equal, and dst can be src. Integers wrap. Despite rounding, a sum of floats never decreases at a
// positive element, and does not change at a zero. So the result can be searched as a cumulative distribution.
func Scan[E kernel.Number](ctx context.Context, dst, src *vyre.Buffer[E]) error {
	return scan(ctx, "Scan", dst, src)
}

// ExclusiveScan is [Scan] without each element's own value, so dst starts with 0.
func ExclusiveScan[E kernel.Number](ctx context.Context, dst, src *vyre.Buffer[E]) error {
	return scan(ctx, "ExclusiveScan", dst, src)
}

// RecordScan records a [Scan].
func RecordScan[E kernel.Number](r *vyre.Recorder, dst, src *vyre.Buffer[E]) {
	recordScan(r, "Scan", dst, src)
}

// RecordExclusiveScan records an [ExclusiveScan].
func RecordExclusiveScan[E kernel.Number](r *vyre.Recorder, dst, src *vyre.Buffer[E]) {
	recordScan(r, "ExclusiveScan", dst, src)
}

func scan[E kernel.Number](ctx context.Context, name string, dst, src *vyre.Buffer[E]) error {
	if isSame(dst, src) {
		return call(ctx, name, nil, func(r *vyre.Recorder) {
			x := param(r, 0, dst)
			recordScan(r, name, x, x)
		}, dst)
	}
	return call(ctx, name, nil, func(r *vyre.Recorder) {
		recordScan(r, name, param(r, 0, dst), inputParam(r, 1, src, dst))
	}, dst, src)
}

// isSame reports whether two buffers are the same elements.
func isSame[E kernel.Number](a, b *vyre.Buffer[E]) bool {
	return a.Len() == b.Len() && a.Len() > 0 && a.Slice(0, 1).Overlaps(b.Slice(0, 1))
}

// recordScan makes two passes over the elements. A single pass would read less, but the rounding of its
// floats would depend on the timing of its blocks.
func recordScan[E kernel.Number](r *vyre.Recorder, name string, dst, src *vyre.Buffer[E]) {
	if !canRecord(r, []operand{dst, src}, checkLength("dst", dst, src.Len())) {
		return
	}
	if src.Overlaps(dst) && !isSame(dst, src) {
		src = copyOf(r, src)
	}
	r.RequireSameOrSeparate(dst, src)
	if targetOf(r).isCPU {
		recordScanOnCPU(r, name, dst, src)
	} else {
		recordScanOnGPU(r, name, dst, src)
	}
}

func recordScanOnGPU[E kernel.Number](r *vyre.Recorder, name string, dst, src *vyre.Buffer[E]) {
	spans := spansIn(src.Len())
	scan := instance(name, typeName[E]())
	shape := warps(r, spans)
	if !isFloat[E]() || spans <= 1 {
		starts := recordSpanStarts(r, src)
		dispatch(r, scan, shape, dst, src, starts, starts, 1)
		return
	}
	totals := vyre.Temp[E](r, spans)
	dispatch(r, instance("SpanTotals", typeName[E]()), shape, totals, src)
	dispatch(r, scan, shape, dst, src, recordGroupStarts(r, totals), totals, spansInGroup)
}

func recordScanOnCPU[E kernel.Number](r *vyre.Recorder, name string, dst, src *vyre.Buffer[E]) {
	spans := spansIn(src.Len())
	scan := instance(name+"CPU", typeName[E]())
	shape := vyre.Threads(spans * kernels.ScanWindow).Block(kernels.ScanWindow)
	totals := vyre.Temp[E](r, spans)
	if !isFloat[E]() || spans <= 1 {
		dispatch(r, scan, shape, dst, src, recordSpanStarts(r, src), totals)
		return
	}
	// On a CPU, computing a span's total with the scan's own rounding costs as much as the scan. So each span
	// is scanned from zero, and its start is added afterwards.
	dispatch(r, scan, shape, dst, src, vyre.Temp[E](r, spans), totals)
	dispatch(r, instance("AddStarts", typeName[E]()), warps(r, spans), dst, recordGroupStarts(r, totals), totals, spansInGroup)
}

// recordSpanStarts returns, for each span, the sum of the spans before it. It adds in the fastest order. That
// does not suit floats, whose scan could then decrease where two spans meet.
func recordSpanStarts[E kernel.Number](r *vyre.Recorder, src *vyre.Buffer[E]) *vyre.Buffer[E] {
	starts := vyre.Temp[E](r, spansIn(src.Len()))
	if starts.Len() > 1 {
		dispatch(r, instance("Sum", typeName[E]()), warps(r, starts.Len()), starts, src)
		RecordExclusiveScan(r, starts, starts)
	}
	return starts
}

// spansInGroup is the number of spans in a group. Grouping shortens the runs of floats that are added from left
// to right.
const spansInGroup = 64

// recordGroupStarts returns, for each group of spans, the sum of the groups before it.
func recordGroupStarts[E kernel.Number](r *vyre.Recorder, spanTotals *vyre.Buffer[E]) *vyre.Buffer[E] {
	starts := vyre.Temp[E](r, divideUp(spanTotals.Len(), spansInGroup))
	if starts.Len() > 1 {
		totals := vyre.Temp[E](r, starts.Len())
		dispatch(r, instance("GroupTotals", typeName[E]()), threads(totals.Len()), totals, spanTotals, spansInGroup)
		dispatch(r, instance("GroupStarts", typeName[E]()), vyre.Grid(1).Block(1), starts, totals)
	}
	return starts
}
