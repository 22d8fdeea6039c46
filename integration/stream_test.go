package integration

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/chaos"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/gpu/worker"
)

// inEachPlace runs a test on a CPU device in this process, and on one in a worker.
func inEachPlace(t *testing.T, test func(*testing.T, gpu.Opener)) {
	t.Run("process", func(t *testing.T) { test(t, cpu.New(cpu.Options{})) })
	t.Run("worker", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("workers need Linux")
		}
		test(t, worker.CPU(cpu.Options{}, worker.Options{Program: newRunner(t).path}))
	})
}

// chain is a buffer that a stream steps, in a way that shows each step and its order.
type chain struct {
	*service
	*vyre.Stream
	state, previous *vyre.Buffer[uint32]
	queued          uint32
}

func (s *service) newChain(ctx context.Context) *chain {
	c := &chain{service: s, Stream: s.NewStream(ctx)}
	for _, b := range []**vyre.Buffer[uint32]{&c.state, &c.previous} {
		var err error
		if *b, err = vyre.NewBuffer[uint32](s.t.Context(), s.Runtime, 64); err != nil {
			s.t.Fatal(err)
		}
	}
	return c
}

func (c *chain) queue(steps int) {
	for range steps {
		c.queued++
		_ = c.Dispatch(c.step, vyre.Threads(64), c.queued, c.state, c.previous)
	}
}

func (c *chain) wantSteps(steps int) {
	c.t.Helper()
	want, got := uint32(0), make([]uint32, 64)
	for i := range uint32(steps) {
		want = want*3 + i + 1
	}
	if err := c.state.Read(c.t.Context(), 0, got); err != nil || !slices.Equal(got, slices.Repeat([]uint32{want}, 64)) {
		c.t.Errorf("the buffer starts with %d (%v), and %d steps give %d", got[0], err, steps, want)
	}
}

func (c *chain) wantEnd(steps int, want error) {
	c.t.Helper()
	if reports, err := c.Wait(); len(reports) != steps || !errors.Is(err, want) {
		c.t.Errorf("%d dispatches took effect, with %v; want %d, with %v", len(reports), err, steps, want)
	}
	c.wantSteps(steps)
}

func TestAFaultFallsOnItsOwnLaunchOfAStream(t *testing.T) {
	inEachPlace(t, func(t *testing.T, device gpu.Opener) {
		for _, c := range []struct {
			fault           chaos.Fault
			steps, launches int
		}{
			{chaos.Fault{Kind: chaos.Lost, At: 300}, 600, 601},
			{chaos.Fault{Kind: chaos.Stale, At: 77}, 600, 601},
			{chaos.Fault{Kind: chaos.Error, Text: "the fan is loud", At: 401}, 400, 401},
		} {
			t.Run(fmt.Sprint(c.fault), func(t *testing.T) {
				injector := chaos.New(1, c.fault)
				chain := startService(t, vyre.Config{}, injector.Wrap(device)).newChain(t.Context())
				chain.queue(600)
				reports, err := chain.Wait()
				if launches := injector.Stats().Launches; len(reports) != c.steps || launches != c.launches || (err == nil) != (c.steps == 600) {
					t.Fatalf("%d dispatches took effect in %d launches, with %v", len(reports), launches, err)
				}
				if chain.wantSteps(c.steps); err == nil && (reports[c.fault.At-1].Retries != 1 || chain.Stats().Retries != 1) {
					t.Errorf("the launch has %+v, and the runtime %+v", reports[c.fault.At-1], chain.Stats())
				}
			})
		}
	})
}

func TestNothingRunsAfterAStreamsTrap(t *testing.T) {
	inEachPlace(t, func(t *testing.T, device gpu.Opener) {
		injector := chaos.New(1)
		c := startService(t, vyre.Config{}, injector.Wrap(device)).newChain(t.Context())
		c.queue(50)
		_ = c.Dispatch(c.step, vyre.Threads(64), 9, c.state, vyre.Out(make([]uint32, 1)))
		c.queue(50)
		reports, err := c.Wait()
		if c.wantSteps(50); len(reports) != 50 || !errors.As(err, new(*vyre.TrapError)) || injector.Stats().Launches != 51 {
			t.Errorf("%d dispatches took effect in %d launches, with %v", len(reports), injector.Stats().Launches, err)
		}
		wantError(t, c.Dispatch(c.compile("Empty"), vyre.Threads(1)), err)
	})
}

func TestALongKernelHoldsBackNoEarlierAnswerAndFailsAlone(t *testing.T) {
	inEachPlace(t, func(t *testing.T, device gpu.Opener) {
		s := startService(t, vyre.Config{KernelTimeout: time.Hour}, device)
		endless := s.compile("Endless")
		wantError(t, endless.Dispatch(t.Context(), vyre.Threads(1), vyre.In([]uint32{1})), nil) // It now passes for short.
		for _, limit := range []time.Duration{0, 30 * time.Millisecond} {
			ctx, cancel := context.WithCancel(t.Context())
			before := s.Stats()
			ahead, behind, stuck := s.newChain(t.Context()), s.newChain(t.Context()), s.NewStream(ctx)
			ahead.queue(100)
			for ahead.queued > uint32(s.Stats().Succeeded-before.Succeeded)+50 {
				runtime.Gosched()
			}
			_ = stuck.Dispatch(endless, vyre.Threads(1).Timeout(limit), vyre.In([]uint32{0}))
			behind.queue(100)
			if reports, err := ahead.Wait(); len(reports) != 100 {
				t.Errorf("%d dispatches took effect, with %v", len(reports), err)
			}
			if limit == 0 {
				cancel()
			}
			if _, err := stuck.Wait(); limit == 0 && !errors.Is(err, context.Canceled) || limit > 0 && !hasClass(err, gpu.KernelFault) {
				t.Errorf("with a limit of %v, got %v", limit, err)
			}
			behind.wantEnd(100, nil)
			if ahead.wantSteps(100); s.Stats().Retries != 0 {
				t.Errorf("a bystander paid: %+v", s.Stats())
			}
			cancel()
		}
	})
}

func TestACancelledStreamKeepsExactlyWhatItReports(t *testing.T) {
	inEachPlace(t, func(t *testing.T, device gpu.Opener) {
		s := startService(t, vyre.Config{}, device)
		var callers sync.WaitGroup
		for caller := range 8 {
			ctx, cancel := context.WithCancel(t.Context())
			c := s.newChain(ctx)
			callers.Go(func() {
				c.queue(50 * caller)
				cancel()
				c.queue(1)
				reports, err := c.Wait()
				wantError(t, err, context.Canceled)
				c.wantSteps(len(reports))
			})
		}
		callers.Wait()
	})
}

func TestAStreamPassesSlicesOnAndRefusesMisfits(t *testing.T) {
	s := startService(t, vyre.Config{QueueRequests: 3}, cpu.New(cpu.Options{}))
	stream, state, previous := s.NewStream(t.Context()), []uint32{1}, []uint32{0}
	for range 3 {
		wantError(t, stream.Dispatch(s.step, vyre.Threads(1), 1, vyre.InOut(state), vyre.Out(previous)), nil)
	}
	if reports, err := stream.Wait(); len(reports) != 3 || state[0] != 40 || previous[0] != 13 {
		t.Errorf("%d dispatches gave %v after %v, with %v", len(reports), state, previous, err)
	}

	unwatched := s.newChain(t.Context())
	unwatched.queue(20)
	s.mustStep() // A stream that nobody waits for keeps no place in the queue.
	wantError(t, unwatched.Dispatch(s.step, vyre.Threads()), vyre.ErrShape)
	unwatched.queue(1)
	unwatched.wantEnd(20, vyre.ErrShape)
	if err := s.NewStream(t.Context()).Dispatch(nil, vyre.Threads(1)); !errors.As(err, new(*vyre.InputError)) {
		t.Errorf("no pipeline gave %v", err)
	}
}
