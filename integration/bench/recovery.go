package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu"
)

func init() {
	register("recovery/kill/slices", func(s *session) { recoveryAfterKill(s, vyre.InOut(make([]uint32, 256))) })
	register("recovery/kill/buffer", func(s *session) { recoveryAfterKill(s, nil) })
	register("recovery/journal/process", func(s *session) { journalling(s, s.cpu(0)) })
	register("recovery/journal/worker", func(s *session) { journalling(s, s.cpuWorker()) })
}

// stepKernel works in place, so running it twice or in part shows in the result.
const stepKernel = `package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

func Step(t *kernel.Thread, state, previous []uint32) {
	if i := t.Global.X; i < len(state) {
		previous[i] = state[i]
		state[i] = state[i]*3 + %d
	}
}
`

// onlyChild returns the only child of this process. That is the worker, if the benchmark has one runtime
// and no other program running.
func onlyChild() *os.Process {
	var pids []string
	for _, list := range must(filepath.Glob("/proc/self/task/*/children")) {
		text, _ := os.ReadFile(list) // a thread may have ended
		pids = append(pids, strings.Fields(string(text))...)
	}
	if len(pids) != 1 {
		skipf("/proc lists %d children of this process, so the worker cannot be identified", len(pids))
	}
	return must(os.FindProcess(must(strconv.Atoi(pids[0]))))
}

// recoveryAfterKill times from a worker's SIGKILL to the next right answer, with 100 pipelines compiled. The
// peer is the time to start a worker and get its first reply. state is the kernel's first argument. If it
// is nil a buffer is used, so a journal of two kernels has to be replayed as well.
func recoveryAfterKill(s *session, state any) {
	if runtime.GOOS != "linux" {
		skipf("workers need Linux")
	}
	pipelines := s.scaled(100)
	device := s.cpuWorker()
	events := make(chan vyre.Event, 100*pipelines)
	rt := s.start(device, vyre.Config{Events: events})
	var steps []*vyre.Pipeline
	for i := range pipelines {
		steps = append(steps, must(rt.CompileGo(s.ctx, fmt.Sprintf(stepKernel, i+1), "Step")))
	}
	if state == nil {
		state = must(vyre.NewBuffer[uint32](s.ctx, rt, 256))
	}
	var model uint32
	previous := make([]uint32, 256)
	step := func(i int) {
		check(steps[i].Dispatch(s.ctx, vyre.Threads(256), state, vyre.Out(previous)))
		if previous[255] != model {
			failf("got %d, want %d", previous[255], model)
		}
		model = model*3 + 1 + uint32(i)
	}

	var starts, recoveries []time.Duration
	for round := range s.scaled(40) {
		i := round * 37 % pipelines
		step(i)
		victim := onlyChild()
		recoveries = append(recoveries, timed(func() {
			check(victim.Kill())
			step(i)
		}))
		for recompiled := 0; recompiled < pipelines; {
			select {
			case e := <-events:
				if e.Kind == vyre.RecompiledPipeline {
					recompiled++
				}
			case <-time.After(time.Minute):
				failf("only %d of %d pipelines were recompiled", recompiled, pipelines)
			}
		}

		var bare gpu.Device
		starts = append(starts, timed(func() { bare = must(device.Open(s.ctx)) }))
		check(bare.Close())
	}
	s.report(row{unit: "ms", ours: ms(median(recoveries)), peer: ms(median(starts)), peerName: "a worker's start", target: atMost(2)})
}

const churnKernel = `package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

func Churn(t *kernel.Thread, rounds int32, state []uint32) {
	x := state[t.Global.X]
	for range rounds {
		x = (x ^ x>>15) * 0x2c1b3c6d + 1
	}
	state[t.Global.X] = x
}
`

// journalling measures the cost of the journal. It runs kernels of 1 ms over 64 MiB of buffers, with the
// default limits, until there have been ten checkpoints for each buffer. The peer is the same loop over
// scratch buffers, which have no journal, and the two take turns.
func journalling(s *session, device gpu.Opener) {
	buffers := s.scaled(64)
	words := 1 << 18
	rt := s.start(device, vyre.Config{})
	churn := must(rt.CompileGo(s.ctx, churnKernel, "Churn"))
	rounds := 8.0
	var journalled, scratch []*vyre.Buffer[uint32]
	for range buffers {
		journalled = append(journalled, must(vyre.NewBuffer[uint32](s.ctx, rt, words)))
		scratch = append(scratch, must(vyre.NewBuffer[uint32](s.ctx, rt, words, vyre.Scratch())))
	}
	models := map[*vyre.Buffer[uint32]]uint32{}
	last := make([]uint32, 1)
	verify := func(buffer *vyre.Buffer[uint32]) {
		check(buffer.Read(s.ctx, words-1, last))
		if last[0] != models[buffer] {
			failf("a buffer ends with %d, want %d", last[0], models[buffer])
		}
	}
	// A pass ends with a read, which waits for any checkpoint that it caused.
	pass := func(set []*vyre.Buffer[uint32]) (whole time.Duration, kernels []time.Duration) {
		for _, buffer := range set {
			for range int(rounds) {
				models[buffer] = (models[buffer]^models[buffer]>>15)*0x2c1b3c6d + 1
			}
		}
		began := time.Now()
		for _, buffer := range set {
			kernels = append(kernels, must(churn.DispatchWithReport(s.ctx, vyre.Threads(words), int32(rounds), buffer)).KernelTime)
		}
		verify(scratch[0])
		return time.Since(began), kernels
	}
	// Adjust rounds until a kernel takes about 1 ms.
	var kernelTime time.Duration
	for range 8 {
		_, kernels := pass(scratch)
		kernelTime = median(kernels)
		rounds = math.Ceil(rounds * min(4, 1/ms(kernelTime)))
	}
	pass(journalled)

	var with, without time.Duration
	for goal := rt.Stats().Checkpoints + int64(s.scaled(10)*buffers); rt.Stats().Checkpoints < goal; {
		withJournal, _ := pass(journalled)
		bare, _ := pass(scratch)
		with += withJournal
		without += bare
	}
	verify(journalled[0])
	s.report(row{unit: "s", ours: with.Seconds(), peer: without.Seconds(), peerName: "no journal", target: atMost(1.1),
		note: fmt.Sprintf("kernels of %.2f ms", ms(kernelTime))})
}
