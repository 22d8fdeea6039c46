package remotedevice

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/remotedevice/codec"
)

// ErrUnavailable is the cause of the error when a worker has no device of the requested kind, as opposed to
// a broken one.
var ErrUnavailable = errors.New("no such device is available")

// ErrNotBuilt is the [ErrUnavailable] of a worker that was built without CUDA.
var ErrNotBuilt = fmt.Errorf("%w in this build", ErrUnavailable)

// sentinels are the errors that errors.Is still finds in an error after it has been sent. Their order is
// part of both the worker protocol and the cluster protocol.
var sentinels = []error{
	context.Canceled, context.DeadlineExceeded, ErrUnavailable, ErrNotBuilt,
	gpu.ErrStalePipeline, gpu.ErrNotResident, gpu.ErrPartlyRun, gpu.ErrAlreadyLost,
}

// These are the lengths to which an error's texts are clipped, so that all the errors of a batch fit in one
// message. The batch's first error gets longText, and the others briefText.
const (
	longText  = 64 << 10
	briefText = 512
)

// EncodeError encodes an error for sending.
func EncodeError(err error) []byte {
	// A clipped error cannot exceed the codec's limits.
	data, _ := new(codec.Codec).Append(nil, func(c *codec.Codec) { codeError(c, &err, longText) })
	return data
}

// DecodeError returns a *gpu.Error or a *diag.Error, or else [codec.ErrMalformed].
func DecodeError(data []byte) (decoded error) {
	err := new(codec.Codec).Decode(data, func(c *codec.Codec) { codeError(c, &decoded, longText) })
	if err != nil || decoded == nil {
		return codec.ErrMalformed
	}
	return decoded
}

// Interrupted returns the error of a call whose context has ended. The error does not spoil the device.
func Interrupted(ctx context.Context) *gpu.Error {
	cause := context.Cause(ctx)
	return &gpu.Error{
		Message: "the call was stopped",
		Detail:  diag.WithoutFix(cause),
		Fix:     "allow it more time, or check that the kernel ends",
		Err:     errors.Join(ctx.Err(), cause),
	}
}

// Aborted is like [Interrupted], for a call that could be stopped only by giving up the device.
func Aborted(ctx context.Context) *gpu.Error {
	err := Interrupted(ctx)
	err.Spoiled = true
	return err
}

// withCause adds ctx's cause to a cancellation that the other side reports, since only this side knows the
// cause. It returns any other error unchanged.
func withCause(ctx context.Context, err error) error {
	if ctx.Err() == nil || !errors.Is(err, context.Canceled) {
		return err
	}
	interrupted := Interrupted(ctx)
	interrupted.Spoiled = gpu.Spoils(err)
	if errors.Is(err, gpu.ErrPartlyRun) {
		interrupted.Err = errors.Join(interrupted.Err, gpu.ErrPartlyRun)
	}
	return interrupted
}

// TooLarge returns the error of a call that exceeds a limit of its transport.
func TooLarge(cause error) error {
	return diag.New(cause.Error(), "split the kernel or the sequence, or pass it less")
}

type errorKind uint8

const (
	deviceError errorKind = iota
	inputError
)

// codeError codes an error that may be nil. textBytes limits each of its texts.
func codeError(c *codec.Codec, field *error, textBytes int) {
	failed := *field != nil
	c.Flag(&failed)
	if failed {
		codeNonNilError(c, field, textBytes)
	}
}

// codeNonNilError codes an error's kind, its fields, and a bit for each sentinel that it wraps.
func codeNonNilError(c *codec.Codec, field *error, textBytes int) {
	var (
		kind   errorKind
		device gpu.Error
		input  diag.Error
		causes uint64
	)
	if err := *field; err != nil {
		kind, device, input = flatten(err)
		for bit, sentinel := range sentinels {
			if errors.Is(err, sentinel) {
				causes |= 1 << bit
			}
		}
	}
	codec.Number(c, &kind)
	codec.Number(c, &causes)

	var decoded error
	switch kind {
	case deviceError:
		codec.Number(c, &device.Class)
		codec.Number(c, &device.Code)
		c.Flag(&device.Spoiled)
		codeClipped(c, textBytes, &device.Message, &device.Detail, &device.Fix)
		device.Err = joinSentinels(causes)
		decoded = &device
	case inputError:
		codec.Number(c, &input.Line)
		codec.Number(c, &input.Column)
		codeClipped(c, textBytes, &input.File, &input.Message, &input.Fix)
		input.Err = joinSentinels(causes)
		decoded = &input
	default:
		c.Require(false)
	}
	if c.Decoding() {
		*field = decoded
	}
}

// flatten converts an error to one of the two types that can be sent. It copies the outermost
// *gpu.Error or *diag.Error. If there is none, it makes a gpu.Error with err's class, problem and fix.
func flatten(err error) (errorKind, gpu.Error, diag.Error) {
	for e := err; e != nil; e = errors.Unwrap(e) {
		switch e := e.(type) { //nolint:errorlint // the outermost of either type decides
		case *gpu.Error:
			return deviceError, *e, diag.Error{}
		case *diag.Error:
			return inputError, gpu.Error{}, *e
		}
	}
	problem, fix := diag.Split(err)
	flat := gpu.Error{Class: gpu.Classify(err), Message: problem, Fix: fix, Spoiled: gpu.Spoils(err)}
	if gpu.Classify(errors.New(flat.Message)) != flat.Class {
		// The text quotes a user's words, which must not decide the class. Detail is never searched.
		flat.Detail = flat.Message
		flat.Message = "the device failed"
	}
	return deviceError, flat, diag.Error{}
}

// joinSentinels returns the sentinels whose bits are set, as one error.
func joinSentinels(causes uint64) error {
	var found []error
	for bit, sentinel := range sentinels {
		if causes&(1<<bit) != 0 {
			found = append(found, sentinel)
		}
	}
	return errors.Join(found...)
}

func codeClipped(c *codec.Codec, limit int, fields ...*string) {
	for _, field := range fields {
		if len(*field) > limit {
			*field = strings.ToValidUTF8((*field)[:limit], "") + "..."
		}
		c.Text(field)
	}
}
