// Package validation is the actor that checks programs against devices.
package validation

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/trail"
)

// Actor answers Validate. The cache ends with it, so a crash leaves none of it behind.
type Actor struct {
	validator *engine.Validator
}

// New returns the actor of a new validator.
func New(validator *engine.Validator) *Actor { return &Actor{validator} }

// Receive does bounded work on the processor, and waits for nothing.
func (a *Actor) Receive(c actor.Context) {
	if m, ok := c.Message().(*protocol.Validate); ok {
		start := time.Now()
		err := a.validator.Validate(m.Program, m.Profile)
		c.Send(c.Parent(), &protocol.Validated{Placement: m.Placement, Err: err, Took: trail.Interval{Start: start, End: time.Now()}})
	}
}
