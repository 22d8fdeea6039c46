package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"path"
	"runtime"
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
)

func init() {
	for _, k := range suite {
		register("cpu/"+k.name, func(s *session) { kernelAgainstPeers(s, k) })
	}
	register("cpu/suite", suiteAgainstPoCL)
	register("cpu/cores", twoCoresAgainstOne)
	register("cpu/cold", coldCompile)
	childRoles["cold"] = timeColdStart
}

// maxShrink gives the smallest workload of a [suiteKernel].
const maxShrink = 16

func (s *session) workload(k suiteKernel) workload {
	if s.quick {
		return k.workload(maxShrink)
	}
	return k.workload(1)
}

// preparedLaunch is a workload whose kernel and buffers are already on a device. Timing it leaves out
// the copies, as timing PoCL does.
type preparedLaunch struct {
	ctx    context.Context
	device gpu.Device
	launch gpu.Launch
}

func prepareLaunch(ctx context.Context, d gpu.Device, w workload, m gpu.Module) *preparedLaunch {
	grid := w.grid(w.block)
	return &preparedLaunch{ctx, d, gpu.Launch{Pipeline: must(d.Load(ctx, m)), Grid: [3]int{grid[0], grid[1], 1}, Block: [3]int{w.block[0], w.block[1], 1}}}
}

func (p *preparedLaunch) addValue(v, size int) {
	p.launch.Args = append(p.launch.Args, gpu.Arg{Value: binary.LittleEndian.AppendUint64(nil, uint64(v))[:size]})
}

func (p *preparedLaunch) addBuffer(data []byte) gpu.Memory {
	memory := must(p.device.Alloc(p.ctx, int64(len(data))))
	check(p.device.Write(p.ctx, memory, 0, data))
	p.launch.Args = append(p.launch.Args, gpu.Arg{Memory: memory})
	return memory
}

func (p *preparedLaunch) run() { must(p.device.Launch(p.ctx, p.launch)) }

// launchNvccPTX launches nvcc's PTX of a workload once, and returns its output.
func launchNvccPTX(ctx context.Context, d gpu.Device, w workload) (*preparedLaunch, []byte) {
	file := w.sources.name + ".ptx"
	return launchPTX(ctx, d, w, gpu.Module{File: file, PTX: string(must(testdata.ReadFile("testdata/" + file))), Entry: w.name})
}

// launchPTX puts a workload on a device with m as its kernel, launches it once, and returns its output.
func launchPTX(ctx context.Context, d gpu.Device, w workload, m gpu.Module) (*preparedLaunch, []byte) {
	p := prepareLaunch(ctx, d, w, m)
	for _, bits := range w.scalars {
		p.addValue(int(bits), 4)
	}
	var last gpu.Memory
	for _, data := range w.buffers {
		last = p.addBuffer(data)
	}
	p.run()
	got := w.freshOutput()
	check(d.Read(ctx, last, 0, got))
	return p, got
}

// prepareNvcc puts a workload on a device with nvcc's PTX as its kernel, and checks its first launch.
func (s *session) prepareNvcc(d gpu.Device, w workload) *preparedLaunch {
	p, got := launchNvccPTX(s.ctx, d, w)
	w.verify(d.Profile().Model, got)
	return p
}

// kernelTimes holds one kernel's fastest launch on each contender, and its floor. A contender that was
// not run has zero.
type kernelTimes struct {
	ours, pocl, plain time.Duration
	poclNote          string
	floor             time.Duration
	floorNote         string
}

// timeKernel times a kernel on the CPU device, on PoCL and in plain Go. The result is cached, since
// cpu/suite needs it too.
func (s *session) timeKernel(k suiteKernel) kernelTimes {
	return once(s, "kernel times/"+k.name, func() (c kernelTimes) {
		defer s.close()
		w := s.workload(k)
		var pocl, plain contender
		var setting func() poclSetting
		c.poclNote = s.tryPeer(func() { pocl, setting = s.onPoCL(w).tune() })
		s.tryPeer(func() {
			output := w.freshOutput()
			plain = s.repeating(func() { w.plain(output) })
		})
		best := s.bestTimes(s.repeating(s.prepareNvcc(s.open(s.cpu(0)), w).run), pocl, plain)
		c.ours = best[0]
		c.pocl = best[1]
		c.plain = best[2]
		c.floor, c.floorNote = s.floorOf(w)
		if pocl != nil {
			c.poclNote = setting().String()
		}
		return c
	})
}

func kernelAgainstPeers(s *session, k suiteKernel) {
	c := s.timeKernel(k)
	s.report(row{unit: "ms", ours: ms(c.ours), peer: ms(c.pocl), peerName: "PoCL", target: atMost(1.1), note: c.poclNote})
	s.report(row{name: "floor", unit: "ms", ours: ms(c.ours), peer: ms(c.floor), peerName: "its floor", note: c.floorNote})
	if s.peers {
		r := row{name: "go", unit: "ms", ours: ms(c.ours), peer: ms(c.plain), peerName: "plain Go"}
		if k.name == "matmul" || k.name == "mandelbrot" {
			r.target = atMost(1.0 / 4)
		}
		s.report(r)
	}
}

// summarise takes a row for each kernel. It reports their geometric mean, and the row with the worst ratio.
func (s *session) summarise(group string, rows []row, meanTarget, worstTarget *target) {
	var ours, peers []float64
	for _, r := range rows {
		ours, peers = append(ours, r.ours), append(peers, r.peer)
	}
	mean := row{name: path.Join(group, "mean"), unit: "ms", ours: geometricMean(ours), peerName: rows[0].peerName, target: meanTarget, note: rows[0].note}
	if slices.Contains(peers, 0) {
		s.report(mean)
		return
	}
	mean.peer, mean.note = geometricMean(peers), fmt.Sprint("geometric, of ", len(rows), " kernels")
	s.report(mean)
	worst := slices.MaxFunc(rows, func(a, b row) int { return cmp.Compare(a.ours/a.peer, b.ours/b.peer) })
	worst.note = worst.name
	worst.name = path.Join(group, "worst")
	worst.unit = "ms"
	worst.target = worstTarget
	s.report(worst)
}

func suiteAgainstPoCL(s *session) {
	rowsOf := func(kernels []suiteKernel) (rows []row) {
		for _, k := range kernels {
			c := s.timeKernel(k)
			rows = append(rows, row{name: k.name, ours: ms(c.ours), peer: ms(c.pocl), peerName: "PoCL", note: c.poclNote})
		}
		return rows
	}
	s.summarise("tuned", rowsOf(tuned), atMost(0.4), atMost(1.1))
	s.summarise("held-out", rowsOf(heldOut), atMost(0.4), atMost(1.1))
}

func twoCoresAgainstOne(s *session) {
	if runtime.GOMAXPROCS(0) < 2 {
		skipf("there is only one core")
	}
	for _, name := range []string{"matmul", "mandelbrot", "nbody"} {
		w := s.workload(kernelNamed(name))
		two := s.prepareNvcc(s.open(s.cpu(2)), w).run
		one := s.prepareNvcc(s.open(s.cpu(1)), w).run
		other := s.prepareNvcc(s.open(s.cpu(1)), w).run
		// Two devices that share nothing show how much this machine's second core can add.
		sideBySide := concurrently(2, 2, func(caller int) error { []func(){one, other}[caller](); return nil })
		ours, alone := s.medianPair(func() time.Duration { return timed(two) }, func() time.Duration { return timed(one) })
		each, single := s.medianPair(sideBySide, func() time.Duration { return timed(one) })
		s.report(row{name: name, unit: "runs/s", ours: 1 / ours.Seconds(), peer: 1 / alone.Seconds(), peerName: "one core", target: atLeast(1.8),
			note: fmt.Sprintf("two separate devices reach %.2f", single.Seconds()/each.Seconds())})
	}
}

// coldCompile measures the time from a kernel's text to its first result. Each side starts in a new process
// with an open device and the text of the kernel's file. The data is so small that compiling dominates.
func coldCompile(s *session) {
	var rows []row
	for _, k := range suite {
		r := row{name: k.name, peerName: "PoCL, no cache"}
		best := maxDuration
		for range s.scaled(3) {
			var took time.Duration
			must(fmt.Sscan(s.inChild("cold", k.name, string(s.engine)), &took))
			best = min(best, took)
		}
		r.ours = ms(best)
		r.note = s.tryPeer(func() {
			w := k.workload(maxShrink)
			// The smallest work-group is the quickest to build.
			_, first := s.onPoCL(w).run(poclSetting{block: w.poclBlocks[0], method: "loopvec", cold: true}, 0)
			r.peer = ms(first)
		})
		rows = append(rows, r)
	}
	s.summarise("", rows, atMost(0.02), atMost(0.02))
}

// timeColdStart is our side of [coldCompile], in a child process. args are the kernel and the CPU engine.
func timeColdStart(args []string) {
	ctx := context.Background()
	w := kernelNamed(args[0]).workload(maxShrink)
	d := must(cpu.New(cpu.Options{Engine: cpu.Engine(args[1])}).Open(ctx))
	var got []byte
	took := timed(func() { _, got = launchNvccPTX(ctx, d, w) })
	w.verify(d.Profile().Model, got)
	fmt.Println(int64(took))
}
