// Package lru is a map with a budget, which forgets what was used least recently.
package lru

import "container/list"

// Cache holds values whose costs never sum to more than its budget. It is not
// safe for concurrent use.
type Cache[K comparable, V any] struct {
	budget, used int64
	items        map[K]*list.Element
	order        list.List // the most recently used is at the front
}

type item[K comparable, V any] struct {
	key   K
	value V
	cost  int64
}

// New returns an empty cache.
func New[K comparable, V any](budget int64) *Cache[K, V] {
	return &Cache[K, V]{budget: budget, items: map[K]*list.Element{}}
}

// Len counts the values held.
func (c *Cache[K, V]) Len() int { return len(c.items) }

// Get returns the value for key and marks it as used.
func (c *Cache[K, V]) Get(key K) (value V, found bool) {
	element, found := c.items[key]
	if !found {
		return value, false
	}
	c.order.MoveToFront(element)
	return element.Value.(*item[K, V]).value, true
}

// Put replaces the value for key. One that costs more than the whole budget
// is not kept, and evicts nothing else.
func (c *Cache[K, V]) Put(key K, value V, cost int64) {
	if element, found := c.items[key]; found {
		c.remove(element)
	}
	if cost > c.budget {
		return
	}
	for c.used > c.budget-cost {
		c.remove(c.order.Back())
	}
	c.items[key] = c.order.PushFront(&item[K, V]{key, value, cost})
	c.used += cost
}

// Clear forgets everything.
func (c *Cache[K, V]) Clear() {
	clear(c.items)
	c.order.Init()
	c.used = 0
}

func (c *Cache[K, V]) remove(element *list.Element) {
	old := c.order.Remove(element).(*item[K, V])
	delete(c.items, old.key)
	c.used -= old.cost
}
