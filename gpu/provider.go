package gpu

import (
	"context"
	"errors"
)

// Provider supplies devices that come and go, as those of other machines do. Package
// cluster has one.
type Provider interface {
	// Watch calls offer with every device that there is: once as soon as it knows,
	// even if there is none, and then at each change. The calls do not overlap. It
	// returns when ctx ends, and has then left nothing running. An error before the
	// first offer fails the runtime's start.
	//
	// A name keeps its first Opener while it is on offer. A device that an offer leaves
	// out finishes the work that it has begun, or all that there is if no other can,
	// and is closed. One that is down is probed at each offer.
	Watch(ctx context.Context, offer func([]Opener)) error
}

// ErrAlreadyLost is the cause of an error of class [Lost] from a device that knew of
// its loss before the call. The dispatch keeps its retry.
var ErrAlreadyLost = errors.New("the device was lost before the call")
