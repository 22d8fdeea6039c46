package kernel

import (
	"fmt"
	"iter"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// maxThreadsPerBlock is the limit of every CUDA device.
const maxThreadsPerBlock = 1024

// Run runs a kernel as plain Go: one block after another, with a goroutine for each thread. When a block waits
// at the grid's barrier, the next block starts. An axis of 0 counts as 1. Run is for debugging and testing, and
// is far slower than the CPU device.
//
// A panic ends only its own thread. Run then starts no further block, unless one waits at the grid's barrier,
// and returns the first panic as a [*PanicError].
func Run(grid, block Dim, kernel func(*Thread)) error { return RunShared(grid, block, 0, kernel) }

// RunShared is like [Run], but gives each block sharedBytes of memory for [DynamicShared].
func RunShared(grid, block Dim, sharedBytes int, kernel func(*Thread)) error {
	if sharedBytes < 0 {
		return diag.New(fmt.Sprintf("a block cannot have %d bytes of shared memory", sharedBytes), "ask for 0 or more")
	}
	if min(grid.X, grid.Y, grid.Z, block.X, block.Y, block.Z) < 0 {
		return diag.New(fmt.Sprintf("the grid %v or the block %v has a negative axis", grid, block), "make every axis at least 1")
	}
	grid, block = grid.orOne(), block.orOne()
	threads := block.X * block.Y * block.Z
	if max(block.X, block.Y, block.Z, threads) > maxThreadsPerBlock {
		return diag.New(fmt.Sprintf("the block %v has more than %d threads", block, maxThreadsPerBlock), "use smaller blocks, and more of them")
	}
	var first atomic.Pointer[PanicError]
	var group sync.WaitGroup
	var parked []*gridBlock
	for at := range grid.positions() {
		running := newBlock(threads)
		running.dynamicBytes = sharedBytes
		rank := 0
		for local := range block.positions() {
			t := &Thread{
				Global: Dim{at.X*block.X + local.X, at.Y*block.Y + local.Y, at.Z*block.Z + local.Z},
				Local:  local, Block: at, BlockDim: block, GridDim: grid,
				block: running, rank: rank,
			}
			rank++
			group.Go(func() { t.run(kernel, &first) })
		}
		if running.runUntilParked() {
			parked = append(parked, running)
		}
		if first.Load() != nil && len(parked) == 0 {
			break
		}
	}
	for len(parked) > 0 {
		parked = slices.DeleteFunc(parked, func(b *gridBlock) bool { return !b.advance() })
	}
	group.Wait()
	if err := first.Load(); err != nil {
		return err
	}
	return nil
}

func (t *Thread) run(kernel func(*Thread), first *atomic.Pointer[PanicError]) {
	defer t.block.leave(t.rank)
	defer func() {
		if value := recover(); value != nil {
			file, line := panicSite()
			first.CompareAndSwap(nil, &PanicError{File: file, Line: line, Value: value, Thread: t.Global})
		}
	}()
	kernel(t)
}

func (d Dim) orOne() Dim { return Dim{max(d.X, 1), max(d.Y, 1), max(d.Z, 1)} }

func (d Dim) positions() iter.Seq[Dim] {
	return func(yield func(Dim) bool) {
		for z := range d.Z {
			for y := range d.Y {
				for x := range d.X {
					if !yield(Dim{x, y, z}) {
						return
					}
				}
			}
		}
	}
}

// PanicError is a panic in a kernel under [Run]: what a device reports as a trap.
type PanicError struct {
	File string
	Line int
	// Value is what the thread panicked with.
	Value any
	// Thread is the thread's position in the grid.
	Thread Dim
}

func (e *PanicError) Error() string { return diag.WithFix(e.Explain()) }

// Explain returns what went wrong, and what to do about it.
func (e *PanicError) Explain() (problem, fix string) {
	message := fmt.Sprintf("thread (%d, %d, %d) panicked: %v", e.Thread.X, e.Thread.Y, e.Thread.Z, e.Value)
	return diag.At(e.File, e.Line, message, "correct the kernel or its arguments").Explain()
}

// libraries are the packages whose panics are reported at their caller's line.
var libraries = []string{"runtime", "math/bits", "sync/atomic", "github.com/vyre-runtime/vyre/engine/kernel"}

// panicSite returns the line that panicked. It must be called by a deferred function, while that stack still
// exists.
func panicSite() (file string, line int) {
	var counters [16]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(3, counters[:])])
	for {
		frame, more := frames.Next()
		if !more || !slices.ContainsFunc(libraries, func(pkg string) bool { return strings.HasPrefix(frame.Function, pkg+".") }) {
			return frame.File, frame.Line
		}
	}
}
