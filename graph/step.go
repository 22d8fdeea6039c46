package graph

import (
	"context"
	"errors"
	"time"
	"unsafe"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/engine/frontier"
	"github.com/vyre-runtime/vyre/engine/kernel"
	"github.com/vyre-runtime/vyre/graph/internal/kernels"
)

// forms is a set of the ways in which the device holds a frontier.
type forms uint8

const (
	queue forms = 1 << iota
	bitset
)

// stepKernel describes one of package kernels.
type stepKernel struct {
	entry         string
	needs, leaves forms
	// perBlock is how many vertices keep a block busy: the frontier's if it needs
	// the queue, and else the graph's.
	perBlock int
}

var (
	startKernel      = stepKernel{"Start", 0, queue | bitset, kernels.BlockThreads}
	collectKernel    = stepKernel{"Collect", 0, queue | bitset, kernels.BlockThreads}
	bitsKernel       = stepKernel{"CollectBits", 0, bitset, kernels.BlockThreads}
	hybridPushKernel = stepKernel{"HybridPush", queue, 0, 1}
	stepKernels      = map[frontier.Topology]stepKernel{
		frontier.WarpSparse: {"WarpSparse", queue, queue, kernels.BlockThreads / kernel.WarpSize},
		frontier.Sparse:     {"Sparse", queue, queue, 1},
		frontier.Hybrid:     {"HybridPull", bitset, queue | bitset, kernels.BlockThreads},
		frontier.Dense:      {"Dense", bitset, bitset, kernels.BlockThreads},
		frontier.BlockDense: {"BlockDense", bitset, bitset, kernels.RunVertices},
		frontier.FusedWave:  {"Fused", queue, queue, 1},
	}
)

// start makes the first frontier.
func (t *traversal) start(ctx context.Context) error {
	left, _, err := t.launchOne(ctx, startKernel, t.previousStep())
	t.frontier, t.step.Frontier = left, left.Vertices
	return err
}

func (t *traversal) previousStep() kernels.Step {
	step := t.step
	step.Number--
	return step
}

// advance takes one step, or many if they are fused.
func (t *traversal) advance(ctx context.Context, topology frontier.Topology) error {
	k := stepKernels[topology]
	if topology == frontier.Hybrid && !t.pulls() {
		k = hybridPushKernel
	}
	if err := t.convert(ctx, k.needs); err != nil {
		return err
	}
	if topology == frontier.FusedWave {
		return t.fuse(ctx, k)
	}
	left, m, err := t.launchOne(ctx, k, t.step)
	if err != nil {
		return err
	}
	t.graph.runtime.AddMeasurement(t.workload(), m)
	if k.needs == bitset || k.leaves == 0 {
		t.work += int64(t.step.Vertices) // It takes a sweep.
	}
	if k.leaves == 0 {
		deferred := left.Deferred
		if left, _, err = t.launchOne(ctx, collectKernel, t.step); err != nil {
			return err
		}
		left.Deferred = deferred
	}
	t.record(topology, left)
	return nil
}

// convert has the device hold the frontier in a form, if it does not yet.
func (t *traversal) convert(ctx context.Context, form forms) (err error) {
	switch {
	case t.forms&form != 0:
	case form == bitset:
		_, _, err = t.launchOne(ctx, bitsKernel, t.previousStep())
	default:
		_, _, err = t.launchOne(ctx, collectKernel, t.previousStep())
	}
	return err
}

// fuse runs steps in one launch for as long as they stay small.
func (t *traversal) fuse(ctx context.Context, k stepKernel) error {
	const mostWork = 1 << 26 // It keeps a launch well within a kernel's time limit.
	tallies := make([]kernels.Tally, t.fusibleSteps())
	blocks, threads, limits := t.units, kernels.BlockThreads, kernels.Limits{Step: 2 * t.smallWork(), Launch: min(mostWork, t.workLeft())}
	switch small := t.frontier.Work() <= limits.Step; {
	case small && t.isHost:
		blocks = 1 // Cores would wait for each other longer than they work.
		if t.step.Number >= fewestFusible && t.frontier.Vertices <= kernel.WarpSize {
			threads = kernel.WarpSize // A core pays for each idle thread, in each of many steps.
		}
	case t.forced != "":
		limits.Step = mostWork
	}
	m, err := t.launch(ctx, k, vyre.Grid(blocks).Block(threads), t.step, limits, tallies)
	if err != nil {
		return err
	}
	for _, left := range tallies {
		m.Waves++
		if t.record(frontier.FusedWave, left); limits.Stops(left) {
			break
		}
	}
	t.graph.runtime.AddMeasurement(t.workload(), m)
	return nil
}

const (
	tallyBytes    = int(unsafe.Sizeof(kernels.Tally{}))
	fewestFusible = 1 << 12
)

// fusibleSteps is the room in a fused launch, which grows as the traversal proves long.
func (t *traversal) fusibleSteps() int {
	const most, growth = 1 << 16, 4
	return min(max(growth*int(t.step.Number), fewestFusible), most)
}

func (t *traversal) launchOne(ctx context.Context, k stepKernel, step kernels.Step) (kernels.Tally, vyre.Measurement, error) {
	vertices := t.graph.vertices.Len()
	if k.needs == queue {
		const workPerBlock = 1024
		vertices = int(min(int64(t.frontier.Vertices), int64(k.perBlock)*(1+t.frontier.Work()/workPerBlock)))
	}
	tallies := make([]kernels.Tally, 1)
	m, err := t.launch(ctx, k, t.grid(vertices, k.perBlock), step, kernels.Limits{}, tallies)
	return tallies[0], m, err
}

// grid has enough blocks to even out the units' loads. The kernels loop over the rest.
func (t *traversal) grid(vertices, perBlock int) vyre.Shape {
	const blocksPerUnit = 16
	return vyre.Grid(min((vertices+perBlock-1)/perBlock, blocksPerUnit*t.units)).Block(kernels.BlockThreads)
}

func (t *traversal) launch(ctx context.Context, k stepKernel, shape vyre.Shape, step kernels.Step, limits kernels.Limits, tallies []kernels.Tally) (m vyre.Measurement, err error) {
	dispatch := func(pull *pullRows) (err error) {
		// A buffer takes device memory only once a kernel is given it.
		out, in := t.graph.out, pull.rowBuffers
		if !t.weighs {
			out.weights, in.weights = t.graph.none.weights, t.graph.none.weights
		}
		m, err = t.dispatch(ctx, kernels.Source{Algorithm: t.name, Entry: k.entry}, shape, step, limits, vyre.Out(tallies),
			out.offsets, out.ends, out.weights, in.offsets, in.ends, in.weights, pull.guides, t.marks, t.touched, t.distances, t.queues, t.bitsets)
		return err
	}
	if k.needs == bitset && !t.joins {
		err = t.pull(ctx, dispatch)
	} else {
		err = dispatch(&pullRows{t.graph.none, t.graph.none.ends})
	}
	m.ReadbackBytes, t.forms = uint64(len(tallies)*tallyBytes), k.leaves
	return m, err
}

// pull gives a dispatch the arcs by their target. If the workspace is not scratch,
// a loss has taken only those, and the step can be tried again.
func (t *traversal) pull(ctx context.Context, dispatch func(*pullRows) error) error {
	for tries := 1; ; tries++ {
		began := time.Now()
		err := t.graph.withPullRows(ctx, t.weighs, func(rows *pullRows) error {
			if t.report.Reruns == 0 {
				t.excused += time.Since(began)
			}
			return dispatch(rows)
		})
		if t.isScratch() || tries == scratchAttempts || !errors.Is(err, vyre.ErrScratchLost) {
			return err
		}
	}
}
