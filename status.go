package vyre

import (
	"context"
	"time"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/engine/ptxstore"
	"github.com/vyre-runtime/vyre/messages"
)

// Status is all that can be seen of a runtime at one moment.
type Status struct {
	// Ready is [Runtime.Ready], and Closing means that [Runtime.Close] was called.
	Ready, Closing bool
	Stats          Stats
	Devices        []DeviceStatus
	// Supervisor is the root of the actor tree.
	Supervisor Actor
	Validation engine.ValidatorStats
	Store      ptxstore.Stats
	Planner    PlannerStats
}

// DeviceStatus describes one device at one moment.
type DeviceStatus struct {
	Name    string
	Profile devices.Profile
	State   DeviceState
	// UsedBytes is the memory of its buffers, and of the slices that are under way.
	UsedBytes int64
	// Running counts the requests that it has been sent and has not answered.
	// Pipelines and Buffers count those that it holds.
	Running, Pipelines, Buffers int
	// Losses counts its [DeviceLost] events, and LastLoss is the time of the latest.
	Losses   int64
	LastLoss time.Time
	// LastError is its latest failure, a probe's included, and stays after a recovery.
	LastError error
}

// DeviceState is where a device is in its life.
type DeviceState string

// The states of a device.
const (
	// StateOpening: it has not yet been up.
	StateOpening DeviceState = DeviceState(messages.StateOpening)
	// StateUp: it takes work.
	StateUp DeviceState = DeviceState(messages.StateUp)
	// StateRestarting: it was lost, and work waits for it.
	StateRestarting DeviceState = DeviceState(messages.StateRestarting)
	// StateDown: it gets no work until it passes a probe.
	StateDown DeviceState = DeviceState(messages.StateDown)
)

// Actor is one node of the actor tree. That of a device has the device's name.
type Actor struct {
	Name string
	// Restarts counts the failures that it was replaced or mended after.
	Restarts int64
	Children []Actor
}

// Status asks the supervisor, which never waits for a device, so an answer also
// shows that the runtime is alive. Once it has stopped, the error is [ErrClosed].
// With any error, Stats, Store and Planner are still filled in.
func (r *Runtime) Status(ctx context.Context) (Status, error) {
	found, err := r.tree.Inspect(ctx)
	status := Status{
		Ready: err == nil && r.Ready(), Closing: found.Closing, Stats: r.Stats(), Supervisor: actorOf(found.Supervisor),
		Validation: found.Validation, Store: r.tree.StoreStats(), Planner: r.PlannerStats(),
	}
	for _, d := range found.Devices {
		status.Devices = append(status.Devices, DeviceStatus{
			Name: d.Name, Profile: d.Profile, State: DeviceState(d.State), UsedBytes: d.UsedBytes,
			Running: d.Running, Pipelines: d.Pipelines, Buffers: d.Buffers, Losses: d.Losses, LastLoss: d.LastLoss, LastError: d.LastError,
		})
	}
	return status, err
}

func actorOf(inner messages.Actor) Actor {
	actor := Actor{Name: inner.Name, Restarts: inner.Restarts}
	for _, child := range inner.Children {
		actor.Children = append(actor.Children, actorOf(child))
	}
	return actor
}
