package remotedevice

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vyre-runtime/vyre/gpu"
)

const (
	// longCommand is the duration above which the end of a command is reported at once. Next to such a
	// command, a cheap message costs little.
	longCommand = 100 * time.Microsecond
	// reportEvery is how many short commands share one report, so that the client can answer
	// their callers while the others run.
	reportEvery = 16
)

// Reporting configures how a [Server] reports a batch's progress.
type Reporting struct {
	// Table receives each command's progress. The caller must reset a command's entry before its batch is
	// run.
	Table *Table
	// Interval is the longest that a command's progress goes unreported.
	Interval time.Duration
	// IsCheap means that Send is quick and does not block, so that the end of a command
	// may be reported at once.
	IsCheap bool
	// Send sends a report, with the outputs of the commands that it says are done. Its calls do not overlap.
	Send func(report *Report, commands []*gpu.Command) error
}

// reporter tells the client how far its batch has got, so that the client applies the time limit to the
// right kernel. Short commands share one message, and a long command does not delay the answers to earlier
// ones.
type reporter struct {
	Reporting
	owners [MaxCommands]owner
	// remaining counts the commands that are not done.
	remaining int

	// hasProgress is set when there is progress that the client has not been sent.
	hasProgress atomic.Bool
	// running is set during a batch. began is set by each batch, and cleared by each tick.
	running, began atomic.Bool
	// ticking is set while reportPeriodically is ticking. When it is not, wake starts it.
	ticking atomic.Bool
	wake    chan struct{}

	mu       sync.Mutex
	commands []*gpu.Command
	report   Report
}

// owner is the [gpu.Owner] of a command on the server's side. It records the command's progress.
type owner struct {
	reporter *reporter
	command  *gpu.Command
	entry    *Entry
	// reported is the last stage that the client was sent. The reporter's mutex guards it.
	reported gpu.Stage
}

func (*owner) Borrow() bool { return true }

func (*owner) Return() {}

func (o *owner) Advanced(stage gpu.Stage) {
	r, c := o.reporter, o.command
	if stage == gpu.Done {
		o.entry.kernelTime, o.entry.copyTime = c.KernelTime, c.CopyTime
		r.remaining--
	}
	o.entry.stage.Store(uint32(stage))
	if stage == gpu.Preparing {
		return
	}
	r.hasProgress.Store(true)
	if !r.IsCheap || stage != gpu.Done || r.remaining == 0 {
		return // A later tick, or the final report, will carry this.
	}
	if r.remaining%reportEvery == 0 || c.KernelTime+c.CopyTime >= longCommand {
		r.reportProgress()
	}
}

func (r *reporter) begin(commands []*gpu.Command) {
	r.mu.Lock()
	r.commands, r.remaining = commands, len(commands)
	for i, c := range commands {
		r.owners[i] = owner{reporter: r, command: c, entry: &r.Table[i]}
		c.Owner = &r.owners[i]
	}
	r.mu.Unlock()

	r.running.Store(true)
	r.began.Store(true)
	if !r.ticking.Load() {
		select {
		case r.wake <- struct{}{}:
		default:
		}
	}
}

// reportPeriodically reports at each Interval for as long as batches keep coming, and then
// sleeps until it is woken. That costs less than starting a timer for each batch.
func (r *reporter) reportPeriodically() {
	for range r.wake {
		r.ticking.Store(true)
		for r.ticking.Load() {
			time.Sleep(r.Interval)
			r.reportProgress()
			if !r.began.Swap(false) && !r.running.Load() {
				// Stop ticking, unless a batch has just begun. Such a batch may have seen ticking
				// still set and sent no wake-up, but it has set began.
				r.ticking.Store(false)
				r.ticking.Store(r.began.Load())
			}
		}
	}
}

// reportProgress sends a report if there is progress that the client has not been sent.
func (r *reporter) reportProgress() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.hasProgress.Swap(false) {
		return
	}
	r.collect(false)
	if len(r.report.Commands) > 0 {
		_ = r.Send(&r.report, r.commands) // If the transport is broken, the final report returns the error.
	}
}

// end sends the batch's final report. batchErr is the failure that belongs to no command.
func (r *reporter) end(batchErr error, memoryInUse int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hasProgress.Store(false)
	r.running.Store(false)
	r.collect(true)
	r.report.Err = batchErr
	r.report.MemoryInUse = memoryInUse
	return r.Send(&r.report, r.commands)
}

// collect builds a report of the unreported progress. Unless the report is final, it reads only
// the table, since the device may still be changing the commands.
func (r *reporter) collect(final bool) {
	r.report = Report{Commands: r.report.Commands[:0], Final: final}
	for i := len(r.commands) - 1; i >= 0; i-- {
		o := &r.owners[i]
		if o.reported == gpu.Done {
			continue
		}
		p := o.entry.progress(i)
		if final && p.Stage != gpu.Done {
			p.Err = o.command.Err
		}
		if p.Stage > o.reported || p.Err != nil {
			o.reported = p.Stage
			r.report.Commands = append(r.report.Commands, p)
		}
	}
	slices.Reverse(r.report.Commands)
}
