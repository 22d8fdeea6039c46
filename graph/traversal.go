package graph

import (
	"context"
	"errors"
	"time"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine/frontier"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/graph/internal/kernels"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// scratchAttempts is how many attempts of a traversal use scratch buffers. Later ones use ordinary buffers, which
// the runtime restores. So a traversal ends even if devices are lost faster than it can finish.
const scratchAttempts = 3

// traversal is the state of one run of an algorithm, across all its attempts.
type traversal struct {
	graph *Resident
	*algorithm
	traversalOptions
	deviceLimits
	first  kernels.Step
	report Report
	// setupTime is spent on compiling, reversing the arcs and first launches. [Report.Elapsed] leaves it out.
	setupTime time.Duration
	attempt
}

// attempt is the part of a traversal's state that starts afresh after a device loss.
type attempt struct {
	*workspace
	step kernels.Step
	// frontier describes the next step's input, and formats says how the device holds it.
	frontier kernels.Tally
	formats  formats
	// These are for a breadth-first search. settledVertices and settledArcs are the totals of the earlier
	// frontiers, and sizes lists each frontier's number of vertices.
	settledVertices, settledArcs int64
	sizes                        []int32
	// work sums the vertices and arcs that the steps have looked at.
	work int64
	// stride is how far the bound is beyond the nearest vertex, or 0 if that is not known.
	stride     float64
	hadHorizon bool
}

// deviceLimits describes the devices that may run a step. computeUnits and isCPU come from the device with
// the fewest compute units.
type deviceLimits struct {
	computeUnits int
	hasGridSync  bool
	// isCPU means that the compute units are a CPU's cores.
	isCPU bool
}

func commonLimits(rt *vyre.Runtime) deviceLimits {
	var m deviceLimits
	for _, d := range rt.Devices() {
		if d.Down {
			continue
		}
		if units := d.Profile.ComputeUnits; units > 0 && (m.computeUnits == 0 || units < m.computeUnits) {
			m.computeUnits, m.isCPU = units, d.Profile.IsCPU
		}
		m.hasGridSync = m.hasGridSync || d.Profile.Capabilities.Has(devices.GridSync)
	}
	m.computeUnits = max(m.computeUnits, 1)
	return m
}

func (r *Resident) newTraversalFrom(a *algorithm, source int64, options []TraversalOption) (*traversal, error) {
	index, found := r.vertices.Index(source)
	if !found {
		return nil, r.vertices.missing(string(r.vertices.AppendID(nil, source)))
	}
	return r.newTraversal(a, index, options)
}

func (r *Resident) newTraversal(a *algorithm, source int, options []TraversalOption) (*traversal, error) {
	t := &traversal{graph: r, algorithm: a, deviceLimits: commonLimits(r.runtime), first: r.firstStep(source)}
	for _, option := range options {
		if option != nil {
			option(&t.traversalOptions)
		}
	}
	switch {
	case t.forced == "":
		return t, nil
	case t.forced == frontier.FusedWave && !t.hasGridSync && r.runtime.Ready():
		return nil, diag.New("fused_wave needs a device with grid sync, and there is none", "force another topology, or none")
	}
	return t, t.forced.Validate()
}

// run takes all of a traversal's steps, and calls fetch to read the result. It starts again if the
// workspace is lost, and once if the device runs out of memory.
func (t *traversal) run(ctx context.Context, fetch func() error) error {
	began := time.Now()
	defer func() { t.report.Elapsed = time.Since(began) - t.setupTime }()
	wasFull := false
	for ; ; t.report.Reruns++ {
		isScratch := t.isScratch()
		w, err := t.graph.acquireWorkspace(ctx, t.algorithm, isScratch)
		if err != nil {
			return err
		}
		// After an error the workspace is not reused, since some of its buffers may have been lost without
		// reporting it yet.
		err = t.runAttempt(ctx, w, fetch)
		if err == nil && isScratch && t.graph.keepsWorkspaces() {
			t.graph.returnWorkspace(t.algorithm, w)
		} else {
			w.release()
		}
		failure, _ := errors.AsType[*vyre.DeviceError](err)
		switch {
		case isScratch && errors.Is(err, vyre.ErrScratchLost):
			t.graph.dropReversed()
		case failure != nil && failure.Class == gpu.OutOfMemory && !wasFull:
			wasFull = true
			t.graph.releaseSpares() // The runtime cannot evict scratch.
		default:
			return err
		}
	}
}

func (t *traversal) isScratch() bool { return t.report.Reruns < scratchAttempts }

func (t *traversal) runAttempt(ctx context.Context, w *workspace, fetch func() error) error {
	t.attempt = attempt{workspace: w, step: t.first}
	t.report.Steps = map[frontier.Topology]int{}
	err := t.start(ctx)
	for err == nil && (t.frontier.Vertices > 0 || t.needsHorizonPull()) {
		err = t.takeNextAction(ctx)
	}
	if err != nil {
		return err
	}
	if !t.graph.keepsWorkspaces() {
		w.releaseFrontiers() // This makes room for the result.
	}
	return fetch()
}

func (t *traversal) takeNextAction(ctx context.Context) error {
	switch {
	case t.needsHorizonPull():
		return t.pullBeyondHorizon(ctx)
	case t.workLeft() <= 0:
		return t.finishByDijkstra(ctx)
	}
	topology, err := t.chooseTopology()
	if err != nil {
		return err
	}
	return t.advance(ctx, topology)
}

// recordStep accounts for a finished step, and makes next the current frontier.
func (t *traversal) recordStep(topology frontier.Topology, next kernels.Tally) {
	t.report.Steps[topology]++
	if t.visitsOnce {
		t.settledVertices += int64(t.frontier.Vertices)
		t.settledArcs += int64(t.frontier.Arcs)
		t.sizes = append(t.sizes, int32(t.frontier.Vertices))
	}
	opened := int64(t.frontier.Vertices - next.Deferred)
	t.work += int64(t.frontier.Vertices) + int64(t.frontier.Arcs)*opened/int64(t.frontier.Vertices)
	t.step = t.step.Next(next)
	t.frontier = next
	t.stride = 0
}
