package harness

import (
	"context"
	"errors"
	"slices"

	"github.com/vyre-runtime/vyre"
)

// StepStream is a stream that runs the kernel Step on one buffer. The buffer's content shows which
// steps ran, and in what order.
type StepStream struct {
	*Service
	*vyre.Stream
	State, previous *vyre.Buffer[uint32]
	Queued          uint32
}

// NewStepStream returns a stream with a new buffer of zeros.
func (s *Service) NewStepStream(ctx context.Context) *StepStream {
	c := &StepStream{Service: s, Stream: s.NewStream(ctx)}
	for _, b := range []**vyre.Buffer[uint32]{&c.State, &c.previous} {
		var err error
		if *b, err = vyre.NewBuffer[uint32](s.T.Context(), s.Runtime, 64); err != nil {
			s.T.Fatal(err)
		}
	}
	return c
}

// Queue queues more steps.
func (c *StepStream) Queue(steps int) {
	for range steps {
		c.Queued++
		_ = c.Dispatch(c.Step, vyre.Threads(64), c.Queued, c.State, c.previous)
	}
}

// WantSteps requires that the given number of steps, from the first on, have changed the buffer, and no others.
func (c *StepStream) WantSteps(steps int) {
	c.T.Helper()
	var want uint32
	got := make([]uint32, 64)
	for i := range uint32(steps) {
		want = want*3 + i + 1
	}
	if err := c.State.Read(c.T.Context(), 0, got); err != nil || !slices.Equal(got, slices.Repeat([]uint32{want}, 64)) {
		c.T.Errorf("the buffer starts with %d (%v), and %d steps give %d", got[0], err, steps, want)
	}
}

// WantEnd waits for the stream, and requires its error and the number of steps that took effect.
func (c *StepStream) WantEnd(steps int, want error) {
	c.T.Helper()
	if reports, err := c.Wait(); len(reports) != steps || !errors.Is(err, want) {
		c.T.Errorf("%d dispatches took effect, with %v; want %d, with %v", len(reports), err, steps, want)
	}
	c.WantSteps(steps)
}
