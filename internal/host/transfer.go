package host

import (
	"bytes"
	"context"
	"fmt"
	"runtime"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// largeRead is the size above which a read is copied into the caller's slice piece by piece, and not all at the end.
const largeRead = 64 << 20

// part returns the argument for count elements of a view, from an index on.
func (v *View) part(index, count int) (requests.Arg, error) {
	if err := v.checkOnDevice(); err != nil {
		return requests.Arg{}, err
	}
	if index < 0 || index > v.length-count {
		return requests.Arg{}, diag.New(fmt.Sprintf("%d elements from index %d do not fit a buffer of %d", count, index, v.length), "keep the copy within the buffer")
	}
	size := int64(v.element.Size())
	return requests.Arg{Buffer: v.id, Offset: v.offset + int64(index)*size, Size: int64(count) * size}, nil
}

// Read fills a slice with the elements from an index on.
func (v *View) Read(ctx context.Context, index int, to Slice) error {
	arg, err := v.part(index, to.length)
	if err != nil {
		return err
	}
	arg.ReadBack = true
	if arg.Size > largeRead {
		arg.Into = to.bytes
	}
	answer, err := v.transfer(ctx, requests.Read, arg)
	if err != nil {
		return err
	}
	for _, piece := range answer.Pieces {
		target := to.bytes[piece.Offset-arg.Offset:][:piece.Size]
		clear(target[copy(target, piece.Bytes):])
	}
	deliver(answer, [][]byte{to.bytes})
	return nil
}

// Write replaces the elements from an index on.
func (v *View) Write(ctx context.Context, index int, from Slice) error {
	if err := v.checkWritable(); err != nil {
		return err
	}
	return v.Initialize(ctx, index, from)
}

// Initialize is Write for a new buffer, which may be read-only.
func (v *View) Initialize(ctx context.Context, index int, from Slice) error {
	arg, err := v.part(index, from.length)
	if err != nil {
		return err
	}
	arg.Written = true
	arg.Data = from.bytes
	_, err = v.transfer(ctx, requests.Write, arg)
	return err
}

// Prefetch puts the whole buffer on a device.
func (v *View) Prefetch(ctx context.Context) error {
	arg, err := v.part(0, 0) // An empty range, so that the prefetch waits for no other work on the buffer.
	if err != nil {
		return err
	}
	_, err = v.transfer(ctx, requests.Prefetch, arg)
	return err
}

var transferKinds = map[requests.Op]messages.OperationKind{
	requests.Read: messages.OperationRead, requests.Write: messages.OperationWrite, requests.Prefetch: messages.OperationPrefetch,
}

// transfer sends a read, a write or a prefetch, and waits for it.
func (v *View) transfer(ctx context.Context, op requests.Op, arg requests.Arg) (answer requests.Dispatched, err error) {
	defer runtime.KeepAlive(v)
	r := v.runtime
	observed := r.beginOperation(transferKinds[op], "")
	defer func() { r.endOperation(ctx, observed, messages.Report{Device: answer.Device}, err) }()
	if err := r.admission.enter(ctx, arg.Size, true); err != nil {
		return answer, err
	}
	defer r.admission.leave(arg.Size)

	arg.Data = bytes.Clone(arg.Data) // It becomes part of a checkpoint or a journal.
	request := r.newCall()
	request.Op = op
	request.Args = []requests.Arg{arg}
	request.Trail = observed.trailOrNil()
	request.ViewOffset = v.offset
	request.ViewSize = v.bytes()
	return r.submit(ctx, request)
}
