package core

import (
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/actors/internal/core/ledger"
	"github.com/vyre-runtime/vyre/actors/internal/core/placement"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// A follower is a job that is sent to a device which has not yet answered its earlier tasks. Followers
// keep the device busy, and let it run many small jobs as one batch.
//
// A job may follow only if it will be valid whatever the earlier tasks commit. So it must need no
// upload, load or checkpoint, and every job that it depends on must be ahead of it on the same device.
// The device runs dependent tasks in order, and after a failure it skips the followers that are left.
// Each job is still committed separately when its answer arrives, if [job.canCommit] allows it.
const (
	// A device may have up to maxInFlight tasks if they are expected to end within shortBacklog.
	// If they take longer it may have minInFlight, which is enough for copies to overlap kernels.
	maxInFlight, minInFlight = 128, 4
	shortBacklog             = 2 * time.Millisecond
	// streamBacklog replaces shortBacklog for a job whose stream has an earlier job in flight. The job
	// has to wait for that one anyway, and longer batches leave a GPU fewer gaps.
	streamBacklog = 20 * time.Millisecond
	// lookahead is how many queued jobs one search for followers may skip before it stops.
	lookahead = 32
)

// sendFollowers sends queued jobs to busy devices, oldest first.
func (c *Core) sendFollowers() {
	if c.queue.Oldest() == nil {
		return
	}
	candidates := make([]*device, 0, 8)
	inService := 0
	for _, d := range c.devices {
		if c.takesFollowers(d) {
			candidates = append(candidates, d)
		}
		if d.InService() {
			inService++
		}
	}
	passedOver := 0
	for link := c.queue.Oldest(); link != nil && len(candidates) > 0 && passedOver < lookahead; {
		j := link.Value()
		link = link.Next()
		d, isTied := c.deviceToFollowOn(j)
		i := slices.Index(candidates, d)
		switch {
		case i < 0 || (j.isSuspect() && c.suspectsMustWait()) || !c.chooseCode(j, d):
			passedOver++
		case d.hasTimeFor(j, isTied || inService == 1) && c.canFollow(j, d):
			c.ledger.MarkUsed(d.index, j.work.Buffers)
			c.queue.Take(&j.Item)
			c.send(c.newJobTask(j, d), d)
		default:
			// The job cannot follow on d yet. d gets no more followers in this search, since they would overtake it.
			passedOver++
			candidates = slices.Delete(candidates, i, i+1)
		}
	}
}

func (c *Core) takesFollowers(d *device) bool {
	if !d.TakesWork() || !d.isRunning() || d.inFlight.noFollowers || len(d.inFlight.tasks) >= maxInFlight {
		return false
	}
	if d.next != nil || d.plannedEviction != noEviction || d.pendingLoss != nil || d.Restarts() > 0 {
		return false
	}
	mayReplay := func(journal *ledger.Journal) bool { return c.mayReplay(journal, d) }
	return len(c.ledger.DueCheckpoints(d.index)) == 0 && !slices.ContainsFunc(c.ledger.DueReplays(), mayReplay)
}

// deviceToFollowOn returns the device that a job could follow on, or nil, and plans its launch there.
// isTied means that the job has no choice, because the jobs that it depends on are on that device.
func (c *Core) deviceToFollowOn(j *job) (d *device, isTied bool) {
	for blocker := range j.Blockers {
		older := blocker.Value
		if older.task == nil || (d != nil && older.device != d) {
			return nil, false
		}
		d = older.device
	}
	if d == nil {
		return c.chooseDevice(j), false
	}
	launch, err := j.planOn(d)
	if err != nil {
		return nil, false
	}
	j.launch = launch
	return d, true
}

// hasTimeFor reports whether a device's backlog is short enough to add a job to it. A job that has
// a choice of devices is never put behind long tasks.
func (d *device) hasTimeFor(j *job, hasNoChoice bool) bool {
	limit := shortBacklog
	if j.FollowsInStream() {
		limit = streamBacklog
	}
	tasks := len(d.inFlight.tasks)
	isShort := d.inFlight.time < limit
	return tasks < maxInFlight && (isShort || (hasNoChoice && tasks < minInFlight))
}

// canShareDevice reports whether a job may be in flight together with others. A job that may have
// killed a device runs alone, so that another failure can only be its own.
func (j *job) canShareDevice() bool {
	switch {
	case j.runsAlone || j.needsGrid:
		return false
	case j.isLaunch():
		return j.pipeline.history.killsInARow == 0 && placement.Blocks(&j.launch) > 0
	}
	// The pieces of a large read are batches of their own.
	return j.request.Op != requests.Prefetch && j.request.Args[0].Into == nil
}

// canFollow reports whether a job is safe to send after a device's tasks, however those turn out.
func (c *Core) canFollow(j *job, d *device) bool {
	f, w := &d.inFlight, &j.work
	_, usedBytes := c.ledger.Usage(d.index)
	switch {
	case !j.canShareDevice(),
		j.isLaunch() && (!j.code.IsLoaded(d.index) || j.quarantineError() != nil),
		!d.hasRoomFor(usedBytes + f.sliceBytes + j.extraBytes(d)):
		return false
	case len(w.Uses) == 0:
		return true
	case !w.IsReadyOn(d.index),
		j.usesLostBytes(),
		c.isContended(j, d),
		c.needsCheckpoint(j, d),
		// A task ahead may make its inputs inexact, and it would then need a checkpoint.
		w.ResultEscapes && f.inexact > 0,
		// If a task ahead were undone, this job would be undone too, and that loses a scratch buffer's content.
		w.UsesScratch && f.durable > 0:
		return false
	}
	return !w.WritesDurable || c.ledger.HasRoomFor(d.index, f.entryBytes+j.entryBytes(), f.time)
}

// canCommit reports whether a job's success on a device can be committed. It cannot if a job that it
// depends on has been queued again, or if undoing another job has made the device's copy of its buffers stale.
func (j *job) canCommit(d *device) bool { return !j.IsBlocked() && j.work.IsReadyOn(d.index) }
