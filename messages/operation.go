package messages

import "time"

// Report describes a dispatch that succeeded.
type Report struct {
	// Device names where the kernel ran, such as "cuda:0".
	Device string
	// KernelTime leaves out the queue, the copies and any failed attempt.
	KernelTime time.Duration
	// Retries counts the attempts that met a loss, a stale pipeline or a full device.
	Retries int
}

// Operation is one dispatch, copy or compile, from its call to its answer. Streams,
// waves and batches are made of these.
type Operation struct {
	Kind OperationKind
	// Kernel is empty for a copy, and for a source that could not be read.
	Kernel string
	// Steps is the number of steps if the operation is a run of a sequence, and is otherwise 0.
	Steps      int
	Start, End time.Time
	Err        error
	// Report's Device and Retries are set after a failure too, if it got that far.
	Report
	// Phases say where the time went, in the order in which they ended. They overlap
	// only where several devices compile.
	Phases []Phase
}

// OperationKind says what an [Operation] is. Releases may add kinds.
type OperationKind string

// The kinds of operation. A read, a write or a prefetch is a vyre.Buffer's. A copy or a fill on the
// device is a dispatch of the kernel Copy or Fill, and a run of a vyre.Sequence is one dispatch.
const (
	OperationDispatch OperationKind = "dispatch"
	OperationCompile  OperationKind = "compile"
	OperationRead     OperationKind = "read"
	OperationWrite    OperationKind = "write"
	OperationPrefetch OperationKind = "prefetch"
)

// Phase is one stretch of an operation's time.
type Phase struct {
	Kind PhaseKind
	// Device is empty for a wait.
	Device     string
	Start, End time.Time
	// Err is how it failed or, for a retry, what led to it.
	Err error
}

// PhaseKind says what a [Phase] was spent on. Releases may add kinds.
type PhaseKind string

// The kinds of phase.
const (
	// PhaseWait: for room in the queue, for earlier work, or for a device.
	PhaseWait PhaseKind = "wait"
	// PhaseParse: the source is read and type-checked.
	PhaseParse PhaseKind = "parse"
	// PhaseValidate: the program is checked against a device.
	PhaseValidate PhaseKind = "validate"
	// PhaseLower: its PTX is found in the store, or made.
	PhaseLower PhaseKind = "lower"
	// PhaseCompile: a device compiles the PTX, as it does again after a restart.
	PhaseCompile PhaseKind = "compile"
	// PhaseCopy: slices or buffers move to or from a device.
	PhaseCopy PhaseKind = "copy"
	// PhaseLaunch: the kernel runs. One that did not finish includes its copies.
	PhaseLaunch PhaseKind = "launch"
	// PhaseRetry: an attempt has failed, and the next waits for the recovery.
	PhaseRetry PhaseKind = "retry"
)
