package native

import (
	"context"
	"time"
)

// Stepper is a device that can keep the launches of a sequence bound from one run to the
// next, so that most of their checks are not repeated. Launch is gpu.Launch.
type Stepper[Launch any] interface {
	NewSteps(count int) Steps[Launch]
}

// Steps are the launches of one sequence. They serve one run at a time, and their pipelines stay loaded.
type Steps[Launch any] interface {
	// Begin starts a run, and holds the memory of its arguments. Unless it fails, End must follow.
	Begin(ctx context.Context, run Launch) error
	End()

	// Bind replaces a step's launch. onlyValues promises that its pointers are those of the last
	// Bind, which succeeded. It reports false for a launch that has to be made as a plain call.
	// It compiles any code that the step needs, so that Run never does.
	Bind(step int, l Launch, onlyValues bool) (bool, error)
	// Run runs a step that is bound. It uses only memory that the run or the sequence holds.
	// bindAgain means that the step is now worth compiling faster code for, which its next Bind will do.
	Run(step int) (elapsed time.Duration, bindAgain bool, err error)
	// Trapped reports whether the first 32 bits of a bound step's status, its last parameter, are not zero.
	Trapped(step int) bool
}
