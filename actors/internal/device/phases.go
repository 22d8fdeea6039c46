package device

import (
	"time"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/trail"
	"github.com/vyre-runtime/vyre/messages"
)

// This file records the phases of observed requests: which part of their time was a copy,
// a launch or a wait.

// timing is when the device reported each stage of a command.
type timing struct {
	trail *trail.Trail
	// index is the command's place in its batch.
	index int
	// began is when the command's turn came. running and reading are when it reached those stages.
	began, running, reading time.Time
}

// beginPhase opens the phase that is recorded if the command never finishes.
func (a *Actor) beginPhase(c *command, at time.Time) {
	phase := messages.Phase{Kind: messages.PhaseCopy, Device: a.Name, Start: at}
	c.began = at
	if c.Op == gpu.OpLaunch {
		phase.Kind = messages.PhaseLaunch
	}
	c.trail.Begin(phase)
}

func (a *Actor) traceSubmit() {
	a.submitted = time.Time{}
	for _, c := range a.batch {
		if c.trail != nil {
			a.submitted = time.Now()
			a.beginPhase(a.batch[0], a.submitted)
			return
		}
	}
}

func (a *Actor) traceStage(c *command, stage gpu.Stage, trap error) {
	now := time.Now()
	switch stage {
	case gpu.Running:
		c.running = now
	case gpu.Reading:
		c.reading = now
	case gpu.Done:
		a.traceDone(c, now, trap)
	}
}

// traceDone records a command's phases. A worker reports stages late, and for several commands
// at once. When the reports are not timely, the phases get the lengths that the device measured,
// and start where the previous command ended.
func (a *Actor) traceDone(c *command, now time.Time, trap error) {
	start := c.began
	end := now
	overlapped := start.IsZero() || now.Sub(start) < c.KernelTime
	if overlapped {
		start = now.Add(-min(c.KernelTime+c.CopyTime, now.Sub(a.submitted)))
	}
	timely := !c.running.Before(start) && now.Sub(c.running) >= c.KernelTime
	if next := c.index + 1; next < len(a.batch) {
		if !timely {
			end = start.Add(min(c.KernelTime+c.CopyTime, now.Sub(start)))
		}
		if a.batch[next].Stage != gpu.Done {
			defer a.beginPhase(a.batch[next], end)
		}
	}
	if c.trail == nil {
		return
	}
	if end.Before(now) {
		defer c.trail.Add(messages.Phase{Kind: messages.PhaseWait, Start: end, End: now}) // for the rest of the batch
	}
	copying := messages.Phase{Kind: messages.PhaseCopy, Device: a.Name, Start: start, End: end}
	if c.Op != gpu.OpLaunch {
		c.trail.Add(copying)
		return
	}
	in, out := c.copiedBytes()
	launch := messages.Phase{Kind: messages.PhaseLaunch, Device: a.Name, Start: start, End: end, Err: trap}
	if in > 0 {
		launch.Start = c.running
		if !timely {
			launch.Start = start.Add(time.Duration(float64(max(0, end.Sub(start)-c.KernelTime)) * in / (in + out)))
		}
		copying.End = launch.Start
		c.trail.Add(copying)
	}
	ended := launch.Start.Add(c.KernelTime)
	if timely && c.reading.After(ended) {
		ended = c.reading // A launch is more than its kernel: the first one may compile.
	}
	if out > 0 && trap == nil && !ended.After(end) {
		launch.End = ended
		copying.Start = ended
		copying.End = end
		c.trail.Add(launch, copying)
	} else {
		c.trail.Add(launch)
	}
}

// copiedBytes counts the bytes of the caller's slices that a launch copies in and out. It leaves out the status record.
func (c *command) copiedBytes() (in, out float64) {
	for _, t := range c.Temporaries {
		if !t.Status {
			in += float64(len(t.In))
			out += float64(len(t.Out))
		}
	}
	return in, out
}

// traceRemainingTasks ends the phases of the tasks that did not succeed.
func (a *Actor) traceRemainingTasks() {
	for i := range a.tasks {
		if t := &a.tasks[i]; t.result != nil && t.Trail != nil {
			t.Trail.Interrupt(time.Now(), t.result.Fault.Err)
		}
	}
}
