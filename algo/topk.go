package algo

import (
	"context"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/algo/internal/kernels"
)

// TopOption adjusts a top-k.
type TopOption func(*topOptions)

type topOptions struct{ isSmallest bool }

// Smallest takes the k smallest instead, smallest first, as suits distances. NaNs still come last.
func Smallest() TopOption { return func(o *topOptions) { o.isSmallest = true } }

// TopK returns the k largest scores and their indices, largest first. The lower index wins a tie, and
// NaNs come after every number. If there are fewer than k scores, it returns them all.
func TopK[E Ordered](ctx context.Context, scores *vyre.Buffer[E], k int, options ...TopOption) (best []E, indices []int, err error) {
	return TopKRows(ctx, scores, 1, k, options...)
}

// TopKRows is [TopK] for each row of a row-major matrix. The results have a row for each too, and
// an index counts from the start of its row.
func TopKRows[E Ordered](ctx context.Context, scores *vyre.Buffer[E], rows, k int, options ...TopOption) (best []E, indices []int, err error) {
	if err := scores.Err(); err != nil {
		return nil, nil, err
	}
	if err := checkRows("the scores", scores, rows); err != nil {
		return nil, nil, err
	}
	if k < 0 {
		return nil, nil, refuse("ask for 0 or more", "k is %d", k)
	}
	n := rows * min(k, scores.Len()/max(rows, 1))
	type settings struct {
		topOptions
		rows, results int
	}
	best = make([]E, n)
	wide := make([]int64, n)
	err = call(ctx, "TopK", settings{apply(options), rows, n}, func(r *vyre.Recorder) {
		RecordTopKRows(r, vyre.ParamBuffer[E](r, 1, n), vyre.ParamBuffer[int64](r, 2, n), param(r, 0, scores), rows, options...)
	}, scores, vyre.Out(best), vyre.Out(wide))
	if err != nil {
		return nil, nil, err
	}
	indices = make([]int, n)
	for i, index := range wide {
		indices[i] = int(index)
	}
	return best, indices, nil
}

// RecordTopK records a [TopK]. k is the length of best and of indices, and must not exceed the length of
// scores.
func RecordTopK[E Ordered, I Index](r *vyre.Recorder, best *vyre.Buffer[E], indices *vyre.Buffer[I], scores *vyre.Buffer[E], options ...TopOption) {
	RecordTopKRows(r, best, indices, scores, 1, options...)
}

// RecordTopKRows records a [TopKRows]. best and indices have k elements for each row.
func RecordTopKRows[E Ordered, I Index](r *vyre.Recorder, best *vyre.Buffer[E], indices *vyre.Buffer[I], scores *vyre.Buffer[E], rows int, options ...TopOption) {
	o := ascending[E]()
	if apply(options).isSmallest {
		o = o.reversed().withNaNsFirst()
	}
	recordTop(r, best, indices, scores, rows, o)
}

// Index is a type that the recorded forms write indices and counts in. It has 64 bits.
type Index interface{ ~int | ~int64 }

// ArgMax returns the index of the first greatest element, or of the first NaN if there is one.
// As for [Max], +0 is greater than -0. An empty buffer is refused.
func ArgMax[E Ordered](ctx context.Context, x *vyre.Buffer[E]) (int, error) {
	index, err := reduce(ctx, "ArgMax", x, RecordArgMax[E, int64])
	return int(index), err
}

// ArgMin is [ArgMax] for the least element.
func ArgMin[E Ordered](ctx context.Context, x *vyre.Buffer[E]) (int, error) {
	index, err := reduce(ctx, "ArgMin", x, RecordArgMin[E, int64])
	return int(index), err
}

// RecordArgMax records an [ArgMax] into a buffer of one element.
func RecordArgMax[E Ordered, I Index](r *vyre.Recorder, index *vyre.Buffer[I], x *vyre.Buffer[E]) {
	recordArg(r, index, x, ascending[E]())
}

// RecordArgMin records an [ArgMin] into a buffer of one element.
func RecordArgMin[E Ordered, I Index](r *vyre.Recorder, index *vyre.Buffer[I], x *vyre.Buffer[E]) {
	recordArg(r, index, x, ascending[E]().reversed())
}

func recordArg[E Ordered, I Index](r *vyre.Recorder, index *vyre.Buffer[I], x *vyre.Buffer[E], o order) {
	if canRecord(r, []operand{index, x}, checkLength("the result", index, 1), checkNotEmpty(x)) {
		recordTop(r, vyre.Temp[E](r, 1), index, x, 1, o.withNaNsLast().withSignedZeros())
	}
}

func checkRows(name string, b operand, rows int) error {
	if rows < 0 || (rows == 0 && b.Len() > 0) || b.Len()%max(rows, 1) != 0 {
		return refuse("give a number of rows that divides the length", "%s, of %d elements, cannot have %d rows", name, b.Len(), rows)
	}
	return nil
}

// recordTop finds the elements of each row that come last in an order.
func recordTop[E Ordered, I Index](r *vyre.Recorder, best *vyre.Buffer[E], indices *vyre.Buffer[I], x *vyre.Buffer[E], rows int, o order) {
	var tooMany error
	if best.Len() > x.Len() {
		tooMany = refuse("make k at most the length of a row", "%d results cannot be taken from %d scores", best.Len(), x.Len())
	}
	if !canRecord(r, []operand{best, indices, x},
		checkCountable("the buffer of scores", x),
		checkRows("the scores", x, rows),
		checkRows("the results", best, rows),
		checkLength("the buffer of indices", indices, best.Len()),
		checkSeparate("the results and their indices", best, indices),
		tooMany,
	) {
		return
	}
	r.RequireSeparate(best, indices)
	record := forWordOf[E](top[uint8, E], top[uint16, E], top[uint32, E], top[uint64, E])
	record(r, best, vyre.As[int64](indices), separateInput(r, x, best, indices), rows, o)
}

func top[W kernels.Word, E Ordered](r *vyre.Recorder, best *vyre.Buffer[E], indices *vyre.Buffer[int64], x *vyre.Buffer[E], rows int, o order) {
	switch {
	case best.Len() == 0:
	case best.Len()/rows <= kernels.MaxTopInWarp:
		topInWarps(r, vyre.As[W](best), indices, vyre.As[W](x), rows, o)
	case best.Len() <= x.Len()/(2*kernels.Chunk):
		topOfChunks(r, vyre.As[W](best), indices, vyre.As[W](x), rows, o)
	default:
		topBySorting(r, vyre.As[W](best), indices, vyre.As[W](x), rows, o)
	}
}

// topInWarps keeps the best k of each part of a row, until each row has one part.
func topInWarps[W kernels.Word](r *vyre.Recorder, best *vyre.Buffer[W], indices *vyre.Buffer[int64], x *vyre.Buffer[W], rows int, o order) {
	k := best.Len() / rows
	// Each part fills a list of its own. That is slow on a CPU, so a CPU gets fewer and longer parts.
	length := kernels.Span / 2
	if targetOf(r).isCPU {
		length = 8 * kernels.Span
	}
	origins := vyre.Temp[int64](r, 0)
	for isLast := false; !isLast; {
		width := x.Len() / rows
		parts := max(width/length, 1)
		isLast = parts == 1
		kept, keptIndices := best, indices
		if !isLast {
			kept, keptIndices = vyre.Temp[W](r, rows*parts*k), vyre.Temp[int64](r, rows*parts*k)
		}
		dispatch(r, instance("TopOfParts", typeName[W]()), warps(r, rows*parts), kept, keptIndices, x, origins, orderOfWords[W](o), width, length, k)
		x, origins = kept, keptIndices
	}
}

// topOfChunks first finds the k chunks of each row with the best maxima. The best k elements are in those
// chunks, since an element of any other chunk ranks behind all k of those maxima.
func topOfChunks[W kernels.Word](r *vyre.Recorder, best *vyre.Buffer[W], indices *vyre.Buffer[int64], x *vyre.Buffer[W], rows int, o order) {
	word := typeName[W]()
	width := x.Len() / rows
	k := best.Len() / rows
	highest := vyre.Temp[W](r, rows*divideUp(width, kernels.Chunk))
	dispatch(r, instance("HighestOfChunks", word), threads(highest.Len()), highest, x, orderOfWords[W](o), width)
	top[W](r, best, indices, highest, rows, ascending[W]())

	// The chunks go back in order, so that the lower index still wins a tie.
	chunks := vyre.Temp[uint32](r, best.Len())
	dispatch(r, "NumberChunks", threads(chunks.Len()), chunks, indices, width, k)
	RecordSort(r, chunks)

	ranks := vyre.Temp[W](r, chunks.Len()*kernels.Chunk)
	dispatch(r, instance("RanksOfChunks", word), threads(ranks.Len()), ranks, x, chunks, orderOfWords[W](o), width)
	topBySorting(r, best, indices, ranks, rows, ascending[W]())
	dispatch(r, instance("LeaveChunks", word), threads(best.Len()), best, indices, x, chunks, width, k)
}

// topBySorting sorts the indices of all elements, best first, and then by their rows.
func topBySorting[W kernels.Word](r *vyre.Recorder, best *vyre.Buffer[W], indices *vyre.Buffer[int64], x *vyre.Buffer[W], rows int, o order) {
	width := x.Len() / rows
	sorted := recordIndices(r, x.Len())
	recordSort(r, copyOf(r, x), sorted, o.reversed())
	if rows > 1 {
		rowOf := vyre.Temp[uint32](r, x.Len())
		dispatch(r, "RowsOf", threads(x.Len()), rowOf, sorted, width)
		recordSort(r, rowOf, sorted, ascending[uint32]())
	}
	dispatch(r, instance("FirstOfRows", typeName[W]()), threads(best.Len()), best, indices, x, sorted, width, best.Len()/rows)
}
