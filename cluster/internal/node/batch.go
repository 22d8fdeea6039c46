package node

import (
	"time"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/bytepool"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
	"github.com/vyre-runtime/vyre/internal/remotedevice/codec"
)

// reportInterval is the longest that a command's progress goes unreported.
const reportInterval = 2 * time.Millisecond

var errNotUnderstood = diag.New("the node does not understand this request, or it exceeds a limit", updateFix)

// batchMemory is the state and the buffers of the running batch.
type batchMemory struct {
	request *request
	table   remotedevice.Table
	// inputs is the unread part of the request's payload. outputBudget is how many more
	// bytes of output the batch may ask for.
	inputs       []byte
	outputBudget int
	outputs      [][]byte
	// These are reused by each report.
	codec   codec.Codec
	encoded []byte
	payload [][]byte
}

func (x *executor) runBatch(r *request) {
	b := &x.batch
	b.request = r
	b.inputs = r.Payload
	b.outputBudget = wire.MaxSpan
	defer b.release()
	commands, err := x.server.ReadBatch(r.GetBatch(), b.allocatePart)
	if err != nil {
		x.send(r, refused(r.Id, errNotUnderstood))
		return
	}
	for i := range commands {
		b.table[i].Reset()
	}
	_ = x.server.RunBatch(r.ctx) // If the stream is broken, its reader ends the session.
}

// allocatePart is a [remotedevice.PartAllocator]. Inputs point into the request's payload.
func (b *batchMemory) allocatePart(inBytes, outBytes int) (in, out []byte, ok bool) {
	if inBytes > len(b.inputs) || outBytes > b.outputBudget {
		return nil, nil, false
	}
	in, b.inputs = b.inputs[:inBytes:inBytes], b.inputs[inBytes:]
	if outBytes > 0 {
		out = bytepool.Get(outBytes)
		clear(out) // The pooled memory may hold another client's bytes, and a trap leaves it unwritten.
		b.outputs = append(b.outputs, out)
		b.outputBudget -= outBytes
	}
	return in, out, true
}

func (b *batchMemory) release() {
	for _, out := range b.outputs {
		bytepool.Put(out)
	}
	clear(b.outputs)
	b.outputs = b.outputs[:0]
	b.request = nil
	b.inputs = nil
}

// sendReport sends a report, with the outputs of the commands that it says are done.
func (x *executor) sendReport(report *remotedevice.Report, commands []*gpu.Command) (err error) {
	b := &x.batch
	if b.encoded, err = b.codec.Append(b.encoded[:0], report.Code); err != nil {
		return err
	}
	for _, p := range report.Commands {
		if p.Stage != gpu.Done {
			continue
		}
		for _, out := range remotedevice.Parts(commands[p.Index]) {
			b.payload = append(b.payload, out)
		}
	}
	var answered *request
	if report.Final {
		answered = b.request
	}
	message := &wire.Report{Encoded: b.encoded, Final: report.Final}
	x.send(answered, &wire.Envelope{Id: b.request.Id, Body: &wire.Envelope_Report{Report: message}}, b.payload...)
	clear(b.payload)
	b.payload = b.payload[:0]
	return nil
}
