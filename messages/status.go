package messages

import (
	"time"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/engine/ptxstore"
)

// DeviceInfo describes one device of a runtime.
type DeviceInfo struct {
	// Name is the one that reports and events use, such as "cuda:0".
	Name string
	// Profile is what it reported when it was last opened, or zero.
	Profile devices.Profile
	// Down means that it gets no work: it has never opened, or has used up its
	// restarts and not yet passed a probe.
	Down bool
}

// Status is all that can be seen of a runtime at one moment.
type Status struct {
	// Ready is vyre.Runtime.Ready, and Closing means that vyre.Runtime.Close was called.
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
	StateOpening DeviceState = "opening"
	// StateUp: it takes work.
	StateUp DeviceState = "up"
	// StateRestarting: it was lost, and work waits for it.
	StateRestarting DeviceState = "restarting"
	// StateDown: it gets no work until it passes a probe.
	StateDown DeviceState = "down"
)

// Actor is one node of the actor tree. A device's actor has the name of the device.
type Actor struct {
	Name string
	// Restarts counts the actor's failures. After each it was replaced, or its state was repaired.
	Restarts int64
	Children []Actor
}
