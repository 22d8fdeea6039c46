package core

import (
	"errors"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vyre-runtime/vyre/actors/internal/core/health"
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/testenv"
	_ "github.com/vyre-runtime/vyre/internal/testenv/seeded"
)

// This file is the core's model test. It sends the core random requests, faults and crashes, and checks
// that the core keeps its promises in whatever order they come. The test has three layers:
//
//	world_test.go    A world is a fake Shell. It starts no actor: what the core asks of a device, of the
//	                 compiler or of a timer joins a list of pending tasks. A test decides which task ends
//	                 next, and with which fault. The package's scripted tests use a world too.
//	content_test.go  The world's memory simulates the devices' buffers. It also has the model, which is what
//	                 each buffer should hold if only the successful requests ran, each exactly once.
//	model_test.go    A history is one random test case. It draws the settings and then a long series of
//	                 actions, such as "dispatch", "end task" or "crash device", and applies them to a world.
//
// The checks come at three times:
//
//   - The world checks the core's calls to its Shell as they are made. For example, no request may be
//     answered twice, and a read must agree with the model.
//   - After each action, checkRestorable and checkQueue inspect the core's state.
//   - At the end, conclude lets every task succeed. It checks that no request was forgotten or retried too
//     often, and that nothing has leaked.
//
// To cover a new kind of request or event, add an entry to actions. Take its random choices from
// history.random, so that rapid can reproduce and shrink a failure, and send its message with history.submit
// or history.deliver. If it reads or writes buffers in a new way, teach both world.perform (the device) and
// world.apply (the model). A new fault goes in the list in newHistory. A rule that must always hold goes in
// the world, so that the scripted tests check it too.
//
// A rare bug can take thousands of histories to show:
//
//	go test ./actors/internal/core -run AnyHistory -rapid.checks 5000

var errCrash = errors.New("crash")

// history is one random test case. It drives a world with the actions that rapid draws.
type history struct {
	*world
	// random makes the small choices within one action. Each action draws its own seed, so when rapid
	// drops one action to shrink a failure, the others keep theirs.
	random                       *rand.Rand
	pipelines, buffers, requests []requests.ID
	// withdrawn holds the cancelled dispatches and the released pipelines. These may go unanswered.
	withdrawn map[requests.ID]bool
	// stream is the stream that dispatches currently join.
	stream *requests.Stream
	// faults is the list from which each task's outcome is picked. Most entries are success. In a history
	// with few failures, many tasks can be in flight at once.
	faults []protocol.Fault
	// viewPercent is the percentage of buffer arguments that are views.
	viewPercent int
}

func pick[T any](h *history, from []T) T { return from[h.random.IntN(len(from))] }

// recent picks one of the last five IDs, since those are less likely to have been released.
func (h *history) recent(from []requests.ID) requests.ID { return pick(h, from[max(0, len(from)-5):]) }

// action is one kind of step in a history. weight is its usual frequency, relative to the other actions.
type action struct {
	name   string
	weight int
	do     func(*history)
}

func (a action) GoString() string { return a.name }

var actions = []action{
	{"dispatch", 31, (*history).dispatchSome},
	{"burst", 2, (*history).burst},
	{"read", 12, func(h *history) { h.submit(h.copyRequest(requests.Read, h.somePart())) }},
	{"write", 6, func(h *history) { h.submit(h.copyRequest(requests.Write, h.somePart())) }},
	{"prefetch", 1, func(h *history) { h.submit(h.copyRequest(requests.Prefetch, words(h.somePart(), 0, 0))) }},
	{"repeat", 3, (*history).repeatOne},
	{"compile", 3, (*history).compileAnother},
	{"new buffer", 2, func(h *history) { h.buffers = append(h.buffers, h.newBuffer(h.random.IntN(5) == 0)) }},
	{"cancel", 6, (*history).cancel},
	{"release pipeline", 1, (*history).releasePipeline},
	{"release buffer", 1, func(h *history) { h.deliver(&requests.ReleaseBuffer{Buffer: pick(h, h.buffers)}) }},
	{"crash device", 1, func(h *history) { h.core.DeviceCrashed(pick(h, h.generations), errCrash) }},
	{"spoil device", 3, func(h *history) {
		h.deliver(&protocol.Spoiled{Generation: pick(h, h.generations), Err: lost.Err, Stuck: h.random.IntN(4) == 0})
	}},
	{"crash store", 1, (*history).crashStore},
	{"fire timers", 1, (*history).fireTimers},
	{"offer", 4, func(h *history) {
		h.offer(slices.DeleteFunc([]string{"a", "b", "c"}, func(string) bool { return h.random.IntN(2) == 0 })...)
	}},
}

// setUnlessGiven sets a flag for one test, unless the command line has set it.
func setUnlessGiven(t *testing.T, name string, value int) {
	isGiven := false
	flag.Visit(func(given *flag.Flag) { isGiven = isGiven || given.Name == name })
	if f := flag.Lookup(name); !isGiven {
		_ = f.Value.Set(strconv.Itoa(value))
		t.Cleanup(func() { _ = f.Value.Set(f.DefValue) })
	}
}

// Whatever the order of messages, faults and crashes:
//   - each request is answered once
//   - a failed dispatch is retried only as checkRuns allows
//   - every read agrees with the model, and with every earlier read
//   - every buffer can be restored, unless it is a scratch buffer or is known to be lost
//   - nothing is left once everything has been released
func TestAnyHistoryKeepsThePromises(t *testing.T) {
	steps := 2000 // on average
	checks := testenv.Count(25, 60)
	if testing.Short() {
		// rapid divides these under -short, which would leave too little to pass the last check below.
		steps *= 2
		checks *= 5
	}
	setUnlessGiven(t, "rapid.steps", steps)
	setUnlessGiven(t, "rapid.checks", checks)
	var followers, setBack, suspects int
	rapid.Check(t, func(t *rapid.T) {
		h := newHistory(t, rapid.Uint64().Draw(t, "setting"))
		kinds := rapid.SampledFrom(h.chooseActions())
		t.Repeat(map[string]func(*rapid.T){"act": func(t *rapid.T) {
			next := kinds.Draw(t, "action")
			h.random = rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "choices"), 0))
			next.do(h)
			h.checkRestorable()
			h.checkQueue()
		}})
		h.conclude()
		followers += h.followers
		setBack += h.setBack
		suspects += len(h.suspected)
	})
	t.Logf("%d followers, %d set back, %d suspects", followers, setBack, suspects)
	if !t.Failed() && min(followers, suspects, setBack) == 0 {
		t.Error("the histories missed part of what tasks in flight can do")
	}
}

// newHistory picks a policy, one to three devices and a mix of faults from the seed. It starts with two
// pipelines, one of them racy, and five buffers, one of them a scratch buffer.
func newHistory(t failer, seed uint64) *history {
	h := &history{random: rand.New(rand.NewPCG(seed, 1)), withdrawn: map[requests.ID]bool{}}
	settings := testPolicy
	settings.Limits.ReplayTime = pick(h, []time.Duration{400 * time.Microsecond, time.Hour})
	settings.Limits.JournalBytes = pick(h, []int64{4096, 1 << 30})
	settings.Health.MaxRestarts, settings.QuarantineAfter = pick(h, []int{1, 5}), pick(h, []int{2, 6})
	h.world = newWorld(t, settings, 1+h.random.IntN(3))
	for i := range h.profiles {
		h.profiles[i].MemoryBytes = pick(h, []int64{0, 5 * bufferBytes})
		h.profiles[i].IsCPU = pick(h, []bool{true, false})
	}
	h.faults = slices.Repeat([]protocol.Fault{success}, pick(h, []int{30, 200}))
	for _, fault := range []protocol.Fault{lost, stale, trapped, wild, outOfMemory, declined, alreadyLost, notResident} {
		h.faults = append(h.faults, slices.Repeat([]protocol.Fault{fault}, pick(h, []int{0, 1, 2}))...)
	}
	h.stepTime, h.viewPercent = 100*time.Microsecond, pick(h, []int{0, 50, 95})
	h.drain()
	h.pipelines = []requests.ID{h.compile(), h.compileRacy()}
	for i := range 5 {
		h.buffers = append(h.buffers, h.newBuffer(i == 0))
	}
	return h
}

// chooseActions returns the list from which this history's actions are drawn. It makes some kinds common
// and leaves others out. A bug that needs a few particular actions shows soonest in a history that has
// many of those and few others.
func (h *history) chooseActions() []action {
	chosen := slices.Repeat([]action{{name: "end task", do: (*history).endTask}}, 135*pick(h, []int{1, 2, 4}))
	for _, a := range actions {
		chosen = append(chosen, slices.Repeat([]action{a}, a.weight*pick(h, []int{0, 0, 1, 1, 4}))...)
	}
	// rapid favours the first few entries, so the list is shuffled. It shrinks towards the very first,
	// which stays "end task".
	h.random.Shuffle(len(chosen)-1, func(i, k int) { chosen[i+1], chosen[k+1] = chosen[k+1], chosen[i+1] })
	return chosen
}

// deliver gives the core a message. Now and then it calls Recover instead, as if handling the message
// had panicked.
func (h *history) deliver(message any) {
	if h.random.IntN(150) == 0 {
		h.core.Recover(message, errCrash)
	} else {
		h.hear(message)
	}
}

// submit delivers a request, and records it for the checks in conclude.
func (h *history) submit(request *requests.Dispatch) {
	h.requests = append(h.requests, request.ID)
	h.deliver(request)
}

// endTask ends a random pending task, with a random outcome. If no task is pending it dispatches instead,
// to keep the devices busy.
func (h *history) endTask() {
	if len(h.tasks) == 0 {
		h.dispatchSome()
		return
	}
	h.progress = h.random.IntN(4)
	i := h.random.IntN(len(h.tasks))
	for !h.mayEnd(i) {
		i--
	}
	h.deliver(h.take(i, pick(h, h.faults)))
}

// somePart returns a read-only argument: a recent buffer, or a view of one.
func (h *history) somePart() requests.Arg {
	arg := reads(h.recent(h.buffers))
	if h.random.IntN(100) < h.viewPercent {
		lo := h.random.IntN(bufferWords)
		arg = words(arg, lo, min(lo+pick(h, []int{0, 1, 1, 1, 2, 3}), bufferWords))
	}
	return arg
}

func (h *history) dispatchSome() {
	var args []requests.Arg
	for range h.random.IntN(4) {
		arg := h.somePart()
		arg.Written = h.random.IntN(2) == 0
		args = append(args, arg)
	}
	if h.random.IntN(5) == 0 {
		args = append(args, output)
	}
	if h.stream == nil || h.random.IntN(6) == 0 {
		h.stream = &requests.Stream{ID: h.nextID()}
	}
	pipeline := h.recent(h.pipelines)
	streams := h.random.IntN(3) == 0
	for range pick(h, []int{1, 1, 1, 4}) {
		request := h.dispatchRequest(pipeline, 1, args...)
		if streams {
			h.in(h.stream, request)
		}
		h.submit(request)
	}
}

// repeatOne sends a recent launch again with the same arguments, as a client that retries does.
func (h *history) repeatOne() {
	if len(h.requests) == 0 {
		return
	}
	if m := h.sent[h.recent(h.requests)]; m.Op == requests.Launch && !h.racy[m.Pipeline] {
		h.submit(h.note(&requests.Dispatch{ID: h.nextID(), Pipeline: m.Pipeline, Shape: m.Shape, Args: m.Args}))
	}
}

func (h *history) compileAnother() {
	request := h.compileRequest(h.random.IntN(3) == 0)
	h.workingBytes[request.ID] = pick(h, []int64{0, 2 * bufferBytes})
	h.pipelines = append(h.pipelines, request.ID)
	h.deliver(request)
}

// cancel has the caller give up on a request now. The Cancel message becomes a pending task, so it
// reaches the core at some later time.
func (h *history) cancel() {
	if len(h.requests) == 0 {
		return
	}
	if id := h.recent(h.requests); h.sent[id].Lease.Decide() {
		h.withdrawn[id] = true
		h.add(noGeneration, "cancel", func(protocol.Fault) any { return &requests.Cancel{Dispatch: id} })
	}
}

func (h *history) releasePipeline() {
	id := pick(h, h.pipelines)
	h.withdrawn[id] = true
	h.deliver(&requests.Release{Pipeline: id})
}

func (h *history) crashStore() {
	h.tasks = slices.DeleteFunc(h.tasks, func(t pending) bool { return t.name == "lower" })
	h.core.StoreCrashed(errCrash)
}

func (h *history) fireTimers() {
	timers := h.timers
	h.timers = nil
	for _, timer := range timers {
		h.deliver(timer)
	}
}

// burst puts two buffers in one journal, by writing both in one dispatch, and then dispatches on each
// separately. Those dispatches can be in flight together, so undoing one can force another to run again.
func (h *history) burst() {
	pipeline := h.recent(h.pipelines)
	a := h.recent(h.buffers)
	b := h.recent(h.buffers)
	h.submit(h.dispatchRequest(pipeline, 1, writes(a), writes(b)))
	for range 4 {
		h.submit(h.dispatchRequest(pipeline, 1, writes(a)))
		h.submit(h.dispatchRequest(pipeline, 1, writes(b)))
	}
}

// conclude ends a history. It lets every pending task succeed, and checks each request's answer and runs.
// Unless the core has shut down, it then reads each buffer that is not lost, releases everything, and
// checks for leaks.
func (h *history) conclude() {
	if h.random.IntN(4) == 0 {
		h.deliver(&requests.Shutdown{Abort: true})
	}
	h.drain()
	for _, id := range slices.Concat(h.pipelines, h.requests) {
		if _, answered := h.answers[id]; !answered && !h.withdrawn[id] {
			h.t.Fatalf("request %d is stranded", id)
		}
	}
	for _, id := range h.requests {
		if err, answered := h.answers[id]; answered && err == nil && h.withdrawn[id] {
			h.t.Fatalf("request %d took effect after its caller had left", id)
		}
		h.checkRuns(id)
	}
	if h.finished {
		return
	}
	if slices.ContainsFunc(h.core.devices, func(d *device) bool { return d.Membership != health.Permanent }) {
		h.offer("new") // The remaining devices may all have refused a pipeline.
		h.drain()
	}
	for _, id := range slices.Sorted(maps.Keys(h.core.buffers)) {
		if b := h.core.buffers[id]; b.Loss(b.Whole()) == nil {
			h.mustReadAtLast(id)
		}
		h.core.Handle(&requests.ReleaseBuffer{Buffer: id})
	}
	for _, id := range h.pipelines {
		h.core.Handle(&requests.Release{Pipeline: id})
	}
	h.drain()
	h.checkNothingIsLeft()
}

// mustReadAtLast reads a buffer twice. The first read may fail because of earlier faults. The second must
// succeed, since a failure to restore a buffer is never permanent.
func (h *history) mustReadAtLast(id requests.ID) {
	h.core.Handle(h.readRequest(id))
	h.drain()
	h.mustRead(id)
}

func (h *history) checkNothingIsLeft() {
	c, stats := h.core, h.core.Stats()
	journals := len(c.ledger.Journals()) + len(c.ledger.DueReplays())
	if stats.Pipelines+stats.Buffers+stats.Pending+h.liveHandles()+c.codes.Len()+journals+c.queue.Streams() != 0 || stats.JournalBytes+stats.CheckpointBytes != 0 {
		h.t.Fatalf("%d handles and %d journals are left, with %+v", h.liveHandles(), journals, stats)
	}
	for i, d := range c.devices {
		_, bytes := c.ledger.Usage(i)
		isEmpty := c.ledger.HasRoomFor(i, 0, c.policy.Limits.ReplayTime) && len(c.ledger.DueCheckpoints(i)) == 0 && d.inFlight.taskCost == taskCost{}
		if (h.alive[i] && len(h.held[h.generations[i]]) != 0) || bytes != 0 || !isEmpty {
			h.t.Fatalf("device %d still holds %v, and counts %d bytes", i, h.held[h.generations[i]], bytes)
		}
	}
}

// checkRuns checks the outcomes of a dispatch's runs. A dispatch that succeeded must have had a successful
// last run, and each class of fault may have been retried only so often. A loss gets one retry, and a second
// is allowed for a loss that had other suspects. A follower's fault may have been caused by the failure of a
// task ahead of it, so each run in followedAFailure excuses one more fault that is not a loss.
func (h *history) checkRuns(id requests.ID) {
	runs, count := h.runs[id], map[gpu.Class]int{}
	if err, answered := h.answers[id]; answered && err == nil && h.sent[id].Pipeline != 0 && (len(runs) == 0 || runs[len(runs)-1].Err != nil) {
		h.t.Fatalf("dispatch %d succeeded after the runs %v", id, runs)
	}
	for _, fault := range runs[:max(len(runs)-1, 0)] {
		if fault.Err != nil && !fault.Stale && fault != alreadyLost && fault != notResident {
			count[fault.Class]++
		}
	}
	excused := h.followedAFailure[id]
	if count[gpu.Lost] > 2 || count[gpu.OutOfMemory] > maxEvictionsPerJob+excused || count[gpu.KernelFault]+count[gpu.Other] > excused {
		h.t.Fatalf("dispatch %d had the runs %v", id, runs)
	}
}

// checkQueue scans the whole queue, which the core avoids doing, for a job that the core has overlooked.
// A job that is not blocked must be in the unparked list, and must be one that needs a device.
func (h *history) checkQueue() {
	unparked := map[*job]bool{}
	for link := h.core.queue.OldestUnparked(); link != nil; link = link.Next() {
		unparked[link.Value()] = true
	}
	for link := h.core.queue.Oldest(); link != nil; link = link.Next() {
		if j := link.Value(); !j.IsBlocked() && (!unparked[j] || j.needsNoDevice()) {
			h.t.Fatalf("request %d is overlooked", j.request.ID)
		}
	}
}
