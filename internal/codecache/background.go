package codecache

import "sync"

// Background runs compiles on goroutines of their own. The zero value is ready.
type Background struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

// Close waits for the running compiles. After Close, a compile runs on its caller's goroutine.
func (b *Background) Close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.running.Wait()
}

func (b *Background) run(compile func()) {
	b.mu.Lock()
	closed := b.closed
	if !closed {
		b.running.Go(compile)
	}
	b.mu.Unlock()
	if closed {
		compile()
	}
}
