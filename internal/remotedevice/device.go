// Package remotedevice implements a device that is in another process or on another machine.
//
// A [Device] turns the calls of a gpu.Batcher into messages, and a [Server] performs those calls on the
// real device. Between the two is a [Transport], which moves the messages and their data, and reports when
// the other side is gone. There are two transports: a worker's sockets and shared memory, and a cluster
// node's stream. A "plain call" is a single method of gpu.Device, as opposed to a batch.
//
// To add an operation, add an [Op], its fields in Request.Code, a method of plainDevice, and a case in
// Server.Perform.
package remotedevice

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/extend"
	"github.com/vyre-runtime/vyre/internal/native"
)

// Transport is the connection to one open device.
type Transport interface {
	gpu.LossWatcher
	Profile() devices.Profile
	Close() error

	// Call sends a request and returns its reply, with any failure in Reply.Err. It may be called
	// from many goroutines, and does not use the request's slices after it returns.
	//
	// If ctx ends, what happens depends on the operation. One that [Op.Releases] is sent anyway.
	// One that [Op.Creates] returns at once, and if the handle arrives later it is passed to release.
	// Any other may still be performed, but never after a later request has begun.
	Call(ctx context.Context, r Request, release func(handle uint64)) Reply

	// Exchange packs and sends a batch, and applies each of its reports up to the final one.
	// It returns an error only if the transport fails. Its calls do not overlap.
	Exchange(ctx context.Context, e *Exchange) error
}

// Limits are the sizes that a transport can carry.
type Limits struct {
	// CommandBytes bounds the [Span] of one command in a batch, and BatchBytes bounds the sum of the spans.
	// A larger command is run as plain calls.
	CommandBytes, BatchBytes int
	// ArgBytes bounds the memory that the arguments of a batch take once they are decoded.
	ArgBytes int
	// ChunkBytes bounds the data of one Write or Read request, and Chunks is how many
	// such requests a large copy keeps in flight.
	ChunkBytes, Chunks int
}

// Device is a device behind a transport.
type Device struct {
	native.Sequences
	// Device provides the plain calls. It is the same value as bulk, so that a call which runs
	// out of memory first frees what bulk has pooled.
	gpu.Device
	plain *plainDevice
	// bulk runs the commands that are too large for a batch, as plain calls, and pools their
	// device memory. usedBulk is set once it has run one.
	bulk     gpu.Batcher
	usedBulk bool
	exchange Exchange
}

// New returns the device that a transport reaches.
func New(t Transport, limits Limits) *Device {
	c := &plainDevice{transport: t, limits: limits}
	c.memory.limit.Store(noLimit)
	bulk := gpu.Batching(c)
	return &Device{Device: bulk, plain: c, bulk: bulk, exchange: Exchange{memory: &c.memory}}
}

// Unwrap leads to the device's gpu.LossWatcher, gpu.Preparer and native.Meter.
func (d *Device) Unwrap() gpu.Device { return d.bulk }

// AwaitLoss implements [gpu.LossWatcher].
func (d *Device) AwaitLoss(ctx context.Context) error { return d.plain.transport.AwaitLoss(ctx) }

// noLimit means that the device has no memory limit but its own.
const noLimit = -1

// memoryState holds the memory limit that is sent with each request, and the memory in use that the last
// reply reported.
type memoryState struct{ limit, inUse atomic.Int64 }

// plainDevice is a [gpu.Device] that makes each call as one request.
type plainDevice struct {
	transport Transport
	limits    Limits
	memory    memoryState
	sizes     sync.Map // gpu.Memory to int64
}

func (c *plainDevice) Profile() devices.Profile { return c.transport.Profile() }

func (c *plainDevice) Close() error { return c.transport.Close() }

// LimitMemory implements [native.Meter].
func (c *plainDevice) LimitMemory(bytes int64) { c.memory.limit.Store(bytes) }

func (c *plainDevice) MemoryLimit() int64 {
	if limit := c.memory.limit.Load(); limit != noLimit {
		return limit
	}
	return math.MaxInt64
}

// MemoryInUse returns the figure that came with the last reply.
func (c *plainDevice) MemoryInUse() int64 { return c.memory.inUse.Load() }

func (c *plainDevice) call(ctx context.Context, r Request, release func(uint64)) Reply {
	r.MemoryLimit = c.memory.limit.Load()
	reply := c.transport.Call(ctx, r, release)
	if reply.Err == nil || reply.MemoryInUse > 0 {
		c.memory.inUse.Store(reply.MemoryInUse)
	}
	reply.Err = withCause(ctx, reply.Err)
	return reply
}

// create makes a request that returns a handle. If the caller gives up first, the handle is
// released with the given operation when it arrives.
func (c *plainDevice) create(ctx context.Context, r Request, release Op) Reply {
	return c.call(ctx, r, func(late uint64) {
		// This fails only when the device, and so the handle, is gone.
		c.call(context.WithoutCancel(ctx), Request{Op: release, Handle: late}, nil)
	})
}

func (c *plainDevice) Load(ctx context.Context, m gpu.Module) (gpu.Pipeline, error) {
	if m.Sequence != nil {
		if err := extend.CheckSequence(m.Sequence); err != nil {
			return 0, err
		}
	}
	reply := c.create(ctx, Request{Op: Load, Module: m}, Unload)
	return gpu.Pipeline(reply.Handle), reply.Err
}

func (c *plainDevice) Unload(ctx context.Context, p gpu.Pipeline) error {
	return c.call(ctx, Request{Op: Unload, Handle: uint64(p)}, nil).Err
}

func (c *plainDevice) Alloc(ctx context.Context, size int64) (gpu.Memory, error) {
	reply := c.create(ctx, Request{Op: Alloc, Size: size}, Free)
	if reply.Err != nil {
		return 0, reply.Err
	}
	c.sizes.Store(gpu.Memory(reply.Handle), size)
	return gpu.Memory(reply.Handle), nil
}

func (c *plainDevice) Free(ctx context.Context, m gpu.Memory) error {
	c.sizes.Delete(m)
	return c.call(ctx, Request{Op: Free, Handle: uint64(m)}, nil).Err
}

// Prepare implements [gpu.Preparer].
func (c *plainDevice) Prepare(ctx context.Context, l gpu.Launch) {
	c.call(ctx, Request{Op: Prepare, Launch: l}, nil)
}

func (c *plainDevice) Launch(ctx context.Context, l gpu.Launch) (gpu.Result, error) {
	reply := c.call(ctx, Request{Op: Launch, Launch: l}, nil)
	return gpu.Result{Elapsed: reply.Elapsed}, reply.Err
}
