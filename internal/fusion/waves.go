package fusion

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/engine/frontier"
	"github.com/vyre-runtime/vyre/internal/host"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/workqueue"
	"github.com/vyre-runtime/vyre/messages"
)

// Waves are dispatches that depend on each other.
type Waves struct {
	Runtime *host.Runtime
	Cache   *Cache
	Count   int
	// Wave returns wave i, and how many nodes it works on. Zero means one node for each thread.
	Wave func(i int) (d Dispatch, active uint64)
	// Nodes is the number of nodes in the graph.
	Nodes   uint64
	Planner Planner
	// Forced overrules the planner's topology, unless it is empty.
	Forced frontier.Topology
}

// Planner plans one run of waves, and learns from its launches.
type Planner interface {
	// Plan returns a plan for waves whose largest frontier has active nodes.
	Plan(active uint64, mayFuse bool) (frontier.Plan, error)
	// Measure records a launch of some waves. readbackBytes is the total that the run has read
	// back so far. An elapsed time of 0 means that the launch's overhead was not measured.
	Measure(launch messages.Report, elapsed time.Duration, waves int, readbackBytes uint64)
}

// WavesResult describes a run of waves, as far as it got.
type WavesResult struct {
	Report
	Plan frontier.Plan
	// Failed is the index of the wave that failed, or -1. If one failed, Finished lists the waves that took effect.
	Failed   int
	Finished []int
}

// Run checks every wave, plans them and runs the plan.
func (w Waves) Run(ctx context.Context) (WavesResult, error) {
	run := waveRun{Waves: w, maker: newItemMaker(w.Runtime, w.Count), result: WavesResult{Failed: -1}}
	defer run.maker.free()
	err := run.prepare()
	if err == nil {
		err = run.run(ctx)
	}
	return run.result, err
}

// waveRun is the state of one run of waves.
type waveRun struct {
	Waves
	maker   *itemMaker
	members []*host.Kernel
	// fused lists the items of the fused launch, in the order that they run.
	fused []*batchItem
	// active is the size of the largest frontier, and readback is the bytes read back so far.
	active, readback uint64
	result           WavesResult
}

func (r *waveRun) prepare() error {
	kernels := make([]*host.Kernel, r.Count)
	for i := range r.Count {
		wave, active := r.Wave(i)
		item, err := r.maker.make(i, wave)
		if err != nil {
			r.result.Failed = i
			return err
		}
		r.active = max(r.active, cmp.Or(active, min(item.threads(), r.Nodes)))
		kernels[i] = wave.Kernel
	}
	r.members = distinct(kernels)
	for i, k := range kernels {
		r.maker.items[i].Kernel, _ = slices.BinarySearchFunc(r.members, k, compareIDs)
	}
	return nil
}

// threads returns the number of threads in an item. A count above 2^40 is not exact, so that it cannot overflow.
func (item *batchItem) threads() uint64 {
	threads := uint64(1)
	for axis := range item.Grid {
		threads = min(threads*uint64(item.Grid[axis]), 1<<40) * uint64(item.Block[axis])
	}
	return threads
}

func (r *waveRun) run(ctx context.Context) error {
	unfusable := engine.CheckFusable(programsOf(r.members)...)
	if err := r.plan(unfusable == nil); err != nil || r.Count == 0 {
		return err
	}
	if r.result.Plan.Topology != frontier.FusedWave {
		return r.runSeparately(ctx)
	}
	err := unfusable
	if err == nil {
		err = r.runFused(ctx)
	}
	if err == nil {
		return nil
	}
	return r.runAfterFailedFusion(ctx, err)
}

// runAfterFailedFusion runs the waves one by one if that can help. Nothing has changed yet but scratch buffers.
func (r *waveRun) runAfterFailedFusion(ctx context.Context, failure error) error {
	// The waves before a trap take effect under any other topology, so they do here too,
	// unless undoing the launch has lost a scratch buffer.
	if abort, ok := errors.AsType[*workqueue.Abort](failure); ok && abort.Item < len(r.fused) {
		if slices.ContainsFunc(r.maker.items, func(item batchItem) bool { return item.writesScratch }) {
			r.result.Failed = r.fused[abort.Item].index
			return abort.Trap
		}
		return r.runSeparately(ctx)
	}
	mayWorkSeparately := mayWorkInParts(failure) || errors.Is(failure, requests.ErrQuarantined)
	if r.Forced != "" || !mayWorkSeparately {
		return failure
	}
	if err := r.plan(false); err != nil {
		return err
	}
	return r.runSeparately(ctx)
}

func (r *waveRun) plan(mayFuse bool) (err error) {
	r.result.Plan, err = r.Planner.Plan(r.active, mayFuse)
	if err == nil && r.Forced != "" {
		r.result.Plan, err = r.result.Plan.WithTopology(r.Forced)
	}
	return err
}

func (r *waveRun) runFused(ctx context.Context) error {
	plan := &r.result.Plan
	var readback uint64
	for _, group := range plan.Groups {
		first := len(r.fused)
		for _, i := range group {
			if item := &r.maker.items[i]; !item.doesNothing() {
				item.Barrier = len(r.fused) == first
				r.fused = append(r.fused, item)
				readback += item.readbackBytes
			}
		}
	}
	if len(r.fused) == 0 {
		return nil
	}
	// The slices of all groups are on the device at once.
	room := plan.Memory.BudgetBytes - plan.Memory.GraphBytes
	report, err := launcher{members: r.members, cache: r.Cache, waves: true, maxBytes: room}.launch(ctx, r.maker, r.fused)
	if err != nil {
		return err
	}
	// The time spent packing and compiling is not launch overhead, so no elapsed time is reported.
	r.measure(report, 0, len(r.fused), readback)
	return nil
}

func (r *waveRun) runSeparately(ctx context.Context) error {
	order := slices.Concat(r.result.Plan.Groups...)
	for done, i := range order {
		wave, _ := r.Wave(i)
		start := time.Now()
		report, err := wave.runAlone(ctx)
		if err != nil {
			r.result.Failed = i
			r.result.Finished = order[:done]
			return err
		}
		r.measure(report, time.Since(start), 1, r.maker.items[i].readbackBytes)
	}
	return nil
}

// measure tells the planner of a launch. It reports the bytes that the whole run has read back,
// since a fused launch would read them all back at once.
func (r *waveRun) measure(launch messages.Report, elapsed time.Duration, waves int, readback uint64) {
	r.result.add(launch)
	r.readback += readback
	r.Planner.Measure(launch, elapsed, waves, r.readback)
}
