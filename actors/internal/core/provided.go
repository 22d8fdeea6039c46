package core

import (
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/messages"
)

// A provided device that is no longer on offer is withdrawn. It works on only while
// no other can, and there is work. Then it is leaving: it is down, finishes its
// flight, has its journals cut, and is closed. Its index is then vacant, and the
// next device to come takes it, so the tables are as long as the most there have been.

func (d *device) isVacant() bool { return d.leaving && d.state == ended }

// Name is that of the device at an index.
func (c *Core) Name(index int) string { return c.devices[index].name }

// offered makes the provided devices those that are named.
func (c *Core) offered(names []string) {
	if c.finished {
		return
	}
	known, wanted := map[string]*device{}, map[string]bool{}
	for _, d := range c.devices {
		if !d.isVacant() {
			known[d.name] = d
		}
	}
	for _, name := range names {
		switch d := known[name]; {
		case wanted[name]:
		case d == nil:
			c.open(c.occupy(name))
		case d.provided:
			c.revive(d)
		}
		wanted[name] = true
	}
	for _, d := range c.devices {
		d.withdrawn = d.provided && !wanted[d.name]
	}
	c.checkStart()
}

// occupy gives a new device an index. The generations go on from its last holder's,
// so that a late message from that one is recognised.
func (c *Core) occupy(name string) *device {
	life := protocol.Life{Device: len(c.devices)}
	if i := slices.IndexFunc(c.devices, c.isReusable); i >= 0 {
		life = c.devices[i].life
	} else {
		c.devices = append(c.devices, nil)
	}
	d := newDevice(name, life)
	d.provided, c.devices[life.Device] = true, d
	for _, p := range c.pipelines {
		if life.Device == len(p.placements) {
			p.placements = append(p.placements, placement{})
		}
		*p.on(d) = placement{}
	}
	return d
}

// isReusable waits for the answers that name an index alone.
func (c *Core) isReusable(d *device) bool {
	if !d.isVacant() {
		return false
	}
	for _, p := range c.pipelines {
		if stage := p.on(d).stage; stage == validating || stage == lowering {
			return false
		}
	}
	return true
}

// revive keeps a device that was leaving, and probes one that is down.
func (c *Core) revive(d *device) {
	switch {
	case d.leaving:
		d.leaving, d.down, d.restarts = false, false, 0
		c.event(messages.DeviceJoined, d, nil, nil)
		for _, p := range inOrder(c.compiling) {
			c.prepare(p, d)
		}
	case d.down && d.state == resting:
		c.open(d)
	case d.down:
		d.probeAtOnce = true
	}
}

// seeOff takes the next step for a device that is withdrawn.
func (c *Core) seeOff(d *device) {
	if !d.leaving {
		if d.state == up && !slices.ContainsFunc(c.devices, func(other *device) bool { return other.inService() && !other.withdrawn }) {
			// Its buffers are saved before it is down, since no other could serve a read of them.
			if d.isRunning() || len(c.jobs) > 0 || len(c.compiling) > 0 || c.saveNext(d) {
				return
			}
		}
		c.dismiss(d)
	}
	if d.isIdle() && !c.saveNext(d) {
		c.endLife(d, d.lastLoss)
		c.stirred = true
	}
}

func (c *Core) dismiss(d *device) {
	d.leaving, d.down, c.stirred = true, true, true
	c.requeue(d.job)
	c.event(messages.DeviceLeft, d, nil, nil)
	switch d.state {
	case opening:
		c.endLife(d, d.lastLoss)
	case resting:
		d.state = ended
	}
	c.makeDo()
}

// saveNext reports whether it began a checkpoint on an idle device. That spares the
// others a replay, but one that has failed is not tried again.
func (c *Core) saveNext(d *device) bool {
	for _, k := range d.journals.members {
		if k.failures == 0 {
			c.checkpoint(k, d)
			return true
		}
	}
	return false
}
