package core

import (
	"fmt"
	"hash/maphash"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// This file decides whether a device or a kernel is to blame when a device has to be restarted.
// A kernel "kills" a device if the device is spoiled while the kernel is running.
//
// One pipeline serves many callers, and a kill is usually the fault of one caller's arguments.
// So the pipeline is not refused as a whole. After a kill, its jobs run alone until one of them finishes.
// If the kill was a kernel fault, or the second in a row, the pipeline is a suspect, and its jobs also let
// other work go first. If one dispatch keeps killing a device that passes its probe, that dispatch is
// quarantined: repeats of it are refused for a time.

// jobsBetweenSuspects is how many other jobs may start before a suspect pipeline gets its next turn.
const jobsBetweenSuspects = 32

// killHistory records how often a pipeline has killed devices, and with which dispatches.
type killHistory struct {
	// killsInARow counts the kills since a launch of the pipeline last finished.
	killsInARow int
	// isSuspect means that the pipeline is the likely cause, and not the hardware.
	isSuspect bool
	// chargedDevice is the device whose restart budget was charged for the first of those kills.
	chargedDevice *device
	// fatalDispatches has the dispatches that killed a device, by their fingerprint.
	fatalDispatches map[uint64]*fatalDispatch
}

// fatalDispatch is a dispatch that has killed a device at least once.
type fatalDispatch struct {
	// slicesHash is a hash of the content of its slices, which the fingerprint leaves out.
	slicesHash uint64
	kills      int
	// lastKill is the serial number of the latest kill.
	lastKill uint64
	// quarantine is the error that repeats of the dispatch get. It is nil until they are refused.
	quarantine error
}

// suspect is a pipeline whose launch or first load is the only work that can have killed a device.
type suspect struct {
	pipeline *pipeline
	// dispatch is nil if the device died while it was loading the pipeline.
	dispatch *fatalDispatch
}

func (j *job) isSuspect() bool { return j.isLaunch() && j.pipeline.history.isSuspect }

// suspectsMustWait reports whether the jobs of suspect pipelines should let others go first.
func (c *Core) suspectsMustWait() bool { return c.tasksSinceSuspect < jobsBetweenSuspects }

// launchFinished ends the suspicion of a pipeline, since one of its launches has left the device working.
func (r *killHistory) launchFinished(j *job) {
	r.killsInARow = 0
	r.isSuspect = false
	r.chargedDevice = nil
	if len(r.fatalDispatches) == 0 {
		return
	}
	fingerprint := j.fingerprint()
	if k := r.fatalDispatches[fingerprint]; k != nil && k.quarantine == nil {
		delete(r.fatalDispatches, fingerprint)
	}
}

// forget drops a dispatch's kills and any quarantine, unless it has killed again since m was scheduled.
func (r *killHistory) forget(m *protocol.ForgetKills) {
	if k := r.fatalDispatches[m.Fingerprint]; k != nil && k.lastKill == m.Kill {
		delete(r.fatalDispatches, m.Fingerprint)
	}
}

var hashSeed = maphash.MakeSeed()

// fingerprint is a hash of a launch's shape and arguments, apart from the content of its slices.
// It changes when one of its buffers is written.
func (j *job) fingerprint() uint64 {
	var h maphash.Hash
	h.SetSeed(hashSeed)
	maphash.WriteComparable(&h, j.request.Shape)
	for i := range j.request.Args {
		arg := &j.request.Args[i]
		maphash.WriteComparable(&h, [3]int64{int64(arg.Buffer), arg.Offset, arg.Size})
		if !arg.IsSlice {
			_, _ = h.Write(arg.Data) // It never fails.
		}
	}
	for _, b := range j.buffers {
		maphash.WriteComparable(&h, b.version)
	}
	return h.Sum64()
}

// hashSlices hashes the content of a job's slices. It returns 0 if the caller has cancelled, since
// the slices may then no longer be read.
func (j *job) hashSlices() uint64 {
	if !j.request.Lease.Borrow() {
		return 0
	}
	defer j.request.Lease.Return()
	var h maphash.Hash
	h.SetSeed(hashSeed)
	for i := range j.request.Args {
		if arg := &j.request.Args[i]; arg.IsSlice {
			_, _ = h.Write(arg.Data) // It never fails.
		}
	}
	return h.Sum64()
}

// quarantineError returns an error if the job repeats a quarantined dispatch, and otherwise nil.
func (j *job) quarantineError() error {
	if !j.isLaunch() || len(j.pipeline.history.fatalDispatches) == 0 {
		return nil
	}
	fatal := j.pipeline.history.fatalDispatches[j.fingerprint()]
	if fatal != nil && fatal.quarantine != nil && fatal.slicesHash == j.hashSlices() {
		return fatal.quarantine
	}
	return nil
}

func (c *Core) failIfQuarantined(j *job) bool {
	err := j.quarantineError()
	if err != nil {
		c.fail(j, err)
	}
	return err != nil
}

// restartAfterJob restarts a device that was spoiled while it ran a job. The restart is never charged to the
// device after a kernel fault. After a cancelled job it is charged only if the device was lost.
func (c *Core) restartAfterJob(j *job, d *device, failed failure, inKernel, wasAbandoned bool) {
	mayBeTheDevice := failed.Class == gpu.Lost || (!wasAbandoned && failed.Class != gpu.KernelFault)
	mayBeALoad := failed.duringLoad && failed.Class != gpu.KernelFault
	isOnlySuspect := inKernel && !wasAbandoned && !failed.hasOtherSuspects && !mayBeALoad
	if isOnlySuspect {
		c.restartWithSuspect(suspect{j.pipeline, c.recordKill(j)}, d, failed.Err, mayBeTheDevice)
	} else {
		c.restartChargingIf(mayBeTheDevice, d, failed.Err)
	}
}

// recordKill counts a kill against a job's dispatch, and schedules the time when it is forgotten.
func (c *Core) recordKill(j *job) *fatalDispatch {
	history := &j.pipeline.history
	fingerprint := j.fingerprint()
	slicesHash := j.hashSlices()
	if history.fatalDispatches == nil {
		history.fatalDispatches = map[uint64]*fatalDispatch{}
	}
	fatal := history.fatalDispatches[fingerprint]
	if fatal == nil || fatal.slicesHash != slicesHash {
		fatal = &fatalDispatch{slicesHash: slicesHash}
		history.fatalDispatches[fingerprint] = fatal
	}
	fatal.kills++
	fatal.lastKill = c.nextSerial()
	c.shell.After(c.policy.QuarantineTime, &protocol.ForgetKills{Pipeline: j.pipeline.id, Fingerprint: fingerprint, Kill: fatal.lastKill})
	return fatal
}

// restartWithSuspect restarts a device that died with one pipeline as the only suspect.
//
// If mayBeTheDevice is set, the pipeline's first kill is charged to the device. After a later one the device
// is probed as it reopens, and the probe decides which of the two is to blame. Otherwise the pipeline is
// blamed at once. A device is also probed before a dispatch is quarantined.
func (c *Core) restartWithSuspect(s suspect, d *device, cause error, mayBeTheDevice bool) {
	history := &s.pipeline.history
	history.killsInARow++
	isFirst := history.killsInARow == 1
	if !mayBeTheDevice || !isFirst {
		history.isSuspect = true
		c.tasksSinceSuspect = 0
	}
	if mayBeTheDevice && isFirst {
		history.chargedDevice = d
	}
	d.suspect = &s
	d.RequestProbe(c.deservesQuarantine(s.dispatch) || (mayBeTheDevice && !isFirst))
	c.restartChargingIf(mayBeTheDevice && isFirst, d, cause)
}

func (c *Core) deservesQuarantine(fatal *fatalDispatch) bool {
	return fatal != nil && fatal.kills >= c.policy.QuarantineAfter && fatal.quarantine == nil
}

// clearSuspect is called when a device fails to reopen. That shows that the device was at fault,
// so its suspect's kills no longer count.
func (c *Core) clearSuspect(d *device) {
	s := d.suspect
	if s == nil {
		return
	}
	d.suspect = nil
	s.pipeline.history.killsInARow = 0
	s.pipeline.history.isSuspect = false
	if s.dispatch != nil {
		s.dispatch.kills = 0
	}
}

// decideOnSuspect is called when a device has reopened. If it passed a probe, the suspect was at fault.
// The restart that was charged for the suspect's first kill is then refunded, and a dispatch that
// has killed often enough is quarantined.
func (c *Core) decideOnSuspect(d *device, passedProbe bool) {
	s := d.suspect
	d.suspect = nil
	if s == nil || !passedProbe {
		return
	}
	history := &s.pipeline.history
	if history.chargedDevice != nil && history.killsInARow > 1 {
		history.chargedDevice.RefundRestart()
		history.chargedDevice = nil
	}
	if !c.deservesQuarantine(s.dispatch) {
		return
	}
	name := s.pipeline.code.Name()
	s.dispatch.quarantine = refusal(requests.ErrQuarantined,
		fmt.Sprintf("this dispatch of kernel %q is quarantined for %v: with the same arguments it has killed a healthy device %d times, last with: %s",
			name, c.policy.QuarantineTime, s.dispatch.kills, diag.WithoutFix(d.LastError)),
		"correct the kernel or its arguments; it is tried again when the quarantine ends")
	c.event(messages.PipelineQuarantined, d, name, d.LastError)
}
