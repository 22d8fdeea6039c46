package queue

import (
	"cmp"
	"slices"

	"github.com/vyre-runtime/vyre/internal/span"
)

// Buffer lists the unfinished items that use one buffer. The zero value has none.
type Buffer[T any] struct {
	// Both lists have the oldest first. writers has those of the users that write.
	users, writers []use[T]
	// hostUsers counts the users that have MayRunOnHost.
	hostUsers int
}

// use is one item's use of some bytes of a buffer.
type use[T any] struct {
	item   *Item[T]
	buffer *Buffer[T]
	span   span.Span
	writes bool
}

// Use declares that an item reads or writes part of a buffer.
func (item *Item[T]) Use(b *Buffer[T], part span.Span, writes bool) {
	item.uses = append(item.uses, use[T]{item, b, part, writes})
}

// IsUsed reports whether an unfinished item uses the buffer.
func (b *Buffer[T]) IsUsed() bool { return len(b.users) > 0 }

// Users lists the unfinished items that use the buffer, oldest first.
func (b *Buffer[T]) Users() []*Item[T] {
	items := make([]*Item[T], len(b.users))
	for i, u := range b.users {
		items[i] = u.item
	}
	return slices.Compact(items)
}

func (b *Buffer[T]) add(u use[T]) {
	b.users = append(b.users, u)
	if u.item.MayRunOnHost {
		b.hostUsers++
	}
	if u.writes {
		b.writers = append(b.writers, u)
	}
}

func (b *Buffer[T]) remove(u use[T]) {
	b.users = without(b.users, u.item)
	if u.item.MayRunOnHost {
		b.hostUsers--
	}
	if u.writes {
		b.writers = without(b.writers, u.item)
	}
}

// firstOf returns the index of an item's first use, or of the first use that is newer.
func firstOf[T any](uses []use[T], item *Item[T]) int {
	if len(uses) == 0 || uses[0].item == item {
		return 0
	}
	i, _ := slices.BinarySearchFunc(uses, item.order, func(u use[T], order uint64) int { return cmp.Compare(u.item.order, order) })
	return i
}

// without removes one of an item's uses. Most items finish oldest first, and then no other use is moved.
func without[T any](uses []use[T], item *Item[T]) []use[T] {
	i := firstOf(uses, item)
	if i >= len(uses)/2 {
		return slices.Delete(uses, i, i+1)
	}
	copy(uses[1:], uses[:i])
	clear(uses[:1])
	return uses[1:]
}

// Blockers yields the older items that have to finish before this one can run. It may leave out an item
// that one of the yielded items is itself waiting for.
func (item *Item[T]) Blockers(yield func(*Item[T]) bool) {
	if item.before != nil && !yield(item.before) {
		return
	}
	for _, u := range item.uses {
		conflicts := u.buffer.writers
		if u.writes {
			conflicts = u.buffer.users
		}
		for _, older := range slices.Backward(conflicts[:firstOf(conflicts, item)]) {
			if !older.span.Overlaps(u.span) {
				continue
			}
			if !yield(older.item) {
				return
			}
			if older.writes && older.span.Covers(u.span) {
				break
			}
		}
	}
}

// IsBlocked reports whether an older item has to finish first.
func (item *Item[T]) IsBlocked() bool {
	for range item.Blockers {
		return true
	}
	return false
}
