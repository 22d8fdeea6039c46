package host

import (
	"container/list"
	"context"
	"sync"

	"github.com/vyre-runtime/vyre/internal/requests"
)

// admission bounds the accepted work in requests and in bytes. Callers are admitted in
// the order in which they came, so small requests cannot starve a large one.
type admission struct {
	maxRequests int
	maxBytes    int64

	mu       sync.Mutex
	requests int
	bytes    int64
	waiting  list.List // of *waiter
	closed   bool
}

// waiter is a caller that is waiting for room in the queue.
type waiter struct {
	bytes int64
	// answer gets nil when the caller is admitted, or an error when the runtime closes.
	answer chan error
}

// enter admits a request. If the queue is full, it waits or fails, as wait says. After a success,
// call leave when the request has ended.
func (a *admission) enter(ctx context.Context, bytes int64, wait bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	place, err := a.enterOrQueue(bytes, wait)
	if place == nil {
		return err
	}
	answer := place.Value.(*waiter).answer
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting.Remove(place)
	wasAdmitted := len(answer) > 0 && <-answer == nil
	if wasAdmitted {
		a.release(bytes)
	}
	a.admitWaiting()
	return ctx.Err()
}

// enterOrQueue returns a place among the waiters, or nil if the request is admitted or refused at once.
func (a *admission) enterOrQueue(bytes int64, wait bool) (*list.Element, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.closed:
		return nil, requests.ErrClosed
	case a.waiting.Len() == 0 && a.take(bytes):
		return nil, nil
	case !wait:
		return nil, requests.ErrQueueFull
	}
	return a.waiting.PushBack(&waiter{bytes, make(chan error, 1)}), nil
}

// take counts a request if there is room for it. A request that is larger than the whole queue is
// admitted when the queue is empty.
func (a *admission) take(bytes int64) bool {
	isFull := a.requests >= a.maxRequests || bytes > a.maxBytes-a.bytes
	if isFull && a.requests > 0 {
		return false
	}
	a.requests++
	a.bytes += bytes
	return true
}

func (a *admission) release(bytes int64) {
	a.requests--
	a.bytes -= bytes
}

func (a *admission) leave(bytes int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.release(bytes)
	a.admitWaiting()
}

func (a *admission) admitWaiting() {
	for a.waiting.Len() > 0 && a.take(a.waiting.Front().Value.(*waiter).bytes) {
		a.answerFirst(nil)
	}
}

func (a *admission) answerFirst(err error) {
	first := a.waiting.Remove(a.waiting.Front()).(*waiter)
	first.answer <- err
}

func (a *admission) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	for a.waiting.Len() > 0 {
		a.answerFirst(requests.ErrClosed)
	}
}

func (a *admission) waiters() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.waiting.Len()
}
