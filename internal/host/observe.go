package host

import (
	"cmp"
	"context"
	"time"

	"github.com/vyre-runtime/vyre/internal/trail"
	"github.com/vyre-runtime/vyre/messages"
)

// observation records an operation for the runtime's observers. It is nil in a runtime with no observer,
// so that such a runtime reads no clock and allocates nothing for it.
type observation struct {
	messages.Operation
	trail *trail.Trail
}

func (r *Runtime) beginOperation(kind messages.OperationKind, kernel string) *observation {
	if r.options.OnOperation == nil {
		return nil
	}
	start := time.Now()
	return &observation{Operation: messages.Operation{Kind: kind, Kernel: kernel, Start: start}, trail: trail.New(start)}
}

// trailOrNil returns the trail for the operation's request.
func (o *observation) trailOrNil() *trail.Trail {
	if o == nil {
		return nil
	}
	return o.trail
}

// parsed ends the first phase of a compile.
func (o *observation) parsed(kernel string, err error) {
	if o != nil {
		o.Kernel = kernel
		o.trail.Add(messages.Phase{Kind: messages.PhaseParse, Start: o.Start, End: time.Now(), Err: err})
	}
}

// endOperation tells the observers how an operation went.
func (r *Runtime) endOperation(ctx context.Context, o *observation, report messages.Report, err error) {
	if o == nil {
		return
	}
	o.End = time.Now()
	o.Err = err
	o.Report = report
	o.Phases = o.trail.Close(o.End, err)
	o.Retries = o.trail.Retries()
	if err != nil && o.Kind != messages.OperationCompile {
		// A failure has no report, so its device is the last one that it reached.
		for _, phase := range o.Phases {
			o.Device = cmp.Or(phase.Device, o.Device)
		}
	}
	r.options.OnOperation(ctx, &o.Operation)
}
