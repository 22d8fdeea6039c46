package harness

import (
	"context"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu"
)

// ServiceKernels is the Go source of the kernels that a [Service] can compile.
const ServiceKernels = `package kernels

import (
	"sync/atomic"

	"github.com/vyre-runtime/vyre/engine/kernel"
)

// Step works in place, so running it twice or in part shows in the result.
func Step(t *kernel.Thread, add uint32, state, previous []uint32) {
	if i := t.Global.X; i < len(state) {
		previous[i] = state[i]
		state[i] = state[i]*3 + add
	}
}

func Endless(t *kernel.Thread, flag []uint32) {
	for atomic.LoadUint32(&flag[0]) == 0 {
	}
}

// Scribble spoils its buffer, and never ends.
func Scribble(t *kernel.Thread, state []uint32) {
	for {
		atomic.AddUint32(&state[0], 1)
	}
}

func Accumulate(t *kernel.Thread, input, sum []uint32) {
	if i := t.Global.X; i < len(input) {
		sum[i] = sum[i]*3 + input[i]
	}
}

func Empty(t *kernel.Thread) {}
`

// Service is a runtime with the kernel Step compiled.
type Service struct {
	*vyre.Runtime
	T    *testing.T
	Step *vyre.Pipeline
}

// StartService starts a runtime on the devices. When the test ends, it closes the runtime and fails
// if a goroutine is left.
func StartService(t *testing.T, config vyre.Config, devices ...gpu.Opener) *Service {
	t.Helper()
	config.Devices = devices
	if config.Store.Root == "" {
		config.Store.MemoryOnly = true
	}
	if config.RestartBackoff == 0 {
		config.RestartBackoff = time.Millisecond
	}
	before := goleak.IgnoreCurrent()
	rt, err := vyre.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := rt.Close(context.Background()); err != nil {
			t.Error(err)
		}
		goleak.VerifyNone(t, before)
	})
	s := &Service{Runtime: rt, T: t}
	s.Step = s.MustCompile("Step")
	return s
}

// MustCompile compiles one of [ServiceKernels].
func (s *Service) MustCompile(entry string) *vyre.Pipeline {
	s.T.Helper()
	pipeline, err := s.CompileGo(s.T.Context(), ServiceKernels, entry)
	if err != nil {
		s.T.Fatal(err)
	}
	return pipeline
}

// CheckedStep runs Step on two slices, and checks them: the dispatch must have had all of its effect if it
// succeeded, and none if it failed. It then writes to the slices, so that the race detector sees any
// later access by the runtime.
func (s *Service) CheckedStep(ctx context.Context, add uint32) error {
	s.T.Helper()
	const n = 600
	state := make([]uint32, n)
	previous := slices.Repeat([]uint32{7}, n)
	for i := range state {
		state[i] = uint32(i)
	}
	wantState := slices.Clone(state)
	wantPrevious := slices.Clone(previous)
	err := s.Step.Dispatch(ctx, vyre.Threads(n), add, vyre.InOut(state), vyre.Out(previous))
	for i := 0; err == nil && i < n; i++ {
		wantState[i], wantPrevious[i] = wantState[i]*3+add, wantState[i]
	}
	if !slices.Equal(state, wantState) || !slices.Equal(previous, wantPrevious) {
		s.T.Errorf("the slices are wrong after a dispatch that returned %v", err)
	}
	clear(state)
	clear(previous)
	return err
}

// MustStep is [Service.CheckedStep], but ends the test on an error.
func (s *Service) MustStep() {
	s.T.Helper()
	if err := s.CheckedStep(s.T.Context(), 1); err != nil {
		s.T.Fatal(err)
	}
}

// MustCompileMegakernel compiles a megakernel, and fails the test on an error.
func (s *Service) MustCompileMegakernel(pipelines ...*vyre.Pipeline) *vyre.Megakernel {
	s.T.Helper()
	megakernel, err := s.CompileMegakernel(s.T.Context(), pipelines...)
	WantError(s.T, err, nil)
	return megakernel
}

// StartOn starts a runtime on one device. The runtime is closed when the test ends.
func StartOn(t *testing.T, device gpu.Opener, config vyre.Config) *vyre.Runtime {
	t.Helper()
	config.Devices = []gpu.Opener{device}
	rt, err := vyre.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = rt.Close(context.Background()) })
	return rt
}

// OneThread is the shape of a launch with a single thread.
var OneThread = vyre.Grid(1).Block(1)
