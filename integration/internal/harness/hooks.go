package harness

import (
	"context"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
)

// HookedCPU opens CPU devices that call Hook with the name of each method that is called. Hook runs first,
// except in Close, and an error from it fails the call. OpenDevices counts the open devices, and InUse the
// pipelines and allocations.
type HookedCPU struct {
	gpu.Opener
	Hook               func(ctx context.Context, call string) error
	OpenDevices, InUse atomic.Int64
}

// NewHookedCPU returns a [HookedCPU] with the default options.
func NewHookedCPU(hook func(ctx context.Context, call string) error) *HookedCPU {
	return &HookedCPU{Opener: cpu.New(cpu.Options{}), Hook: hook}
}

type hookedCPUDevice struct {
	gpu.Device
	*HookedCPU
	closed *atomic.Bool
}

func (d hookedCPUDevice) do(ctx context.Context, name string, change int64, call func() error) error {
	_, err := callHooked(ctx, d.HookedCPU, name, &d.InUse, change, func() (bool, error) { return true, call() })
	return err
}

func (d hookedCPUDevice) Load(ctx context.Context, m gpu.Module) (gpu.Pipeline, error) {
	return callHooked(ctx, d.HookedCPU, "Load", &d.InUse, 1, func() (gpu.Pipeline, error) { return d.Device.Load(ctx, m) })
}

func (d hookedCPUDevice) Alloc(ctx context.Context, size int64) (gpu.Memory, error) {
	return callHooked(ctx, d.HookedCPU, "Alloc", &d.InUse, 1, func() (gpu.Memory, error) { return d.Device.Alloc(ctx, size) })
}

func (d hookedCPUDevice) Launch(ctx context.Context, l gpu.Launch) (gpu.Result, error) {
	return callHooked(ctx, d.HookedCPU, "Launch", &d.InUse, 0, func() (gpu.Result, error) { return d.Device.Launch(ctx, l) })
}

func (d hookedCPUDevice) Unload(ctx context.Context, p gpu.Pipeline) error {
	return d.do(ctx, "Unload", -1, func() error { return d.Device.Unload(ctx, p) })
}

func (d hookedCPUDevice) Free(ctx context.Context, m gpu.Memory) error {
	return d.do(ctx, "Free", -1, func() error { return d.Device.Free(ctx, m) })
}

func (d hookedCPUDevice) Write(ctx context.Context, m gpu.Memory, offset int64, src []byte) error {
	return d.do(ctx, "Write", 0, func() error { return d.Device.Write(ctx, m, offset, src) })
}

func (d hookedCPUDevice) Read(ctx context.Context, m gpu.Memory, offset int64, dst []byte) error {
	return d.do(ctx, "Read", 0, func() error { return d.Device.Read(ctx, m, offset, dst) })
}

func (d hookedCPUDevice) Close() error {
	if !d.closed.Swap(true) {
		d.OpenDevices.Add(-1)
	}
	if err := d.Device.Close(); err != nil {
		return err
	}
	return d.Hook(context.Background(), "Close")
}

// callHooked calls the hook, and then call unless the hook failed. If both succeed, it adds change to count.
func callHooked[T any](ctx context.Context, o *HookedCPU, name string, count *atomic.Int64, change int64, call func() (T, error)) (result T, err error) {
	if err = o.Hook(ctx, name); err == nil {
		result, err = call()
	}
	if err == nil {
		count.Add(change)
	}
	return result, err
}

// Open implements [gpu.Opener].
func (o *HookedCPU) Open(ctx context.Context) (gpu.Device, error) {
	return callHooked(ctx, o, "Open", &o.OpenDevices, 1, func() (gpu.Device, error) {
		inner, err := o.Opener.Open(ctx)
		return hookedCPUDevice{inner, o, new(atomic.Bool)}, err
	})
}
