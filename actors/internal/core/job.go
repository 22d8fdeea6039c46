package core

import (
	"errors"

	"github.com/vyre-runtime/vyre/actors/internal/core/ledger"
	"github.com/vyre-runtime/vyre/actors/internal/core/placement"
	"github.com/vyre-runtime/vyre/actors/internal/core/queue"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// job is an accepted request: a launch, a read, a write or a prefetch. It is in the queue,
// is the next to start on a device, or has a task there.
type job struct {
	queue.Item[*job]
	request *requests.Dispatch
	state   jobState

	// work describes the job's reads and writes. buffers[i] is the buffer of work.Uses[i].
	work    ledger.Work
	buffers []*buffer
	// sliceBytes is the device memory that the job's slices need. dataBytes is the size of its input data.
	sliceBytes, dataBytes int64

	// pipeline and geometry are set only for a launch.
	pipeline *pipeline
	geometry

	// device is the device that the job is assigned to or is running on. task is its attempt in flight, if any.
	// Both are nil while the job is queued.
	device *device
	task   *task
	// firstTask is the task of the first attempt. It is kept here to save an allocation.
	firstTask task
	attempts
}

type jobState uint8

const (
	// notAccepted is the state of a job until its request has been checked and queued.
	notAccepted jobState = iota
	accepted
	// committing lasts while the job's result is entered in the ledger. See [Core.Recover].
	committing
	// An answered job may still be running, as after a cancel. Other jobs wait for it until it stops.
	answered
	// A removed job has been answered and has stopped, so nothing waits for it.
	removed
)

// geometry is the grid, the block and the code with which a job launches.
type geometry struct {
	// size is the grid in blocks or in threads, as the caller gave it. needsGrid means that the dispatch is
	// indirect, and its size has yet to be read from a buffer.
	size      [3]int
	needsGrid bool
	// launch and code are for the device that was last considered.
	launch gpu.Launch
	code   *placement.Code
	// planned caches the launch for devices whose kind is plannedFor.
	planned    gpu.Launch
	plannedFor uint64
}

func (j *job) isLaunch() bool { return j.request.Op == requests.Launch }

func (j *job) isAnswered() bool { return j.state >= answered }

// kernelName is "" unless the job is a launch.
func (j *job) kernelName() string {
	if !j.isLaunch() {
		return ""
	}
	return j.pipeline.code.Name()
}

func (c *Core) dispatch(m *requests.Dispatch) {
	j := c.spareJobs.get()
	j.request = m
	j.size = m.Shape.Size
	j.needsGrid = m.Grid != nil
	c.jobs[m.ID] = j
	c.lastRequest = m.ID
	if err := c.resolve(j); err != nil {
		c.fail(j, err)
		return
	}
	c.enqueue(j)
	c.failIfNoDeviceFits(j)
}

// resolve finds the pipeline and the buffers that a job's request names.
func (c *Core) resolve(j *job) error {
	m := j.request
	switch {
	case c.phase != serving:
		return requests.ErrClosed
	case m.Stream != nil && m.Stream.Broken:
		return requests.ErrDependency
	case j.isLaunch():
		j.pipeline = c.pipelines[m.Pipeline]
		if j.pipeline == nil || j.pipeline.released {
			return requests.ErrReleased
		}
	}
	for i := range m.Args {
		arg := &m.Args[i]
		j.dataBytes += int64(len(arg.Data))
		j.work.ResultEscapes = j.work.ResultEscapes || arg.ReadBack
		if arg.IsSlice {
			j.sliceBytes += arg.Size
		}
		if arg.Buffer == 0 {
			continue
		}
		b := c.buffers[arg.Buffer]
		if b == nil || b.released {
			return requests.ErrReleased
		}
		for used := range arg.Ranges {
			j.buffers = append(j.buffers, b)
			c.ledger.AddUse(&j.work, ledger.Use{Buffer: b.Buffer, Span: used.Span, Writes: used.Written})
		}
	}
	return nil
}

// enqueue accepts a job that has been resolved.
func (c *Core) enqueue(j *job) {
	j.Value = j
	j.MayRunOnHost = !j.isLaunch()
	j.state = max(j.state, accepted)
	if j.isLaunch() {
		j.pipeline.jobs++
	}
	for i, u := range j.work.Uses {
		j.Use(&j.buffers[i].jobs, u.Span, u.Writes)
	}
	c.queue.Accept(&j.Item, uint64(j.streamID()))
}

// streamID is 0 for a job that is in no stream.
func (j *job) streamID() requests.ID {
	if j.request.Stream == nil {
		return 0
	}
	return j.request.Stream.ID
}

// requeue puts a job that has no task back in the queue, unless it has been answered.
func (c *Core) requeue(j *job) {
	if j.isAnswered() {
		c.remove(j)
		return
	}
	j.unassign()
	j.hasFreedMemory = false
	c.queue.Requeue(&j.Item)
}

func (j *job) unassign() {
	if j.device != nil && j.device.next == j {
		j.device.next = nil
	}
	j.device = nil
}

// fail answers a job with an error, and fails the later jobs of its stream too. A failed job has
// changed no buffer, so other jobs that were waiting for it go on as if it had never been sent.
func (c *Core) fail(j *job, err error) {
	if j.isAnswered() {
		return
	}
	var rest []*job
	for next := j.NextInStream(); next != nil; next = next.NextInStream() {
		rest = append(rest, next.Value)
	}
	if stream := j.request.Stream; stream != nil {
		stream.Broken = true
	}
	c.countOutcome(j, err)
	c.answer(j, requests.Dispatched{Err: err})
	for _, later := range rest {
		if !later.isAnswered() {
			c.countOutcome(later, err)
			c.answer(later, requests.Dispatched{Err: afterFailureInStream(err)})
		}
	}
}

// answer sends a job's result to its caller. If the job is still running, it goes on blocking the jobs
// that depend on it, until its device reports that it has stopped.
func (c *Core) answer(j *job, result requests.Dispatched) {
	request := j.request
	wasAccepted := j.state != notAccepted
	j.state = answered
	delete(c.jobs, request.ID)
	switch {
	case j.task != nil:
		c.abort(j)
	case wasAccepted:
		c.remove(j)
	}
	if result.Err != errCancelled { //nolint:errorlint // errCancelled is never wrapped
		c.shell.Dispatched(request, result)
	}
}

func (c *Core) countOutcome(j *job, err error) {
	switch {
	case !j.isLaunch():
	case err == nil:
		c.stats.Succeeded++
	case errors.Is(err, errCancelled):
		c.stats.Cancelled++
	default:
		c.stats.Failed++
	}
}

// remove takes an answered job out of the queue. It frees any released buffer or pipeline that only
// this job was still using.
func (c *Core) remove(j *job) {
	if j.state == removed {
		return
	}
	j.state = removed
	j.unassign()
	c.queue.Finish(&j.Item)
	for _, b := range j.buffers {
		c.dropBufferIfUnused(b)
	}
	if j.isLaunch() {
		j.pipeline.jobs--
		c.dropPipelineIfUnused(j.pipeline)
	}
}
