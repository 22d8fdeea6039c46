package core

import (
	"fmt"
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/core/health"
	"github.com/vyre-runtime/vyre/actors/internal/core/ledger"
	"github.com/vyre-runtime/vyre/actors/internal/core/queue"
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// buffer is a caller's buffer. The ledger keeps its content, and the queue the jobs that use it.
type buffer struct {
	*ledger.Buffer
	jobs queue.Buffer[*job]
	// running counts, for each device, the uses by tasks in flight there.
	running []useCount
	// version counts the writes that have taken effect.
	version  uint64
	released bool
}

type useCount struct{ reads, writes int }

func (c *Core) newBuffer(m *requests.NewBuffer) error {
	fits := func(d *device) bool { return d.HasOpened() && d.checkSize(m.Size) == nil }
	switch {
	case c.phase != serving:
		return requests.ErrClosed
	case c.buffers[m.ID] != nil:
		return nil // The message is being handled again, after a panic.
	}
	content, err := c.ledger.NewBuffer(m)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(c.devices, fits) {
		c.buffers[m.ID] = &buffer{Buffer: content}
		return nil
	}
	c.ledger.Release(content)
	if !slices.ContainsFunc(c.devices, (*device).HasOpened) {
		return c.noDevice()
	}
	return &gpu.Error{Class: gpu.OutOfMemory, Message: fmt.Sprintf("no device has the memory for a buffer of %d bytes", m.Size), Fix: "use smaller buffers"}
}

func (c *Core) releaseBuffer(id requests.ID) {
	if b := c.buffers[id]; b != nil {
		b.released = true
		c.dropBufferIfUnused(b)
	}
}

func (c *Core) dropBufferIfUnused(b *buffer) {
	if b.released && !b.jobs.IsUsed() && c.buffers[b.ID] == b {
		delete(c.buffers, b.ID)
		c.ledger.Release(b.Buffer)
	}
}

// countRunning updates the counts of a device's running reads and writes of a job's buffers.
// change is 1 when the job is sent, and -1 when its task ends.
func (j *job) countRunning(d *device, change int) {
	for i, b := range j.buffers {
		for len(b.running) <= d.index {
			b.running = append(b.running, useCount{})
		}
		if j.work.Uses[i].Writes {
			b.running[d.index].writes += change
		} else {
			b.running[d.index].reads += change
		}
	}
}

// isContended reports whether a job must not start on a device yet, because of another device.
//
// In the queue, jobs on separate parts of a buffer do not wait for each other. But a buffer's unsaved
// changes can be on only one device. So while a device writes any part of it, no other may use it.
func (c *Core) isContended(j *job, d *device) bool {
	if len(c.devices) == 1 || len(j.buffers) == 0 {
		return false
	}
	for i, b := range j.buffers {
		for index, count := range b.running {
			if index != d.index && (count.writes > 0 || (count.reads > 0 && j.work.Uses[i].Writes)) {
				return true
			}
		}
	}
	// An older job that is about to start goes first, so that it cannot starve.
	return slices.ContainsFunc(c.devices, func(other *device) bool {
		return other != d && other.next != nil && other.next.Compare(&j.Item) < 0 && competeForABuffer(j, other.next)
	})
}

func competeForABuffer(a, b *job) bool {
	for _, x := range a.work.Uses {
		for _, y := range b.work.Uses {
			if x.Buffer == y.Buffer && (x.Writes || y.Writes) {
				return true
			}
		}
	}
	return false
}

// ledgerListener implements [ledger.Listener]. It passes the ledger's changes on to the devices and the queue.
type ledgerListener struct{ *Core }

func (c ledgerListener) CopyDropped(device int, id requests.ID) {
	if c.devices[device].Phase == health.Up {
		c.shell.ToDevice(device, &protocol.Free{Buffer: id})
	}
}

func (c ledgerListener) HostMayServe(id requests.ID) {
	if b := c.buffers[id]; b != nil {
		c.queue.AddHostCandidates(&b.jobs)
	}
}

func (c ledgerListener) Unpinned(id requests.ID) { c.dropPipelineIfUnused(c.pipelines[id]) }
