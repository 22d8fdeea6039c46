package gpu

import (
	"context"
	"errors"
)

// Provider supplies devices that come and go, such as those of other machines. Package cluster implements
// it.
type Provider interface {
	// Watch calls offer with the full list of devices. It does so as soon as it knows
	// them, even if there are none, and again at each change. The calls do not overlap. It
	// returns when ctx ends, and leaves nothing running. An error before the first
	// offer fails the runtime's start.
	//
	// The runtime keeps using the first Opener of a name for as long as that name is offered. A device that
	// is missing from a later offer finishes the work that it has begun, and is then closed. If no other
	// device can take the waiting work, it finishes that too. A device that is down is probed again at each
	// offer.
	Watch(ctx context.Context, offer func([]Opener)) error
}

// ErrAlreadyLost is the cause of an error of class [Lost] from a device that knew of
// its loss before the call. Such a failure does not use up the dispatch's retry.
var ErrAlreadyLost = errors.New("the device was lost before the call")
