package ledger

import (
	"github.com/vyre-runtime/vyre/actors/internal/core/set"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// Segment is the start of an unloaded journal: as many entries as a device has the memory to replay at once.
//
// The replay of a segment ends with a checkpoint, after which its entries are removed. So a journal
// is restored segment by segment. At worst a segment is one entry, which needs no more memory than
// it did when it first ran.
type Segment struct {
	Journal *Journal
	Entries []Entry
	// Buffers are those that the entries use. They need ExtraBytes of device memory beside them.
	Buffers    []*Buffer
	ExtraBytes int64
	Checkpoint Checkpoint
}

// FirstSegment returns the longest segment that needs at most room bytes. It has at least one entry.
func (j *Journal) FirstSegment(room int64) *Segment {
	byID := map[requests.ID]*Buffer{}
	for _, b := range j.Buffers() {
		byID[b.ID] = b
	}
	s := &Segment{Journal: j}
	var used set.Set[*Buffer]
	var bufferBytes int64
	for i := range j.entries {
		entry := &j.entries[i]
		for _, arg := range entry.Step.Args {
			if b := byID[arg.Buffer]; b != nil && used.Add(b) {
				bufferBytes += b.Size
			}
		}
		extraBytes := max(s.ExtraBytes, entry.ExtraBytes)
		if i > 0 && (bufferBytes+extraBytes > room || i == j.maxSegment) {
			break
		}
		s.Entries = j.entries[:i+1]
		s.Buffers = used.Members()
		s.ExtraBytes = extraBytes
	}

	isLast := len(s.Entries) == len(j.entries)
	for i := range s.Entries {
		for _, arg := range s.Entries[i].Step.Args {
			// A released buffer matters only to later entries.
			b := byID[arg.Buffer]
			if !arg.Written || (b.released && isLast) {
				continue
			}
			for used := range arg.Ranges {
				if used.Written {
					s.Checkpoint.partsOf(b).Add(used.Span)
				}
			}
		}
	}
	return s
}

// LargestEntry is the most device memory that the buffers of one entry take.
func (j *Journal) LargestEntry() (bytes int64) {
	sizes := map[requests.ID]int64{}
	for _, b := range j.Buffers() {
		sizes[b.ID] = b.Size
	}
	var used set.Set[requests.ID]
	for i := range j.entries {
		var sum int64
		used.Clear()
		for _, arg := range j.entries[i].Step.Args {
			if arg.IsSlice {
				sum += arg.Size
			} else if used.Add(arg.Buffer) {
				sum += sizes[arg.Buffer]
			}
		}
		bytes = max(bytes, sum)
	}
	return bytes
}

// BeginReplay notes that a device has been sent a segment.
func (l *Ledger) BeginReplay(s *Segment, device int) { s.Journal.busyOn = device }

// EndReplay replaces a segment with what a device has read back. It reports whether that has
// ended the journal.
func (l *Ledger) EndReplay(s *Segment, device int, saved [][]byte) (isRestored bool) {
	j := s.Journal
	l.store(&s.Checkpoint, device, saved)
	l.Replayed += int64(len(s.Entries))
	for i := range s.Entries {
		l.grow(j, -s.Entries[i].Bytes, -s.Entries[i].Time)
	}
	clear(s.Entries)
	j.entries = j.entries[len(s.Entries):]
	j.Failures = 0
	isRestored = len(j.entries) == 0
	if isRestored {
		l.drop(j)
	}
	l.finishReplay(s, device)
	return isRestored
}

// ReplayFailed leaves a journal as it was. touched means that some entry may have run.
func (l *Ledger) ReplayFailed(s *Segment, device int, touched bool) {
	if touched {
		l.markDirtyStale(s.Journal, device)
	}
	l.finishReplay(s, device)
}

func (l *Ledger) finishReplay(s *Segment, device int) {
	l.setIdle(s.Journal)
	for _, b := range s.Buffers {
		if b.released {
			l.dropCopy(b, device)
		}
	}
	l.dropIfUnneeded(s.Journal)
}

// Shorten is called when a segment has run out of memory. It limits the journal's later segments to half
// its length, and reports false if it was a single entry.
func (s *Segment) Shorten() bool {
	s.Journal.maxSegment = (len(s.Entries) + 1) / 2
	return len(s.Entries) > 1
}
