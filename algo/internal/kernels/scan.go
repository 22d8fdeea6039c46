package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

// Every prefix sum of a scan comes from the same tree of additions, with zeros for the later elements. Rounding
// is monotonic, so a float sum never decreases at an element that is not negative, and never changes at a zero.
// For that to hold, the total of each part has to be exactly its last prefix sum.
//
// From the bottom up, the tree adds the elements of a window (one for each lane), the windows of a span, the
// spans of a group, and the groups.

// Starts holds what comes before each span of a scan.
type Starts[E kernel.Number] struct {
	// OfGroups has the sum of the groups before each group.
	OfGroups []E
	// SpanTotals has the sum of each span. It is not read if a group is one span.
	SpanTotals   []E
	SpansInGroup int
}

// spanStart is the sums of the groups before a span, and of the spans before it in its group.
type spanStart[E kernel.Number] struct{ groups, spans E }

func (s Starts[E]) of(span int) spanStart[E] {
	group := span / s.SpansInGroup
	return spanStart[E]{s.OfGroups[group], sumInOrder(s.SpanTotals, group*s.SpansInGroup, span)}
}

// plus turns a prefix sum within a span into a prefix sum of the whole input.
func (s spanStart[E]) plus(v E) E { return s.groups + (s.spans + v) }

// sumInOrder adds the elements from start up to end, from left to right.
func sumInOrder[E kernel.Number](x []E, start, end int) (sum E) {
	for ; start+batch <= end; start += batch {
		for _, v := range *(*[batch]E)(x[start:]) {
			sum += v
		}
	}
	for ; start < end; start++ {
		sum += x[start]
	}
	return sum
}

// GroupTotals sets each element of totals to the sum of a group of spans.
func GroupTotals[E kernel.Number](t *kernel.Thread, totals, spanTotals []E, spansInGroup int) {
	if i := t.Global.X; i < len(totals) {
		totals[i] = sumInOrder(spanTotals, i*spansInGroup, min((i+1)*spansInGroup, len(spanTotals)))
	}
}

// GroupStarts is an exclusive scan from left to right, by one thread.
func GroupStarts[E kernel.Number](_ *kernel.Thread, starts, totals []E) {
	var sum E
	for i, total := range totals {
		starts[i] = sum
		sum += total
	}
}

// SpanTotals sets each element of totals to the sum of a span of x, rounded as [Scan] rounds it.
func SpanTotals[E kernel.Number](t *kernel.Thread, totals, x []E) {
	if warp := warpInGrid(t); warp < len(totals) {
		var total E
		// WarpSum adds in pairs, neighbours first, as scanWindow does.
		forWindows(t, spanOf(x, warp), func(_ int, v E) { total += kernel.WarpSum(t, v) })
		storeOnce(t, &totals[warp], total)
	}
}

// Scan writes the inclusive prefix sums of src, with a warp for each span. dst can be src.
func Scan[E kernel.Number](t *kernel.Thread, dst, src []E, starts Starts[E]) {
	scan(t, dst, src, starts, false)
}

// ExclusiveScan is [Scan] without each element's own value.
func ExclusiveScan[E kernel.Number](t *kernel.Thread, dst, src []E, starts Starts[E]) {
	scan(t, dst, src, starts, true)
}

func scan[E kernel.Number](t *kernel.Thread, dst, src []E, starts Starts[E], isExclusive bool) {
	warp := warpInGrid(t)
	if warp*Span >= len(src) {
		return
	}
	dst = spanOf(dst, warp)
	start := starts.of(warp)
	var carried E
	forWindows(t, spanOf(src, warp), func(i int, v E) {
		sum := carried + scanWindow(t, v)
		result := sum
		if isExclusive {
			result = kernel.ShuffleUp(t, sum, 1)
			if t.Lane() == 0 {
				result = carried
			}
		}
		carried = kernel.Shuffle(t, sum, lanes-1)
		if i < len(dst) {
			dst[i] = start.plus(result)
		}
	})
}

// scanWindow is Sklansky's inclusive scan of a warp. In each step, the upper half of each
// run of lanes adds the total of the lower half.
func scanWindow[E kernel.Number](t *kernel.Thread, v E) E {
	for step := range 5 {
		half := 1 << step
		lower := kernel.Shuffle(t, v, t.Lane()&^half|(half-1))
		if t.Lane()&half != 0 {
			v += lower
		}
	}
	return v
}

// forWindows calls visit in every lane of the warp, for 32 elements of x at a time. A lane past the end gets a
// zero.
func forWindows[E kernel.Number](t *kernel.Thread, x []E, visit func(i int, v E)) {
	const scanBatch = 4
	first := 0
	for ; first+scanBatch*lanes <= len(x); first += scanBatch * lanes {
		from := (*[scanBatch * lanes]E)(x[first:])
		var loaded [scanBatch]E
		for j := range scanBatch {
			loaded[j] = from[j*lanes+t.Lane()]
		}
		for j := range scanBatch {
			visit(first+j*lanes+t.Lane(), loaded[j])
		}
	}
	for ; first < len(x); first += lanes {
		i := first + t.Lane()
		var v E
		if i < len(x) {
			v = x[i]
		}
		visit(i, v)
	}
}
