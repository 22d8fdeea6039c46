package ledger

import (
	"slices"
	"time"
	"unsafe"

	"github.com/vyre-runtime/vyre/actors/internal/core/set"
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/span"
)

// MaxFailures is how often in a row a checkpoint or a replay is tried before the work that
// waits for it fails.
const MaxFailures = 4

// Journal lists the work that has written to some buffers since their checkpoint.
type Journal struct {
	// Failures counts the checkpoints or replays of the journal that have failed in a row.
	Failures int
	// Refusals caches why each generation of a device cannot replay the journal. The error is nil if it can.
	Refusals map[protocol.Generation]error

	entries []Entry
	// written has the buffers that the entries write, and sources those that they only read.
	written []*Buffer
	sources set.Set[*Buffer]
	// unreleased counts the written buffers that have not been released. At 0 the journal is not needed.
	unreleased int
	// pipelines and codes are what the entries launch.
	pipelines, codes set.Set[requests.ID]
	scratch          bool

	// home is the device with the dirty bytes, or noDevice if the journal is unloaded. origin is the last home that it had.
	home, origin int
	// busyOn is the device that is running a checkpoint or a replay of the journal, or noDevice.
	busyOn int
	// bytes is the host memory that the journal keeps. time is how long its entries took to run.
	bytes int64
	time  time.Duration
	// maxSegment is the most entries to replay at once, or 0 for as many as seem to fit.
	maxSegment int
}

// Entry is a committed launch or write. A launch keeps the grid and the block that it ran with.
type Entry struct {
	// Pipeline is the caller's pipeline. Code is what ran: its general code or a variant. Both are 0 for a write.
	Pipeline, Code requests.ID
	Step           protocol.Step
	// ExtraBytes is the device memory that the step needs beside its buffers.
	ExtraBytes int64
	// Bytes is the host memory that the entry keeps. Time is what the step took.
	Bytes int64
	Time  time.Duration
}

// EntryBytes estimates the host memory that an entry keeps. It allows for the spare capacity of the journal's slice.
func EntryBytes(args []requests.Arg, dataBytes int64) int64 {
	for i := range args {
		dataBytes += int64(cap(args[i].Only)) * int64(unsafe.Sizeof(requests.Range{}))
	}
	return 2*int64(unsafe.Sizeof(Entry{})) + int64(cap(args))*int64(unsafe.Sizeof(requests.Arg{})) + dataBytes
}

// Home returns the device that has the dirty bytes. It reports false for an unloaded journal.
func (j *Journal) Home() (device int, isLoaded bool) { return j.home, j.home != noDevice }

// IsAt reports whether a device is the journal's home.
func (j *Journal) IsAt(device int) bool { return j.home == device }

// IsUnloaded reports whether no device has the journal's dirty bytes, so that it needs a replay.
func (j *Journal) IsUnloaded() bool { return j.home == noDevice }

// Origin returns the journal's last home.
func (j *Journal) Origin() int { return j.origin }

// IsBusy reports whether a checkpoint or a replay of the journal is under way.
func (j *Journal) IsBusy() bool { return j.busyOn != noDevice }

// IsAbandoned reports whether the journal has failed so often that it is tried again only when a job needs it.
func (j *Journal) IsAbandoned() bool { return j.Failures >= MaxFailures }

// isOffDevices reports whether the journal is unloaded, and no device is replaying it.
func (j *Journal) isOffDevices() bool { return j.IsUnloaded() && !j.IsBusy() }

// Entries returns the journal's entries, without copying them.
func (j *Journal) Entries() []Entry { return j.entries }

// Needs reports whether a replay would launch a pipeline.
func (j *Journal) Needs(pipeline requests.ID) bool { return j.pipelines.Has(pipeline) }

// Codes lists the code that a replay would launch.
func (j *Journal) Codes() []requests.ID { return j.codes.Members() }

// Buffers lists the buffers that a replay reads or writes.
func (j *Journal) Buffers() []*Buffer { return slices.Concat(j.written, j.sources.Members()) }

// DirtyBytes is what a checkpoint would read.
func (j *Journal) DirtyBytes() (bytes int64) {
	for _, b := range j.written {
		bytes += b.dirty.Bytes()
	}
	return bytes
}

func (l *Ledger) newJournal(home int) *Journal {
	j := &Journal{home: home, origin: home, busyOn: noDevice}
	l.journals.Add(j)
	l.memoryOf(home).journals.Add(j)
	return j
}

// addBuffer records that an entry of the journal reads or writes a buffer.
func (j *Journal) addBuffer(b *Buffer, writes bool) {
	switch {
	case b.journal == j:
	case writes:
		j.sources.Remove(b)
		b.readers.Remove(j)
		b.journal = j
		j.written = append(j.written, b)
		if !b.released {
			j.unreleased++
		}
	case b.readers.Add(j):
		j.sources.Add(b)
	}
}

func (l *Ledger) pin(j *Journal, pipeline requests.ID) {
	if j.pipelines.Add(pipeline) {
		l.pins[pipeline]++
	}
}

func (l *Ledger) grow(j *Journal, bytes int64, elapsed time.Duration) {
	j.bytes += bytes
	j.time += elapsed
	l.JournalBytes += bytes
	if !j.IsUnloaded() {
		l.devices[j.home].replayTime += elapsed
	}
}

// join merges other into j. Which comes first does not matter, since neither wrote what the other used.
func (l *Ledger) join(j, other *Journal) {
	if l.dueSet(other).Has(other) {
		l.MarkDue(j)
	}
	for _, b := range other.written {
		j.addBuffer(b, true)
	}
	for _, b := range other.sources.Members() {
		b.readers.Remove(other)
		j.addBuffer(b, false)
	}
	for _, pipeline := range other.pipelines.Members() {
		l.pin(j, pipeline)
	}
	for _, code := range other.codes.Members() {
		j.codes.Add(code)
	}
	j.entries = append(j.entries, other.entries...)
	l.grow(j, other.bytes, other.time)
	l.forget(other)
}

// drop ends a journal. Afterwards its buffers have no dirty bytes, so their images are their whole content.
func (l *Ledger) drop(j *Journal) {
	for _, b := range j.written {
		b.journal = nil
		b.dirty.Clear()
		b.inexact.Clear()
		l.listener.HostMayServe(b.ID)
	}
	for _, b := range j.sources.Members() {
		b.readers.Remove(j)
		l.listener.HostMayServe(b.ID)
	}
	l.forget(j)
}

// forget removes a journal from the ledger's own tables.
func (l *Ledger) forget(j *Journal) {
	l.grow(j, -j.bytes, -j.time)
	l.journals.Remove(j)
	l.dueSet(j).Remove(j)
	if !j.IsUnloaded() {
		l.devices[j.home].journals.Remove(j)
	}
	for _, pipeline := range j.pipelines.Members() {
		l.pins[pipeline]--
		if l.pins[pipeline] == 0 {
			delete(l.pins, pipeline)
			l.listener.Unpinned(pipeline)
		}
	}
}

// Has reports whether a journal has not ended.
func (l *Ledger) Has(j *Journal) bool { return l.journals.Has(j) }

func (l *Ledger) dropIfUnneeded(j *Journal) {
	if j.unreleased == 0 && !j.IsBusy() && l.Has(j) {
		l.drop(j)
	}
}

// unload is called when the dirty bytes on a journal's home are gone, or may have been changed by work that failed.
func (l *Ledger) unload(j *Journal) {
	if j.scratch {
		l.discard(j, requests.ErrScratchLost)
		return
	}
	home := j.home
	memory := l.devices[j.home]
	if memory.due.Has(j) {
		memory.due.Remove(j)
		l.dueReplays.Add(j)
	}
	memory.journals.Remove(j)
	memory.replayTime -= j.time
	j.home = noDevice
	j.Failures = 0
	l.markDirtyStale(j, home)
	l.notifyHostMayServe(j)
}

// setIdle is called when a checkpoint or a replay of a journal is no longer running.
func (l *Ledger) setIdle(j *Journal) {
	j.busyOn = noDevice
	l.notifyHostMayServe(j)
}

func (l *Ledger) notifyHostMayServe(j *Journal) {
	for _, b := range j.Buffers() {
		l.listener.HostMayServe(b.ID)
	}
}

func (l *Ledger) markDirtyStale(j *Journal, device int) {
	for _, b := range j.written {
		for _, part := range b.dirty.Spans() {
			l.markStale(b, device, part)
		}
	}
}

// discard ends a journal whose dirty bytes cannot be restored.
func (l *Ledger) discard(j *Journal, cause error) {
	dirty := make([][]span.Span, len(j.written))
	for i, b := range j.written {
		dirty[i] = slices.Clone(b.dirty.Spans())
	}
	l.drop(j)
	for i, b := range j.written {
		for _, part := range dirty[i] {
			l.lose(b, part, cause)
		}
	}
}

// rename makes the entries use another buffer. Their Args may be shared, so they are copied.
func (j *Journal) rename(from, to requests.ID) {
	for i := range j.entries {
		step := &j.entries[i].Step
		step.Args = slices.Clone(step.Args)
		for k := range step.Args {
			if step.Args[k].Buffer == from {
				step.Args[k].Buffer = to
			}
		}
	}
}
