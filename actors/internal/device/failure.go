package device

import (
	"context"
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/requests"
)

var errDidNothing = &gpu.Error{
	Message: "the device took a batch and did nothing with it",
	Fix:     "correct its Submit: the first command must end Done or with an error",
}

// finishTasks answers the tasks that did not succeed, and resets the executor. Its caller defers it,
// since a device may call runtime.Goexit.
func (a *Actor) finishTasks() {
	if a.watchdog.isActive() {
		a.interruption = a.watchdog.end()
	}
	stoppedEarly := len(a.batch) > 0 || a.fault.Err != nil || a.tasks[len(a.tasks)-1].result != nil
	if stoppedEarly && !a.interruption.hung {
		a.answerRemainingTasks(a.assignFaults())
	}
	a.clearBatch()
	clear(a.tasks)
	a.tasks = a.tasks[:0]
	a.interruption = interruption{}
	a.fault = protocol.Fault{}

	leftOver := a.uploading
	a.uploading = 0
	if leftOver != 0 && !a.spoiled {
		a.free(leftOver)
	}
}

// assignFaults gives each task the fault of its command. It returns a fault that belongs to no task.
func (a *Actor) assignFaults() (unowned protocol.Fault) {
	unowned = a.fault
	anyBegan := slices.ContainsFunc(a.batch, func(c *command) bool { return c.Stage > gpu.Waiting || c.Err != nil })
	for i, c := range a.batch {
		result := c.task.result
		if result != nil && c.mayHaveChangedBuffers() {
			result.Touched = true
		}
		if c.succeeded && c.Err == nil {
			continue
		}
		fault := a.faultOf(c, i == 0 && !anyBegan)

		// When the watchdog interrupts a batch, the other tasks in it fail too. They are not to blame.
		culprit := a.interruption.culprit
		isBystander := a.interruption.interrupted && fault.Class == gpu.Other && (culprit == nil || c.task != culprit.task)
		sharesLimit := fault.Spoiled && a.sharesExpiredLimit(c)
		if c == culprit || sharesLimit {
			fault = a.interruption.explain(fault)
			isBystander = false
		}

		switch {
		case fault.Err == nil:
		case isBystander || result == nil:
			if fault.Spoiled {
				unowned = fault
			}
		case result.Fault.Err == nil || (fault.Spoiled && !result.Fault.Spoiled):
			// A task keeps its first fault, unless a later one spoiled the device.
			result.Fault = fault
			result.InKernel = sharesLimit || (c.Op == gpu.OpLaunch && c.Stage == gpu.Running)
		}
	}
	return unowned
}

// faultOf returns why a command did not succeed, or no fault if the batch merely stopped before it. If the device
// began no command at all, the batch's fault goes to the first command, for which isFirstOfIdleBatch is set.
func (a *Actor) faultOf(c *command, isFirstOfIdleBatch bool) protocol.Fault {
	wasUnderWay := c.Stage != gpu.Done && (c.Stage > gpu.Waiting || isFirstOfIdleBatch)
	switch {
	case c.Err != nil:
		return classify(c.Err, a.LostMarkers)
	case a.fault.Err != nil && wasUnderWay:
		return a.fault
	case c == a.interruption.culprit:
		return classify(context.Canceled, nil)
	case isFirstOfIdleBatch:
		return classify(errDidNothing, nil)
	}
	return protocol.Fault{}
}

// suspicion ranks how likely a task is to have spoiled the device. It is 0 unless the task's fault says
// that the device is spoiled.
func (t *task) suspicion() int {
	if t.result == nil || !t.result.Fault.Spoiled {
		return 0
	}
	rank := 1
	if t.result.InKernel {
		rank++
	}
	if t.result.Fault.Class == gpu.KernelFault {
		rank += 2
	}
	return rank
}

// likeliestCulprit returns the first task with the highest suspicion, or nil if none has any.
func (a *Actor) likeliestCulprit() *task {
	var culprit *task
	highest := 0
	for i := range a.tasks {
		if rank := a.tasks[i].suspicion(); rank > highest {
			culprit = &a.tasks[i]
			highest = rank
		}
	}
	return culprit
}

// answerRemainingTasks answers the tasks of a batch that stopped early. If one of them spoiled the device, its
// answer comes last, and the supervisor requeues those that got none.
func (a *Actor) answerRemainingTasks(unowned protocol.Fault) {
	a.traceRemainingTasks()
	culprit := a.likeliestCulprit()
	if culprit == nil {
		a.reportUnownedFault(unowned)
	}
	// A skipped checkpoint or replay would be sent again for ever, so it is given the unowned fault instead.
	first := &a.tasks[0]
	if first.result != nil && first.Dispatch == 0 && first.result.Fault.Err == nil && !unowned.Spoiled {
		first.result.Fault = unowned
	}
	for i := range a.tasks {
		t := &a.tasks[i]
		switch {
		case t.result == nil || t == culprit:
		case t.suspicion() > 0:
			if t.suspicion() == culprit.suspicion() {
				culprit.result.Suspects = append(culprit.result.Suspects, t.Dispatch)
			}
		case t.result.Fault.Err != nil || culprit == nil:
			t.result.Skipped = t.result.Fault.Err == nil
			a.answer(t)
		}
	}
	if culprit != nil {
		a.spoiled = true
		a.answer(culprit)
	}
}

// reportHang reports a device call that has gone on after its context was cancelled. Only closing
// the device can end such a call.
func (a *Actor) reportHang(why interruption, dispatch requests.ID, needsAnswer bool) {
	fault := why.explain(protocol.Fault{Err: context.Canceled, Spoiled: true})
	if needsAnswer {
		a.Report(&protocol.Ran{Generation: a.Generation, Dispatch: dispatch, Fault: fault, InKernel: fault.Class == gpu.KernelFault})
	}
	// The supervisor ignores this if the task's answer has already ended the generation.
	a.Report(&protocol.Spoiled{Generation: a.Generation, Err: fault.Err, Stuck: true})
}
