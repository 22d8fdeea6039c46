package vyre

import (
	"context"
	"fmt"
	"math"
	"reflect"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/messages"
)

// largeRead is the most bytes that a read gathers before the caller sees any.
const largeRead = 64 << 20

// Buffer is an array that stays on a device between dispatches, and outlives
// the device: after a loss, a trap or an eviction the runtime restores it from a
// checkpoint and a journal. Pass it to [Pipeline.Dispatch] as it is.
//
// It is safe for concurrent use. Dispatches, reads and writes that share a
// buffer take effect in the order in which they were accepted.
type Buffer[E any] struct {
	handle bufferHandle
}

// bufferHandle is a Buffer of any element type.
type bufferHandle struct {
	runtime  *Runtime
	id       messages.ID
	element  reflect.Type
	length   int
	readOnly bool
	scratch  bool
}

// anyBuffer is every *Buffer.
type anyBuffer interface{ untyped() *bufferHandle }

func (b *Buffer[E]) untyped() *bufferHandle {
	if b == nil || b.handle.runtime == nil {
		return nil
	}
	return &b.handle
}

// BufferOption declares how a buffer is used.
type BufferOption func(*bufferOptions)

type bufferOptions struct{ readOnly, scratch bool }

// ReadOnly declares that a buffer never changes once it is made. It then costs
// one copy on the host and nothing else, and any number of devices can share it.
func ReadOnly() BufferOption { return func(o *bufferOptions) { o.readOnly = true } }

// Scratch declares that a buffer is not worth restoring, so it needs no host
// memory. When its content is lost it comes back zeroed, and says so: the next
// use fails once with [ErrScratchLost], having done nothing.
func Scratch() BufferOption { return func(o *bufferOptions) { o.scratch = true } }

// NewBuffer makes a buffer of length zeros. E can be any type that holds no
// pointer. A buffer that would pass [Config.CheckpointBytes] is refused with
// [ErrCheckpointLimit].
func NewBuffer[E any](ctx context.Context, r *Runtime, length int, options ...BufferOption) (*Buffer[E], error) {
	b := &Buffer[E]{bufferHandle{runtime: r, element: reflect.TypeFor[E](), length: length}}
	if err := b.handle.create(ctx, options); err != nil {
		return nil, err
	}
	return b, nil
}

// Upload is [NewBuffer] for a buffer that starts as a copy of data.
func Upload[E any](ctx context.Context, r *Runtime, data []E, options ...BufferOption) (*Buffer[E], error) {
	b, err := NewBuffer[E](ctx, r, len(data), options...)
	if err != nil {
		return nil, err
	}
	if err := b.handle.copy(ctx, 0, len(data), In(data)); err != nil {
		b.Release()
		return nil, err
	}
	return b, nil
}

// Len returns the number of elements.
func (b *Buffer[E]) Len() int { return b.handle.length }

// Read fills dst with the elements from index offset on. What it has returned
// stays true: no recovery rewrites it.
//
// If it fails, dst is unchanged, unless it is over 64 MiB. Such a read arrives in
// pieces, so that it needs no second copy of its size, and may have filled some.
func (b *Buffer[E]) Read(ctx context.Context, offset int, dst []E) error {
	return b.untyped().copy(ctx, offset, len(dst), Out(dst))
}

// Write replaces the elements from index offset on with src. If it fails, the
// buffer is unchanged.
func (b *Buffer[E]) Write(ctx context.Context, offset int, src []E) error {
	h := b.untyped()
	if h != nil && h.readOnly {
		return diag.New("the buffer is read-only", "give its content to vyre.Upload, or make it without vyre.ReadOnly")
	}
	return h.copy(ctx, offset, len(src), In(src))
}

// ReadOnly returns a view of the same buffer through which nothing is written.
// PTX does not say which pointers it writes through, so each buffer that it is
// given counts as written unless it is read-only. PTX that writes to one anyway
// leaves its content undefined.
func (b *Buffer[E]) ReadOnly() *Buffer[E] {
	view := *b
	view.handle.readOnly = true
	return &view
}

// Release frees the buffer and its views, once the work that is under way has
// finished. Later work fails with [ErrReleased]. It does not wait, and may be
// called again. [Runtime.Close] releases every buffer.
func (b *Buffer[E]) Release() {
	if h := b.untyped(); h != nil {
		h.release()
	}
}

func (h *bufferHandle) release() { h.runtime.tree.Send(&messages.ReleaseBuffer{Buffer: h.id}) }

func (h *bufferHandle) create(ctx context.Context, options []BufferOption) error {
	o, size := apply(bufferOptions{}, options), int(h.element.Size())
	switch {
	case h.runtime == nil:
		return diag.New("the runtime is nil", "pass the one that vyre.Start returned")
	case size == 0 || !isPlain(h.element):
		return diag.New(fmt.Sprintf("a buffer cannot hold %s, which is empty or holds pointers", h.element), "use numbers, or arrays and structs of them")
	case h.length < 0 || h.length > math.MaxInt/size:
		return diag.New(fmt.Sprintf("a buffer cannot have %d elements", h.length), "give a length from 0 to what the device has memory for")
	case o.readOnly && o.scratch:
		return diag.New("a buffer cannot be both read-only and scratch", "choose one")
	case ctx.Err() != nil:
		return ctx.Err()
	}
	h.id, h.readOnly, h.scratch = h.runtime.nextID(), o.readOnly, o.scratch
	reply := make(chan error, 1)
	h.runtime.tree.Send(&messages.NewBuffer{ID: h.id, Size: int64(h.length * size), ReadOnly: o.readOnly, Scratch: o.scratch, Reply: reply})
	refusal, err := await(ctx, h.runtime.tree, reply)
	if err != nil {
		h.release()
		return err
	}
	return refusal
}

// copy moves count elements between the buffer and a slice.
func (h *bufferHandle) copy(ctx context.Context, offset, count int, s Slice) (err error) {
	if h == nil {
		return diag.New("the buffer is unset", "make it with vyre.NewBuffer or vyre.Upload")
	}
	if offset < 0 || offset > h.length-count {
		return diag.New(fmt.Sprintf("%d elements from index %d do not fit a buffer of %d", count, offset, h.length), "keep the copy within the buffer")
	}
	r, bytes, kind := h.runtime, int64(len(s.bytes)), OperationRead
	if s.in {
		kind = OperationWrite
	}
	var answer messages.Dispatched
	seen := r.observe(kind, "")
	defer func() { r.conclude(ctx, seen, Report{Device: answer.Device}, err) }()
	if err := r.admission.enter(ctx, bytes, true); err != nil {
		return err
	}
	defer r.admission.leave(bytes)
	arg := messages.Arg{Buffer: h.id, Offset: int64(offset) * int64(h.element.Size()), Size: bytes, Written: s.in, ReadBack: s.out}
	if s.in {
		arg.Data = append([]byte(nil), s.bytes...) // It becomes a checkpoint or a journal's entry.
	} else if bytes > largeRead {
		arg.Into = s.bytes
	}
	request := r.newCall()
	request.Args, request.Trail = []messages.Arg{arg}, seen.follow()
	answer, err = r.submit(ctx, request)
	switch {
	case err != nil || s.in:
	case answer.Shared:
		clear(s.bytes[copy(s.bytes, answer.Outputs):])
	default:
		deliver(answer, [][]byte{s.bytes})
	}
	return err
}
