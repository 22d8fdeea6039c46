package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/actors/internal/core/ledger"
	"github.com/vyre-runtime/vyre/actors/internal/core/placement"
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/internal/requests"
)

type taskKind uint8

const (
	jobTask taskKind = iota
	checkpointTask
	replayTask
)

// task is one message of work for a device: an attempt at a job, a checkpoint or a replay.
type task struct {
	kind taskKind
	run  protocol.Run
	// job and cost are set in a jobTask.
	job  *job
	cost taskCost
	// journal is set in a checkpointTask and a replayTask. segment is the part of it that a replayTask runs.
	journal *ledger.Journal
	segment *ledger.Segment
	// checkpoint is set in a checkpointTask, and in a jobTask that commits with one.
	checkpoint *ledger.Checkpoint
}

// inFlight is the tasks that a device has not yet answered, oldest first.
type inFlight struct {
	tasks []*task
	// taskCost is the sum of the tasks' costs.
	taskCost
	// noFollowers means that no task may be sent until all of these have been answered.
	noFollowers bool
}

// taskCost is what a task in flight is expected to use, or the sum of that over several tasks.
type taskCost struct {
	time time.Duration
	// sliceBytes is device memory for slices, and entryBytes is host memory for journal entries.
	sliceBytes, entryBytes int64
	// durable counts the tasks that write a buffer which is not scratch. inexact counts those of
	// them whose replay might give other bits.
	durable, inexact int64
}

func (w *taskCost) add(other *taskCost, sign int64) {
	w.time += other.time * time.Duration(sign)
	w.sliceBytes += other.sliceBytes * sign
	w.entryBytes += other.entryBytes * sign
	w.durable += other.durable * sign
	w.inexact += other.inexact * sign
}

// find returns the task of a dispatch, or nil if there is none. The ID 0 finds a checkpoint or a replay.
func (f *inFlight) find(dispatch requests.ID) *task {
	for _, t := range f.tasks {
		if t.run.Dispatch == dispatch {
			return t
		}
	}
	return nil
}

// newJobTask makes the task for an attempt at a job. The caller adds any uploads and checkpoint.
func (c *Core) newJobTask(j *job, d *device) *task {
	t := &j.firstTask
	if t.job != nil {
		t = new(task) // A device may still be reading the first task.
	}
	t.job = j
	t.cost = taskCost{time: j.expectedTime(), sliceBytes: j.sliceBytes}
	if j.work.WritesDurable {
		t.cost.durable = 1
		t.cost.entryBytes = j.entryBytes()
		// Bytes are marked inexact only at a commit, so a task ahead may yet make the inputs so.
		if !c.isExact(j, d) || d.inFlight.inexact > 0 || j.work.ReadsInexact() {
			t.cost.inexact = 1
		}
	}

	request := j.request
	run := &t.run
	run.Dispatch = request.ID
	run.Stream = j.streamID()
	run.Lease = &request.Lease
	run.Trail = request.Trail
	run.Record = j.work.WritesDurable && j.sliceBytes > 0
	run.Step.Op = request.Op
	run.Step.Args = request.Args
	if j.isLaunch() {
		run.Step.Launch = j.launch
		run.Step.Timed = request.Shape.Timed
		run.Step.TimeLimit = cmp.Or(request.Shape.TimeLimit, c.policy.TimeLimit)
		j.code.Bind(&run.Step, d.index)
		if j.pipeline.timing.isKnown() {
			run.Expected = max(t.cost.time, 1)
		}
	}
	return t
}

// send gives a device a task.
func (c *Core) send(t *task, d *device) {
	f := &d.inFlight
	t.run.Follows = d.isRunning()
	if !t.run.Follows {
		f.noFollowers = t.kind != jobTask || t.checkpoint != nil || len(t.run.Uploads) > 0 || !t.job.canShareDevice()
	}
	if j := t.job; j != nil {
		j.unassign()
		j.device = d
		j.task = t
		j.countRunning(d, 1)
		c.tasksSinceSuspect++
		if j.isSuspect() {
			c.tasksSinceSuspect = 0
		}
	}
	f.tasks = append(f.tasks, t)
	f.add(&t.cost, 1)
	d.lastTask = c.nextSerial()
	c.shell.ToDevice(d.index, &t.run)
}

func (d *device) removeTask(t *task) {
	f := &d.inFlight
	i := slices.Index(f.tasks, t)
	f.tasks = slices.Delete(f.tasks, i, i+1)
	f.add(&t.cost, -1)
	if t.job != nil {
		t.job.task = nil
		t.job.countRunning(d, -1)
	}
}

// abort tells a device that the task of an answered job is no longer wanted.
func (c *Core) abort(j *job) {
	j.request.Lease.Abandon()
	j.device.inFlight.noFollowers = true
	c.shell.ToDevice(j.device.index, &protocol.Abort{})
}

// timing estimates how long a pipeline's launches take.
type timing struct {
	// stepTime is the estimated time of a launch, and blocks is the size of the grid that it applies to.
	stepTime time.Duration
	blocks   float64
}

func (t *timing) isKnown() bool { return t.blocks > 0 }

// add records a launch. A longer time replaces the estimate, and a shorter one at most halves it.
func (t *timing) add(stepTime time.Duration, blocks float64) {
	t.stepTime = max(stepTime, t.stepTime/2)
	t.blocks = blocks
}

// expectedTime estimates a job's time. A kernel that has never run is assumed to be long.
func (j *job) expectedTime() time.Duration {
	if !j.isLaunch() {
		return time.Duration(j.request.Args[0].Size / bytesPerNanosecond)
	}
	kernel := shortBacklog
	if known := &j.pipeline.timing; known.isKnown() {
		scale := max(1, placement.Blocks(&j.launch)/known.blocks)
		kernel = time.Duration(min(float64(known.stepTime)*scale, float64(time.Hour)))
	}
	return max(kernel, time.Duration((j.sliceBytes+j.dataBytes)/bytesPerNanosecond))
}
