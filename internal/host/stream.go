package host

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// streamDepth is how many dispatches of a stream can be under way: enough to keep
// a device busy while as many again are queued.
const streamDepth = 256

// Stream sends dispatches without waiting for each. A goroutine of its own collects their answers.
type Stream struct {
	runtime *Runtime
	ctx     context.Context
	shared  *requests.Stream

	mu sync.Mutex
	// changed is signalled when queued becomes empty, or has room for many more dispatches.
	changed sync.Cond
	// queued has the dispatches under way, oldest first. The collect goroutine runs while there are any.
	queued  []queued
	reports []messages.Report
	// runErr is the first error from a queued dispatch. submitErr is the first from one that could not be queued.
	runErr, submitErr error
}

type queued struct {
	request  *call
	outputs  [][]byte
	bytes    int64
	observed *observation
}

// NewStream returns an empty stream. When ctx ends, the dispatches that have not
// taken effect are cancelled.
func (r *Runtime) NewStream(ctx context.Context) *Stream {
	s := &Stream{runtime: r, ctx: ctx, shared: &requests.Stream{ID: r.nextID()}}
	s.changed.L = &s.mu
	return s
}

// Dispatch queues a launch of a kernel. After any error, including one for a nil k, the stream has failed.
func (s *Stream) Dispatch(k *Kernel, shape LaunchSpec, args []any) error {
	var observed *observation
	if k != nil {
		observed = s.runtime.beginOperation(messages.OperationDispatch, k.name)
	}
	err := s.dispatch(k, shape, args, observed)
	runtime.KeepAlive(args)
	if err != nil {
		s.runtime.endOperation(s.ctx, observed, messages.Report{}, err)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.submitErr = cmp.Or(s.submitErr, err)
	}
	return err
}

func (s *Stream) dispatch(k *Kernel, shape LaunchSpec, args []any, observed *observation) error {
	r := s.runtime
	unusable := r.CheckKernel(k)
	if unusable == nil {
		args = k.flatten(args)
	}
	if err := cmp.Or(s.waitForRoom(args, !shape.NoWait), unusable); err != nil {
		return err
	}
	l, err := k.prepare(s.ctx, &shape, args)
	if err != nil {
		return err
	}
	defer l.done()
	if err := r.admission.enter(s.ctx, l.sliceBytes, !shape.NoWait); err != nil {
		return err
	}
	l.Stream = s.shared
	l.Trail = observed.trailOrNil()
	r.send(l.call)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued = append(s.queued, queued{l.call, l.outputs, l.sliceBytes, observed})
	if len(s.queued) == 1 {
		go s.collect(s.queued[0])
	}
	return nil
}

// waitForRoom waits until a dispatch can join the stream, or returns why none can.
func (s *Stream) waitForRoom(args []any, wait bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	limit := streamDepth - 1
	if len(s.queued) > limit && !wait {
		return cmp.Or(s.runErr, s.submitErr, requests.ErrQueueFull)
	}
	if slices.ContainsFunc(args, s.readsPendingOutput) {
		limit = 0
	}
	for len(s.queued) > limit {
		s.changed.Wait()
	}
	return cmp.Or(s.runErr, s.submitErr)
}

// readsPendingOutput reports whether an argument is an input slice that a queued dispatch has yet to write.
func (s *Stream) readsPendingOutput(arg any) bool {
	slice, ok := arg.(Slice)
	return ok && slice.in && slices.ContainsFunc(s.queued, func(q queued) bool { return slices.ContainsFunc(q.outputs, slice.overlaps) })
}

// collect receives the answers in order, as they come. So finished dispatches give up their places in the
// runtime's queue even if nobody calls Wait.
func (s *Stream) collect(q queued) {
	for more := true; more; {
		answer, err := s.runtime.receive(s.ctx, q.request)
		var report messages.Report
		if err == nil {
			report = deliver(answer, q.outputs)
		}
		s.runtime.admission.leave(q.bytes)
		s.runtime.endOperation(s.ctx, q.observed, report, err)

		s.mu.Lock()
		s.runErr = cmp.Or(s.runErr, err)
		if err == nil {
			s.reports = append(s.reports, report)
		}
		s.queued[0] = queued{} // so that its slices can be collected
		s.queued = s.queued[1:]
		more = len(s.queued) > 0
		if more {
			q = s.queued[0]
		}
		// To save wake-ups, a caller that is waiting for room is woken only once there is room for many.
		if !more || len(s.queued) == streamDepth*3/4 {
			s.changed.Broadcast()
		}
		s.mu.Unlock()
	}
}

// Wait returns when every queued dispatch has ended, and its results are in its
// slices. It has a report for each that has taken effect since the last Wait, and
// the error of the first that has not.
func (s *Stream) Wait() ([]messages.Report, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queued) > 0 {
		s.changed.Wait()
	}
	reports := s.reports
	s.reports = nil
	return reports, cmp.Or(s.runErr, s.submitErr)
}
