package cudriver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/extend"
	"github.com/vyre-runtime/vyre/internal/statuschain"
)

// The limits of a sequence, which set the size of [sequenceStaging].
const (
	maxSteps      = 1 << 13
	maxTableBytes = 1 << 20
)

// sequence is a loaded gpu.Sequence. A run of it is one launch of a CUDA graph: see graph.go.
type sequence struct {
	// mu is held during a run, and while the sequence is unloaded.
	mu       sync.Mutex
	unloaded bool
	steps    []step
	// relay is nil unless a step needs relayModule.
	relay   *sharedKernel
	canTrap bool

	// users maps the index of a run's argument to the steps that take it.
	users map[int][]int
	// varying marks the arguments that change from run to run, and so should be indirect.
	// replan is set when more have been marked since the steps' variants were chosen.
	varying        map[int]bool
	hasRun, replan bool
	tableBytes     int64

	graph
}

// step is one kernel of a sequence.
type step struct {
	gpu.Step
	source  *kernelSource
	variant variant
	kernel  *sharedKernel
	// mayBeIncomplete means that the step may trap or be skipped, and so leave its results unwritten.
	mayBeIncomplete bool
	// tableStart is where the step's part of the table begins. tableOffsets holds the offset of each
	// indirect parameter within that part.
	tableOffsets []int64
	tableStart   int64

	node
}

// needsRelay reports whether the step must be followed by [relayModule].
func (s *step) needsRelay() bool { return s.CanTrap && !s.source.chained }

// sharedKernel stays loaded while any sequence uses it.
type sharedKernel struct {
	*kernel
	module   gpu.Module
	pipeline gpu.Pipeline
	users    int
}

// sequences holds a device's sequences and their kernels. It has a mutex of its own, since
// kernels are compiled without the device's lock.
type sequences struct {
	mu       sync.Mutex
	byHandle map[gpu.Pipeline]*sequence
	kernels  map[gpu.Module]*sharedKernel
}

func (all *sequences) find(handle gpu.Pipeline) *sequence {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byHandle[handle]
}

// loadSequence is LoadCompiled for a sequence. It uses and returns machine code only for the
// kernels that run unchanged, and not for variants.
func (d *device) loadSequence(ctx context.Context, recorded *gpu.Sequence, cached [][]byte) (p gpu.Pipeline, images [][]byte, err error) {
	s, err := d.newSequence(recorded)
	if err != nil {
		return 0, nil, err
	}
	defer func() {
		if err != nil {
			_ = d.releaseSequence(ctx, s) // If the context is dead, err says so.
		}
	}()
	images = make([][]byte, len(recorded.Kernels))
	if len(cached) != len(images) {
		cached = slices.Clone(images)
	}
	for i := range s.steps {
		st := &s.steps[i]
		var image, compiled []byte
		if st.variant.isUnchanged() {
			image = cached[st.Kernel]
		}
		if st.kernel, compiled, err = d.acquireKernel(ctx, st.source.module(st.variant), image); err != nil {
			return 0, nil, err
		}
		if st.variant.isUnchanged() && compiled != nil {
			images[st.Kernel] = compiled
		}
		if st.needsRelay() && s.relay == nil {
			if s.relay, _, err = d.acquireKernel(ctx, relayModule, nil); err != nil {
				return 0, nil, err
			}
		}
	}
	err = d.exclusively(ctx, func() error {
		if err := d.checkSteps(s); err != nil {
			return err
		}
		d.lastHandle++
		p = gpu.Pipeline(d.lastHandle)
		d.sequences.mu.Lock()
		defer d.sequences.mu.Unlock()
		d.sequences.byHandle[p] = s
		return nil
	})
	return p, images, err
}

func (d *device) newSequence(recorded *gpu.Sequence) (*sequence, error) {
	if err := extend.CheckSequence(recorded); err != nil {
		return nil, err
	}
	if len(recorded.Steps) > maxSteps {
		return nil, diag.New(fmt.Sprintf("the sequence has %d steps, and a GPU allows %d", len(recorded.Steps), maxSteps), "split it")
	}
	sources := make([]*kernelSource, len(recorded.Kernels))
	for i, m := range recorded.Kernels {
		var err error
		if sources[i], err = readKernelSource(m); err != nil {
			return nil, err
		}
	}
	s := &sequence{users: map[int][]int{}, varying: map[int]bool{}}
	for i, recordedStep := range extend.CloneSequence(recorded).Steps {
		if recordedStep.StatusBytes > statuschain.RecordBytes {
			return nil, diag.New(fmt.Sprintf("step %d has a status of %d bytes, and a GPU allows %d", i, recordedStep.StatusBytes, statuschain.RecordBytes),
				"pass a larger one as an argument")
		}
		s.steps = append(s.steps, step{Step: recordedStep, source: sources[recordedStep.Kernel]})
		s.canTrap = s.canTrap || recordedStep.CanTrap
		for _, arg := range recordedStep.Args {
			users := s.users[arg.From]
			isListed := len(users) > 0 && users[len(users)-1] == i
			if arg.Value == nil && !isListed {
				s.users[arg.From] = append(users, i)
			}
		}
	}
	orderSteps(s.steps)
	return s, nil
}

// checkSteps returns an error if the GPU cannot run one of a sequence's steps.
func (d *device) checkSteps(s *sequence) error {
	for i := range s.steps {
		st := &s.steps[i]
		l := gpu.Launch{Pipeline: st.kernel.pipeline, Grid: st.Grid, Block: st.Block, SharedBytes: st.SharedBytes, Cooperative: st.Cooperative}
		if _, err := d.checkLaunch(&l); err != nil {
			return err
		}
	}
	return nil
}

// acquireKernel returns a module's shared kernel, and loads it if no other step has. If the kernel had to
// be compiled, its machine code is returned too.
func (d *device) acquireKernel(ctx context.Context, m gpu.Module, cached []byte) (_ *sharedKernel, image []byte, err error) {
	all := &d.sequences
	all.mu.Lock()
	if k := all.kernels[m]; k != nil {
		k.users++
		all.mu.Unlock()
		return k, nil, nil
	}
	all.mu.Unlock()

	k := &sharedKernel{module: m, users: 1}
	if k.pipeline, image, err = d.loadKernel(ctx, m, cached); err != nil {
		return nil, nil, err
	}
	err = d.exclusively(context.WithoutCancel(ctx), func() error {
		k.kernel = d.kernels[k.pipeline]
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.kernels[m] = k
	return k, image, nil
}

// releaseKernel undoes one acquireKernel, and unloads the kernel after its last use. k may be nil.
func (d *device) releaseKernel(ctx context.Context, k *sharedKernel) error {
	if k == nil {
		return nil
	}
	all := &d.sequences
	all.mu.Lock()
	k.users--
	isUnused := k.users == 0
	if isUnused && all.kernels[k.module] == k {
		delete(all.kernels, k.module)
	}
	all.mu.Unlock()
	if !isUnused {
		return nil
	}
	return d.unloadKernel(context.WithoutCancel(ctx), k.pipeline)
}

func (d *device) Unload(ctx context.Context, p gpu.Pipeline) error {
	d.sequences.mu.Lock()
	s := d.sequences.byHandle[p]
	delete(d.sequences.byHandle, p)
	d.sequences.mu.Unlock()
	if s == nil {
		return d.unloadKernel(ctx, p)
	}
	return d.releaseSequence(ctx, s)
}

// releaseSequence frees a sequence's graph and kernels. It returns the last error, since one that
// spoils the context is repeated by every later call.
func (d *device) releaseSequence(ctx context.Context, s *sequence) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unloaded = true
	last := d.exclusively(context.WithoutCancel(ctx), func() error { return d.destroyGraph(s) })
	for i := range s.steps {
		last = cmp.Or(d.releaseKernel(ctx, s.steps[i].kernel), last)
	}
	return cmp.Or(d.releaseKernel(ctx, s.relay), last)
}
