package extend

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/displace"
)

// maxRewrites bounds the rewritten copies of one pipeline. Each layout of pointers needs its own.
const maxRewrites = 256

// viewRewriter wraps a device that does not support views. For a launch that
// has one, it loads a copy of the kernel that adds the offsets: see package displace.
type viewRewriter struct {
	gpu.Device
	mu      sync.Mutex
	sizes   map[gpu.Memory]int64
	kernels map[gpu.Pipeline]*rewritable
}

// rewritable is a loaded kernel, with the copies that its launches have needed so far.
type rewritable struct {
	module gpu.Module
	mu     sync.Mutex
	copies []rewritten
	// pendingLoss is a loss that Prepare met while loading a copy. The next launch reports it.
	pendingLoss error
}

// rewritten is the copy of a kernel for one layout of pointers.
type rewritten struct {
	pointers []displace.Pointer
	pipeline gpu.Pipeline
}

func newViewRewriter(d gpu.Device) *viewRewriter {
	return &viewRewriter{Device: d, sizes: map[gpu.Memory]int64{}, kernels: map[gpu.Pipeline]*rewritable{}}
}

func (r *viewRewriter) Unwrap() gpu.Device { return r.Device }

func (r *viewRewriter) Alloc(ctx context.Context, size int64) (gpu.Memory, error) {
	m, err := r.Device.Alloc(ctx, size)
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.sizes[m] = size
	}
	return m, err
}

func (r *viewRewriter) Free(ctx context.Context, m gpu.Memory) error {
	r.mu.Lock()
	delete(r.sizes, m)
	r.mu.Unlock()
	return r.Device.Free(ctx, m)
}

func (r *viewRewriter) Load(ctx context.Context, m gpu.Module) (gpu.Pipeline, error) {
	p, err := r.Device.Load(ctx, m)
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.kernels[p] = &rewritable{module: m}
	}
	return p, err
}

func (r *viewRewriter) Unload(ctx context.Context, p gpu.Pipeline) error {
	r.mu.Lock()
	k := r.kernels[p]
	delete(r.kernels, p)
	r.mu.Unlock()
	err := r.Device.Unload(ctx, p)
	if k == nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, c := range k.copies {
		err = worse(err, r.Device.Unload(ctx, c.pipeline))
	}
	return err
}

// Prepare implements [gpu.Preparer]. It loads the copy of the kernel, if the launch needs one.
func (r *viewRewriter) Prepare(ctx context.Context, l gpu.Launch) {
	if plain, err := r.plainLaunch(ctx, l, true); err == nil {
		gpu.Prepare(ctx, r.Device, plain)
	}
}

func (r *viewRewriter) Launch(ctx context.Context, l gpu.Launch) (gpu.Result, error) {
	plain, err := r.plainLaunch(ctx, l, false)
	if err != nil {
		return gpu.Result{}, err
	}
	return r.Device.Launch(ctx, plain)
}

// plainLaunch returns an equivalent launch that has no Offset, Size or Field. preparing is true if the
// caller is Prepare: see rewritable.pendingLoss.
func (r *viewRewriter) plainLaunch(ctx context.Context, l gpu.Launch, preparing bool) (_ gpu.Launch, err error) {
	if !needsRewrite(l.Args) {
		if slices.ContainsFunc(l.Args, func(a gpu.Arg) bool { return a.Size != 0 }) {
			l.Args = slices.Clone(l.Args)
			clearSizes(l.Args)
		}
		return l, nil
	}
	if err := r.checkViews(l.Args); err != nil {
		return l, err
	}
	l.Pipeline, err = r.copyFor(ctx, l.Pipeline, pointersOf(l.Args), preparing)
	l.Args = plainArgs(l.Args)
	return l, err
}

func (r *viewRewriter) checkViews(args []gpu.Arg) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, arg := range args {
		if err := CheckArg(args, i, arg.Memory != 0, r.sizes[arg.Memory]); err != nil {
			return err
		}
	}
	return nil
}

// copyFor returns the copy of a kernel for one layout of pointers. It rewrites and loads the copy when that
// layout is first used.
func (r *viewRewriter) copyFor(ctx context.Context, p gpu.Pipeline, pointers []displace.Pointer, preparing bool) (gpu.Pipeline, error) {
	r.mu.Lock()
	k := r.kernels[p]
	r.mu.Unlock()
	if k == nil {
		return 0, diag.New(fmt.Sprintf("the device has no pipeline %d", p), "use a handle from this device that has not been released")
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, c := range k.copies {
		if slices.Equal(c.pointers, pointers) {
			return c.pipeline, nil
		}
	}
	if loss := k.pendingLoss; loss != nil {
		if !preparing {
			k.pendingLoss = nil
		}
		return 0, loss
	}
	if len(k.copies) == maxRewrites {
		return 0, diag.New(fmt.Sprintf("the launches of %s place their pointers in more than %d ways", k.module.Entry, maxRewrites),
			"pass a buffer for each pointer, in place of a null one")
	}
	m := k.module
	text, err := displace.Rewrite(m.File, m.PTX, m.Entry, pointers)
	if err != nil {
		return 0, err
	}
	m.PTX = text
	pipeline, err := r.Device.Load(ctx, m)
	if err == nil {
		k.copies = append(k.copies, rewritten{pointers: pointers, pipeline: pipeline})
	} else if preparing && gpu.Spoils(err) {
		k.pendingLoss = err
	}
	return pipeline, err
}

// pointersOf lists every pointer argument, with or without an offset, so that one copy of the
// kernel serves all launches with this layout.
func pointersOf(args []gpu.Arg) (pointers []displace.Pointer) {
	for i, arg := range args {
		switch {
		case arg.Field != nil:
			pointers = append(pointers, displace.Pointer{Param: arg.Field.Arg, Offset: arg.Field.Offset, Embedded: true})
		case arg.Memory != 0:
			pointers = append(pointers, displace.Pointer{Param: i})
		}
	}
	return pointers
}

// plainArgs returns the arguments of the rewritten kernel.
func plainArgs(args []gpu.Arg) []gpu.Arg {
	plain := make([]gpu.Arg, 0, 2*len(args))
	offsets := make([]byte, 8*len(args))
	for _, arg := range args[:CountParams(args)] {
		plain = append(plain, gpu.Arg{Memory: arg.Memory, Value: arg.Value, ReadOnly: arg.ReadOnly, Temporary: arg.Temporary})
	}
	for i, arg := range args {
		if arg.Field != nil {
			plain = append(plain, gpu.Arg{Memory: arg.Memory, ReadOnly: arg.ReadOnly, Temporary: arg.Temporary})
		}
		if arg.Memory != 0 {
			offset := offsets[8*i:][:8]
			binary.LittleEndian.PutUint64(offset, uint64(arg.Offset))
			plain = append(plain, gpu.Arg{Value: offset})
		}
	}
	return plain
}

func needsRewrite(args []gpu.Arg) bool {
	return slices.ContainsFunc(args, func(a gpu.Arg) bool { return a.Offset != 0 || a.Field != nil })
}

func clearSizes(args []gpu.Arg) {
	for i := range args {
		args[i].Size = 0
	}
}
