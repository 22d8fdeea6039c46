// Package vyre runs GPU kernels from a long-lived service. When a device is
// lost, the runtime restarts it, compiles its pipelines again and retries the
// work, so the service keeps running and its callers get right answers.
//
//	rt, err := vyre.Start(ctx, vyre.Config{})
//	defer rt.Close(ctx)
//
//	saxpy, err := rt.CompileGo(ctx, source, "Saxpy")
//	err = saxpy.Dispatch(ctx, vyre.Threads(len(y)), float32(2), vyre.In(x), vyre.InOut(y))
//
// A kernel is Go source, CUDA C++, IR, or PTX from another compiler. On a machine with no
// GPU, a CPU device runs the same PTX. The package needs no cgo.
//
// Data that is used more than once belongs in a [Buffer], and steps that are run many
// times in a [Sequence].
//
// # Promises
//
// Everything here is safe for concurrent use. A dispatch that succeeds took
// effect once. One that fails changed no slice and no [Buffer], though a [Scratch]
// buffer may lose its content. Once a dispatch returns, for whatever reason, the
// runtime never touches its slices again.
//
// A [Pipeline] or a [Buffer] stays valid when its device is restarted or goes down,
// and a recovery never changes a value that a caller has already read.
//
// # Errors
//
// An error ends in a "Fix:" sentence, unless it is a context's. Match errors
// with [errors.As] and [errors.Is]:
//
//   - [*InputError]: a kernel, an argument, a shape or a setting has to change.
//   - [*TrapError]: a Go or IR kernel failed a check, or panicked.
//   - [*DeviceError]: a device failed, or a kernel faulted or ran out of time.
//   - [ErrNoDevice], [ErrClosed], [ErrReleased]: there is nothing to run on.
//   - [ErrQueueFull], [ErrQuarantined], [ErrDependency]: the work did not run.
//   - [ErrScratchLost], [ErrBufferLost]: a buffer's content is gone.
package vyre
