//go:build cuda && cgo && linux

package cudriver

import (
	"slices"
	"time"

	"gorgonia.org/cu"

	"github.com/vyre-runtime/vyre/gpu"
)

// overlapBytes is the least that a batch copies on a stream beside the kernels'.
// Less takes no longer than the two calls that order it.
const overlapBytes = 64 << 10

// streams run a batch. Kernels share one, so that each has the whole GPU, as a
// cooperative launch and a time limit assume. Copies in each direction overlap them.
type streams struct {
	compute, up, down cu.Stream
	marks             [window]marks
}

// marks are the events of one place in the window. Each is made when first needed.
type marks struct {
	began, ended              cu.Event // these two take the time
	uploaded, used, delivered cu.Event
}

// progress is where a job stands on the streams.
type progress struct {
	marks  *marks
	queued time.Time
	// The job uses its buffers on lane, until used. At done its copies are over too.
	lane       cu.Stream
	used, done cu.Event

	mayTrap, launched bool
}

// start queues a job, and waits for nothing.
func (b *batch) start(j *job) (err error) {
	j.marks, j.queued, j.mayTrap = &b.marks[b.started%window], time.Now(), mayTrap(j.Command)
	if j.Op == gpu.OpLaunch {
		return b.startLaunch(j)
	}
	transfer := func() error { return b.staging.upload(j.address, j.Data, j.lane) }
	if j.lane = b.laneFor(len(j.Data), b.up); j.Op == gpu.OpRead {
		transfer = func() error { return b.staging.download(j.Data, j.address, j.lane) }
		j.lane = b.laneFor(len(j.Data), b.down)
	}
	if err := b.orderAfterEarlier(j); err != nil {
		return err
	}
	if j.Advance(gpu.Running); len(j.Data) > 0 {
		if err := transfer(); err != nil {
			return err
		}
	}
	j.used, err = record(&j.marks.used, cu.DisableTiming, j.lane)
	j.done = j.used
	return err
}

func (b *batch) laneFor(bytes int, beside cu.Stream) cu.Stream {
	if bytes < overlapBytes || len(b.jobs) == 1 {
		return b.compute
	}
	return beside
}

// orderAfterEarlier makes a job's lane wait for the last job that it follows on each other lane.
func (b *batch) orderAfterEarlier(j *job) error {
	settled := append(make([]cu.Stream, 0, 3), j.lane)
	for i := b.started - 1; i >= b.finished; i-- {
		earlier := &b.jobs[i]
		if slices.Contains(settled, earlier.lane) {
			continue
		}
		if ordered, _ := j.follows(earlier); ordered {
			if err := await(j.lane, earlier.used); err != nil {
				return err
			}
			settled = append(settled, earlier.lane)
		}
	}
	return nil
}

func (b *batch) startLaunch(j *job) (err error) {
	j.lane = b.compute
	if err := b.fill(j); err != nil {
		return err
	}
	if err := b.orderAfterEarlier(j); err != nil {
		return err
	}
	j.Advance(gpu.Running)
	if err = b.queueKernel(j); isOutOfMemory(err) {
		err = b.retryWithRoom(j, err)
	}
	if err != nil {
		return err
	}
	j.launched, j.kernel.launched = true, true
	if j.Timed {
		j.used, err = record(&j.marks.ended, cu.DefaultEvent, j.lane)
	} else {
		j.used, err = record(&j.marks.used, cu.DisableTiming, j.lane)
	}
	if err != nil {
		return err
	}
	return b.readBack(j)
}

func (b *batch) queueKernel(j *job) error {
	if j.Timed {
		if _, err := record(&j.marks.began, cu.DefaultEvent, j.lane); err != nil {
			return err
		}
	}
	return failed("the launch", launch(j.kernel.function, &j.Launch, &j.args, j.lane))
}

// retryWithRoom is for a launch that found no room for its threads' local memory.
// It frees all that is kept for other jobs, so the batch ends with this one.
func (b *batch) retryWithRoom(j *job, refusal error) error {
	if err := b.finishUpTo(b.started); err != nil {
		return err
	}
	b.dropFrom(b.started + 1)
	for i := range b.started {
		b.release(&b.jobs[i])
	}
	if len(b.pool.idle) == 0 {
		return refusal
	}
	if err := freeBlocks(b.pool.evict(0)); err != nil {
		return err
	}
	return b.queueKernel(j)
}

// fill queues what a launch's temporaries start as.
func (b *batch) fill(j *job) error {
	var bytes int
	for i := range j.Temporaries {
		bytes += len(j.Temporaries[i].In)
	}
	lane := b.laneFor(bytes, b.up)
	for i, t := range j.Temporaries {
		at, given, zeros := cu.DevicePtr(j.blocks[i].address), int64(len(t.In)), j.blocks[i].zeros
		j.blocks[i].zeros = 0
		if given > 0 {
			if err := b.staging.upload(at, t.In, lane); err != nil {
				return err
			}
		}
		if max(given, zeros) < t.Size {
			if err := cu.MemsetD8Async(at+cu.DevicePtr(given), 0, t.Size-given, b.compute); err != nil {
				return failed("cuMemsetD8Async", err)
			}
		}
	}
	if lane == b.compute {
		return nil
	}
	uploaded, err := record(&j.marks.uploaded, cu.DisableTiming, lane)
	if err != nil {
		return err
	}
	return await(b.compute, uploaded)
}

func (b *batch) readBack(j *job) (err error) {
	var bytes int
	for i := range j.Temporaries {
		bytes += len(j.Temporaries[i].Out)
	}
	if j.done = j.used; bytes == 0 {
		return nil
	}
	lane := b.laneFor(bytes, b.down)
	if lane != b.compute {
		if err := await(lane, j.used); err != nil {
			return err
		}
	}
	for i, t := range j.Temporaries {
		if len(t.Out) > 0 {
			if err := b.staging.download(t.Out, cu.DevicePtr(j.blocks[i].address), lane); err != nil {
				return err
			}
		}
	}
	j.done, err = record(&j.marks.delivered, cu.DisableTiming, lane)
	return err
}

func record(e *cu.Event, flags cu.EventFlags, on cu.Stream) (cu.Event, error) {
	if *e == (cu.Event{}) {
		made, err := cu.MakeEvent(flags)
		if err != nil {
			return *e, failed("cuEventCreate", err)
		}
		*e = made
	}
	return *e, failed("cuEventRecord", e.Record(on))
}

func await(s cu.Stream, e cu.Event) error { return failed("cuStreamWaitEvent", s.Wait(e, 0)) }
