package queue

// list is a linked list of items, in the order in which they were accepted. The links are stored in
// the items, so it allocates nothing.
type list[T any] struct{ first, last *Link[T] }

// Link is an item's place in a list.
type Link[T any] struct {
	previous, next *Link[T]
	// item is nil while the link is in no list.
	item *Item[T]
}

// Next returns the following link, or nil. Call it before the item is taken or parked.
func (l *Link[T]) Next() *Link[T] { return l.next }

// Value returns the value of the link's item.
func (l *Link[T]) Value() T { return l.item.Value }

// insert puts an item in its place. It is fast if the item is the newest, or one of the oldest.
func (s *list[T]) insert(l *Link[T], item *Item[T]) {
	var previous, next *Link[T]
	if s.last == nil || s.last.item.order < item.order {
		previous = s.last
	} else {
		for next = s.first; next.item.order < item.order; next = next.next {
			previous = next
		}
	}
	l.item = item
	s.join(previous, l)
	s.join(l, next)
}

func (s *list[T]) remove(l *Link[T]) {
	if l.item != nil {
		s.join(l.previous, l.next)
		*l = Link[T]{}
	}
}

// join makes b follow a, where nil stands for an end of the list.
func (s *list[T]) join(a, b *Link[T]) {
	if a == nil {
		s.first = b
	} else {
		a.next = b
	}
	if b == nil {
		s.last = a
	} else {
		b.previous = a
	}
}
