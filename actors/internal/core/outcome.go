package core

import (
	"encoding/binary"
	"errors"

	"github.com/vyre-runtime/vyre/actors/internal/core/health"
	"github.com/vyre-runtime/vyre/actors/internal/core/ledger"
	"github.com/vyre-runtime/vyre/actors/internal/core/placement"
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// ran handles a device's answer to a task.
func (c *Core) ran(m *protocol.Ran) {
	d := c.currentDevice(m.Generation, health.Up)
	if d == nil {
		return
	}
	t := d.inFlight.find(m.Dispatch)
	if t == nil {
		return
	}
	if errors.Is(m.Fault.Err, gpu.ErrAlreadyLost) {
		c.restart(d, m.Fault.Err)
		return
	}
	d.removeTask(t)
	c.stats.CheckpointTime += m.SaveTime
	c.stats.ReplayTime += m.ReplayTime
	failedUploads := t.run.Uploads[m.Uploaded:]
	switch t.kind {
	case jobTask:
		c.ledger.UploadsFailed(d.index, t.job.work.Buffers, failedUploads)
		c.jobEnded(t, d, m)
	case checkpointTask:
		c.checkpointEnded(t, d, m)
	case replayTask:
		c.ledger.UploadsFailed(d.index, t.segment.Buffers, failedUploads)
		c.replayEnded(t, d, m)
	}
	if d.pendingLoss != nil && !d.isRunning() {
		c.restart(d, d.pendingLoss)
	}
}

// jobEnded commits, requeues or fails a job whose task has been answered.
func (c *Core) jobEnded(t *task, d *device, m *protocol.Ran) {
	j, fault := t.job, m.Fault
	// A follower may have read what a failed job left half done, so even a trap may not be its own fault.
	followedAFailure := !m.Skipped && !j.isAnswered() && !fault.Spoiled && t.run.Follows && !j.canCommit(d)
	if m.Skipped || followedAFailure {
		c.runAgain(j, d, m)
		return
	}
	d.jobsEnded++
	isHarmlessFault := fault.Class == gpu.KernelFault && !fault.Spoiled
	if j.isLaunch() && !j.needsGrid && (fault.Err == nil || isHarmlessFault) {
		c.kernelFinished(j, d, m)
	}
	switch {
	case fault.Err != nil || j.isAnswered():
		c.jobFailed(j, d, fault, m)
	case !j.canCommit(d):
		c.runAgain(j, d, m)
	case j.needsGrid:
		c.gotGrid(j, m.Outputs)
	case j.request.Lease.Decide():
		c.succeed(t, d, m)
	default:
		c.jobFailed(j, d, protocol.Fault{Err: errCancelled}, m)
	}
}

// kernelFinished records a launch that ended and left the device working, even if the kernel trapped.
func (c *Core) kernelFinished(j *job, d *device, m *protocol.Ran) {
	d.KernelFinished()
	d.stepTime += (m.StepTime - d.stepTime) / 4
	j.pipeline.timing.add(m.StepTime, placement.Blocks(&j.launch))
	j.pipeline.history.launchFinished(j)
}

// succeed commits a job, and answers it.
func (c *Core) succeed(t *task, d *device, m *protocol.Ran) {
	j := t.job
	j.state = committing
	if len(j.work.Uses) > 0 {
		c.commit(t, d, m)
	}
	if j.lostOn != nil && j.lostOn != d {
		c.event(messages.FailedOver, d, j.kernelName(), nil)
	}
	c.endRecovery(d)
	c.countOutcome(j, nil)
	isFirstAttempt := t == &j.firstTask
	c.answer(j, requests.Dispatched{Outputs: m.Outputs, Reusable: isFirstAttempt, Device: d.Name, KernelTime: m.KernelTime, Retries: j.retries})
	if isFirstAttempt {
		c.spareJobs.put(j)
	}
}

// commit makes a job's writes take effect: with a checkpoint if its task took one, and otherwise
// as an entry in a journal.
func (c *Core) commit(t *task, d *device, m *protocol.Ran) {
	j := t.job
	for i, b := range j.buffers {
		if j.work.Uses[i].Writes {
			b.version++
		}
	}
	if t.checkpoint != nil {
		var written []byte
		if j.request.Op == requests.Write {
			written = j.request.Args[0].Data
		}
		c.ledger.CommitWithCheckpoint(&j.work, d.index, t.checkpoint, m.Saved, written)
		return
	}
	entry := ledger.Entry{Step: t.run.Step, ExtraBytes: j.extraBytes(d), Bytes: j.entryBytes(), Time: m.StepTime}
	if j.isLaunch() {
		entry.Pipeline = j.pipeline.id
		entry.Code = j.code.ID
	}
	if m.Recorded != nil {
		entry.Step.Args = m.Recorded
	}
	c.ledger.Commit(&j.work, d.index, entry, j.work.WritesDurable && c.isExact(j, d))
}

// gotGrid is called when the grid of an indirect dispatch has been read. It queues the job again as
// a direct dispatch. The job keeps its place, ahead of any job that could change the grid.
func (c *Core) gotGrid(j *job, grid []byte) {
	for axis := range j.size {
		j.size[axis] = int(binary.LittleEndian.Uint32(grid[4*axis:]))
	}
	j.needsGrid = false
	c.requeue(j)
	c.failIfNoDeviceFits(j)
}

// undo rolls back whatever a task that will not be committed may have written.
func (c *Core) undo(j *job, d *device, m *protocol.Ran) {
	d.inFlight.noFollowers = true
	if m.Touched {
		c.ledger.Undo(&j.work, d.index)
	}
}

// runAgain requeues a job whose task was wasted because another job failed. That does not count as a retry.
func (c *Core) runAgain(j *job, d *device, m *protocol.Ran) {
	c.undo(j, d, m)
	c.requeue(j)
	c.failIfNoDeviceFits(j)
}
