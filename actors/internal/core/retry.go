package core

import (
	"errors"
	"fmt"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/messages"
)

// maxStaleRetries bounds the recompiles that one dispatch can cause.
const maxStaleRetries = 3

// maxEvictionsPerJob bounds the evictions that one dispatch can cause. It needs more than one only if
// other work keeps taking the memory that was freed for it.
const maxEvictionsPerJob = 4

// attempts records a job's failed attempts, and what they mean for the next one.
type attempts struct {
	// retries counts the failed attempts that were followed by another. staleRetries counts those that met a
	// stale pipeline. losses is 1 once the job has used its one retry for a lost device.
	retries, losses, staleRetries int
	// hasFreedMemory means that memory was freed for the job on the device that it is assigned to.
	// It is reset when the job goes back to the queue, since other jobs may then take that memory.
	hasFreedMemory bool
	// evictions counts the times that memory was freed for the job.
	evictions int
	// runsAlone means that the job was one of several suspects for a failure. It now runs with no other
	// task and no first load beside it, so that a second failure has only one explanation.
	runsAlone bool
	// lostOn is the device that was last lost under the job, or nil.
	lostOn *device
	// refusals has the devices that could not hold all the blocks of the job's cooperative launch at once.
	refusals map[*device]error
}

// failure is a job's fault, with what else was happening on the device.
type failure struct {
	protocol.Fault
	// duringLoad means that a first load was under way, or a loss was already pending, so the job may not be the cause.
	duringLoad bool
	// hasOtherSuspects means that other jobs in the batch may have caused the fault.
	hasOtherSuspects bool
	// willEvict means that memory is about to be freed.
	willEvict bool
}

// jobFailed undoes a job's task, and restarts the device if it is spoiled. It then retries or fails
// the job, and every other job that may have caused the fault.
func (c *Core) jobFailed(j *job, d *device, fault protocol.Fault, m *protocol.Ran) {
	c.undo(j, d, m)
	failed := failure{
		Fault:            fault,
		duringLoad:       c.codes.FirstLoads(d.index) > 0 || d.pendingLoss != nil,
		hasOtherSuspects: len(m.Suspects) > 0,
	}
	jobs := []*job{j}
	for _, id := range m.Suspects {
		if t := d.inFlight.find(id); t != nil {
			jobs = append(jobs, t.job)
		}
	}
	if fault.Stale {
		c.markStale(j.code, d, fault.Err)
	}
	mayEvict := !j.isAnswered() && !j.hasFreedMemory && j.evictions < maxEvictionsPerJob
	if fault.Class == gpu.OutOfMemory && !fault.Spoiled && mayEvict {
		if d.next == nil {
			d.next = j // The job stays assigned, so that what it needs is not evicted.
		}
		failed.willEvict = c.planEviction(d, evictAllButNextJob)
	}
	wasAbandoned := j.isAnswered()
	if !failed.willEvict || d.next != j {
		c.requeue(j)
	}
	if fault.Spoiled {
		c.restartAfterJob(j, d, failed, m.InKernel, wasAbandoned)
	}
	for _, j := range jobs {
		c.retryOrFail(j, d, failed)
	}
}

func (c *Core) retryOrFail(j *job, d *device, failed failure) {
	if j.isAnswered() {
		return
	}
	if err := c.spendRetry(j, d, failed); err != nil {
		c.fail(j, err)
		return
	}
	c.failIfNoDeviceFits(j)
	if !j.isAnswered() {
		j.retries++
		j.request.Trail.Retry(d.Name, failed.Err)
		c.stats.Retries++
		c.event(messages.DispatchRetried, d, j.kernelName(), failed.Err)
	}
}

// spendRetry decides whether a failed job is tried again. It returns nil if so, and counts the attempt
// against the limit for its kind of failure. Otherwise it returns the error for the job's caller.
func (c *Core) spendRetry(j *job, d *device, failed failure) error {
	isNotResident := errors.Is(failed.Err, gpu.ErrNotResident)
	switch {
	case failed.willEvict:
		j.hasFreedMemory = d.next == j
		j.evictions++
	case failed.hasOtherSuspects && (failed.Class != gpu.Lost || c.policy.RetryLoss):
		j.runsAlone = true
		j.lostOn = d
	case isNotResident && j.isLaunch() && j.code.IsVariant():
		j.code.NotResident(d.index, &j.launch) // The general code may yet fit.
	case isNotResident:
		if j.refusals == nil {
			j.refusals = map[*device]error{}
		}
		j.refusals[d] = failed.Err
	case failed.Class != gpu.Lost:
		return failed.Err
	case failed.Stale && j.staleRetries == maxStaleRetries:
		return fmt.Errorf("the pipeline on %s is still stale after %d recompiles: %w", d.Name, j.staleRetries, failed.Err)
	case failed.Stale:
		j.staleRetries++
	case !c.policy.RetryLoss:
		return fmt.Errorf("%s was lost, and retrying is turned off: %w", d.Name, failed.Err)
	case failed.duringLoad && !j.runsAlone:
		j.runsAlone = true
		j.lostOn = d
	case j.losses > 0:
		return fmt.Errorf("%s was lost during the retry that followed a loss: %w", d.Name, failed.Err)
	default:
		j.losses = 1
		j.lostOn = d
	}
	return nil
}
