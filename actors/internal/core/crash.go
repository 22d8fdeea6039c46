package core

import (
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/core/health"
	"github.com/vyre-runtime/vyre/actors/internal/core/placement"
	"github.com/vyre-runtime/vyre/actors/internal/core/queue"
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// DeviceCrashed restarts a device whose actor panicked. Its jobs are not to blame, and keep their retries.
func (c *Core) DeviceCrashed(generation protocol.Generation, cause error) {
	d := c.devices[generation.Device]
	if d.Generation == generation && (d.Phase == health.Up || d.Phase == health.Opening) {
		c.restart(d, cause)
		c.schedule()
	}
}

// ValidationCrashed sends the new validation actor the requests that the crashed one had not answered.
func (c *Core) ValidationCrashed(cause error) { c.afterCrash(c.codes.ValidationCrashed(cause)) }

// StoreCrashed sends the new store actor the requests that the crashed one had not answered.
func (c *Core) StoreCrashed(cause error) { c.afterCrash(c.codes.StoreCrashed(cause)) }

func (c *Core) afterCrash(refused []placement.Refused) {
	for _, r := range refused {
		c.codeRefused(r.Code, c.devices[r.Device])
	}
	c.schedule()
}

// Recover repairs the core's state after a panic in the handling of a message. Only the tables of
// requests are assumed to be intact. Recover rebuilds the queue from them, restarts the devices, and
// sends the validation and store actors their unanswered requests again.
//
// If the message is a request that the core had begun to handle, it may have caused the panic, so it
// fails. Any other message is handled again.
func (c *Core) Recover(message any, cause error) {
	if c.phase == finished {
		return
	}
	c.rebuildQueue()
	for _, d := range c.devices {
		switch d.Phase {
		case health.Opening, health.Up:
			c.restartChargingIf(false, d, cause)
		case health.BackingOff:
			c.reopenLater(d)
		default:
			c.shell.StopDevice(d.index)
		}
	}
	for _, j := range oldestFirst(c.jobs) {
		if j.state == committing {
			c.failInterruptedCommit(j, cause)
		}
	}
	wasBegun := c.failIfBegun(message, cause)
	for _, b := range oldestFirst(c.buffers) {
		c.dropBufferIfUnused(b)
	}
	for _, p := range oldestFirst(c.pipelines) {
		c.dropPipelineIfUnused(p)
	}
	c.failJobsThatNoDeviceFits()
	c.answerFinishedCompiles()
	c.afterCrash(slices.Concat(c.codes.ValidationCrashed(cause), c.codes.StoreCrashed(cause)))
	if !wasBegun {
		c.Handle(message)
	}
}

// rebuildQueue takes every unanswered job off its device and queues it afresh.
func (c *Core) rebuildQueue() {
	c.queue = queue.Queue[*job]{}
	for _, d := range c.devices {
		d.activity = activity{}
	}
	for _, b := range c.buffers {
		b.jobs = queue.Buffer[*job]{}
		b.running = nil
	}
	for _, p := range c.pipelines {
		p.jobs = 0
	}
	jobs := oldestFirst(c.jobs)
	slices.SortStableFunc(jobs, func(a, b *job) int { return a.Compare(&b.Item) })
	for _, j := range jobs {
		j.Item = queue.Item[*job]{}
		j.device = nil
		j.task = nil
		if j.state != notAccepted {
			c.enqueue(j)
		}
	}
}

// failInterruptedCommit fails a job whose commit was cut short by a panic, and marks its buffers as lost.
// They may be half updated, and an error is better than wrong content.
func (c *Core) failInterruptedCommit(j *job, cause error) {
	c.ledger.DiscardInterruptedCommit(&j.work, refusal(requests.ErrBufferLost,
		"the buffer could not be restored: "+diag.WithoutFix(cause),
		"write the whole buffer again, and report this bug with the stack in the log"))
	c.fail(j, cause)
}

// failIfBegun reports whether a message is a request that the core had begun to handle, and fails it if so.
func (c *Core) failIfBegun(message any, cause error) (wasBegun bool) {
	switch m := message.(type) {
	case *requests.Dispatch:
		if j := c.jobs[m.ID]; j != nil {
			c.fail(j, cause)
		}
		return m.ID == c.lastRequest
	case *requests.Compile:
		if p := c.compiling[m.ID]; p != nil {
			c.answerCompile(p, cause)
		}
		return m.ID == c.lastRequest
	}
	return false
}
