package gpu

import (
	"context"
	"time"
)

// SubmitInOrder implements [Batcher.Submit] with a device's plain calls, one command
// after another. It pools no memory between them.
func SubmitInOrder(ctx context.Context, d Device, commands []*Command) error {
	return (&pool{Device: d}).Submit(ctx, commands)
}

func (p *pool) Submit(ctx context.Context, commands []*Command) (err error) {
	for _, c := range commands {
		start := time.Now()
		c.Advance(Preparing)
		c.Err = p.perform(ctx, c)
		c.CopyTime = max(0, time.Since(start)-c.KernelTime)
		succeeded := c.Err == nil && !c.Trapped()
		err = worse(err, p.release(ctx, c))
		if c.Err == nil {
			c.Advance(Done)
		}
		if !succeeded || Spoils(err) {
			break
		}
	}
	return err
}

// perform runs one command. It leaves the blocks of the command's temporaries in p.held.
func (p *pool) perform(ctx context.Context, c *Command) error {
	p.held = p.held[:0]
	switch {
	case c.Op == OpLaunch:
		return p.launch(ctx, c)
	case len(c.Data) == 0:
		return nil
	case c.Op == OpRead:
		return p.Read(ctx, c.Memory, c.Offset, c.Data)
	case !c.Borrow():
		return context.Canceled
	}
	defer c.Return()
	c.Advance(Running)
	return p.Write(ctx, c.Memory, c.Offset, c.Data)
}

func (p *pool) launch(ctx context.Context, c *Command) error {
	if err := p.fill(ctx, c); err != nil {
		return err
	}
	Prepare(ctx, p.Device, c.Launch)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	c.Advance(Running)
	result, err := p.Launch(ctx, c.Launch)
	if err != nil {
		return err
	}
	c.KernelTime = result.Elapsed
	if len(c.Temporaries) > 0 {
		c.Advance(Reading)
	}
	// The temporaries are read from last to first. The status is the last, and if it shows
	// a trap, the others need not be read.
	for i := len(c.Temporaries) - 1; i >= 0; i-- {
		t := &c.Temporaries[i]
		if len(t.Out) == 0 {
			// A status with no Out belongs to a kernel that cannot trap, so it stays zero.
			p.held[i].zeroed = t.Status
			continue
		}
		if err := p.Read(ctx, p.held[i].memory, 0, t.Out); err != nil || t.trapped() {
			return err
		}
		p.held[i].zeroed = t.Status && int64(len(t.Out)) == t.Size && allZero(t.Out)
	}
	return nil
}

// fill allocates and fills a launch's temporaries, and points its arguments at them.
func (p *pool) fill(ctx context.Context, c *Command) error {
	// Nothing is allocated for a command that is no longer wanted.
	if !c.Borrow() {
		return context.Canceled
	}
	c.Return()
	for i := range c.Temporaries {
		t := &c.Temporaries[i]
		b, err := p.take(ctx, t)
		if err != nil {
			return err
		}
		p.held = append(p.held, block{memory: b.memory, size: b.size})
		arg := &c.Launch.Args[t.Arg]
		*arg = Arg{Memory: b.memory, Temporary: true, Offset: arg.Offset, Size: arg.Size, Field: arg.Field}
		if len(t.In) > 0 {
			if err := p.writeBorrowed(ctx, c, b.memory, t.In); err != nil {
				return err
			}
		}
		if !b.zeroed {
			if err := p.writeZeros(ctx, b.memory, int64(len(t.In)), t.Size); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeZeros zeroes the bytes of m from start to end.
func (p *pool) writeZeros(ctx context.Context, m Memory, start, end int64) error {
	const chunk = int64(len(zeros))
	for at := start; at < end; at += chunk {
		if err := p.Write(ctx, m, at, zeros[:min(chunk, end-at)]); err != nil {
			return err
		}
	}
	return nil
}

// writeBorrowed copies a command's input to the device, unless the command is no longer wanted.
func (p *pool) writeBorrowed(ctx context.Context, c *Command, m Memory, data []byte) error {
	if !c.Borrow() {
		return context.Canceled
	}
	defer c.Return()
	return p.Write(ctx, m, 0, data)
}

var zeros [256 << 10]byte

func allZero(b []byte) bool { return len(b) <= len(zeros) && string(b) == string(zeros[:len(b)]) }
