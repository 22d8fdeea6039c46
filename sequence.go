package vyre

import (
	"context"
	"runtime"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/host"
)

// Sequence is dispatches, copies and fills that were recorded once, to be run many times:
//
//	sequence, err := rt.Record(ctx, func(r *vyre.Recorder) {
//		squares := vyre.Temp[uint32](r, n)
//		r.Dispatch(square, vyre.Threads(n), vyre.Param(0), squares)
//		r.Dispatch(addAt, vyre.Threads(n), squares, state, vyre.Param(1))
//	})
//	err = sequence.Run(ctx, vyre.In(x), position)
//
// A run is one dispatch: it takes effect wholly or not at all, and is retried as a whole. On a GPU
// it is one launch of a CUDA graph. It is safe for concurrent use.
type Sequence struct{ recording *host.Recording }

// Record returns the sequence that a function records, ready on every device that can run it. It can
// have up to 4,096 steps and 256 arguments.
//
// A mistake is a [*StepError], with the step and the line that recorded it. The sequence does not
// need its pipelines to be kept, but its runs fail once one of its buffers is released.
func (r *Runtime) Record(ctx context.Context, record func(*Recorder)) (*Sequence, error) {
	s, err := r.record(ctx, record)
	if err != nil {
		return nil, err
	}
	if err := s.recording.Prepare(ctx); err != nil {
		s.Release()
		return nil, err
	}
	return s, nil
}

// record returns a sequence that is not yet compiled.
func (r *Runtime) record(ctx context.Context, record func(*Recorder)) (*Sequence, error) {
	switch {
	case r == nil:
		return nil, errNilRuntime
	case record == nil:
		return nil, diag.New("the function that records is nil", "pass one that calls the Recorder's methods")
	}
	recording, err := r.host.Record(ctx, func(recorder *host.Recorder) { record(&Recorder{recorder, ctx, r}) })
	if err != nil {
		return nil, err
	}
	s := &Sequence{recording}
	host.ReleaseWhenCollected(r.host, s, recording)
	return s, nil
}

// Run runs the sequence once, and waits until the results are in the caller's slices. It takes one
// argument for each [Param], as [Pipeline.Dispatch] would. Whatever the error, neither a slice nor
// a buffer has changed, unless it is a [Scratch] buffer. A bad argument or a trap is a [*StepError] that wraps the usual error.
//
// The first run whose views are aligned or overlap in a new way waits for a compile. The time limit
// is the sum of the steps' own, and [Config.KernelTimeout] once if any step has none.
func (s *Sequence) Run(ctx context.Context, args ...any) error {
	_, err := s.run(ctx, args, false)
	return err
}

// RunWithReport is [Sequence.Run], and says where the sequence ran and for how long.
func (s *Sequence) RunWithReport(ctx context.Context, args ...any) (Report, error) {
	return s.run(ctx, args, true)
}

func (s *Sequence) run(ctx context.Context, args []any, isTimed bool) (Report, error) {
	if s == nil || s.recording == nil {
		return Report{}, diag.New("the sequence is unset", "make it with Runtime.Record")
	}
	report, err := s.recording.Run(ctx, args, isTimed)
	runtime.KeepAlive(s)
	return report, err
}

// Release frees the sequence, once the runs that are under way have finished. Later ones fail with
// [ErrReleased]. It does not wait, and may be called again. [Runtime.Close] and the garbage
// collector release a sequence too.
func (s *Sequence) Release() {
	if s != nil && s.recording != nil {
		s.recording.Release()
	}
}
