// Package codecache is a small LRU cache for values that are costly to compile and must be released, such
// as pipelines. Entries are reference-counted, and concurrent requests for a key share one compile.
package codecache

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// Capacity is the default number of entries in a cache. An evicted entry stays valid until its users are
// done with it.
const Capacity = 32

// Releaser is a value that holds something on a device.
type Releaser interface{ Release() }

// Cache maps keys to compiled values. It is safe for concurrent use, and the zero value is empty.
type Cache[K comparable, V Releaser] struct {
	// Limit replaces Capacity, unless it is zero. Set it before the first use.
	Limit int

	mu sync.Mutex
	// entries has the least recently used first.
	entries []*Entry[K, V]
	closed  bool
}

// Entry is a value that stays valid until [Entry.Done].
type Entry[K comparable, V Releaser] struct {
	Value V

	key K
	// refs counts the entry's users, plus one while the entry is in the cache.
	refs atomic.Int64
	// compiled is closed once Value or err is set.
	compiled chan struct{}
	err      error
}

// Get returns the entry for a key, and compiles it on this goroutine if it is missing. Concurrent calls for
// one key share a compile. An error that is due to bad input is cached, and other errors are not. The
// caller must call [Entry.Done].
func (c *Cache[K, V]) Get(ctx context.Context, key K, compile func() (V, error)) (*Entry[K, V], error) {
	return c.get(ctx, key, func(e *Entry[K, V]) { c.fill(e, compile) })
}

// GetDetached is like Get, but the compile runs in the background and continues if ctx ends. Otherwise
// callers whose deadlines are shorter than the compile would never succeed.
func (c *Cache[K, V]) GetDetached(ctx context.Context, in *Background, key K, compile func(context.Context) (V, error)) (*Entry[K, V], error) {
	return c.get(ctx, key, func(e *Entry[K, V]) {
		e.refs.Add(1)
		in.run(func() {
			defer e.Done()
			defer func() { _ = recover() }() // fill has set the entry's error to errPanicked.
			c.fill(e, func() (V, error) { return compile(context.WithoutCancel(ctx)) })
		})
	})
}

func (c *Cache[K, V]) get(ctx context.Context, key K, startCompile func(*Entry[K, V])) (*Entry[K, V], error) {
	for ctx.Err() == nil {
		e, isNew, evicted := c.acquire(key)
		if evicted != nil {
			evicted.Done()
		}
		if e == nil {
			return nil, requests.ErrReleased
		}
		if isNew {
			startCompile(e)
		}
		select {
		case <-e.compiled:
		case <-ctx.Done():
			e.Done()
			return nil, ctx.Err()
		}
		if e.err == nil {
			return e, nil
		}
		e.Done()
		// If another caller's compile failed for a temporary reason, such as its context ending, try again.
		if isNew || isPermanent(e.err) {
			return nil, e.err
		}
	}
	return nil, ctx.Err()
}

var errPanicked = diag.Failure("the function that compiles a cached kernel panicked", "correct that function")

// fill compiles an entry. It wakes the entry's waiters even if the compile panics.
func (c *Cache[K, V]) fill(e *Entry[K, V], compile func() (V, error)) {
	defer func() {
		if e.err != nil && !isPermanent(e.err) {
			c.forget(func(other *Entry[K, V]) bool { return other == e })
		}
		close(e.compiled)
	}()
	e.err = errPanicked
	e.Value, e.err = compile()
}

// isPermanent reports whether the same compile would fail again. A lack of memory is not permanent.
func isPermanent(err error) bool {
	return errors.As(err, new(*diag.Error)) && !errors.Is(err, requests.ErrCheckpointLimit)
}

// acquire finds or adds the entry for a key, and takes a reference to it. If that evicts another entry, the
// caller must call Done on evicted. e is nil if the cache is closed.
func (c *Cache[K, V]) acquire(key K) (e *Entry[K, V], isNew bool, evicted *Entry[K, V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, false, nil
	}
	if at := slices.IndexFunc(c.entries, func(e *Entry[K, V]) bool { return e.key == key }); at >= 0 {
		e = c.entries[at]
		c.entries = slices.Delete(c.entries, at, at+1)
	} else {
		e = &Entry[K, V]{key: key, compiled: make(chan struct{})}
		isNew = true
		e.refs.Add(1)
	}
	if len(c.entries) == cmp.Or(c.Limit, Capacity) {
		evicted = c.entries[0]
		c.entries = slices.Delete(c.entries, 0, 1)
	}
	c.entries = append(c.entries, e)
	e.refs.Add(1)
	return e, isNew, evicted
}

// Done ends a caller's use of the entry.
func (e *Entry[K, V]) Done() {
	if e.refs.Add(-1) == 0 && e.err == nil {
		e.Value.Release()
	}
}

// Forget drops the entries whose keys match.
func (c *Cache[K, V]) Forget(match func(K) bool) {
	c.forget(func(e *Entry[K, V]) bool { return match(e.key) })
}

// forget drops the matching entries. It releases their values without holding the lock, since a value's
// Release may use the cache.
func (c *Cache[K, V]) forget(which func(*Entry[K, V]) bool) {
	var dropped []*Entry[K, V]
	c.mu.Lock()
	c.entries = slices.DeleteFunc(c.entries, func(e *Entry[K, V]) bool {
		matches := which(e)
		if matches {
			dropped = append(dropped, e)
		}
		return matches
	})
	c.mu.Unlock()
	for _, e := range dropped {
		e.Done()
	}
}

// Release drops every entry. Get then fails with [requests.ErrReleased].
func (c *Cache[K, V]) Release() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.Forget(func(K) bool { return true })
}
