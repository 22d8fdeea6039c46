package device

import (
	"time"

	"github.com/vyre-runtime/vyre/gpu"
)

// A GPU saves driver calls by waiting for a group of launches as one: see
// [gpu.Command.JoinsNext]. It then cannot say which of them is running, so one time limit
// covers the group. If that expires, they are all suspects, and each is run again alone.
//
// So the launches of a group must all be in one stream, whose caller waits for them all anyway.
// They must also have the same time limit, and be known to take a small part of it.
const (
	maxGroup = 64
	// A group's expected time may be at most its time limit divided by groupMargin.
	groupMargin = 32
)

// joinGroup puts the newest command in the group of the one before it, if they may share one.
// The expected time is 0 if it is not known.
func (a *Actor) joinGroup(c *command, expected time.Duration) {
	if c.Op != gpu.OpLaunch || c.Stream == 0 || c.Timed || expected == 0 {
		return
	}
	c.groupSize = 1
	c.groupTime = expected
	if c.index == 0 {
		return
	}
	last := a.batch[c.index-1]
	isOpen := last.groupSize > 0 && last.groupSize < maxGroup
	if isOpen && last.Stream == c.Stream && last.limit == c.limit && last.groupTime+expected <= c.limit/groupMargin {
		last.JoinsNext = true
		c.groupSize = last.groupSize + 1
		c.groupTime = last.groupTime + expected
	}
}

// sharesExpiredLimit reports whether c is a later member of the group whose time limit expired.
func (a *Actor) sharesExpiredLimit(c *command) bool {
	why := &a.interruption
	if why.culprit == nil || !why.overLimit || !why.inKernel {
		return false
	}
	behind := c.index - why.culprit.index
	return behind > 0 && behind < c.groupSize
}
