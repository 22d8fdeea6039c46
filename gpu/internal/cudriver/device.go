//go:build cuda && cgo && linux

package cudriver

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"sync"

	"gorgonia.org/cu"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cucode"
	"github.com/vyre-runtime/vyre/gpu/internal/remote"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

const jitLogBytes = 16 << 10

// copyStreams is how many calls of Write and Read can be under way at once.
const copyStreams = 4

// device leaves nothing on its streams when a call returns. So nothing that is
// freed is in use, and a fault is met by the batch that made it.
type device struct {
	cudaContext
	card    cu.Device
	profile devices.Profile
	staging staging

	// copiers are the streams of Write and Read, which run beside any other call.
	copiers turns[cu.Stream]
	// copying is read-locked during such a copy, and locked to change buffers.
	copying sync.RWMutex

	// The rest belongs to whoever has the turn.
	turn turns[struct{}]
	streams
	lastHandle uint64
	kernels    map[gpu.Pipeline]*kernel
	buffers    map[gpu.Memory]buffer
	pool       pool
	spareJobs  []job
}

var (
	_ gpu.Batcher   = (*device)(nil)
	_ remote.Pinner = (*device)(nil)
)

type kernel struct {
	module   cu.Module
	function cu.Function
	widths   []int64 // of the parameters
	// sharedAllowed is the most dynamic shared memory asked of the driver so far.
	sharedAllowed int
	launched      bool
}

func (o opener) Open(ctx context.Context) (_ gpu.Device, err error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	d := &device{
		copiers: make(turns[cu.Stream], copyStreams), turn: make(turns[struct{}], 1),
		kernels: map[gpu.Pipeline]*kernel{}, buffers: map[gpu.Memory]buffer{},
	}
	d.turn <- struct{}{}
	if d.card, err = o.find(); err != nil {
		return nil, err
	}
	if d.profile, err = readProfile(d.card); err != nil {
		return nil, err
	}
	if d.primary, err = d.card.RetainPrimaryCtx(); err != nil {
		return nil, failed("cuDevicePrimaryCtxRetain", err)
	}
	if err := d.enter(d.makeStreams); err != nil {
		_ = d.Close()
		return nil, err
	}
	return d, nil
}

func (d *device) makeStreams() (err error) {
	var all [3 + copyStreams]cu.Stream
	for i := range all {
		if all[i], err = cu.MakeStream(cu.NonBlocking); err != nil {
			return failed("cuStreamCreate", err)
		}
	}
	d.compute, d.up, d.down = all[0], all[1], all[2]
	for _, s := range all[3:] {
		d.copiers <- s
	}
	return nil
}

func (d *device) exclusively(ctx context.Context, work func() error) error {
	return d.turn.take(ctx, func(struct{}) error { return d.enter(work) })
}

func (d *device) Profile() devices.Profile { return d.profile }

var errClosed = gone("the device is closed")

// Close frees everything, since the context's last release resets it.
func (d *device) Close() error {
	return d.turn.take(context.Background(), func(struct{}) error {
		d.copying.Lock()
		defer d.copying.Unlock()
		if d.ended.Swap(errClosed) != errClosed {
			_ = d.card.ReleasePrimaryCtx() // a dead context goes with the process
		}
		return nil
	})
}

func (d *device) Load(ctx context.Context, m gpu.Module) (p gpu.Pipeline, err error) {
	text, err := ptx.Clean(m.File, m.PTX)
	if err != nil {
		return 0, err
	}
	entry, unreadable := findEntry(m, text)
	text = asciiOnly(text)

	err = d.exclusively(ctx, func() error {
		k := &kernel{}
		// The driver may load a function, and so run out of memory, only when it is asked for.
		err := d.withRoom(func() (err error) {
			if k.module, err = compile(m.File, text); err != nil {
				return err // the driver's account of bad PTX goes before our parser's
			}
			if err = unreadable; err == nil {
				k.function, err = k.module.Function(entry.Name)
				err = failed("cuModuleGetFunction", err)
			}
			if err != nil {
				_ = k.module.Unload() // if the context is dead, the next call says so
			}
			return err
		})
		if err != nil {
			return err
		}
		for _, param := range entry.Params {
			k.widths = append(k.widths, param.Size())
		}
		d.lastHandle++
		p = gpu.Pipeline(d.lastHandle)
		d.kernels[p] = k
		return nil
	})
	return p, err
}

func findEntry(m gpu.Module, text string) (*ptx.Func, error) {
	parsed, err := ptx.Parse(m.File, text)
	if err != nil {
		return nil, err
	}
	return parsed.Entry(m.Entry)
}

func compile(file, text string) (cu.Module, error) {
	// cu passes the log's address as an integer, which hides it from the runtime.
	log := make([]byte, jitLogBytes)
	var pinner runtime.Pinner
	pinner.Pin(&log[0])
	defer pinner.Unpin()

	module, err := cu.LoadDataEx(text, &cu.JITErrorLogBuffer{Buffer: log})
	if err == nil {
		return module, nil
	}
	log, _, _ = bytes.Cut(log, []byte{0})
	if refusal := rejection(file, text, codeOf(err), string(log), cu.Version()); refusal != nil {
		return module, refusal
	}
	return module, failed("cuModuleLoadDataEx", err)
}

func (d *device) Unload(ctx context.Context, p gpu.Pipeline) error {
	return d.exclusively(ctx, func() error {
		k := d.kernels[p]
		if k == nil {
			return noSuch("pipeline", uint64(p))
		}
		delete(d.kernels, p)
		return failed("cuModuleUnload", k.module.Unload())
	})
}

func noSuch(what string, handle uint64) error {
	return &gpu.Error{
		Message: fmt.Sprintf("the device has no %s with the handle %d", what, handle),
		Fix:     "use a handle only on the device that gave it, and only until it is released",
	}
}

// admit returns the kernel of a launch that the GPU can run.
func (d *device) admit(l *gpu.Launch) (*kernel, error) {
	k := d.kernels[l.Pipeline]
	if k == nil {
		return nil, noSuch("pipeline", uint64(l.Pipeline))
	}
	if err := checkShape(l, &d.profile); err != nil {
		return nil, err
	}
	if err := d.allowShared(k, l.SharedBytes); err != nil {
		return nil, err
	}
	return k, d.checkResident(k, l)
}

// allowShared lifts the driver's default of 48 KiB for a block.
func (d *device) allowShared(k *kernel, bytes int) error {
	if bytes <= k.sharedAllowed {
		return nil
	}
	switch err := allowDynamicShared(k.function, bytes); codeOf(err) {
	case 0, cucode.NeedsNewerDriver: // without the call, the launch decides
		k.sharedAllowed = bytes
		return nil
	case cucode.InvalidValue:
		return tooMuchShared(bytes, d.profile.Limits.SharedBytesPerBlock)
	default:
		return failed("cuFuncSetAttribute", err)
	}
}

// checkResident asks the driver, which knows what the kernel's registers and
// shared memory leave of a unit.
func (d *device) checkResident(k *kernel, l *gpu.Launch) error {
	if !l.Cooperative {
		return nil
	}
	perUnit, err := k.function.MaxActiveBlocksPerMultiProcessor(l.Block[0]*l.Block[1]*l.Block[2], int64(l.SharedBytes))
	switch {
	case codeOf(err) == cucode.NeedsNewerDriver: // without the call, the launch decides
		return nil
	case err != nil:
		return failed("cuOccupancyMaxActiveBlocksPerMultiprocessor", err)
	}
	return checkOccupancy(l, perUnit, d.profile.ComputeUnits)
}
