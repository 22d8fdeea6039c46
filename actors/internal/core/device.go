package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/actors/internal/core/health"
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/messages"
)

// startTimeout is how long a start waits for more devices once one is open.
const startTimeout = 10 * time.Second

// device is the core's state for one device. It lasts across restarts.
type device struct {
	health.Device
	index int
	// kind is a number that devices share if their profiles give every launch the same grid and block.
	kind uint64
	// usableBytes is the memory that was free when the device opened, or 0 if that is unknown.
	usableBytes int64

	activity
	schedulingStats
	// suspect may have killed the last generation. The next opening decides: see blame.go.
	suspect *suspect
	// isRecovering is set from a loss until work succeeds again.
	isRecovering bool
}

// activity is what the present generation of a device is doing. A restart resets it.
type activity struct {
	// next is the job to start once the device is idle.
	next            *job
	inFlight        inFlight
	plannedEviction evictionLevel
	// jobsEnded counts the jobs that this generation has answered.
	jobsEnded int
	// pendingLoss is a loss that was reported while tasks were in flight. The restart waits for their answers.
	pendingLoss error
}

func (d *device) isRunning() bool { return len(d.inFlight.tasks) > 0 }

func (d *device) isIdle() bool { return d.Phase == health.Up && !d.isRunning() }

// isFree reports whether the device can be assigned a job.
func (d *device) isFree() bool { return d.TakesWork() && !d.isRunning() && d.next == nil }

// firstJob returns the job that will start next on the device, or else the oldest that is running.
func (d *device) firstJob() *job {
	if d.next == nil && d.isRunning() {
		return d.inFlight.tasks[0].job
	}
	return d.next
}

// addDevice adds a device, and reuses the index of one that has left if it can. The generation numbers
// of a reused index carry on, so that a late message from the old device is still recognised.
func (c *Core) addDevice(name string, membership health.Membership) *device {
	last := protocol.Generation{Device: len(c.devices)}
	isVacant := func(d *device) bool { return d.hasLeft() && !c.codes.IsAwaited(d.index) }
	if i := slices.IndexFunc(c.devices, isVacant); i >= 0 {
		last = c.devices[i].Generation
	} else {
		c.devices = append(c.devices, nil)
	}
	d := &device{Device: health.New(c.policy.Health, name, membership, last), index: last.Device}
	c.devices[d.index] = d
	c.codes.AddDevice(d.index, name)
	return d
}

// currentDevice returns the device that a message is from. It returns nil if the message is out of
// date: the device is in a later generation, or is not in the expected phase.
func (c *Core) currentDevice(generation protocol.Generation, phase health.Phase) *device {
	if d := c.devices[generation.Device]; d.Generation == generation && d.Phase == phase {
		return d
	}
	return nil
}

func (c *Core) open(d *device) {
	probe := d.BeginOpening()
	c.shell.StartDevice(d.Generation, probe)
}

// opened handles the result of an attempt to open a device.
func (c *Core) opened(m *protocol.Opened) {
	d := c.currentDevice(m.Generation, health.Opening)
	if d == nil {
		return
	}
	if m.Fault.Err != nil {
		c.openingFailed(d, m.Fault)
		return
	}
	isFirst := !slices.ContainsFunc(c.devices, (*device).InService)
	event, passedProbe := d.Opened(m.Profile)
	c.compareWithOthers(d)
	takesOtherPTX := c.codes.DeviceOpened(d.index, d.Profile)

	if event == messages.DeviceBack {
		c.retryRefusedLoads()
	}
	if event != "" && (event != messages.DeviceJoined || c.hasStarted) {
		c.event(event, d, "", nil)
	}
	c.decideOnSuspect(d, passedProbe)
	for _, p := range oldestFirst(c.compiling) {
		c.requestLoad(p.code, d)
	}
	if takesOtherPTX {
		c.failJobsThatNoDeviceFits()
	}
	c.checkStart()
	if isFirst && !c.hasStarted {
		c.shell.After(startTimeout, &protocol.StartTimedOut{})
	}
}

// compareWithOthers compares the profile of a device that has opened with those of the other devices.
// It sets the device's kind and usable memory, and notes whether the tree has mixed devices.
func (c *Core) compareWithOthers(d *device) {
	d.kind = c.nextSerial()
	d.usableBytes = d.Profile.UsableBytes()
	for _, other := range c.devices {
		if other == d || !other.HasOpened() {
			continue
		}
		profile := other.Profile
		if profile.Model != d.Profile.Model || profile.Generation != d.Profile.Generation {
			c.mixedDevices = true
		}
		profile.UUID = d.Profile.UUID
		profile.MemoryBytes = d.Profile.MemoryBytes
		profile.FreeBytes = d.Profile.FreeBytes
		if profile == d.Profile {
			d.kind = other.kind
		}
	}
}

func (c *Core) openingFailed(d *device, fault protocol.Fault) {
	d.OpeningFailed()
	c.clearSuspect(d)
	switch {
	case d.IsDown():
		c.close(d, fault.Err)
	case !d.HasOpened() && fault.Class != gpu.Lost:
		c.close(d, fault.Err)
		c.markDown(d)
	default:
		c.restart(d, fault.Err)
	}
}

// checkStart reports a successful start once one device is open and every other has been tried.
// It reports a failed start once all of them are down.
func (c *Core) checkStart() {
	if c.hasStarted {
		return
	}
	first := c.firstNotLeaving()
	switch {
	case slices.ContainsFunc(c.devices, (*device).InService):
		if !slices.ContainsFunc(c.devices, (*device).IsFirstOpening) {
			c.reportStart(nil)
		}
	case first == nil:
		c.reportStart(nil) // A provider may have some later.
	case !slices.ContainsFunc(c.devices, func(d *device) bool { return !d.IsDown() }):
		c.reportStart(fmt.Errorf("cannot open %s: %w", first.Name, first.LastError))
		c.finish()
	}
}

func (c *Core) spoiled(m *protocol.Spoiled) {
	d := c.currentDevice(m.Generation, health.Up)
	switch {
	case d == nil:
	case m.Stuck:
		c.restart(d, m.Err)
	default:
		c.restartWhenIdle(d, m.Err)
	}
}

// restartWhenIdle handles a loss that no task has reported. A running kernel may still be the cause,
// so the restart waits for the kernel's answer. Otherwise a kernel that faults could run twice.
func (c *Core) restartWhenIdle(d *device, cause error) {
	if d.isRunning() {
		d.pendingLoss = cause
	} else {
		c.restart(d, cause)
	}
}

// restart closes a spoiled device, and charges the restart to its budget. A device that is then out of
// restarts is marked down. Either way, [Core.closed] opens it again, unless it is leaving.
func (c *Core) restart(d *device, cause error) { c.restartChargingIf(true, d, cause) }

// restartChargingIf is like restart, but charges the device only if the failure may be its own fault.
func (c *Core) restartChargingIf(mayBeItsFault bool, d *device, cause error) {
	c.close(d, cause)
	if d.IsDown() {
		return
	}
	if mayBeItsFault {
		d.ChargeRestart()
	}
	d.isRecovering = true
	c.event(messages.DeviceLost, d, "", cause)
	if d.IsOutOfRestarts() {
		c.markDown(d)
		return
	}
	c.stats.Restarts++
	c.answerFinishedCompiles()
	c.checkStart()
}

// close ends a device's generation, and forgets its buffers and its loaded code. Its jobs are
// queued again, which does not count as a retry.
func (c *Core) close(d *device, cause error) {
	d.BeginClosing(cause)
	var jobs []*job
	for _, t := range slices.Backward(slices.Clone(d.inFlight.tasks)) {
		d.removeTask(t)
		if t.job != nil {
			jobs = append(jobs, t.job)
		}
	}
	if d.next != nil {
		jobs = append(jobs, d.next)
	}
	d.activity = activity{}
	c.codes.DeviceClosed(d.index)
	c.ledger.LoseDevice(d.index)
	for _, j := range jobs {
		c.requeue(j)
	}
	c.shell.StopDevice(d.index)
	for _, j := range jobs {
		c.failIfNoDeviceFits(j)
	}
}

func (c *Core) markDown(d *device) {
	d.MarkDown()
	c.event(messages.DeviceDown, d, "", d.LastError)
	c.adjustToFewerDevices()
}

// adjustToFewerDevices is called when a device goes down or leaves. Work that was waiting for it
// goes to the other devices, or fails.
func (c *Core) adjustToFewerDevices() {
	c.retryRefusedLoads()
	c.failJobsThatNoDeviceFits()
	c.answerFinishedCompiles()
	c.checkStart()
}

// closed opens a device again once it has closed, either at once or after a back-off.
func (c *Core) closed(generation protocol.Generation) {
	d := c.currentDevice(generation, health.Closing)
	if d == nil {
		return
	}
	switch d.Closed() {
	case health.Opening:
		c.open(d)
	case health.BackingOff:
		c.reopenLater(d)
	}
}

func (c *Core) reopenLater(d *device) {
	c.shell.After(d.BackoffTime(c.jitter), &protocol.Reopen{Generation: d.Generation})
}

// endRecovery reports that a device which was lost no longer holds up any work.
func (c *Core) endRecovery(d *device) {
	if d.isRecovering {
		d.isRecovering = false
		c.event(messages.WorkResumed, d, "", nil)
	}
}

func (c *Core) firstNotLeaving() *device {
	if i := slices.IndexFunc(c.devices, func(d *device) bool { return d.Membership != health.Leaving }); i >= 0 {
		return c.devices[i]
	}
	return nil
}
