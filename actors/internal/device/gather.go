package device

import (
	"runtime"
	"time"
)

const (
	// roundTrip is about what a task saves by joining a batch.
	roundTrip = 10 * time.Microsecond
	// restFactor keeps the yields that do not pay to a twentieth of the lane's time.
	restFactor = 20
)

// gatherer lets the callers that a batch answered send their next tasks before the
// next batch is made. Go runs the goroutine that was woken last first, so the lane and
// one caller would otherwise hand a core back and forth, with batches of one, while the
// other callers wait for it.
type gatherer struct {
	// restEnds is when to try again. In a service whose cores are busy, a yield puts
	// the lane behind all the other work.
	restEnds time.Time
}

func (a *Actor) gather(callers int) {
	a.gatherer.after(callers, time.Now, func() int {
		runtime.Gosched()
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.inbox.Len()
	})
}

// after follows a batch. yield counts the tasks that then wait.
func (g *gatherer) after(callers int, now func() time.Time, yield func() int) {
	if callers < 2 {
		return
	}
	start := now()
	if start.Before(g.restEnds) {
		return
	}
	waiting := yield()
	if took := now().Sub(start); took > time.Duration(waiting)*roundTrip {
		g.restEnds = start.Add(restFactor * took)
	}
}
