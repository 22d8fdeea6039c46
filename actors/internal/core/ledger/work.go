package ledger

import (
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/core/set"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/span"
)

// Work is what one request does to buffers.
type Work struct {
	Uses []Use
	// Buffers has each buffer of Uses once.
	Buffers []*Buffer
	// WritesDurable means that the work writes a buffer which is not scratch.
	WritesDurable bool
	UsesScratch   bool
	// ResultEscapes means that a result goes where a replay cannot change it: to the caller,
	// or to a scratch buffer.
	ResultEscapes bool

	serial uint64
	// related is reused by Related, to avoid an allocation.
	related set.Set[*Journal]
}

// Use is an access to part of a buffer. Every use counts as a read, since a kernel that writes some
// bytes of a span may leave the others as they were.
type Use struct {
	Buffer *Buffer
	Span   span.Span
	Writes bool
}

// Reset clears the work for reuse, and keeps its memory.
func (w *Work) Reset() {
	clear(w.Uses)
	clear(w.Buffers)
	w.related.Clear()
	*w = Work{Uses: w.Uses[:0], Buffers: w.Buffers[:0], related: w.related}
}

// AddUse adds a use to w. Add all the uses of one Work before any of the next.
func (l *Ledger) AddUse(w *Work, u Use) {
	if w.serial == 0 {
		l.lastSerial++
		w.serial = l.lastSerial
	}
	b := u.Buffer
	if b.lastWork != w.serial {
		b.lastWork = w.serial
		w.Buffers = append(w.Buffers, b)
	}
	w.Uses = append(w.Uses, u)
	w.UsesScratch = w.UsesScratch || b.scratch
	w.WritesDurable = w.WritesDurable || (u.Writes && !b.scratch)
	w.ResultEscapes = w.ResultEscapes || (u.Writes && b.scratch)
}

// Related lists the journals that the work depends on or affects: those that have written one of its
// buffers, and those that have read a buffer that it writes. The list is valid until the next call.
func (w *Work) Related() []*Journal {
	w.related.Clear()
	for _, u := range w.Uses {
		if j := u.Buffer.journal; j != nil {
			w.related.Add(j)
		}
		if u.Writes {
			for _, j := range u.Buffer.readers.Members() {
				w.related.Add(j)
			}
		}
	}
	return w.related.Members()
}

// IsInexact reports whether a replay might compute some bytes of a span differently.
func (b *Buffer) IsInexact(part span.Span) bool { return b.inexact.Overlaps(part) }

// ReadsInexact reports whether a replay might change what the work reads.
func (w *Work) ReadsInexact() bool {
	return slices.ContainsFunc(w.Uses, func(u Use) bool { return u.Buffer.IsInexact(u.Span) })
}

// IsReadyOn reports whether a device has the true content of all that the work uses, and
// is the home of its related journals.
func (w *Work) IsReadyOn(device int) bool {
	for _, u := range w.Uses {
		if !u.Buffer.IsFreshOn(device, u.Span) {
			return false
		}
	}
	return !slices.ContainsFunc(w.Related(), func(j *Journal) bool { return j.home != device })
}

// CheckpointBytes is about what a checkpoint would read after the work.
func (w *Work) CheckpointBytes() (bytes int64) {
	for _, j := range w.Related() {
		bytes += j.DirtyBytes()
	}
	for _, u := range w.Uses {
		if u.Writes && !u.Buffer.dirty.Overlaps(u.Span) {
			bytes += u.Span.Len()
		}
	}
	return bytes
}

// Commit makes work that has run on a device take effect, as an entry in its journal.
// isExact says that the same inputs would give the same outputs.
func (l *Ledger) Commit(w *Work, device int, entry Entry, isExact bool) {
	if w.WritesDurable {
		l.record(w, device, entry, isExact && !w.ReadsInexact())
	}
	l.finishCommit(w, device)
}

// record merges the work's related journals into the longest of them, and appends an entry to that.
func (l *Ledger) record(w *Work, device int, entry Entry, isExact bool) {
	var journal *Journal
	related := w.Related()
	if len(related) == 0 {
		journal = l.newJournal(device)
	} else {
		journal = slices.MaxFunc(related, func(a, b *Journal) int { return len(a.entries) - len(b.entries) })
	}
	for _, other := range related {
		if other != journal {
			l.join(journal, other)
		}
	}
	for _, u := range w.Uses {
		b := u.Buffer
		journal.addBuffer(b, u.Writes)
		if !u.Writes {
			continue
		}
		b.dirty.Add(u.Span)
		if !isExact {
			b.inexact.Add(u.Span)
		}
		if len(b.dirty.Spans()) > maxSpans && !journal.IsAbandoned() {
			l.MarkDue(journal)
		}
	}
	journal.entries = append(journal.entries, entry)
	if entry.Pipeline != 0 {
		l.pin(journal, entry.Pipeline)
		journal.codes.Add(entry.Code)
	}
	l.grow(journal, entry.Bytes, entry.Time)
	l.EnforceLimits(device, 0)
}

// finishCommit is the part of a commit that is the same with an entry and with a checkpoint.
func (l *Ledger) finishCommit(w *Work, device int) {
	for _, u := range w.Uses {
		if !u.Writes {
			continue
		}
		u.Buffer.lost.Remove(u.Span)
		if u.Buffer.scratch {
			l.writeScratch(u.Buffer, u.Span, device)
		}
	}
}

func (l *Ledger) writeScratch(b *Buffer, part span.Span, device int) {
	if b.journal == nil {
		journal := l.newJournal(device)
		journal.scratch = true
		journal.addBuffer(b, true)
	}
	b.dirty.Add(part)
	// A scratch buffer may never be checkpointed, so its set of dirty spans could keep growing.
	// Marking the whole buffer dirty bounds the set.
	if len(b.dirty.Spans()) > maxSpans && b.IsFreshOn(device, b.Whole()) {
		b.dirty.Add(b.Whole())
	}
	if b.dirty.Bytes() == b.Size {
		b.image.zero(b.Whole())
	}
}

// Undo rolls back work that may have changed a device's copies, but will not be committed. If the bytes
// that it wrote were clean, they only have to be uploaded again. If they were dirty, their journal is
// unloaded, and has to be replayed. In a scratch buffer they are lost instead.
func (l *Ledger) Undo(w *Work, device int) {
	for _, u := range w.Uses {
		b := u.Buffer
		if !u.Writes {
			continue
		}
		wasDirty := b.dirty.Overlaps(u.Span) && b.journal.home == device
		switch {
		case wasDirty && b.scratch:
			l.loseScratch(b, u.Span)
		case wasDirty:
			l.unload(b.journal)
		}
		l.markStale(b, device, u.Span)
	}
}

// loseScratch marks part of a scratch buffer as lost, and leaves the rest of it intact.
func (l *Ledger) loseScratch(b *Buffer, part span.Span) {
	b.dirty.Remove(part)
	if b.dirty.IsEmpty() {
		l.drop(b.journal)
	}
	l.lose(b, part, requests.ErrScratchLost)
	l.listener.HostMayServe(b.ID)
}

// DiscardInterruptedCommit marks as lost everything that a commit may have left half changed when it panicked.
func (l *Ledger) DiscardInterruptedCommit(w *Work, cause error) {
	for _, j := range w.Related() {
		l.discard(j, cause)
	}
	for _, u := range w.Uses {
		if u.Writes {
			l.lose(u.Buffer, u.Span, cause)
		}
	}
}
