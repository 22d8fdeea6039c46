package core

import (
	"cmp"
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
	readers []*journal
	// inexact means that a replay may give another content.
	inexact bool
	// lost is ErrScratchLost until a job has been told, or else why the buffer is
	// unusable until it is overwritten.
	lost error

	// usedAt is for each device the tick of its copy's last use, or 0 for no copy.
	usedAt []uint64
	// users are its accepted jobs, oldest first.
	users []use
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
	return d.life.Device < len(b.usedAt) && b.usedAt[d.life.Device] != 0
}

func (c *Core) newBuffer(m *messages.NewBuffer) error {
	if c.closing {
		return messages.ErrClosed
	}
	if c.buffers[m.ID] != nil {
		return nil // A panic has had the message handled twice.
	}
	b := &buffer{id: m.ID, size: m.Size, scratch: m.Scratch, usedAt: make([]uint64, len(c.devices))}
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
	if k == nil && len(b.readers) > 0 {
		k = b.readers[0]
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

func (c *Core) addCopy(b *buffer, d *device) {
	b.usedAt = append(b.usedAt, make([]uint64, len(c.devices)-len(b.usedAt))...)
	b.usedAt[d.life.Device], d.resident[b.id] = d.lastTask, b
	d.usedBytes += b.size
}

func (c *Core) dropCopy(b *buffer, d *device) {
	if !b.isOn(d) {
		return
	}
	b.usedAt[d.life.Device] = 0
	delete(d.resident, b.id)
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

// holds refuses work that would not fit the device even if it were empty.
func (d *device) holds(bytes int64) error {
	if limit := d.profile.MemoryBytes; limit > 0 && bytes > limit {
		return &gpu.Error{Class: gpu.OutOfMemory, Message: fmt.Sprintf("out of memory: the work needs %d bytes, and the device has %d", bytes, limit),
			Detail: d.name, Fix: "split the data over several dispatches, or use a larger device"}
	}
	return nil
}

// admit makes room for a task's buffers and extra bytes, and lists the buffers to
// upload. It reports false if it had to begin a checkpoint first.
func (c *Core) admit(d *device, buffers []*buffer, extra int64) (uploads []*buffer, ok bool) {
	c.tick++
	for _, b := range buffers {
		if b.isOn(d) {
			b.usedAt[d.life.Device] = c.tick
		} else {
			uploads, extra = append(uploads, b), extra+b.size
		}
	}
	if limit := d.profile.MemoryBytes; limit > 0 && d.usedBytes+extra > limit {
		return uploads, c.evictBuffers(d, buffers, limit-extra)
	}
	return uploads, true
}

// idleBuffers lists what can be evicted, least recently used first. A scratch
// buffer with content stays, since the host has set no memory aside for it.
func (d *device) idleBuffers(needed []*buffer) (idle []*buffer) {
	keep := make(map[*buffer]bool, len(needed))
	for _, b := range needed {
		keep[b] = true
	}
	for _, b := range d.resident {
		if !keep[b] && (b.journal == nil || (!b.scratch && b.journal.failures < maxChoreFailures)) {
			idle = append(idle, b)
		}
	}
	slices.SortFunc(idle, func(a, b *buffer) int {
		return cmp.Or(cmp.Compare(a.usedAt[d.life.Device], b.usedAt[d.life.Device]), cmp.Compare(a.id, b.id))
	})
	return idle
}

// evictBuffers evicts until the device's buffers take at most goal bytes, or
// none is idle. It reports false if it had to begin a checkpoint first.
func (c *Core) evictBuffers(d *device, needed []*buffer, goal int64) bool {
	before := c.stats.Evictions
	for _, b := range d.idleBuffers(needed) {
		if d.usedBytes <= goal {
			break
		}
		if b.journal != nil {
			c.checkpoint(b.journal, d)
			break
		}
		c.dropCopy(b, d)
		c.stats.Evictions++
	}
	if c.stats.Evictions > before {
		c.event(messages.Evicted, d, nil, nil)
	}
	return !d.isRunning()
}

// needed is what the device's next job will use.
func (d *device) needed() ([]*buffer, *pipeline) {
	if j := d.firstJob(); j != nil {
		return j.buffers, j.pipeline
	}
	return nil, nil
}

func (c *Core) idlePipelines(d *device) (idle []*pipeline) {
	_, needed := d.needed()
	for _, p := range inOrder(c.pipelines) {
		if p != needed && p.on(d).stage == loaded {
			idle = append(idle, p)
		}
	}
	return idle
}

// crowd follows a device's running out of memory. It reports whether anything
// can be evicted, so that a second attempt may fare better.
func (c *Core) crowd(d *device) bool {
	needed, _ := d.needed()
	d.crowded = d.state == up && (len(d.idleBuffers(needed)) > 0 || len(c.idlePipelines(d)) > 0)
	return d.crowded
}

// clearOut evicts whatever is idle on a crowded device.
func (c *Core) clearOut(d *device) {
	if needed, _ := d.needed(); !c.evictBuffers(d, needed, -1) {
		return
	}
	for _, p := range c.idlePipelines(d) {
		at := p.on(d)
		c.shell.ToDevice(d.life.Device, &protocol.Unload{Handle: at.handle})
		at.loseHandle()
		c.stats.Evictions++
		c.event(messages.Evicted, d, p, nil)
	}
	d.crowded, d.backlog = false, nil
}
