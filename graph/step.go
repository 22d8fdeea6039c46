package graph

import (
	"context"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/engine/frontier"
	"github.com/vyre-runtime/vyre/engine/kernel"
	"github.com/vyre-runtime/vyre/graph/internal/kernels"
)

// formats is a set of the data structures in which the device holds the frontier.
type formats uint8

const (
	queue formats = 1 << iota
	bitset
)

// stepKernel describes a kernel of package kernels that runs a step.
type stepKernel struct {
	entry string
	// needs is the format in which the kernel reads the frontier, and produces is the format in which it
	// writes the next. If produces is 0, the kernel only marks vertices, and a collect has to follow it.
	needs, produces formats
	// shape returns the grid for a step.
	shape func(*traversal) vyre.Shape
}

var (
	startKernel         = stepKernel{"Start", 0, queue, (*traversal).sweepShape}
	collectKernel       = stepKernel{"Collect", 0, bitset, (*traversal).sweepShape}
	countKernel         = stepKernel{"CountBits", 0, bitset, (*traversal).wordShape}
	listKernel          = stepKernel{"ListBits", 0, queue | bitset, (*traversal).wordShape}
	hybridPushKernel    = stepKernel{"HybridPush", queue, 0, (*traversal).blockTeamShape}
	pushRowsKernel      = stepKernel{"HybridPushRows", queue, 0, (*traversal).rowShape}
	pullUnreachedKernel = stepKernel{"HybridPullUnreached", bitset, queue | bitset, (*traversal).wordShape}
	stepKernels         = map[frontier.Topology]stepKernel{
		frontier.WarpSparse: {"WarpSparse", queue, queue, (*traversal).warpTeamShape},
		frontier.Sparse:     {"Sparse", queue, queue, (*traversal).blockTeamShape},
		frontier.Dense:      {"Dense", bitset, bitset, (*traversal).sweepShape},
		frontier.BlockDense: {"BlockDense", bitset, bitset, (*traversal).sweepShape},
		frontier.FusedWave:  {"Fused", queue, queue, nil},
	}
)

// start makes the first frontier.
func (t *traversal) start(ctx context.Context) error {
	next, _, err := t.launchOne(ctx, startKernel, t.previousStep())
	if err == nil && t.isUnionFind { // Union-find has no source, and starts from every vertex with work.
		next, err = t.collect(ctx, listKernel, t.previousStep())
	}
	t.frontier = next
	t.step.Frontier = next.Vertices
	return err
}

// previousStep returns the current step with its number reduced by one. A kernel writes the frontier of the
// step after the one that it is given, so with this it writes the current frontier.
func (t *traversal) previousStep() kernels.Step {
	step := t.step
	step.Number--
	return step
}

// advance takes one step, or many if they are fused.
func (t *traversal) advance(ctx context.Context, topology frontier.Topology) error {
	k := t.kernelFor(topology)
	if err := t.ensureFormat(ctx, k.needs); err != nil {
		return err
	}
	if k.produces == 0 && t.defersFarVertices() && t.stride == 0 {
		// Sparse steps move the bound without knowing the nearest distance, and may have left it far ahead.
		current, err := t.collect(ctx, listKernel, t.previousStep())
		if err != nil {
			return err
		}
		t.setBoundFromNearest(current, t.strideAfter(kernels.Tally{}, current))
	}
	if k.produces == 0 && t.forced == "" {
		t.setHorizon()
	}
	if topology == frontier.FusedWave {
		return t.runFused(ctx, k)
	}
	next, m, err := t.launchOne(ctx, k, t.step)
	if err != nil {
		return err
	}
	t.graph.runtime.AddMeasurement(t.workload(), m)
	if k.needs == bitset || k.produces == 0 {
		t.work += int64(t.step.Vertices) // The step looks at every vertex.
	}
	switch k.produces {
	case 0:
		return t.finishMarking(ctx, next)
	case bitset: // A sweep leaves its bits uncounted.
		if next, _, err = t.launchOne(ctx, countKernel, t.step); err != nil {
			return err
		}
	}
	t.recordStep(topology, next)
	return nil
}

func (t *traversal) kernelFor(topology frontier.Topology) stepKernel {
	switch {
	case topology != frontier.Hybrid:
		return stepKernels[topology]
	case t.shouldPull() && t.fewAreUnreached():
		return pullUnreachedKernel
	case t.shouldPull():
		return stepKernels[frontier.BlockDense]
	case t.isCPU:
		return pushRowsKernel
	}
	return hybridPushKernel
}

// finishMarking ends a step that has only marked vertices. pushed counts the vertices and arcs that it pushed from.
func (t *traversal) finishMarking(ctx context.Context, pushed kernels.Tally) error {
	k := listKernel
	if t.visitsOnce && t.canPull() && int64(pushed.Arcs) > int64(t.step.Vertices/8) {
		k = countKernel // The next step will most likely pull.
	}
	next, err := t.collect(ctx, k, t.step)
	if err != nil {
		return err
	}
	next.Deferred = pushed.Deferred
	stride := t.strideAfter(pushed, next)
	t.recordStep(frontier.Hybrid, next)
	t.setBoundFromNearest(next, stride)
	return nil
}

// collect makes a bitset of the vertices that a step has marked, and then counts or lists them.
func (t *traversal) collect(ctx context.Context, then stepKernel, step kernels.Step) (kernels.Tally, error) {
	if _, _, err := t.launchOne(ctx, collectKernel, step); err != nil {
		return kernels.Tally{}, err
	}
	next, _, err := t.launchOne(ctx, then, step)
	return next, err
}

// ensureFormat converts the frontier to a format, unless the device has that already.
func (t *traversal) ensureFormat(ctx context.Context, form formats) (err error) {
	switch {
	case t.formats&form != 0:
	case form == bitset:
		_, _, err = t.launchOne(ctx, collectKernel, t.previousStep())
	default:
		_, _, err = t.launchOne(ctx, listKernel, t.previousStep())
	}
	return err
}

// runFused runs steps in one launch for as long as they stay small.
func (t *traversal) runFused(ctx context.Context, k stepKernel) error {
	const mostWork = 1 << 26 // This keeps a launch well within a kernel's time limit.
	tallies := make([]kernels.Tally, t.fusibleSteps())
	grid := t.computeUnits
	threads := kernels.BlockThreads
	limits := kernels.Limits{Step: 2 * t.smallWork(), Launch: min(mostWork, t.workLeft())}
	isSmall := t.frontier.Work() <= limits.Step
	switch {
	case isSmall && t.isCPU:
		grid = 1 // Cores would wait for each other longer than they work.
		if t.step.Number >= minFusibleSteps && t.frontier.Vertices <= kernel.WarpSize {
			threads = kernel.WarpSize // A core pays for each idle thread, in each of many steps.
		}
	case t.forced != "":
		limits.Step = mostWork
	}
	m, err := t.launch(ctx, k, vyre.Grid(grid).Block(threads), t.step, limits, tallies)
	if err != nil {
		return err
	}
	for _, next := range tallies {
		m.Waves++
		t.recordStep(frontier.FusedWave, next)
		if limits.Stops(next) {
			break
		}
	}
	t.graph.runtime.AddMeasurement(t.workload(), m)
	return nil
}

// fusibleSteps is the limit on the steps of one fused launch. It grows with the number of steps so far.
func (t *traversal) fusibleSteps() int {
	const most, growth = 1 << 16, 4
	return min(max(growth*int(t.step.Number), minFusibleSteps), most)
}
