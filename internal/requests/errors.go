package requests

import "github.com/vyre-runtime/vyre/internal/diag"

// These errors are not caused by a program or by one device. Package vyre documents when each is returned.
var (
	ErrClosed          = diag.Failure("the runtime is closed", "finish the work before Close, or start a new runtime")
	ErrReleased        = diag.Failure("the pipeline or buffer was released", "release it only after its last use")
	ErrNoDevice        = diag.Failure("no device is left", "check the devices and their driver; one that passes its probe comes back")
	ErrQueueFull       = diag.Failure("the queue is full", "try again later, let the dispatch wait, or raise the queue's limits")
	ErrQuarantined     = diag.Failure("this dispatch keeps killing devices", "correct the kernel or its arguments")
	ErrDependency      = diag.Failure("an earlier dispatch that it depends on failed", "correct that dispatch, and run both again")
	ErrScratchLost     = diag.Failure("a scratch buffer lost its content, and now holds zeros", "compute its content again")
	ErrBufferLost      = diag.Failure("the buffer could not be restored", "write the whole buffer, or make a new one")
	ErrCheckpointLimit = diag.Failure("the host memory for checkpoints is used up", "release buffers, or raise the limit")
	// ErrShape is the cause of an error about a launch's geometry.
	ErrShape = diag.Failure("the shape does not suit the kernel or the device", "change the grid, the block or the shared memory")
)
