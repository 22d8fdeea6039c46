package main

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/engine/frontier"
)

func init() {
	register("megakernel/slices", func(s *session) { batchAgainstDispatches(s, ownSlices, smallItem) })
	register("megakernel/widths", func(s *session) { batchAgainstDispatches(s, ownSlices, 32, smallItem) })
	register("megakernel/ragged", func(s *session) { batchAgainstDispatches(s, ownSlices, 16, 32, smallItem, 48) })
	register("megakernel/buffer", func(s *session) { batchAgainstDispatches(s, sharedBuffer, smallItem) })
	register("megakernel/stream", batchAgainstStream)
	register("megakernel/waves", fusedAgainstUnfused)
}

// smallItem is the number of elements, and of threads, in an item of full width.
const smallItem = 64

// These name the argument oneBuffer of [smallItems].
const sharedBuffer, ownSlices = true, false

const smallKernels = `package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

func Scale(t *kernel.Thread, n uint32, in, out []uint32) {
	if i := t.Global.X; i < len(in) {
		out[i] = out[i]*3 + in[i]*n
	}
}

func Hash(t *kernel.Thread, n uint32, in, out []uint32) {
	x := in[t.Global.X] + n
	out[t.Global.X] ^= (x ^ x>>15) * 0x2c1b3c6d
}

func Reverse(t *kernel.Thread, n uint32, in, out []uint32) {
	tile := kernel.Shared[[64]uint32](t)
	tile[t.Local.X] = in[t.Local.X]
	t.Sync()
	out[t.Local.X] += tile[len(in)-1-t.Local.X] + n
}
`

func startSmallKernels(s *session) (rt *vyre.Runtime, pipelines []*vyre.Pipeline) {
	if runtime.GOOS != "linux" {
		skipf("workers need Linux")
	}
	rt = s.start(s.cpuWorker(), vyre.Config{})
	for _, entry := range []string{"Scale", "Hash", "Reverse"} {
		pipelines = append(pipelines, must(rt.CompileGo(s.ctx, smallKernels, entry)))
	}
	return rt, pipelines
}

// smallItems returns count items, which cycle through the pipelines and the widths, and a function that
// returns their results. If oneBuffer is set they all write one buffer, and otherwise each has its own slice.
func smallItems(s *session, rt *vyre.Runtime, pipelines []*vyre.Pipeline, count int, oneBuffer bool, widths ...int) (items []vyre.Item, results func() []uint32) {
	in := make([]uint32, count*smallItem)
	out := make([]uint32, count*smallItem)
	for i := range in {
		in[i] = uint32(i) * 2654435761
	}
	buffer := must(vyre.NewBuffer[uint32](s.ctx, rt, smallItem))
	for i := range count {
		width := widths[i%len(widths)]
		args := []any{uint32(i), vyre.In(in[i*smallItem:][:width]), vyre.InOut(out[i*smallItem:][:width])}
		if oneBuffer {
			args[2] = buffer
		}
		items = append(items, vyre.Item{Pipeline: pipelines[i%len(pipelines)], Shape: vyre.Grid(1).Block(width), Args: args})
	}
	return items, func() []uint32 {
		if oneBuffer {
			check(buffer.Read(s.ctx, 0, out[:smallItem]))
		}
		return out
	}
}

// timeAndCompare returns the best times, in milliseconds, of two ways of doing the same work. It fails
// unless they leave the same results.
func timeAndCompare(s *session, ours, peer func(), ourResults, peerResults func() []uint32) (oursMS, peerMS float64) {
	once := func(work func()) contender { return func() time.Duration { return timed(work) } }
	ours() // This first run compiles, or gives the planner its samples.
	peer()
	best := s.bestTimes(once(ours), once(peer))
	if !slices.Equal(ourResults(), peerResults()) {
		failf("one launch and separate dispatches gave different results")
	}
	return ms(best[0]), ms(best[1])
}

func batchAgainstDispatches(s *session, oneBuffer bool, widths ...int) {
	rt, pipelines := startSmallKernels(s)
	megakernel := must(rt.CompileMegakernel(s.ctx, pipelines...))
	count := s.scaled(10_000)
	batch, batchResults := smallItems(s, rt, pipelines, count, oneBuffer, widths...)
	singles, singleResults := smallItems(s, rt, pipelines, count, oneBuffer, widths...)
	var report vyre.LaunchReport
	ours, peer := timeAndCompare(s, func() { report = must(megakernel.Run(s.ctx, batch)) }, func() {
		for _, item := range singles {
			check(item.Pipeline.Dispatch(s.ctx, item.Shape, item.Args...))
		}
	}, batchResults, singleResults)
	s.report(row{unit: "ms", ours: ours, peer: peer, peerName: fmt.Sprint(count, " dispatches"), target: atMost(0.1),
		note: fmt.Sprintf("%d launch, with a kernel of %.2f ms", report.Launches, ms(report.KernelTime))})
}

// batchAgainstStream compares with dispatches that do not wait for each other.
func batchAgainstStream(s *session) {
	rt, pipelines := startSmallKernels(s)
	megakernel := must(rt.CompileMegakernel(s.ctx, pipelines...))
	count := s.scaled(10_000)
	batch, batchResults := smallItems(s, rt, pipelines, count, ownSlices, smallItem)
	singles, singleResults := smallItems(s, rt, pipelines, count, ownSlices, smallItem)
	ours, peer := timeAndCompare(s, func() { must(megakernel.Run(s.ctx, batch)) }, func() {
		stream := rt.NewStream(s.ctx)
		for _, item := range singles {
			check(stream.Dispatch(item.Pipeline, item.Shape, item.Args...))
		}
		must(stream.Wait())
	}, batchResults, singleResults)
	s.report(row{unit: "ms", ours: ours, peer: peer, peerName: fmt.Sprint("a stream of ", count)})
}

// fusedAgainstUnfused runs a chain of small waves in two ways: as the planner chooses, and unfused.
func fusedAgainstUnfused(s *session) {
	rt, pipelines := startSmallKernels(s)
	chain := func(topology frontier.Topology, report *vyre.WavesReport) (run func(), results func() []uint32) {
		items, results := smallItems(s, rt, pipelines, s.scaled(2000), sharedBuffer, smallItem)
		var waves []vyre.Wave
		var dependencies []frontier.Dependency
		for i, item := range items {
			waves = append(waves, vyre.Wave{Pipeline: item.Pipeline, Shape: item.Shape, Args: item.Args, OutputBytes: 4096})
			if i > 0 {
				dependencies = append(dependencies, frontier.Dependency{Before: uint64(i - 1), After: uint64(i)})
			}
		}
		return func() {
			*report = must(rt.RunWaves(s.ctx, vyre.Workload{}, waves, dependencies, vyre.ForceTopology(topology)))
		}, results
	}
	var chosen, apart vyre.WavesReport
	planned, plannedResults := chain("", &chosen)
	unfused, unfusedResults := chain(frontier.Sparse, &apart)
	ours, peer := timeAndCompare(s, planned, unfused, plannedResults, unfusedResults)
	s.report(row{unit: "ms", ours: ours, peer: peer, peerName: fmt.Sprint(apart.Launches, " launches"),
		note: fmt.Sprintf("%s in %d", chosen.Plan.Topology, chosen.Launches)})
}
