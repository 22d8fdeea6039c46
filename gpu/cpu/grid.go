package cpu

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
)

// helperDelay is how long a launch runs on one core before it starts helper goroutines on the other cores.
// Starting them takes about this long.
const helperDelay = 20 * time.Microsecond

// grid spreads the blocks of one launch over the cores. It is kept for the
// pipeline's next launch, which then allocates nothing.
type grid struct {
	ctx         context.Context
	device      *device
	pipeline    *pipeline
	launch      machine.Launch
	cooperative bool
	held        []*buffer
	// barrierMemory is the region in isa.GridBarrierSlot.
	barrierMemory []byte
	// interruptionFunc is made once, since a method value allocates.
	interruptionFunc func() error
	workingMemory

	// started is the time from epoch to the start of the launch.
	started   time.Duration
	workers   int
	nextBlock atomic.Int64
	// unfinished counts the blocks of a cooperative launch.
	unfinished atomic.Int64
	failure    atomic.Pointer[error]

	// helpersWanted counts the helper goroutines that may still join the launch. A helper that starts after
	// the launch has ended exits, or joins a later launch instead.
	helpersWanted  atomic.Int32
	helpers        sync.WaitGroup
	helpFunc       func()
	helpersStarted bool
	// wasLong reports that the previous launch ran long enough to need helpers, so
	// this launch starts them at once.
	wasLong bool
}

// recoverPanic is deferred. It turns a panic in the device into an error, so that a bug
// here cannot crash the host program.
func recoverPanic(err *error) {
	if r := recover(); r != nil {
		*err = &gpu.Error{Message: "the CPU device failed internally", Detail: fmt.Sprint(r),
			Fix: "report this with the kernel; the other CPU engine may run it meanwhile"}
	}
}

// epoch lets a launch read only the monotonic clock. time.Now reads the wall clock too.
var epoch = time.Now()

func (g *grid) elapsed() time.Duration { return time.Since(epoch) - g.started }

// run runs every block of the bound launch, and returns how long that took. The calling goroutine is
// worker 0.
func (g *grid) run(kernel machine.Kernel) (time.Duration, error) {
	g.started = time.Since(epoch)
	blocks := g.launch.Grid.Count()
	g.workers = int(min(int64(g.device.cores), blocks))
	workspaces := g.workers
	if g.cooperative {
		workspaces = int(blocks)
	}
	if err := g.ensureWorkspaces(kernel, workspaces); err != nil {
		return 0, err
	}
	g.nextBlock.Store(0)
	if g.cooperative {
		g.placeResidents()
	}
	g.helpersStarted = g.workers == 1
	if g.wasLong {
		g.startHelpers()
	}
	g.work(0)
	g.helpers.Add(-int(g.helpersWanted.Swap(0)))
	g.helpers.Wait()
	if err := g.failure.Load(); err != nil {
		return 0, *err
	}
	g.mergeTallies()
	elapsed := g.elapsed()
	g.wasLong = elapsed > 2*helperDelay
	return elapsed, nil
}

// startHelpers starts the helper goroutines, once for each launch.
func (g *grid) startHelpers() {
	if g.helpersStarted {
		return
	}
	g.helpersStarted = true
	g.helpers.Add(g.workers - 1)
	g.helpersWanted.Store(int32(g.workers - 1))
	for range g.workers - 1 {
		go g.helpFunc()
	}
	// Go's scheduler reserves the newest goroutine for the current core, and an idle core
	// sleeps briefly before it steals that one. This empty goroutine takes the reserved
	// place, which halves the time that the last helper takes to start.
	go func() {}()
}

// startHelpersIfSlow starts the helpers once the launch has run for helperDelay. It does
// nothing unless the caller is the first worker.
func (g *grid) startHelpersIfSlow(worker int) {
	if worker == 0 && !g.helpersStarted && g.elapsed() > helperDelay {
		g.startHelpers()
	}
}

// help is the body of a helper goroutine.
func (g *grid) help() {
	for n := g.helpersWanted.Load(); n > 0; n = g.helpersWanted.Load() {
		if g.helpersWanted.CompareAndSwap(n, n-1) {
			defer g.helpers.Done()
			g.work(int(n))
			return
		}
	}
}

func (g *grid) work(worker int) {
	var err error
	defer func() { g.fail(err) }()
	defer recoverPanic(&err)
	if g.cooperative {
		g.runResident(worker)
	} else {
		g.runInOrder(worker)
	}
}

// runInOrder is one worker's loop for an ordinary launch. Workers claim batches of blocks in grid order. So
// if a block waits for an earlier one, as in a single-pass scan, a worker has already claimed that one.
// The batches shrink towards the end, so that the workers finish together.
func (g *grid) runInOrder(worker int) {
	const claimsPerWorker, longestClaim = 8, 256
	s, size := g.workspaces[worker], g.launch.Grid
	blocks := size.Count()
	// The JIT may run several blocks side by side. A claim is a multiple of that number, unless that would
	// leave a core idle.
	unit := max(min(int64(g.kernel.BlocksAtOnce()), blocks/int64(g.workers)), 1)
	for {
		claim := unit * min(max((blocks-g.nextBlock.Load())/unit/int64(g.workers*claimsPerWorker), 1), longestClaim)
		next := g.nextBlock.Add(claim) - claim
		if next >= blocks {
			return
		}
		for end := min(next+claim, blocks); next < end; next += 1 + int64(s.block.Passed()) {
			index := size.At(next)
			following := int(min(end-next, int64(size[0]-index[0]))) - 1 // the rest of the claim in this row
			g.start(s, index, following)
			for done := false; !done; g.startHelpersIfSlow(worker) {
				done = g.advance(s)
				if g.failure.Load() != nil {
					return
				}
			}
		}
	}
}

// interruption returns the reason why the launch has to stop, or nil.
func (g *grid) interruption() error { return g.device.interruption(g.ctx) }

func (d *device) interruption(ctx context.Context) error {
	switch {
	case ctx.Err() != nil:
		return stopped(ctx)
	case d.closed.Load():
		return errClosed()
	}
	return nil
}

// advance runs a workspace's block for one time slice, unless the launch has to stop. It
// reports whether the block has finished.
func (g *grid) advance(s *workspace) (done bool) {
	g.fail(g.interruption())
	if g.failure.Load() != nil {
		return false
	}
	done, f := s.block.Run()
	if f != nil {
		index := s.index
		index[0] += s.block.Passed()
		g.fail(&gpu.Error{Class: gpu.KernelFault, Message: f.Cause, Fix: f.Fix,
			Detail: fmt.Sprintf("%s:%d: %s, in thread %v of block %v", g.pipeline.program.File, f.Line, f.Detail,
				g.launch.Block.At(int64(f.Thread)), index)})
	}
	return done
}

// fail records err as the launch's failure, unless it is nil or another came first.
func (g *grid) fail(err error) {
	if err != nil {
		g.failure.CompareAndSwap(nil, new(err))
	}
}
