package device

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/requests"
)

const (
	// abortGrace lets a cancelled kernel end by itself, because stopping one on
	// a GPU costs a restart.
	abortGrace = 200 * time.Millisecond
	// hangLimit is how long a device call may go on after its context has been cancelled.
	hangLimit = 5 * time.Second
	// An allocation or a copy has stalled after stallLimit, and stallPerByte more
	// for each byte.
	stallLimit, stallPerByte = time.Minute, 20 * time.Nanosecond
)

// watchdog cancels the context of a batch when the oldest unfinished command reaches a time
// limit, or is abandoned by its caller.
//
// A timer and a context for each dispatch would cost more than an empty kernel. So one context
// serves until a batch is interrupted, and one timer is left running between batches. When it
// fires early, it is set again.
type watchdog struct {
	parent context.Context
	// onHang is called if a device call goes on after its context has been cancelled. needsAnswer means
	// that the call was for a task.
	onHang func(why interruption, dispatch requests.ID, needsAnswer bool)
	epoch  time.Time

	mu     sync.Mutex
	ctx    context.Context
	cancel context.CancelFunc
	timer  *time.Timer
	// These times count from epoch, and are 0 for never. armed is when the timer fires, deadline
	// is when the watchdog has to act, and graceEnds is when an abandoned command is stopped.
	armed, deadline, graceEnds time.Duration

	// commands is the rest of the batch, from the oldest command that is not done.
	commands        []*command
	active, stopped bool
	interruption
}

// interruption says whether the watchdog interrupted a batch, and why.
type interruption struct {
	// culprit is the command that was running at the interruption. It is nil for a call outside a batch.
	culprit                *command
	interrupted, overLimit bool
	// limit is the latest time limit. inKernel means that it was a kernel's, and not a copy's.
	limit    time.Duration
	inKernel bool
	// hung means that the executor must send no answer, because the watchdog has sent one or the actor has stopped.
	hung bool
}

// begin starts to time a batch, or a single device call if there are no commands.
func (w *watchdog) begin(commands []*command) context.Context {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx == nil || w.ctx.Err() != nil {
		w.ctx, w.cancel = context.WithCancel(w.parent)
	}
	w.commands = commands
	w.active = true
	w.graceEnds = 0
	w.interruption = interruption{hung: w.stopped}
	w.startClock()
	return w.ctx
}

func (w *watchdog) isActive() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.active
}

func (w *watchdog) end() interruption {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.commands = nil
	w.active = false
	w.deadline = 0
	return w.interruption
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped, w.hung = true, true
	if w.timer != nil {
		w.timer.Stop()
	}
}

// reached records a command's new stage. It reports false if the command has run out of time,
// so that its result does not count.
func (w *watchdog) reached(c *command, stage gpu.Stage) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	c.watchdogStage = stage
	if w.interrupted || w.hung {
		// A command that ended just within its limit may be reported after it.
		return !w.hung && (c != w.culprit || !w.overLimit || c.KernelTime+c.CopyTime < w.limit)
	}
	if len(w.commands) == 0 || c != w.commands[0] {
		return true
	}
	for len(w.commands) > 0 && w.commands[0].watchdogStage == gpu.Done {
		w.commands = w.commands[1:]
		w.graceEnds = 0
	}
	if len(w.commands) > 0 || w.inKernel {
		w.startClock()
	}
	return true
}

// startClock sets the deadline for the present stage of the oldest command.
func (w *watchdog) startClock() {
	w.limit = stallLimit
	w.inKernel = false
	if len(w.commands) > 0 {
		c := w.commands[0]
		w.inKernel = c.Op == gpu.OpLaunch && c.watchdogStage == gpu.Running
		if w.inKernel {
			w.limit = c.limit
		} else {
			w.limit += time.Duration(min(c.bytes, 1<<50)) * stallPerByte
		}
	}
	w.arm(w.after(w.limit))
	w.checkAbandoned()
}

func (w *watchdog) abort() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.active && !w.interrupted {
		w.checkAbandoned()
	}
}

func (w *watchdog) checkAbandoned() {
	switch {
	case len(w.commands) == 0 || !w.commands[0].isAbandoned():
	case w.commands[0].borrowed.Load() > 0:
		w.interrupt() // The caller cannot return while the device reads its slices.
	default:
		w.graceEnds = cmp.Or(w.graceEnds, w.after(abortGrace))
		w.arm(min(w.deadline, w.graceEnds))
	}
}

func (w *watchdog) after(d time.Duration) time.Duration {
	return time.Since(w.epoch) + min(d, math.MaxInt64/2)
}

func (w *watchdog) arm(deadline time.Duration) {
	w.deadline = deadline
	if w.stopped || (w.armed != 0 && w.armed <= deadline) {
		return
	}
	w.armed = deadline
	if w.timer == nil {
		w.timer = time.AfterFunc(deadline-time.Since(w.epoch), w.fire)
	} else {
		w.timer.Reset(deadline - time.Since(w.epoch))
	}
}

func (w *watchdog) interrupt() {
	w.interrupted = true
	if len(w.commands) > 0 {
		w.culprit = w.commands[0]
	}
	w.overLimit = w.culprit == nil || !w.culprit.isAbandoned()
	w.cancel()
	w.arm(w.after(hangLimit))
}

func (w *watchdog) fire() {
	w.mu.Lock()
	w.armed = 0
	switch {
	case w.deadline == 0 || w.stopped:
	case time.Since(w.epoch) < w.deadline:
		w.arm(w.deadline)
	case !w.interrupted:
		w.interrupt()
	default:
		w.stopped, w.hung = true, true
		if c := w.culprit; c != nil {
			defer w.onHang(w.interruption, c.dispatch, true)
		} else {
			defer w.onHang(w.interruption, 0, false)
		}
	}
	w.mu.Unlock()
}

// explain replaces the error of an interrupted command with one that names the time limit. A loss is
// left as it is, since a frozen worker is not the kernel's fault.
func (why *interruption) explain(own protocol.Fault) protocol.Fault {
	switch {
	case !why.overLimit || own.Class == gpu.Lost:
		return own
	case why.inKernel:
		return overTime(why.limit, own.Spoiled)
	default:
		return protocol.Fault{Class: gpu.Lost, Spoiled: true, Err: &gpu.Error{
			Class: gpu.Lost, Spoiled: true, Message: fmt.Sprintf("the device did not finish an allocation or a copy in %v", why.limit),
		}}
	}
}

func overTime(limit time.Duration, spoiled bool) protocol.Fault {
	return protocol.Fault{Class: gpu.KernelFault, Spoiled: spoiled, Err: &gpu.Error{
		Class:   gpu.KernelFault,
		Spoiled: spoiled,
		Message: fmt.Sprintf("the kernel timed out: it was still running at its time limit of %v", limit),
		Fix:     "look for a loop that never ends, or raise the timeout",
	}}
}
