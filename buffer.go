package vyre

import (
	"context"
	"reflect"

	"github.com/vyre-runtime/vyre/internal/host"
)

// Buffer is an array that stays on a device between dispatches, and outlives the device: after a
// loss, a trap or an eviction the runtime restores it from a checkpoint and a journal. Pass it to
// [Pipeline.Dispatch] as it is. A view, such as [Buffer.Slice] returns, is a Buffer too.
//
// It is safe for concurrent use. Dispatches, reads and writes that share some of its elements
// take effect in the order in which they were accepted.
type Buffer[E any] struct {
	view    host.View
	runtime *Runtime
}

// AnyBuffer is a [*Buffer] of any element type.
type AnyBuffer interface{ untyped() *host.View }

func (b *Buffer[E]) untyped() *host.View {
	if b == nil || b.view.IsZero() {
		return &host.UnsetView
	}
	return &b.view
}

// viewOf returns the view behind an argument that is a buffer, and otherwise nil.
func viewOf(arg any) *host.View {
	if buffer, isBuffer := arg.(AnyBuffer); isBuffer {
		return buffer.untyped()
	}
	return nil
}

// BufferOption declares how a buffer is used.
type BufferOption func(*bufferOptions)

type bufferOptions struct{ host.BufferOptions }

// ReadOnly declares that a buffer never changes once it is made. It then costs
// one copy on the host and nothing else, and any number of devices can share it.
func ReadOnly() BufferOption { return func(o *bufferOptions) { o.ReadOnly = true } }

// Scratch declares that a buffer is not worth restoring, so it needs no host
// memory. When its content is lost it comes back zeroed, and says so: the next
// use fails once with [ErrScratchLost], having done nothing. For memory that only
// passes results between kernels, a [Temp] is better: it never fails.
func Scratch() BufferOption { return func(o *bufferOptions) { o.Scratch = true } }

// NewBuffer makes a buffer of length zeros. E can be any type that holds no
// pointer. A buffer that would pass [Config.CheckpointBytes] is refused with
// [ErrCheckpointLimit].
func NewBuffer[E any](ctx context.Context, r *Runtime, length int, options ...BufferOption) (*Buffer[E], error) {
	if r == nil {
		return nil, errNilRuntime
	}
	view, err := r.host.NewBuffer(ctx, reflect.TypeFor[E](), length, apply(bufferOptions{}, options).BufferOptions)
	if err != nil {
		return nil, err
	}
	return &Buffer[E]{view, r}, nil
}

// Upload is [NewBuffer] for a buffer that starts as a copy of data.
func Upload[E any](ctx context.Context, r *Runtime, data []E, options ...BufferOption) (*Buffer[E], error) {
	b, err := NewBuffer[E](ctx, r, len(data), options...)
	if err != nil {
		return nil, err
	}
	if err := b.view.Initialize(ctx, 0, In(data)); err != nil {
		b.Release()
		return nil, err
	}
	return b, nil
}

// Len returns the number of elements.
func (b *Buffer[E]) Len() int { return b.untyped().Len() }

// Runtime returns the runtime that the buffer belongs to, or nil for an unset buffer.
func (b *Buffer[E]) Runtime() *Runtime {
	if b == nil {
		return nil
	}
	return b.runtime
}

// Read fills dst with the elements from index offset on. A later recovery restores
// exactly the values that Read returned, even if the kernel that wrote them is not repeatable.
//
// If Read fails, dst is unchanged, unless it is over 64 MiB. Such a read arrives in
// pieces to save host memory, so a failure may leave dst partly filled.
func (b *Buffer[E]) Read(ctx context.Context, offset int, dst []E) error {
	return b.untyped().Read(ctx, offset, Out(dst))
}

// Write replaces the elements from index offset on with src. If it fails, the
// buffer is unchanged.
func (b *Buffer[E]) Write(ctx context.Context, offset int, src []E) error {
	return b.untyped().Write(ctx, offset, In(src))
}

// CopyFrom replaces the elements with those of src, on the device. The lengths must be equal.
// The two may overlap, as with Go's copy. If it fails, the buffer is unchanged.
func (b *Buffer[E]) CopyFrom(ctx context.Context, src *Buffer[E]) error {
	return b.untyped().CopyFrom(ctx, src.untyped())
}

// Fill sets every element to a value, on the device. An element can have up to 2 KiB. If it
// fails, the buffer is unchanged.
func (b *Buffer[E]) Fill(ctx context.Context, value E) error { return b.untyped().Fill(ctx, value) }

// Grow returns a new buffer of a length, which starts with this one's elements and then has zeros.
// It has the same options. This buffer stays as it is, so release it when nothing uses it any more.
func (b *Buffer[E]) Grow(ctx context.Context, length int) (*Buffer[E], error) {
	grown, err := b.untyped().Grow(ctx, length)
	if err != nil {
		return nil, err
	}
	return &Buffer[E]{grown, b.runtime}, nil
}

// Prefetch puts the whole buffer on a device, so that the first dispatch does not wait for its upload.
func (b *Buffer[E]) Prefetch(ctx context.Context) error { return b.untyped().Prefetch(ctx) }

// Release frees the buffer and its views, once the work that is under way has finished. Later
// work fails with [ErrReleased]. It does not wait, and may be called again. On a view from
// [Buffer.Slice] it does nothing, since other views may be in use. [As] and [Buffer.ReadOnly]
// return the same buffer in another form, so releasing that frees it.
//
// [Runtime.Close] releases every buffer, and so does the garbage collector once nothing refers
// to a buffer or its views. That can take a long time, since the collector does not know how much
// device memory is in use.
func (b *Buffer[E]) Release() { b.untyped().Release() }
