package cpu

import (
	"context"

	"github.com/vyre-runtime/vyre/gpu"
)

// Prepare implements [gpu.Preparer].
func (d *device) Prepare(ctx context.Context, l gpu.Launch) {
	if !d.usesJIT {
		return
	}
	d.mu.Lock()
	p := d.pipelines[l.Pipeline]
	d.mu.Unlock()
	if p == nil {
		return
	}
	hash := hashOf(&l, p.compiled.Version())
	if p.prepared.Load() == hash {
		return
	}
	if d.prepare(ctx, l) == nil { // An error is dropped, since Launch will report it.
		p.prepared.Store(hash)
	}
}

func (d *device) prepare(ctx context.Context, l gpu.Launch) (err error) {
	if err := d.enter(ctx); err != nil {
		return err
	}
	defer d.calls.Done()
	g, err := d.gridFor(ctx, l.Pipeline)
	if err != nil {
		return err
	}
	defer func() {
		g.releaseBuffers()
		g.pipeline.idleGrids.Put(g)
	}()
	defer recoverPanic(&err)
	if err := g.bind(l); err != nil {
		return err
	}
	_, err = g.compile()
	return err
}

// hashOf hashes the inputs that decide which code a launch uses: the launch, and the version of its
// pipeline's cache. If two hashes collide, Prepare skips the second launch, whose compile then counts against
// its time limit.
func hashOf(l *gpu.Launch, cacheVersion uint64) uint64 {
	hash := uint64(1)
	add := func(n int64) { hash = (hash + uint64(n)) * 0x9e3779b97f4a7c15 }
	add(int64(cacheVersion))
	for axis := range 3 {
		add(int64(l.Grid[axis]))
		add(int64(l.Block[axis]))
	}
	add(int64(l.SharedBytes))
	for i := range l.Args {
		arg := &l.Args[i]
		add(int64(arg.Memory))
		add(arg.Offset)
		add(arg.Size)
		if arg.ReadOnly {
			add(-1)
		}
		for _, b := range arg.Value {
			add(int64(b))
		}
	}
	return hash
}
