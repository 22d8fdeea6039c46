package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu"
)

func init() {
	register("dispatch/process", dispatchInProcess)
	register("dispatch/worker", dispatchThroughWorker)
	register("dispatch/callers", dispatchWithManyCallers)
	register("dispatch/copy", copyToWorker)
}

const (
	dispatchKernels = `package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

func Empty(t *kernel.Thread) {}

func Count(t *kernel.Thread, count []uint32) { count[0]++ }

// Sample adds up a word of each page.
func Sample(t *kernel.Thread, data, sum []uint32) {
	for i := 0; i < len(data); i += 1024 {
		sum[0] += data[i]
	}
}

func Last(t *kernel.Thread, data, last []uint32) { last[0] = data[len(data)-1] }
`
	emptyPTX = ".version 6.3\n.target sm_75\n.address_size 64\n.visible .entry empty() { ret; }"
	// roundTrips is how many round trips one turn has. The turn's time is their median, since the fastest
	// is only one on which the scheduler happened to have nothing to do.
	roundTrips = 10_000
)

var oneThread = vyre.Grid(1).Block(1)

func (s *session) emptyDispatch(device gpu.Opener) func() {
	empty := must(s.start(device, vyre.Config{}).CompileGo(s.ctx, dispatchKernels, "Empty"))
	return func() { check(empty.Dispatch(s.ctx, oneThread)) }
}

// medianRoundTrip returns a contender that makes many round trips, and gives their median time.
func (s *session) medianRoundTrip(roundTrip func()) contender {
	times := make([]time.Duration, s.scaled(roundTrips))
	return func() time.Duration {
		for i := range times {
			times[i] = timed(roundTrip)
		}
		return median(times)
	}
}

// emptyOnPoCL returns a contender that launches an empty kernel on PoCL. It tries PoCL's threads pinned
// and unpinned, and gives the better median.
func (s *session) emptyOnPoCL() contender {
	host := s.buildC("pocl_host.c", poclRoot, "OpenCL")
	dir := s.tempDir()
	buffer := filepath.Join(dir, "buffer")
	check(os.WriteFile(buffer, make([]byte, 4), 0o600))
	return func() time.Duration {
		best := maxDuration
		for pinned := range 2 {
			var fastest, first, typical time.Duration
			env := poclEnv("POCL_CACHE_DIR="+dir, fmt.Sprint("POCL_AFFINITY=", pinned))
			times := s.output(env, host, s.file("empty.cl"), "empty", fmt.Sprint(s.scaled(roundTrips)), "1", "1", "1", "1", "@"+buffer)
			must(fmt.Sscan(times, &fastest, &first, &typical))
			best = min(best, typical)
		}
		return best
	}
}

func dispatchInProcess(s *session) {
	inGo := s.emptyDispatch(s.cpu(0))
	empty := must(s.start(s.cpu(0), vyre.Config{}).CompilePTX(s.ctx, emptyPTX, ""))
	inPTX := func() { check(empty.Dispatch(s.ctx, oneThread)) }
	var pocl contender
	note := s.tryPeer(func() { pocl = s.emptyOnPoCL() })
	times := s.bestTimes(s.medianRoundTrip(inGo), s.medianRoundTrip(inPTX), pocl)
	s.report(row{unit: "us", ours: us(max(times[0], times[1])), peer: us(times[2]), peerName: "PoCL", target: atMost(0.4), note: note})
	s.report(row{name: "allocations", unit: "allocations", target: atMost(4),
		ours: max(testing.AllocsPerRun(s.scaled(roundTrips), inGo), testing.AllocsPerRun(s.scaled(roundTrips), inPTX))})
}

func dispatchThroughWorker(s *session) {
	bare := s.socketRoundTrip()
	times := s.bestTimes(s.medianRoundTrip(s.emptyDispatch(s.cpuWorker())), s.medianRoundTrip(s.emptyDispatch(s.cpu(0))), s.medianRoundTrip(bare))
	s.report(row{unit: "us", ours: us(times[0]), peer: us(times[1] + times[2]), peerName: "in process + a socket pair", target: atMost(1.5),
		note: fmt.Sprintf("%.1f + %.1f us", us(times[1]), us(times[2]))})
}

func (s *session) needWorkers() {
	if runtime.GOOS != "linux" {
		skipf("workers need Linux")
	}
}

// concurrently returns a contender that divides a number of calls among concurrent callers. It gives
// the total time divided by the number of calls.
func concurrently(callers, calls int, call func(caller int) error) contender {
	errs := make([]error, callers)
	each := calls / callers
	return func() time.Duration {
		took := timed(func() {
			var all sync.WaitGroup
			for caller := range callers {
				all.Go(func() {
					for i := 0; i < each && errs[caller] == nil; i++ {
						errs[caller] = call(caller)
					}
				})
			}
			all.Wait()
		})
		check(errors.Join(errs...))
		return took / time.Duration(callers*each)
	}
}

func dispatchWithManyCallers(s *session) {
	s.needWorkers()
	rt := s.start(s.cpuWorker(), vyre.Config{})
	total := s.scaled(32_000)
	empty := must(rt.CompileGo(s.ctx, dispatchKernels, "Empty"))
	costWith := func(callers int) contender {
		return concurrently(callers, total, func(int) error { return empty.Dispatch(s.ctx, oneThread) })
	}

	count := must(rt.CompileGo(s.ctx, dispatchKernels, "Count"))
	counter := must(vyre.NewBuffer[uint32](s.ctx, rt, 1))
	want, got := 0, []uint32{0}
	streamed := func() time.Duration {
		stream := rt.NewStream(s.ctx)
		steps := s.scaled(roundTrips)
		took := timed(func() {
			for range steps {
				check(stream.Dispatch(count, oneThread, counter))
			}
			want += len(must(stream.Wait()))
		})
		return took / time.Duration(steps)
	}
	waited := s.medianRoundTrip(func() { check(count.Dispatch(s.ctx, oneThread, counter)); want++ })

	times := s.bestTimes(costWith(64), costWith(1), streamed, waited)
	check(counter.Read(s.ctx, 0, got))
	if int(got[0]) != want {
		failf("the counter is %d after %d dispatches", got[0], want)
	}
	s.report(row{unit: "us", ours: us(times[0]), peer: us(times[1]), peerName: "one caller", target: atMost(0.25)})
	s.report(row{name: "stream", unit: "us", ours: us(times[2]), peer: us(times[3]), peerName: "waiting for each"})
}

// copyToWorker times a whole dispatch that takes the data as a slice.
func copyToWorker(s *session) {
	s.needWorkers()
	data := make([]uint32, s.scaled(256<<20)/4)
	other := make([]uint32, s.scaled(256<<20)/4)
	var sum uint32
	for i := range data {
		data[i] = uint32(i) * 2654435761
		if i%1024 == 0 {
			sum += data[i]
		}
	}
	rt := s.start(s.cpuWorker(), vyre.Config{})
	send := func(entry string, want uint32) func() {
		pipeline := must(rt.CompileGo(s.ctx, dispatchKernels, entry))
		got := []uint32{0}
		return func() {
			check(pipeline.Dispatch(s.ctx, oneThread, vyre.In(data), vyre.Out(got)))
			if got[0] != want {
				failf("%s found %d, want %d", entry, got[0], want)
			}
		}
	}
	send("Sample", sum)()
	times := s.bestTimes(s.repeating(send("Last", data[len(data)-1])), s.repeating(func() { copy(other, data) }))
	s.report(row{unit: "ms", ours: ms(times[0]), peer: ms(times[1]), peerName: "one copy", target: atMost(2.2)})
}
