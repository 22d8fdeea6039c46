package chaos

import (
	"context"
	"slices"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/extend"
)

// Submit implements [gpu.Batcher]. Commands that no fault hits are passed on as one batch, and
// counted as the plain calls that they stand for. A command that a fault will hit is run as
// those plain calls, so that the fault can hit the right one.
func (d *device) Submit(ctx context.Context, commands []*gpu.Command) (err error) {
	injector := d.opener.injector
	for len(commands) > 0 {
		unaffected := commands[:d.countUnaffected(commands)]
		count, serial := injector.reserve(unaffected)
		batch := commands[:max(count, 1)]
		if count == 0 {
			err = gpu.SubmitInOrder(ctx, d, batch)
		} else {
			err = d.inner.Submit(ctx, batch)
			injector.refund(batch, serial)
		}
		if err != nil || slices.ContainsFunc(batch, extend.EndsBatch) {
			return err
		}
		commands = commands[len(batch):]
	}
	return nil
}

// countUnaffected returns how many leading commands are unaffected by earlier faults. An earlier fault
// affects a command if it has lost the device, hit the worker, or made the command's pipeline stale.
func (d *device) countUnaffected(commands []*gpu.Command) int {
	for i, c := range commands {
		if d.lost.Load() || d.workerHit.Load() || (c.Op == gpu.OpLaunch && d.isStale(c.Launch.Pipeline)) {
			return i
		}
	}
	return len(commands)
}

// callsIn counts the plain device calls that a command stands for, taking only those in set.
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

// reserve counts the calls of the leading commands in advance, and stops before the first command that a
// fault will hit. It returns how many commands it counted, and the serial number of the newest fault.
func (in *Injector) reserve(commands []*gpu.Command) (count, serial int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, c := range commands {
		if slices.ContainsFunc(in.faults, func(f scheduled) bool { return callsIn(c, f.calls()) >= f.callsLeft }) {
			break
		}
		in.count(c, 1, in.added)
		count++
	}
	return count, in.added
}

// refund undoes reserve for the commands of a batch that never ran.
func (in *Injector) refund(commands []*gpu.Command, serial int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, c := range commands {
		if c.Stage < gpu.Running {
			in.count(c, -1, serial)
		}
	}
}

// count adds a command's calls, multiplied by times, to the statistics and to the countdown of each fault
// up to serial. A times of -1 undoes an earlier count.
func (in *Injector) count(c *gpu.Command, times, serial int) {
	in.calls += times * callsIn(c, AnyCall)
	in.launches += times * callsIn(c, Launch)
	for i := range in.faults {
		if f := &in.faults[i]; f.serial <= serial {
			f.callsLeft -= times * callsIn(c, f.calls())
		}
	}
}
