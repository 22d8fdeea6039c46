package requests

import (
	"sync"
	"sync/atomic"
)

// Lease lets the actors read a caller's slices until the caller returns and revokes it.
// It also settles the race between a dispatch succeeding and its caller cancelling it.
// The zero value is a valid lease.
type Lease struct {
	mu      sync.RWMutex
	revoked bool
	decided atomic.Bool
	// abandoned means that the dispatch was answered while a device was still running it.
	abandoned atomic.Bool
}

// Abandon tells a device that the dispatch is no longer wanted.
func (l *Lease) Abandon() { l.abandoned.Store(true) }

// Abandoned reports whether [Lease.Abandon] was called.
func (l *Lease) Abandoned() bool { return l.abandoned.Load() }

// Decide returns true only the first time that it is called. If the supervisor calls it first, the
// dispatch takes effect, and the caller must wait for the answer. If the cancelling caller is first,
// the dispatch is undone.
func (l *Lease) Decide() bool { return l.decided.CompareAndSwap(false, true) }

// Borrow reports whether the caller's memory may be read. If so, call [Lease.Return] when done.
func (l *Lease) Borrow() bool {
	l.mu.RLock()
	if l.revoked || l.Abandoned() {
		l.mu.RUnlock()
		return false
	}
	return true
}

// Return ends a [Lease.Borrow].
func (l *Lease) Return() { l.mu.RUnlock() }

// Fill copies a piece of a result into the memory. It reports false if the lease has ended.
func (l *Lease) Fill(memory, piece []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.revoked || l.Abandoned() {
		return false
	}
	copy(memory, piece)
	return true
}

// Revoke waits until every borrower has returned, and makes all later borrows fail.
func (l *Lease) Revoke() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.revoked = true
}
