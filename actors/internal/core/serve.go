package core

import "github.com/vyre-runtime/vyre/messages"

// needsNoDevice reports whether a job is a copy that a buffer's image can serve.
func (j *job) needsNoDevice() bool {
	if j.pipeline != nil {
		return false
	}
	b := j.buffers[0]
	return b.journal == nil && (!j.uses[0].writes || (j.overwrites() && len(b.readers.members) == 0 && !b.scratch))
}

func (c *Core) serveCopies() {
	for copies := &c.queue.copies; len(copies.members) > 0; {
		j := copies.members[0]
		if copies.remove(j); !c.queue.parkIfBlocked(j) && j.needsNoDevice() {
			c.serve(j)
		}
	}
}

func (c *Core) serve(j *job) {
	if c.failIfLost(j) {
		return
	}
	if !j.request.Lease.Decide() {
		c.fail(j, errWithdrawn)
		return
	}
	b, arg, result := j.buffers[0], &j.request.Args[0], messages.Dispatched{Shared: true}
	if arg.Written {
		b.setImage(arg.Data, false)
		b.lost = nil
		c.dropCopies(b, nil)
	} else if b.image != nil {
		result.Outputs, b.lent = b.image[arg.Offset:][:arg.Size], true
	}
	c.answer(j, result)
}
