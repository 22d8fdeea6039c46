package core

import (
	"cmp"
	"math"
	"time"

	"github.com/vyre-runtime/vyre/actors/internal/core/health"
	"github.com/vyre-runtime/vyre/gpu"
)

// The scheduler's estimate of the cost of a copy between the host and a device.
const (
	copyLatency        = 50 * time.Microsecond
	bytesPerNanosecond = 4
)

// schedulingStats is what the scheduler knows about a device when it chooses one for a job.
type schedulingStats struct {
	// stepTime is a moving mean of the time that the device takes for a launch.
	stepTime time.Duration
	// waiting counts the jobs that chose this device in the present pass over the queue, and found it busy.
	waiting int
	// lastTask is the serial number of the last task that the device was sent.
	lastTask uint64
}

// schedule starts whatever the last message made possible.
func (c *Core) schedule() {
	for again := true; again && c.phase != finished; {
		again = c.schedulePass()
	}
}

// schedulePass goes once through the steps that start work. It reports whether a later step
// may have made an earlier one possible, by ending or requeueing a job or making a journal due.
func (c *Core) schedulePass() (again bool) {
	c.serveOnHost()
	if c.phase == draining && !c.hasUnansweredRequests() {
		c.finish()
		return false
	}
	for _, d := range c.devices {
		if d.Membership >= health.Withdrawn && c.continueRemoval(d) {
			return true
		}
		if d.isIdle() {
			c.runMaintenance(d)
		}
	}
	c.assign()
	for _, d := range c.devices {
		if d.isIdle() && d.next != nil && d.plannedEviction == noEviction {
			again = c.start(d.next, d) || again
		}
	}
	if again || c.queue.HasHostCandidates() {
		return true
	}
	c.sendFollowers()
	for _, d := range c.devices {
		c.sendLoads(d)
		if d.Phase == health.Up && len(c.jobs) == 0 {
			c.endRecovery(d)
		}
	}
	return false
}

// assign gives each free device the oldest job that chooses it. Jobs of suspect pipelines may have to
// let others go first, and then get only the devices that are left.
func (c *Core) assign() {
	if c.assignOldest(c.suspectsMustWait()) {
		c.assignOldest(false)
	}
}

// assignOldest makes one pass over the queue. It reports whether it skipped a suspect job and left a device free.
func (c *Core) assignOldest(skipSuspects bool) (hasRoomForSuspects bool) {
	free := 0
	for _, d := range c.devices {
		d.waiting = 0
		if d.isFree() {
			free++
		}
	}
	skipped := false
	for link := c.queue.OldestUnparked(); link != nil && free > 0; {
		j := link.Value()
		link = link.Next()
		if c.queue.ParkIfBlocked(&j.Item) {
			continue
		}
		if skipSuspects && j.isSuspect() {
			skipped = true
			continue
		}
		switch d := c.chooseDevice(j); {
		case d == nil:
		case !d.isFree():
			d.waiting++
		case c.chooseCode(j, d):
			c.queue.Take(&j.Item)
			d.next = j
			j.device = d
			free--
		}
	}
	return skipped && free > 0
}

// chooseCode sets j.code to what the job would launch on a device. If that is a variant which has yet
// to be compiled, it requests the compile and reports false. The job then stays queued, so that it
// does not hold the device during the compile.
func (c *Core) chooseCode(j *job, d *device) bool {
	if !j.isLaunch() {
		return true
	}
	j.code = j.pipeline.code
	if !j.needsGrid {
		j.code = c.codes.BestVariant(j.pipeline.code, d.index, &j.launch)
	}
	if !j.code.IsVariant() || j.code.WasLoaded(d.index) {
		return true
	}
	c.requestLoad(j.code, d)
	return false
}

// chooseDevice returns the device where a job would start soonest, and plans its launch there.
// Among equals it takes the one with most of the job's bytes, then the one that has idled longest.
func (c *Core) chooseDevice(j *job) (best *device) {
	var bestDelay time.Duration
	var bestBytes int64
	for _, d := range c.devices {
		if !d.TakesWork() {
			continue
		}
		var delay time.Duration
		var bytes int64
		if len(c.devices) > 1 {
			delay, bytes = c.delayOn(j, d)
		}
		isBetter := best == nil || cmp.Or(
			cmp.Compare(delay, bestDelay),
			cmp.Compare(bestBytes, bytes),
			cmp.Compare(d.lastTask, best.lastTask),
		) < 0
		if !isBetter {
			continue
		}
		if launch, err := j.planOn(d); err == nil {
			best = d
			bestDelay = delay
			bestBytes = bytes
			j.launch = launch
		}
	}
	return best
}

// delayOn estimates how long a job would wait for a device, and for its buffers to move there. It also
// returns how many bytes of those buffers are there already. A buffer that the job only reads adds no delay
// unless it has dirty bytes on another device, because the uploaded copy stays and serves later jobs too.
func (c *Core) delayOn(j *job, d *device) (delay time.Duration, resident int64) {
	if !d.isFree() {
		delay = time.Duration(d.waiting+max(1, len(d.inFlight.tasks))) * (d.stepTime + 1)
	}
	for _, u := range j.work.Uses {
		b := u.Buffer
		if journal := b.Journal(); journal != nil && !journal.IsUnloaded() && !journal.IsAt(d.index) {
			if !j.isLaunch() {
				return math.MaxInt64, 0 // A read or a write runs where the buffer's changes are.
			}
			home, _ := journal.Home()
			delay += c.devices[home].stepTime + copyTime(journal.DirtyBytes()) + copyTime(b.Size)
		} else if b.IsOn(d.index) {
			resident += b.Size
		} else if u.Writes {
			delay += copyTime(b.Size)
		}
	}
	return delay, resident
}

func copyTime(bytes int64) time.Duration {
	return copyLatency + time.Duration(bytes/bytesPerNanosecond)
}

// planOn returns a job's geometry on a device, or why the device cannot run it.
func (j *job) planOn(d *device) (gpu.Launch, error) {
	bytes := j.sliceBytes
	for _, b := range j.work.Buffers {
		bytes += b.Size
	}
	if err := d.checkSize(bytes); err != nil || !j.isLaunch() {
		return gpu.Launch{}, err
	}
	code := j.pipeline.code
	if err := cmp.Or(code.Refusal(d.index), j.refusals[d]); err != nil || !d.HasOpened() {
		return gpu.Launch{}, err
	}
	if j.plannedFor == d.kind {
		return j.planned, nil
	}

	shape := j.request.Shape
	shape.Size = j.size
	launch, err := code.Plan(shape, d.Name, &d.Profile)
	if err == nil && !j.needsGrid {
		j.planned = launch
		j.plannedFor = d.kind
	}
	return launch, err
}

// failIfNoDeviceFits fails a queued job if no device can run it.
func (c *Core) failIfNoDeviceFits(j *job) {
	if !j.IsQueued() || j.needsNoDevice() {
		return
	}
	var refusal error
	for _, d := range c.devices {
		if d.IsDown() {
			continue
		}
		_, err := j.planOn(d)
		if err == nil {
			return
		}
		refusal = cmp.Or(refusal, err)
	}
	if refusal == nil {
		refusal = c.noDevice()
	}
	c.fail(j, refusal)
}

// failJobsThatNoDeviceFits checks every queued job. It is called after any change that may leave
// a job with no device.
func (c *Core) failJobsThatNoDeviceFits() {
	var queued []*job
	for link := c.queue.Oldest(); link != nil; link = link.Next() {
		queued = append(queued, link.Value())
	}
	for _, j := range queued {
		c.failIfNoDeviceFits(j)
	}
}
