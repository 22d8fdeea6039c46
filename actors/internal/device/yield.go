package device

import (
	"runtime"
	"time"
)

const (
	// roundTrip is about the time that a task saves by joining a batch.
	roundTrip = 10 * time.Microsecond
	// After a yield that cost more than it saved, yielding pauses for pauseFactor times as long as that yield took.
	pauseFactor = 20
)

// yielder gives the callers that were answered by one batch time to send their next tasks, before the
// next batch is made. Go's scheduler prefers the goroutine that was woken last. Without a yield, the executor
// and one caller would pass a CPU back and forth in batches of one, while the other callers waited.
type yielder struct {
	// pausedUntil is when to try yielding again. Yields can be costly: in a service whose cores are busy,
	// one puts the executor behind all the other work.
	pausedUntil time.Time
}

func (a *Actor) yieldToCallers(callers int) {
	a.yielder.afterBatch(callers, time.Now, func() int {
		runtime.Gosched()
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.inbox.Len()
	})
}

// afterBatch yields, unless yielding is paused. yield returns how many tasks are waiting after it.
func (y *yielder) afterBatch(callers int, now func() time.Time, yield func() int) {
	if callers < 2 {
		return
	}
	start := now()
	if start.Before(y.pausedUntil) {
		return
	}
	waiting := yield()
	if took := now().Sub(start); took > time.Duration(waiting)*roundTrip {
		y.pausedUntil = start.Add(pauseFactor * took)
	}
}
