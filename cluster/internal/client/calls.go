package client

import (
	"context"
	"sync"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/gpu"
)

// chunksInFlight keeps the network and the device busy at once.
const chunksInFlight = 8

// plain makes the calls of a [gpu.Device] on a session. The node carries them out
// in the order of their sending, so a copy that outlives its caller cannot land on
// top of a later one.
type plain struct {
	*session
	// loading is held while the pieces of a module are sent.
	loading chan struct{}
	sizes   sync.Map // gpu.Memory to int64
}

// ask makes a request that is answered with a handle. If the caller leaves, release
// is given one that comes late. It calls sent when the request has its place in line.
func (p *plain) ask(ctx context.Context, request *wire.Envelope, payload []byte, sent func(), release func(uint64)) (uint64, error) {
	var handle uint64
	c, err := p.start(ctx, request, payload, func(reply *wire.Envelope) bool {
		_, ok := reply.Body.(*wire.Envelope_Handle)
		handle = reply.GetHandle()
		return ok
	})
	if sent != nil {
		sent()
	}
	if err != nil {
		return 0, err
	}
	if ended, err := p.await(ctx, c); ended {
		return handle, err
	}
	if release != nil {
		p.cancel(c)
		go func() {
			if _, err := p.await(context.Background(), c); err == nil && handle != 0 {
				release(handle)
			}
		}()
	}
	return 0, interrupted(ctx, false)
}

func (p *plain) Load(ctx context.Context, m gpu.Module) (gpu.Pipeline, error) {
	select {
	case p.loading <- struct{}{}:
	case <-ctx.Done():
		return 0, interrupted(ctx, false)
	}
	unlock := func() { <-p.loading }
	at := 0
	for ; len(m.PTX)-at > wire.ChunkBytes; at += wire.ChunkBytes {
		piece := &wire.Envelope{Body: &wire.Envelope_Load{Load: &wire.Load{Offset: int64(at)}}}
		if _, err := p.ask(ctx, piece, []byte(m.PTX[at:at+wire.ChunkBytes]), nil, nil); err != nil {
			unlock()
			return 0, err
		}
	}
	last := &wire.Envelope{Body: &wire.Envelope_Load{Load: &wire.Load{Offset: int64(at), Last: true, File: []byte(m.File), Entry: []byte(m.Entry)}}}
	handle, err := p.ask(ctx, last, []byte(m.PTX[at:]), unlock, func(late uint64) { _ = p.Unload(p.ctx, gpu.Pipeline(late)) })
	return gpu.Pipeline(handle), err
}

func (p *plain) Unload(ctx context.Context, handle gpu.Pipeline) error {
	return p.release(ctx, &wire.Envelope{Body: &wire.Envelope_Unload{Unload: uint64(handle)}})
}

func (p *plain) Alloc(ctx context.Context, size int64) (gpu.Memory, error) {
	request := &wire.Envelope{Body: &wire.Envelope_Alloc{Alloc: size}}
	handle, err := p.ask(ctx, request, nil, nil, func(late uint64) { _ = p.Free(p.ctx, gpu.Memory(late)) })
	if err == nil {
		p.sizes.Store(gpu.Memory(handle), size)
	}
	return gpu.Memory(handle), err
}

func (p *plain) Free(ctx context.Context, m gpu.Memory) error {
	p.sizes.Delete(m)
	return p.release(ctx, &wire.Envelope{Body: &wire.Envelope_Free{Free: uint64(m)}})
}

// release is sent even for a caller that has left, since refusing it would leak.
func (p *plain) release(ctx context.Context, request *wire.Envelope) error {
	c, err := p.start(context.WithoutCancel(ctx), request, nil, ignore)
	if err != nil {
		return err
	}
	if ended, err := p.await(ctx, c); ended {
		return err
	}
	return interrupted(ctx, false)
}

func (p *plain) Launch(ctx context.Context, l gpu.Launch) (gpu.Result, error) {
	c := &gpu.Command{Launch: l, Timed: true}
	e, err := p.send(ctx, []*gpu.Command{c}, nil)
	if err == nil {
		err = e.outcome(e.finish(ctx))
	}
	return gpu.Result{Elapsed: c.KernelTime}, err
}

func (p *plain) Write(ctx context.Context, dst gpu.Memory, offset int64, src []byte) error {
	return p.transfer(ctx, gpu.OpWrite, dst, offset, src)
}

func (p *plain) Read(ctx context.Context, src gpu.Memory, offset int64, dst []byte) error {
	return p.transfer(ctx, gpu.OpRead, src, offset, dst)
}

func (p *plain) transfer(ctx context.Context, op gpu.Op, m gpu.Memory, offset int64, data []byte) error {
	// The node sees only chunks, and would accept the first of a bad copy.
	if size, known := p.sizes.Load(m); known {
		if err := wire.CheckRange(offset, int64(len(data)), size.(int64)); err != nil {
			return err
		}
	}
	var flying []*exchange
	defer func() {
		for _, e := range flying {
			e.abandon()
		}
	}()
	for at, sentAll := 0, false; !sentAll || len(flying) > 0; {
		if sentAll || len(flying) == chunksInFlight {
			ended, err := p.await(ctx, flying[0].call)
			if !ended {
				return interrupted(ctx, false)
			} else if err := flying[0].outcome(err); err != nil {
				return err
			}
			flying = flying[1:]
			continue
		}
		chunk := &gpu.Command{Op: op, Memory: m, Offset: offset + int64(at), Data: data[at:min(at+wire.ChunkBytes, len(data))]}
		var payload []byte
		if op == gpu.OpWrite {
			payload = chunk.Data
		}
		e, err := p.send(ctx, []*gpu.Command{chunk}, payload)
		if err != nil {
			return err
		}
		flying, at = append(flying, e), at+len(chunk.Data)
		sentAll = at == len(data)
	}
	return nil
}
