package core

import (
	"fmt"
	"slices"
	"testing"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// repeat sends a dispatch that differs from another in its ID and in more arguments, if any.
func (w *world) repeat(original requests.ID, more ...requests.Arg) requests.ID {
	m := w.sent[original]
	request := w.note(&requests.Dispatch{ID: w.nextID(), Pipeline: m.Pipeline, Shape: m.Shape, Args: slices.Concat(m.Args, more)})
	w.core.Handle(request)
	return request.ID
}

func TestOnlyTheDispatchThatKeepsKillingIsQuarantined(t *testing.T) {
	for _, fault := range []protocol.Fault{lost, wild} {
		w, p := started(t, testPolicy, 1)
		b := w.newBuffer(false)
		w.progress = 1 // The upload succeeds, and the kernel fails.
		bad := w.dispatch(p, reads(b), requests.Arg{IsSlice: true, Size: 1, Data: []byte{1}})
		for range testPolicy.QuarantineAfter {
			if w.core.Stats().Pending == 0 {
				w.repeat(bad)
			}
			w.untilRun()
			w.hear(w.take(0, fault))
		}
		want := func(want error, id requests.ID) {
			t.Helper()
			w.drain()
			w.wantAnswer(id, want)
		}
		want(requests.ErrQuarantined, w.repeat(bad))
		if restarts := w.core.devices[0].Restarts(); restarts > 0 {
			t.Errorf("it spent %d restarts", restarts)
		}
		want(nil, w.dispatch(p, reads(b)))
		w.sent[bad].Args[2].Data[0]++
		want(nil, w.repeat(bad))
		w.sent[bad].Args[2].Data[0]--
		want(requests.ErrQuarantined, w.repeat(bad))

		if fault == lost {
			w.finish(p, writes(b))
		} else {
			for _, timer := range w.timers {
				w.core.Handle(timer)
			}
		}
		want(nil, w.repeat(bad))
	}
}

func TestLossesBetweenSuccessesQuarantineNothing(t *testing.T) {
	w, p := started(t, testPolicy, 1)
	first := w.dispatch(p)
	w.drain()
	for range 3 * testPolicy.QuarantineAfter {
		id := w.repeat(first)
		w.step(lost, "run ", id)
		w.drain()
		w.wantAnswer(id, nil)
	}
}

func TestASuspectRunsAloneAndBehindOtherWorkButRuns(t *testing.T) {
	w, good := started(t, testPolicy, 1)
	suspect := w.compile()
	w.drain()
	killer := w.dispatch(suspect)
	waiting := w.dispatch(suspect)
	w.step(wild, "run ", killer)
	for range 10 * jobsBetweenSuspects {
		w.dispatch(good)
	}
	others := 0
	for w.untilRun(); w.tasks[0].run.Dispatch != waiting; w.untilRun() {
		w.hear(w.take(0, success))
		others++
	}
	if inFlight := len(w.flight(w.generations[0])); others != jobsBetweenSuspects || inFlight != 1 {
		t.Errorf("it ran after %d others, with %d in flight", others, inFlight)
	}
	w.drain()
	w.wantAnswer(waiting, nil)
}

func TestOneLossCostsALoadOneAttempt(t *testing.T) {
	w, running := started(t, testPolicy, 1)
	dispatch := w.dispatch(running)
	compiling := w.compile()
	load := fmt.Sprint("load ", compiling)
	for len(w.tasks) > 1 { // The dispatch stays unanswered, and the dead worker fails every load.
		fault := success
		if w.tasks[1].name == load {
			fault = lost
		}
		w.hear(w.take(1, fault))
	}
	w.step(lost, "run ", dispatch)
	w.drain()
	w.wantAnswer(compiling, nil)
	w.wantAnswer(dispatch, nil)
}
