package host

import (
	"context"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/codecache"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/trail"
)

// Kernel is the state behind a vyre.Pipeline. The two are separate objects, so that the runtime can refer
// to the Kernel while the caller's Pipeline is garbage collected.
type Kernel struct {
	runtime *Runtime
	name    string
	params  []engine.Param
	// takesFields means that some of the params are fields of a struct. See [Kernel.flatten].
	takesFields bool
	// gridParam is the index of the parameter that holds an indirect kernel's grid, and is -1 for any other kernel.
	gridParam int
	program   *engine.Program
	// declaredRepeatable means that the caller has declared the kernel repeatable.
	declaredRepeatable bool
	// module has the global variables of a PTX kernel. It is nil for a Go or IR kernel.
	module *module

	// defaultForm is the code for defaultKey, which Compile makes. forms has the code for other keys, which is
	// compiled when a dispatch first needs it.
	defaultForm form
	defaultKey  formKey
	forms       codecache.Cache[formKey, *form]
	released    atomic.Bool
}

// formKey is what a kernel's code depends on, apart from the device. For a Go or IR kernel that is whether
// its arguments are unaligned or overlap.
type formKey struct {
	layout engine.Layout
	// relocation says which variables of a PTX module are in buffers.
	relocation *relocation
}

// form is a kernel compiled for one formKey. To the supervisor, each form is a pipeline of its own.
type form struct {
	runtime *Runtime
	id      requests.ID
	program *engine.Program
	// variables are the buffers of the module's variables, which are passed after the caller's arguments.
	variables []requests.Arg
}

// Release frees the code.
func (f *form) Release() { f.runtime.Tree.Send(&requests.Release{Pipeline: f.id}) }

// Name returns the kernel's name.
func (k *Kernel) Name() string { return k.name }

// ID is unique among the kernels of a runtime.
func (k *Kernel) ID() requests.ID { return k.defaultForm.id }

// Program returns the kernel as it was compiled.
func (k *Kernel) Program() *engine.Program { return k.program }

// ParamCount returns how many arguments a dispatch takes, counting each field of a struct of slices as one.
func (k *Kernel) ParamCount() int { return len(k.params) }

// IsDeclaredRepeatable reports whether the caller has declared the kernel repeatable.
func (k *Kernel) IsDeclaredRepeatable() bool { return k.declaredRepeatable }

// CheckKernel returns an error if k is nil, has been released, or belongs to another runtime.
func (r *Runtime) CheckKernel(k *Kernel) error {
	switch {
	case k == nil || k.runtime != r:
		return diag.New("the pipeline is unset, or is of another runtime", "compile it in the runtime that is to run it")
	case k.released.Load():
		return requests.ErrReleased
	}
	return nil
}

func (k *Kernel) keyFor(layout engine.Layout) formKey {
	if k.module != nil {
		return formKey{relocation: k.module.current.Load()}
	}
	return formKey{layout: layout}
}

// newForm returns the form for a key. It has not yet been compiled for any device.
func (k *Kernel) newForm(key formKey) (f *form, err error) {
	f = &form{runtime: k.runtime, id: k.runtime.nextID()}
	if key.relocation != nil {
		f.program, f.variables, err = key.relocation.apply(k.program)
	} else {
		f.program, err = k.program.ForLayout(key.layout)
	}
	if err == nil && !k.declaredRepeatable {
		// The program caches this analysis. Running it here keeps it off the supervisor's goroutine.
		f.program.Repeatable()
	}
	return f, err
}

func (k *Kernel) compileForm(ctx context.Context, key formKey, isInternal bool, trail *trail.Trail) (*form, error) {
	f, err := k.newForm(key)
	if err != nil {
		return nil, err
	}
	return f, k.runtime.load(ctx, &requests.Compile{ID: f.id, Program: f.program, Repeatable: k.declaredRepeatable, IsInternal: isInternal, Trail: trail})
}

// Release frees every form of the kernel.
func (k *Kernel) Release() {
	if k.released.Swap(true) {
		return
	}
	k.runtime.options.OnRelease(k)
	k.forms.Release()
	k.defaultForm.Release()
	k.module.release()
}
