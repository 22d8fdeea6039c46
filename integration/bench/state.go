package main

import (
	"errors"
	"testing"
	"time"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu"
)

func init() {
	register("state/small-update", func(s *session) { costBySize(s, (*filteredIndex).updateAndQuery) })
	register("state/trap", func(s *session) { costBySize(s, (*filteredIndex).queryAfterTrap) })
	register("sequence/process", func(s *session) { sequenceOverhead(s, s.cpu(0)) })
	register("sequence/worker", func(s *session) { sequenceOverhead(s, s.cpuWorker()) })
}

const filterKernel = `package kernels

import (
	"sync/atomic"

	"github.com/vyre-runtime/vyre/engine/kernel"
)

// Filter appends the positions of a value to a list, whose first word counts them.
func Filter(t *kernel.Thread, index []uint32, first int, value uint32, found []uint32) {
	if i := first + t.Global.X; index[i] == value {
		found[atomic.AddUint32(&found[0], 1)%15+1] = uint32(i)
	}
}`

// filteredIndex is a large buffer that gets small writes and small queries.
type filteredIndex struct {
	*session
	filter       *vyre.Pipeline
	index, found *vyre.Buffer[uint32]
	value, count uint32
}

func (x *filteredIndex) update() {
	x.value++
	check(x.index.Write(x.ctx, int(x.value%1024), []uint32{x.value}))
}

func (x *filteredIndex) query() {
	check(x.filter.Dispatch(x.ctx, vyre.Threads(1024), x.index, 0, x.value, x.found))
	x.count++
	got := make([]uint32, 16)
	check(x.found.Read(x.ctx, 0, got))
	if got[0] != x.count || got[x.count%15+1] != x.value%1024 {
		failf("query %d found %v", x.count, got)
	}
}

func (x *filteredIndex) updateAndQuery() time.Duration {
	return timed(func() {
		x.update()
		x.query()
	})
}

// queryAfterTrap makes a query trap, and times the next query.
func (x *filteredIndex) queryAfterTrap() time.Duration {
	x.update()
	check(x.filter.Dispatch(x.ctx, vyre.Threads(1024), x.index, 0, x.value, x.found))
	x.count++
	if err := x.filter.Dispatch(x.ctx, vyre.Threads(1024), x.index, x.index.Len(), x.value, x.found); !errors.As(err, new(*vyre.TrapError)) {
		failf("a query past the end gave %v", err)
	}
	return timed(x.query)
}

// costBySize compares a request's median time on indices of 300 MB and of 3 MB.
func costBySize(s *session, request func(*filteredIndex) time.Duration) {
	on := func(bytes int) contender {
		rt := s.start(s.cpu(0), vyre.Config{})
		content := make([]uint32, s.scaled(bytes)/4)
		x := &filteredIndex{session: s, filter: must(rt.CompileGo(s.ctx, filterKernel, ""))}
		x.index = must(vyre.Upload(s.ctx, rt, content))
		x.found = must(vyre.NewBuffer[uint32](s.ctx, rt, 16))
		times := make([]time.Duration, s.scaled(300))
		return func() time.Duration {
			for i := range times {
				times[i] = request(x)
			}
			return median(times)
		}
	}
	times := s.bestTimes(on(300e6), on(3e6))
	s.report(row{unit: "us", ours: us(times[0]), peer: us(times[1]), peerName: "an index of 3 MB", target: atMost(2)})
}

// sequenceOverhead runs 100 dependent one-thread kernels, whose own time is next to nothing.
func sequenceOverhead(s *session, device gpu.Opener) {
	const steps = 100
	rt := s.start(device, vyre.Config{})
	count := must(rt.CompileGo(s.ctx, dispatchKernels, "Count"))
	counter := must(vyre.NewBuffer[uint32](s.ctx, rt, 1))
	sequence := must(rt.Record(s.ctx, func(r *vyre.Recorder) {
		for range steps {
			r.Dispatch(count, oneThread, counter)
		}
	}))
	var want uint32
	run := func() {
		check(sequence.Run(s.ctx))
		want += steps
	}
	stream := func() {
		stream := rt.NewStream(s.ctx)
		for range steps {
			check(stream.Dispatch(count, oneThread, counter))
		}
		want += uint32(len(must(stream.Wait())))
	}
	medianOf := func(work func()) contender {
		times := make([]time.Duration, s.scaled(200))
		return func() time.Duration {
			for i := range times {
				times[i] = timed(work)
			}
			return median(times)
		}
	}
	times := s.bestTimes(medianOf(run), medianOf(stream))
	allocations := testing.AllocsPerRun(s.scaled(200), run)
	got := []uint32{0}
	check(counter.Read(s.ctx, 0, got))
	if got[0] != want {
		failf("the counter is %d after %d kernels", got[0], want)
	}
	s.report(row{unit: "us", ours: us(times[0]), peer: us(times[1]), peerName: "a stream", target: atMost(0.25)})
	s.report(row{name: "allocations", unit: "allocations", ours: allocations, target: atMost(10)})
}
