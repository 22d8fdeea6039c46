package extend

import (
	"context"
	"encoding/binary"
	"sync"

	"github.com/vyre-runtime/vyre/gpu"
)

// firstSequenceHandle is where the handles of sequences start. It is far from the handles that a
// device is likely to give its own pipelines.
const firstSequenceHandle gpu.Pipeline = 0xc5e9_d1a7 << 32

// stepRunner adds sequences to a device that lacks them, by launching one step after another.
type stepRunner struct {
	gpu.Device

	mu        sync.Mutex
	loaded    gpu.Pipeline // counts the sequences
	sequences map[gpu.Pipeline]*loadedSequence
	// kernels holds the loaded kernels that a new sequence may share.
	kernels map[gpu.Module]*sharedKernel
}

// sharedKernel is a pipeline that stays loaded while a sequence uses it.
type sharedKernel struct {
	module   gpu.Module
	pipeline gpu.Pipeline
	users    int
}

// loadedSequence is a sequence whose kernels are loaded on the device.
type loadedSequence struct {
	steps   []gpu.Step
	kernels []*sharedKernel
	// status is the memory in which a step records a trap. It holds zeros between runs.
	// The handle is 0 if no step takes a status.
	status      gpu.Memory
	statusBytes int

	// running is held during a run, and guards the fields below.
	running sync.Mutex
	// cache is nil unless the device can keep the steps bound.
	cache *stepCache
	args  []gpu.Arg
	trap  [gpu.SequenceStatusBytes]byte
	// mayHoldTrap means that status may not be zero, and must be cleared before the next run.
	mayHoldTrap bool
}

func newStepRunner(d gpu.Device) *stepRunner {
	return &stepRunner{Device: d, sequences: map[gpu.Pipeline]*loadedSequence{}, kernels: map[gpu.Module]*sharedKernel{}}
}

func (r *stepRunner) Unwrap() gpu.Device { return r.Device }

// find returns the sequence that a handle stands for, or nil if it stands for a kernel.
func (r *stepRunner) find(handle gpu.Pipeline) *loadedSequence {
	if handle < firstSequenceHandle {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sequences[handle]
}

func (r *stepRunner) Load(ctx context.Context, m gpu.Module) (gpu.Pipeline, error) {
	if m.Sequence == nil {
		return r.Device.Load(ctx, m)
	}
	if err := CheckSequence(m.Sequence); err != nil {
		return 0, err
	}
	s := &loadedSequence{steps: CloneSequence(m.Sequence).Steps}
	s.cache = newStepCache(r.Device, s.steps)
	if err := r.loadParts(ctx, s, m.Sequence.Kernels); err != nil {
		return 0, worse(err, r.unloadParts(ctx, s))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	handle := firstSequenceHandle + r.loaded
	r.loaded++
	r.sequences[handle] = s
	return handle, nil
}

func (r *stepRunner) loadParts(ctx context.Context, s *loadedSequence, modules []gpu.Module) (err error) {
	for _, m := range modules {
		k, err := r.acquireKernel(ctx, m)
		if err != nil {
			return err
		}
		s.kernels = append(s.kernels, k)
	}
	for i := range s.steps {
		s.statusBytes = max(s.statusBytes, s.steps[i].StatusBytes)
	}
	if s.statusBytes > 0 {
		s.status, err = r.Alloc(ctx, int64(s.statusBytes))
	}
	return err
}

// acquireKernel returns a module's shared kernel, and loads it if no other sequence has. Two sequences that
// are loaded at the same time may each get their own copy.
func (r *stepRunner) acquireKernel(ctx context.Context, m gpu.Module) (*sharedKernel, error) {
	r.mu.Lock()
	if k := r.kernels[m]; k != nil {
		k.users++
		r.mu.Unlock()
		return k, nil
	}
	r.mu.Unlock()

	pipeline, err := r.Device.Load(ctx, m)
	if err != nil {
		return nil, err
	}
	k := &sharedKernel{module: m, pipeline: pipeline, users: 1}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.kernels[m] = k
	return k, nil
}

func (r *stepRunner) Unload(ctx context.Context, handle gpu.Pipeline) error {
	r.mu.Lock()
	s := r.sequences[handle]
	delete(r.sequences, handle)
	r.mu.Unlock()
	if s == nil {
		return r.Device.Unload(ctx, handle)
	}
	s.running.Lock()
	defer s.running.Unlock()
	s.cache = nil // A launch that has already found the sequence is then refused by the device.
	return r.unloadParts(ctx, s)
}

func (r *stepRunner) unloadParts(ctx context.Context, s *loadedSequence) (err error) {
	ctx = context.WithoutCancel(ctx)
	for _, k := range s.kernels {
		if r.dropUser(k) {
			err = worse(err, r.Device.Unload(ctx, k.pipeline))
		}
	}
	if s.status != 0 {
		err = worse(err, r.Free(ctx, s.status))
	}
	return err
}

// dropUser removes one user of a kernel, and reports whether it was the last.
func (r *stepRunner) dropUser(k *sharedKernel) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	k.users--
	if k.users == 0 && r.kernels[k.module] == k {
		delete(r.kernels, k.module)
	}
	return k.users == 0
}

// Prepare implements [gpu.Preparer].
func (r *stepRunner) Prepare(ctx context.Context, l gpu.Launch) {
	s := r.find(l.Pipeline)
	if s == nil {
		gpu.Prepare(ctx, r.Device, l)
		return
	}
	s.running.Lock()
	defer s.running.Unlock()
	if s.cache != nil {
		s.cache.invalidate(l.Args)
		if s.cache.allAreBound() {
			return
		}
		s.bindSteps(ctx, &l)
	}
	// Preparing a step can make the device drop the code of an earlier step with the same kernel.
	// The second pass compiles that again.
	for range 2 {
		for i := range s.steps {
			if s.isBound(i) {
				continue
			}
			if step, err := s.launchOf(i, &l); err == nil {
				gpu.Prepare(ctx, r.Device, step)
			}
		}
	}
}

// bindSteps binds the steps that a run would otherwise have to bind, since binding may compile.
// It stops at an error, which the run will meet again and report.
func (s *loadedSequence) bindSteps(ctx context.Context, run *gpu.Launch) {
	if s.cache.Begin(ctx, *run) != nil {
		return
	}
	defer s.cache.End()
	for i := range s.steps {
		if s.isBound(i) {
			continue
		}
		l, err := s.launchOf(i, run)
		if err == nil {
			_, err = s.cache.bind(i, l)
		}
		if err != nil {
			return
		}
	}
}

// isBound reports whether the device has a step bound to the present arguments.
func (s *loadedSequence) isBound(step int) bool {
	return s.cache != nil && s.cache.states[step] == bound
}

func (r *stepRunner) Launch(ctx context.Context, l gpu.Launch) (gpu.Result, error) {
	s := r.find(l.Pipeline)
	if s == nil {
		return r.Device.Launch(ctx, l)
	}
	s.running.Lock()
	defer s.running.Unlock()
	result, err := r.run(ctx, s, &l)
	clear(s.args[:cap(s.args)])
	if err != nil && gpu.IsStale(err) {
		// The sequence will be loaded again, and must not share the stale pipelines.
		r.mu.Lock()
		defer r.mu.Unlock()
		clear(r.kernels)
	}
	return result, err
}

func (r *stepRunner) run(ctx context.Context, s *loadedSequence, l *gpu.Launch) (total gpu.Result, err error) {
	if len(l.Args) == 0 {
		return total, badSequence("its launch has no status")
	}
	if s.mayHoldTrap {
		if err := r.Write(ctx, s.status, 0, make([]byte, s.statusBytes)); err != nil {
			return total, err
		}
		s.mayHoldTrap = false
	}
	if s.cache != nil {
		if err := s.cache.Begin(ctx, *l); err != nil {
			return total, err
		}
		defer s.cache.End()
		s.cache.invalidate(l.Args)
	}
	for i := range s.steps {
		result, err := r.launchStep(ctx, s, i, l)
		if err != nil {
			s.mayHoldTrap = s.status != 0
			if i > 0 {
				err = partlyRun{err}
			}
			return total, err
		}
		total.Elapsed += result.Elapsed
		if !s.mayHaveTrapped(i) {
			continue
		}
		trapped, err := r.forwardTrap(ctx, s, i, l.Args[len(l.Args)-1])
		if err != nil {
			return total, partlyRun{err}
		}
		if trapped {
			break
		}
	}
	return total, nil
}

func (r *stepRunner) launchStep(ctx context.Context, s *loadedSequence, index int, run *gpu.Launch) (gpu.Result, error) {
	if !s.isBound(index) {
		l, err := s.launchOf(index, run)
		isBound := false
		if err == nil && s.cache != nil {
			isBound, err = s.cache.bind(index, l)
		}
		if err != nil {
			return gpu.Result{}, err
		}
		if !isBound {
			return r.Device.Launch(ctx, l)
		}
	}
	elapsed, bindAgain, err := s.cache.Run(index)
	if bindAgain {
		s.cache.states[index] = hasOldValues
	}
	return gpu.Result{Elapsed: elapsed}, err
}

// launchOf returns a step's launch. Its Args are valid until the next call.
func (s *loadedSequence) launchOf(index int, run *gpu.Launch) (_ gpu.Launch, err error) {
	step := &s.steps[index]
	s.args, err = AppendStepArgs(s.args[:0], step, run.Args, gpu.Arg{Memory: s.status})
	return gpu.Launch{
		Pipeline:    s.kernels[step.Kernel].pipeline,
		Grid:        step.Grid,
		Block:       step.Block,
		SharedBytes: step.SharedBytes,
		Cooperative: step.Cooperative,
		Args:        s.args,
		Purpose:     run.Purpose,
	}, err
}

// mayHaveTrapped reports whether the status of a step that has run is worth reading.
func (s *loadedSequence) mayHaveTrapped(step int) bool {
	return s.steps[step].CanTrap && (!s.isBound(step) || s.cache.Trapped(step))
}

// forwardTrap reads the status of a step that has run. If the step trapped, it copies the status
// and the step's index to the sequence's status.
func (r *stepRunner) forwardTrap(ctx context.Context, s *loadedSequence, step int, to gpu.Arg) (trapped bool, err error) {
	s.mayHoldTrap = true
	clear(s.trap[:])
	if err := r.Read(ctx, s.status, 0, s.trap[:min(s.steps[step].StatusBytes, gpu.TrappedStepAt)]); err != nil {
		return false, err
	}
	if binary.LittleEndian.Uint32(s.trap[:]) == 0 {
		s.mayHoldTrap = false
		return false, nil
	}
	binary.LittleEndian.PutUint32(s.trap[gpu.TrappedStepAt:], uint32(step))
	return true, r.Write(ctx, to.Memory, to.Offset, s.trap[:])
}

// partlyRun adds [gpu.ErrPartlyRun] to an error's causes, and keeps its text and class.
type partlyRun struct{ error }

func (e partlyRun) Unwrap() error { return e.error }

func (partlyRun) Is(target error) bool { return target == gpu.ErrPartlyRun }
