package placement

import (
	"fmt"
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/gpu"
)

// maxLossScore is the score at which the attempts to load some code stop. Losing the device during
// a load scores 2. It scores only 1 if a kernel was running, since the kernel is the likelier cause.
const maxLossScore = 4

// A first load is the load of code that has never loaded on a device. Such code might crash the driver's
// compiler, so a first load is a suspect if the device dies during it.

// FirstLoads counts the first loads that are under way on a device.
func (t *Table) FirstLoads(device int) int { return t.devices[device].firstLoads.Len() }

// SendLoads sends a device the loads that have been requested. First loads are held back unless allowFirstLoads is set.
func (t *Table) SendLoads(device int, allowFirstLoads bool) {
	d := t.devices[device]
	if len(d.requested) == 0 {
		return
	}
	d.requested = slices.DeleteFunc(d.requested, func(c *Code) (done bool) {
		at := c.on(device)
		if t.codes[c.ID] != c || at.stage != ready {
			return true
		}
		if !at.wasLoaded && !allowFirstLoads {
			return false
		}
		load := &protocol.Load{Pipeline: c.ID, Module: at.build.module, Replaces: at.handle, AfterFrees: at.hasFreedMemory}
		at.stage = loading
		at.handle = 0
		d.loads++
		if !at.wasLoaded {
			d.firstLoads.Add(c.ID)
		}
		t.sender.ToDevice(device, load)
		return true
	})
}

// NextToReload returns the next code in a device's backlog that is worth reloading. It returns nil
// if there is none, or while any other load is requested or under way.
func (t *Table) NextToReload(device int) *Code {
	d := t.devices[device]
	for d.loads == 0 && len(d.requested) == 0 && len(d.backlog) > 0 {
		c := d.backlog[0]
		d.backlog[0] = nil
		d.backlog = d.backlog[1:]
		if t.codes[c.ID] == c && c.isWorthReloading(device) {
			return c
		}
	}
	return nil
}

// LoadEnded handles a device's answer to a load. It returns the code, or nil if the code has been removed,
// and whether this was the only first load under way. If the load failed, call [Table.LoadFailed] next.
func (t *Table) LoadEnded(m *protocol.Loaded) (c *Code, wasOnlyFirstLoad bool) {
	device := m.Generation.Device
	d := t.devices[device]
	wasOnlyFirstLoad = d.firstLoads.Has(m.Pipeline) && d.firstLoads.Len() == 1
	d.firstLoads.Remove(m.Pipeline)
	d.loads--

	c = t.awaiting(protocol.Placement{Pipeline: m.Pipeline, Device: device}, loading)
	switch {
	case m.Fault.Err != nil:
	case c == nil:
		t.sender.ToDevice(device, &protocol.Unload{Handle: m.Handle})
	default:
		at := c.on(device)
		*at = placement{
			stage: loaded, build: at.build, handle: m.Handle, wasLoaded: true,
			workingBytes: m.WorkingBytes, tooManyBlocks: at.tooManyBlocks,
		}
	}
	return c, wasOnlyFirstLoad && c != nil
}

// HasFreedMemory reports whether memory was freed for the present attempt to load the code.
func (c *Code) HasFreedMemory(device int) bool { return c.on(device).hasFreedMemory }

// LoadFailure is a failed load, with its circumstances.
type LoadFailure struct {
	protocol.Fault
	// WillEvict means that memory is about to be freed.
	WillEvict bool
	// DuringKernel means that a kernel was running.
	DuringKernel bool
}

// LoadFailed returns nil if the load will be tried again, and otherwise the error for the work that is
// waiting for it. In that case, code that has never loaded on the device is marked as refused there.
func (t *Table) LoadFailed(c *Code, device int, failure LoadFailure) error {
	at := c.on(device)
	err := failure.Err
	at.stage = ready
	at.hasFreedMemory = failure.WillEvict
	if failure.WillEvict {
		t.RequestLoad(c, device)
		return nil
	}
	if failure.Class == gpu.Lost {
		at.lossScore++
		if !failure.DuringKernel {
			at.lossScore++
		}
		if at.lossScore < maxLossScore {
			t.RequestLoad(c, device)
			return nil
		}
		err = fmt.Errorf("%s was lost again and again while loading the kernel: %w", t.devices[device].name, err)
	}
	if !at.wasLoaded {
		at.stage = refusedByDevice
		at.refusal = err
	}
	return err
}

// RetryRefusedLoads allows one more load of a pipeline's code on each device that refused it. A device that
// was full or unreliable may have recovered.
func (t *Table) RetryRefusedLoads(general *Code) {
	for _, c := range append([]*Code{general}, general.variants...) {
		for device := range c.placements {
			if at := c.on(device); at.stage == refusedByDevice {
				*at = placement{stage: ready, build: at.build, lossScore: min(at.lossScore, maxLossScore-1)}
			}
		}
	}
}
