// Package trail records where the time of one request goes.
package trail

import (
	"sync"
	"time"

	"github.com/vyre-runtime/vyre/messages"
)

// maxPhases bounds a trail. Only a compile for dozens of devices comes near it.
const maxPhases = 256

// Interval is when a step of a compile ran.
type Interval struct{ Start, End time.Time }

// Trail collects the phases of one request from the actors that handle it, and fills the gaps between
// them with waits. It is safe for concurrent use. A request that nobody observes has a nil Trail, whose
// methods do nothing.
type Trail struct {
	mu     sync.Mutex
	phases []messages.Phase
	// firstPhases is the initial memory of phases, which saves an allocation.
	firstPhases [4]messages.Phase
	// reached is the end of the latest phase. open is a phase that has begun and not ended, or is zero.
	reached time.Time
	open    messages.Phase
	// pendingRetry has the failure after which the request is waiting for its next attempt.
	pendingRetry messages.Phase
	retries      int
	closed       bool
}

// New returns the trail of a request that was made at start.
func New(start time.Time) *Trail {
	t := &Trail{reached: start}
	t.phases = t.firstPhases[:0]
	return t
}

func (t *Trail) change(do func()) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed {
		do()
	}
}

// Begin notes that a device has started on the request. The phase is recorded only if the device never
// finishes it, that is, if [Trail.Interrupt] or [Trail.Close] comes before [Trail.Add] adds a device's phase.
func (t *Trail) Begin(p messages.Phase) { t.change(func() { t.open = p }) }

// Interrupt ends the phase that was begun, if there is one.
func (t *Trail) Interrupt(at time.Time, err error) { t.change(func() { t.interrupt(at, err) }) }

func (t *Trail) interrupt(at time.Time, err error) {
	if p := t.open; p.Kind != "" {
		p.End = at
		p.Err = err
		t.add(p)
	}
}

// Add records phases that have ended.
func (t *Trail) Add(phases ...messages.Phase) {
	t.change(func() {
		for _, p := range phases {
			t.add(p)
		}
	})
}

// Retry counts a retry. Any gap before the next attempt is then recorded as a retry phase, and not as a wait.
func (t *Trail) Retry(device string, cause error) {
	t.change(func() {
		t.pendingRetry = messages.Phase{Kind: messages.PhaseRetry, Device: device, Err: cause}
		t.retries++
	})
}

// Retries counts the calls of [Trail.Retry]. Call it only after [Trail.Close].
func (t *Trail) Retries() int { return t.retries }

func (t *Trail) add(p messages.Phase) {
	if len(t.phases) >= maxPhases {
		return
	}
	onDevice := p.Kind == messages.PhaseCopy || p.Kind == messages.PhaseLaunch
	if p.Start.Before(t.reached) && (onDevice || len(t.phases) == 0 || t.pendingRetry.Kind != "") {
		p.Start = t.reached
	}
	if p.End.Before(p.Start) {
		p.End = p.Start
	}
	t.fill(p.Start)
	t.phases = append(t.phases, p)
	if p.End.After(t.reached) {
		t.reached = p.End
	}
	if onDevice {
		t.open = messages.Phase{}
		t.pendingRetry = messages.Phase{}
	}
}

func (t *Trail) fill(until time.Time) {
	if until.After(t.reached) {
		gap := t.pendingRetry
		gap.Start = t.reached
		gap.End = until
		if gap.Kind == "" {
			gap.Kind = messages.PhaseWait
		}
		t.phases = append(t.phases, gap)
		t.reached = until
	}
}

// Close returns the phases of a request that has ended with err, and ignores
// whatever comes later.
func (t *Trail) Close(end time.Time, err error) (phases []messages.Phase) {
	t.change(func() {
		t.interrupt(end, err)
		last := len(t.phases) - 1
		switch {
		case err != nil || last < 0:
			t.fill(end)
		case t.phases[last].Kind == messages.PhaseCopy:
			t.phases[last].End = end // The caller has since copied the results to its slices.
		}
		phases = t.phases
		t.closed = true
	})
	return phases
}
