package requests

import (
	"time"

	"github.com/vyre-runtime/vyre/engine/frontier"
)

// Plan asks the planner actor for a plan. The actor fills in the request's device, its launch overhead
// and the measured parts of its sample. It also replaces a budget of 0 with the device's usable memory.
type Plan struct {
	Request frontier.Request
	// HasPressure keeps the request's fusion pressure in place of the measured one.
	HasPressure bool
	// Reply gets one answer, and must have room for it.
	Reply chan<- Planned
}

// Planned answers a [Plan].
type Planned struct {
	Plan frontier.Plan
	Err  error
}

// Measured tells the planner actor of one launch. It has no answer.
type Measured struct {
	LayoutHash uint64
	Kind       frontier.Kind
	Device     string
	// Waves is how many waves the launch ran. It is at least 1.
	Waves int
	// Overhead is the time that the launch took in addition to KernelTime, or 0 if that is unknown.
	KernelTime, Overhead time.Duration
	ReadbackBytes        uint64
}
