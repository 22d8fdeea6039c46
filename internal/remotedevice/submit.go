package remotedevice

import (
	"context"
	"errors"

	"github.com/vyre-runtime/vyre/gpu"
)

// Submit makes one round trip for as many commands as fit a batch.
func (d *Device) Submit(ctx context.Context, commands []*gpu.Command) error {
	for len(commands) > 0 {
		count := d.plain.limits.countFitting(commands)
		var succeeded bool
		var err error
		if count == 0 {
			count = 1
			succeeded, err = d.submitLarge(ctx, commands[:1])
		} else {
			succeeded, err = d.submitBatch(ctx, commands[:count])
		}
		if err != nil || !succeeded {
			return err
		}
		commands = commands[count:]
	}
	return nil
}

// countFitting returns how many of the first commands fit in one batch.
func (l *Limits) countFitting(commands []*gpu.Command) int {
	var data, args int
	for i, c := range commands {
		span := Span(c)
		data += span
		args += argBytes(c)
		if i == MaxCommands || span > l.CommandBytes || data > l.BatchBytes || args > l.ArgBytes {
			return i
		}
	}
	return len(commands)
}

// submitLarge runs one command as plain calls. Its data moves in chunks, so that the two sides copy at the
// same time.
func (d *Device) submitLarge(ctx context.Context, one []*gpu.Command) (succeeded bool, err error) {
	d.usedBulk = true
	err = d.bulk.Submit(ctx, one)
	return one[0].Err == nil && !one[0].Trapped(), err
}

func (d *Device) submitBatch(ctx context.Context, commands []*gpu.Command) (allSucceeded bool, err error) {
	e := &d.exchange
	e.begin(commands)
	defer clear(e.unfinished)
	if err := d.plain.transport.Exchange(ctx, e); err != nil {
		// The other side may not have read the batch.
		e.batch.resetHistory = true
		return false, e.failOldest(err)
	}
	e.batch.resetHistory = false
	err = e.batchErr
	for i, c := range e.unfinished {
		if c == nil || c.Err == nil {
			continue
		}
		c.Err = withCause(ctx, c.Err)
		if err == nil && d.usedBulk && wasRefusedForMemory(c) {
			// The memory that the launch lacked may be idle in the bulk pool. Running the command through
			// the pool frees that memory and retries.
			_, err = d.submitLarge(ctx, commands[i:i+1])
		}
	}
	return e.done == len(commands) && !e.trapped, err
}

// wasRefusedForMemory reports whether a launch failed for lack of memory without changing anything.
func wasRefusedForMemory(c *gpu.Command) bool {
	return c.Op == gpu.OpLaunch && c.Stage < gpu.Reading && gpu.Classify(c.Err) == gpu.OutOfMemory &&
		!gpu.Spoils(c.Err) && !errors.Is(c.Err, gpu.ErrPartlyRun)
}
