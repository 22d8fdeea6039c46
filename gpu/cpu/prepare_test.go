package cpu_test

import (
	"context"
	"errors"
	"testing"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/jit"
	"github.com/vyre-runtime/vyre/internal/devicetest"
	"github.com/vyre-runtime/vyre/internal/extend"
	"github.com/vyre-runtime/vyre/internal/testenv"
)

// stageWatcher notes how many forms of a pipeline are compiled when its clock starts.
type stageWatcher struct {
	count   func() int
	atStart int
}

func (*stageWatcher) Borrow() bool { return true }
func (*stageWatcher) Return()      {}

func (w *stageWatcher) Advanced(stage gpu.Stage) {
	if stage == gpu.Running {
		w.atStart = w.count()
	}
}

func openJIT(t *testing.T) session {
	if !jit.Supported() {
		t.Skip("this processor has no JIT")
	}
	return session{t, open(t, cpu.Options{Engine: cpu.JIT})}
}

func TestTheJITCompilesBeforeTheClockStarts(t *testing.T) {
	s := openJIT(t)
	out := gpu.Arg{Memory: s.upload(0, 0)}
	launch := s.launchOf(kernelOf("", storeResult("7")), out, gpu.Arg{}, out)
	watcher := &stageWatcher{count: func() int { return cpu.Compiled(s.Device, launch.Pipeline) }}
	command := &gpu.Command{Launch: launch, Temporaries: []gpu.Temporary{{Arg: 1, Size: 4}}, Owner: watcher}
	if err := gpu.SubmitInOrder(t.Context(), gpu.Batching(s.Device), []*gpu.Command{command}); err != nil || command.Err != nil {
		t.Fatal(err, command.Err)
	}
	if watcher.atStart != 1 || watcher.count() != 1 {
		t.Errorf("%d forms were compiled at the start and %d at the end, want 1 and 1", watcher.atStart, watcher.count())
	}
	s.expect(out.Memory, 7, 7)
}

// countdown is a context that is cancelled once it has been asked some number of times.
type countdown struct {
	context.Context
	cancel func()
	left   int
}

func (c *countdown) Err() error {
	c.left--
	if c.left < 0 {
		c.cancel()
	}
	return c.Context.Err()
}

func TestACompileCanBeCancelledAtAnyPoint(t *testing.T) {
	s := openJIT(t)
	out := gpu.Arg{Memory: s.upload(0, 0)}
	body := "mov.u32 %r0, 0; L: setp.eq.u32 %p0, %t, 1; @%p0 bra skip; add.u32 %r0, %r0, 2; skip: add.u32 %r0, %r0, 3; setp.lt.u32 %p0, %r0, 9; @%p0 bra L;"
	launch := s.launchOf(kernelOf("", body+storeResult("%r0")), out, out, out)
	checks := 0
	for ; cpu.Compiled(s.Device, launch.Pipeline) == 0; checks++ {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := s.Launch(&countdown{ctx, cancel, checks}, launch)
		cancel()
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("cancelled after %d checks, the launch gave %v", checks, err)
		}
	}
	if checks < 20 {
		t.Errorf("the compile looked at its context only %d times", checks)
	}
	if _, err := s.Launch(t.Context(), launch); err != nil {
		t.Fatal(err)
	}
	s.expect(out.Memory, 10, 9)
}

// A launch that is not prepared, such as a bound step of a sequence, can drop the code of one that was.
func TestALaunchIsPreparedAgainAfterAnotherDropsItsCode(t *testing.T) {
	s := openJIT(t)
	out := gpu.Arg{Memory: s.upload(0, 0)}
	small := s.launchOf(kernelOf("", ""), out, out, out)
	gpu.Prepare(t.Context(), s.Device, small)

	// This grid is past the bounds that the first code was compiled for.
	large := small
	large.Grid = [3]int{100, 1, 1}
	large.Block = [3]int{64, 1, 1}
	if _, err := s.Launch(t.Context(), large); err != nil {
		t.Fatal(err)
	}

	gpu.Prepare(t.Context(), s.Device, small)
	prepared := cpu.Compiled(s.Device, small.Pipeline)
	if _, err := s.Launch(t.Context(), small); err != nil {
		t.Fatal(err)
	}
	if launched := cpu.Compiled(s.Device, small.Pipeline); launched != prepared {
		t.Errorf("the launch compiled: there were %d forms before it and %d after", prepared, launched)
	}
}

func TestASequenceCompilesBeforeTheClockStarts(t *testing.T) {
	t.Run("bound steps", func(t *testing.T) { checkSequenceCompiles(t, gpu.Step{Grid: [3]int{100, 1, 1}}) })
	t.Run("cooperative steps, which cannot be bound", func(t *testing.T) {
		checkSequenceCompiles(t, gpu.Step{Grid: [3]int{16, 1, 1}, Cooperative: true})
	})
}

// checkSequenceCompiles makes a sequence need new code for three reasons: its second step is larger than its
// first, an argument becomes read-only, and its steps run long enough to be specialised.
func checkSequenceCompiles(t *testing.T, large gpu.Step) {
	const spin = "ld.global.u32 %r0, [%a]; L: sub.u32 %r0, %r0, 1; mad.lo.u32 %r1, %r1, 3, %r0; setp.gt.s32 %p0, %r0, 0; @%p0 bra L;"
	s := openJIT(t)
	r := devicetest.Rig{T: t, Device: extend.Device(s.Device)}
	args := []gpu.StepArg{{From: 0}, {From: 1}, {From: 1}}
	sequence := r.Load(gpu.Module{Sequence: &gpu.Sequence{
		Kernels: []gpu.Module{{PTX: kernelOf("", spin+storeResult("%r1"))}},
		Steps: []gpu.Step{
			{Grid: [3]int{1, 1, 1}, Block: [3]int{1, 1, 1}, Args: args, Cooperative: large.Cooperative},
			{Grid: large.Grid, Block: [3]int{64, 1, 1}, Args: args, Cooperative: large.Cooperative},
		},
	}})

	// run returns the number of compiled forms.
	run := func(turns, out gpu.Arg) int {
		t.Helper()
		command := devicetest.Run(sequence, []gpu.Arg{turns, out})
		watcher := &stageWatcher{count: func() int { return cpu.CompiledInAll(s.Device) }}
		command.Owner = watcher
		if err := r.Device.Submit(t.Context(), []*gpu.Command{command}); err != nil || command.Err != nil {
			t.Fatal(err, command.Err)
		}
		if late := watcher.count() - watcher.atStart; late != 0 {
			t.Errorf("%d forms were compiled on the clock", late)
		}
		return watcher.atStart
	}

	turns := gpu.Arg{Memory: r.Upload(1)}
	out := gpu.Arg{Memory: r.Upload(make([]uint32, 100*64)...)}
	first := run(turns, out)

	turns = gpu.Arg{Memory: r.Upload(20_000), ReadOnly: true}
	second := run(turns, out)
	if second == first {
		t.Fatal("a read-only buffer needed no new code, so this test checks too little")
	}

	testenv.Eventually(t, "a step gets specialised code", func() bool { return run(turns, out) > second })
}
