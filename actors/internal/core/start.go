package core

import (
	"github.com/vyre-runtime/vyre/actors/internal/core/ledger"
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/span"
)

const (
	// gridBytes is the size of an indirect grid: three uint32.
	gridBytes = 12
	// leastDataForCheckpoint is the smallest input for which a checkpoint may be cheaper than a journal
	// entry, which has to keep a copy of the input.
	leastDataForCheckpoint = 64 << 10
)

// start sends an idle device its next job. If the job first needs a load, a checkpoint, a replay or
// an eviction, start begins that instead. It reports whether it has changed what other devices or
// jobs can do, so that the scheduler has to look again.
func (c *Core) start(j *job, d *device) (changed bool) {
	switch {
	case j.IsBlocked(): // An older job that it depends on has been requeued.
		c.requeue(j)
		return true
	case j.needsNoDevice():
		c.serveFromImage(j)
		return true
	case c.failIfQuarantined(j), c.failIfLost(j):
		return true
	}
	if j.isLaunch() {
		c.requestLoad(j.code, d)
		if d.next != j {
			return true // The code was refused.
		}
	}
	if c.isContended(j, d) {
		return false
	}
	if ready, changed := c.endBlockingJournals(j, d); !ready {
		return changed
	}
	if (j.isLaunch() && !j.code.IsLoaded(d.index)) || (j.runsAlone && c.codes.FirstLoads(d.index) > 0) {
		return false
	}
	if !c.makeRoom(d, ledger.Eviction{Keep: j.work.Buffers}, j.extraBytes(d)) {
		return false
	}

	t := c.newJobTask(j, d)
	t.run.Uploads = c.ledger.BeginUploads(d.index, j.work.Buffers)
	switch {
	case j.needsGrid:
		grid := requests.Arg{Buffer: j.request.Grid.Buffer, Offset: j.request.Grid.Offset, Size: gridBytes, ReadBack: true}
		t.run.Step = protocol.Step{Op: requests.Read, Args: []requests.Arg{grid}}
		t.run.Record = false
	case c.needsCheckpoint(j, d):
		t.checkpoint = ledger.CheckpointAfter(&j.work, j.request.Op == requests.Write)
		t.run.Saves = t.checkpoint.Saves()
		t.run.Record = false
		changed = j.work.WritesDurable && c.ledger.EnforceLimits(d.index, j.entryBytes())
	}
	c.send(t, d)
	return changed
}

// extraBytes is the device memory that a job needs beside its buffers.
func (j *job) extraBytes(d *device) int64 {
	if !j.isLaunch() {
		return 0
	}
	return j.sliceBytes + j.code.WorkingBytes(d.index)
}

func (j *job) entryBytes() int64 { return ledger.EntryBytes(j.request.Args, j.dataBytes) }

// isExact reports whether a replay of a job, on any device and from the same inputs, would give
// the same bits as this run.
func (c *Core) isExact(j *job, d *device) bool {
	switch {
	case !j.isLaunch():
		return true
	case c.mixedDevices:
		return false
	}
	return j.pipeline.declaredRepeatable || j.request.Repeatable || j.pipeline.code.IsRepeatable(d.index, &j.launch)
}

// needsCheckpoint reports whether a job must commit with a checkpoint instead of a journal entry,
// or whether a checkpoint would be cheaper.
func (c *Core) needsCheckpoint(j *job, d *device) bool {
	w := &j.work
	switch {
	case !w.WritesDurable:
		return w.ResultEscapes && w.ReadsInexact()
	case w.UsesScratch:
		return true // A replay would not have the scratch buffer's content.
	case w.ResultEscapes && (!c.isExact(j, d) || w.ReadsInexact()):
		return true // A replay could contradict what the caller sees.
	case !c.ledger.HasRoomFor(d.index, j.entryBytes(), 0):
		return true
	}
	return j.dataBytes >= leastDataForCheckpoint && j.dataBytes >= w.CheckpointBytes()
}

// waitsFor reports whether one of a job's related journals has to be checkpointed or replayed before
// the job can run on a device.
func (j *job) waitsFor(journal *ledger.Journal, d *device) bool {
	if !journal.IsAt(d.index) {
		return true
	}
	// What the host reads is checkpointed first if a replay could change it.
	if j.request.Op == requests.Read {
		return j.work.ReadsInexact()
	}
	if j.needsGrid {
		grid := j.request.Grid
		for _, b := range j.work.Buffers {
			if b.ID == grid.Buffer && b.Journal() == journal {
				return b.IsInexact(span.Of(grid.Offset, gridBytes))
			}
		}
	}
	return false
}

// endBlockingJournals replays on d, or marks as due, the journals that a job waits for. ready means that
// there are none. changed has the same meaning as in [Core.start].
func (c *Core) endBlockingJournals(j *job, d *device) (ready, changed bool) {
	ready = true
	for _, journal := range j.work.Related() {
		if !j.waitsFor(journal, d) {
			continue
		}
		ready = false
		if journal.IsBusy() || d.isRunning() {
			continue
		}
		journal.Resume()
		if journal.IsUnloaded() && c.replayRefusal(journal, d) == nil {
			c.replay(journal, d)
			continue
		}
		if err := c.checkRestorable(journal); err != nil {
			c.fail(j, err)
			return false, true
		}
		changed = c.ledger.MarkDue(journal) || changed
	}
	return ready, changed
}
