package node

import (
	"fmt"
	"math"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/bytepool"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// submit runs a batch up to its first invalid command, which is refused once it
// comes first. It returns the worst error.
func (l *lane) submit(r *request, batch *wire.Batch) error {
	u := unpacker{lane: l, inputs: r.Payload, room: wire.MaxSpan}
	commands, err := u.unpack(batch.Commands)
	defer func() {
		for _, b := range u.outputs {
			bytepool.Put(b)
		}
	}()
	if len(commands) == 0 {
		l.send(r, refused(r.Id, err))
		return nil
	}
	l.news.begin(l.session, r, commands)
	err = survive(func() error { return l.life.Submit(r.ctx, commands) })
	worst := err
	for _, c := range commands {
		if l.device.count(c); !wire.Spoils(worst) && c.Err != nil {
			worst = c.Err
		}
	}
	l.news.end(err)
	return worst
}

func (d *device) count(c *gpu.Command) {
	if c.Op != gpu.OpLaunch || (c.Err == nil && c.Stage != gpu.Done) {
		return
	}
	d.launches.Add(1)
	if d.kernelTime.Add(int64(c.KernelTime)); c.Err != nil || c.Trapped() {
		d.failed.Add(1)
	}
}

// unpacker checks the commands of a batch, and gives them their bytes.
type unpacker struct {
	lane   *lane
	inputs []byte
	// room is what is left of the batch's span.
	room    int64
	outputs [][]byte
}

func invalid(format string, args ...any) error {
	return diag.New("the node refuses a command: "+fmt.Sprintf(format, args...), updateFix)
}

func (u *unpacker) unpack(sent []*wire.Command) (commands []*gpu.Command, err error) {
	if len(sent) == 0 || len(sent) > wire.MaxCommands {
		return nil, invalid("a batch has %d commands, and may have from 1 to %d", len(sent), wire.MaxCommands)
	}
	for _, s := range sent {
		c := &gpu.Command{Stream: s.Stream, Timed: s.Timed}
		switch op := s.Op.(type) {
		case *wire.Command_Launch:
			err = u.launch(c, op.Launch)
		case *wire.Command_Write:
			c.Op, err = gpu.OpWrite, u.copy(c, op.Write, op.Write.Bytes, 0)
		case *wire.Command_Read:
			c.Op, err = gpu.OpRead, u.copy(c, op.Read, 0, op.Read.Bytes)
		default:
			err = invalid("it does not know the operation")
		}
		if err != nil {
			break
		}
		commands = append(commands, c)
	}
	return commands, err
}

// take gives the input and the output of something that spans size bytes.
func (u *unpacker) take(size, inBytes, outBytes int64) (in, out []byte, err error) {
	switch {
	case min(inBytes, outBytes) < 0 || max(inBytes, outBytes) > size || inBytes > int64(len(u.inputs)):
		return nil, nil, invalid("its lengths do not fit each other or the payload")
	case size > u.room:
		return nil, nil, invalid("the batch spans more than %d bytes", wire.MaxSpan)
	}
	in, u.inputs, u.room = u.inputs[:inBytes:inBytes], u.inputs[inBytes:], u.room-size
	if out = bytepool.Get(int(outBytes)); out != nil {
		clear(out) // It held another client's bytes, and a trap leaves it unwritten.
		u.outputs = append(u.outputs, out)
	}
	return in, out, nil
}

func (u *unpacker) copy(c *gpu.Command, sent *wire.Copy, inBytes, outBytes int64) error {
	c.Memory, c.Offset = gpu.Memory(sent.Memory), sent.Offset
	size, known := u.lane.memories[c.Memory]
	if !known {
		return unknown("allocation", sent.Memory)
	}
	if err := wire.CheckRange(sent.Offset, sent.Bytes, size); err != nil {
		return err
	}
	in, out, err := u.take(sent.Bytes, inBytes, outBytes)
	if c.Data = in; outBytes > 0 {
		c.Data = out
	}
	return err
}

func (u *unpacker) launch(c *gpu.Command, sent *wire.Launch) (err error) {
	grid, isGrid := sent.Grid.Array()
	block, isBlock := sent.Block.Array()
	if _, known := u.lane.costOf(gpu.Pipeline(sent.Pipeline)); !known {
		return unknown("pipeline", sent.Pipeline)
	}
	if !isGrid || !isBlock || sent.SharedBytes < 0 || sent.SharedBytes > math.MaxInt32 || sent.Purpose > uint32(gpu.Probe) {
		return invalid("its grid, block, shared memory or purpose is out of range")
	}
	c.Launch = gpu.Launch{
		Pipeline: gpu.Pipeline(sent.Pipeline), Grid: grid, Block: block, SharedBytes: int(sent.SharedBytes),
		Cooperative: sent.Cooperative, Purpose: gpu.Purpose(sent.Purpose), Args: make([]gpu.Arg, len(sent.Args)),
	}
	for i, arg := range sent.Args {
		c.Launch.Args[i] = gpu.Arg{Memory: gpu.Memory(arg.Memory), Value: arg.Value, ReadOnly: arg.ReadOnly}
		if _, known := u.lane.memories[gpu.Memory(arg.Memory)]; !known && arg.Memory != 0 {
			return unknown("allocation", arg.Memory)
		}
	}
	c.Temporaries = make([]gpu.Temporary, len(sent.Temporaries))
	for i, s := range sent.Temporaries {
		if s.Arg < 0 || int(s.Arg) >= len(sent.Args) || i >= len(sent.Args) {
			return invalid("a temporary has no argument")
		}
		t := &c.Temporaries[i]
		t.Arg, t.Size, t.Status = int(s.Arg), s.Size, s.Status
		if t.In, t.Out, err = u.take(s.Size, s.InBytes, s.OutBytes); err != nil {
			return err
		}
	}
	return nil
}
