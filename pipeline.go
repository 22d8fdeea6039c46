package vyre

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/bytepool"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/trail"
	"github.com/vyre-runtime/vyre/messages"
)

// Pipeline is a compiled kernel. Compile it once and dispatch it often, from
// any number of goroutines.
type Pipeline struct {
	runtime *Runtime
	id      messages.ID
	name    string
	params  []engine.Param
	// gridParam holds the grid of an indirect kernel, and is -1 for any other.
	gridParam int

	// Megakernels are made of these.
	program    *engine.Program
	repeatable bool
	released   atomic.Bool
}

// Report describes a dispatch that succeeded.
type Report struct {
	// Device names where the kernel ran, such as "cuda:0".
	Device string
	// KernelTime leaves out the queue, the copies and any failed attempt.
	KernelTime time.Duration
	// Retries counts the attempts that met a loss, a stale pipeline or a full device.
	Retries int
}

// Name returns the kernel's name.
func (p *Pipeline) Name() string { return p.name }

// Dispatch runs the kernel once, on the least loaded device, and waits
// until the results are in the caller's slices.
//
// There is one argument for each parameter, not counting a Go kernel's thread.
// A slice is wrapped in [In], [Out] or [InOut], and a [*Buffer] is passed as it is.
// A scalar has its parameter's
// type, or a type defined from that. So that constants need no conversion, an
// int also serves for any number that can hold it exactly, and a float64 for a
// float32 whose range it is within.
//
// A PTX parameter tells only its width, and floats from integers. It takes a
// slice or a buffer as a bare pointer, and a struct or an array as its bytes.
//
// Arguments or a shape that do not fit are an [*InputError], and launch nothing.
// When the queue is full it waits, unless the shape says [Shape.NoWait]. If ctx
// ends, Dispatch returns its error without waiting for the kernel. Whatever the
// error, neither a slice nor a buffer has changed.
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
	seen := p.runtime.observe(OperationDispatch, p.name)
	report, err := p.run(ctx, shape, args, seen.follow())
	p.runtime.conclude(ctx, seen, report, err)
	return report, err
}

func (p *Pipeline) run(ctx context.Context, shape Shape, args []any, trail *trail.Trail) (Report, error) {
	r := p.runtime
	request, bound, err := p.request(shape, args)
	if err != nil {
		return Report{}, err
	}
	if err := r.admission.enter(ctx, bound.sliceBytes, !shape.noWait); err != nil {
		return Report{}, err
	}
	defer r.admission.leave(bound.sliceBytes)
	request.Trail = trail
	answer, err := r.submit(ctx, request)
	if err != nil {
		return Report{}, err
	}
	return deliver(answer, bound.outputs), nil
}

func (p *Pipeline) request(shape Shape, args []any) (*call, binding, error) {
	if shape.err != nil {
		return nil, binding{}, shape.err
	}
	bound, err := bind(p.runtime, p.name, p.params, args)
	if err != nil {
		return nil, bound, err
	}
	request := p.runtime.newCall()
	request.Pipeline, request.Shape, request.Args = p.id, shape.shape, bound.args
	return request, bound, p.findGrid(&request.Dispatch, shape, args)
}

// deliver copies the results of a success to the caller's slices.
func deliver(answer messages.Dispatched, outputs [][]byte) Report {
	rest := answer.Outputs
	for _, output := range outputs {
		rest = rest[copy(output, rest):]
	}
	bytepool.Put(answer.Outputs)
	return Report{Device: answer.Device, KernelTime: answer.KernelTime, Retries: answer.Retries}
}

// findGrid says where the grid of an indirect dispatch is. Its argument is known
// to be a slice or a buffer of uint32.
func (p *Pipeline) findGrid(request *messages.Dispatch, shape Shape, args []any) error {
	switch isIndirect := p.gridParam >= 0; {
	case isIndirect && !shape.shape.Indirect:
		return &diag.Error{Message: p.name + " reads its grid from an argument, and the shape gives another", Fix: "use vyre.Indirect()", Err: ErrShape}
	case !isIndirect && shape.shape.Indirect:
		return &diag.Error{Message: "the shape is indirect, and " + p.name + " names no parameter for its grid", Fix: "use vyre.Threads or vyre.Grid", Err: ErrShape}
	case !isIndirect:
		return nil
	}
	grid, isSlice := args[p.gridParam].(Slice)
	switch {
	case isSlice && grid.in && len(grid.bytes) >= 3*4:
		for axis := range request.Shape.Size {
			request.Shape.Size[axis] = int(binary.LittleEndian.Uint32(grid.bytes[4*axis:]))
		}
	case !isSlice && args[p.gridParam].(anyBuffer).untyped().length >= 3:
		request.Grid = args[p.gridParam].(anyBuffer).untyped().id
	default:
		return &diag.Error{
			Message: fmt.Sprintf("argument %d of %s is the grid, and does not hold three numbers", p.gridParam+1, p.name),
			Fix:     "pass the blocks along x, y and z", Err: &ArgumentError{Index: p.gridParam},
		}
	}
	return nil
}

// Release frees the pipeline on every device, once the dispatches that are under
// way have finished. Later ones fail with [ErrReleased]. It does not wait, and
// may be called again. [Runtime.Close] releases every pipeline.
func (p *Pipeline) Release() {
	p.released.Store(true)
	p.runtime.fusedWaves.forgetMember(p)
	p.release()
}

func (p *Pipeline) release() { p.runtime.tree.Send(&messages.Release{Pipeline: p.id}) }
