package host

import (
	"runtime"
	"sync"
	"time"

	"github.com/vyre-runtime/vyre/internal/codecache"
)

// garbageInterval is how often the runtime frees the buffers and pipelines that have been garbage collected.
const garbageInterval = time.Second

// garbage lists the buffers and pipelines that callers dropped without calling Release.
//
// The garbage collector's goroutine only adds to the list, and the runtime releases them later. In a test
// that uses testing/synctest, the runtime's channels belong to the test's bubble. Go ends the process
// if a goroutine outside the bubble uses them, as the garbage collector's would if it sent the releases itself.
type garbage struct {
	mu    sync.Mutex
	found []codecache.Releaser
	timer *time.Timer
	// stopped means that the runtime is closed, and holds nothing any more.
	stopped bool
}

// ReleaseWhenCollected releases held once handle is unreachable. held must not refer to handle.
func ReleaseWhenCollected[T any](r *Runtime, handle *T, held codecache.Releaser) {
	runtime.AddCleanup(handle, r.garbage.add, held)
}

func (g *garbage) add(held codecache.Releaser) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.stopped {
		g.found = append(g.found, held)
	}
}

// release frees all that has been found so far.
func (g *garbage) release() {
	g.mu.Lock()
	found := g.found
	g.found = nil
	g.mu.Unlock()
	for _, held := range found {
		held.Release()
	}
}

// releaseRegularly calls release now, and then at every garbageInterval until stop is called.
func (g *garbage) releaseRegularly() {
	g.release()
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.stopped {
		g.timer = time.AfterFunc(garbageInterval, g.releaseRegularly)
	}
}

func (g *garbage) stop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopped = true
	g.found = nil
	g.timer.Stop()
}
