// Package core makes the supervisor's decisions: what runs where and in which order, what is
// compiled, what is kept to restore a buffer, and what follows a failure.
//
// The core has no goroutine, clock or I/O. Messages go in through [Core.Handle], and the core acts by
// calling a [Shell]. One core belongs to one tree, which is a supervisor and the actors below it.
//
// Four subpackages each own one kind of state, and know nothing of each other:
//
//	queue      the order of accepted work, and what each request waits for
//	ledger     what each buffer holds, where that is, and how to restore it
//	placement  which code is compiled and loaded on which device
//	health     whether a device is up, restarting or down
//
// This package joins them. To follow one dispatch through it, read these files in order:
//
//	job.go       an accepted request becomes a job, and waits in the queue
//	schedule.go  the job is assigned to a device
//	start.go     the job is sent to the idle device as a task, which is one attempt at it
//	follow.go    or the task is sent to a busy device, behind other tasks
//	outcome.go   the device answers, and a success is committed to the ledger
//	retry.go     a failure leads to another attempt or to an error
//	blame.go     a failure that spoiled the device is blamed on the device or on a kernel
//	device.go    the device is closed and opened again
//	maintain.go  between jobs, devices take checkpoints and replay journals
//
// A device is spoiled if it cannot be used until it has been reopened, as after a loss.
package core

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/actors/internal/core/health"
	"github.com/vyre-runtime/vyre/actors/internal/core/ledger"
	"github.com/vyre-runtime/vyre/actors/internal/core/placement"
	"github.com/vyre-runtime/vyre/actors/internal/core/queue"
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/internal/policy"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// Shell carries out the core's decisions. No method may block, or call the core back.
type Shell interface {
	// StartDevice spawns the actor of a generation, which answers with Opened. If probe
	// is set, it runs a test kernel first.
	StartDevice(generation protocol.Generation, probe bool)
	// StopDevice stops a device's present actor, if it has one, which answers with Closed.
	StopDevice(device int)
	placement.Sender
	// After passes a message to [Core.Handle] after a delay.
	After(delay time.Duration, message any)

	// Started is called once: with nil when the tree is ready for work, or with the reason why it cannot start.
	Started(error)
	// Compiled, Created and Dispatched each answer a caller's request.
	Compiled(*requests.Compile, requests.Compiled)
	Created(*requests.NewBuffer, error)
	Dispatched(*requests.Dispatch, requests.Dispatched)
	// Event reports a step of a recovery.
	Event(messages.Event)
	// Finished is called once, when a shutdown has answered everything.
	Finished()
}

// phase is where the tree is between its start and the end of its shutdown.
type phase uint8

const (
	serving phase = iota
	// draining refuses new requests, and finishes those that were accepted.
	draining
	finished
)

// Core is the state of one tree. It is not safe for concurrent use.
type Core struct {
	shell  Shell
	policy policy.Policy
	jitter *rand.Rand
	stats  requests.State
	phase  phase
	// hasStarted means that [Shell.Started] has been called.
	hasStarted bool

	queue  queue.Queue[*job]
	ledger *ledger.Ledger
	codes  *placement.Table

	devices []*device
	// mixedDevices means that two devices may round differently, so no replay is exact.
	mixedDevices bool
	pipelines    map[requests.ID]*pipeline
	buffers      map[requests.ID]*buffer
	// compiling and jobs hold every request that has not been answered.
	compiling map[requests.ID]*pipeline
	jobs      map[requests.ID]*job
	spareJobs jobPool

	// lastRequest is the last Dispatch or Compile that the core began to handle. [Core.Recover] uses it.
	lastRequest requests.ID
	// serial is the last number that nextSerial returned.
	serial uint64
	// tasksSinceSuspect counts the jobs that have started since the last job of a suspect pipeline.
	tasksSinceSuspect int
}

// New returns the core of a tree with the named devices.
func New(shell Shell, settings policy.Policy, names []string) *Core {
	c := &Core{
		shell:     shell,
		policy:    settings,
		jitter:    rand.New(rand.NewPCG(settings.Seed, 0)),
		codes:     placement.NewTable(shell),
		pipelines: map[requests.ID]*pipeline{},
		buffers:   map[requests.ID]*buffer{},
		compiling: map[requests.ID]*pipeline{},
		jobs:      map[requests.ID]*job{},
	}
	c.ledger = ledger.New(settings.Limits, ledgerListener{c})
	for _, name := range names {
		c.addDevice(name, health.Permanent)
	}
	return c
}

// Start opens the configured devices, and the named ones that a provider has offered.
func (c *Core) Start(provided ...string) {
	for _, d := range c.devices {
		c.open(d)
	}
	c.offered(provided)
}

// Handle takes one message, and ignores any that it does not know.
func (c *Core) Handle(message any) {
	switch m := message.(type) {
	case *requests.Dispatch:
		c.dispatch(m)
	case *protocol.Ran:
		c.ran(m)
	case *requests.Cancel:
		if j := c.jobs[m.Dispatch]; j != nil {
			c.fail(j, errCancelled)
		}
	case *requests.NewBuffer:
		c.shell.Created(m, c.newBuffer(m))
	case *requests.ReleaseBuffer:
		c.releaseBuffer(m.Buffer)
	case *requests.Compile:
		c.compile(m)
	case *protocol.Validated:
		c.validated(m)
	case *protocol.Lowered:
		c.lowered(m)
	case *protocol.Loaded:
		c.loaded(m)
	case *requests.Release:
		c.releasePipeline(m.Pipeline)
	case *protocol.ForgetKills:
		if p := c.pipelines[m.Pipeline]; p != nil {
			p.history.forget(m)
		}
	case *protocol.Opened:
		c.opened(m)
	case *protocol.Spoiled:
		c.spoiled(m)
	case *protocol.Closed:
		c.closed(m.Generation)
	case *protocol.Reopen:
		if d := c.currentDevice(m.Generation, health.BackingOff); d != nil {
			c.open(d)
		}
	case *protocol.Offered:
		c.offered(m.Names)
	case *protocol.StartTimedOut:
		c.reportStart(nil)
	case *requests.Shutdown:
		c.shutDown(m.Abort)
	}
	c.schedule()
}

func (c *Core) shutDown(abort bool) {
	c.phase = max(c.phase, draining)
	if !abort {
		return
	}
	c.stats.Aborted += len(c.jobs) + len(c.compiling)
	for _, j := range oldestFirst(c.jobs) {
		c.fail(j, requests.ErrClosed)
	}
	for _, p := range oldestFirst(c.compiling) {
		c.answerCompile(p, requests.ErrClosed)
	}
}

func (c *Core) hasUnansweredRequests() bool { return len(c.jobs) > 0 || len(c.compiling) > 0 }

// finish ends a shutdown, once every request has been answered.
func (c *Core) finish() {
	c.phase = finished
	for _, d := range c.devices {
		d.Phase = health.Ended
		d.activity = activity{}
		c.codes.DeviceClosed(d.index)
	}
	// A service may hold on to a closed runtime, so the checkpoints are dropped to free their memory.
	totals := c.ledger.Totals
	totals.JournalBytes, totals.CheckpointBytes = 0, 0
	c.ledger = ledger.New(c.policy.Limits, ledgerListener{c})
	c.queue = queue.Queue[*job]{}
	c.ledger.Totals = totals
	clear(c.buffers)

	c.reportStart(requests.ErrClosed)
	c.shell.Finished()
}

func (c *Core) reportStart(err error) {
	if !c.hasStarted {
		c.hasStarted = true
		c.shell.Started(err)
	}
}

// event reports a step of a recovery. kernel is "" if the step concerns no kernel.
func (c *Core) event(kind messages.EventKind, d *device, kernel string, err error) {
	c.shell.Event(messages.Event{Kind: kind, Device: d.Name, Kernel: kernel, Err: err})
}

func (c *Core) nextSerial() uint64 {
	c.serial++
	return c.serial
}

// oldestFirst returns a table's values oldest first, so that no decision depends on the order of a map.
func oldestFirst[V any](table map[requests.ID]V) []V {
	values := make([]V, 0, len(table))
	for _, id := range slices.Sorted(maps.Keys(table)) {
		values = append(values, table[id])
	}
	return values
}
