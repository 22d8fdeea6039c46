// Package placement tracks which code is on which device. It takes a program through validation,
// lowering and loading for each device, and fits launches to a device's limits.
package placement

import (
	"maps"
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/core/set"
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// Sender delivers a table's requests to the other actors.
type Sender interface {
	Validate(*protocol.Validate)
	Lower(*protocol.Lower)
	ToDevice(device int, message any)
}

// Table has all the code of a tree. Devices are known by their index.
type Table struct {
	sender  Sender
	codes   map[requests.ID]*Code
	devices []*target
	// variants counts the variants that have been made, and gives each its ID.
	variants requests.ID
}

// target is the table's state for one device.
type target struct {
	name    string
	profile devices.Profile
	// loads counts the unanswered Loads. firstLoads has those whose code has never loaded on this device.
	loads      int
	firstLoads set.Set[requests.ID]
	// requested has the code to load as soon as that is allowed. backlog has the code to reload after a
	// restart, whenever no other load is requested.
	requested, backlog []*Code
}

// NewTable returns an empty table.
func NewTable(sender Sender) *Table { return &Table{sender: sender, codes: map[requests.ID]*Code{}} }

// Code returns the code with an ID, or nil.
func (t *Table) Code(id requests.ID) *Code { return t.codes[id] }

// Len counts the codes, variants included.
func (t *Table) Len() int { return len(t.codes) }

// all lists the codes oldest first, so that no decision depends on the order of a map.
func (t *Table) all() []*Code {
	codes := make([]*Code, 0, len(t.codes))
	for _, id := range slices.Sorted(maps.Keys(t.codes)) {
		codes = append(codes, t.codes[id])
	}
	return codes
}

// Add returns the code of a new pipeline, which is on no device.
func (t *Table) Add(m *requests.Compile) *Code {
	c := &Code{ID: m.ID, Pipeline: m.ID, program: m.Program, sequence: m.Sequence}
	t.add(c)
	return c
}

func (t *Table) add(c *Code) {
	if c.program != nil {
		c.needs = NeedsOf(c.program)
	}
	c.placements = make([]placement, len(t.devices))
	t.codes[c.ID] = c
}

// Remove unloads and forgets some code and its variants.
func (t *Table) Remove(c *Code) {
	for _, variant := range c.variants {
		t.Remove(variant)
	}
	delete(t.codes, c.ID)
	for device := range t.devices {
		t.unload(c, device)
	}
}

func (t *Table) unload(c *Code, device int) {
	at := c.on(device)
	if at.handle != 0 {
		t.sender.ToDevice(device, &protocol.Unload{Handle: at.handle})
	}
	at.loseHandle()
}

// AddDevice adds a device with no code. The index is either the next one, or that of a device that has left.
func (t *Table) AddDevice(device int, name string) {
	if device == len(t.devices) {
		t.devices = append(t.devices, nil)
	}
	t.devices[device] = &target{name: name}
	for _, c := range t.codes {
		if device == len(c.placements) {
			c.placements = append(c.placements, placement{})
		}
		*c.on(device) = placement{}
	}
}

// IsAwaited reports whether the validation or store actor has yet to answer about a device. Until it
// does, the device's index must not be reused.
func (t *Table) IsAwaited(device int) bool {
	for _, c := range t.codes {
		if stage := c.on(device).stage; stage == validating || stage == lowering {
			return true
		}
	}
	return false
}

// DeviceOpened puts all code in the device's backlog, to be reloaded. It reports whether the device
// now needs different PTX, in which case all code is validated and lowered again.
func (t *Table) DeviceOpened(device int, profile devices.Profile) (changed bool) {
	d := t.devices[device]
	changed = !takesSamePTX(d.profile, profile)
	d.profile = profile
	d.requested = nil
	d.backlog = t.all()
	if changed {
		for _, c := range t.codes {
			at := c.on(device)
			*at = placement{wasLoaded: at.wasLoaded}
		}
	}
	return changed
}

func takesSamePTX(a, b devices.Profile) bool {
	return a.Generation == b.Generation && a.PTXVersion == b.PTXVersion && a.Limits == b.Limits && a.Capabilities == b.Capabilities
}

// DeviceClosed forgets a device's handles. The PTX is kept, so a recompile is only a load.
func (t *Table) DeviceClosed(device int) {
	d := t.devices[device]
	*d = target{name: d.name, profile: d.profile}
	for _, c := range t.codes {
		c.on(device).loseHandle()
	}
}

// Loaded lists the code that a device holds, oldest first.
func (t *Table) Loaded(device int) []*Code {
	return slices.DeleteFunc(t.all(), func(c *Code) bool { return !c.IsLoaded(device) })
}

// Evict unloads code to make room, and stops the reloading of code that nothing waits for.
func (t *Table) Evict(device int, codes []*Code) {
	for _, c := range codes {
		t.unload(c, device)
	}
	t.devices[device].backlog = nil
}
