package client

import (
	"context"
	"time"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/bytepool"
)

const (
	// argumentBytes is the part of a message's body that a batch's arguments may fill,
	// and bytesPerArg what each takes there at most beside its value.
	argumentBytes, bytesPerArg = wire.MaxBodyBytes / 2, 64
	// injectedSilence is how long an injected freeze goes unnoticed.
	injectedSilence = 100 * time.Millisecond
)

// device is a device on a node. A batch of small commands is one round trip. A large
// command is made of plain calls, which move its bytes in chunks.
type device struct {
	// Batcher runs the large commands, and gives back their memory when a call needs it.
	gpu.Batcher
	session *session
}

// Open begins a session on one of the node's devices.
func (l *Link) Open(ctx context.Context, name string) (gpu.Device, error) {
	s, err := l.openSession(ctx, name)
	if err != nil {
		return nil, err
	}
	return &device{gpu.Batching(&plain{session: s, loading: make(chan struct{}, 1)}), s}, nil
}

func (d *device) AwaitLoss(ctx context.Context) error { return d.session.AwaitLoss(ctx) }

// Kill is for package chaos. It cuts the session, and the node closes its device.
func (d *device) Kill() { d.session.fail(d.session.link.lost("had its session cut (injected)", "")) }

// Freeze is for package chaos. The node does what it is sent, and no answer arrives.
func (d *device) Freeze() {
	d.session.deaf.Store(true)
	time.AfterFunc(injectedSilence, func() { d.session.fail(d.session.link.lost("fell silent (injected)", "")) })
}

func (d *device) Submit(ctx context.Context, commands []*gpu.Command) error {
	for len(commands) > 0 {
		count, inputBytes := fit(commands)
		if first := commands[0]; count == 0 {
			if err := d.Batcher.Submit(ctx, commands[:1]); err != nil || first.Err != nil || first.Trapped() {
				return err
			}
			commands = commands[1:]
			continue
		}
		if complete, err := d.exchange(ctx, commands[:count], inputBytes); err != nil || !complete {
			return err
		}
		commands = commands[count:]
	}
	return nil
}

// fit counts the first commands that make one batch, and the bytes of their inputs.
func fit(commands []*gpu.Command) (count, inputBytes int) {
	var span int64
	var described int
	for i, c := range commands {
		inputs := 0
		if span += int64(len(c.Data)); c.Op == gpu.OpWrite {
			inputs = len(c.Data)
		}
		for _, t := range c.Temporaries {
			span, inputs, described = span+min(t.Size, wire.MaxSpan+1), inputs+len(t.In), described+bytesPerArg
		}
		for _, arg := range c.Launch.Args {
			described += bytesPerArg + len(arg.Value)
		}
		if i == wire.MaxCommands || span > wire.MaxSpan || described > argumentBytes {
			return i, inputBytes
		}
		inputBytes += inputs
	}
	return len(commands), inputBytes
}

// exchange makes one round trip, and reports whether every command succeeded.
func (d *device) exchange(ctx context.Context, commands []*gpu.Command, inputBytes int) (complete bool, err error) {
	payload := bytepool.Get(inputBytes)
	wanted := pack(commands, payload)
	if wanted == 0 {
		commands[0].Err = context.Canceled
		return false, nil
	}
	_, inputBytes = fit(commands[:wanted])
	e, err := d.session.send(ctx, commands[:wanted], payload[:inputBytes])
	if bytepool.Put(payload); err == nil {
		err = e.finish(ctx)
	}
	if err == nil {
		return e.left == 0 && !e.trapped && wanted == len(commands), e.unowned
	}
	// A refusal is the first command's. So is the end of the session, which takes
	// with it whatever the others did.
	for _, c := range e.commands {
		if c != nil {
			c.Err = err
			return false, nil
		}
	}
	return false, err
}

// pack copies the inputs of the first commands that are still wanted, and counts them.
func pack(commands []*gpu.Command, payload []byte) int {
	for i, c := range commands {
		if !c.Borrow() {
			return i
		}
		if c.Op == gpu.OpWrite {
			payload = payload[copy(payload, c.Data):]
		}
		for _, t := range c.Temporaries {
			payload = payload[copy(payload, t.In):]
		}
		c.Return()
	}
	return len(commands)
}
