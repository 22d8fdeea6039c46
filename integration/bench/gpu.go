package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cuda"
	_ "github.com/vyre-runtime/vyre/gpu/worker/nvidia" // so that this command can be the worker
)

func init() {
	onGPU := func(name string, run func(*gpuSession)) {
		register("gpu/"+name, func(s *session) { run(s.firstGPU()) })
	}
	onGPU("launches", gpuLaunches)
	onGPU("sequence", gpuSequence)
	onGPU("kernels", gpuKernels)
	onGPU("copies", gpuCopies)
	onGPU("recovery", gpuRecovery)
}

var gpuPTX = string(must(testdata.ReadFile("testdata/gpu.ptx")))

const (
	gpuRounds = 5
	// These child roles are peers in C that call the driver directly. Only a build with CUDA has them.
	bareLaunches = "bare-launches"
	bareGraph    = "bare-graph"
	bareCopies   = "bare-copies"
	// graphSteps is the number of steps in a sequence, and in the CUDA graph that it is compared with.
	graphSteps = 100
)

// gpuSession is a session on the first GPU.
type gpuSession struct {
	*session
	// program is the worker: the runner that was given, or else this command.
	program string
	model   string
}

func (s *session) firstGPU() *gpuSession {
	// An error does not mean that there is no GPU: Discover also fails if it sees one but finds no worker.
	if found, err := cuda.Discover(s.ctx, cuda.Options{}); err == nil && len(found) == 0 {
		skipf("this machine has no NVIDIA GPU")
	}
	g := &gpuSession{session: s, program: cmp.Or(s.givenRunner(), must(os.Executable()))}
	g.model = once(s, "GPU", func() string {
		d, err := g.opener().Open(s.ctx)
		if err != nil {
			skipf("%v", err)
		}
		defer d.Close()
		return d.Profile().Model
	})
	if g.isReal() {
		s.results.Hardware.GPU = g.model
	}
	return g
}

// withCUDA returns this command built with cgo, which the peers in C need.
func (s *session) withCUDA() (program string) {
	if childRoles[bareLaunches] != nil {
		return must(os.Executable())
	}
	const fix = "build this command with scripts/build-cuda.sh --bench"
	root, err := exec.CommandContext(s.ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/vyre-runtime/vyre").Output()
	if err != nil {
		skipf("there is no source here; %s", fix)
	}
	program = filepath.Join(s.sharedDir, "vyre-bench")
	script := filepath.Join(strings.TrimSpace(string(root)), "scripts", "build-cuda.sh")
	if log, err := exec.CommandContext(s.ctx, script, "--bench", "-o", program).CombinedOutput(); err != nil {
		skipf("%s: %s", fix, log)
	}
	return program
}

func (g *gpuSession) opener() gpu.Opener { return cuda.New(0, cuda.Options{Worker: g.program}) }

func (g *gpuSession) isReal() bool { return !strings.Contains(g.model, "test driver") }

// report reports rows from a real GPU. On the test driver it skips instead, since those figures mean nothing.
func (g *gpuSession) report(rows ...row) {
	if !g.isReal() {
		skipf("the results were right on %s, whose figures are withheld", g.model)
	}
	for _, r := range rows {
		g.session.report(r)
	}
}

// runBarePeer runs one of the peers in C as a child process, and scans the times that it prints.
func (g *gpuSession) runBarePeer(role string, size int, times ...any) (whyNot string) {
	return g.tryPeer(func() {
		must(fmt.Sscan(g.output([]string{childVariable + "=" + role}, once(g.session, "CUDA build", g.withCUDA), fmt.Sprint(size)), times...))
	})
}

func fastestOf(rounds int, work func()) time.Duration {
	best := maxDuration
	for range rounds {
		best = min(best, timed(work))
	}
	return best
}

// rate returns amount per second, or zero for a peer that was not run.
func rate(amount float64, took time.Duration) float64 {
	if took == 0 {
		return 0
	}
	return amount / took.Seconds()
}

// countSource can trap, as most kernels in Go can: only the launch knows the slice's length.
const countSource = `package kernels

import (
	"github.com/vyre-runtime/vyre/engine/kernel"
)

func Count(t *kernel.Thread, total []uint32) { total[0]++ }`

// gpuLaunches queues launches that each depend on the one before, and waits once. The
// peer's kernel checks nothing.
func gpuLaunches(g *gpuSession) {
	launches := g.scaled(20000)
	var bare time.Duration
	note := g.runBarePeer(bareLaunches, launches, &bare)

	rt := g.start(g.opener(), vyre.Config{})
	count := must(rt.CompileGo(g.ctx, countSource, ""))
	total := must(vyre.NewBuffer[uint32](g.ctx, rt, 1))
	ours := fastestOf(gpuRounds, func() {
		stream := rt.NewStream(g.ctx)
		for range launches {
			check(stream.Dispatch(count, vyre.Grid(1).Block(1), total))
		}
		must(stream.Wait())
	})
	counted := make([]uint32, 1)
	check(total.Read(g.ctx, 0, counted))
	if int(counted[0]) != gpuRounds*launches {
		failf("%d launches counted %d", gpuRounds*launches, counted[0])
	}
	thousands := float64(launches) / 1e3
	g.report(row{unit: "k/s", ours: rate(thousands, ours), peer: rate(thousands, bare), peerName: "bare driver loop", target: atLeast(0.9), note: note})
}

const addSource = `package kernels

import (
	"github.com/vyre-runtime/vyre/engine/kernel"
)

func Add(t *kernel.Thread, n uint32, total []uint32) { total[0] += n }`

// gpuSequence runs a sequence of dependent steps many times, and waits for each run. The peer's kernel
// checks nothing, and its graph never changes. The second row gives every step a new argument in each run.
func gpuSequence(g *gpuSession) {
	runs := g.scaled(200)
	var bare time.Duration
	note := g.runBarePeer(bareGraph, runs, &bare)

	rt := g.start(g.opener(), vyre.Config{})
	count := must(rt.CompileGo(g.ctx, countSource, ""))
	add := must(rt.CompileGo(g.ctx, addSource, ""))
	total := must(vyre.NewBuffer[uint32](g.ctx, rt, 1))
	one := vyre.Grid(1).Block(1)
	record := func(p *vyre.Pipeline, args ...any) *vyre.Sequence {
		return must(rt.Record(g.ctx, func(r *vyre.Recorder) {
			for range graphSteps {
				r.Dispatch(p, one, args...)
			}
		}))
	}
	fixed := record(count, total)
	varying := record(add, vyre.Param(0), total)
	var want uint32
	same := fastestOf(gpuRounds, func() {
		for range runs {
			check(fixed.Run(g.ctx))
			want += graphSteps
		}
	})
	changed := fastestOf(gpuRounds, func() {
		for i := range uint32(runs) {
			check(varying.Run(g.ctx, i))
			want += graphSteps * i
		}
	})
	counted := make([]uint32, 1)
	check(total.Read(g.ctx, 0, counted))
	if counted[0] != want {
		failf("the runs counted %d, not %d", counted[0], want)
	}
	perRun := func(all time.Duration) float64 { return us(all) / float64(runs) }
	g.report(
		row{unit: "µs", ours: perRun(same), peer: perRun(bare), peerName: "bare CUDA graph", target: atMost(1.2), note: note},
		row{name: "argument", unit: "µs", ours: perRun(changed), peer: perRun(bare), peerName: "bare CUDA graph", note: note})
}

// gpuKernels compares our PTX with nvcc's. The driver compiles both, and the GPU itself times each launch.
func gpuKernels(g *gpuSession) {
	onDevice := func(p *preparedLaunch) contender {
		return func() time.Duration {
			best := maxDuration
			for range g.scaled(20) {
				best = min(best, must(p.device.Launch(g.ctx, p.launch)).Elapsed)
			}
			return best
		}
	}
	var rows []row
	device := g.open(g.opener())
	for _, k := range classics {
		w := g.workload(k)
		program := goProgram(w)
		best := g.bestTimes(
			onDevice(g.prepareGo(device, w, program)),
			onDevice(g.prepareGo(device, w, must(program.FastMath()))),
			onDevice(g.prepareNvcc(device, w)))
		rows = append(rows,
			row{name: k.name, unit: "µs", ours: us(best[0]), peer: us(best[2]), peerName: "nvcc's PTX", target: atMost(1.1)},
			row{name: k.name + "/fast-math", unit: "µs", ours: us(best[1]), peer: us(best[2]), peerName: "nvcc's PTX"})
	}
	g.report(rows...)
}

// gpuCopies copies an ordinary slice to and from the GPU. It uses a scratch buffer, because a
// journalled one also keeps a copy on the host.
func gpuCopies(g *gpuSession) {
	size := g.scaled(256 << 20)
	var bareUp, bareDown time.Duration
	note := g.runBarePeer(bareCopies, size, &bareUp, &bareDown)

	buffer := must(vyre.NewBuffer[byte](g.ctx, g.start(g.opener(), vyre.Config{}), size, vyre.Scratch()))
	sent := reinterpret[byte](randomSmall[int32](size/4, 1<<30))
	received := make([]byte, size)
	up := fastestOf(gpuRounds, func() { check(buffer.Write(g.ctx, 0, sent)) })
	down := fastestOf(gpuRounds, func() { check(buffer.Read(g.ctx, 0, received)) })
	if !bytes.Equal(sent, received) {
		failf("what was read differs from what was written")
	}
	bandwidth := func(name string, ours, bare time.Duration) row {
		gigabytes := float64(size) / 1e9
		return row{name: name, unit: "GB/s", ours: rate(gigabytes, ours), peer: rate(gigabytes, bare), peerName: "pinned copy", target: atLeast(0.8), note: note}
	}
	g.report(bandwidth("up", up, bareUp), bandwidth("down", down, bareDown))
}

// gpuRecovery dispatches a kernel that dereferences a null pointer, and times from that dispatch to the
// next right answer.
func gpuRecovery(g *gpuSession) {
	var starts, cold, warm []time.Duration
	for range g.scaled(3) {
		var d gpu.Device
		starts = append(starts, timed(func() { d = must(g.opener().Open(g.ctx)) }))
		check(d.Close())
		cold = append(cold, g.recoverOnce(false))
		warm = append(warm, g.recoverOnce(true)) // with a standby worker
	}
	against := func(name string, times []time.Duration) row {
		return row{name: name, unit: "ms", ours: ms(median(times)), peer: ms(median(starts)), peerName: "a worker's start"}
	}
	g.report(against("", cold), against("standby", warm))
}

func (g *gpuSession) recoverOnce(standby bool) time.Duration {
	defer g.close()
	ready := make(chan struct{}, 2) // before the fault and after it
	rt := g.start(g.opener(), vyre.Config{Standby: standby, Logger: zerolog.New(io.Discard).Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, message string) {
		if message == "a standby worker is ready" {
			ready <- struct{}{}
		}
	}))})
	if standby {
		select {
		case <-ready:
		case <-time.After(time.Minute):
			failf("no standby worker started, which a GPU in exclusive mode does not allow")
		}
	}
	count := must(rt.CompilePTX(g.ctx, gpuPTX, "count"))
	wild := must(rt.CompilePTX(g.ctx, gpuPTX, "wild"))
	one := vyre.Grid(1).Block(1)
	total := must(vyre.NewBuffer[uint32](g.ctx, rt, 1))
	counted := make([]uint32, 1)
	check(count.Dispatch(g.ctx, one, total))
	took := timed(func() {
		const illegalAddress = 700
		err := wild.Dispatch(g.ctx, one, vyre.InOut(make([]uint64, 1)))
		if fault, ok := errors.AsType[*gpu.Error](err); !ok || fault.Code != illegalAddress {
			failf("the illegal access gave %v", err)
		}
		check(count.Dispatch(g.ctx, one, total))
		check(total.Read(g.ctx, 0, counted))
	})
	if counted[0] != 2 || rt.Stats().Restarts != 1 {
		failf("two launches counted %d, across %d restarts", counted[0], rt.Stats().Restarts)
	}
	return took
}
