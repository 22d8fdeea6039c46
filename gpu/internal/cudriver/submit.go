package cudriver

import (
	"context"
	"slices"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/extend"
)

// Submit implements [gpu.Batcher]. Each launch of a sequence is a batch of its own, and the
// commands between two of them are one batch.
func (d *device) Submit(ctx context.Context, commands []*gpu.Command) (batchErr error) {
	for len(commands) > 0 {
		count := slices.IndexFunc(commands, func(c *gpu.Command) bool { return d.sequenceOf(c) != nil })
		if count < 0 {
			return d.submitBatch(ctx, commands, nil)
		}
		part := commands[:max(count, 1)]
		if count == 0 {
			batchErr = d.submitRun(ctx, part)
		} else {
			batchErr = d.submitBatch(ctx, part, nil)
		}
		if batchErr != nil || slices.ContainsFunc(part, extend.EndsBatch) {
			return batchErr
		}
		commands = commands[len(part):]
	}
	return nil
}

func (d *device) sequenceOf(c *gpu.Command) *sequence {
	if c.Op != gpu.OpLaunch {
		return nil
	}
	return d.sequences.find(c.Launch.Pipeline)
}

// submitRun runs one command that launches a sequence.
func (d *device) submitRun(ctx context.Context, one []*gpu.Command) (batchErr error) {
	c := one[0]
	s := d.sequenceOf(c)
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
	}
	status := temporaryAt(c, len(c.Launch.Args)-1)
	switch {
	case s == nil || s.unloaded:
		c.Err = unknownHandle("pipeline", uint64(c.Launch.Pipeline))
	case status < 0 || !isRecord(&c.Temporaries[status]):
		c.Err = diag.New("the last argument of a sequence's launch is not its status", "pass a gpu.Temporary that is a Status")
	default:
		c.Advance(gpu.Preparing)
		c.Err = d.planArguments(ctx, s, c)
	}
	if c.Err != nil {
		return nil
	}
	return d.submitBatch(ctx, one, s)
}

// Prepare implements [gpu.Preparer].
func (d *device) Prepare(ctx context.Context, l gpu.Launch) {
	s := d.sequences.find(l.Pipeline)
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.unloaded {
		_ = d.planArguments(ctx, s, &gpu.Command{Launch: l}) // If this fails, the launch fails in the same way.
	}
}

func (d *device) Launch(ctx context.Context, l gpu.Launch) (gpu.Result, error) {
	c := &gpu.Command{Launch: l, Timed: true}
	if d.sequenceOf(c) != nil && len(l.Args) > 0 {
		status := gpu.Temporary{Arg: len(l.Args) - 1, Size: gpu.SequenceStatusBytes, Out: make([]byte, gpu.SequenceStatusBytes), Status: true}
		c.Temporaries = []gpu.Temporary{status}
	}
	err := d.Submit(ctx, []*gpu.Command{c})
	if c.Err != nil {
		return gpu.Result{}, c.Err
	}
	if err == nil && c.Trapped() {
		err = d.storeStatus(ctx, l.Args[len(l.Args)-1], c.Temporaries[0].Out)
	}
	return gpu.Result{Elapsed: c.KernelTime}, err
}

// storeStatus writes a sequence's trap to the device memory that the caller of Launch passed as the status.
func (d *device) storeStatus(ctx context.Context, to gpu.Arg, status []byte) error {
	return d.exclusively(context.WithoutCancel(ctx), func() (err error) {
		var address cuapi.Address
		if address, err = d.locate(to.Memory, to.Offset, len(status)); err != nil {
			return err
		}
		if err := driver.Upload(address, append(d.sequenceStaging.records[:0], status...), d.compute); err != nil {
			return driverError("cuMemcpyHtoDAsync", err)
		}
		return d.synchronize(d.compute)
	})
}
