package client

import (
	"context"
	"time"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
	"github.com/vyre-runtime/vyre/internal/remotedevice/codec"
)

// cancelTimeout is how long a node gets to stop a cancelled batch. After that the client ends the session.
// It is below the five seconds that a runtime waits for a cancelled device.
const cancelTimeout = 4 * time.Second

// batchMemory holds the buffers that each batch of a session reuses.
type batchMemory struct {
	commands, inputs []byte
	report           remotedevice.Report
	codec            codec.Codec
}

// Exchange implements [remotedevice.Transport].
func (s *session) Exchange(ctx context.Context, e *remotedevice.Exchange) (err error) {
	b := &s.batch
	b.inputs = b.inputs[:0]
	b.commands, err = e.Pack(b.commands[:0], func(_ int, c *gpu.Command) {
		for in := range remotedevice.Parts(c) {
			b.inputs = append(b.inputs, in...)
		}
	})
	if err != nil {
		return err
	}
	request := &wire.Envelope{Body: &wire.Envelope_Batch{Batch: b.commands}}
	c, err := s.start(ctx, request, b.inputs, func(reply *wire.Envelope) bool { return b.applyReport(e, reply) })
	if err != nil {
		return err
	}
	return s.awaitOrCancel(ctx, c)
}

// applyReport decodes a report and copies out the results of the commands that are done.
// It runs on the session's reader goroutine, and returns false if the report is malformed.
func (b *batchMemory) applyReport(e *remotedevice.Exchange, reply *wire.Envelope) bool {
	if b.codec.Decode(reply.GetReport().GetEncoded(), b.report.Code) != nil || b.report.Final != reply.GetReport().GetFinal() {
		return false
	}
	outputs := reply.Payload
	fetch := func(_ int, c *gpu.Command) bool {
		for _, out := range remotedevice.Parts(c) {
			if len(outputs) < len(out) {
				return false
			}
			copied := copy(out, outputs)
			outputs = outputs[copied:]
		}
		return true
	}
	return e.Apply(&b.report, fetch) == nil
}

// awaitOrCancel waits for the last reply to a call. If ctx ends, it cancels the call and keeps
// waiting, for at most cancelTimeout. It returns the node's refusal, or the error that ended the session.
func (s *session) awaitOrCancel(ctx context.Context, c *call) error {
	ended, err := s.await(ctx, c)
	if ended {
		return err
	}
	s.cancel(c)
	reads := s.link.socketReads.Load()
	timeout := time.AfterFunc(cancelTimeout, func() {
		if s.link.socketReads.Load() == reads {
			s.fail(s.link.lostError("does not answer", ""))
		}
		s.fail(remotedevice.Aborted(ctx)) // This has no effect if the session has just failed.
	})
	defer timeout.Stop()
	_, err = s.await(context.Background(), c)
	return err
}
