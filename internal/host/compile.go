package host

import (
	"context"
	"fmt"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// CompileOptions adjust a compile.
type CompileOptions struct {
	// Repeatable means that the caller has declared the kernel repeatable.
	Repeatable bool
	// IsInternal marks a kernel of the runtime's own, which is not counted among the pipelines.
	IsInternal bool
}

// Compile reads a program, and makes it ready on every device that can run it.
func (r *Runtime) Compile(ctx context.Context, o CompileOptions, read func() (*engine.Program, error)) (_ *Kernel, err error) {
	r.garbage.release()
	observed := r.beginOperation(messages.OperationCompile, "")
	defer func() { r.endOperation(ctx, observed, messages.Report{}, err) }()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	program, err := readSafely(read)
	if err != nil {
		observed.parsed("", err)
		return nil, err
	}
	observed.parsed(program.Name(), nil)

	k := &Kernel{
		runtime:            r,
		name:               program.Name(),
		params:             program.Params(),
		gridParam:          -1,
		program:            program,
		declaredRepeatable: o.Repeatable,
	}
	k.takesFields = takesFields(k.params)
	if param, ok := program.IndirectGrid(); ok {
		k.gridParam = param
	}
	k.module, err = r.moduleOf(ctx, program)
	if err != nil {
		return nil, err
	}
	k.defaultKey = k.keyFor(engine.Layout{})
	defaultForm, err := k.compileForm(ctx, k.defaultKey, o.IsInternal, observed.trailOrNil())
	if err != nil {
		k.module.release()
		return nil, err
	}
	k.defaultForm = *defaultForm
	return k, nil
}

// load asks the supervisor to make a program or a sequence ready on the devices, and waits for the answer.
func (r *Runtime) load(ctx context.Context, request *requests.Compile) error {
	reply := make(chan requests.Compiled, 1)
	request.Reply = reply
	r.Tree.Send(request)
	answer, err := await(ctx, r.Tree, reply)
	if err != nil {
		r.Tree.Send(&requests.Release{Pipeline: request.ID})
		return err
	}
	return answer.Err
}

// readSafely turns a panic in a compiler front end into an error. A service may compile kernels that its
// own users send, and a bug that one of them triggers must not end the service.
func readSafely(read func() (*engine.Program, error)) (program *engine.Program, err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = diag.New(fmt.Sprintf("the compiler panicked on this kernel: %v", reason), "this is a bug in vyre; report it with the kernel")
		}
	}()
	return read()
}
