package node

import (
	"context"
	"fmt"
	"sync"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/ptx"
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
	// memories and pipelines hold the size of what each handle stands for.
	memories map[gpu.Memory]int64

	holding   sync.Mutex
	pipelines map[gpu.Pipeline]int64
	held      usage
}

func newLane(s *session) *lane {
	return &lane{
		session: s, losses: make(chan error, 1), held: usage{sessions: 1},
		memories: map[gpu.Memory]int64{}, pipelines: map[gpu.Pipeline]int64{},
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
			case gpu.Watcher:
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

// gather takes a piece of PTX, and starts the load at the last.
func (l *lane) gather(r *request, piece *wire.Load) error {
	if err := l.addText(piece.Offset, r.Payload); err != nil || !piece.Last {
		return l.answer(r, func() (uint64, error) { return 0, err })
	}
	module := gpu.Module{File: string(piece.File), Entry: string(piece.Entry), PTX: string(l.text)}
	l.text = nil
	l.beside.Go(func() { l.tellOfLoss(l.answer(r, func() (uint64, error) { return l.load(r.ctx, module) })) })
	return nil
}

func (l *lane) addText(offset int64, piece []byte) error {
	if offset == 0 && l.text != nil {
		l.giveBack(usage{textBytes: int64(len(l.text))})
		l.text = nil
	}
	switch {
	case offset != int64(len(l.text)):
		return diag.New("a piece of PTX is out of order", "send the pieces one after another")
	case len(l.text)+len(piece) > ptx.MaxBytes:
		return diag.New(fmt.Sprintf("the PTX is longer than %d MiB", ptx.MaxBytes>>20), "split the module")
	}
	if err := l.take(usage{textBytes: int64(len(piece))}); err != nil {
		return err
	}
	l.text = append(l.text, piece...)
	return nil
}

// load takes over the account of the module's text.
func (l *lane) load(ctx context.Context, module gpu.Module) (uint64, error) {
	cost := usage{textBytes: int64(len(module.PTX))}
	var p gpu.Pipeline
	err := l.take(usage{handles: 1})
	if err == nil {
		cost.handles = 1
		p, err = l.life.Load(ctx, module)
	}
	if err != nil {
		l.giveBack(cost)
		return 0, err
	}
	l.holding.Lock()
	defer l.holding.Unlock()
	l.pipelines[p] = cost.textBytes
	return uint64(p), nil
}

func (l *lane) sizeOf(p gpu.Pipeline) (size int64, known bool) {
	l.holding.Lock()
	defer l.holding.Unlock()
	size, known = l.pipelines[p]
	return size, known
}

func (l *lane) unload(p gpu.Pipeline) error {
	size, known := l.sizeOf(p)
	if !known {
		return unknown("pipeline", uint64(p))
	}
	l.holding.Lock()
	delete(l.pipelines, p)
	l.holding.Unlock()
	defer l.giveBack(usage{handles: 1, textBytes: size})
	return l.life.Unload(l.ctx, p)
}
