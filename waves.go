package vyre

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/vyre-runtime/vyre/engine/frontier"
	"github.com/vyre-runtime/vyre/internal/fusion"
)

// Wave is one dispatch of a [Workload]. Its first fields are those of
// [Pipeline.Dispatch].
type Wave struct {
	Pipeline *Pipeline
	Shape    Shape
	Args     []any
	// FrontierBytes, ScratchBytes and OutputBytes count against the budget.
	FrontierBytes, ScratchBytes, OutputBytes uint64
	// Active counts the nodes that it works on. Zero means one for each thread.
	Active uint64
}

// WavesReport describes how waves were run.
type WavesReport struct {
	LaunchReport
	Plan frontier.Plan
}

// WaveError is a run of waves that stopped.
type WaveError struct {
	// Wave is the index of the wave that failed, or -1 if the failure belongs to no single wave.
	Wave int
	// Finished lists the waves that took effect, in the plan's order. No other
	// changed anything.
	Finished []int
	Err      error
}

func (e *WaveError) Error() string {
	if e.Wave < 0 {
		return fmt.Sprintf("the waves: %v", e.Err)
	}
	return fmt.Sprintf("wave %d: %v", e.Wave, e.Err)
}

func (e *WaveError) Unwrap() error { return e.Err }

// WavesOption adjusts a run of waves.
type WavesOption func(*wavesOptions)

type wavesOptions struct{ topology frontier.Topology }

// ForceTopology overrules the planner, unless it is empty. Waves that cannot run
// that way are refused.
func ForceTopology(t frontier.Topology) WavesOption { return func(o *wavesOptions) { o.topology = t } }

// RunWaves plans waves, runs the plan and waits for it. Under every topology the
// effect is that of dispatching the waves one after another, group by group.
//
// [frontier.FusedWave] is one cooperative launch of a megakernel that is made of
// their kernels. It is chosen once the workload's waves have been measured as short,
// and never for kernels that [Runtime.CompileMegakernel] refuses. Under any other
// topology each wave is a dispatch.
//
// Waves that cannot be planned are a [*frontier.Error]. Any other failure is a
// [*WaveError], which says what has taken effect. Every wave's arguments and shape
// are checked before any runs.
func (r *Runtime) RunWaves(ctx context.Context, w Workload, waves []Wave, dependencies []frontier.Dependency, options ...WavesOption) (WavesReport, error) {
	planner := &wavePlanner{runtime: r, workload: w, dependencies: dependencies, needs: make([]frontier.Wave, len(waves))}
	for i := range waves {
		planner.needs[i] = frontier.Wave{FrontierBytes: waves[i].FrontierBytes, ScratchBytes: waves[i].ScratchBytes, OutputBytes: waves[i].OutputBytes}
	}
	result, err := fusion.Waves{
		Runtime: r.host,
		Cache:   &r.fusedWaves,
		Count:   len(waves),
		Wave: func(i int) (fusion.Dispatch, uint64) {
			wave := &waves[i]
			return fusion.Dispatch{Kernel: wave.Pipeline.kernelOrNil(), Spec: &wave.Shape.spec, Args: wave.Args}, wave.Active
		},
		Nodes:   w.Graph.NodeCount,
		Planner: planner,
		Forced:  apply(wavesOptions{}, options).topology,
	}.Run(ctx)
	runtime.KeepAlive(waves)

	if err != nil && !errors.As(err, new(*frontier.Error)) {
		err = &WaveError{Wave: result.Failed, Finished: result.Finished, Err: err}
	}
	return WavesReport{LaunchReport(result.Report), result.Plan}, err
}

// wavePlanner lets one run of waves use the runtime's planner.
type wavePlanner struct {
	runtime      *Runtime
	workload     Workload
	needs        []frontier.Wave
	dependencies []frontier.Dependency
}

func (p *wavePlanner) Plan(active uint64, mayFuse bool) (frontier.Plan, error) {
	workload := p.workload
	if !mayFuse {
		workload.FusionPressure = new(0.0)
	}
	return p.runtime.Plan(workload, active, p.needs, p.dependencies)
}

func (p *wavePlanner) Measure(launch Report, elapsed time.Duration, waves int, readbackBytes uint64) {
	p.runtime.AddMeasurement(p.workload, Measurement{Report: launch, Elapsed: elapsed, Waves: waves, ReadbackBytes: readbackBytes})
}
