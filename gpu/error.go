package gpu

import (
	"cmp"
	"errors"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// Class decides what the runtime does about a device's error.
type Class uint8

// The classes of error.
const (
	// Other fails the dispatch and leaves the device up.
	Other Class = iota
	// Lost restarts the device and retries the dispatch.
	Lost
	// KernelFault is caused by the kernel itself, so it is never retried.
	KernelFault
	// OutOfMemory fails the dispatch and leaves the device up.
	OutOfMemory
)

// String returns "lost", "kernel_fault", "out_of_memory" or "other".
func (c Class) String() string {
	switch c {
	case Lost:
		return "lost"
	case KernelFault:
		return "kernel_fault"
	case OutOfMemory:
		return "out_of_memory"
	default:
		return "other"
	}
}

// ErrStalePipeline means that a pipeline is no longer valid although its
// device is. Loading it again is enough.
var ErrStalePipeline = errors.New("stale pipeline")

// ErrNotResident is the cause of the error when a cooperative launch is refused because the device cannot
// hold all its blocks at once. Nothing has run.
var ErrNotResident = errors.New("the grid cannot be resident")

// ErrPartlyRun is among an error's causes if a [Sequence] failed after one of its steps had run. Without
// this cause, a launch that is refused as stale, not resident or out of memory has changed nothing.
var ErrPartlyRun = errors.New("part of the sequence has run")

// Error is a failure that a device reports.
type Error struct {
	Class Class
	// Code is the driver's number for the error, or 0.
	Code int
	// Message is the text from the device or its driver. When Class is Other, [Classify] searches it for
	// known error names and codes.
	Message string
	// Detail is never searched, so it is the place for anything that a user
	// wrote: a kernel's name, a path, a compiler's log.
	Detail string
	// Fix says what the reader can do.
	Fix string
	// Spoiled means that the device has to be reopened, whatever the class.
	Spoiled bool
	// Err is the cause, if any.
	Err error
}

func (e *Error) Error() string { return diag.WithFix(e.Explain()) }

// Explain returns what went wrong, and what to do about it.
func (e *Error) Explain() (problem, fix string) {
	problem = e.Message
	if e.Detail != "" {
		problem += ": " + e.Detail
	}
	return problem, cmp.Or(e.Fix, "check the device and its driver, then try again")
}

func (e *Error) Unwrap() error { return e.Err }
