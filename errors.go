package vyre

import (
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// InputError is a kernel, an argument, a shape or a setting that the caller has
// to change. Its fields are:
//
//	File    string // empty when the input is not a file
//	Line    int    // from 1; 0 when there is none
//	Column  int    // from 1; 0 when there is none
//	Message string
//	Fix     string
//	Err     error // the cause, if any, such as an *ArgumentError or ErrShape
type InputError = diag.Error

// TrapError is an index out of range, a division by zero, a negative shift or a
// panic in a Go or IR kernel, with its file, line and thread. It fails one
// dispatch, whose writes are undone, though a [Scratch] buffer may lose its content.
// The device stays up.
type TrapError = engine.TrapError

// StepError is the failure of one step of a [Sequence]. Its fields are:
//
//	Step int    // counts the Recorder's calls, from 0
//	File string // of that call
//	Line int
//	Err  error  // such as an *InputError or a *TrapError
type StepError = messages.StepError

// DeviceError is a failure that a device reported. Its Class is the one that
// the runtime acted on: [gpu.Lost], [gpu.KernelFault] (which a kernel that runs
// out of time is too), [gpu.OutOfMemory] or [gpu.Other].
type DeviceError = gpu.Error

var (
	// ErrClosed is the answer to work that arrives after [Runtime.Close], or
	// that Close could not wait for.
	ErrClosed = requests.ErrClosed
	// ErrReleased is the answer to work after [Pipeline.Release] or [Buffer.Release].
	ErrReleased = requests.ErrReleased
	// ErrNoDevice means that every device is down.
	ErrNoDevice = requests.ErrNoDevice
	// ErrShape is the cause of an [InputError] about a [Shape].
	ErrShape = requests.ErrShape
	// ErrQueueFull is the answer to a [Shape.NoWait] dispatch that would have to wait.
	ErrQueueFull = requests.ErrQueueFull
	// ErrQuarantined means that this dispatch, with exactly these arguments, keeps
	// killing healthy devices. See [Config.QuarantineAfter].
	ErrQuarantined = requests.ErrQuarantined
	// ErrDependency is the answer to a dispatch of a [Stream] in which an earlier one
	// has failed. Work outside the stream goes on as if that one had never been sent.
	ErrDependency = requests.ErrDependency
	// ErrScratchLost means that a [Scratch] buffer lost its content and now holds
	// zeros. Work that was waiting for the buffer gets this error. Later work finds the zeros.
	ErrScratchLost = requests.ErrScratchLost
	// ErrBufferLost means that a kernel which had succeeded kept failing when it
	// was replayed. The next use tries again, and writing the whole buffer always works.
	ErrBufferLost = requests.ErrBufferLost
	// ErrCheckpointLimit is the cause of an [InputError] about a buffer that would
	// pass [Config.CheckpointBytes].
	ErrCheckpointLimit = requests.ErrCheckpointLimit
)

// ArgumentError is the cause of an [InputError] about the arguments of a dispatch. Its field
// Index is the first argument that is wrong, missing or extra, from 0.
type ArgumentError = messages.ArgumentError
