package host

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// allocation is the memory behind a buffer and all its views.
type allocation struct {
	runtime *Runtime
	id      requests.ID
	size    int64
	options BufferOptions
	// recorded is set instead of id for memory that exists only in the runs of a sequence.
	recorded *recordedMemory
	released atomic.Bool
}

// BufferOptions declare how a buffer is used.
type BufferOptions struct{ ReadOnly, Scratch bool }

// NewBuffer makes a buffer of zeros. It is freed by [View.Release], or when it is garbage collected.
func (r *Runtime) NewBuffer(ctx context.Context, element reflect.Type, length int, o BufferOptions) (View, error) {
	size, err := bytesFor(element, length)
	if err != nil {
		return View{}, err
	}
	a, err := r.allocate(ctx, size, o)
	if err != nil {
		return View{}, err
	}
	// The cleanup gets a copy, since it would otherwise keep the allocation reachable.
	ReleaseWhenCollected(r, a, &allocation{runtime: r, id: a.id})
	return a.whole(element), nil
}

// Grow returns a new buffer that starts with a view's elements.
func (v *View) Grow(ctx context.Context, length int) (View, error) {
	if err := v.checkOnDevice(); err != nil {
		return View{}, err
	}
	if length < v.length {
		return View{}, diag.New(fmt.Sprintf("a buffer of %d elements cannot grow to %d", v.length, length), "give a larger length, or take a Slice")
	}
	grown, err := v.runtime.NewBuffer(ctx, v.element, length, v.options)
	if err != nil {
		return View{}, err
	}
	start := grown.Slice(0, v.length)
	start.readOnly = false
	if err := start.CopyFrom(ctx, v); err != nil {
		grown.Release()
		return View{}, err
	}
	return grown, nil
}

// Release frees the view's allocation, unless the view is only a part of it.
func (v *View) Release() {
	if v.owns {
		v.allocation.Release()
	}
}

// Release frees the memory.
func (a *allocation) Release() {
	a.released.Store(true)
	a.runtime.Tree.Send(&requests.ReleaseBuffer{Buffer: a.id})
}

// bytesFor returns the size of a buffer, or why there can be none.
func bytesFor(element reflect.Type, length int) (int64, error) {
	if err := checkElement(element); err != nil {
		return 0, err
	}
	size := int(element.Size())
	if length < 0 || length > math.MaxInt/size {
		return 0, diag.New(fmt.Sprintf("a buffer cannot have %d elements", length), "give a length from 0 to what the device has memory for")
	}
	return int64(length * size), nil
}

func checkElement(element reflect.Type) error {
	if element.Size() == 0 || !isPlain(element) {
		return diag.New(fmt.Sprintf("a buffer cannot hold %s, which is empty or holds pointers", element), "use numbers, or arrays and structs of them")
	}
	return nil
}

func (r *Runtime) allocate(ctx context.Context, size int64, o BufferOptions) (*allocation, error) {
	switch {
	case o.ReadOnly && o.Scratch:
		return nil, diag.New("a buffer cannot be both read-only and scratch", "choose one")
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	r.garbage.release()
	a := &allocation{runtime: r, id: r.nextID(), size: size, options: o}
	reply := make(chan error, 1)
	r.Tree.Send(&requests.NewBuffer{ID: a.id, Size: size, ReadOnly: o.ReadOnly, Scratch: o.Scratch, Reply: reply})
	refusal, err := await(ctx, r.Tree, reply)
	if err != nil {
		a.Release()
		return nil, err
	}
	return a, refusal
}
