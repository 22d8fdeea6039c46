package cudriver

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
	"github.com/vyre-runtime/vyre/gpu/internal/cucode"
)

// cudaContext lets any goroutine call the driver, and refuses all calls once the context is dead.
type cudaContext struct {
	primary cuapi.Context
	// failure is nil while the context is alive. After Close, or after an error has killed the context, it
	// is the error that every call returns.
	failure atomic.Pointer[gpu.Error]
}

// enter runs work with the context current. CUDA keeps the current context for each operating-system
// thread, so enter locks the goroutine to its thread. Handing the work to a dedicated thread would
// cost two wake-ups.
func (x *cudaContext) enter(work func() error) error {
	if failure := x.failure.Load(); failure != nil {
		return failure
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := driverError("cuCtxSetCurrent", driver.SetCurrentContext(x.primary))
	if err == nil {
		err = work()
	}
	x.checkFatal(err)
	return err
}

// checkFatal reports whether an error has left the context dead. If so, it marks the context,
// and every later call fails.
func (x *cudaContext) checkFatal(err error) bool {
	failure, ok := errors.AsType[*gpu.Error](err)
	if !ok {
		return false
	}
	// An error code that package cucode does not know counts as a loss if the context did not survive it.
	code := cucode.Code(failure.Code)
	isUnknownCode := !failure.Spoiled && code != 0 && !code.Known()
	if isUnknownCode && driver.SynchronizeContext() != nil {
		asLoss(failure).Fix = "if it happens again, look the code up in the driver's cuda.h"
	}
	// The driver would repeat this error for every later call, and so blame other kernels for the fault.
	// Later calls get a plain loss instead.
	if failure.Spoiled {
		loss := collateralLoss()
		loss.Detail = failure.Message
		x.failure.CompareAndSwap(nil, loss)
	}
	return failure.Spoiled
}

func (x *cudaContext) synchronize(s cuapi.Stream) error {
	return x.afterWait("cuStreamSynchronize", driver.SynchronizeStream(s))
}

// afterWait handles the result of a call that waits. When it returns, either the work is over
// or the context is dead.
func (x *cudaContext) afterWait(call string, result error) error {
	if err := driverError(call, result); err == nil || x.checkFatal(err) {
		return err
	}
	return x.quiesce()
}

// quiesce waits for all of the context's work. If that fails the context counts as lost, since
// work that is still running could write to memory that has been reused.
func (x *cudaContext) quiesce() error {
	return x.abandon(driverError("cuCtxSynchronize", driver.SynchronizeContext()))
}

// abandon marks the context dead because of err, even if the driver could go on, and returns err. It does
// nothing if err is nil.
func (x *cudaContext) abandon(err error) error {
	if failure, ok := errors.AsType[*gpu.Error](err); ok && !x.checkFatal(err) {
		x.checkFatal(asLoss(failure))
	}
	return err
}

func asLoss(failure *gpu.Error) *gpu.Error {
	failure.Class, failure.Spoiled = gpu.Lost, true
	return failure
}

// collateralLoss is the error of a call that failed only because another call spoiled the device.
func collateralLoss() *gpu.Error { return lostError("another call's error spoiled the device") }

func lostError(message string) *gpu.Error {
	return &gpu.Error{Class: gpu.Lost, Message: message, Fix: "open the device again", Spoiled: true}
}

// resources is a pool of things, such as streams, that one call at a time may use. A pool of one serves as
// a lock for which the wait can be cancelled.
type resources[T any] chan T

// borrow waits for a resource, and calls use with it. Cancelling ctx ends only the wait. A driver call
// cannot be interrupted, so the service kills the worker to end a call that has begun.
func (t resources[T]) borrow(ctx context.Context, use func(T) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	select {
	case resource := <-t:
		defer func() { t <- resource }()
		return use(resource)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
