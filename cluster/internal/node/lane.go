package node

import (
	"context"
	"fmt"
	"sync"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// lane is the goroutine that owns a session's life of a device. Each load has one
// of its own, so that a compile holds up no kernel.
type lane struct {
	*session
	life gpu.Batcher
	// beside counts the other goroutines, and losses is how they tell of one.
	beside sync.WaitGroup
	losses chan error

	// text is the PTX that has come so far.
	text []byte
	news newsroom
	// memories and pipelines hold what each handle costs.
	memories map[gpu.Memory]int64

	holding   sync.Mutex
	pipelines map[gpu.Pipeline]usage
	held      usage
}

func newLane(s *session) *lane {
	return &lane{
		session: s, losses: make(chan error, 1), held: usage{sessions: 1},
		memories: map[gpu.Memory]int64{}, pipelines: map[gpu.Pipeline]usage{},
	}
}

// serve opens the device, and works until the stream ends or the device is lost.
func (l *lane) serve(openID uint64) {
	var err error
	if l.life, err = l.node.open(l.ctx, l.device); err != nil {
		l.node.giveBack(l.device, l.client, l.held)
		l.send(nil, refused(openID, err))
		return
	}
	l.node.Log.Debug().Str("device", l.device.name).Str("client", l.client.label).Msg("a session began")
	l.send(nil, &wire.Envelope{Id: openID, Body: &wire.Envelope_Opened{Opened: &wire.Opened{
		Profile: wire.FromProfile(l.node.offered(l.device)), Requests: int32(l.node.ClientRequests),
	}}})
	closed := make(chan struct{})
	context.AfterFunc(l.ctx, func() { // Closing is what ends a call that ignores its context.
		defer close(closed)
		_ = survive(l.life.Close)
	})
	l.beside.Go(l.awaitLoss)
	loss := l.run()
	l.cancel()
	<-closed
	l.beside.Wait()
	l.node.giveBack(l.device, l.client, l.held)
	if loss != nil {
		l.node.recordLoss(l.device, l.client, loss)
		l.send(nil, refused(0, &gpu.Error{Class: gpu.Lost, Spoiled: true, Message: "the device was lost on its node", Detail: withoutFix(loss), Fix: "see the node's log"}))
	}
}

func withoutFix(err error) string {
	e := wire.FromError(err, true)
	if e.Detail == "" {
		return e.Message
	}
	return e.Message + ": " + e.Detail
}

// run returns the error that spoiled the device, or nil when the stream ends.
func (l *lane) run() error {
	for {
		var err error
		select {
		case r := <-l.inbox:
			if l.ctx.Err() == nil {
				err = l.perform(r)
			}
		case err = <-l.losses:
		case <-l.ctx.Done():
		}
		if l.ctx.Err() != nil {
			return nil
		} else if wire.Spoils(err) {
			return err
		}
	}
}

func (l *lane) tellOfLoss(err error) {
	if wire.Spoils(err) {
		select {
		case l.losses <- err:
		default:
		}
	}
}

func (l *lane) awaitLoss() {
	l.tellOfLoss(survive(func() error {
		for device := gpu.Device(l.life); ; {
			switch d := device.(type) {
			case gpu.LossWatcher:
				return d.AwaitLoss(l.ctx)
			case interface{ Unwrap() gpu.Device }:
				device = d.Unwrap()
			default:
				return nil
			}
		}
	}))
}

// perform answers a request, and returns its error.
func (l *lane) perform(r *request) error {
	switch body := r.Body.(type) {
	case *wire.Envelope_Batch:
		return l.submit(r, body.Batch)
	case *wire.Envelope_Load:
		return l.gather(r, body.Load)
	case *wire.Envelope_Alloc:
		return l.answer(r, func() (uint64, error) { return l.alloc(r.ctx, body.Alloc) })
	case *wire.Envelope_Free:
		return l.answer(r, func() (uint64, error) { return 0, l.free(gpu.Memory(body.Free)) })
	default:
		return l.answer(r, func() (uint64, error) { return 0, l.unload(gpu.Pipeline(r.GetUnload())) })
	}
}

func (l *lane) answer(r *request, call func() (handle uint64, err error)) error {
	var handle uint64
	err := survive(func() (err error) {
		handle, err = call()
		return err
	})
	if err != nil {
		l.send(r, refused(r.Id, err))
	} else {
		l.send(r, &wire.Envelope{Id: r.Id, Body: &wire.Envelope_Handle{Handle: handle}})
	}
	return err
}

func (l *lane) take(more usage) error {
	err := l.node.take(l.device, l.client, more)
	if err == nil {
		l.holding.Lock()
		defer l.holding.Unlock()
		l.held = l.held.plus(more, 1)
	}
	return err
}

func (l *lane) giveBack(less usage) {
	l.node.giveBack(l.device, l.client, less)
	l.holding.Lock()
	defer l.holding.Unlock()
	l.held = l.held.plus(less, -1)
}

func unknown(kind string, handle uint64) error {
	return diag.New(fmt.Sprintf("this session has no %s %d", kind, handle), "use a handle that it was given, and has not released")
}

func (l *lane) alloc(ctx context.Context, size int64) (uint64, error) {
	if size < 0 {
		return 0, diag.New(fmt.Sprintf("cannot allocate %d bytes", size), "ask for 0 or more")
	}
	cost := usage{handles: 1, memoryBytes: size}
	if err := l.take(cost); err != nil {
		return 0, err
	}
	m, err := l.life.Alloc(ctx, size)
	if err != nil {
		l.giveBack(cost)
		return 0, err
	}
	l.memories[m] = size
	return uint64(m), nil
}

func (l *lane) free(m gpu.Memory) error {
	size, known := l.memories[m]
	if !known {
		return unknown("allocation", uint64(m))
	}
	delete(l.memories, m)
	defer l.giveBack(usage{handles: 1, memoryBytes: size})
	return l.life.Free(l.ctx, m)
}
