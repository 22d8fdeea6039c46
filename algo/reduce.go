package algo

import (
	"context"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/engine/kernel"
)

// Sum returns the sum of the elements, which is 0 if there are none. Integers wrap. Floats are added
// as a tree, which is more accurate than a loop, and gives the same bits on every device.
func Sum[E kernel.Number](ctx context.Context, x *vyre.Buffer[E]) (E, error) {
	return reduce(ctx, "Sum", x, RecordSum[E])
}

// Min returns the least element, or a NaN if there is one, as [slices.Min] does. An empty buffer is refused.
func Min[E kernel.Number](ctx context.Context, x *vyre.Buffer[E]) (E, error) {
	return reduce(ctx, "Min", x, RecordMin[E])
}

// Max returns the greatest element, or a NaN if there is one, as [slices.Max] does. An empty buffer is refused.
func Max[E kernel.Number](ctx context.Context, x *vyre.Buffer[E]) (E, error) {
	return reduce(ctx, "Max", x, RecordMax[E])
}

// RecordSum records a [Sum] into a buffer of one element.
func RecordSum[E kernel.Number](r *vyre.Recorder, result, x *vyre.Buffer[E]) {
	if canRecord(r, []operand{result, x}, checkLength("the result", result, 1)) {
		recordReduce(r, "Sum", result, x)
	}
}

// RecordMin records a [Min] into a buffer of one element.
func RecordMin[E kernel.Number](r *vyre.Recorder, result, x *vyre.Buffer[E]) {
	if canRecord(r, []operand{result, x}, checkLength("the result", result, 1), checkNotEmpty(x)) {
		recordReduce(r, "Min", result, x)
	}
}

// RecordMax records a [Max] into a buffer of one element.
func RecordMax[E kernel.Number](r *vyre.Recorder, result, x *vyre.Buffer[E]) {
	if canRecord(r, []operand{result, x}, checkLength("the result", result, 1), checkNotEmpty(x)) {
		recordReduce(r, "Max", result, x)
	}
}

func checkNotEmpty(x operand) error {
	if x.Len() == 0 {
		return refuse("check its Len first", "an empty buffer has no least or greatest element")
	}
	return nil
}

// reduce is the plain call of an algorithm with one result.
func reduce[R, E any](ctx context.Context, name string, x *vyre.Buffer[E], record func(*vyre.Recorder, *vyre.Buffer[R], *vyre.Buffer[E])) (R, error) {
	result := make([]R, 1)
	err := call(ctx, name, nil, func(r *vyre.Recorder) {
		record(r, vyre.ParamBuffer[R](r, 1, 1), param(r, 0, x))
	}, x, vyre.Out(result))
	return result[0], err
}

// recordReduce reduces each span to one element, until one span is left.
func recordReduce[E kernel.Number](r *vyre.Recorder, name string, result, x *vyre.Buffer[E]) {
	reduceSpans := instance(name, typeName[E]())
	for spansIn(x.Len()) > 1 {
		partial := vyre.Temp[E](r, spansIn(x.Len()))
		dispatch(r, reduceSpans, warps(r, partial.Len()), partial, x)
		x = partial
	}
	dispatch(r, reduceSpans, warps(r, 1), result, separateInput(r, x, result))
}
