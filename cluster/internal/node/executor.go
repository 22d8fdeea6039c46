package node

import (
	"context"
	"sync"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/bytepool"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
	"github.com/vyre-runtime/vyre/internal/remotedevice/codec"
)

// executor owns a session's open device, and performs the session's requests in order on one goroutine.
// Each load gets a goroutine of its own, so that a compile does not delay kernels.
type executor struct {
	*session
	account  *account
	instance gpu.Batcher
	checked  *checkedDevice
	server   *remotedevice.Server
	// background waits for the executor's other goroutines. Any of them may send the device's loss to losses.
	background sync.WaitGroup
	losses     chan error
	firstLoss  sync.Once

	// pieces is the part of a load request that has arrived so far.
	pieces []byte
	batch  batchMemory
}

func newExecutor(s *session, a *account) *executor {
	return &executor{session: s, account: a, losses: make(chan error, 1)}
}

// serve opens the device, and works until the stream ends or the device is lost.
func (x *executor) serve(openID uint64) {
	var err error
	if x.instance, err = x.node.open(x.ctx, x.device); err != nil {
		x.account.close()
		x.send(nil, refused(openID, err))
		return
	}
	x.account.setMeter(x.instance)
	x.checked = &checkedDevice{
		Batcher:   x.instance,
		account:   x.account,
		checkLoss: x.checkLoss,
		memories:  map[gpu.Memory]int64{},
		pipelines: map[gpu.Pipeline]usage{},
	}
	reporting := remotedevice.Reporting{Table: &x.batch.table, Interval: reportInterval, Send: x.sendReport}
	x.server = remotedevice.NewServer(x.checked, wire.Limits, reporting)
	defer x.server.Close()
	x.node.Log.Debug().Str("device", x.device.name).Str("client", x.client.label).Msg("a session began")
	x.send(nil, &wire.Envelope{Id: openID, Body: &wire.Envelope_Opened{Opened: &wire.Opened{
		Profile: wire.FromProfile(x.node.clientProfile(x.device)), Requests: int32(x.node.ClientRequests),
	}}})
	closed := make(chan struct{})
	// The device is closed as soon as the session ends, which also ends a call that ignores its context.
	context.AfterFunc(x.ctx, func() {
		defer close(closed)
		_ = catchPanic(x.instance.Close)
	})
	x.background.Go(x.awaitLoss)
	loss := x.run()
	x.cancel()
	<-closed
	x.background.Wait()
	x.account.close()
	if loss != nil {
		x.send(nil, refused(0, &gpu.Error{
			Class:   gpu.Lost,
			Spoiled: true,
			Message: "the device was lost on its node",
			Detail:  diag.WithoutFix(loss),
			Fix:     "see the node's log",
		}))
	}
}

// run performs requests. It returns the error that spoiled the device, or nil when the stream ends.
func (x *executor) run() error {
	for {
		var loss error
		select {
		case r := <-x.inbox:
			if x.ctx.Err() == nil {
				x.perform(r)
			}
			// Nothing more may run on a device that the request has spoiled.
			select {
			case loss = <-x.losses:
			default:
			}
		case loss = <-x.losses:
		case <-x.ctx.Done():
		}
		if x.ctx.Err() != nil {
			return nil
		}
		if loss != nil {
			return loss
		}
	}
}

// checkLoss records the loss and makes run return, if err is the first to spoil the device.
// It is called before the client is told of err, since the client may then end the session at once.
func (x *executor) checkLoss(err error) {
	if !gpu.Spoils(err) || x.ctx.Err() != nil {
		return
	}
	x.firstLoss.Do(func() {
		x.node.recordLoss(x.device, x.client, err)
		x.losses <- err
	})
}

// awaitLoss waits for the device to report its own loss, if it is a [gpu.LossWatcher] or wraps one.
func (x *executor) awaitLoss() {
	x.checkLoss(catchPanic(func() error {
		for device := gpu.Device(x.instance); ; {
			switch d := device.(type) {
			case gpu.LossWatcher:
				return d.AwaitLoss(x.ctx)
			case interface{ Unwrap() gpu.Device }:
				device = d.Unwrap()
			default:
				return nil
			}
		}
	}))
}

// perform answers a request.
func (x *executor) perform(r *request) {
	switch body := r.Body.(type) {
	case *wire.Envelope_Batch:
		x.runBatch(r)
	case *wire.Envelope_Piece:
		x.receivePiece(r, body.Piece)
	default:
		x.call(r)
	}
}

// call performs a request that is neither a batch nor a load.
func (x *executor) call(r *request) {
	var call remotedevice.Request
	err := new(codec.Codec).Decode(r.GetCall(), call.Code)
	isTooLarge := call.Op.HasData() && call.Size > wire.ChunkBytes
	hasWrongPayload := call.Op == remotedevice.Write && call.Size != int64(len(r.Payload))
	switch {
	case err != nil, call.Op == remotedevice.Load, isTooLarge, hasWrongPayload:
		x.send(r, refused(r.Id, errNotUnderstood))
		return
	case call.Op == remotedevice.Write:
		call.Data = r.Payload
	case call.Op == remotedevice.Read:
		call.Data = bytepool.Get(int(call.Size))
		defer bytepool.Put(call.Data)
	}
	x.answer(r, &call)
}

// answer makes a call, and sends its reply.
func (x *executor) answer(r *request, call *remotedevice.Request) {
	var reply remotedevice.Reply
	reply.Err = catchPanic(func() error {
		reply = x.server.Perform(r.ctx, call)
		return reply.Err
	})
	var data []byte
	if call.Op == remotedevice.Read && reply.Err == nil {
		data = call.Data
	}
	encoded, _ := new(codec.Codec).Append(nil, reply.Code) // A reply cannot exceed the codec's limits.
	x.checkLoss(reply.Err)
	x.send(r, &wire.Envelope{Id: r.Id, Body: &wire.Envelope_Reply{Reply: encoded}}, data)
}
