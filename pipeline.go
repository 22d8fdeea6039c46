package vyre

import (
	"context"
	"runtime"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/host"
	"github.com/vyre-runtime/vyre/messages"
)

// Pipeline is a compiled kernel. Compile it once and dispatch it often, from
// any number of goroutines.
type Pipeline struct {
	kernel  *host.Kernel
	runtime *Runtime
}

var errUnsetPipeline = diag.New("the pipeline is unset", "compile it with Runtime.CompileGo, or another of the Compile methods")

// Report describes a dispatch that succeeded. Its fields are:
//
//	Device     string        // where the kernel ran, such as "cuda:0"
//	KernelTime time.Duration // without the queue, the copies and any failed attempt
//	Retries    int           // attempts that met a loss, a stale pipeline or a full device
type Report = messages.Report

// Name returns the kernel's name.
func (p *Pipeline) Name() string {
	if !p.isSet() {
		return ""
	}
	return p.kernel.Name()
}

func (p *Pipeline) isSet() bool { return p != nil && p.kernel != nil }

// Dispatch runs the kernel once, on the least loaded device, and waits
// until the results are in the caller's slices.
//
// There is one argument for each parameter, not counting a Go kernel's thread.
// A slice is wrapped in [In], [Out] or [InOut], and a [*Buffer] is passed as it is.
// Buffers may overlap, with the meaning that overlapping slices have in Go. A scalar
// has its parameter's type, or a type defined from that. So that constants need no
// conversion, an int also serves for any number that can hold it exactly, and a
// float64 for a float32 whose range it is within.
//
// A PTX parameter tells only its width, and floats from integers. It takes a
// slice or a buffer as a bare pointer, and a struct or an array as its bytes. A field
// of type *Buffer in such a struct becomes a pointer.
//
// Arguments or a shape that do not fit are an [*InputError], and launch nothing.
// When the queue is full it waits, unless the shape says [Shape.NoWait]. If ctx
// ends, Dispatch returns its error without waiting for the kernel. Whatever the
// error, neither a slice nor a buffer has changed, unless it is a [Scratch] buffer.
func (p *Pipeline) Dispatch(ctx context.Context, shape Shape, args ...any) error {
	_, err := p.dispatch(ctx, shape, args)
	return err
}

// DispatchWithReport is [Pipeline.Dispatch], and says where the kernel ran and
// for how long.
func (p *Pipeline) DispatchWithReport(ctx context.Context, shape Shape, args ...any) (Report, error) {
	return p.dispatch(ctx, shape.Timed(), args)
}

func (p *Pipeline) dispatch(ctx context.Context, shape Shape, args []any) (Report, error) {
	if !p.isSet() {
		return Report{}, errUnsetPipeline
	}
	report, err := p.kernel.Dispatch(ctx, shape.spec, args)
	runtime.KeepAlive(p)
	return report, err
}

// Release frees the pipeline on every device, once the dispatches that are under way have
// finished. Later ones fail with [ErrReleased]. It does not wait, and may be called again.
// [Runtime.Close] releases every pipeline, and so does the garbage collector once nothing
// refers to it.
func (p *Pipeline) Release() {
	if p.isSet() {
		p.kernel.Release()
	}
}

// kernelOrNil returns nil for a pipeline that is unset.
func (p *Pipeline) kernelOrNil() *host.Kernel {
	if p == nil {
		return nil
	}
	return p.kernel
}
