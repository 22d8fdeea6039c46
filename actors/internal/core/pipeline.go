package core

import (
	"cmp"
	"errors"
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/core/health"
	"github.com/vyre-runtime/vyre/actors/internal/core/placement"
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/trail"
	"github.com/vyre-runtime/vyre/messages"
)

// pipeline is a kernel or a sequence that a caller has compiled.
type pipeline struct {
	id requests.ID
	// code is the general code, which runs with any block. Its variants are each compiled for one block.
	code *placement.Code
	// request is the Compile, until it is answered.
	request *requests.Compile
	// declaredRepeatable means that the caller has declared the kernel repeatable.
	declaredRepeatable bool
	// jobs counts the unfinished jobs that launch it.
	jobs     int
	released bool
	// isInternal means that the runtime compiled it for its own use, so the counters leave it out.
	isInternal bool
	timing     timing
	history    killHistory
}

func (c *Core) compile(m *requests.Compile) {
	p := &pipeline{id: m.ID, code: c.codes.Add(m), request: m, declaredRepeatable: m.Repeatable, isInternal: m.IsInternal}
	c.pipelines[m.ID] = p
	c.compiling[m.ID] = p
	c.lastRequest = m.ID
	if !p.isInternal {
		c.stats.Pipelines++
	}
	if c.phase != serving {
		c.answerCompile(p, requests.ErrClosed)
		return
	}
	for _, d := range c.devices {
		c.requestLoad(p.code, d)
	}
	c.answerCompileIfDone(p)
}

// requestLoad starts to compile and load code on a device. It does nothing if the device takes no work,
// or if the code has been removed.
func (c *Core) requestLoad(code *placement.Code, d *device) {
	if d.TakesWork() && c.codes.Code(code.ID) == code && !c.codes.RequestLoad(code, d.index) {
		c.codeRefused(code, d)
	}
}

func (c *Core) validated(m *protocol.Validated) {
	if code := c.codes.Validated(m); code != nil {
		c.compileStepEnded(messages.PhaseValidate, code, c.devices[m.Placement.Device], m.Took, m.Err)
	}
}

func (c *Core) lowered(m *protocol.Lowered) {
	if m.Fresh {
		c.stats.Lowered++
	}
	c.stats.StoreErrors += int64(m.StoreErrors)
	if code := c.codes.Lowered(m); code != nil {
		c.compileStepEnded(messages.PhaseLower, code, c.devices[m.Placement.Device], m.Took, m.Err)
	}
}

func (c *Core) compileStepEnded(kind messages.PhaseKind, code *placement.Code, d *device, took trail.Interval, err error) {
	c.trace(kind, code, d, took, err)
	if err != nil {
		c.codeRefused(code, d)
	}
}

// trace records a step of a compile in the trail of each request that is waiting for the code.
func (c *Core) trace(kind messages.PhaseKind, code *placement.Code, d *device, took trail.Interval, err error) {
	phase := messages.Phase{Kind: kind, Device: d.Name, Start: took.Start, End: took.End, Err: err}
	if request := c.pipelines[code.Pipeline].request; request != nil {
		request.Trail.Add(phase)
	}
	if d.waitsFor(code) {
		d.next.request.Trail.Add(phase)
	}
}

func (d *device) waitsFor(code *placement.Code) bool { return d.next != nil && d.next.code == code }

// codeRefused is called when a device cannot run some code. Work that was waiting for the code there
// goes to another device, or fails.
func (c *Core) codeRefused(code *placement.Code, d *device) {
	p := c.pipelines[code.Pipeline]
	if p == nil {
		return
	}
	if d.waitsFor(code) {
		c.requeue(d.next)
	}
	if p.jobs > 0 {
		c.failJobsThatNoDeviceFits()
	}
	c.answerCompileIfDone(p)
}

// loaded handles a device's answer to a load.
func (c *Core) loaded(m *protocol.Loaded) {
	d := c.currentDevice(m.Generation, health.Up)
	if d == nil {
		return
	}
	if errors.Is(m.Fault.Err, gpu.ErrAlreadyLost) {
		c.restartWhenIdle(d, m.Fault.Err)
		return
	}
	known := c.codes.Code(m.Pipeline)
	isReload := known != nil && known.WasLoaded(d.index)
	code, wasOnlyFirstLoad := c.codes.LoadEnded(m)
	isOnlySuspect := wasOnlyFirstLoad && !d.isRunning()
	var p *pipeline
	if code != nil {
		p = c.pipelines[code.Pipeline]
		c.trace(messages.PhaseCompile, code, d, m.Took, m.Fault.Err)
	}

	switch {
	case code == nil:
	case m.Fault.Err != nil:
		c.loadFailed(code, d, m.Fault)
	case isReload:
		c.stats.Recompiled++
		c.event(messages.RecompiledPipeline, d, code.Name(), nil)
		fallthrough
	default:
		c.answerCompileIfDone(p)
	}

	switch {
	case !m.Fault.Spoiled || d.Phase != health.Up:
	case isOnlySuspect:
		c.restartWithSuspect(suspect{pipeline: p}, d, m.Fault.Err, true)
	default:
		c.restartWhenIdle(d, m.Fault.Err)
	}
}

// loadFailed retries a load, a limited number of times, if the device was lost or memory can be freed.
// Otherwise the work that is waiting for the code goes to another device, or fails.
func (c *Core) loadFailed(code *placement.Code, d *device, fault protocol.Fault) {
	failure := placement.LoadFailure{Fault: fault, DuringKernel: d.isRunning()}
	if fault.Class == gpu.OutOfMemory && !code.HasFreedMemory(d.index) {
		level := evictAllButNextJob
		if c.ledger.IsPinned(code.Pipeline) && !d.waitsFor(code) {
			level = evictAll // A replay may be waiting for it.
		}
		failure.WillEvict = c.planEviction(d, level)
	}
	err := c.codes.LoadFailed(code, d.index, failure)
	if err == nil {
		return
	}
	if code.Refusal(d.index) != nil {
		c.codeRefused(code, d)
		return
	}
	// The device has loaded this code before and may do so again, so only the work that is waiting now fails.
	if d.waitsFor(code) {
		c.fail(d.next, err)
	}
	for _, journal := range slices.Clone(c.ledger.Journals()) {
		if journal.IsUnloaded() && !journal.IsBusy() && slices.Contains(journal.Codes(), code.ID) {
			c.abandon(journal, restoreFailed(err))
		}
	}
}

// retryRefusedLoads is called when a device goes down, leaves or comes back. A device that once refused
// to load some code may now be needed for it, so it gets another chance.
func (c *Core) retryRefusedLoads() {
	for _, p := range c.pipelines {
		if p.request == nil {
			c.codes.RetryRefusedLoads(p.code)
		}
	}
}

func (c *Core) markStale(code *placement.Code, d *device, cause error) {
	if code != nil && code.MarkStale(d.index) {
		c.event(messages.StalePipeline, d, code.Name(), cause)
	}
}

// sendLoads sends a device the loads that have been requested. If there are none, it starts to reload
// one of the pipelines that a restart unloaded, before any job needs it.
func (c *Core) sendLoads(d *device) {
	// A device with a pending loss would fail each load at once, and use up its attempts.
	if !d.TakesWork() || d.plannedEviction != noEviction || d.pendingLoss != nil {
		return
	}
	first := d.firstJob()
	// Reloads wait until the first job after a restart has ended, so that they do not delay it.
	mayReload := d.jobsEnded > 0 || first == nil
	for mayReload {
		code := c.codes.NextToReload(d.index)
		if code == nil {
			break
		}
		if !c.pipelines[code.Pipeline].released {
			c.requestLoad(code, d)
		}
	}
	// A first load can kill a device, so none starts beside a job that has to run alone.
	allowFirstLoads := d.next != nil || first == nil || !first.runsAlone
	c.codes.SendLoads(d.index, allowFirstLoads)
}

// answerCompileIfDone answers a Compile once the program has loaded somewhere and every device that
// is up has answered, or once no device can take it.
func (c *Core) answerCompileIfDone(p *pipeline) {
	if p.request == nil {
		return
	}
	var refusal error
	var isPossible, isLoaded, isPending bool
	for _, d := range c.devices {
		switch err := p.code.Refusal(d.index); {
		case err != nil:
			refusal = cmp.Or(refusal, err)
		case d.IsDown():
		case p.code.WasLoaded(d.index):
			isPossible, isLoaded = true, true
		default:
			isPossible = true
			isPending = isPending || d.Phase == health.Up
		}
	}
	switch {
	case isLoaded && !isPending:
		c.answerCompile(p, nil)
	case !isPossible && refusal != nil:
		c.answerCompile(p, refusal)
	case !isPossible:
		c.answerCompile(p, c.noDevice())
	}
}

func (c *Core) answerFinishedCompiles() {
	for _, p := range oldestFirst(c.compiling) {
		c.answerCompileIfDone(p)
	}
}

func (c *Core) answerCompile(p *pipeline, err error) {
	request := p.request
	p.request = nil
	delete(c.compiling, p.id)
	if err != nil {
		c.releasePipeline(p.id)
	}
	c.shell.Compiled(request, requests.Compiled{Err: err})
}

func (c *Core) releasePipeline(id requests.ID) {
	if p := c.pipelines[id]; p != nil {
		p.request = nil
		p.released = true
		delete(c.compiling, id)
		c.dropPipelineIfUnused(p)
	}
}

// dropPipelineIfUnused forgets a released pipeline that no job needs. If journals still need it for
// a replay, they are made due for a checkpoint, so that released pipelines do not pile up.
func (c *Core) dropPipelineIfUnused(p *pipeline) {
	switch {
	case !p.released || p.jobs > 0 || c.pipelines[p.id] != p:
	case c.ledger.IsPinned(p.id):
		c.ledger.MarkUsersDue(p.id)
	default:
		delete(c.pipelines, p.id)
		c.codes.Remove(p.code)
		if !p.isInternal {
			c.stats.Pipelines--
		}
	}
}
