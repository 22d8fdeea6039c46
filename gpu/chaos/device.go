package chaos

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/remote"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/native"
)

// halfLaunchTimeout is the longest that a kernel runs on a device that is about to be lost.
const halfLaunchTimeout = 100 * time.Millisecond

const injectedFix = "this fault was injected on purpose; inject fewer, or leave retries on"

// device wraps an open device, and asks the injector before each call whether a fault hits it.
type device struct {
	native.Sequences
	inner  gpu.Batcher
	opener *opener
	// lost is set by a loss that this package reports itself. workerHit is set once the worker
	// has been killed or frozen, which the inner device has to notice.
	lost, workerHit atomic.Bool

	mu        sync.Mutex
	stale     map[gpu.Pipeline]bool // holds every loaded pipeline
	staleNext bool                  // the next pipeline to be loaded will be stale
}

func injected(class gpu.Class, message string) *gpu.Error {
	return &gpu.Error{Class: class, Message: message, Fix: injectedFix}
}

func lostError() *gpu.Error {
	err := injected(gpu.Lost, "device lost (injected)")
	err.Spoiled = true
	return err
}

func staleError() *gpu.Error {
	err := injected(gpu.Lost, "stale pipeline (injected)")
	err.Err = gpu.ErrStalePipeline
	return err
}

func noWorker(name string, kind Kind) error {
	return diag.New("the fault "+string(kind)+" acts on a worker process, and "+name+" is not in one",
		"wrap a device from worker.CPU or package cuda, or use the fault lost")
}

// failure returns the error that a fault reports. Kill and Hang report none.
func (f Fault) failure() *gpu.Error {
	switch f.Kind {
	case Lost, Dead:
		return lostError()
	case Stale:
		return staleError()
	case OutOfMemory:
		return injected(gpu.OutOfMemory, "out of device memory (injected)")
	default:
		return injected(gpu.Other, f.Text)
	}
}

// step is one call of the inner device, which a fault may hit.
type step struct {
	call Calls
	run  func() error
	// begin, if set, does part of the call's work. It is called just before the device is lost.
	begin func()
	// pipeline is the one that a launch uses.
	pipeline gpu.Pipeline
}

// do makes a call, unless a fault hits it. A call that starts or ends after a loss fails.
func (d *device) do(s step) error {
	if d.lost.Load() {
		return lostError()
	}
	if !d.workerHit.Load() {
		if fault, found := d.opener.injector.next(s.call); found {
			if err := d.inject(fault, s); err != nil {
				return err
			}
		}
	}
	err := s.run()
	if d.lost.Load() {
		return lostError()
	}
	return err
}

// inject applies a fault to the device and returns the call's error. It returns nil if the call should
// still be made, as after a worker is killed, when the inner device reports the failure itself.
func (d *device) inject(fault Fault, s step) error {
	if fault.Kind.needsWorker() {
		return d.hitWorker(fault.Kind, s)
	}
	if fault.Kind == Dead {
		d.opener.dead.Store(true)
	}
	err := fault.failure()
	switch {
	case gpu.IsStale(err):
		d.invalidate(s)
		if s.call&anyLaunch == 0 {
			return nil
		}
	case gpu.Classify(err) == gpu.Lost:
		if !d.lost.Swap(true) {
			s.start()
			_ = d.inner.Close()
		}
	case s.call == Free || s.call == Unload:
		_ = s.run() // a caller does not release a handle twice
	}
	return err
}

func (s step) start() {
	if s.begin != nil {
		s.begin()
	}
}

// hitWorker kills or freezes the device's worker.
func (d *device) hitWorker(kind Kind, s step) error {
	process := workerOf(d.inner)
	if process == nil {
		return noWorker(d.opener.Name(), kind)
	}
	d.workerHit.Store(true)
	if kind == Hang {
		process.Freeze()
		return nil
	}
	s.start()
	process.Kill()
	return nil
}

// workerOf returns the worker process of a device, looking through wrappers with an Unwrap method.
// It returns nil if the device is not in a worker.
func workerOf(d gpu.Device) remote.Process {
	for {
		switch found := d.(type) {
		case remote.Process:
			return found
		case interface{ Unwrap() gpu.Device }:
			d = found.Unwrap()
		default:
			return nil
		}
	}
}

// invalidate makes pipelines stale, as [Stale] describes.
func (d *device) invalidate(s step) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case s.call&anyLaunch != 0:
		d.stale[s.pipeline] = true
	case s.call == Load || len(d.stale) == 0:
		d.staleNext = true
	default:
		for p := range d.stale {
			d.stale[p] = true
		}
	}
}

func (d *device) isStale(p gpu.Pipeline) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.stale[p]
}

func (d *device) Unwrap() gpu.Device { return d.inner }

func (d *device) Profile() devices.Profile { return d.inner.Profile() }

func (d *device) Close() error { return d.inner.Close() }

func (d *device) Load(ctx context.Context, m gpu.Module) (p gpu.Pipeline, err error) {
	load := func() error {
		p, err = d.inner.Load(ctx, m)
		return err
	}
	if err := d.do(step{call: Load, run: load}); err != nil {
		return 0, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stale[p] = d.staleNext
	d.staleNext = false
	return p, nil
}

func (d *device) Unload(ctx context.Context, p gpu.Pipeline) error {
	d.mu.Lock()
	delete(d.stale, p)
	d.mu.Unlock()
	return d.do(step{call: Unload, run: func() error { return d.inner.Unload(ctx, p) }})
}

func (d *device) Alloc(ctx context.Context, size int64) (m gpu.Memory, err error) {
	alloc := func() error {
		m, err = d.inner.Alloc(ctx, size)
		return err
	}
	if err := d.do(step{call: Alloc, run: alloc}); err != nil {
		return 0, err
	}
	return m, nil
}

func (d *device) Free(ctx context.Context, m gpu.Memory) error {
	return d.do(step{call: Free, run: func() error { return d.inner.Free(ctx, m) }})
}

func (d *device) Write(ctx context.Context, dst gpu.Memory, offset int64, src []byte) error {
	return d.do(step{
		call:  Write,
		run:   func() error { return d.inner.Write(ctx, dst, offset, src) },
		begin: func() { _ = d.inner.Write(ctx, dst, offset, src[:len(src)/2]) },
	})
}

func (d *device) Read(ctx context.Context, src gpu.Memory, offset int64, dst []byte) error {
	return d.do(step{
		call:  Read,
		run:   func() error { return d.inner.Read(ctx, src, offset, dst) },
		begin: func() { _ = d.inner.Read(ctx, src, offset, dst[:len(dst)/2]) },
	})
}

func (d *device) Launch(ctx context.Context, l gpu.Launch) (result gpu.Result, err error) {
	if !d.lost.Load() && d.isStale(l.Pipeline) {
		return result, staleError()
	}
	s := step{call: callOf(l.Purpose), pipeline: l.Pipeline, begin: func() { d.launchHalf(ctx, l) }}
	s.run = func() error {
		result, err = d.inner.Launch(ctx, l)
		return err
	}
	if err := d.do(s); err != nil {
		return gpu.Result{}, err
	}
	return result, nil
}

func callOf(purpose gpu.Purpose) Calls {
	switch purpose {
	case gpu.Replay:
		return Replay
	case gpu.Probe:
		return Probe
	default:
		return Launch
	}
}

// launchHalf runs the first half of a launch's blocks. The time limit is for
// kernels that wait for the missing half.
func (d *device) launchHalf(ctx context.Context, l gpu.Launch) {
	longest := 0
	for axis, blocks := range l.Grid {
		if blocks > l.Grid[longest] {
			longest = axis
		}
	}
	l.Grid[longest] -= l.Grid[longest] / 2

	ctx, cancel := context.WithTimeout(ctx, halfLaunchTimeout)
	defer cancel()
	_, _ = d.inner.Launch(ctx, l) // The caller reports the loss, whatever this returns.
}
