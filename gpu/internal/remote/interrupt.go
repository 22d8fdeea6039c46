package remote

import (
	"context"
	"sync"
	"time"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/wire"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
)

// batchWatch interrupts the running batch when the batch's context ends. The goroutine that sent the batch
// cannot do that, because it is blocked reading reports. conn.mu guards the fields.
type batchWatch struct {
	id uint64
	// ctx is the running batch's context, and nil between batches.
	ctx context.Context
	// killTimer kills a worker that does not stop in time. killErr is then the batch's error.
	killTimer *time.Timer
	killErr   *gpu.Error
	// watched is the Done channel of the context that is being watched. All the batches with
	// that context share one watch, so that they allocate nothing.
	watched <-chan struct{}
	unwatch func() bool
}

func (w *batchWatch) stop() {
	if w.unwatch != nil {
		w.unwatch()
	}
}

func (c *conn) beginBatch(ctx context.Context) (id uint64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := &c.batch
	switch {
	case c.failure != nil:
		return 0, c.failure
	case ctx.Err() != nil:
		return 0, remotedevice.Interrupted(ctx)
	case ctx.Done() != w.watched:
		w.stop()
		w.watched = ctx.Done()
		w.unwatch = context.AfterFunc(ctx, c.interruptBatch)
	}
	w.id++
	w.ctx = ctx
	return w.id, nil
}

func (c *conn) endBatch() {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := &c.batch
	if w.killTimer != nil {
		w.killTimer.Stop()
	}
	w.ctx, w.killTimer = nil, nil
}

func (c *conn) interruptBatch() {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := &c.batch
	id, ctx := w.id, w.ctx
	if ctx == nil || ctx.Err() == nil || w.killTimer != nil {
		return
	}
	frame, _ := (&wire.Request{ID: id, Op: wire.Interrupt}).Frame() // too small to exceed a limit
	c.outbox.post(frame)
	w.killTimer = time.AfterFunc(c.cancelTimeout, func() {
		why := c.cancelError(ctx)
		c.mu.Lock()
		overdue := w.id == id && w.ctx != nil && c.failure == nil
		if overdue {
			w.killErr = why
		}
		c.mu.Unlock()
		if overdue {
			c.abort(killedToStop)
		}
	})
}

// batchFailure returns the error for a batch whose channel has broken.
func (c *conn) batchFailure() *gpu.Error {
	select {
	case <-c.broken:
	default:
		c.fail(c.diedError(c.process.end()))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.batch.killErr != nil {
		return c.batch.killErr
	}
	return c.failure
}

// interrupter runs in the worker, and cancels a batch's context when the service sends an Interrupt. An
// Interrupt travels on a different socket from its batch, so it may arrive first.
type interrupter struct {
	mu                   sync.Mutex
	ctx                  context.Context
	cancel               context.CancelFunc
	current, interrupted uint64
}

func (in *interrupter) begin(id uint64) context.Context {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.ctx == nil || in.ctx.Err() != nil {
		in.ctx, in.cancel = context.WithCancel(context.Background())
	}
	in.current = id
	if in.interrupted == id {
		in.cancel()
	}
	return in.ctx
}

func (in *interrupter) interrupt(id uint64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.interrupted = id
	if in.current == id && in.cancel != nil {
		in.cancel()
	}
}
