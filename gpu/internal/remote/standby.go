package remote

import (
	"context"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/standby"
)

// OpenWithStandby returns a standby worker's device, if the runtime keeps one for this opener.
// Otherwise it calls open, which must return a device from [Open].
func OpenWithStandby(ctx context.Context, opener gpu.Opener, program *Program, open func(context.Context) (gpu.Device, error)) (gpu.Device, error) {
	program.holdFor(ctx)
	start := func(ctx context.Context) (*device, error) {
		opened, err := open(ctx)
		d, _ := opened.(*device)
		return d, err
	}
	d, err := standby.Open(ctx, opener, start, checkStandby)
	if err != nil {
		return nil, err
	}
	return d, nil
}

// checkStandby checks that a standby's device still works, before it is put to use.
func checkStandby(ctx context.Context, d *device) error {
	memory, err := d.Alloc(ctx, 1)
	if err != nil {
		return err
	}
	if err := d.Free(ctx, memory); err != nil {
		return err
	}
	// Measure the free memory again. When the standby started, the worker that it replaces still held
	// memory.
	return d.transport.refreshProfile(ctx)
}
