//go:build cuda && cgo && linux

package cudriver

import (
	"context"
	"slices"
	"time"

	"gorgonia.org/cu"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/remote"
)

// window bounds the commands on the streams. A driver whose queue is full blocks
// its caller, which could then not report the commands that are done.
const window = 32

// job is a command on its way through the device.
type job struct {
	*gpu.Command
	accesses []access
	kernel   *kernel
	args     arguments
	blocks   []block      // one for each temporary
	address  cu.DevicePtr // of a copy
	progress
}

// batch is one call of Submit. Its jobs up to finished are over, and those from
// there up to started are on the streams.
type batch struct {
	*device
	jobs              []job
	finished, started int
	// halted means that no more jobs may start.
	halted       bool
	lastFinished time.Time
}

func (d *device) Launch(ctx context.Context, l gpu.Launch) (gpu.Result, error) {
	c := &gpu.Command{Launch: l, Timed: true}
	if err := d.Submit(ctx, []*gpu.Command{c}); c.Err == nil {
		return gpu.Result{Elapsed: c.KernelTime}, err
	}
	return gpu.Result{}, c.Err
}

func (d *device) Submit(ctx context.Context, commands []*gpu.Command) (ownerless error) {
	if len(commands) == 0 {
		return nil
	}
	err := d.exclusively(ctx, func() error {
		b := batch{device: d, jobs: d.spareJobs[:0]}
		err := b.prepare(commands)
		if err == nil {
			b.run(ctx)
		}
		b.dropFrom(0)
		if d.spareJobs = b.jobs; d.ended.Load() == nil {
			ownerless = freeBlocks(d.pool.evict(min(d.profile.MemoryBytes/poolShare, poolBytes)))
			d.kills(ownerless)
		}
		return err
	})
	if err != nil {
		commands[0].Err = err
	}
	return ownerless
}

// prepare checks the commands and gets their memory while the streams are idle,
// since the driver may wait for all of them in such calls. The batch ends before
// a command that is refused, which meets its error when it comes first.
func (b *batch) prepare(commands []*gpu.Command) error {
	for i, c := range commands {
		b.jobs = slices.Grow(b.jobs, 1)[:i+1]
		j := &b.jobs[i]
		j.Command, j.progress, j.accesses = c, progress{}, appendAccesses(j.accesses[:0], c)
		var err error
		if c.Op == gpu.OpLaunch {
			err = b.prepareLaunch(j)
		} else {
			j.address, err = b.locate(c.Memory, c.Offset, len(c.Data))
		}
		if err != nil {
			if b.dropFrom(i); i == 0 || b.kills(err) {
				return err
			}
			break
		}
	}
	return nil
}

func (b *batch) prepareLaunch(j *job) (err error) {
	if j.kernel, err = b.admit(&j.Launch); err != nil {
		return err
	}
	for _, t := range j.Temporaries {
		if err := remote.CheckRange(0, max(len(t.In), len(t.Out)), t.Size); err != nil {
			return err
		}
		taken, found := b.pool.take(blockSize(t.Size), t.Status)
		if !found {
			address, err := b.allocate(blockSize(t.Size))
			if err != nil {
				return err
			}
			taken = block{address: uint64(address), size: blockSize(t.Size)}
		}
		j.blocks = append(j.blocks, taken)
	}
	return j.args.pack(j.Launch.Args, j.kernel.widths, func(arg int) (uint64, error) {
		if i := temporaryAt(j.Command, arg); i >= 0 {
			return j.blocks[i].address, nil
		}
		if m := j.Launch.Args[arg].Memory; m != 0 {
			return b.addressOf(m)
		}
		return 0, nil
	})
}

// dropFrom forgets the jobs from an index on, none of which is on the streams.
func (b *batch) dropFrom(first int) {
	for i := first; i < len(b.jobs); i++ {
		b.release(&b.jobs[i])
	}
	b.jobs = b.jobs[:first]
}

func (b *batch) release(j *job) {
	for _, held := range j.blocks {
		b.pool.put(held)
	}
	j.Command, j.kernel, j.blocks = nil, nil, j.blocks[:0]
}

func (b *batch) run(ctx context.Context) {
	var err error
	for err == nil && b.started < len(b.jobs) && (b.started == 0 || ctx.Err() == nil) {
		j := &b.jobs[b.started]
		if err = b.finishUpTo(b.mustBeDone(j)); err != nil || b.halted {
			break
		}
		if !j.Borrow() {
			j.Err = context.Canceled
			break
		}
		if err = b.start(j); err == nil {
			b.started++
		} else {
			err = b.refuse(j, err)
		}
	}
	if err == nil {
		err = b.finishUpTo(b.started)
	}
	if err != nil {
		b.blame(err)
	}
}

// mustBeDone counts the jobs that the host has to see finished before it starts the next.
func (b *batch) mustBeDone(next *job) int {
	// A kernel's first launch may wait for all others, while the driver finds it local memory.
	if next.kernel != nil && !next.kernel.launched {
		return b.started
	}
	for i := b.started - 1; i >= b.finished; i-- {
		if earlier := &b.jobs[i]; earlier.mayTrap {
			if _, depends := next.follows(earlier); depends {
				return i + 1
			}
		}
	}
	return b.started + 1 - window
}

// follows reports whether j has to run after an earlier job, and whether it depends on that one's success.
func (j *job) follows(earlier *job) (ordered, depends bool) {
	if j.Stream != 0 && j.Stream == earlier.Stream {
		return true, true
	}
	return meet(j.accesses, earlier.accesses)
}

// finishUpTo waits for jobs in their order, and hands each back at once. So the
// oldest that is not done is the one whose time limit runs. An error has spoiled the device.
func (b *batch) finishUpTo(count int) error {
	for ; b.finished < count; b.finished++ {
		j := &b.jobs[b.finished]
		if err := b.waited("the wait for the GPU", j.done.Synchronize()); err != nil {
			return err
		}
		b.collect(j)
		now := time.Now()
		j.setTimes(min(now.Sub(j.queued), now.Sub(b.lastFinished)))
		b.lastFinished, b.halted = now, b.halted || j.mayTrap && j.Trapped()
		j.Return()
		j.Advance(gpu.Done)
	}
	return nil
}

// setTimes divides the time that a job added to its batch. All of it counts as
// the kernel's, unless the GPU has timed that.
func (j *job) setTimes(whole time.Duration) {
	if j.launched {
		j.KernelTime = whole
	}
	if j.launched && j.Timed {
		// The work is done, so a figure that the driver withholds fails nothing.
		if milliseconds, err := j.marks.began.Elapsed(j.used); err == nil {
			j.KernelTime = time.Duration(milliseconds * float64(time.Millisecond))
		}
	}
	j.CopyTime = max(0, whole-j.KernelTime)
}

func (b *batch) collect(j *job) {
	if j.Op == gpu.OpRead {
		b.staging.collect(j.Data)
	}
	for i, t := range j.Temporaries {
		b.staging.collect(t.Out)
		// A status that stayed zero needs no clearing for its next launch.
		if t.Status && !slices.ContainsFunc(t.Out, func(v byte) bool { return v != 0 }) {
			j.blocks[i].zeros = int64(len(t.Out))
		}
	}
}

// refuse ends the batch at a job that the driver took only part of. It returns
// an error that has spoiled the device, whether that is the job's or an earlier one's.
func (b *batch) refuse(j *job, err error) (spoiling error) {
	if b.kills(err) {
		spoiling = err
	} else if spoiling = b.finishUpTo(b.started); spoiling == nil {
		spoiling = b.quiesce()
	}
	if spoiling != nil {
		b.started++
		return spoiling
	}
	j.Err = err
	j.Return()
	b.dropFrom(b.started)
	return nil
}

// blame fails the jobs on the streams of a dead context. Its error comes from
// whichever call is next, and its events no longer say how far they got. So a
// fault goes to every kernel not yet seen to end, and to nothing else.
func (b *batch) blame(err error) {
	unfinished := b.jobs[b.finished:b.started]
	sparesCopies := isKernelFault(err) && slices.ContainsFunc(unfinished, func(j job) bool { return j.launched })
	for i := range unfinished {
		j := &unfinished[i]
		if j.Err = err; sparesCopies && !j.launched {
			j.Err = collateral()
		}
		j.Return()
	}
}
