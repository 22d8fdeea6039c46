// Package device is the actor for one generation of a device, from an opening to its closing.
//
// The actor never calls the device itself, since it must not block. Its executor goroutine opens
// the device, and then runs tasks and frees things in the order in which they were sent. Each
// load has a goroutine of its own, so that a compile holds up no kernel.
//
// A task is one [protocol.Run], and becomes one or more commands for the device. The tasks that
// arrive while one batch of commands runs make the next batch (run.go). A watchdog enforces the
// time limits (watchdog.go). If a batch stops early, failure.go works out which task caused that.
package device

import (
	"context"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/actors/internal/mailbox"
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/probe"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/trail"
)

const (
	openLimit = 2 * time.Minute
	// closeLimit is how long a device that ignores Close delays the next generation.
	closeLimit = 10 * time.Second
)

// Options describe one generation.
type Options struct {
	Name       string
	Generation protocol.Generation
	Opener     gpu.Opener
	// Probe runs a kernel as part of the opening.
	Probe       bool
	LostMarkers []string
	Log         zerolog.Logger
	// Report sends a message to the supervisor, from any goroutine.
	Report func(message any)
	// Closing counts the generations that have not yet closed their device.
	Closing *sync.WaitGroup
}

// Actor takes Load, Unload, Free, Run and Abort. Stopping it closes the device.
type Actor struct {
	Options
	ctx    context.Context
	cancel context.CancelFunc
	// opened is closed when the opening has ended. device is nil if it failed.
	device     gpu.Batcher
	profile    devices.Profile
	opened     chan struct{}
	goroutines sync.WaitGroup

	watchdog watchdog
	executor

	// mu guards inbox.
	mu sync.Mutex
	// inbox has the messages that the executor has yet to handle. wake signals that one has been added.
	inbox mailbox.Queue
	wake  chan struct{}
}

// New returns an actor that opens its device when it starts.
func New(o Options) *Actor {
	a := &Actor{Options: o, opened: make(chan struct{}), wake: make(chan struct{}, 1)}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	a.watchdog.parent = a.ctx
	a.watchdog.onHang = a.reportHang
	a.watchdog.epoch = time.Now()
	a.resident = map[requests.ID]gpu.Memory{}
	return a
}

// Receive never blocks.
func (a *Actor) Receive(c actor.Context) {
	switch m := c.Message().(type) {
	case *protocol.Abort:
		a.watchdog.abort()
	case *protocol.Load:
		if m.AfterFrees {
			a.post(m)
		} else {
			a.goroutines.Go(func() { a.load(m) })
		}
	case *protocol.Run, *protocol.Unload, *protocol.Free:
		a.post(m)
	case *actor.Started:
		a.goroutines.Go(func() {
			if a.open() {
				a.goroutines.Go(a.awaitLoss)
				a.serve()
			}
		})
	case *actor.Stopping:
		a.cancel()
		a.post(nil) // wakes the executor
		a.watchdog.stop()
		a.Closing.Go(a.close)
	}
}

func (a *Actor) post(message any) {
	a.mu.Lock()
	a.inbox.Push(message)
	a.mu.Unlock()
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

func (a *Actor) next() any {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.inbox.Len() == 0 {
		return nil
	}
	return a.inbox.Pop()
}

// nextFollower takes the next message if it is a task that can join a batch.
func (a *Actor) nextFollower() *protocol.Run {
	a.mu.Lock()
	defer a.mu.Unlock()
	if run, ok := a.inbox.Peek().(*protocol.Run); ok && run.Follows {
		a.inbox.Pop()
		return run
	}
	return nil
}

// serve is the loop of the executor.
func (a *Actor) serve() {
	// A device that calls runtime.Goexit ends this goroutine, so another takes over.
	defer func() {
		if a.ctx.Err() == nil {
			a.goroutines.Go(a.serve)
		}
	}()
	for a.ctx.Err() == nil {
		switch m := a.next().(type) {
		case *protocol.Run:
			a.run(m)
		case *protocol.Load:
			a.goroutines.Go(func() { a.load(m) })
		case *protocol.Spoiled:
			a.reportSpoiled(m.Err)
		case *protocol.Unload:
			a.cleanUp(func() error { return a.device.Unload(a.ctx, m.Handle) })
		case *protocol.Free:
			// The buffer has no memory here if its upload failed.
			if memory := a.resident[m.Buffer]; memory != 0 {
				delete(a.resident, m.Buffer)
				a.free(memory)
			}
		default:
			<-a.wake
		}
	}
}

func (a *Actor) open() (ok bool) {
	result := &protocol.Opened{Generation: a.Generation}
	defer a.Report(result)
	ctx, cancel := context.WithTimeout(a.ctx, openLimit)
	defer cancel()
	a.try(&result.Fault, func() error {
		defer close(a.opened)
		device, err := a.Opener.Open(ctx)
		if err == nil {
			a.device = gpu.Batching(device)
			a.profile = device.Profile()
			result.Profile = a.profile
		}
		return err
	})
	if result.Fault.Err == nil && a.Probe {
		a.try(&result.Fault, func() error { return probe.Run(ctx, a.device) })
	}
	return result.Fault.Err == nil
}

// awaitLoss waits for the device to be lost. It notices a loss while the device is idle, so that no
// dispatch wastes its retry on finding out. It reports through the executor's inbox, so that a kernel
// that was running gets its own error first.
func (a *Actor) awaitLoss() {
	var fault protocol.Fault
	a.try(&fault, func() error {
		for device := gpu.Device(a.device); ; {
			switch d := device.(type) {
			case gpu.LossWatcher:
				return d.AwaitLoss(a.ctx)
			case interface{ Unwrap() gpu.Device }:
				device = d.Unwrap()
			default:
				return nil
			}
		}
	})
	if fault.Err != nil && a.ctx.Err() == nil {
		a.post(&protocol.Spoiled{Generation: a.Generation, Err: fault.Err})
	}
}

func (a *Actor) load(m *protocol.Load) {
	result := &protocol.Loaded{Generation: a.Generation, Pipeline: m.Pipeline, Took: trail.Interval{Start: time.Now()}}
	defer func() {
		result.Took.End = time.Now()
		a.Report(result)
	}()
	a.try(&result.Fault, func() (err error) {
		if m.Replaces != 0 {
			// The error is ignored: the device may not know a stale handle, and Load reports a loss too.
			_ = a.device.Unload(a.ctx, m.Replaces)
		}
		result.Handle, err = a.device.Load(a.ctx, m.Module)
		if err == nil {
			result.WorkingBytes = workingBytes(m.Module, a.profile)
		}
		return err
	})
}

// cleanUp makes a call that frees something. Its failure fails no request, but it
// may be the first sign of a loss.
func (a *Actor) cleanUp(call func() error) {
	var fault protocol.Fault
	a.watchdog.begin(nil)
	defer func() {
		a.watchdog.end()
		a.reportUnownedFault(fault)
	}()
	a.try(&fault, call)
}

// reportUnownedFault handles a fault that belongs to no task.
func (a *Actor) reportUnownedFault(fault protocol.Fault) {
	switch {
	case fault.Err == nil || a.ctx.Err() != nil:
	case fault.Spoiled:
		a.reportSpoiled(fault.Err)
	default:
		a.Log.Warn().Err(fault.Err).Msg("the device could not free a resource")
	}
}

func (a *Actor) free(memory gpu.Memory) {
	a.cleanUp(func() error { return a.device.Free(a.ctx, memory) })
}

func (a *Actor) reportSpoiled(cause error) {
	a.spoiled = true
	a.Report(&protocol.Spoiled{Generation: a.Generation, Err: cause})
}

func (a *Actor) close() {
	defer a.Report(&protocol.Closed{Generation: a.Generation})
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer a.goroutines.Wait()
		<-a.opened
		if a.device == nil {
			return
		}
		var fault protocol.Fault
		a.try(&fault, a.device.Close)
		if fault.Err != nil {
			a.Log.Warn().Err(fault.Err).Msg("the device did not close cleanly")
		}
	}()
	limit := time.NewTimer(closeLimit)
	defer limit.Stop()
	select {
	case <-done:
	case <-limit.C:
		a.Log.Error().Msg("the device ignores Close, and is abandoned")
	}
}
