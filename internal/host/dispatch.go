package host

import (
	"context"
	"encoding/binary"
	"fmt"
	"runtime"

	"github.com/vyre-runtime/vyre/internal/bytepool"
	"github.com/vyre-runtime/vyre/internal/codecache"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// launch is a dispatch that has been checked, and is ready to be sent.
type launch struct {
	*call
	Binding
	// form is the cached code that the launch needs, which is held until the call has been sent. It is nil
	// for the kernel's default form.
	form *codecache.Entry[formKey, *form]
}

func (l *launch) done() {
	if l.form != nil {
		l.form.Done()
	}
}

// prepare checks a dispatch, and compiles the form that its arguments need if that is new.
func (k *Kernel) prepare(ctx context.Context, shape *LaunchSpec, args []any) (l launch, err error) {
	if shape.Err != nil {
		return l, shape.Err
	}
	args = k.flatten(args)
	l.Binding, err = bind(k.runtime, k.name, k.params, args)
	if err != nil {
		return l, err
	}
	f := &k.defaultForm
	if key := k.keyFor(l.layout); key != k.defaultKey && !shape.IsEmpty() {
		l.form, err = k.forms.GetDetached(ctx, &k.runtime.Compiles, key, func(ctx context.Context) (*form, error) {
			return k.compileForm(ctx, key, true, nil)
		})
		if err != nil {
			return l, err
		}
		f = l.form.Value
	}
	l.call = k.runtime.newCall()
	l.Pipeline = f.id
	l.Shape = shape.LaunchConfig
	l.call.Args = l.complete(f.variables)
	l.Repeatable = shape.Repeatable
	if shape.IsEmpty() {
		for i := range l.call.Args {
			l.call.Args[i].Written = false
		}
	}
	if err = k.findGrid(&l.Dispatch, shape, args); err != nil {
		l.done()
	}
	return l, err
}

// Dispatch runs the kernel once, and waits until the results are in the caller's slices.
func (k *Kernel) Dispatch(ctx context.Context, shape LaunchSpec, args []any) (report messages.Report, err error) {
	r := k.runtime
	observed := r.beginOperation(messages.OperationDispatch, k.name)
	l, err := k.prepare(ctx, &shape, args)
	if err == nil {
		report, err = r.run(ctx, l.call, &l.Binding, !shape.NoWait, observed)
		l.done()
	}
	runtime.KeepAlive(args)
	r.endOperation(ctx, observed, report, err)
	return report, err
}

// Check binds the arguments of a dispatch that will run inside a megakernel, and reuses the memory of b.
// It refuses bad arguments and bad shapes as Dispatch would, but does not check the shape against a device.
func (k *Kernel) Check(b *Binding, shape *LaunchSpec, args []any) error {
	if shape.Err != nil {
		return shape.Err
	}
	args = k.flatten(args)
	b.collectsViews = true
	if err := b.fill(k.runtime, k.name, k.params, args); err != nil {
		return err
	}
	if k.gridParam < 0 && !shape.Indirect {
		return nil
	}
	return k.findGrid(new(requests.Dispatch), shape, args)
}

// run waits for room in the queue, sends a launch, and copies its results to the caller's slices.
func (r *Runtime) run(ctx context.Context, request *call, bound *Binding, waits bool, observed *observation) (messages.Report, error) {
	if err := r.admission.enter(ctx, bound.sliceBytes, waits); err != nil {
		return messages.Report{}, err
	}
	defer r.admission.leave(bound.sliceBytes)
	request.Trail = observed.trailOrNil()
	answer, err := r.submit(ctx, request)
	if err != nil {
		return messages.Report{}, err
	}
	return deliver(answer, bound.outputs), nil
}

// deliver copies the results of a success to the caller's slices.
func deliver(answer requests.Dispatched, outputs [][]byte) messages.Report {
	rest := answer.Outputs
	for _, output := range outputs {
		rest = rest[copy(output, rest):]
	}
	bytepool.Put(answer.Outputs)
	return messages.Report{Device: answer.Device, KernelTime: answer.KernelTime, Retries: answer.Retries}
}

// findGrid checks that the shape is indirect exactly if the kernel is. For an indirect dispatch it reads
// the grid from a slice argument, or notes which buffer holds it. Binding has already checked that the
// argument's elements are uint32.
func (k *Kernel) findGrid(request *requests.Dispatch, shape *LaunchSpec, args []any) error {
	isIndirect := k.gridParam >= 0
	switch {
	case isIndirect && !shape.Indirect:
		return &diag.Error{Message: k.name + " reads its grid from an argument, and the shape gives another", Fix: "use vyre.Indirect()", Err: requests.ErrShape}
	case !isIndirect && shape.Indirect:
		return &diag.Error{Message: "the shape is indirect, and " + k.name + " names no parameter for its grid", Fix: "use vyre.Threads or vyre.Grid", Err: requests.ErrShape}
	case !isIndirect:
		return nil
	}
	grid := args[k.gridParam]
	if slice, isSlice := grid.(Slice); isSlice && slice.in && slice.length >= 3 {
		for axis := range request.Shape.Size {
			request.Shape.Size[axis] = int(binary.LittleEndian.Uint32(slice.bytes[4*axis:]))
		}
		return nil
	}
	if v := k.runtime.viewOf(grid); v != nil && v.length >= 3 {
		request.Grid = new(v.arg(false))
		return nil
	}
	return &diag.Error{
		Message: fmt.Sprintf("argument %d of %s is the grid, and does not hold three numbers", k.gridParam+1, k.name),
		Fix:     "pass the blocks along x, y and z", Err: &messages.ArgumentError{Index: k.gridParam},
	}
}
