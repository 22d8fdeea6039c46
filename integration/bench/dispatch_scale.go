package main

import (
	"fmt"
	"time"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu/cpu"
)

func init() {
	register("dispatch/buffers", dispatchAmongManyBuffers)
	register("dispatch/queue", dispatchBehindALongQueue)
}

// dispatchAmongManyBuffers dispatches on each of many buffers in turn. Every dispatch also reads one shared
// table, and the device has room for only some of the buffers. The cost of a dispatch should not grow with
// the number of buffers.
func dispatchAmongManyBuffers(s *session) {
	const words = 1024
	among := func(count int) contender {
		rt := s.start(cpu.New(cpu.Options{Engine: s.engine, MemoryBytes: int64(count)*words*2 + 1<<20}), vyre.Config{})
		sample := must(rt.CompileGo(s.ctx, dispatchKernels, "Sample"))
		table := must(vyre.Upload(s.ctx, rt, []uint32{1}, vyre.ReadOnly()))
		var sums []*vyre.Buffer[uint32]
		for range count {
			sums = append(sums, must(vyre.NewBuffer[uint32](s.ctx, rt, words)))
		}
		rounds, got := uint32(0), []uint32{0}
		return func() time.Duration {
			took := timed(func() {
				for _, sum := range sums {
					check(sample.Dispatch(s.ctx, oneThread, table, sum))
				}
			})
			rounds++
			check(sums[0].Read(s.ctx, 0, got))
			if got[0] != rounds {
				failf("a sum is %d after %d rounds", got[0], rounds)
			}
			return took / time.Duration(count)
		}
	}
	times := s.bestTimes(among(s.scaled(40_000)), among(s.scaled(4000)))
	s.report(row{unit: "us", ours: us(times[0]), peer: us(times[1]), peerName: "a tenth of the buffers"})
}

// dispatchBehindALongQueue has callers take turns on one buffer, which leaves the
// other devices idle. The cost of a dispatch should not grow with the queue.
func dispatchBehindALongQueue(s *session) {
	config := vyre.Config{Store: vyre.StoreConfig{MemoryOnly: true}}
	for i := range 8 {
		config.Devices = append(config.Devices, cpu.New(cpu.Options{Name: fmt.Sprint("cpu:", i), Engine: s.engine}))
	}
	rt := must(vyre.Start(s.ctx, config))
	defer rt.Close(s.ctx)
	count := must(rt.CompileGo(s.ctx, dispatchKernels, "Count"))
	counter := must(vyre.NewBuffer[uint32](s.ctx, rt, 1))
	call := func(int) error { return count.Dispatch(s.ctx, oneThread, counter) }
	times := s.bestTimes(concurrently(s.scaled(4000), s.scaled(40_000), call), concurrently(s.scaled(400), s.scaled(40_000), call))
	got := []uint32{0}
	check(counter.Read(s.ctx, 0, got))
	if int64(got[0]) != rt.Stats().Succeeded {
		failf("the counter is %d after %d dispatches", got[0], rt.Stats().Succeeded)
	}
	s.report(row{unit: "us", ours: us(times[0]), peer: us(times[1]), peerName: "a tenth of the callers"})
}
