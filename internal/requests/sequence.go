package requests

import (
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/messages"
)

// Sequence is a list of launches that is compiled and dispatched like one kernel.
type Sequence struct {
	Name  string
	Steps []Step
}

// Step is one launch of a [Sequence].
type Step struct {
	Program *engine.Program
	Shape   LaunchConfig
	// Args and After are those of a [gpu.Step].
	Args  []gpu.StepArg
	After []int
	// Repeatable is as in a [Compile].
	Repeatable bool
	// Origin says where the caller recorded it.
	Origin Origin
}

// Origin identifies the line of the caller's code that recorded a step.
type Origin struct {
	// Step counts the recorder's calls, from 0.
	Step int
	File string
	Line int
}

// Wrap adds the step's number and source line to an error.
func (o Origin) Wrap(cause error) error {
	return &messages.StepError{Step: o.Step, File: o.File, Line: o.Line, Err: cause}
}
