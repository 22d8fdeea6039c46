package messages

import (
	"time"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine"
)

// Inspection is what is too costly to publish at each change. Package vyre
// describes each figure.
type Inspection struct {
	Closing    bool
	Devices    []DeviceDetail
	Supervisor Actor
	Validation engine.ValidatorStats
}

// DeviceState is where a device is in its life.
type DeviceState string

// The states of a device.
const (
	StateOpening    DeviceState = "opening"
	StateUp         DeviceState = "up"
	StateRestarting DeviceState = "restarting"
	StateDown       DeviceState = "down"
)

// DeviceDetail describes one device at one moment.
type DeviceDetail struct {
	Name                        string
	Profile                     devices.Profile
	State                       DeviceState
	UsedBytes                   int64
	Running, Pipelines, Buffers int
	Losses                      int64
	LastLoss                    time.Time
	LastError                   error
}

// Actor is one node of the tree.
type Actor struct {
	Name     string
	Restarts int64
	Children []Actor
}
