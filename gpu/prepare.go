package gpu

import "context"

// Preparer is a [Device] that compiles a pipeline again for some launches, as the CPU device does for each
// shape of block. A wrapper passes this ability on by having the method Unwrap() Device.
type Preparer interface {
	// Prepare does work ahead of a launch, such as compiling, that should not count against the launch's
	// time limit. It changes no Memory, and leaves any error for the launch to report.
	Prepare(ctx context.Context, l Launch)
}

// Prepare calls the [Preparer] that d is or wraps, if there is one.
func Prepare(ctx context.Context, d Device, l Launch) {
	for {
		switch inner := d.(type) {
		case Preparer:
			inner.Prepare(ctx, l)
			return
		case interface{ Unwrap() Device }:
			d = inner.Unwrap()
		default:
			return
		}
	}
}
