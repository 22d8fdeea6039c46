package ledger

import (
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/internal/span"
)

// Checkpoint lists the parts of buffers that a device reads back, to bring their images up to date.
type Checkpoint struct {
	buffers []*Buffer
	parts   map[*Buffer]*span.Set
}

func (c *Checkpoint) partsOf(b *Buffer) *span.Set {
	if c.parts[b] == nil {
		if c.parts == nil {
			c.parts = map[*Buffer]*span.Set{}
		}
		c.buffers = append(c.buffers, b)
		c.parts[b] = new(span.Set)
	}
	return c.parts[b]
}

func (c *Checkpoint) addDirty(j *Journal) {
	for _, b := range j.written {
		if !b.released {
			c.partsOf(b).AddSet(&b.dirty)
		}
	}
}

// Saves returns the reads to send to the device. Call it only once, since it takes the images' spare memory.
func (c *Checkpoint) Saves() (saves []protocol.Save) {
	for _, b := range c.buffers {
		for _, part := range c.parts[b].Spans() {
			saves = append(saves, protocol.Save{Buffer: b.ID, Offset: part.Start, Size: part.Len(), Into: b.image.takeSpare(part.Len())})
		}
	}
	return saves
}

// store puts what a device has read back in the images.
func (l *Ledger) store(c *Checkpoint, device int, saved [][]byte) {
	for _, b := range c.buffers {
		for _, part := range c.parts[b].Spans() {
			l.writeImage(b, part.Start, saved[0], false, device)
			saved = saved[1:]
		}
	}
	l.Checkpoints++
}

// BeginCheckpoint returns the checkpoint that ends a journal at its home.
func (l *Ledger) BeginCheckpoint(j *Journal) *Checkpoint {
	j.busyOn = j.home
	c := new(Checkpoint)
	c.addDirty(j)
	return c
}

// EndCheckpoint ends a journal with what its home has read back.
func (l *Ledger) EndCheckpoint(j *Journal, c *Checkpoint, saved [][]byte) {
	l.store(c, j.home, saved)
	l.drop(j)
}

// CheckpointFailed leaves a journal as it was.
func (l *Ledger) CheckpointFailed(j *Journal) {
	l.setIdle(j)
	l.dropIfUnneeded(j)
}

// CheckpointAfter returns the checkpoint to take straight after some work, so that the work can commit
// without a journal entry. isWrite means that the work is a write from the host, whose bytes need not be read back.
func CheckpointAfter(w *Work, isWrite bool) *Checkpoint {
	c := new(Checkpoint)
	for _, j := range w.Related() {
		if !j.scratch {
			c.addDirty(j)
		}
	}
	for _, u := range w.Uses {
		switch {
		case !u.Writes || u.Buffer.scratch:
		case isWrite:
			c.partsOf(u.Buffer).Remove(u.Span)
		default:
			c.partsOf(u.Buffer).Add(u.Span)
		}
	}
	return c
}

// CommitWithCheckpoint commits work by storing its checkpoint in the images, which ends the related
// journals. If the work is a write, written has its bytes, and the ledger keeps them. Otherwise written is nil.
func (l *Ledger) CommitWithCheckpoint(w *Work, device int, c *Checkpoint, saved [][]byte, written []byte) {
	for _, j := range w.Related() {
		if !j.scratch {
			l.drop(j)
		}
	}
	l.store(c, device, saved)
	if written != nil {
		l.writeImage(w.Buffers[0], w.Uses[0].Span.Start, written, true, device)
	}
	l.finishCommit(w, device)
}
