package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/gpu"
)

// stopPatience is how long a node gets to stop a cancelled batch, before its
// session is ended instead. A runtime waits five seconds.
const stopPatience = 4 * time.Second

// exchange is a batch on its way to a node and back.
type exchange struct {
	*call
	session *session
	// commands has nil for each that is done, and so no longer ours to touch.
	commands []*gpu.Command
	left     int
	trapped  bool
	// unowned is the node's error that belongs to no command.
	unowned error
	outputs [][]byte
}

// send starts a batch, whose inputs are the payload.
func (s *session) send(ctx context.Context, commands []*gpu.Command, payload []byte) (_ *exchange, err error) {
	e := &exchange{session: s, commands: append([]*gpu.Command(nil), commands...), left: len(commands)}
	batch := &wire.Batch{Commands: make([]*wire.Command, len(commands))}
	for i, c := range commands {
		batch.Commands[i] = describe(c)
	}
	e.call, err = s.start(ctx, &wire.Envelope{Body: &wire.Envelope_Batch{Batch: batch}}, payload, e.hearNews)
	return e, err
}

func describe(c *gpu.Command) *wire.Command {
	sent := &wire.Command{Stream: c.Stream, Timed: c.Timed}
	if c.Op != gpu.OpLaunch {
		copying := &wire.Copy{Memory: uint64(c.Memory), Offset: c.Offset, Bytes: int64(len(c.Data))}
		if c.Op == gpu.OpWrite {
			sent.Op = &wire.Command_Write{Write: copying}
		} else {
			sent.Op = &wire.Command_Read{Read: copying}
		}
		return sent
	}
	l := &c.Launch
	launch := &wire.Launch{
		Pipeline: uint64(l.Pipeline), Grid: wire.FromAxes(l.Grid), Block: wire.FromAxes(l.Block), SharedBytes: int64(l.SharedBytes),
		Cooperative: l.Cooperative, Purpose: uint32(l.Purpose), Args: make([]*wire.Arg, len(l.Args)),
	}
	args := make([]wire.Arg, len(l.Args))
	for i, arg := range l.Args {
		args[i].Memory, args[i].Value, args[i].ReadOnly, launch.Args[i] = uint64(arg.Memory), arg.Value, arg.ReadOnly, &args[i]
	}
	for _, t := range c.Temporaries {
		args[t.Arg].Reset() // An earlier attempt may have left its handle there.
		launch.Temporaries = append(launch.Temporaries, &wire.Temporary{
			Arg: int32(t.Arg), Size: t.Size, InBytes: int64(len(t.In)), OutBytes: int64(len(t.Out)), Status: t.Status,
		})
	}
	sent.Op = &wire.Command_Launch{Launch: launch}
	return sent
}

// hearNews runs on the session's reader, which hands back each command that is done.
func (e *exchange) hearNews(reply *wire.Envelope) bool {
	news, payload := reply.GetNews(), reply.Payload
	for _, p := range news.GetCommands() {
		if p.Index < 0 || int(p.Index) >= len(e.commands) || e.commands[p.Index] == nil || p.Stage > uint32(gpu.Done) {
			return false
		}
		c, stage := e.commands[p.Index], gpu.Stage(p.Stage)
		if stage != gpu.Done {
			c.Err = p.Error.Err()
			c.Advance(stage)
			continue
		}
		e.outputs = wire.Outputs(e.outputs[:0], c)
		for _, out := range e.outputs {
			if len(payload) < len(out) {
				return false
			}
			payload = payload[copy(out, payload):]
		}
		c.KernelTime, c.CopyTime = time.Duration(p.KernelNs), time.Duration(p.CopyNs)
		e.commands[p.Index], e.left, e.trapped = nil, e.left-1, e.trapped || c.Trapped()
		c.Advance(gpu.Done)
	}
	e.unowned = news.GetError().Err()
	return news != nil
}

// finish waits for the batch's end, which the end of ctx hastens. It returns a
// refusal, or the error that ended the session.
func (e *exchange) finish(ctx context.Context) error {
	s := e.session
	ended, err := s.await(ctx, e.call)
	if ended {
		return err
	}
	s.cancel(e.call)
	heard := s.link.heard.Load()
	patience := time.AfterFunc(stopPatience, func() {
		if s.link.heard.Load() == heard {
			s.fail(s.link.lost("does not answer", ""))
		}
		s.fail(interrupted(ctx, true))
	})
	defer patience.Stop()
	_, err = s.await(context.Background(), e.call)
	for _, c := range e.commands {
		if c != nil && errors.Is(c.Err, context.Canceled) {
			c.Err = interrupted(ctx, wire.Spoils(c.Err))
		}
	}
	return err
}

// outcome is the error of a batch of one.
func (e *exchange) outcome(err error) error {
	if c := e.commands[0]; c != nil {
		return cmp.Or(c.Err, err, e.unowned, error(e.session.link.broken(errProtocol)))
	}
	return nil // A loss shows in the next call.
}
