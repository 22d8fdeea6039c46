package vyre

import (
	"context"
	"runtime"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/host"
)

// Stream queues dispatches without waiting for each, so that a device runs them
// back to back:
//
//	stream := rt.NewStream(ctx)
//	for range steps {
//		_ = stream.Dispatch(advance, vyre.Threads(n), state) // Wait has the error
//	}
//	_, err := stream.Wait()
//
// They take effect in order. Once one fails, no later one does, and the stream
// stays failed. Each keeps the promises of [Pipeline.Dispatch]. Different streams
// may overlap on a device.
//
// One goroutine at a time may use a Stream. It needs no closing.
type Stream struct{ host *host.Stream }

var errUnsetStream = diag.New("the stream is unset", "make it with Runtime.NewStream")

// NewStream returns an empty stream. When ctx ends, the dispatches that have not
// taken effect are cancelled.
func (r *Runtime) NewStream(ctx context.Context) *Stream {
	return &Stream{r.host.NewStream(ctx)}
}

// Dispatch queues a run of a kernel, with the arguments of [Pipeline.Dispatch].
// Its slices belong to the stream until [Stream.Wait] returns, and only its later
// dispatches may be given them meanwhile.
//
// It waits while the runtime's queue is full or 256 of the stream's dispatches are
// under way, unless the shape says [Shape.NoWait]. It also waits if a slice is an
// earlier dispatch's output, so pass results on in a [Buffer].
//
// An error means that the stream has failed, in this call or earlier. [Stream.Wait] returns the
// stream's first error too, so it is enough to check that.
func (s *Stream) Dispatch(p *Pipeline, shape Shape, args ...any) error {
	if s == nil || s.host == nil {
		return errUnsetStream
	}
	err := s.host.Dispatch(p.kernelOrNil(), shape.spec, args)
	runtime.KeepAlive(p)
	return err
}

// Wait returns when every queued dispatch has ended, and its results are in its
// slices. It has a report for each that has taken effect since the last Wait, and
// the error of the first that has not.
func (s *Stream) Wait() ([]Report, error) {
	if s == nil || s.host == nil {
		return nil, errUnsetStream
	}
	return s.host.Wait()
}
