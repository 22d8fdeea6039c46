package core

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/engine/ir"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/policy"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/span"
	"github.com/vyre-runtime/vyre/messages"
)

var (
	success     = protocol.Fault{}
	lost        = protocol.Fault{Err: errors.New("lost"), Class: gpu.Lost, Spoiled: true}
	stale       = protocol.Fault{Err: errors.New("stale"), Class: gpu.Lost, Stale: true}
	trapped     = protocol.Fault{Err: errors.New("trap"), Class: gpu.KernelFault}
	wild        = protocol.Fault{Err: errors.New("wild"), Class: gpu.KernelFault, Spoiled: true}
	outOfMemory = protocol.Fault{Err: errors.New("oom"), Class: gpu.OutOfMemory}
	declined    = protocol.Fault{Err: errors.New("declined")}
	alreadyLost = protocol.Fault{Err: gpu.ErrAlreadyLost, Class: gpu.Lost, Spoiled: true}
	notResident = protocol.Fault{Err: gpu.ErrNotResident}

	testPolicy = policy.Policy{
		RetryLoss: true, TimeLimit: time.Minute, QuarantineAfter: 6, QuarantineTime: time.Minute,
		Health: policy.Health{MaxRestarts: 5, Backoff: 100 * time.Millisecond, MaxBackoff: 300 * time.Millisecond, ProbeInterval: time.Second},
		Limits: policy.Limits{JournalBytes: 1 << 30, CheckpointBytes: 1 << 30, ReplayTime: time.Hour},
	}
	testLimits = devices.Limits{ThreadsPerBlock: 1024, Block: [3]int{1024, 1024, 64}, Grid: [3]int{1 << 20, 100, 100}, SharedBytesPerBlock: 1000}
	// testProfile is a CPU device, which runs a pipeline as it is. See variant_test.go for GPUs.
	testProfile = devices.Profile{IsCPU: true, Generation: 90, Limits: testLimits}
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// pending is a task: something that the core has asked for, and that has not been answered.
type pending struct {
	// name is such as "open", "load 3" (a pipeline) or "run 7" (a dispatch).
	name       string
	generation protocol.Generation
	// answer does the task with a given outcome, and returns the message for the core.
	answer func(protocol.Fault) any
	// run is set if the task is a Run.
	run *protocol.Run
}

// world is a fake Shell around a real core. What the core asks for waits in tasks until the test ends it, so
// the test controls every order and outcome. The world also checks the rules that must hold in any test.
// model_test.go has the overview.
type world struct {
	t        failer
	core     *Core
	profiles []devices.Profile
	tasks    []pending
	memory
	stepTime time.Duration
	// progress is how many uploads, steps and saves a failing task finishes first. world.end also uses it,
	// to choose what happens to the other tasks in flight.
	progress int
	sent     map[requests.ID]*requests.Dispatch
	streams  map[*requests.Stream][]requests.ID
	// lastUse and lastWrite hold the newest successful request that used, and that wrote, each cell.
	lastUse, lastWrite map[cell]requests.ID
	// racy holds the pipelines whose result depends on the order of threads.
	racy map[requests.ID]bool
	// followedAFailure counts each dispatch's runs as a follower that ended after another task in flight
	// had been undone or aborted.
	followedAFailure map[requests.ID]int
	// hasFollowed is true for a dispatch whose latest run was sent as a follower. See follow.go.
	hasFollowed map[requests.ID]bool
	// timers holds the delayed messages that end quarantines. They are not tasks, so drain leaves them.
	timers []any
	// frees holds the buffers that each generation will free once it has no Run in flight.
	frees map[protocol.Generation][]requests.ID
	// stopped holds the Runs that have failed or been skipped since each generation last got one while idle.
	stopped map[protocol.Generation][]*protocol.Run
	// suspected holds the dispatches that shared the blame for a fault.
	suspected map[requests.ID]bool
	// followers counts the followers that were sent. setBack counts the times that a dispatch ran again
	// after a successful run.
	followers, setBack int

	// generations and alive are indexed by device. handles says where each loaded pipeline is.
	generations []protocol.Generation
	alive       []bool
	handles     map[gpu.Pipeline]protocol.Generation
	lastHandle  gpu.Pipeline
	lastID      requests.ID

	// These record what happened, for tests to check. runs has the outcomes of each dispatch's runs.
	answers  map[requests.ID]error
	runs     map[requests.ID][]protocol.Fault
	delays   []time.Duration
	events   []messages.EventKind
	starts   []error
	aborts   int
	finished bool
}

func newWorld(t failer, settings policy.Policy, deviceCount int) *world {
	w := &world{
		memory: newMemory(), hasFollowed: map[requests.ID]bool{}, racy: map[requests.ID]bool{}, followedAFailure: map[requests.ID]int{},
		sent: map[requests.ID]*requests.Dispatch{}, frees: map[protocol.Generation][]requests.ID{},
		stopped: map[protocol.Generation][]*protocol.Run{}, suspected: map[requests.ID]bool{},
		streams: map[*requests.Stream][]requests.ID{}, lastUse: map[cell]requests.ID{}, lastWrite: map[cell]requests.ID{},
		stepTime: time.Millisecond, t: t, generations: make([]protocol.Generation, deviceCount), alive: make([]bool, deviceCount),
		handles: map[gpu.Pipeline]protocol.Generation{}, answers: map[requests.ID]error{}, runs: map[requests.ID][]protocol.Fault{},
	}
	var names []string
	for i := range deviceCount {
		names = append(names, fmt.Sprint("dev:", i))
		w.profiles = append(w.profiles, testProfile)
	}
	w.core = New(w, settings, names)
	w.core.Start()
	return w
}

// started returns a world with its devices open and one pipeline compiled.
func started(t failer, settings policy.Policy, deviceCount int) (*world, requests.ID) {
	w := newWorld(t, settings, deviceCount)
	w.drain()
	pipeline := w.compile()
	w.drain()
	w.wantAnswer(pipeline, nil)
	return w, pipeline
}

func (w *world) nextID() requests.ID {
	w.lastID++
	return w.lastID
}

func (w *world) compileRequest(racy bool) *requests.Compile {
	kernel, _ := ir.NewBuilder("k").Build()
	program, err := engine.FromIR(kernel)
	if racy {
		program, err = engine.FromPTX("k.ptx", []byte(".version 6.3\n.target sm_75\n.address_size 64\n.visible .entry k() .reqntid 1 { ret; }"), "")
	}
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	id := w.nextID()
	w.racy[id] = racy
	return &requests.Compile{ID: id, Program: program}
}

func (w *world) compile() requests.ID {
	request := w.compileRequest(false)
	w.core.Handle(request)
	return request.ID
}

// compileRacy compiles a kernel whose result depends on the order of threads.
func (w *world) compileRacy() requests.ID {
	request := w.compileRequest(true)
	w.core.Handle(request)
	w.drain()
	return request.ID
}

// note records a request in w.sent, and returns it.
func (w *world) note(request *requests.Dispatch) *requests.Dispatch {
	w.sent[request.ID] = request
	return request
}

// dispatchRequest returns a launch whose first argument is its own ID. See saltOf.
func (w *world) dispatchRequest(pipeline requests.ID, blocks int, args ...requests.Arg) *requests.Dispatch {
	id := w.nextID()
	args = append([]requests.Arg{{Data: binary.LittleEndian.AppendUint64(nil, uint64(id))}}, args...)
	return w.note(&requests.Dispatch{ID: id, Pipeline: pipeline, Shape: requests.LaunchConfig{Size: [3]int{blocks, 1, 1}}, Args: args})
}

func (w *world) dispatch(pipeline requests.ID, args ...requests.Arg) requests.ID {
	request := w.dispatchRequest(pipeline, 1, args...)
	w.core.Handle(request)
	return request.ID
}

// in puts a request in a stream.
func (w *world) in(stream *requests.Stream, request *requests.Dispatch) *requests.Dispatch {
	request.Stream = stream
	w.streams[stream] = append(w.streams[stream], request.ID)
	return request
}

// take ends the ith pending task with an outcome, and returns its answer. The core has not yet seen it.
func (w *world) take(i int, fault protocol.Fault) any {
	next := w.tasks[i]
	w.tasks = slices.Delete(w.tasks, i, i+1)
	return next.answer(fault)
}

// hear gives the core a message. If the message answers a Run, hear records the outcome, unless it comes
// from a generation that has ended. Such a run has no effect.
func (w *world) hear(message any) {
	if m, ok := message.(*protocol.Ran); ok && w.alive[m.Generation.Device] && w.generations[m.Generation.Device] == m.Generation {
		w.noteRun(m)
		if w.core.devices[m.Generation.Device].inFlight.noFollowers && w.hasFollowed[m.Dispatch] {
			w.followedAFailure[m.Dispatch]++
		}
	}
	w.core.Handle(message)
}

// noteRun adds a run's outcome to w.runs. It leaves out a run that found the simulated device full, one that
// shares the blame with other suspects, and one that was skipped.
func (w *world) noteRun(m *protocol.Ran) {
	switch runs := w.runs[m.Dispatch]; {
	case m.Fault.Err == errDeviceFull: //nolint:errorlint // it is never wrapped here
	case len(m.Suspects) > 0:
		for _, id := range append(m.Suspects, m.Dispatch) {
			w.suspected[id] = true
		}
	case !m.Skipped:
		if m.Dispatch != 0 && len(runs) > 0 && runs[len(runs)-1].Err == nil {
			w.setBack++
		}
		w.runs[m.Dispatch] = append(runs, m.Fault)
	}
}

// step ends the oldest task with an outcome. It fails the test unless the task has the given name.
func (w *world) step(fault protocol.Fault, name ...any) {
	w.t.Helper()
	if want := fmt.Sprint(name...); len(w.tasks) == 0 || w.tasks[0].name != want {
		w.t.Fatalf("the tasks are %q, want %q first", w.taskNames(), want)
	}
	w.hear(w.take(0, fault))
	// Drop the Runs of generations that have ended, so that a test does not have to step through them.
	w.tasks = slices.DeleteFunc(w.tasks, func(t pending) bool {
		return t.run != nil && (!w.alive[t.generation.Device] || w.generations[t.generation.Device] != t.generation)
	})
}

func (w *world) taskNames() (names []string) {
	for _, task := range w.tasks {
		names = append(names, task.name)
	}
	return names
}

func (w *world) wantTasks(want ...string) {
	w.t.Helper()
	if !slices.Equal(w.taskNames(), want) {
		w.t.Fatalf("the tasks are %q, want %q", w.taskNames(), want)
	}
}

// drain lets the oldest task succeed, until no task is left.
func (w *world) drain() {
	for steps := 0; len(w.tasks) > 0; steps++ {
		if steps > 10_000 {
			w.t.Fatalf("the core never comes to rest")
		}
		w.hear(w.take(0, success))
	}
}

// untilRun lets the oldest task succeed, until the oldest is a Run or no task is left.
func (w *world) untilRun() {
	for len(w.tasks) > 0 && w.tasks[0].name[:3] != "run" {
		w.hear(w.take(0, success))
	}
}

func (w *world) wantAnswer(id requests.ID, want error) {
	w.t.Helper()
	if got, ok := w.answers[id]; !ok || !errors.Is(got, want) {
		w.t.Fatalf("request %d: answered %v, with %v; want %v", id, ok, got, want)
	}
}

func (w *world) add(generation protocol.Generation, name string, answer func(protocol.Fault) any) {
	w.tasks = append(w.tasks, pending{name: name, generation: generation, answer: answer})
}

func (w *world) StartDevice(generation protocol.Generation, probe bool) {
	if generation.Device == len(w.generations) { // a new device, from a provider
		w.generations = append(w.generations, generation)
		w.alive = append(w.alive, false)
		w.profiles = append(w.profiles, testProfile)
	}
	isClosing := slices.ContainsFunc(w.tasks, func(t pending) bool { return t.name == "close" && t.generation.Device == generation.Device })
	if w.alive[generation.Device] || isClosing || w.finished {
		w.t.Fatalf("%v was opened too early or too late", generation)
	}
	w.generations[generation.Device], w.alive[generation.Device] = generation, true
	w.held[generation] = map[requests.ID][]uint64{}
	w.add(generation, map[bool]string{false: "open", true: "probe"}[probe], func(f protocol.Fault) any {
		return &protocol.Opened{Generation: generation, Profile: w.profiles[generation.Device], Fault: f}
	})
}

func (w *world) StopDevice(device int) {
	if generation := w.generations[device]; w.alive[device] {
		w.alive[device] = false
		w.add(generation, "close", func(protocol.Fault) any { return &protocol.Closed{Generation: generation} })
	}
}

func (w *world) ToDevice(device int, message any) {
	generation := w.generations[device]
	if !w.alive[device] {
		w.t.Fatalf("%T went to the stopped device %d", message, device)
	}
	switch m := message.(type) {
	case *protocol.Load:
		w.unload(generation, m.Replaces)
		w.add(generation, fmt.Sprint("load ", m.Pipeline), func(f protocol.Fault) any {
			w.lastHandle++
			if f.Err == nil {
				w.handles[w.lastHandle] = generation
			}
			return &protocol.Loaded{Generation: generation, Pipeline: m.Pipeline, Handle: w.lastHandle, Fault: f}
		})
	case *protocol.Run:
		w.run(generation, m)
	case *protocol.Free:
		w.frees[generation] = append(w.frees[generation], m.Buffer)
		w.free(generation)
	case *protocol.Unload:
		w.unload(generation, m.Handle)
	case *protocol.Abort:
		w.aborts++
	}
}

// flight lists the Runs that a generation has in flight, oldest first.
func (w *world) flight(generation protocol.Generation) (runs []*protocol.Run) {
	for _, t := range w.tasks {
		if t.generation == generation && t.run != nil {
			runs = append(runs, t.run)
		}
	}
	return runs
}

func (w *world) isBusy(generation protocol.Generation) bool { return len(w.flight(generation)) > 0 }

// dependsOn returns a function that reports whether run has to wait for an earlier one. This is gpu.Batcher's
// rule: the two are in one stream, or they use overlapping memory and at least one writes it.
func dependsOn(run *protocol.Run) func(earlier *protocol.Run) bool {
	return func(earlier *protocol.Run) bool {
		for _, a := range run.Step.Args {
			for _, b := range earlier.Step.Args {
				if a.Buffer != 0 && a.Buffer == b.Buffer && (a.Written || b.Written) && span.Of(a.Offset, a.Size).Overlaps(span.Of(b.Offset, b.Size)) {
					return true
				}
			}
		}
		return run.Stream != 0 && run.Stream == earlier.Stream
	}
}

// mayEnd reports whether a device could finish the ith task before the earlier ones.
func (w *world) mayEnd(i int) bool {
	t := w.tasks[i]
	runs := w.flight(t.generation)
	return t.run == nil || !slices.ContainsFunc(runs[:slices.Index(runs, t.run)], dependsOn(t.run))
}

// run checks a Run that the core has sent to a device, and adds it to the pending tasks.
func (w *world) run(generation protocol.Generation, m *protocol.Run) {
	name := fmt.Sprint("run ", m.Dispatch)
	ahead := w.flight(generation)
	if m.Dispatch == 0 {
		name = "run maintenance"
	}
	isDead := func(s protocol.Step) bool { return s.Kernel != nil && w.handles[s.Launch.Pipeline] != generation }
	if _, answered := w.answers[m.Dispatch]; answered || m.Follows != (len(ahead) > 0) || isDead(m.Step) || slices.ContainsFunc(m.Replay, isDead) {
		w.t.Fatalf("%q came after its answer, out of turn or with a dead handle", name)
	}
	w.hasFollowed[m.Dispatch] = m.Follows
	if !m.Follows {
		delete(w.stopped, generation)
	} else {
		w.followers++
		mustRunAlone := func(r *protocol.Run) bool {
			return len(r.Uploads)+len(r.Replay)+len(r.Saves) > 0 || w.suspected[r.Dispatch]
		}
		if slices.ContainsFunc(append(ahead, m), mustRunAlone) {
			w.t.Fatalf("%q is in flight with a task that has to run alone", name)
		}
	}
	w.add(generation, name, func(f protocol.Fault) any {
		if w.generations[generation.Device] != generation || !w.alive[generation.Device] {
			return &protocol.Ran{Generation: generation, Dispatch: m.Dispatch, Fault: f}
		}
		defer w.free(generation)
		return w.end(generation, m, f)
	})
	w.tasks[len(w.tasks)-1].run = m
}

// end runs a task with an outcome, and returns its answer. If another task in flight with it has failed or
// been skipped, a task that depends on that one is skipped. For any other task w.progress then decides: 0
// skips it, 1 cuts it short, and more lets it run, as if it had overlapped the failure.
func (w *world) end(generation protocol.Generation, m *protocol.Run, f protocol.Fault) (ran *protocol.Ran) {
	switch stopped := w.stopped[generation]; {
	case len(stopped) > 0 && (w.progress == 0 || slices.ContainsFunc(stopped, dependsOn(m))):
		ran = &protocol.Ran{Generation: generation, Skipped: true}
	case len(stopped) > 0 && w.progress == 1:
		ran = w.execute(generation, m, trapped)
		ran.Fault, ran.Skipped = success, true
	default:
		ran = w.execute(generation, m, f)
	}
	ran.Dispatch = m.Dispatch
	if ran.Skipped || ran.Fault.Err != nil {
		w.stopped[generation] = append(w.stopped[generation], m)
	}
	if others := w.flight(generation); ran.Fault.Spoiled && ran.Fault != alreadyLost && w.progress > 1 {
		for _, other := range others[:min(len(others), w.progress)] {
			ran.Suspects = append(ran.Suspects, other.Dispatch)
		}
	}
	return ran
}

func (w *world) free(generation protocol.Generation) {
	if w.isBusy(generation) {
		return
	}
	for _, id := range w.frees[generation] {
		delete(w.held[generation], id)
	}
	delete(w.frees, generation)
}

func (w *world) unload(generation protocol.Generation, handle gpu.Pipeline) {
	if handle != 0 && w.handles[handle] != generation {
		w.t.Fatalf("handle %d is not of %v", handle, generation)
	}
	delete(w.handles, handle)
}

func (w *world) liveHandles() (count int) {
	for _, generation := range w.handles {
		if w.alive[generation.Device] && w.generations[generation.Device] == generation {
			count++
		}
	}
	return count
}

var noGeneration = protocol.Generation{Device: -1}

func (w *world) Validate(m *protocol.Validate) {
	w.add(noGeneration, "validate", func(f protocol.Fault) any { return &protocol.Validated{Placement: m.Placement, Err: f.Err} })
}

func (w *world) Lower(m *protocol.Lower) {
	w.add(noGeneration, "lower", func(f protocol.Fault) any { return &protocol.Lowered{Placement: m.Placement, Fresh: true, Err: f.Err} })
}

func (w *world) After(delay time.Duration, m any) {
	if _, isStartTimeout := m.(*protocol.StartTimedOut); isStartTimeout {
		return
	}
	if _, isTimer := m.(*protocol.ForgetKills); isTimer {
		w.timers = append(w.timers, m)
		return
	}
	w.delays = append(w.delays, delay)
	w.add(noGeneration, "wait", func(protocol.Fault) any { return m })
}

func (w *world) Started(err error) { w.starts = append(w.starts, err) }

func (w *world) Compiled(m *requests.Compile, result requests.Compiled) { w.record(m.ID, result.Err) }

func (w *world) Dispatched(m *requests.Dispatch, result requests.Dispatched) {
	if errors.Is(result.Err, requests.ErrDependency) && m.Stream == nil {
		w.t.Fatalf("request %d is in no stream, and failed because of another", m.ID)
	}
	w.record(m.ID, result.Err)
	if result.Err == nil {
		w.checkOrder(m)
		w.check(m, result)
	}
}

// checkOrder checks a successful request. Every earlier request of its stream must have succeeded, and no
// later request that conflicts with it on a word of a buffer may have succeeded first.
func (w *world) checkOrder(m *requests.Dispatch) {
	for _, earlier := range w.streams[m.Stream] {
		if err, answered := w.answers[earlier]; earlier < m.ID && (!answered || err != nil) {
			w.t.Fatalf("request %d succeeded, and %d of its stream had not", m.ID, earlier)
		}
	}
	for _, arg := range m.Args {
		for _, c := range cellsOf(arg) {
			if w.lastWrite[c] > m.ID || (arg.Written && w.lastUse[c] > m.ID) {
				w.t.Fatalf("request %d was overtaken on %v", m.ID, c)
			}
			w.lastUse[c] = max(w.lastUse[c], m.ID)
			if arg.Written {
				w.lastWrite[c] = m.ID
			}
		}
	}
}

func (w *world) Created(m *requests.NewBuffer, err error) { w.record(m.ID, err) }

func (w *world) record(id requests.ID, err error) {
	if _, again := w.answers[id]; again {
		w.t.Fatalf("request %d was answered twice", id)
	}
	w.answers[id] = err
	if errors.Is(err, requests.ErrScratchLost) {
		w.forgetLostScratch()
	}
}

func (w *world) Event(e messages.Event) { w.events = append(w.events, e.Kind) }

func (w *world) Finished() {
	if w.finished {
		w.t.Fatalf("the core finished twice")
	}
	w.finished = true
}
