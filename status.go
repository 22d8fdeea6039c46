package vyre

import (
	"context"
	"slices"

	"github.com/vyre-runtime/vyre/messages"
)

// What can be seen of a runtime. Package messages describes the fields.
type (
	// Stats counts what a runtime has done since it started.
	Stats = messages.Stats
	// Status is all that can be seen of a runtime at one moment.
	Status = messages.Status
	// DeviceInfo names one device of a runtime, with its profile.
	DeviceInfo = messages.DeviceInfo
	// DeviceStatus describes one device at one moment.
	DeviceStatus = messages.DeviceStatus
	// DeviceState says whether a device is opening, up, restarting or down.
	DeviceState = messages.DeviceState
	// Actor is one node of the actor tree.
	Actor = messages.Actor
)

// The states of a device. [messages.DeviceState] describes each.
const (
	StateOpening    = messages.StateOpening
	StateUp         = messages.StateUp
	StateRestarting = messages.StateRestarting
	StateDown       = messages.StateDown
)

// Devices describes the devices as they are now, in the order of [Config.Devices].
// Those of [Config.Provider] follow, and come and go.
func (r *Runtime) Devices() []DeviceInfo {
	return slices.Clone(r.host.Tree.Devices())
}

// Ready reports whether the runtime takes work: it is not closing, and some device is up. A device that
// is restarting still counts as up for three seconds, unless it fails to reopen.
// With [Observer.Probe], no device is up before it has run a kernel correctly.
func (r *Runtime) Ready() bool { return r.host.Tree.State().Ready }

// Stats returns the counters. It never waits, and works after Close.
func (r *Runtime) Stats() Stats {
	stats := r.host.Stats()
	stats.Lowered += r.nvrtc.Compiled.Load()
	stats.StoreErrors += r.nvrtc.StoreErrors.Load()
	stats.EventsDropped = r.eventsDropped.Load()
	return stats
}

// Status returns the state of the whole runtime. It asks the supervisor, which never waits for a device,
// so it also serves as a check of liveness. Once the runtime has stopped, the error is [ErrClosed].
// With any error, Stats, Store and Planner are still filled in.
func (r *Runtime) Status(ctx context.Context) (Status, error) {
	status, err := r.host.Tree.Status(ctx)
	status.Ready = err == nil && r.Ready()
	status.Stats = r.Stats()
	status.Store = r.store.Stats()
	status.Planner = r.PlannerStats()
	return status, err
}
