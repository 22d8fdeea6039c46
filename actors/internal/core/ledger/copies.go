package ledger

import (
	"container/list"
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/span"
)

// noDevice is the home of an unloaded journal.
const noDevice = -1

// maxSpans is the most separate parts of a buffer that are worth copying one by one.
const maxSpans = 1024

// deviceCopy is one buffer on one device.
type deviceCopy struct {
	buffer *Buffer
	// stale are the bytes to upload from the image before the copy is used.
	stale span.Set
	// place is the copy's element in its device's list of copies.
	place *list.Element
}

func (b *Buffer) copyOn(device int) *deviceCopy {
	if device < len(b.copies) {
		return b.copies[device]
	}
	return nil
}

// IsOn reports whether a device has memory for the buffer.
func (b *Buffer) IsOn(device int) bool { return b.copyOn(device) != nil }

// IsFreshOn reports whether a device holds a span of the buffer that needs no upload.
func (b *Buffer) IsFreshOn(device int, part span.Span) bool {
	c := b.copyOn(device)
	return c != nil && !c.stale.Overlaps(part)
}

// markStale marks part of a device's copy as out of date. If the whole copy is then stale, or very many
// parts of it are, the copy is dropped. A copy on the journal's home is always kept, for its dirty bytes.
func (l *Ledger) markStale(b *Buffer, device int, part span.Span) {
	c := b.copyOn(device)
	if c == nil || part.IsEmpty() {
		return
	}
	c.stale.Add(part)
	isHome := b.journal != nil && b.journal.home == device
	if !isHome && (c.stale.Bytes() == b.Size || len(c.stale.Spans()) > maxSpans) {
		l.dropCopy(b, device)
	}
}

func (l *Ledger) forgetCopy(b *Buffer, device int) {
	memory := l.memoryOf(device)
	memory.copies.Remove(b.copies[device].place)
	memory.usedBytes -= b.Size
	b.copies[device] = nil
	l.listener.HostMayServe(b.ID)
}

func (l *Ledger) dropCopy(b *Buffer, device int) {
	if b.IsOn(device) {
		l.forgetCopy(b, device)
		l.listener.CopyDropped(device, b.ID)
	}
}

func (l *Ledger) dropCopies(b *Buffer) {
	for device := range b.copies {
		l.dropCopy(b, device)
	}
}

// MarkUsed makes the copies of some buffers the last to be evicted from a device. It
// returns the size of those that are not there.
func (l *Ledger) MarkUsed(device int, buffers []*Buffer) (missingBytes int64) {
	for _, b := range buffers {
		if c := b.copyOn(device); c != nil {
			l.devices[device].copies.MoveToBack(c.place)
		} else {
			missingBytes += b.Size
		}
	}
	return missingBytes
}

// BeginUploads returns the uploads that a device needs before it can use some buffers. The ledger assumes
// that they succeed, unless [Ledger.UploadsFailed] is called.
func (l *Ledger) BeginUploads(device int, buffers []*Buffer) (uploads []protocol.Upload) {
	for _, b := range buffers {
		c := b.copyOn(device)
		if c != nil && c.stale.IsEmpty() {
			continue
		}
		upload := protocol.Upload{Buffer: b.ID, Size: b.Size, IsNew: c == nil}
		if upload.IsNew {
			l.addCopy(b, device)
			upload.Pieces = slices.DeleteFunc(b.Lend(b.Whole()), func(p requests.Piece) bool { return p.Bytes == nil })
		} else {
			for _, part := range c.stale.Spans() {
				upload.Pieces = b.image.lend(upload.Pieces, part)
			}
			c.stale.Clear()
		}
		uploads = append(uploads, upload)
	}
	return uploads
}

func (l *Ledger) addCopy(b *Buffer, device int) {
	memory := l.memoryOf(device)
	c := &deviceCopy{buffer: b}
	c.place = memory.copies.PushBack(c)
	memory.usedBytes += b.Size
	for len(b.copies) <= device {
		b.copies = append(b.copies, nil)
	}
	b.copies[device] = c
}

// UploadsFailed reverses the effect of [Ledger.BeginUploads] for the uploads that were not completed.
func (l *Ledger) UploadsFailed(device int, buffers []*Buffer, failed []protocol.Upload) {
	for _, upload := range failed {
		b := buffers[slices.IndexFunc(buffers, func(b *Buffer) bool { return b.ID == upload.Buffer })]
		switch {
		case !b.IsOn(device):
		case upload.IsNew:
			l.forgetCopy(b, device)
		default:
			for _, piece := range upload.Pieces {
				l.markStale(b, device, span.Of(piece.Offset, piece.Size))
			}
		}
	}
}

// LoseDevice forgets a device's copies, and unloads the journals whose home it was.
func (l *Ledger) LoseDevice(device int) {
	memory := l.memoryOf(device)
	for memory.copies.Len() > 0 {
		l.forgetCopy(memory.copies.Front().Value.(*deviceCopy).buffer, device)
	}
	for _, j := range slices.Clone(l.Journals()) {
		if j.busyOn == device {
			l.setIdle(j)
		}
		if j.home == device {
			l.unload(j)
		}
		l.dropIfUnneeded(j)
	}
}
