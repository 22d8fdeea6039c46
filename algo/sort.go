package algo

import (
	"context"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/algo/internal/kernels"
)

// SortOption adjusts a sort.
type SortOption func(*sortOptions)

type sortOptions struct{ isDescending bool }

// Descending sorts the greatest first, and NaNs last. Equal keys still keep their order.
func Descending() SortOption { return func(o *sortOptions) { o.isDescending = true } }

// Sort sorts keys in place, in ascending order. As with [slices.Sort], NaNs come first and the
// two zeros are equal. It needs room on the device for one copy of the keys.
func Sort[K Ordered](ctx context.Context, keys *vyre.Buffer[K], options ...SortOption) error {
	return call(ctx, "Sort", apply(options), func(r *vyre.Recorder) {
		RecordSort(r, param(r, 0, keys), options...)
	}, keys)
}

// SortPairs is [Sort], and moves each value with its key. Equal keys keep their order.
func SortPairs[K Ordered, V any](ctx context.Context, keys *vyre.Buffer[K], values *vyre.Buffer[V], options ...SortOption) error {
	if err := checkSeparate("the keys and the values", keys, values); err != nil {
		return err
	}
	return call(ctx, "SortPairs", apply(options), func(r *vyre.Recorder) {
		RecordSortPairs(r, param(r, 0, keys), param(r, 1, values), options...)
	}, keys, values)
}

// RecordSort records a [Sort].
func RecordSort[K Ordered](r *vyre.Recorder, keys *vyre.Buffer[K], options ...SortOption) {
	if canRecord(r, []operand{keys}, checkCountable("the buffer of keys", keys)) {
		recordSort[K, uint32](r, keys, nil, sortOrder[K](options))
	}
}

// RecordSortPairs records a [SortPairs].
func RecordSortPairs[K Ordered, V any](r *vyre.Recorder, keys *vyre.Buffer[K], values *vyre.Buffer[V], options ...SortOption) {
	if canRecord(r, []operand{keys, values},
		checkCountable("the buffer of keys", keys),
		checkLength("the buffer of values", values, keys.Len()),
		checkSeparate("the keys and the values", keys, values),
	) {
		r.RequireSeparate(keys, values)
		record := forWordOf[V](sortPairs[uint8, K, V], sortPairs[uint16, K, V], sortPairs[uint32, K, V], sortPairs[uint64, K, V])
		record(r, keys, values, sortOrder[K](options))
	}
}

func sortOrder[K Ordered](options []SortOption) order {
	if apply(options).isDescending {
		return ascending[K]().reversed()
	}
	return ascending[K]()
}

// sortPairs sorts keys with values that are made of words of type W. For values of several words, it sorts
// their indices instead, and then moves each value once.
func sortPairs[W kernels.Word, K Ordered, V any](r *vyre.Recorder, keys *vyre.Buffer[K], values *vyre.Buffer[V], o order) {
	words := vyre.As[W](values)
	width := sizeOf[V]() / sizeOf[W]()
	if width == 1 {
		recordSort(r, keys, words, o)
		return
	}
	indices := recordIndices(r, keys.Len())
	recordSort(r, keys, indices, o)
	dispatch(r, instance("Gather", typeName[W]()), threads(words.Len()), words, copyOf(r, words), indices, width)
}

// recordIndices returns a temporary in which each element is its index.
func recordIndices(r *vyre.Recorder, n int) *vyre.Buffer[uint32] {
	indices := vyre.Temp[uint32](r, n)
	dispatch(r, "Iota", threads(n), indices)
	return indices
}

// recordSort sorts keys by their bits. values can be nil.
func recordSort[K Ordered, V kernels.Word](r *vyre.Recorder, keys *vyre.Buffer[K], values *vyre.Buffer[V], o order) {
	record := forWordOf[K](radixSort[uint8, K, V], radixSort[uint16, K, V], radixSort[uint32, K, V], radixSort[uint64, K, V])
	record(r, keys, values, o)
}

// radixSort makes a stable pass for each byte of the keys, from the lowest. The passes go back and
// forth between the caller's buffers and temporaries.
func radixSort[W kernels.Word, K Ordered, V kernels.Word](r *vyre.Recorder, typedKeys *vyre.Buffer[K], values *vyre.Buffer[V], o order) {
	keys := vyre.As[W](typedKeys)
	n := typedKeys.Len()
	if n == 0 {
		return
	}
	parts := splitForSort(r, n)
	count := instance("Count"+parts.name, typeName[W]())
	scatter := instance("Scatter"+parts.name, typeName[W]())
	otherKeys := vyre.Temp[W](r, n)
	var otherValues *vyre.Buffer[V]
	if values != nil {
		scatter = instance("ScatterPair"+parts.name, typeName[W](), typeName[V]())
		otherValues = vyre.Temp[V](r, n)
	}
	places := vyre.Temp[uint32](r, kernels.Digits*parts.count)

	passes := sizeOf[W]()
	for pass := range passes {
		order := orderOfWords[W](o)
		shift := pass * kernels.DigitBits
		dispatch(r, count, parts.shape, places, keys, order, shift)
		RecordExclusiveScan(r, places, places)
		args := []any{otherKeys, keys, places, order, shift}
		if values != nil {
			args = append(args, otherValues, values)
		}
		dispatch(r, scatter, parts.shape, args...)
		keys, otherKeys = otherKeys, keys
		values, otherValues = otherValues, values
	}
	if passes%2 == 1 {
		r.Copy(otherKeys, keys)
		if values != nil {
			r.Copy(otherValues, values)
		}
	}
}

// sortParts says how the keys are divided among blocks: into long runs for a CPU, or into tiles for a GPU.
type sortParts struct {
	// name is the suffix of the kernels' names.
	name  string
	count int
	shape vyre.Shape
}

func splitForSort(r *vyre.Recorder, n int) sortParts {
	t := targetOf(r)
	if !t.isCPU {
		tiles := divideUp(n, kernels.SortTile)
		return sortParts{name: "Tiles", count: tiles, shape: vyre.Grid(tiles).Block(kernels.Digits)}
	}
	const minKeysPerRun, runsPerCore = 1 << 16, 4
	runs := min(divideUp(n, minKeysPerRun), runsPerCore*t.units)
	return sortParts{name: "Runs", count: runs, shape: vyre.Grid(runs).Block(kernels.RunThreads)}
}
