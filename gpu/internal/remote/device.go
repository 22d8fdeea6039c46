package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/wire"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
)

// startTimeout bounds a driver's initialisation, which takes seconds for each GPU that was not in use.
const startTimeout = 2 * time.Minute

// List starts a worker to ask for the ids of a backend's devices.
func List(ctx context.Context, command Command, backend string) ([]string, error) {
	var ids []string
	c, err := start(ctx, command, wire.Request{Op: wire.List, Backend: backend}, &ids)
	if err != nil {
		return nil, err
	}
	return ids, c.close()
}

// Open starts a worker that lives as long as the device that it returns.
func Open(ctx context.Context, command Command, backend, id string) (gpu.Device, error) {
	t := &transport{images: command.Images, slots: make(chan int, wire.Slots)}
	var err error
	request := wire.Request{Op: wire.Open, Backend: backend, Device: id}
	if t.conn, err = start(ctx, command, request, &t.profile); err != nil {
		return nil, err
	}
	for slot := range wire.Slots {
		t.slots <- slot
	}
	t.batches.connect(t.conn.process)
	return &device{Device: remotedevice.New(t, wire.Limits), transport: t, conn: t.conn}, nil
}

// start starts a worker and sends its first request, whose JSON reply is decoded into answer.
func start[T any](ctx context.Context, command Command, first wire.Request, answer *T) (*conn, error) {
	c, err := dial(ctx, command)
	if err != nil {
		return nil, err
	}
	watchdog := time.AfterFunc(startTimeout, func() {
		c.abort(fmt.Sprintf("the device's driver did not start within %v", startTimeout))
	})
	defer watchdog.Stop()
	first.HeartbeatInterval = c.heartbeat.Interval
	reply, _ := c.roundTrip(ctx, first, ignoreReply)
	if reply.Err == nil && json.Unmarshal(reply.Data, answer) != nil {
		reply.Err = lostError("the worker process broke the protocol")
	}
	if reply.Err != nil {
		_ = c.close()
		return nil, reply.Err
	}
	return c, nil
}

func ignoreReply(wire.Reply) {}

// device is the service's side of a device in a worker. It implements [Process].
type device struct {
	*remotedevice.Device
	transport *transport
	conn      *conn
}

func (d *device) Kill() {
	d.conn.process.kill()
	d.conn.process.exitsWithin(reapTimeout)
}

func (d *device) Freeze() { d.conn.process.freeze() }
