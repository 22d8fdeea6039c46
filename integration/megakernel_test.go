package integration

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/chaos"
	"github.com/vyre-runtime/vyre/gpu/cpu"
)

var mixSeeds = flag.Uint64("mixes", 8, "how many random mixes to run as batches and as waves")

// seeds shortens a count of mixes under -short.
func seeds(usual uint64) uint64 {
	if testing.Short() {
		return max(usual/4, 1)
	}
	return usual
}

func TestMixesEqualSeparateDispatches(t *testing.T) {
	startMixer(t, cpu.New(cpu.Options{Cores: 3})).compareWithDispatches(seeds(*mixSeeds), 90, func() {})
}

// The interpreter runs threads one by one, so nothing can lean on lockstep.
func TestMixesWithoutLockstep(t *testing.T) {
	startMixer(t, cpu.New(cpu.Options{Cores: 3, Engine: cpu.Interpreter})).compareWithDispatches(seeds(*mixSeeds), 45, func() {})
}

// mixThroughLosses loses the device part-way through the first launch of every run.
func mixThroughLosses(t *testing.T, kind chaos.Kind, device gpu.Opener, count uint64) {
	injector := chaos.New(1)
	m := startMixer(t, injector.Wrap(device))
	m.compareWithDispatches(count, 30, func() { inject(t, injector, kind) })
	if got := m.Stats(); got.Restarts != int64(3*count) || got.Recompiled < got.Restarts {
		t.Errorf("after %d losses: %+v", 3*count, got)
	}
}

func TestMixesThroughLosses(t *testing.T) {
	mixThroughLosses(t, chaos.Lost, cpu.New(cpu.Options{}), seeds(*mixSeeds/2))
}

// itemErrors runs a batch, and returns an error or nil for each item.
func itemErrors(t *testing.T, m *vyre.Megakernel, items ...vyre.Item) ([]error, vyre.LaunchReport) {
	t.Helper()
	report, err := m.Run(t.Context(), items)
	if failed, ok := errors.AsType[*vyre.BatchError](err); ok && strings.Count(err.Error(), "Fix: ") == 1 {
		return failed.Errs, report
	}
	wantError(t, err, nil)
	return make([]error, len(items)), report
}

// stepItem is Step on state. It traps, after writing, if previous is shorter.
func (s *service) stepItem(state any, previous int) vyre.Item {
	return vyre.Item{Pipeline: s.step, Shape: vyre.Threads(64), Args: []any{1, state, vyre.Out(make([]uint32, previous))}}
}

func (m *mirrored) stepped(times int) {
	for i := range m.model {
		for range times {
			m.model[i] = m.model[i]*3 + 1
		}
	}
}

func TestThousandsOfItemsAreOneLaunchWithATrapEach(t *testing.T) {
	injector := chaos.New(1)
	s := startService(t, vyre.Config{}, injector.Wrap(cpu.New(cpu.Options{})))
	const count = 5000
	states := make([]uint32, 2*count)
	var items []vyre.Item
	for i := range count {
		items = append(items, s.stepItem(vyre.InOut(states[2*i:][:2]), 2-i%2))
	}
	errs, report := itemErrors(t, s.megakernel(s.step), items...)
	for i, err := range errs {
		trap, trapped := errors.AsType[*vyre.TrapError](err)
		if trapped != (i%2 == 1) || states[2*i] != uint32(1-i%2) || trapped && (trap.Kernel != "Step" || trap.Line != 12 || trap.Thread[0] != 1) {
			t.Fatalf("item %d left %v, with %v", i, states[2*i:][:2], err)
		}
	}
	if report.Launches != 1 || injector.Stats().Launches != 1 {
		t.Errorf("got %+v after %d launches", report, injector.Stats().Launches)
	}
}

func TestABadItemFailsAlone(t *testing.T) {
	s := startService(t, vyre.Config{}, cpu.New(cpu.Options{}))
	other, gone, released := startService(t, vyre.Config{}, cpu.New(cpu.Options{})), s.compile("Empty"), s.mirrored(8)
	megakernel, state := s.megakernel(s.step, gone, s.step), s.mirrored(64)
	gone.Release()
	released.Release()
	good := s.stepItem(state.Buffer, 64)
	is := func(want error) func(error) bool { return func(err error) bool { return errors.Is(err, want) } }
	isInput := func(err error) bool { return errors.As(err, new(*vyre.InputError)) }
	for name, test := range map[string]struct {
		item vyre.Item
		is   func(error) bool
	}{
		"no pipeline":          {vyre.Item{}, isInput},
		"another runtime's":    {other.stepItem(state.Buffer, 64), isInput},
		"no member":            {vyre.Item{Pipeline: s.compile("Empty"), Shape: vyre.Grid(1)}, isInput},
		"a released pipeline":  {vyre.Item{Pipeline: gone, Shape: vyre.Grid(1)}, is(vyre.ErrReleased)},
		"a released buffer":    {s.stepItem(released.Buffer, 64), is(vyre.ErrReleased)},
		"a wrong argument":     {s.stepItem("state", 64), isInput},
		"no shape":             {vyre.Item{Pipeline: s.step, Args: good.Args}, is(vyre.ErrShape)},
		"too wide a block":     {vyre.Item{Pipeline: s.step, Shape: vyre.Grid(1).Block(2048), Args: good.Args}, is(vyre.ErrShape)},
		"an indirect shape":    {vyre.Item{Pipeline: s.step, Shape: vyre.Indirect(), Args: good.Args}, is(vyre.ErrShape)},
		"a trap in the buffer": {s.stepItem(state.Buffer, 40), func(err error) bool { return errors.As(err, new(*vyre.TrapError)) }},
	} {
		if errs, _ := itemErrors(t, megakernel, good, good, test.item, good); errors.Join(errs[0], errs[1], errs[3]) != nil || !test.is(errs[2]) {
			t.Errorf("%s: got %v", name, errs)
		}
		state.stepped(3)
		mustMatch(state)
	}
}

func TestABatchTakesAsManyBuffersAsItHasItems(t *testing.T) {
	s := startService(t, vyre.Config{}, cpu.New(cpu.Options{}))
	megakernel := s.megakernel(s.step)
	var states []*mirrored
	var items []vyre.Item
	for _, size := range [][2]int{{0, 0}, {16, 1}, {17, 1}, {496, 1}, {497, 2}} {
		for len(items) < size[0] {
			states = append(states, s.mirrored(3))
			items = append(items, s.stepItem(states[len(items)].Buffer, 3))
		}
		if errs, report := itemErrors(t, megakernel, items...); errors.Join(errs...) != nil || report.Launches != size[1] {
			t.Fatalf("%d buffers: got %v and %+v", size[0], errors.Join(errs...), report)
		}
		for _, state := range states {
			state.stepped(1)
		}
	}
	mustMatch(states...)
}

func TestTrapsInOneBufferCostLaunchesInProportion(t *testing.T) {
	injector := chaos.New(1)
	s := startService(t, vyre.Config{}, injector.Wrap(cpu.New(cpu.Options{})))
	const count, every = 1000, 50
	state := s.mirrored(64)
	items := slices.Repeat([]vyre.Item{s.stepItem(state.Buffer, 64)}, count)
	for i := every - 1; i < count; i += every {
		items[i] = s.stepItem(state.Buffer, 63)
	}
	errs, _ := itemErrors(t, s.megakernel(s.step), items...)
	for i, err := range errs {
		if (err != nil) != (i%every == every-1) {
			t.Fatalf("item %d: %v", i, err)
		}
	}
	state.stepped(count - count/every)
	if mustMatch(state); injector.Stats().Launches > 3*count/every {
		t.Errorf("%d traps took %d launches", count/every, injector.Stats().Launches)
	}
}

const spoilerKernels = kernelPreamble + `func Spoil(t *kernel.Thread, data []uint32) { data[0] = 1; panic("no") }

func Await(t *kernel.Thread, data []uint32) {
	for data[0] == 1 {
		data[1]++
	}
}`

// Await would never end on what Spoil leaves behind.
func TestNoItemRunsOnWhatATrapLeftBehind(t *testing.T) {
	s := startService(t, vyre.Config{KernelTimeout: 20 * time.Second}, cpu.New(cpu.Options{Cores: 2}))
	var pipelines []*vyre.Pipeline
	for _, entry := range []string{"Spoil", "Await"} {
		p, err := s.CompileGo(t.Context(), spoilerKernels, entry)
		wantError(t, err, nil)
		pipelines = append(pipelines, p)
	}
	for blocks := 1; blocks <= 2; blocks++ { // One block chains the items, and two do not.
		data := make([]uint32, 2)
		errs, _ := itemErrors(t, s.megakernel(pipelines...),
			vyre.Item{Pipeline: pipelines[0], Shape: vyre.Grid(1).Block(1), Args: []any{vyre.InOut(data)}},
			vyre.Item{Pipeline: pipelines[1], Shape: vyre.Grid(blocks).Block(1), Args: []any{vyre.InOut(data)}})
		if !errors.As(errs[0], new(*vyre.TrapError)) || errs[1] != nil || data[0] != 0 {
			t.Errorf("got %v and %v", errs, data)
		}
	}
}

func TestAFailedLaunchLeavesEveryItemUndone(t *testing.T) {
	injector := chaos.New(1)
	s := startService(t, vyre.Config{}, injector.Wrap(cpu.New(cpu.Options{})))
	scribble := s.compile("Scribble")
	megakernel, state, own := s.megakernel(s.step, scribble), s.mirrored(64), make([]uint32, 8)
	items := []vyre.Item{s.stepItem(state.Buffer, 64), s.stepItem(vyre.InOut(own), 8)}
	check := func(what string, err error, is func(error) bool) {
		t.Helper()
		failed, ok := errors.AsType[*vyre.BatchError](err)
		if mustMatch(state); !ok || slices.ContainsFunc(failed.Errs, func(err error) bool { return !is(err) }) || own[0] != 0 {
			t.Errorf("%s: got %v, and the slice %v", what, err, own)
		}
	}

	wantError(t, errors.Join(injector.Add(chaos.Fault{Kind: chaos.Lost, At: 1}), injector.Add(chaos.Fault{Kind: chaos.Lost, At: 2})), nil)
	_, err := megakernel.Run(t.Context(), items)
	check("two losses", err, func(err error) bool { return hasClass(err, gpu.Lost) })

	_, err = megakernel.Run(endedContext(t), items)
	check("a cancelled batch", err, func(err error) bool { return errors.Is(err, endedContext(t).Err()) })

	items = append(items, vyre.Item{Pipeline: scribble, Shape: vyre.Grid(1), Args: []any{state.Buffer}})
	for i := range items {
		items[i].Shape = items[i].Shape.Timeout(10 * time.Millisecond)
	}
	_, err = megakernel.Run(t.Context(), items)
	check("an endless item", err, func(err error) bool { return hasClass(err, gpu.KernelFault) && strings.Contains(err.Error(), "30ms") })

	megakernel.Release()
	megakernel.Release()
	_, err = megakernel.Run(t.Context(), items)
	check("a released megakernel", err, func(err error) bool { return errors.Is(err, vyre.ErrReleased) })
	if got := s.Stats().Pipelines; got != 2 {
		t.Errorf("%d pipelines are left", got)
	}
}

func TestALostScratchBufferFailsOnlyTheItemsThatUseOne(t *testing.T) {
	injector := chaos.New(1)
	s := startService(t, vyre.Config{}, injector.Wrap(cpu.New(cpu.Options{})))
	scratch, state := s.mirrored(64, vyre.Scratch()), s.mirrored(64)
	inject(t, injector, chaos.Lost)
	errs, _ := itemErrors(t, s.megakernel(s.step), s.stepItem(scratch.Buffer, 64), s.stepItem(state.Buffer, 64))
	wantError(t, errs[0], vyre.ErrScratchLost)
	wantError(t, errs[1], nil)
	state.stepped(1)
	mustMatch(state)
}

func TestAFaultAtAnyDeviceCallRepeatsNoItem(t *testing.T) {
	for at, reached := 1, true; reached; at++ {
		t.Run(fmt.Sprint(at), func(t *testing.T) {
			injector := chaos.New(1)
			s := startService(t, vyre.Config{}, injector.Wrap(cpu.New(cpu.Options{})))
			megakernel, state, own := s.megakernel(s.step), s.mirrored(64), make([]uint32, 1)
			good := s.stepItem(state.Buffer, 64)
			wantError(t, injector.Add(chaos.Fault{Kind: chaos.Lost, On: chaos.AnyCall, At: at}), nil)
			errs, _ := itemErrors(t, megakernel, good, s.stepItem(vyre.InOut(own), 1), s.stepItem(state.Buffer, 9), good)
			if errors.Join(errs[0], errs[1], errs[3]) != nil || !errors.As(errs[2], new(*vyre.TrapError)) || own[0] != 1 {
				t.Errorf("got %v, and the slice %v", errs, own)
			}
			state.stepped(2)
			mustMatch(state)
			if reached = injector.Stats().Injected[chaos.Lost] > 0; !reached && at < 10 {
				t.Errorf("the batch made only %d calls", at)
			}
		})
		reached = reached && !t.Failed() && (!testing.Short() || at < 8)
	}
}

func TestCallersShareAMegakernel(t *testing.T) {
	s := startService(t, vyre.Config{}, cpu.New(cpu.Options{}))
	megakernel, state := s.megakernel(s.step), s.mirrored(64)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			// The second needs another megakernel, which they compile once.
			first, second := s.stepItem(state.Buffer, 64), s.stepItem(vyre.InOut([]uint32{}), 0)
			second.Shape = vyre.Grid(1, 2)
			_, err := megakernel.Run(t.Context(), []vyre.Item{first, second})
			wantError(t, err, nil)
		})
	}
	callers.Wait()
	state.stepped(8)
	if mustMatch(state); s.Stats().Pipelines != 3 {
		t.Errorf("got %+v", s.Stats())
	}
}
