// Package extend gives every device the features that only some have natively: views of
// buffers, pointers in struct arguments, sequences, and a limit on memory.
package extend

import (
	"context"
	"slices"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/native"
)

// Device returns d as a [gpu.Batcher] that honours the Offset, Size and Field of a [gpu.Arg],
// and that loads, launches and unloads a [gpu.Sequence]. The runtime calls it on every
// device that it opens.
//
// Package native marks the devices that support these features themselves. Any other device, such as a
// user's, never sees them. It gets a sequence as one launch for each step. For a launch with an Offset or a
// Field, it gets a copy of the PTX that takes them as extra parameters. Size is always 0.
func Device(d gpu.Device) gpu.Batcher {
	inner, isBatcher := d.(gpu.Batcher)
	takesViews := native.TakesViews(d)
	switch {
	case native.TakesSequences(d) && isBatcher:
		return inner
	case native.TakesSequences(d):
		return extendedPool{Batcher: gpu.Batching(d)}
	}
	if native.MeterOf(d) == nil {
		d = newAllocationMeter(d)
	}
	if !takesViews {
		d = newViewRewriter(d)
	}
	runner := newStepRunner(d)
	if !isBatcher {
		return extendedPool{Batcher: gpu.Batching(runner)}
	}
	return &extendedBatcher{stepRunner: runner, inner: inner, takesViews: takesViews}
}

// extendedPool is what [Device] returns for a device that has no Submit of its own.
type extendedPool struct {
	gpu.Batcher
	native.Sequences
}

func (p extendedPool) Unwrap() gpu.Device { return p.Batcher }

// extendedBatcher is what [Device] returns for a device that has its own Submit. It passes on the commands
// that the device understands, and runs the others as plain calls.
type extendedBatcher struct {
	*stepRunner
	native.Sequences
	inner      gpu.Batcher
	takesViews bool
}

func (e *extendedBatcher) Submit(ctx context.Context, commands []*gpu.Command) error {
	for len(commands) > 0 {
		count := slices.IndexFunc(commands, e.needsPlainCalls)
		if count < 0 {
			return e.forward(ctx, commands)
		}
		part := commands[:max(count, 1)]
		var err error
		if count == 0 {
			err = gpu.SubmitInOrder(ctx, e.stepRunner, part)
		} else {
			err = e.forward(ctx, part)
		}
		if err != nil || slices.ContainsFunc(part, EndsBatch) {
			return err
		}
		commands = commands[len(part):]
	}
	return nil
}

func (e *extendedBatcher) needsPlainCalls(c *gpu.Command) bool {
	if c.Op != gpu.OpLaunch {
		return false
	}
	isSequence := e.find(c.Launch.Pipeline) != nil
	return isSequence || (!e.takesViews && needsRewrite(c.Launch.Args))
}

func (e *extendedBatcher) forward(ctx context.Context, commands []*gpu.Command) error {
	if !e.takesViews {
		for _, c := range commands {
			clearSizes(c.Launch.Args)
		}
	}
	return e.inner.Submit(ctx, commands)
}

// EndsBatch reports whether c did not finish or has trapped, so that no later command of its batch may
// start.
func EndsBatch(c *gpu.Command) bool { return c.Stage != gpu.Done || c.Trapped() }

// worse returns the first error that is not nil, unless only the second spoils the device.
func worse(first, second error) error {
	if first == nil || (!gpu.Spoils(first) && gpu.Spoils(second)) {
		return second
	}
	return first
}
