// Package protocol defines the messages between the supervisor and its children. They are internal,
// so unlike the types in package messages they are free to change.
package protocol

import (
	"time"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/trail"
	"github.com/vyre-runtime/vyre/messages"
)

// Placement is one pipeline on one device.
type Placement struct {
	Pipeline requests.ID
	// Device is an index into the tree's devices.
	Device int
}

// Validate asks the validation actor whether a program suits a device.
type Validate struct {
	Placement Placement
	Program   *engine.Program
	Profile   devices.Profile
}

// Validated answers a [Validate].
type Validated struct {
	Placement Placement
	Err       error
	Took      trail.Interval
}

// Lower asks the store actor for a program's PTX for a device.
type Lower struct {
	Placement Placement
	Program   *engine.Program
	Profile   devices.Profile
}

// Lowered answers a [Lower].
type Lowered struct {
	Placement Placement
	PTX       string
	Err       error
	Took      trail.Interval
	// Fresh means that the program was lowered for this request, and
	// StoreErrors counts the failures of the store on the way. Of the requests
	// that shared one lowering, only the first reports them.
	Fresh       bool
	StoreErrors int
}

// Generation is the time from one opening of a device to its closing. Every message from
// a device actor names its generation, so that a late one is recognised.
type Generation struct {
	// Device is an index into the tree's devices.
	Device int
	Number uint64
}

// Fault is the outcome of a device call. The zero value is success.
type Fault struct {
	Err   error
	Class gpu.Class
	// Stale means that only the pipeline was lost.
	Stale bool
	// Spoiled means that the device has to be reopened.
	Spoiled bool
}

// Opened is a device actor's first message.
type Opened struct {
	Generation Generation
	Profile    devices.Profile
	Fault      Fault
}

// Closed is a device actor's last message: the device may be opened again.
type Closed struct {
	Generation Generation
}

// Load asks a device actor to compile PTX.
type Load struct {
	Pipeline requests.ID
	Module   gpu.Module
	// Replaces is a stale handle to unload first, or zero.
	Replaces gpu.Pipeline
	// AfterFrees makes the load wait for the messages before it, so that it can use the memory that they free.
	AfterFrees bool
}

// Loaded answers a [Load].
type Loaded struct {
	Generation Generation
	Pipeline   requests.ID
	Handle     gpu.Pipeline
	// WorkingBytes is the memory that the device will reserve to launch the kernel.
	WorkingBytes int64
	Fault        Fault
	Took         trail.Interval
}

// Unload asks a device actor to free a handle. It has no answer.
type Unload struct {
	Handle gpu.Pipeline
}

// Free asks a device actor to free its copy of a buffer. It has no answer.
type Free struct {
	Buffer requests.ID
}

// Run asks a device actor for a task, whose parts are done in the order of the
// fields. Any of them may be empty.
type Run struct {
	// Dispatch is zero for a checkpoint or a replay. Stream is zero for a dispatch that is in no stream.
	Dispatch, Stream requests.ID
	// Follows means that earlier tasks were unanswered when this one was sent. Such a task has only
	// a Step, and is skipped if one of the earlier tasks fails.
	Follows bool

	Uploads []Upload
	// Replay repeats steps that succeeded before, and reads nothing back.
	Replay []Step
	// Step is one attempt at a request, if Lease is set.
	Step  Step
	Lease *requests.Lease
	Trail *trail.Trail
	// Expected is how long Step should take, or 0 if its kernel has never run.
	Expected time.Duration
	// Record asks the device actor to copy Step's slices, and return the copies in [Ran.Recorded] for the journal.
	Record bool
	// Saves are the parts of buffers to read back for a checkpoint.
	Saves []Save

	// Result is where the device actor builds its answer, which saves an allocation. Once it has sent
	// a success, it touches neither the Run nor its Lease again.
	Result Ran
}

// Upload brings a device's copy of a buffer up to date.
type Upload struct {
	Buffer requests.ID
	// IsNew asks for Size bytes of zeros to be allocated first.
	IsNew  bool
	Size   int64
	Pieces []requests.Piece
}

// Save is a part of a buffer to read back.
type Save struct {
	Buffer       requests.ID
	Offset, Size int64
	// Into is memory of Size bytes to read into. If it is nil, the device actor allocates some.
	Into []byte
}

// Step is what a request does on a device.
type Step struct {
	Op requests.Op
	// Kernel is set for a launch.
	Kernel Kernel
	// CanTrap is false if the PTX has no trap path, so its status need not be read.
	CanTrap bool
	// Launch has no Args yet: the device actor builds them from Args below. With an empty grid, no kernel runs.
	Launch    gpu.Launch
	Args      []requests.Arg
	TimeLimit time.Duration
	Timed     bool
}

// Kernel is what a device actor needs of a program or a sequence, in order to report its traps.
type Kernel interface {
	// StatusBytes is the size of the status record that a launch takes as its last argument, or 0 for none.
	StatusBytes() int
	// Trap returns the error that a status reports, if any.
	Trap(status []byte) error
}

// IsPiecewise reports whether the step is a read that goes straight to the caller's memory.
func (s *Step) IsPiecewise() bool { return s.Op == requests.Read && s.Args[0].Into != nil }

// Ran answers a [Run]. If its fault has spoiled the device, the device's other tasks get no answer.
type Ran struct {
	Generation Generation
	Dispatch   requests.ID
	Fault      Fault
	// Suspects are the other dispatches that are as likely to have spoiled the device.
	Suspects []requests.ID
	// Skipped means that the task was left out, or cut short, because another failed.
	Skipped bool
	// Uploaded counts the Uploads that were completed, even after a fault.
	Uploaded int
	// Touched means that a step may have changed its buffers.
	Touched bool
	// InKernel means that the fault was a launch's.
	InKernel bool

	Outputs    []byte
	KernelTime time.Duration
	// StepTime is the kernel's time and that of the copies around it.
	StepTime time.Duration
	// ReplayTime and SaveTime are what the Replay and the Saves took.
	ReplayTime, SaveTime time.Duration
	Recorded             []requests.Arg
	// Saved has the bytes of each of the Saves.
	Saved [][]byte
}

// Abort tells a device actor that the lease of a [Run] is abandoned, so that it
// should end early. The Run is still answered.
type Abort struct{}

// Spoiled reports a loss that belongs to no task, such as one that the device actor met while it
// was idle or was freeing memory.
type Spoiled struct {
	Generation Generation
	Err        error
	// Stuck means that a device call has hung, so the tasks in flight will never be answered.
	Stuck bool
}

// Reopen is a delayed message from the supervisor to itself: a device's back-off is over.
type Reopen struct {
	Generation Generation
}

// ForgetKills is a delayed message from the supervisor to itself: forget a dispatch's kills, and end its
// quarantine if it has one. It is ignored if the dispatch has killed another device since.
type ForgetKills struct {
	Pipeline    requests.ID
	Fingerprint uint64
	// Kill is the serial number of the kill that scheduled this message.
	Kill uint64
}

// Offered names every device that the tree's provider has now.
type Offered struct{ Names []string }

// StartTimedOut is a delayed message from the supervisor to itself: start without the devices that
// are still opening.
type StartTimedOut struct{}

// Inspect asks the supervisor for what is too costly to publish at each change.
type Inspect struct {
	// Reply gets one answer, and must have room for it.
	Reply chan<- messages.Status
}
