// Package ledger knows what each buffer holds, where that is, and how to get it back.
//
// The package uses these terms:
//
//	image     the host's copy of a buffer, as of its last checkpoint
//	journal   the work that has written to some buffers since their checkpoint, as a list of entries
//	dirty     bytes that a journal has written, so that the image is out of date there
//	home      the device on which a journal's work ran, and which holds its dirty bytes
//	unloaded  a journal with no home, as after a loss; a replay computes its dirty bytes again
//	stale     bytes of a device's copy that have to be uploaded from the image before they are used
//	inexact   dirty bytes that a replay might compute differently
//	durable   a buffer that is restored after a loss: any but a scratch buffer
//
// So a buffer's true content is its image, except for the dirty bytes, which are on the home device.
// A journal ends when the images are up to date again: after a checkpoint at its home, or after a replay.
//
// Buffers share a journal only if some work has used them together. So a trap, a read, or a move to
// another device does not slow down unrelated work.
//
// These rules ensure that replaying a journal's entries over the images gives the true content:
//
//   - Work on a device takes effect only in [Ledger.Commit] or [Ledger.CommitWithCheckpoint]. Anything
//     else that may have touched a device's copy is followed by [Ledger.Undo].
//   - A device's copy equals the image, except where it is marked stale, and where it is
//     dirty on the home device. Stale bytes are uploaded again before they are used.
//   - Work runs only on a device that is the home of all its related journals (see [Work.Related]).
//     A related journal with another home, or none, is ended first.
//   - A commit merges the related journals into one, so no image changes while a replay needs it.
//   - A checkpoint reads all of a journal's dirty bytes with no other work in between, and
//     changes the images only once every read has succeeded.
//   - No caller sees a value that a replay might compute differently, and no entry reads a
//     scratch buffer. Such work commits with a checkpoint instead of an entry.
//
// A scratch buffer with dirty bytes has a journal of its own, with no entries. That journal cannot be
// replayed, so unloading it loses those bytes.
package ledger

import (
	"container/list"
	"time"

	"github.com/vyre-runtime/vyre/actors/internal/core/set"
	"github.com/vyre-runtime/vyre/internal/policy"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// Listener is told of the changes that the rest of the core has to act on. Its methods must not change the ledger.
type Listener interface {
	// CopyDropped means that a device should free its copy of a buffer.
	CopyDropped(device int, buffer requests.ID)
	// HostMayServe means that the host may now be able to read or write a buffer by itself.
	HostMayServe(buffer requests.ID)
	// Unpinned means that no journal needs a pipeline any more.
	Unpinned(pipeline requests.ID)
}

// Totals are the runtime's counters that the ledger keeps.
type Totals struct {
	JournalBytes, CheckpointBytes    int64
	Checkpoints, Replayed, Evictions int64
}

// Ledger has every buffer and journal of a tree. Devices are known by their index.
type Ledger struct {
	Totals
	limits   policy.Limits
	listener Listener

	devices  []*deviceMemory
	journals set.Set[*Journal]
	// dueReplays are the unloaded journals that any device should replay.
	dueReplays set.Set[*Journal]
	// pins counts the journals that need each pipeline.
	pins map[requests.ID]int
	// lastSerial is the last number given to a Work or to a substitute buffer.
	lastSerial uint64
}

// deviceMemory is what one device holds.
type deviceMemory struct {
	// copies has a *deviceCopy for each buffer, least recently used first.
	copies    list.List
	usedBytes int64
	// journals have this device as their home. due has those of them that are waiting for a checkpoint.
	journals, due set.Set[*Journal]
	// replayTime is how long it would take to replay all of this device's journals.
	replayTime time.Duration
}

// New returns an empty ledger.
func New(limits policy.Limits, listener Listener) *Ledger {
	return &Ledger{limits: limits, listener: listener, pins: map[requests.ID]int{}}
}

func (l *Ledger) memoryOf(device int) *deviceMemory {
	for len(l.devices) <= device {
		l.devices = append(l.devices, new(deviceMemory))
	}
	return l.devices[device]
}

// Usage returns how many buffers a device holds, and their size.
func (l *Ledger) Usage(device int) (buffers int, bytes int64) {
	memory := l.memoryOf(device)
	return memory.copies.Len(), memory.usedBytes
}

// Journals lists every journal. The list is valid until the ledger changes.
func (l *Ledger) Journals() []*Journal { return l.journals.Members() }

// JournalsOn lists the journals that are at home on a device. The list is valid until the ledger changes.
func (l *Ledger) JournalsOn(device int) []*Journal { return l.memoryOf(device).journals.Members() }

// IsPinned reports whether a replay could need a pipeline.
func (l *Ledger) IsPinned(pipeline requests.ID) bool { return l.pins[pipeline] > 0 }
