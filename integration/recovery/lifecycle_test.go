package recovery

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/engine/ptxstore"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/chaos"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/integration/internal/harness"
	"github.com/vyre-runtime/vyre/internal/testenv"
)

func TestCancellingAtAnyStageChangesNothing(t *testing.T) {
	for _, call := range []string{"Alloc", "Write", "Launch", "Read"} {
		t.Run(call, func(t *testing.T) {
			g := newGate(call)
			device := harness.NewHookedCPU(g.hook)
			s := harness.StartService(t, vyre.Config{}, device)
			g.armed.Store(true)
			ctx, cancel := context.WithCancel(t.Context())
			running := inBackground(ctx, s)
			<-g.reached
			queuedCtx, cancelQueued := context.WithCancel(t.Context())
			queued := inBackground(queuedCtx, s)
			cancelQueued()
			harness.WantError(t, <-queued, context.Canceled)
			cancel()
			harness.WantError(t, <-running, context.Canceled)
			const pipelines, pooled = 1, 3 // two slices and a status
			s.MustStep()
			if s.Stats().Restarts != 0 || device.InUse.Load() != pipelines+pooled {
				t.Errorf("%d handles are in use, with %+v", device.InUse.Load(), s.Stats())
			}
		})
	}
}

func TestCancellingStopsAnEndlessKernel(t *testing.T) {
	s := harness.StartService(t, vyre.Config{KernelTimeout: time.Hour}, cpu.New(cpu.Options{}))
	endless := s.MustCompile("Endless")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	harness.WantError(t, endless.Dispatch(ctx, vyre.Threads(1), vyre.In([]uint32{0})), context.DeadlineExceeded)
	s.MustStep()
}

func TestACancelledCompileOrAReleaseLeavesNothingOnTheDevice(t *testing.T) {
	g := newGate("Load")
	device := harness.NewHookedCPU(g.hook)
	s := harness.StartService(t, vyre.Config{}, device)
	g.armed.Store(true)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-g.reached
		s.MustStep() // A compile holds up no dispatch.
		cancel()
	}()
	_, err := s.CompileGo(ctx, harness.ServiceKernels, "Empty")
	harness.WantError(t, err, context.Canceled)
	close(g.opened)
	s.Step.Release()
	s.Step.Release()
	harness.WantError(t, s.CheckedStep(t.Context(), 1), vyre.ErrReleased)
	testenv.Eventually(t, "nothing is left on the device", func() bool { return device.InUse.Load() == 0 && s.Stats().Pipelines == 0 })
}

func TestCloseDrains(t *testing.T) {
	g := newGate("Launch")
	s := harness.StartService(t, vyre.Config{}, harness.NewHookedCPU(g.hook))
	g.armed.Store(true)
	running := inBackground(t.Context(), s)
	queued := inBackground(t.Context(), s)
	closed := make(chan error)
	go func() { closed <- s.Close(t.Context()) }()
	testenv.Eventually(t, "the runtime refuses new work", func() bool {
		_, err := s.CompileGo(t.Context(), harness.ServiceKernels, "Empty")
		return errors.Is(err, vyre.ErrClosed)
	})
	close(g.opened)
	harness.WantError(t, errors.Join(<-running, <-queued, <-closed, s.Close(harness.CancelledContext(t))), nil)
	harness.WantError(t, s.CheckedStep(t.Context(), 1), vyre.ErrClosed)
}

func TestCloseInMidRecovery(t *testing.T) {
	for _, call := range []string{"Open", "Load", "Launch"} {
		t.Run(call, func(t *testing.T) {
			g := newGate(call)
			device := harness.NewHookedCPU(g.hook)
			s := harness.StartService(t, vyre.Config{}, chaos.New(1, chaos.Fault{Kind: chaos.Lost, At: 1}).Wrap(device))
			g.armed.Store(true)
			running := inBackground(t.Context(), s)
			<-g.reached
			queued := inBackground(t.Context(), s)
			harness.WantError(t, s.Close(harness.CancelledContext(t)), context.Canceled)
			harness.WantError(t, <-running, vyre.ErrClosed)
			harness.WantError(t, <-queued, vyre.ErrClosed)
			if device.OpenDevices.Load() != 0 {
				t.Error("the device is still open")
			}
		})
	}
	t.Run("back-off", func(t *testing.T) {
		s := harness.StartService(t, vyre.Config{RestartBackoff: time.Hour}, faultyCPU(chaos.Fault{Kind: chaos.Dead, At: 1}))
		waiting := inBackground(t.Context(), s)
		testenv.Eventually(t, "the device has restarted twice", func() bool { return s.Stats().Restarts >= 2 })
		harness.WantError(t, s.Close(harness.CancelledContext(t)), context.Canceled)
		harness.WantError(t, <-waiting, vyre.ErrClosed)
	})
}

func TestAFailedStartLeavesNothing(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	good := harness.NewHookedCPU(newGate("").hook)
	refusal := errors.New("no licence")
	named := func(name string) gpu.Opener { return cpu.New(cpu.Options{Name: name}) }
	bad := &harness.HookedCPU{Opener: named("bad"), Hook: func(context.Context, string) error { return refusal }}
	for want, config := range map[string]vyre.Config{
		"cannot open bad: no licence": {Devices: []gpu.Opener{bad}},
		`two devices are named "a"`:   {Devices: []gpu.Opener{named("a"), named("a")}},
		"Devices[0] is nil":           {Devices: []gpu.Opener{nil}},
		"panicked":                    {Devices: []gpu.Opener{(*harness.HookedCPU)(nil)}},
		"negative":                    {Devices: []gpu.Opener{good}, MaxRestarts: -1},
		"blank":                       {Devices: []gpu.Opener{good}, LostMarkers: []string{""}},
	} {
		config.Store.MemoryOnly = true
		_, err := vyre.Start(t.Context(), config)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Count(err.Error(), "Fix: ") != 1 || good.OpenDevices.Load() != 0 {
			t.Errorf("got %v, want %q and every device closed", err, want)
		}
	}

	g := newGate("Open")
	g.armed.Store(true)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-g.reached
		cancel()
	}()
	_, err := vyre.Start(ctx, vyre.Config{Devices: []gpu.Opener{harness.NewHookedCPU(g.hook)}, Store: vyre.StoreConfig{MemoryOnly: true}})
	harness.WantError(t, err, context.Canceled)
}

func TestTheZeroConfigTakesTheCPUWhenNoGPUIsVisible(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	var log bytes.Buffer
	s := harness.StartService(t, vyre.Config{Logger: zerolog.New(zerolog.SyncWriter(&log))})
	s.MustStep()
	if s.Devices()[0].Name != "cpu:0" || !strings.Contains(log.String(), "no GPU") {
		t.Errorf("the devices are %v, and the log is %s", s.Devices(), &log)
	}
}

func TestMisfitsLaunchNothingAndEmptySlicesWork(t *testing.T) {
	injector := chaos.New(1)
	s := harness.StartService(t, vyre.Config{}, injector.Wrap(cpu.New(cpu.Options{})))
	args := []any{1, vyre.InOut([]uint32(nil)), vyre.Out([]uint32{})}
	for _, shape := range []vyre.Shape{
		{}, vyre.Threads(), vyre.Grid(0), vyre.Threads(1).Block(0), vyre.Threads(0, -1), vyre.Grid(1, 1, 1, 1), vyre.Grid(1).Block(2048), vyre.Grid(1, 1<<20),
		vyre.Grid(1).SharedBytes(1 << 30), vyre.Grid(1).Timeout(-1),
	} {
		harness.WantError(t, s.Step.Dispatch(t.Context(), shape, args...), vyre.ErrShape)
	}
	if err := s.Step.Dispatch(t.Context(), vyre.Threads(1), args[:2]...); !errors.As(err, new(*vyre.InputError)) {
		t.Errorf("too few arguments gave %v", err)
	}
	harness.WantError(t, s.Step.Dispatch(harness.CancelledContext(t), vyre.Threads(1), args...), context.Canceled)
	harness.WantError(t, s.Step.Dispatch(t.Context(), vyre.Threads(1), args...), nil)
	if launches := injector.Stats().Launches; launches != 1 {
		t.Errorf("%d launches, want 1", launches)
	}
}

func TestADamagedStoreEntryIsSurvivedUnlessStrict(t *testing.T) {
	store := vyre.StoreConfig{Root: t.TempDir()}
	damage := func() string {
		entries, _ := filepath.Glob(filepath.Join(store.Root, "*", "*.ptx"))
		if len(entries) != 1 || os.Truncate(entries[0], 300) != nil {
			t.Fatalf("cannot damage one entry of %q", entries)
		}
		return filepath.Base(entries[0])
	}
	harness.StartService(t, vyre.Config{Store: store}, faultyCPU())
	entry := damage()
	var log bytes.Buffer
	s := harness.StartService(t, vyre.Config{Store: store, Logger: zerolog.New(zerolog.SyncWriter(&log))}, faultyCPU())
	s.MustStep()
	if s.Stats().StoreErrors != 1 || s.Stats().Lowered != 1 || !strings.Contains(log.String(), entry) {
		t.Errorf("got %+v, and the log %s", s.Stats(), &log)
	}

	damage()
	store.Strict = true
	rt, err := vyre.Start(t.Context(), vyre.Config{Store: store, Devices: []gpu.Opener{faultyCPU()}})
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close(t.Context())
	_, err = rt.CompileGo(t.Context(), harness.ServiceKernels, "Step")
	harness.WantError(t, err, ptxstore.ErrDamaged)
}

func TestADispatchAllocatesLittle(t *testing.T) {
	s := harness.StartService(t, vyre.Config{}, idleOpener(func(<-chan struct{}) error { return nil }))
	empty := s.MustCompile("Empty")
	ctx := t.Context()
	// The race detector makes pools drop a quarter of what they are given, which
	// adds less than the one allocation that AllocsPerRun rounds away.
	if got := testing.AllocsPerRun(1000, func() { _ = empty.Dispatch(ctx, vyre.Threads(1)) }); got > 4 || s.Stats().Succeeded != 1001 {
		t.Errorf("%v allocations, with %+v", got, s.Stats())
	}
}

func TestADeviceThatCannotOpenStopsNoOtherAndJoinsWhenItCan(t *testing.T) {
	var repaired atomic.Bool
	bad := harness.NewHookedCPU(func(context.Context, string) error {
		if !repaired.Load() {
			return errors.New("no licence")
		}
		return nil
	})
	events := make(chan vyre.Event, 100)
	s := harness.StartService(t, vyre.Config{Events: events, ProbeInterval: time.Millisecond}, bad, cpu.New(cpu.Options{Name: "good"}))
	s.MustStep()
	if !s.Ready() || !s.Devices()[0].Down || !strings.Contains(harness.AwaitEvent(t, events, vyre.DeviceDown).Err.Error(), "no licence") {
		t.Errorf("got %+v", s.Devices())
	}
	repaired.Store(true)
	harness.AwaitEvent(t, events, vyre.DeviceBack)
	testenv.Eventually(t, "the pipeline is loaded on the device", func() bool { return bad.InUse.Load() > 0 })
}

func TestAFullQueueMakesCallersWaitOrRefusesThem(t *testing.T) {
	// A checked step has 4,800 bytes of slices.
	for _, config := range []vyre.Config{{QueueRequests: 2}, {QueueBytes: 10_000}} {
		g := newGate("Launch")
		s := harness.StartService(t, config, harness.NewHookedCPU(g.hook))
		g.armed.Store(true)
		running := inBackground(t.Context(), s)
		queued := inBackground(t.Context(), s)
		state := make([]uint32, 100)
		harness.WantError(t, s.Step.Dispatch(t.Context(), vyre.Threads(1).NoWait(), 1, vyre.InOut(state), vyre.Out(make([]uint32, 100))), vyre.ErrQueueFull)

		ctx, cancel := context.WithCancel(t.Context())
		leaving := waitingInBackground(ctx, s)
		staying := waitingInBackground(t.Context(), s)
		cancel()
		harness.WantError(t, <-leaving, context.Canceled)
		close(g.opened)
		harness.WantError(t, errors.Join(<-running, <-queued, <-staying), nil)
		large := make([]uint32, 10_000)
		harness.WantError(t, s.Step.Dispatch(t.Context(), vyre.Threads(1).NoWait(), 1, vyre.InOut(state), vyre.Out(large)), nil)
	}
}

func TestCloseRefusesThoseWhoWaitForTheQueue(t *testing.T) {
	g := newGate("Launch")
	s := harness.StartService(t, vyre.Config{QueueRequests: 1}, harness.NewHookedCPU(g.hook))
	g.armed.Store(true)
	running := inBackground(t.Context(), s)
	closed := make(chan error)
	waiting := waitingInBackground(t.Context(), s)
	go func() { closed <- s.Close(t.Context()) }()
	harness.WantError(t, <-waiting, vyre.ErrClosed)
	close(g.opened)
	harness.WantError(t, errors.Join(<-running, <-closed), nil)
	if s.Ready() {
		t.Error("it is ready after Close")
	}
}

// waitingInBackground runs a checked step, and returns once it waits for the queue.
func waitingInBackground(ctx context.Context, s *harness.Service) <-chan error {
	before := s.Stats().Waiting
	done := make(chan error, 1)
	go func() { done <- s.CheckedStep(ctx, 1) }()
	testenv.Eventually(s.T, "the step waits", func() bool { return s.Stats().Waiting != before })
	return done
}

// inBackground runs a checked step, and returns once the runtime has accepted it.
func inBackground(ctx context.Context, s *harness.Service) <-chan error {
	accepted := func() int64 {
		stats := s.Stats()
		return stats.Succeeded + stats.Failed + int64(stats.Pending)
	}
	before, done := accepted(), make(chan error, 1)
	go func() { done <- s.CheckedStep(ctx, 1) }()
	testenv.Eventually(s.T, "the step is accepted", func() bool { return accepted() != before })
	return done
}
