package graph

import (
	"context"
	"errors"
	"time"
	"unsafe"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/graph/internal/kernels"
)

const (
	tallyBytes = int(unsafe.Sizeof(kernels.Tally{}))

	// minFusibleSteps is the lowest value of [traversal.fusibleSteps].
	minFusibleSteps = 1 << 12
)

// launchOne launches a step kernel for a single step, and returns that step's tally.
func (t *traversal) launchOne(ctx context.Context, k stepKernel, step kernels.Step) (kernels.Tally, vyre.Measurement, error) {
	tallies := make([]kernels.Tally, 1)
	m, err := t.launch(ctx, k, k.shape(t), step, kernels.Limits{}, tallies)
	return tallies[0], m, err
}

// launch launches a step kernel with the rows that it reads, and records the formats in which it leaves the
// frontier.
func (t *traversal) launch(ctx context.Context, k stepKernel, shape vyre.Shape, step kernels.Step, limits kernels.Limits, tallies []kernels.Tally) (m vyre.Measurement, err error) {
	dispatch := func(pull *pullRows) (err error) {
		// A buffer takes device memory only once it is passed to a kernel, so leave out weights that are
		// not read.
		out, in := t.graph.out, pull.rowBuffers
		if !t.isWeighted {
			out.weights, in.weights = t.graph.emptyRows.weights, t.graph.emptyRows.weights
		}
		m, err = t.dispatch(ctx, t.name.Entry(k.entry), shape, vyre.In([]kernels.Step{step}), limits, vyre.Out(tallies),
			out.offsets, out.ends, out.weights, in.offsets, in.ends, in.weights, pull.guides, t.marks, t.touched, t.distances, t.queues, t.bitsets)
		return err
	}
	switch {
	case t.isUnionFind && t.graph.symmetric != nil:
		err = dispatch(&pullRows{t.graph.emptyRows, t.graph.symmetric.guides})
	case k.needs == bitset && !t.isUnionFind:
		err = t.dispatchPull(ctx, dispatch)
	default:
		err = dispatch(&pullRows{t.graph.emptyRows, t.graph.emptyRows.ends})
	}
	m.ReadbackBytes = uint64(len(tallies) * tallyBytes)
	t.formats = k.produces
	return m, err
}

// dispatchPull calls dispatch with the rows of incoming arcs. If the workspace is not scratch, a device
// loss wipes only those rows, so the step is tried again.
func (t *traversal) dispatchPull(ctx context.Context, dispatch func(*pullRows) error) error {
	for tries := 1; ; tries++ {
		began := time.Now()
		err := t.graph.withPullRows(ctx, t.isWeighted, func(rows *pullRows) error {
			if t.report.Reruns == 0 {
				t.setupTime += time.Since(began)
			}
			return dispatch(rows)
		})
		if t.isScratch() || tries == scratchAttempts || !errors.Is(err, vyre.ErrScratchLost) {
			return err
		}
	}
}

// dispatch launches one kernel, and measures the launch.
func (t *traversal) dispatch(ctx context.Context, entry string, shape vyre.Shape, args ...any) (m vyre.Measurement, err error) {
	began := time.Now()
	pipeline, isNew, err := t.graph.pipeline(ctx, entry)
	if err != nil {
		return m, err
	}
	compiled := time.Now()
	m.Report, err = pipeline.DispatchWithReport(ctx, shape, args...)
	m.Elapsed = time.Since(compiled)
	// A device finishes compiling a kernel, and fetches its buffers, at its first launch.
	t.setupTime += compiled.Sub(began)
	if isNew && err == nil && m.Report.Retries == 0 {
		t.setupTime += m.Elapsed - m.Report.KernelTime
	}
	t.report.Launches += 1 + m.Report.Retries
	return m, err
}
