// Package gpu is the interface between the runtime and whatever runs its kernels.
//
// Most services never import it. Implement [Opener] and [Device] to plug in a
// device of your own, or to wrap one of ours.
package gpu

import (
	"context"
	"time"

	"github.com/vyre-runtime/vyre/devices"
)

// Opener identifies one device for the life of a runtime. The runtime uses it to open the device, and to
// open it again after each loss.
type Opener interface {
	// Name identifies the device in logs and results, as "cpu:0" or "cuda:1".
	Name() string
	// Open returns a device that holds no pipeline and no memory. The context
	// bounds the opening, not the device's lifetime.
	Open(ctx context.Context) (Device, error)
}

// Device is an open device, from its opening until it is lost or closed.
// Its handles mean nothing to any other Device, even one from the same [Opener].
//
// Its methods are safe for concurrent use, and none keeps or touches a slice
// after it returns. A method whose context ends returns promptly, with an
// error that wraps the context's cause. A device that can stop a kernel only
// by destroying itself does so, and reports that with [Error.Spoiled].
type Device interface {
	Profile() devices.Profile

	// Load compiles one entry of a PTX module for the device.
	Load(ctx context.Context, m Module) (Pipeline, error)
	Unload(ctx context.Context, p Pipeline) error

	// Alloc returns size bytes of zeroed memory. The size may be 0.
	Alloc(ctx context.Context, size int64) (Memory, error)
	Free(ctx context.Context, m Memory) error
	Write(ctx context.Context, dst Memory, offset int64, src []byte) error
	Read(ctx context.Context, src Memory, offset int64, dst []byte) error

	// Launch runs a kernel to its end. A launch that is refused for lack of memory
	// has not run.
	Launch(ctx context.Context, l Launch) (Result, error)

	// Close ends running kernels and releases everything. It works on a lost
	// device, and may be called again. Later calls fail with class [Lost].
	Close() error
}

// LossWatcher is a [Device] that can report its loss while no call is running, as a device in a worker
// process can. The runtime then replaces the device at once, so no dispatch uses up its retry in
// discovering the loss. A wrapper passes this ability on by having the method Unwrap() Device.
type LossWatcher interface {
	// AwaitLoss blocks until the device is lost or ctx ends, and says why.
	AwaitLoss(ctx context.Context) error
}

// Pipeline is a device's handle for a loaded kernel. Zero is never a handle.
type Pipeline uint64

// Memory is a device's handle for an allocation. Zero is never a handle.
type Memory uint64

// Module is PTX to load.
type Module struct {
	// File names the text in error messages.
	File  string
	PTX   string
	Entry string
	// Sequence, if set, is loaded in place of PTX. It is never set for a device that is implemented outside
	// vyre. Such a device gets a sequence as one launch for each step.
	Sequence *Sequence
}

// Launch is one run of a pipeline.
type Launch struct {
	Pipeline Pipeline
	// Grid counts blocks and Block counts threads. Every axis is at least 1.
	Grid, Block [3]int
	// SharedBytes is the dynamic shared memory of each block.
	SharedBytes int
	// Cooperative keeps every block resident, for a grid-wide barrier.
	Cooperative bool
	// Args has one element for each parameter of the PTX entry. The pointers that are
	// embedded in struct parameters follow: see [Arg.Field].
	Args []Arg
	// Purpose says why the runtime makes this launch. A device runs every launch in the same way, except
	// that it drops what a replay prints.
	Purpose Purpose
}

// Purpose distinguishes the launches that callers asked for from those that the runtime makes itself.
type Purpose uint8

// The purposes of a launch.
const (
	// Dispatch is a caller's work, or a retry of it.
	Dispatch Purpose = iota
	// Replay repeats finished work, to restore device buffers.
	Replay
	// Probe tests a device that is down.
	Probe
)

// Arg is one argument of a launch. If Memory is not zero, it is a pointer to that memory.
// Otherwise it is Value: little-endian bytes, as many as the parameter is wide.
type Arg struct {
	Memory Memory
	Value  []byte
	// ReadOnly promises that the kernel does not change Memory through this argument.
	ReadOnly bool

	// Offset, Size and Field are always zero for a device that is implemented outside vyre, including your
	// own wrapper around one of vyre's. For a launch that needs them, the runtime loads a copy of the PTX
	// that takes the offsets as extra parameters.

	// Offset is how many bytes into Memory the pointer points. Size is how many bytes from
	// there the kernel may use, or 0 for all of them.
	Offset, Size int64
	// Field, if set, embeds the pointer in a struct instead of passing it as a parameter.
	Field *Field
	// Temporary means that Memory holds a [Temporary], and may have held others before. The CPU
	// device gives it a new address each time, so that a pointer to an earlier one faults.
	Temporary bool
}

// Field is the place of a pointer within a struct argument.
type Field struct {
	// Arg is the index of the struct among the launch's Args. The device copies that argument's Value, and
	// writes the 8-byte pointer into the copy at Offset.
	Arg, Offset int
}

// Result describes a launch that ran to its end.
type Result struct {
	// Elapsed is the time the kernel ran, without copies or compiling.
	Elapsed time.Duration
}
