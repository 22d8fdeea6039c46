package device

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// command is one device command of a task. It implements [gpu.Owner], through which the device reports its progress.
type command struct {
	gpu.Command
	actor *Actor
	task  *task
	// dispatch and lease are copied from the task, which the watchdog's goroutine must not read.
	dispatch requests.ID
	lease    *requests.Lease
	timing

	// kernel decodes status, the record of a trap. It is nil unless the launch can trap.
	kernel protocol.Kernel
	status []byte
	limit  time.Duration
	bytes  int64
	// groupSize counts the commands in the group, up to and including this one. groupTime is how long
	// they are expected to take. See group.go.
	groupSize int
	groupTime time.Duration
	// isAttempt means that the command is the caller's own dispatch, and not an upload, a replay or a checkpoint.
	isAttempt bool
	// usesCallerMemory means that the command reads the caller's slices, so the device must borrow the lease first.
	usesCallerMemory bool
	changesBuffers   bool
	succeeded        bool

	// watchdogStage is the watchdog's copy of the stage, under its mutex.
	watchdogStage gpu.Stage
	// borrowed counts the device's present uses of the caller's memory.
	borrowed atomic.Int32
}

// reset empties the command, and keeps its slices for reuse.
func (c *command) reset() {
	clear(c.Launch.Args)
	clear(c.Temporaries)
	*c = command{status: c.status, Command: gpu.Command{Launch: gpu.Launch{Args: c.Launch.Args[:0]}, Temporaries: c.Temporaries[:0]}}
}

func (a *Actor) addCommand(t *task) *command {
	n := len(a.batch)
	a.batch = slices.Grow(a.batch, 1)[:n+1]
	if a.batch[n] == nil {
		a.batch[n] = new(command)
	}
	c := a.batch[n]
	c.Owner = c
	c.actor = a
	c.task = t
	c.dispatch = t.Dispatch
	c.lease = t.Lease
	c.trail = t.Trail
	c.index = n
	return c
}

func (a *Actor) addCopy(t *task, op gpu.Op, memory gpu.Memory, offset int64, data []byte) *command {
	c := a.addCommand(t)
	c.Op = op
	c.Memory = memory
	c.Offset = offset
	c.Data = data
	c.bytes = int64(len(data))
	c.changesBuffers = op == gpu.OpWrite
	return c
}

// addStep adds the command for a launch, a read or a write. What it reads back goes to outputs, or is
// discarded if outputs is nil. It returns nil if there is nothing to run.
func (a *Actor) addStep(t *task, step *protocol.Step, args []requests.Arg, outputs []byte) *command {
	switch {
	case step.Op == requests.Write:
		return a.addCopy(t, gpu.OpWrite, a.resident[args[0].Buffer], args[0].Offset, args[0].Data)
	case step.Op == requests.Read:
		return a.addCopy(t, gpu.OpRead, a.resident[args[0].Buffer], args[0].Offset, outputs)
	case step.Op == requests.Prefetch || step.Launch.Grid == [3]int{}:
		return nil
	}
	c := a.addCommand(t)
	bound := c.Launch.Args
	for i := range args {
		switch arg := &args[i]; {
		case arg.Buffer != 0:
			bound = append(bound, a.pointerTo(arg))
		case arg.IsSlice:
			temporary := gpu.Temporary{Arg: i, Size: arg.Size, In: arg.Data}
			if arg.ReadBack && outputs != nil {
				temporary.Out = outputs[:arg.Size]
				outputs = outputs[arg.Size:]
			}
			bound = append(bound, gpu.Arg{Field: arg.Field})
			c.Temporaries = append(c.Temporaries, temporary)
			c.bytes += arg.Size
		default:
			bound = append(bound, gpu.Arg{Value: arg.Data})
		}
	}
	if size := step.Kernel.StatusBytes(); size > 0 {
		status := gpu.Temporary{Arg: len(bound), Size: int64(size), Status: true}
		if step.CanTrap {
			c.kernel = step.Kernel
			c.status = slices.Grow(c.status[:0], size)[:size]
			status.Out = c.status
		}
		c.Temporaries = append(c.Temporaries, status)
		bound = append(bound, gpu.Arg{})
	}
	c.Launch = step.Launch
	c.limit = step.TimeLimit
	c.changesBuffers = true
	c.Launch.Args = bound
	c.Timed = step.Timed
	return c
}

func (a *Actor) pointerTo(arg *requests.Arg) gpu.Arg {
	pointer := gpu.Arg{Memory: a.resident[arg.Buffer], ReadOnly: !arg.Written || arg.Size == 0, Field: arg.Field}
	if arg.IsView {
		pointer.Offset = arg.Offset
		pointer.Size = arg.Size
	}
	return pointer
}

// mayHaveChangedBuffers reports whether a command got far enough to write to a buffer, even if it then failed.
func (c *command) mayHaveChangedBuffers() bool {
	return c.changesBuffers && c.Stage >= gpu.Running && !c.wasRefused()
}

// wasRefused reports whether the device turned a launch down before any of it ran.
func (c *command) wasRefused() bool {
	if c.Op != gpu.OpLaunch || c.Stage > gpu.Running || c.Err == nil || errors.Is(c.Err, gpu.ErrPartlyRun) {
		return false
	}
	fault := classify(c.Err, c.actor.LostMarkers)
	return !fault.Spoiled && (fault.Stale || fault.Class == gpu.OutOfMemory || errors.Is(c.Err, gpu.ErrNotResident))
}

func (c *command) isAbandoned() bool { return c.lease != nil && c.lease.Abandoned() }

func (c *command) Borrow() bool {
	if !c.usesCallerMemory {
		return !c.isAbandoned()
	}
	c.borrowed.Add(1)
	if !c.lease.Borrow() {
		c.borrowed.Add(-1)
		return false
	}
	return true
}

func (c *command) Return() {
	if c.usesCallerMemory {
		c.lease.Return()
		c.borrowed.Add(-1)
	}
}

// Advanced is called by the device when the command reaches a stage. When a task's last command is done,
// Advanced answers the task at once, without waiting for the rest of the batch.
func (c *command) Advanced(stage gpu.Stage) {
	if stage == gpu.Preparing {
		return // The watchdog started to time the command when the one before it ended.
	}
	a, t := c.actor, c.task
	isInTime := a.watchdog.reached(c, stage)
	result := t.result
	if result == nil {
		return
	}
	if stage == gpu.Done && c.changesBuffers {
		result.Touched = true
	}
	if !isInTime {
		return
	}
	var trap error
	if stage == gpu.Done && c.kernel != nil {
		trap = c.kernel.Trap(c.status)
	}
	if !a.submitted.IsZero() {
		a.traceStage(c, stage, trap)
	}
	if stage != gpu.Done {
		return
	}
	if c.isAttempt {
		result.KernelTime = c.KernelTime
		result.StepTime = c.KernelTime + c.CopyTime
		if len(result.Saved) > 0 {
			t.savesBegan = time.Now()
		}
	}
	if trap != nil {
		result.Fault = classify(trap, nil)
		a.answer(t)
		return
	}
	c.succeeded = true
	if t.commandsLeft > 0 {
		t.commandsLeft--
		if t.commandsLeft == 0 {
			a.answer(t)
		}
	}
}
