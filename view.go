package vyre

import (
	"context"
	"reflect"
)

// Slice returns a view of the elements from index lo up to, but not including, hi. It shares
// the buffer's memory, and works wherever a buffer does. Bad bounds fail its first use.
//
// Views that do not overlap are independent: neither waits for the other, and a checkpoint or
// an undo covers only the view that was written. Kernels are fastest on views that start a
// multiple of 16 bytes into their buffer.
func (b *Buffer[E]) Slice(lo, hi int) *Buffer[E] {
	return &Buffer[E]{b.untyped().Slice(lo, hi), b.Runtime()}
}

// As returns a view of a buffer's bytes as elements of another type. They have to make a whole
// number of those, and be aligned for them. Otherwise the view's first use fails.
func As[To, From any](b *Buffer[From]) *Buffer[To] {
	return &Buffer[To]{b.untyped().As(reflect.TypeFor[To]()), b.Runtime()}
}

// ReadOnly returns a read-only view of the same elements. PTX does not
// say which pointers it writes through, so each buffer that it is given counts as written unless
// it is read-only. PTX must not write to one that is: on the CPU device that is a kernel fault.
func (b *Buffer[E]) ReadOnly() *Buffer[E] {
	return &Buffer[E]{b.untyped().ReadOnly(), b.Runtime()}
}

// Overlaps reports whether two buffers share memory. A [ParamBuffer] is known to overlap only
// the views of the same argument.
func (b *Buffer[E]) Overlaps(other AnyBuffer) bool {
	return other != nil && b.untyped().Overlaps(other.untyped())
}

// Err returns why the buffer cannot be used, if it is unset or is a view that could not be made.
func (b *Buffer[E]) Err() error { return b.untyped().Err() }

// Variable returns a __device__ or __constant__ variable of a pipeline's PTX as a buffer, which
// can be read, written and given to other kernels. The name is as in the PTX, or as in C++.
//
// All pipelines that are compiled from the same text share their variables, until the last of them
// is released. They are restored, undone and moved like any buffer.
//
// A variable that no kernel writes stays inside the module until Variable asks for it. It then moves to a
// buffer, so each pipeline that shares it is compiled again at its next dispatch, and reads it from
// global memory.
func Variable[E any](ctx context.Context, p *Pipeline, name string) (*Buffer[E], error) {
	if !p.isSet() {
		return nil, errUnsetPipeline
	}
	view, err := p.kernel.Variable(ctx, name, reflect.TypeFor[E](), p)
	if err != nil {
		return nil, err
	}
	return &Buffer[E]{view, p.runtime}, nil
}
