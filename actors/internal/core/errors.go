package core

import (
	"context"
	"errors"
	"fmt"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// errCancelled ends a job whose caller has cancelled it, and so is not waiting for an answer.
var errCancelled = fmt.Errorf("its caller left: %w", context.Canceled)

// refusal returns an error with a message and a fix. It is not a [*diag.Error], since callers take
// that type to mean bad input.
func refusal(cause error, message, fix string) error {
	return refusalError{&diag.Error{Message: message, Fix: fix, Err: cause}}
}

type refusalError struct{ text *diag.Error }

func (e refusalError) Error() string { return e.text.Error() }

func (e refusalError) Explain() (problem, fix string) { return e.text.Explain() }

func (e refusalError) Unwrap() error { return e.text.Err }

// afterFailureInStream returns the error for a job that comes after one that failed with err in its stream.
func afterFailureInStream(err error) error {
	for _, shared := range []error{requests.ErrDependency, requests.ErrClosed, requests.ErrNoDevice} {
		if errors.Is(err, shared) {
			return err
		}
	}
	return refusal(requests.ErrDependency,
		"it did not run, because an earlier dispatch of its stream failed: "+diag.WithoutFix(err),
		"correct that dispatch, and run both again")
}

// noDevice returns the error for work that cannot run because every device is down.
func (c *Core) noDevice() error {
	d := c.firstNotLeaving()
	if d == nil || d.LastError == nil {
		return refusal(requests.ErrNoDevice, "there is no device: none is on offer, or open yet",
			"start a node that has one, and check that it joins the same cluster")
	}
	return &noDeviceError{device: d.Name, cause: d.LastError}
}

type noDeviceError struct {
	device string
	cause  error
}

func (e *noDeviceError) Error() string {
	return fmt.Sprintf("no device is left: %s is down; its last error: %v", e.device, e.cause)
}

func (e *noDeviceError) Unwrap() []error { return []error{requests.ErrNoDevice, e.cause} }
