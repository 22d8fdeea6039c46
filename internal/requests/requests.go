// Package requests defines the requests that the runtime's tree of actors accepts, and its answers.
//
// A request is sent by pointer, and its sender does not change it until it is answered.
package requests

import (
	"time"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/span"
	"github.com/vyre-runtime/vyre/internal/trail"
)

// ID identifies a request. The sender chooses it. It is never zero, and is never used twice in one
// tree. A pipeline has the ID of the [Compile] that made it.
type ID uint64

// Compile asks the supervisor to make a program ready on every device that can
// run it. A [Release] of the same ID withdraws it.
type Compile struct {
	ID ID
	// Program is the kernel, unless Sequence is set.
	Program  *engine.Program
	Sequence *Sequence
	// Repeatable declares that the same inputs always give the same outputs.
	Repeatable bool
	// IsInternal leaves the pipeline out of [messages.Stats.Pipelines], since no caller asked for it.
	IsInternal bool
	// Trail is nil unless the runtime has observers.
	Trail *trail.Trail
	// Reply gets one answer, and must have room for it.
	Reply chan<- Compiled
}

// Compiled answers a [Compile].
type Compiled struct {
	Err error
}

// Release frees a pipeline once its accepted dispatches are answered.
type Release struct {
	Pipeline ID
}

// NewBuffer asks the supervisor for a device buffer of zeros, which is then
// known by the ID. A [ReleaseBuffer] of that ID withdraws it.
type NewBuffer struct {
	ID   ID
	Size int64
	// ReadOnly means that no kernel writes the buffer. Scratch means that its content is not restored after a device is lost.
	ReadOnly, Scratch bool
	// Reply gets one answer, and must have room for it.
	Reply chan<- error
}

// ReleaseBuffer frees a buffer once its accepted dispatches are answered.
type ReleaseBuffer struct {
	Buffer ID
}

// Op is what a [Dispatch] does.
type Op uint8

// The operations. All but Launch have one argument, which is part of a buffer.
const (
	Launch Op = iota
	Read
	Write
	// Prefetch puts the buffer on a device.
	Prefetch
)

// Dispatch asks the supervisor to run a pipeline once, or to move a buffer's bytes.
type Dispatch struct {
	ID ID
	Op Op
	// Pipeline and Shape are set only for a launch.
	Pipeline ID
	Shape    LaunchConfig
	// Args has one element for each parameter of the PTX entry, except the pointer to the status record.
	// After those come the pointers that are fields of a struct argument.
	Args []Arg
	// Grid, if set, is the buffer among Args whose first three uint32 replace the shape's Size.
	Grid *Arg
	// Repeatable declares that the same inputs always give this launch the same outputs.
	Repeatable bool
	// ViewOffset and ViewSize locate, in bytes, the view that a Read or a Write goes through. A loss of
	// content is reported for a whole view, even if the request covers only part of it.
	ViewOffset, ViewSize int64
	// Stream, if set, makes the dispatch run after the earlier ones of the same Stream, and only
	// if they all succeeded.
	Stream *Stream
	// Lease guards the Data of the slices among Args.
	Lease Lease
	// Trail is nil unless the runtime has observers.
	Trail *trail.Trail
	// Reply gets one answer, and must have room for it.
	Reply chan<- Dispatched
}

// Stream is shared by dispatches that must run in order.
type Stream struct {
	ID ID
	// Broken means that one of the stream's dispatches has failed. Only the tree may use it.
	Broken bool
}

// LaunchConfig is the grid, the block and the options that a caller asks for, before a device is chosen.
type LaunchConfig struct {
	// Size is the grid on each axis: in threads if InThreads, else in blocks.
	Size      [3]int
	InThreads bool
	// Indirect means that Size was computed by a kernel. An axis of 0 then launches nothing,
	// as it does if InThreads.
	Indirect bool
	// Block counts threads, and is used only if HasBlock.
	Block       [3]int
	HasBlock    bool
	SharedBytes int
	Cooperative bool
	// TimeLimit bounds the kernel alone. Zero means the tree's default.
	TimeLimit time.Duration
	// Timed asks for an exact KernelTime.
	Timed bool
}

// Arg is one of three things: a value, a slice, or part of a device buffer. A slice is given device
// memory for just one launch.
type Arg struct {
	IsSlice bool
	// Data is a value's little-endian bytes, a slice's initial content, or the bytes that a copy
	// writes. The tree never changes Data. It may keep a reference to it, unless the argument is a slice.
	Data []byte
	// Size is the length in bytes of a slice, or of the part of a buffer. Any bytes of a slice beyond Data are zeros.
	Size int64
	// ReadBack puts those bytes in [Dispatched.Outputs].
	ReadBack bool
	// Into, if set, is the caller's memory for a large read. The device copies into it piece by piece,
	// under the Lease, and [Dispatched.Outputs] stays empty.
	Into []byte

	Buffer ID
	// Written means that the dispatch may change the buffer.
	Written bool
	// Offset is where in the buffer the part starts.
	Offset int64
	// IsView means that a launch is given only part of the buffer.
	IsView bool
	// Field, if set, is where in a struct argument the pointer to the slice or the buffer goes.
	Field *gpu.Field
	// Only, if set, lists the ranges that the kernel uses. The bytes between them are left alone.
	Only []Range
}

// Range is some bytes of a buffer that a request uses.
type Range struct {
	span.Span
	Written bool
}

// Ranges yields the bytes that a buffer argument uses.
func (a *Arg) Ranges(yield func(Range) bool) {
	if a.Only == nil {
		yield(Range{span.Of(a.Offset, a.Size), a.Written && a.Size > 0})
		return
	}
	for _, used := range a.Only {
		if !yield(used) {
			return
		}
	}
}

// Piece is some bytes of a buffer.
type Piece struct {
	Offset, Size int64
	// Bytes is nil for zeros.
	Bytes []byte
}

// Dispatched answers a [Dispatch].
type Dispatched struct {
	Err error
	// Outputs holds the bytes that were read back, end to end in the order of
	// the arguments. Only the caller copies them to its own memory, so that a
	// failed, late or repeated attempt can change nothing there.
	Outputs []byte
	// Pieces replace Outputs for a large Read that a checkpoint serves. They must not be changed.
	Pieces []Piece
	// Reusable means that no actor refers to the request any more, so the caller may reuse its memory.
	Reusable   bool
	Device     string
	KernelTime time.Duration
	Retries    int
}

// Cancel withdraws a [Dispatch], which may then go unanswered.
type Cancel struct {
	Dispatch ID
}

// Shutdown makes the tree refuse new work, and stop once it has answered the
// work it has.
type Shutdown struct {
	// Abort fails the accepted work with [ErrClosed] at once, instead of waiting for it.
	Abort bool
}
