package device

import (
	"errors"

	"github.com/vyre-runtime/vyre/actors/internal/guard"
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// try makes device calls, and stores their outcome in fault. A device may be a user's own code, so a panic
// counts as a loss. So does a runtime.Goexit. That cannot be recovered from, which is why try's callers
// report the outcome from a deferred call.
func (a *Actor) try(fault *protocol.Fault, calls func() error) {
	returned := false
	defer func() {
		if !returned {
			crash := guard.Caught(&a.Log, "the device", recover())
			*fault = protocol.Fault{Class: gpu.Lost, Spoiled: true, Err: &gpu.Error{
				Class: gpu.Lost, Spoiled: true, Message: "the device panicked", Detail: crash.Reason,
				Fix: "correct the device's code; the runtime's logger was given the stack",
			}}
		}
	}()
	if err := calls(); err != nil {
		*fault = classify(err, a.LostMarkers)
	}
	returned = true
}

// classify turns an error into a fault. The fault's Err is always a trap, an error about bad input,
// or a *gpu.Error with the same class as the fault.
func classify(err error, lostMarkers []string) protocol.Fault {
	if _, ok := errors.AsType[*engine.TrapError](err); ok {
		return protocol.Fault{Err: err, Class: gpu.KernelFault}
	}
	fault := protocol.Fault{Err: err, Class: gpu.Classify(err, lostMarkers...), Stale: gpu.IsStale(err)}
	typed, isTyped := errors.AsType[*gpu.Error](err)
	fault.Spoiled = gpu.Spoils(err, lostMarkers...)

	_, isInput := errors.AsType[*diag.Error](err)
	switch {
	case isTyped && typed.Class != fault.Class:
		reclassed := *typed
		reclassed.Class = fault.Class
		reclassed.Err = err
		fault.Err = &reclassed
	case !isTyped && !isInput:
		message, fix := diag.Split(err)
		fault.Err = &gpu.Error{Class: fault.Class, Message: message, Fix: fix, Spoiled: fault.Spoiled, Err: err}
	}
	return fault
}
