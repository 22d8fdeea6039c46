package core

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

func TestALossRecompilesTheAwaitedPipelineFirstAndRetries(t *testing.T) {
	w, first := started(t, testPolicy, 1)
	second, awaited := w.compile(), w.compile()
	w.drain()
	id := w.dispatch(awaited)
	w.step(lost, "run ", id)
	w.step(success, "close")
	w.step(success, "open")
	w.wantTasks(fmt.Sprint("load ", awaited))
	w.step(success, "load ", awaited)
	w.step(success, "run ", id)
	w.wantAnswer(id, nil)
	w.step(success, "load ", first)
	w.step(success, "load ", second)
	w.wantTasks()

	if got, want := w.core.Stats(), (requests.State{Stats: messages.Stats{Succeeded: 1, Retries: 1, Restarts: 1, Recompiled: 3, Lowered: 3, Pipelines: 3}, Ready: true, Open: true}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	want := []messages.EventKind{messages.DeviceLost, messages.DispatchRetried, messages.DeviceRestarted, messages.RecompiledPipeline}
	if !slices.Equal(w.events[:4], want) {
		t.Errorf("the events are %q", w.events)
	}
}

func TestEachClassOfFault(t *testing.T) {
	for _, c := range []struct {
		name     string
		noRetry  bool
		faults   []protocol.Fault
		restarts int64
	}{
		{"a second loss is returned", false, []protocol.Fault{lost, lost}, 2},
		{"retrying is off", true, []protocol.Fault{lost}, 1},
		{"stale needs no restart, and no retry", true, []protocol.Fault{stale, success}, 0},
		{"stale keeps the retry for a loss", false, []protocol.Fault{stale, lost, stale, success}, 1},
		{"stale is bounded", false, []protocol.Fault{stale, stale, stale, stale}, 0},
		{"a trap", false, []protocol.Fault{trapped}, 0},
		{"a fault that spoils", false, []protocol.Fault{wild}, 1},
		{"out of memory", false, []protocol.Fault{outOfMemory}, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			settings := testPolicy
			settings.RetryLoss = !c.noRetry
			w, pipeline := started(t, settings, 1)
			id := w.dispatch(pipeline)
			for _, fault := range c.faults {
				w.untilRun()
				w.step(fault, "run ", id)
			}
			w.wantAnswer(id, c.faults[len(c.faults)-1].Err)
			next := w.dispatch(pipeline)
			w.drain()
			w.wantAnswer(next, nil)
			if got := w.core.Stats(); got.Restarts != c.restarts || got.Lowered != 1 {
				t.Errorf("got %+v, want %d restarts and one lowering", got, c.restarts)
			}
		})
	}
}

func TestAQueuedDispatchKeepsItsRetryAndItsPlace(t *testing.T) {
	w, pipeline := started(t, testPolicy, 1)
	culprit := w.dispatch(pipeline)
	queued := w.dispatch(pipeline)
	for _, id := range []requests.ID{culprit, culprit, queued} {
		w.untilRun()
		w.step(lost, "run ", id)
	}
	w.drain()
	w.wantAnswer(culprit, lost.Err)
	w.wantAnswer(queued, nil)
}

func TestRestartsBackOffAndThenTheDeviceIsDownUntilItPassesAProbe(t *testing.T) {
	w, pipeline := started(t, testPolicy, 1)
	id := w.dispatch(pipeline)
	w.step(lost, "run ", id)
	w.step(success, "close")
	for range 4 {
		w.step(lost, "open")
		w.step(success, "close")
		w.step(success, "wait")
	}
	w.step(lost, "open")
	w.wantAnswer(id, requests.ErrNoDevice)
	w.wantAnswer(id, lost.Err)
	w.wantAnswer(w.dispatch(pipeline), requests.ErrNoDevice)
	w.wantAnswer(w.compile(), requests.ErrNoDevice)
	if w.core.Stats().Ready {
		t.Error("it is ready with no device")
	}
	for _, probe := range []protocol.Fault{lost, outOfMemory, success} {
		w.step(success, "close")
		w.step(success, "wait")
		w.step(probe, "probe")
	}
	w.finish(pipeline)
	if !w.core.Stats().Ready || !slices.Contains(w.events, messages.DeviceBack) {
		t.Errorf("it did not come back: %q", w.events)
	}
	for i, most := range []time.Duration{100, 200, 300, 300} {
		most *= time.Millisecond
		if w.delays[i] < most/2 || w.delays[i] > most {
			t.Errorf("wait %d was %v, want half to all of %v", i, w.delays[i], most)
		}
	}
}

func TestBadKernelsAndSpacedLossesNeverSpendTheBudget(t *testing.T) {
	settings := testPolicy
	settings.QuarantineAfter = 100
	w, pipeline := started(t, settings, 1)
	for _, faults := range slices.Concat(slices.Repeat([][]protocol.Fault{{wild}}, 20), slices.Repeat([][]protocol.Fault{{lost, success}}, 20)) {
		id := w.dispatch(pipeline)
		for _, fault := range faults {
			w.untilRun()
			w.step(fault, "run ", id)
		}
	}
	if len(w.delays) > 0 || w.core.Stats().Restarts != 40 {
		t.Errorf("waited %v over %d restarts", w.delays, w.core.Stats().Restarts)
	}
}

func TestAFaultingKernelIsNotRetriedWhenALoadSeesTheLossFirst(t *testing.T) {
	w, pipeline := started(t, testPolicy, 1)
	other := w.compile()
	w.step(success, "validate")
	w.step(success, "lower")
	id := w.dispatch(pipeline)
	w.step(lost, "load ", other)
	w.step(wild, "run ", id)
	w.drain()
	w.wantAnswer(id, wild.Err)
	w.wantAnswer(other, nil)
}

func TestAProgramThatKillsTheDeviceWhileLoadingFailsAlone(t *testing.T) {
	w, good := started(t, testPolicy, 1)
	bad := w.compile()
	for len(w.tasks) > 0 {
		fault := success
		if w.tasks[0].name == fmt.Sprint("load ", bad) {
			fault = lost
		}
		w.core.Handle(w.take(0, fault))
	}
	w.wantAnswer(bad, lost.Err)
	id := w.dispatch(good)
	w.drain()
	w.wantAnswer(id, nil)
	if got := w.core.Stats().Restarts; got != 2 {
		t.Errorf("%d restarts, want 2", got)
	}
}

func TestWorkGoesToAFreeDeviceThatCanRunIt(t *testing.T) {
	w := newWorld(t, testPolicy, 2)
	w.profiles[0].Limits.Grid[0] = 10
	w.drain()
	pipeline := w.compile()
	w.drain()
	large := w.dispatchRequest(pipeline, 11)
	larger := w.dispatchRequest(pipeline, 12)
	tooLarge := w.dispatchRequest(pipeline, 1<<21)
	for _, request := range []*requests.Dispatch{large, larger, tooLarge} {
		w.core.Handle(request)
	}
	small := w.dispatch(pipeline)
	w.wantAnswer(tooLarge.ID, requests.ErrShape)
	w.wantTasks(fmt.Sprint("run ", large.ID), fmt.Sprint("run ", small))
	if w.tasks[0].generation.Device != 1 || w.tasks[1].generation.Device != 0 {
		t.Errorf("the jobs went to %v and %v", w.tasks[0].generation, w.tasks[1].generation)
	}
}

func TestACancelledKernelHoldsItsDeviceUntilItStops(t *testing.T) {
	w, pipeline := started(t, testPolicy, 1)
	running := w.dispatch(pipeline)
	w.core.Handle(&requests.Cancel{Dispatch: running})
	queued := w.dispatch(pipeline)
	next := w.dispatch(pipeline)
	w.core.Handle(&requests.Cancel{Dispatch: queued})
	w.wantTasks(fmt.Sprint("run ", running))
	w.step(lost, "run ", running)
	w.untilRun()
	w.step(success, "run ", next)
	if w.aborts != 1 || len(w.answers) != 2 {
		t.Errorf("%d aborts, and the answers %v", w.aborts, w.answers)
	}
}

func TestReleaseAndShutdownWaitForAcceptedWork(t *testing.T) {
	w, pipeline := started(t, testPolicy, 1)
	running := w.dispatch(pipeline)
	queued := w.dispatch(pipeline)
	w.core.Handle(&requests.Release{Pipeline: pipeline})
	w.wantAnswer(w.dispatch(pipeline), requests.ErrReleased)
	w.core.Handle(&requests.Shutdown{})
	w.wantAnswer(w.compile(), requests.ErrClosed)
	w.step(success, "run ", running)
	if w.finished || w.liveHandles() != 1 {
		t.Fatal("the core did not wait for the queue")
	}
	w.step(success, "run ", queued)
	if !w.finished || w.liveHandles() != 0 {
		t.Fatal("the core did not finish, or kept the pipeline")
	}
}

func TestAStartNeedsOneDevice(t *testing.T) {
	for _, c := range []struct {
		opens []protocol.Fault
		want  error
	}{
		{[]protocol.Fault{lost}, nil},
		{[]protocol.Fault{outOfMemory, success}, nil},
		{[]protocol.Fault{success, lost}, nil},
		{[]protocol.Fault{outOfMemory, trapped}, outOfMemory.Err},
	} {
		w := newWorld(t, testPolicy, len(c.opens))
		for _, fault := range c.opens {
			w.step(fault, "open")
		}
		if len(c.opens) == 1 {
			w.drain()
		}
		if len(w.starts) != 1 || !errors.Is(w.starts[0], c.want) || w.finished != (c.want != nil) {
			t.Errorf("after %v the start gave %v", c.opens, w.starts)
		}
	}
}

func TestAnyNumberOfKillersLeaveAHealthyDeviceUp(t *testing.T) {
	for _, stage := range []string{"run", "load"} {
		w, _ := started(t, testPolicy, 1)
		for range 3 * testPolicy.Health.MaxRestarts {
			id := w.compile()
			if stage == "run" {
				w.drain()
				id = w.dispatch(id)
			}
			for len(w.tasks) > 0 {
				w.hear(w.take(0, map[bool]protocol.Fault{true: lost}[w.tasks[0].name == fmt.Sprint(stage, " ", id)]))
			}
			w.wantAnswer(id, lost.Err)
		}
		if len(w.delays) > 0 || slices.Contains(w.events, messages.DeviceDown) {
			t.Errorf("killing it at each %s made it wait %v", stage, w.delays)
		}
	}
}

func TestAKernelIsNotBlamedForADeviceThatFailsItsProbe(t *testing.T) {
	settings := testPolicy
	settings.QuarantineAfter = 1
	w, pipeline := started(t, settings, 1)
	id := w.dispatch(pipeline)
	w.step(lost, "run ", id)
	w.step(success, "close")
	w.step(lost, "probe")
	w.drain()
	w.wantAnswer(id, nil)
}

func TestADispatchBesideAFirstLoadKeepsItsRetryAndRerunsAlone(t *testing.T) {
	w, pipeline := started(t, testPolicy, 1)
	id, other := w.dispatch(pipeline), w.compile()
	for len(w.tasks) > 1 && w.tasks[1].name != fmt.Sprint("load ", other) {
		w.hear(w.take(1, success))
	}
	for range 2 {
		w.step(lost, "run ", id)
		w.untilRun()
		if w.core.codes.FirstLoads(0) > 0 {
			t.Fatalf("the tasks are %q", w.taskNames())
		}
	}
	w.drain()
	w.wantAnswer(id, nil)
	w.wantAnswer(other, nil)
}

func TestADeviceThatOnceRefusedALoadIsAskedAgainWhenItIsNeeded(t *testing.T) {
	settings := testPolicy
	settings.Health.MaxRestarts = 0
	for _, refusal := range []protocol.Fault{outOfMemory, declined} {
		for _, second := range []protocol.Fault{success, refusal} {
			w := newWorld(t, settings, 2)
			w.drain()
			pipeline := w.compile()
			for !strings.HasPrefix(w.tasks[0].name, "load") {
				w.hear(w.take(0, success))
			}
			w.step(success, "load ", pipeline)
			w.step(refusal, "load ", pipeline)
			w.wantAnswer(pipeline, nil)

			id := w.dispatch(pipeline)
			w.step(lost, "run ", id)
			w.wantTasks("close", fmt.Sprint("load ", pipeline))
			w.hear(w.take(1, second))
			w.drain()
			w.wantAnswer(id, second.Err)
		}
	}
}
