package core

import (
	"github.com/vyre-runtime/vyre/actors/internal/core/health"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// Stats returns the counters.
func (c *Core) Stats() requests.State {
	stats := c.stats
	totals := &c.ledger.Totals
	stats.Checkpoints = totals.Checkpoints
	stats.Replayed = totals.Replayed
	stats.JournalBytes = totals.JournalBytes
	stats.CheckpointBytes = totals.CheckpointBytes
	stats.Evictions += totals.Evictions
	stats.Buffers = len(c.buffers)
	stats.Pending = len(c.jobs)
	for _, d := range c.devices {
		stats.Open = stats.Open || d.State() == messages.StateUp
		stats.Ready = stats.Ready || (c.phase == serving && d.IsReady())
	}
	return stats
}

// Devices describes the devices.
func (c *Core) Devices() []messages.DeviceInfo {
	list := make([]messages.DeviceInfo, 0, len(c.devices))
	for _, d := range c.devices {
		if d.Membership != health.Leaving {
			list = append(list, messages.DeviceInfo{Name: d.Name, Profile: d.Profile, Down: !d.InService()})
		}
	}
	return list
}

// Inspect describes what the devices are doing.
func (c *Core) Inspect() messages.Status {
	found := messages.Status{Closing: c.phase != serving}
	for _, d := range c.devices {
		if d.Phase == health.Ended || d.Membership == health.Leaving {
			continue
		}
		pipelines := map[requests.ID]bool{}
		for _, code := range c.codes.Loaded(d.index) {
			if !c.pipelines[code.Pipeline].isInternal {
				pipelines[code.Pipeline] = true
			}
		}
		buffers, bytes := c.ledger.Usage(d.index)
		found.Devices = append(found.Devices, messages.DeviceStatus{
			Name: d.Name, Profile: d.Profile, State: d.State(), LastError: d.LastError,
			UsedBytes: bytes + d.inFlight.sliceBytes, Running: len(d.inFlight.tasks), Pipelines: len(pipelines), Buffers: buffers,
		})
	}
	return found
}
