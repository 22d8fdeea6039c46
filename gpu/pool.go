package gpu

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/vyre-runtime/vyre/internal/native"
)

// The limits on the idle memory that a pool keeps.
const (
	poolShare  = 8 // it keeps at most the device's memory divided by this
	poolBytes  = 512 << 20
	poolBlocks = 256
)

// Batching returns d if it is a [Batcher]. Otherwise it wraps d in a Batcher that runs commands one after
// another, and reuses the memory of their temporaries. The wrapper keeps at most an eighth of the device's
// memory idle, and at most 512 MiB. It frees the idle memory when a pipeline is unloaded, and before it
// lets any call fail for lack of memory.
func Batching(d Device) Batcher {
	if b, ok := d.(Batcher); ok {
		return b
	}
	return newPool(d)
}

func newPool(d Device) *pool {
	share := cmp.Or(d.Profile().MemoryBytes/poolShare, poolBytes)
	return &pool{Device: d, meter: native.MeterOf(d), limit: min(share, poolBytes)}
}

// pool is the [Batcher] that [Batching] returns. It reuses a block only for a temporary of
// exactly the same size, since a device may check a kernel's accesses against that size.
type pool struct {
	Device
	limit int64
	// meter is the device's memory meter, or nil if it has none. The meter's limit also bounds how much
	// idle memory the pool keeps.
	meter native.Meter
	// held holds the blocks of the running command's temporaries.
	held []block

	mu    sync.Mutex
	idle  []block // oldest first
	bytes int64
}

// block is an allocation that the pool reuses.
type block struct {
	memory Memory
	size   int64
	zeroed bool
}

func (p *pool) Unwrap() Device { return p.Device }

func (p *pool) Alloc(ctx context.Context, size int64) (Memory, error) {
	m, err := p.Device.Alloc(ctx, size)
	if err != nil && p.freeForRetry(ctx, &err) {
		return p.Device.Alloc(ctx, size)
	}
	return m, err
}

func (p *pool) Load(ctx context.Context, m Module) (Pipeline, error) {
	handle, err := p.Device.Load(ctx, m)
	if err != nil && p.freeForRetry(ctx, &err) {
		return p.Device.Load(ctx, m)
	}
	return handle, err
}

func (p *pool) Launch(ctx context.Context, l Launch) (Result, error) {
	result, err := p.Device.Launch(ctx, l)
	if err != nil && !errors.Is(err, ErrPartlyRun) && p.freeForRetry(ctx, &err) {
		return p.Device.Launch(ctx, l)
	}
	return result, err
}

func (p *pool) Unload(ctx context.Context, handle Pipeline) error {
	_, trimErr := p.freeIdle(ctx, 0, 0)
	return worse(p.Device.Unload(ctx, handle), trimErr)
}

// freeForRetry frees the idle blocks if a call failed for lack of memory, and reports whether the
// call is worth another try. If freeing them finds the device lost, that error replaces *failure.
func (p *pool) freeForRetry(ctx context.Context, failure *error) bool {
	if Classify(*failure) != OutOfMemory || Spoils(*failure) {
		return false
	}
	freed, err := p.freeIdle(ctx, 0, 0)
	if Spoils(err) {
		*failure = err
		return false
	}
	return freed
}

// isWorthReusing is false for a temporary that needs many zeros. A device zeroes new memory
// faster than the pool could copy zeros into old memory.
func (t *Temporary) isWorthReusing() bool {
	const maxZeroBytes = 4 << 20
	return t.Size-int64(len(t.In)) <= maxZeroBytes
}

// take returns an idle block of a temporary's size, or else allocates one.
func (p *pool) take(ctx context.Context, t *Temporary) (block, error) {
	size := t.Size
	p.mu.Lock()
	for i, b := range slices.Backward(p.idle) {
		if b.size == size && t.isWorthReusing() {
			p.idle = slices.Delete(p.idle, i, i+1)
			p.bytes -= size
			p.mu.Unlock()
			return b, nil
		}
	}
	p.mu.Unlock()
	m, err := p.Alloc(ctx, size)
	return block{memory: m, size: size, zeroed: true}, err
}

// release takes back the temporaries of a command that has ended.
func (p *pool) release(ctx context.Context, c *Command) (err error) {
	if len(p.held) == 0 || Spoils(c.Err) {
		return nil
	}
	limit := p.limit
	if p.meter != nil {
		limit = min(limit, p.meter.MemoryLimit()/poolShare)
	}
	for i, b := range p.held {
		if limit == 0 || b.size > limit || !c.Temporaries[i].isWorthReusing() {
			err = worse(err, p.Free(context.WithoutCancel(ctx), b.memory))
			continue
		}
		p.mu.Lock()
		p.idle = append(p.idle, b)
		p.bytes += b.size
		p.mu.Unlock()
	}
	_, trimErr := p.freeIdle(ctx, limit, poolBlocks)
	return worse(err, trimErr)
}

// freeIdle frees the oldest idle blocks until the rest are within the given bytes and number.
func (p *pool) freeIdle(ctx context.Context, bytes int64, blocks int) (freed bool, err error) {
	for {
		p.mu.Lock()
		if p.bytes <= bytes && len(p.idle) <= blocks {
			p.mu.Unlock()
			return freed, err
		}
		oldest := p.idle[0]
		p.idle = slices.Delete(p.idle, 0, 1)
		p.bytes -= oldest.size
		p.mu.Unlock()
		freed = true
		err = worse(err, p.Free(context.WithoutCancel(ctx), oldest.memory))
	}
}

// worse returns the more serious of two errors. That is the first, unless the first is nil or only the
// second spoils the device.
func worse(first, second error) error {
	if first == nil || (!Spoils(first) && Spoils(second)) {
		return second
	}
	return first
}
