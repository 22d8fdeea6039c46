package ledger

import (
	"iter"
	"slices"
)

// Eviction says what may be evicted from a device.
type Eviction struct {
	// Keep has the buffers that must not be evicted.
	Keep []*Buffer
	// SpillScratch lets the content of scratch buffers move to the host, although no memory was set aside for it.
	SpillScratch bool
}

// evictable yields buffers least recently used first, and scratch content last of all.
func (l *Ledger) evictable(device int, e Eviction) iter.Seq[*Buffer] {
	return func(yield func(*Buffer) bool) {
		var spillable []*Buffer
		for next := l.memoryOf(device).copies.Front(); next != nil; {
			b := next.Value.(*deviceCopy).buffer
			next = next.Next()
			isHome := b.journal != nil && b.journal.home == device
			switch {
			case slices.Contains(e.Keep, b), isHome && b.journal.IsAbandoned():
			case isHome && b.scratch:
				if e.SpillScratch && b.dirty.Bytes() <= l.freeHostBytes() {
					spillable = append(spillable, b)
				}
			case !yield(b):
				return
			}
		}
		slices.Values(spillable)(yield)
	}
}

// CanEvict reports whether a device holds anything that may be evicted.
func (l *Ledger) CanEvict(device int, e Eviction) bool {
	for range l.evictable(device, e) {
		return true
	}
	return false
}

// Evict drops a device's copies until they take at most goal bytes, or nothing more can be evicted.
// If it comes to a copy with dirty bytes, it stops and returns the journal to checkpoint first.
func (l *Ledger) Evict(device int, e Eviction, goal int64) (first *Journal) {
	for b := range l.evictable(device, e) {
		if l.devices[device].usedBytes <= goal {
			break
		}
		if b.journal != nil && b.journal.home == device {
			return b.journal
		}
		l.dropCopy(b, device)
		l.Evictions++
	}
	return nil
}

// ScratchBytes is the size of the scratch buffers whose only content is on a device.
func (l *Ledger) ScratchBytes(device int) (bytes int64) {
	for _, j := range l.JournalsOn(device) {
		if j.scratch {
			bytes += j.written[0].Size
		}
	}
	return bytes
}
