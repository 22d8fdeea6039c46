package ledger

import (
	"fmt"
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/core/set"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/span"
)

// Buffer is the ledger's record of a device buffer: its image, its copies on devices, and its journal.
type Buffer struct {
	ID   requests.ID
	Size int64

	scratch bool
	// charge is the host memory that the buffer counts against the limit on checkpoints.
	charge int64
	image  image
	// copies is indexed by device. It has nil for a device that has no copy.
	copies []*deviceCopy

	// journal is the journal that wrote the dirty bytes. It is nil if there are none.
	journal *Journal
	dirty   span.Set
	// inexact are the dirty bytes that a replay might compute differently.
	inexact span.Set
	// readers are the journals that only read the buffer. Their replay needs its image to stay as it is.
	readers set.Set[*Journal]

	// lost are the bytes whose content is gone. lossCause is the error for work that needs them.
	lost      span.Set
	lossCause error
	// released means that the caller has released the buffer. A journal may still need it for a replay.
	released bool
	// lastWork is the serial number of the last Work that used the buffer. It keeps duplicates out of Work.Buffers.
	lastWork uint64
}

// NewBuffer returns a buffer of zeros.
func (l *Ledger) NewBuffer(m *requests.NewBuffer) (*Buffer, error) {
	b := &Buffer{ID: m.ID, Size: m.Size, scratch: m.Scratch, image: image{size: m.Size}}
	switch {
	case m.Scratch:
	case m.ReadOnly:
		b.charge = m.Size
	default:
		b.charge = 2 * min(m.Size, math.MaxInt64/2) // the image, and room for the next
	}
	if free := l.freeHostBytes(); b.charge > free {
		return nil, &diag.Error{
			Message: fmt.Sprintf("a buffer of %d bytes needs %d bytes of host memory for its checkpoints, and %d of %d are free",
				m.Size, b.charge, free, l.limits.CheckpointBytes),
			Fix: "release other buffers, declare it read-only or scratch, or raise Config.CheckpointBytes",
			Err: requests.ErrCheckpointLimit,
		}
	}
	l.CheckpointBytes += b.charge
	return b, nil
}

func (l *Ledger) freeHostBytes() int64 { return l.limits.CheckpointBytes - l.CheckpointBytes }

// Release frees a buffer that no work will use again. If a journal still needs the buffer's image,
// the image's memory moves from the limit on checkpoints to the limit on journals.
func (l *Ledger) Release(b *Buffer) {
	l.CheckpointBytes -= b.charge
	l.dropCopies(b)
	l.markReleased(b)
}

func (l *Ledger) markReleased(b *Buffer) {
	b.released = true
	b.image.spare = nil
	journal := b.journal
	if journal != nil {
		journal.unreleased--
	} else if b.readers.Len() > 0 {
		journal = b.readers.Members()[0]
	} else {
		return
	}
	l.grow(journal, b.image.heldBytes(), 0)
	l.dropIfUnneeded(journal)
	l.EnforceLimits(journal.home, 0)
}

// Whole returns the span of all the buffer's bytes.
func (b *Buffer) Whole() span.Span { return span.Of(0, b.Size) }

// IsScratch reports whether the buffer is not restored.
func (b *Buffer) IsScratch() bool { return b.scratch }

// Journal returns the journal that has written to the buffer, or nil.
func (b *Buffer) Journal() *Journal { return b.journal }

// Loss returns why some bytes of a span are gone, or nil if none is.
func (b *Buffer) Loss(part span.Span) error {
	if b.lost.Overlaps(part) {
		return b.lossCause
	}
	return nil
}

// AcceptLoss is called once the loss of a span has been reported. From then on the span reads as zeros.
func (b *Buffer) AcceptLoss(part span.Span) { b.lost.Remove(part) }

// HostCanRead reports whether the image has the true content of a span.
func (b *Buffer) HostCanRead(part span.Span) bool { return !b.dirty.Overlaps(part) }

// Read copies from the image.
func (b *Buffer) Read(offset int64, to []byte) { b.image.read(offset, to) }

// Lend returns part of the image without copying it. The returned bytes never change: a later write
// copies their page first.
func (b *Buffer) Lend(part span.Span) []requests.Piece { return b.image.lend(nil, part) }

// HostCanWrite reports whether a write should go to the image, instead of being sent to a device.
func (b *Buffer) HostCanWrite(part span.Span) bool {
	switch {
	case b.scratch:
		return false
	case part != b.Whole():
		// If a device has a copy, it is faster to queue the write there than to stop for an upload later.
		isHeld := slices.ContainsFunc(b.copies, func(c *deviceCopy) bool { return c != nil })
		return !isHeld && b.journal == nil && b.readers.Len() == 0
	case b.journal != nil:
		return b.journal.isOffDevices()
	}
	return !slices.ContainsFunc(b.readers.Members(), func(j *Journal) bool { return !j.isOffDevices() })
}

// WriteOnHost writes to the image. [Buffer.HostCanWrite] must be true. The ledger keeps data, and does not copy it.
func (l *Ledger) WriteOnHost(b *Buffer, offset int64, data []byte) {
	if b.journal != nil || b.readers.Len() > 0 {
		l.detach(b)
	}
	b.lost.Remove(span.Of(offset, int64(len(data))))
	l.writeImage(b, offset, data, true, noDevice)
}

// writeImage changes the image, which makes those bytes stale on every device but their source.
func (l *Ledger) writeImage(b *Buffer, offset int64, data []byte, isLent bool, source int) {
	b.image.write(offset, data, isLent)
	if b.scratch {
		b.image.spare = nil
	}
	for device := range b.copies {
		if device != source {
			l.markStale(b, device, span.Of(offset, int64(len(data))))
		}
	}
}

// substituteIDs is the first ID of a substitute buffer. Callers' IDs never get that high.
const substituteIDs requests.ID = 1 << 62

// detach takes a buffer that is about to be overwritten out of its unloaded journals. A substitute
// buffer takes its place in them, with the old image. So overwriting a whole buffer works even if its
// journal cannot be replayed.
func (l *Ledger) detach(b *Buffer) {
	l.dropCopies(b)
	l.lastSerial++
	substitute := &Buffer{
		ID: substituteIDs + requests.ID(l.lastSerial), Size: b.Size, image: b.image,
		journal: b.journal, dirty: b.dirty, inexact: b.inexact, readers: b.readers,
	}
	b.image = image{size: b.Size}
	b.journal = nil
	b.readers = set.Set[*Journal]{}
	b.dirty, b.inexact = span.Set{}, span.Set{}

	if j := substitute.journal; j != nil {
		j.written[slices.Index(j.written, b)] = substitute
		j.rename(b.ID, substitute.ID)
	}
	for _, j := range substitute.readers.Members() {
		j.sources.Remove(b)
		j.sources.Add(substitute)
		j.rename(b.ID, substitute.ID)
	}
	l.markReleased(substitute)
	l.listener.HostMayServe(b.ID)
}

// lose marks some bytes as lost, and zeroes them. Work that needs them fails until they are
// overwritten, or until [Buffer.AcceptLoss].
func (l *Ledger) lose(b *Buffer, part span.Span, cause error) {
	b.lost.Add(part)
	b.lossCause = cause
	b.image.zero(part)
	for device := range b.copies {
		l.markStale(b, device, part)
	}
}
