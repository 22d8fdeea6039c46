// Package queue keeps accepted work in order, and knows what each item has to wait for.
//
// An item waits for the item before it in its stream. It also waits for each older item that
// uses some of the same bytes of a buffer, unless both only read them.
package queue

import (
	"cmp"
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/core/set"
)

// Queue holds items from their acceptance until they are finished. An item is queued while
// no device has it. The zero value is empty.
//
// A queued item that is found to be blocked is parked until its blocker is finished. So an
// idle device does not look through the same blocked items at every message.
type Queue[T any] struct {
	queued, unparked list[T]
	// hostCandidates has the items with MayRunOnHost that should be checked again.
	hostCandidates set.Set[*Item[T]]
	// newestIn holds the newest unfinished item of each stream.
	newestIn map[uint64]*Item[T]
	accepted uint64
}

// Item is an entry in a [Queue]. The owner embeds it in a type of its own, and sets Value to point back to that.
type Item[T any] struct {
	Value T
	// MayRunOnHost marks an item that is not a launch, and so may need no device. [Queue.NextHostCandidate] returns such items.
	MayRunOnHost bool

	order  uint64
	uses   []use[T]
	stream uint64
	// before and after are the neighbours in its stream.
	before, after *Item[T]

	inQueued, inUnparked Link[T]
	// parkedOn is the blocker that this item waits for, and parked has the items that wait for this one.
	parkedOn *Item[T]
	parked   set.Set[*Item[T]]
}

// IsQueued reports whether the item is waiting for a device.
func (item *Item[T]) IsQueued() bool { return item.inQueued.item != nil }

// Compare is negative if the item was accepted before another, and positive if after.
func (item *Item[T]) Compare(other *Item[T]) int { return cmp.Compare(item.order, other.order) }

// NextInStream returns the item after this one in its stream, or nil.
func (item *Item[T]) NextInStream() *Item[T] { return item.after }

// FollowsInStream reports whether an earlier item of the same stream is unfinished.
func (item *Item[T]) FollowsInStream() bool { return item.before != nil }

// Reset clears an item for reuse, and keeps its memory.
func (item *Item[T]) Reset() {
	clear(item.uses)
	item.parked.Clear()
	*item = Item[T]{uses: item.uses[:0], parked: item.parked}
}

// Accept queues a new item, whose uses must have been declared. stream is 0 for an item that is in no stream.
func (q *Queue[T]) Accept(item *Item[T], stream uint64) {
	q.accepted++
	item.order = q.accepted
	item.stream = stream
	for _, u := range item.uses {
		u.buffer.add(u)
	}
	if stream != 0 {
		q.joinStream(item)
	}
	q.Requeue(item)
}

// Requeue puts an item that was taken back in the queue, in its original place.
func (q *Queue[T]) Requeue(item *Item[T]) {
	q.queued.insert(&item.inQueued, item)
	q.unpark(item)
}

// Take removes an item from the queue, for a device to run. Later items still wait for it until it is finished.
func (q *Queue[T]) Take(item *Item[T]) {
	q.queued.remove(&item.inQueued)
	q.unparked.remove(&item.inUnparked)
	if item.MayRunOnHost {
		q.hostCandidates.Remove(item)
	}
	if item.parkedOn != nil {
		item.parkedOn.parked.Remove(item)
		item.parkedOn = nil
	}
}

// Finish removes an item for good, so that nothing waits for it.
func (q *Queue[T]) Finish(item *Item[T]) {
	q.Take(item)
	for _, u := range item.uses {
		u.buffer.remove(u)
	}
	if item.stream != 0 {
		q.leaveStream(item)
	}
	// Unparking the newest first puts each item near the front of the list, where inserting is fast.
	parked := item.parked.Members()
	slices.SortFunc(parked, func(a, b *Item[T]) int { return b.Compare(a) })
	for _, other := range parked {
		q.unpark(other)
	}
	item.parked.Clear()
}

func (q *Queue[T]) joinStream(item *Item[T]) {
	if q.newestIn == nil {
		q.newestIn = map[uint64]*Item[T]{}
	}
	item.before = q.newestIn[item.stream]
	if item.before != nil {
		item.before.after = item
	}
	q.newestIn[item.stream] = item
}

func (q *Queue[T]) leaveStream(item *Item[T]) {
	if item.before != nil {
		item.before.after = item.after
	}
	switch {
	case item.after != nil:
		item.after.before = item.before
	case item.before != nil:
		q.newestIn[item.stream] = item.before
	default:
		delete(q.newestIn, item.stream)
	}
	item.before, item.after = nil, nil
}

// Streams counts the streams that have an unfinished item.
func (q *Queue[T]) Streams() int { return len(q.newestIn) }

// Oldest returns the first link in the list of all queued items, or nil if there are none.
func (q *Queue[T]) Oldest() *Link[T] { return q.queued.first }

// OldestUnparked returns the first link in the list of queued items that are not known to be blocked.
func (q *Queue[T]) OldestUnparked() *Link[T] { return q.unparked.first }

// ParkIfBlocked reports whether a queued item has to wait for another, and parks it if so.
func (q *Queue[T]) ParkIfBlocked(item *Item[T]) bool {
	if item.parkedOn != nil {
		return true
	}
	for blocker := range item.Blockers {
		q.unparked.remove(&item.inUnparked)
		item.parkedOn = blocker
		blocker.parked.Add(item)
		return true
	}
	return false
}

func (q *Queue[T]) unpark(item *Item[T]) {
	item.parkedOn = nil
	q.unparked.insert(&item.inUnparked, item)
	if item.MayRunOnHost {
		q.hostCandidates.Add(item)
	}
}

// AddHostCandidates makes [Queue.NextHostCandidate] return the queued reads and writes of a buffer again.
func (q *Queue[T]) AddHostCandidates(b *Buffer[T]) {
	if b.hostUsers == 0 {
		return
	}
	for _, u := range b.users {
		if u.item.MayRunOnHost && u.item.IsQueued() {
			q.hostCandidates.Add(u.item)
		}
	}
}

// HasHostCandidates reports whether [Queue.NextHostCandidate] may have an item.
func (q *Queue[T]) HasHostCandidates() bool { return q.hostCandidates.Len() > 0 }

// NextHostCandidate returns an unblocked item that has MayRunOnHost, or nil. It returns an item once each
// time that the item is queued or unblocked, and once after each [Queue.AddHostCandidates] for its buffer.
func (q *Queue[T]) NextHostCandidate() *Item[T] {
	for q.hostCandidates.Len() > 0 {
		item := q.hostCandidates.Members()[0]
		q.hostCandidates.Remove(item)
		if !q.ParkIfBlocked(item) {
			return item
		}
	}
	return nil
}
