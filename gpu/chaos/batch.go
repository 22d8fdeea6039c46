package chaos

import (
	"context"
	"slices"

	"github.com/vyre-runtime/vyre/gpu"
)

// Submit passes on as one batch the commands that no fault falls on, and counts
// the calls that they stand for. One that has a fault coming is made of those calls.
func (d *device) Submit(ctx context.Context, commands []*gpu.Command) (err error) {
	injector := d.opener.injector
	for len(commands) > 0 {
		count, serial := injector.reserve(commands[:d.undoomed(commands)])
		batch := commands[:max(count, 1)]
		if count == 0 {
			err = gpu.SubmitInOrder(ctx, d, batch)
		} else {
			err = d.inner.Submit(ctx, batch)
			injector.refund(batch, serial)
		}
		if err != nil || slices.ContainsFunc(batch, func(c *gpu.Command) bool { return c.Stage != gpu.Done || c.Trapped() }) {
			return err
		}
		commands = commands[len(batch):]
	}
	return nil
}

// undoomed counts the first commands that no earlier fault will fail.
func (d *device) undoomed(commands []*gpu.Command) int {
	for i, c := range commands {
		if d.lost.Load() || d.struck.Load() || (c.Op == gpu.OpLaunch && d.isStale(c.Launch.Pipeline)) {
			return i
		}
	}
	return len(commands)
}

// callsIn counts the calls of a command that are in a set.
func callsIn(c *gpu.Command, set Calls) (count int) {
	add := func(call Calls, made bool) {
		if made && set&call != 0 {
			count++
		}
	}
	add(Write, c.Op == gpu.OpWrite && len(c.Data) > 0)
	add(Read, c.Op == gpu.OpRead && len(c.Data) > 0)
	add(callOf(c.Launch.Purpose), c.Op == gpu.OpLaunch)
	for _, t := range c.Temporaries {
		add(Alloc, true)
		add(Write, len(t.In) > 0)
		add(Read, len(t.Out) > 0)
		add(Free, true)
	}
	return count
}

// reserve counts the calls of the first commands, up to one that a fault falls on.
// It also returns the serial of the newest fault.
func (in *Injector) reserve(commands []*gpu.Command) (count, serial int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, c := range commands {
		if slices.ContainsFunc(in.faults, func(f scheduled) bool { return callsIn(c, f.calls()) >= f.left }) {
			break
		}
		in.count(c, 1, in.added)
		count++
	}
	return count, in.added
}

// refund takes back the count of the commands that were left out of a batch.
func (in *Injector) refund(commands []*gpu.Command, serial int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, c := range commands {
		if c.Stage < gpu.Running {
			in.count(c, -1, serial)
		}
	}
}

func (in *Injector) count(c *gpu.Command, times, serial int) {
	in.calls += times * callsIn(c, AnyCall)
	in.launches += times * callsIn(c, Launch)
	for i := range in.faults {
		if f := &in.faults[i]; f.serial <= serial {
			f.left -= times * callsIn(c, f.calls())
		}
	}
}
