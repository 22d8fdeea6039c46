package requests

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/engine/ptxstore"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/policy"
	"github.com/vyre-runtime/vyre/internal/sabotage"
	"github.com/vyre-runtime/vyre/messages"
)

// Settings are all that a tree is started with. Package vyre's Config describes them.
type Settings struct {
	Devices     []gpu.Opener
	Provider    gpu.Provider
	Policy      policy.Policy
	LostMarkers []string
	Store       Store
	// StrictStore fails a compile on any error of the store.
	StrictStore bool
	Validation  engine.ValidatorOptions
	Log         zerolog.Logger
	// OnEvent runs inside the supervisor, so it must not block.
	OnEvent func(messages.Event)
	// BeforeReceive lets a test crash an actor at a message of its choice.
	BeforeReceive sabotage.Hook
}

// Store keeps lowered PTX, as a [ptxstore.Store] does.
type Store interface {
	Get(ptxstore.Key) (ptx string, found bool, err error)
	Put(key ptxstore.Key, ptx string) error
}

// Tree is a running tree of actors. It is safe for concurrent use.
type Tree interface {
	// Send gives the supervisor one of this package's requests, and does not wait for the work. The
	// request's fields are not checked. A tree that is stopping may never answer, so wait for Done as
	// well as for the reply.
	Send(request any)
	// Done is closed when the tree has stopped and its devices are closed.
	Done() <-chan struct{}

	// Devices describes the devices as they are now. The list must not be changed.
	Devices() []messages.DeviceInfo
	// State returns the counters. They include every request that has been answered.
	State() State
	// Status asks the supervisor for the parts of a status that only it knows: Closing, Devices,
	// Supervisor and Validation. It fails with [ErrClosed] once the tree has stopped.
	Status(ctx context.Context) (messages.Status, error)
	// Fit returns the grid and the block that a direct dispatch would have on the first
	// device that can take it, or why none can. It sends no message.
	Fit(shape LaunchConfig, program *engine.Program) (grid, block [3]int, err error)

	// Plan asks the planner and waits for its answer, which needs no device. It sets the request's
	// Reply itself, and asks again if the planner crashes.
	Plan(request Plan) Planned
	// Measure tells the planner of a launch, without waiting.
	Measure(launch *Measured)
	// PlannerStats returns the planner's statistics. They include every plan that has been answered.
	PlannerStats() messages.PlannerStats
}

// State is what a tree publishes after each message.
type State struct {
	messages.Stats
	// Ready means that the tree takes work. Open means that some device is up.
	Ready, Open bool
	// Aborted counts the requests that an aborting [Shutdown] cut short.
	Aborted int
}
