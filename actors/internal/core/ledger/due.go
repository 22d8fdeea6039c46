package ledger

import (
	"time"

	"github.com/vyre-runtime/vyre/actors/internal/core/set"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// A journal is due when it should be ended as soon as a device is idle: by a checkpoint at its
// home, or by a replay on any device if it is unloaded.

func (l *Ledger) dueSet(j *Journal) *set.Set[*Journal] {
	if j.IsUnloaded() {
		return &l.dueReplays
	}
	return &l.devices[j.home].due
}

// MarkDue makes a journal due, and reports whether it was not already.
func (l *Ledger) MarkDue(j *Journal) bool { return l.dueSet(j).Add(j) }

// DueCheckpoints lists the due journals that are at home on a device.
func (l *Ledger) DueCheckpoints(device int) []*Journal { return l.memoryOf(device).due.Members() }

// DueReplays lists the due journals that are unloaded.
func (l *Ledger) DueReplays() []*Journal { return l.dueReplays.Members() }

// Abandon stops the attempts to checkpoint or replay a journal. The journal is kept: see [Journal.Resume].
func (l *Ledger) Abandon(j *Journal) {
	l.dueSet(j).Remove(j)
	j.Failures = MaxFailures
	j.Refusals = nil
}

// Resume gives an abandoned journal further attempts, since new work is waiting for it.
func (j *Journal) Resume() {
	if j.IsAbandoned() {
		j.Failures = 1
	}
}

// MarkUsersDue makes due the journals that need a pipeline, so that it can be freed.
func (l *Ledger) MarkUsersDue(pipeline requests.ID) {
	for _, j := range l.Journals() {
		if j.Needs(pipeline) && !j.IsAbandoned() {
			l.MarkDue(j)
		}
	}
}

// HasRoomFor reports whether entries of a given size and running time can be added on a device without
// passing the limits on journal memory and replay time.
func (l *Ledger) HasRoomFor(device int, bytes int64, elapsed time.Duration) bool {
	return l.JournalBytes+bytes <= l.limits.JournalBytes && l.memoryOf(device).replayTime+elapsed <= l.limits.ReplayTime
}

// EnforceLimits makes journals due if adding more bytes would pass the limit on journal memory, or if
// the device's journals have passed the limit on replay time. It reports whether any journal became due.
func (l *Ledger) EnforceLimits(device int, more int64) (changed bool) {
	// No checkpoint would make room for an entry that is over the limit by itself.
	tooLarge := l.JournalBytes+more > l.limits.JournalBytes && more <= l.limits.JournalBytes
	tooSlow := device != noDevice && l.memoryOf(device).replayTime > l.limits.ReplayTime
	if !tooLarge && !tooSlow {
		return false
	}
	for _, j := range l.Journals() {
		if !j.scratch && !j.IsAbandoned() && (tooLarge || j.home == device) {
			changed = l.MarkDue(j) || changed
		}
	}
	return changed
}
