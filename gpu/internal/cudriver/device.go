package cudriver

import (
	"context"
	"fmt"
	"sync"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
	"github.com/vyre-runtime/vyre/gpu/internal/remote"
	"github.com/vyre-runtime/vyre/internal/native"
)

// copyStreams is how many calls of Write and Read can be under way at once.
const copyStreams = 4

// device is one open GPU. It leaves no work on its streams when a call returns. So memory that is
// freed is never in use, and a fault is reported to the batch that caused it.
type device struct {
	native.Sequences
	meter
	cudaContext
	card    cuapi.Device
	profile devices.Profile
	// driverVersion is the newest CUDA that the driver supports, such as 13020.
	driverVersion int
	staging       staging
	sequences     sequences

	// copiers are the streams of Write and Read, which run concurrently with any other call.
	copiers resources[cuapi.Stream]
	// copying is read-locked during a Write or Read, and write-locked to change the buffers map.
	copying sync.RWMutex
	// compiling is read-locked during a compile, which also runs concurrently with any other call. Close
	// write-locks it to wait for compiles.
	compiling sync.RWMutex

	// lock is taken by [device.exclusively], and guards the fields below.
	lock resources[struct{}]
	streams
	lastHandle      uint64
	kernels         map[gpu.Pipeline]*kernel
	buffers         map[gpu.Memory]buffer
	pool            pool
	records         records
	stack           stack
	sequenceStaging sequenceStaging
	// These two are reused by each batch.
	spareCommands []command
	launch        cuapi.Launch
}

var (
	_ gpu.Batcher     = (*device)(nil)
	_ native.Meter    = (*device)(nil)
	_ remote.Pinner   = (*device)(nil)
	_ remote.Compiler = (*device)(nil)
)

func (o opener) Open(ctx context.Context) (_ gpu.Device, err error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	d := &device{
		copiers: make(resources[cuapi.Stream], copyStreams),
		lock:    make(resources[struct{}], 1),
		kernels: map[gpu.Pipeline]*kernel{},
		buffers: map[gpu.Memory]buffer{},
	}
	d.sequences = sequences{byHandle: map[gpu.Pipeline]*sequence{}, kernels: map[gpu.Module]*sharedKernel{}}
	d.lock <- struct{}{}
	if d.card, err = o.find(); err != nil {
		return nil, err
	}
	if err := refuseMPS(d.card); err != nil {
		return nil, err
	}
	if d.driverVersion, err = driver.Version(); err != nil {
		return nil, driverError("cuDriverGetVersion", err)
	}
	if d.profile, err = readProfile(d.card, d.driverVersion); err != nil {
		return nil, err
	}
	if d.primary, err = driver.RetainPrimaryContext(d.card); err != nil {
		return nil, driverError("cuDevicePrimaryCtxRetain", err)
	}
	if err := d.enter(d.setUp); err != nil {
		_ = d.Close()
		return nil, err
	}
	return d, nil
}

func (d *device) setUp() error {
	for _, step := range []func() error{d.makeStreams, d.stack.readLimit, d.records.allocate, d.resetRecords} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (d *device) makeStreams() (err error) {
	var all [3 + copyStreams]cuapi.Stream
	for i := range all {
		if all[i], err = driver.CreateStream(cuapi.NonBlocking); err != nil {
			return driverError("cuStreamCreate", err)
		}
	}
	d.compute = all[0]
	d.uploads = all[1]
	d.downloads = all[2]
	for _, s := range all[3:] {
		d.copiers <- s
	}
	return nil
}

// exclusively runs work with the device's lock held and its context current.
func (d *device) exclusively(ctx context.Context, work func() error) error {
	return d.lock.borrow(ctx, func(struct{}) error { return d.enter(work) })
}

// Profile measures the free memory anew, since other processes come and go.
func (d *device) Profile() devices.Profile {
	profile := d.profile
	// If this fails, the figure stays unknown. If the device is lost, the next call reports that.
	_ = d.enter(func() (err error) {
		profile.FreeBytes, err = driver.FreeMemory()
		return driverError("cuMemGetInfo", err)
	})
	return profile
}

var errClosed = lostError("the device is closed")

// Close releases the context. That frees all memory and modules, since the last release resets it.
func (d *device) Close() error {
	return d.lock.borrow(context.Background(), func(struct{}) error {
		d.copying.Lock()
		defer d.copying.Unlock()
		d.compiling.Lock()
		defer d.compiling.Unlock()
		if d.failure.Swap(errClosed) != errClosed {
			_ = driver.ReleasePrimaryContext(d.card) // If the context is dead, the process's exit frees it.
		}
		return nil
	})
}

func unknownHandle(what string, handle uint64) error {
	return &gpu.Error{
		Message: fmt.Sprintf("the device has no %s with the handle %d", what, handle),
		Fix:     "use a handle only on the device that gave it, and only until it is released",
	}
}
