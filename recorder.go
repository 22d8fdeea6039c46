package vyre

import (
	"cmp"
	"context"
	"reflect"
	"runtime"

	"github.com/vyre-runtime/vyre/internal/host"
)

// Recorder records the steps of a [Sequence], without running them. Its methods return no errors.
// Instead [Runtime.Record] returns the first error, with the source line that caused it.
//
// It is valid only within the function given to Record, on one goroutine.
type Recorder struct {
	host    *host.Recorder
	ctx     context.Context
	runtime *Runtime
}

// Placeholder stands for an argument of [Sequence.Run] while a sequence is recorded.
type Placeholder = host.Placeholder

// Param stands for the ith argument of [Sequence.Run], from 0. That can be a slice, a buffer, a view
// or a scalar, as long as it suits every step that is given this.
func Param(i int) Placeholder { return host.Param(i) }

// Temp returns a buffer that lives for one run of the sequence, and starts each run as zeros. It needs no
// checkpoint, since a run that is retried starts again from its first step. Only the recorder's methods accept it.
func Temp[E any](r *Recorder, length int) *Buffer[E] {
	r = cmp.Or(r, new(Recorder))
	return &Buffer[E]{r.host.Temp(reflect.TypeFor[E](), length), r.Runtime()}
}

// ParamBuffer is like [Param], for a buffer or a slice of exactly length elements. Since its length is
// known, it can be sliced, filled and given to package algo while recording.
func ParamBuffer[E any](r *Recorder, i, length int) *Buffer[E] {
	r = cmp.Or(r, new(Recorder))
	return &Buffer[E]{r.host.ParamBuffer(i, reflect.TypeFor[E](), length), r.Runtime()}
}

// Runtime returns the runtime that the sequence is recorded for.
func (r *Recorder) Runtime() *Runtime {
	if r.host.IsFinished() {
		return nil
	}
	return r.runtime
}

// Context returns the context that Record was given, for compiling the kernels of the steps.
func (r *Recorder) Context() context.Context { return r.ctx }

// SetName gives the name by which errors, metrics and traces refer to the sequence. The default is "sequence".
func (r *Recorder) SetName(name string) {
	r.host.SetName(name)
}

// Fail makes Record return an error, unless it has one already. It is for libraries that record steps.
func (r *Recorder) Fail(err error) { r.host.Call(func() error { return err }) }

// Dispatch records a run of a kernel, with the arguments of [Pipeline.Dispatch]. Any of them can be a
// [Param], and any buffer a [Temp]. Buffers are used as they are in each run, while scalars and [In]
// slices are copied now. The shape cannot be indirect.
func (r *Recorder) Dispatch(p *Pipeline, shape Shape, args ...any) {
	r.host.Call(func() error { return r.host.AddDispatch(p.kernelOrNil(), shape.spec, args) })
	runtime.KeepAlive(p)
}

// Copy records a [Buffer.CopyFrom]. Each side is a buffer, or one of them is a [Param].
func (r *Recorder) Copy(dst, src any) {
	r.host.Call(func() error { return r.host.AddCopy(dst, src) })
}

// Fill records a [Buffer.Fill]. The value can be a [Param].
func (r *Recorder) Fill(dst AnyBuffer, value any) {
	r.host.Call(func() error { return r.host.AddFill(cmp.Or(viewOf(dst), &host.UnsetView), value) })
}

// RequireSeparate makes a run fail, and change nothing, if two buffers share memory in it. It is for steps
// that would then be wrong. While recording, [Buffer.Overlaps] cannot tell what a [ParamBuffer] will overlap.
func (r *Recorder) RequireSeparate(a, b AnyBuffer) { r.requireSeparate(a, b, false) }

// RequireSameOrSeparate is [Recorder.RequireSeparate] for steps that can work in place. It also lets
// the two be exactly the same memory.
func (r *Recorder) RequireSameOrSeparate(a, b AnyBuffer) { r.requireSeparate(a, b, true) }

func (r *Recorder) requireSeparate(a, b AnyBuffer, allowsSame bool) {
	r.host.Call(func() error {
		return r.host.AddSeparation(cmp.Or(viewOf(a), &host.UnsetView), cmp.Or(viewOf(b), &host.UnsetView), allowsSame)
	})
}
