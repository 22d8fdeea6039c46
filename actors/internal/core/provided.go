package core

import (
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/core/health"
	"github.com/vyre-runtime/vyre/messages"
)

// A provider, such as a cluster, adds and removes devices while the tree runs. It does so by offering
// a list of all the devices that it has. A device that drops off the list is removed in two steps:
//
//  1. It is withdrawn. If there is no other device, it keeps working until no work is left.
//  2. It is leaving. It finishes its tasks, checkpoints its journals, and is closed.
//
// The next device to be added reuses its index.

func (d *device) hasLeft() bool { return d.Membership == health.Leaving && d.Phase == health.Ended }

// Name returns the name of the device at an index.
func (c *Core) Name(index int) string { return c.devices[index].Name }

// offered handles a provider's list of devices. It opens the new ones, and withdraws those that are missing.
func (c *Core) offered(names []string) {
	if c.phase == finished {
		return
	}
	known := map[string]*device{}
	for _, d := range c.devices {
		if d.Membership == health.Offered {
			d.Membership = health.Withdrawn
		}
		if !d.hasLeft() {
			known[d.Name] = d
		}
	}
	for _, name := range names {
		switch d := known[name]; {
		case d == nil:
			known[name] = c.addDevice(name, health.Offered)
			c.open(known[name])
		case d.Membership == health.Leaving:
			c.cancelLeaving(d)
		case d.Membership == health.Withdrawn:
			d.Membership = health.Offered
			c.probeSoon(d)
		}
	}
	c.checkStart()
}

// cancelLeaving puts a leaving device back in service, since it has been offered again.
func (c *Core) cancelLeaving(d *device) {
	d.CancelLeaving()
	c.event(messages.DeviceJoined, d, "", nil)
	for _, p := range oldestFirst(c.compiling) {
		c.requestLoad(p.code, d)
	}
}

// probeSoon skips the back-off of a device that is down, since being offered again may mean that it works.
func (c *Core) probeSoon(d *device) {
	switch {
	case !d.IsDown():
	case d.Phase == health.BackingOff:
		c.open(d)
	default:
		d.SkipNextBackoff()
	}
}

// continueRemoval takes the next step in removing a device that is withdrawn or leaving. It reports
// whether that may have freed work for other devices.
func (c *Core) continueRemoval(d *device) (changed bool) {
	if d.Membership == health.Withdrawn {
		isStaying := func(other *device) bool { return other.InService() && other.Membership < health.Withdrawn }
		isLast := !slices.ContainsFunc(c.devices, isStaying)
		// The last device saves its buffers before it is down, since no other could serve a read of them.
		if isLast && d.Phase == health.Up && (d.isRunning() || c.hasUnansweredRequests() || c.checkpointNextJournal(d)) {
			return false
		}
		c.beginLeaving(d)
		changed = true
	}
	if d.isIdle() && !c.checkpointNextJournal(d) {
		c.close(d, d.LastError)
		changed = true
	}
	return changed
}

func (c *Core) beginLeaving(d *device) {
	d.BeginLeaving()
	if d.next != nil {
		c.requeue(d.next)
	}
	c.event(messages.DeviceLeft, d, "", nil)
	if d.Phase == health.Opening {
		c.close(d, d.LastError)
	}
	c.adjustToFewerDevices()
}

// checkpointNextJournal begins a checkpoint of one of an idle device's journals, so that no other device
// has to replay it. It skips journals whose checkpoint has failed, and reports false if none is left.
func (c *Core) checkpointNextJournal(d *device) bool {
	for _, journal := range c.ledger.JournalsOn(d.index) {
		if journal.Failures == 0 {
			c.checkpoint(journal, d)
			return true
		}
	}
	return false
}
