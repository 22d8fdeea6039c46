package core

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/core/health"
	"github.com/vyre-runtime/vyre/actors/internal/core/ledger"
	"github.com/vyre-runtime/vyre/actors/internal/core/placement"
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// runMaintenance gives an idle device an eviction, a checkpoint or a replay that is due. These go before
// the device's next job. That bounds the size of the journals, and stops two devices from deadlocking
// when each needs a buffer that the other has changed.
func (c *Core) runMaintenance(d *device) {
	if d.plannedEviction != noEviction {
		c.evictAsPlanned(d)
	}
	if due := c.ledger.DueCheckpoints(d.index); len(due) > 0 && !d.isRunning() {
		c.checkpoint(due[0], d)
	}
	for _, journal := range c.ledger.DueReplays() {
		if !d.isRunning() && c.mayReplay(journal, d) {
			c.replay(journal, d)
		}
	}
}

func (c *Core) checkpoint(journal *ledger.Journal, d *device) {
	t := &task{kind: checkpointTask, journal: journal, checkpoint: c.ledger.BeginCheckpoint(journal)}
	t.run.Saves = t.checkpoint.Saves()
	c.send(t, d)
}

func (c *Core) mayReplay(journal *ledger.Journal, d *device) bool {
	return d.TakesWork() && !journal.IsBusy() && c.replayRefusal(journal, d) == nil
}

// replay sends an idle device the first segment of an unloaded journal. If the journal's code is not
// loaded there yet, replay only requests the loads.
func (c *Core) replay(journal *ledger.Journal, d *device) {
	isLoaded := true
	for _, id := range journal.Codes() {
		code := c.codes.Code(id)
		c.codes.RequestLoad(code, d.index) // A refusal shows in replayRefusal.
		isLoaded = isLoaded && code.IsLoaded(d.index)
	}
	if !isLoaded {
		return
	}
	room := int64(math.MaxInt64)
	if d.usableBytes > 0 {
		room = d.usableBytes - c.ledger.ScratchBytes(d.index)
	}
	segment := journal.FirstSegment(room)
	if !c.makeRoom(d, ledger.Eviction{Keep: segment.Buffers, SpillScratch: true}, segment.ExtraBytes) {
		return
	}

	t := &task{kind: replayTask, journal: journal, segment: segment}
	t.run.Uploads = c.ledger.BeginUploads(d.index, segment.Buffers)
	t.run.Saves = segment.Checkpoint.Saves()
	t.run.Replay = make([]protocol.Step, len(segment.Entries))
	for i := range segment.Entries {
		entry, step := &segment.Entries[i], &t.run.Replay[i]
		*step = entry.Step
		if step.Op == requests.Launch {
			c.codes.Code(entry.Code).Bind(step, d.index)
			step.Launch.Purpose = gpu.Replay
			// The launch has met its time limit once. A replay gets a looser one, which only catches a hang.
			step.TimeLimit = max(c.policy.TimeLimit, 2*min(step.TimeLimit, math.MaxInt64/2))
		}
	}
	c.ledger.BeginReplay(segment, d.index)
	c.send(t, d)
}

// replayRefusal returns why a device cannot replay a journal with the original grids and blocks,
// or nil if it can.
func (c *Core) replayRefusal(journal *ledger.Journal, d *device) error {
	for _, id := range journal.Codes() {
		if err := c.codes.Code(id).Refusal(d.index); err != nil {
			return err
		}
	}
	err, isKnown := journal.Refusals[d.Generation]
	if isKnown || !d.HasOpened() {
		return err
	}
	err = d.checkSize(journal.LargestEntry())
	entries := journal.Entries()
	for i := 0; err == nil && i < len(entries); i++ {
		if l := &entries[i].Step.Launch; placement.Blocks(l) > 0 {
			shape := requests.LaunchConfig{Size: l.Grid, Block: l.Block, HasBlock: true, SharedBytes: l.SharedBytes, Cooperative: l.Cooperative}
			_, err = c.codes.Code(entries[i].Code).Plan(shape, d.Name, &d.Profile)
		}
	}
	if d.Phase == health.Up {
		rememberRefusal(journal, d, err)
	}
	return err
}

func rememberRefusal(journal *ledger.Journal, d *device, err error) {
	if journal.Refusals == nil {
		journal.Refusals = map[protocol.Generation]error{}
	}
	journal.Refusals[d.Generation] = err
}

// checkRestorable returns an error if a journal is unloaded, and no device in service can replay it.
// The journal is kept, and the devices are checked again when another job needs it.
func (c *Core) checkRestorable(journal *ledger.Journal) error {
	if !journal.IsUnloaded() {
		return nil
	}
	var refusal error
	for _, d := range c.devices {
		if d.IsDown() {
			continue
		}
		err := c.replayRefusal(journal, d)
		if err == nil {
			return nil
		}
		refusal = cmp.Or(refusal, err)
	}
	c.ledger.Abandon(journal)
	return fmt.Errorf("the buffer was on %s, and no device that is left can restore it: %w", c.devices[journal.Origin()].Name, refusal)
}

func (c *Core) checkpointEnded(t *task, d *device, m *protocol.Ran) {
	if m.Fault.Err == nil && !m.Skipped {
		c.ledger.EndCheckpoint(t.journal, t.checkpoint, m.Saved)
		return
	}
	c.ledger.CheckpointFailed(t.journal)
	if m.Skipped {
		return
	}
	t.journal.Failures++
	if m.Fault.Spoiled {
		c.restartAfterMaintenance(t.journal, d, m.Fault)
	}
	if t.journal.IsAbandoned() {
		c.abandon(t.journal, restoreFailed(m.Fault.Err))
	}
}

func (c *Core) replayEnded(t *task, d *device, m *protocol.Ran) {
	journal, fault := t.journal, m.Fault
	if fault.Err == nil && !m.Skipped {
		if c.ledger.EndReplay(t.segment, d.index, m.Saved) {
			c.event(messages.BuffersRestored, d, "", nil)
		}
		return
	}
	c.ledger.ReplayFailed(t.segment, d.index, m.Touched)
	if m.Skipped {
		return
	}
	journal.Failures++
	switch {
	case fault.Stale:
		for _, id := range journal.Codes() {
			c.markStale(c.codes.Code(id), d, fault.Err)
		}
	case fault.Spoiled:
		c.restartAfterMaintenance(journal, d, fault)
	case fault.Class == gpu.OutOfMemory:
		c.planEviction(d, evictAll)
		if t.segment.Shorten() {
			journal.Failures-- // Only the shortest segment's failures count.
		}
	case errors.Is(fault.Err, gpu.ErrNotResident):
		rememberRefusal(journal, d, fault.Err)
	}

	switch {
	case !journal.IsAbandoned() || !c.ledger.Has(journal):
	case fault.Class == gpu.KernelFault:
		c.event(messages.BuffersLost, d, "", fault.Err)
		c.abandon(journal, refusal(requests.ErrBufferLost,
			"the buffer could not be restored: a kernel that had succeeded failed on replay: "+diag.WithoutFix(fault.Err),
			"try again, or write the whole buffer; and look for a kernel whose success depends on thread order"))
	default:
		c.abandon(journal, restoreFailed(fault.Err))
	}
}

// restartAfterMaintenance restarts a device that was spoiled during a checkpoint or a replay. A journal's
// first failure is charged to the device, unless it is a kernel fault. After a later one the journal may
// be the cause, so the device is probed instead.
func (c *Core) restartAfterMaintenance(journal *ledger.Journal, d *device, fault protocol.Fault) {
	d.RequestProbe(journal.Failures > 1)
	mayBeTheDevice := fault.Class != gpu.KernelFault && journal.Failures == 1
	c.restartChargingIf(mayBeTheDevice, d, fault.Err)
}

func restoreFailed(cause error) error {
	return fmt.Errorf("its buffers could not be saved or restored: %w", cause)
}

// abandon stops trying to checkpoint or replay a journal, and fails the jobs that are waiting for that.
// The journal is kept, and is tried again when another job needs it.
func (c *Core) abandon(journal *ledger.Journal, err error) {
	if !c.ledger.Has(journal) {
		return
	}
	c.ledger.Abandon(journal)
	for _, j := range oldestFirst(c.jobs) {
		isWaitingToStart := !j.isAnswered() && j.task == nil && !j.IsBlocked() && !j.needsNoDevice()
		if !isWaitingToStart || !slices.Contains(j.work.Related(), journal) {
			continue
		}
		if journal.IsUnloaded() || (j.device != nil && j.waitsFor(journal, j.device)) {
			c.fail(j, err)
		}
	}
}
