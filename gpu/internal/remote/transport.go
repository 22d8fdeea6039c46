package remote

import (
	"context"
	"encoding/json"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu/internal/wire"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
)

// transport is the [remotedevice.Transport] to a worker.
type transport struct {
	conn    *conn
	profile devices.Profile
	images  *ImageCache
	slots   chan int // the free slots of the shared memory
	batches batchChannel
}

func (t *transport) Profile() devices.Profile { return t.profile }

// refreshProfile asks for the profile again. Nothing else may be using the device.
func (t *transport) refreshProfile(ctx context.Context) error {
	reply, _ := t.conn.roundTrip(ctx, wire.Request{Op: wire.Profile}, ignoreReply)
	if reply.Err == nil && json.Unmarshal(reply.Data, &t.profile) != nil {
		return lostError("the worker process broke the protocol")
	}
	return reply.Err
}

func (t *transport) Close() error { return t.conn.close() }

func (t *transport) AwaitLoss(ctx context.Context) error {
	select {
	case <-t.conn.broken:
		return t.conn.failure
	case <-ctx.Done():
		return remotedevice.Interrupted(ctx)
	}
}

func (t *transport) Call(ctx context.Context, call remotedevice.Request, release func(uint64)) remotedevice.Reply {
	request := wire.Request{Op: wire.Call, Call: call}
	var late func(wire.Reply)
	switch {
	case call.Op.HasData():
		return t.copy(ctx, request).Reply
	case call.Op.Releases():
		late = ignoreReply
	case call.Op.Creates():
		late = func(reply wire.Reply) {
			if reply.Err == nil {
				// This runs on the goroutine that reads replies, which must stay free to read the release's reply.
				go release(reply.Handle)
			}
		}
	}
	if call.Op == remotedevice.Load {
		request.Images = t.images.get(call.Module)
	}
	reply, _ := t.conn.roundTrip(ctx, request, late)
	t.images.put(call.Module, reply.Images)
	return reply.Reply
}

// copy moves the data of a write or a read through a slot.
func (t *transport) copy(ctx context.Context, request wire.Request) wire.Reply {
	select {
	case request.Slot = <-t.slots:
	case <-t.conn.broken:
		return wire.Failure(t.conn.failure)
	case <-ctx.Done():
		return wire.Failure(remotedevice.Interrupted(ctx))
	}
	slot, data := request.Slot, request.Call.Data

	if request.Call.Op == remotedevice.Write {
		defer func() { t.slots <- slot }()
		if err := t.conn.withSlot(slot, func(area []byte) { copy(area, data) }); err != nil {
			return wire.Failure(err)
		}
		// A write must not outlive its call, or it could overwrite a later write. So late is nil.
		reply, _ := t.conn.roundTrip(ctx, request, nil)
		return reply
	}

	reply, abandoned := t.conn.roundTrip(ctx, request, func(wire.Reply) { t.slots <- slot })
	if !abandoned {
		defer func() { t.slots <- slot }()
	}
	if reply.Err == nil {
		reply.Err = t.conn.withSlot(slot, func(area []byte) { copy(data, area) })
	}
	return reply
}

func (c *conn) withSlot(slot int, use func([]byte)) error {
	c.mapping.RLock()
	defer c.mapping.RUnlock()
	if c.process.shared == nil {
		return c.failure
	}
	use(wire.SlotOf(c.process.shared, slot))
	return nil
}
