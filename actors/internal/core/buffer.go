package core

import (
	"container/list"
	"fmt"
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/messages"
)

// buffer is a device buffer. With no journal it is clean: its content is its
// image, and any device may hold a copy. With one, its content is what a replay
// of that journal would give, and only the journal's home holds a copy.
type buffer struct {
	id      messages.ID
	size    int64
	scratch bool
	// charge is its share of the host memory for checkpoints.
	charge int64

	// image is the checkpoint, or nil for zeros. The next is read into spare, so
	// that a loss half-way spoils nothing. An image that was lent is not reused.
	image, spare []byte
	lent         bool

	journal *journal
	// readers are the journals whose replay starts from the image of this clean
	// buffer.
	readers set[*journal]
	// inexact means that a replay may give another content.
	inexact bool
	// lost is ErrScratchLost until a job has been told, or else why the buffer is
	// unusable until it is overwritten.
	lost error

	// copies has for each device its place among the resident, or nil.
	copies []*list.Element
	// users are its accepted jobs, oldest first, and writers those of them that write.
	users, writers []use
	// gone follows released once no job is left. A journal may still need it.
	released, gone bool
}

// use is one job's use of one buffer.
type use struct {
	job    *job
	buffer *buffer
	writes bool
}

func (b *buffer) isOn(d *device) bool {
	return d.life.Device < len(b.copies) && b.copies[d.life.Device] != nil
}

func (c *Core) newBuffer(m *messages.NewBuffer) error {
	if c.closing {
		return messages.ErrClosed
	}
	if c.buffers[m.ID] != nil {
		return nil // A panic has had the message handled twice.
	}
	b := &buffer{id: m.ID, size: m.Size, scratch: m.Scratch}
	switch {
	case m.Scratch:
	case m.ReadOnly:
		b.charge = m.Size
	default:
		b.charge = 2 * min(m.Size, math.MaxInt64/2)
	}
	if free := c.policy.CheckpointBytes - c.stats.CheckpointBytes; b.charge > free {
		return &diag.Error{
			Message: fmt.Sprintf("a buffer of %d bytes needs %d bytes of host memory for its checkpoints, and %d of %d are free",
				m.Size, b.charge, free, c.policy.CheckpointBytes),
			Fix: "release other buffers, declare it read-only or scratch, or raise Config.CheckpointBytes",
			Err: messages.ErrCheckpointLimit,
		}
	}
	if !slices.ContainsFunc(c.devices, func(d *device) bool { return d.wasOpen }) {
		return c.noDevice()
	}
	if !slices.ContainsFunc(c.devices, func(d *device) bool { return d.wasOpen && d.holds(m.Size) == nil }) {
		return &gpu.Error{Class: gpu.OutOfMemory, Message: fmt.Sprintf("no device has the memory for a buffer of %d bytes", m.Size), Fix: "use smaller buffers"}
	}
	c.buffers[m.ID] = b
	c.stats.CheckpointBytes += b.charge
	return nil
}

func (c *Core) releaseBuffer(id messages.ID) {
	if b := c.buffers[id]; b != nil {
		b.released = true
		c.dropIfReleased(b)
	}
}

// dropIfReleased frees a released buffer that no job needs. What a journal still
// needs of it counts against the journal's bound.
func (c *Core) dropIfReleased(b *buffer) {
	if !b.released || b.gone || len(b.users) > 0 {
		return
	}
	b.gone, b.spare = true, nil
	delete(c.buffers, b.id)
	c.stats.CheckpointBytes -= b.charge
	c.dropCopies(b, nil)
	k := b.journal
	if k != nil {
		k.living--
	} else if len(b.readers.members) > 0 {
		k = b.readers.members[0]
	}
	if k != nil {
		c.grow(k, int64(len(b.image)), 0)
		c.dropIfUseless(k)
		c.enforceBounds(k.home, 0)
	}
}

// setImage makes bytes the checkpoint of a buffer.
func (b *buffer) setImage(bytes []byte, keepSpare bool) {
	if b.spare = nil; keepSpare && !b.lent && !b.scratch {
		b.spare = b.image
	}
	b.image, b.lent = bytes, false
}

func (d *device) addCopy(b *buffer) {
	b.copies = append(b.copies, make([]*list.Element, max(0, d.life.Device+1-len(b.copies)))...)
	b.copies[d.life.Device] = d.resident.PushBack(b)
	d.usedBytes += b.size
}

func (c *Core) dropCopy(b *buffer, d *device) {
	if !b.isOn(d) {
		return
	}
	d.resident.Remove(b.copies[d.life.Device])
	b.copies[d.life.Device] = nil
	if d.usedBytes -= b.size; d.state == up {
		c.shell.ToDevice(d.life.Device, &protocol.Free{Buffer: b.id})
	}
}

func (c *Core) dropCopies(b *buffer, except *device) {
	for _, d := range c.devices {
		if d != except {
			c.dropCopy(b, d)
		}
	}
}
