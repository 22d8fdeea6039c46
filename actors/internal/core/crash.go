package core

import (
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/messages"
)

// maxCrashes bounds how often one request is sent to an actor that then dies.
const maxCrashes = 8

// DeviceCrashed restarts a device whose actor panicked. Its jobs are not to
// blame, and keep their retries.
func (c *Core) DeviceCrashed(life protocol.Life, cause error) {
	if d := c.devices[life.Device]; d.life == life && (d.state == up || d.state == opening) {
		c.restart(d, cause, true)
		c.proceed()
	}
}

// ValidationCrashed asks a new validation actor whatever the old one owed.
func (c *Core) ValidationCrashed(cause error) { c.askAgain(validating, cause) }

// StoreCrashed asks a new store actor whatever the old one owed.
func (c *Core) StoreCrashed(cause error) { c.askAgain(lowering, cause) }

func (c *Core) askAgain(lost stage, cause error) {
	for _, p := range inOrder(c.pipelines) {
		for _, d := range c.devices {
			at := p.on(d)
			if at.stage != lost {
				continue
			}
			if at.crashes++; at.crashes < maxCrashes {
				c.ask(p, d)
			} else {
				c.refuse(p, d, cause)
			}
		}
	}
	c.proceed()
}

// Recover mends the core after a panic cut short its handling of message. It
// trusts only its tables: it rebuilds the queue from them, restarts the devices,
// and asks again for whatever is outstanding.
//
// A request that the core had begun on may be the cause, and fails. Any other
// message is handled again.
func (c *Core) Recover(message any, cause error) {
	c.queue = queue{}
	for _, j := range c.jobs {
		j.place, j.device, j.task = place{}, nil, nil
	}
	for _, d := range c.devices {
		for _, t := range d.flight.tasks {
			if j := t.job; j != nil && j.answered {
				j.place = place{}
				c.leave(j)
			}
			t.job = nil
		}
		d.job = nil
	}
	for _, b := range inOrder(c.buffers) {
		for _, u := range slices.Clone(b.users) {
			if u.job.answered {
				u.job.place = place{}
				c.leave(u.job)
			}
		}
	}
	for _, j := range inOrder(c.jobs) {
		c.queue.add(j)
	}
	for _, d := range c.devices {
		switch d.state {
		case opening, up:
			c.restart(d, cause, false)
		case resting:
			c.rest(d)
		default:
			c.shell.StopDevice(d.life.Device)
		}
	}
	for _, j := range inOrder(c.jobs) {
		if j.committing {
			c.distrust(j, cause)
		}
	}
	handled := c.failIfBegun(message, cause)
	c.sweepQueue()
	c.settleCompiles()
	c.askAgain(validating, cause)
	c.askAgain(lowering, cause)
	if !handled {
		c.Handle(message)
	}
}

// distrust gives up the buffers of a commit that was cut short: an error is
// better than a content that nobody can vouch for.
func (c *Core) distrust(j *job, cause error) {
	lost := runtimeError{&diag.Error{
		Message: "the buffer could not be restored: " + withoutFix(cause),
		Fix:     "write the whole buffer again, and report this bug with the stack in the log", Err: messages.ErrBufferLost,
	}}
	for _, k := range j.related() {
		c.lose(k, lost)
	}
	for _, u := range j.uses {
		if u.writes {
			u.buffer.lost = lost
		}
	}
	c.fail(j, cause)
}

func (c *Core) failIfBegun(message any, cause error) (begun bool) {
	switch m := message.(type) {
	case *messages.Dispatch:
		if j := c.jobs[m.ID]; j != nil {
			c.answer(j, messages.Dispatched{Err: cause})
		}
		return m.ID == c.newest
	case *messages.Compile:
		if p := c.compiling[m.ID]; p != nil {
			c.answerCompile(p, cause)
		}
		return m.ID == c.newest
	}
	return false
}
