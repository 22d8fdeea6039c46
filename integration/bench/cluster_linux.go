package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/cluster"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/internal/testcluster"
)

func init() {
	register("cluster/dispatch", dispatchToNode)
	register("cluster/failover", killNodes)
	register("cluster/buffer", moveBufferToNode)
	register("cluster/scale", scaleCluster)
}

func (s *session) startProcess(command *exec.Cmd) *testcluster.Process {
	p := must(testcluster.Start(command))
	s.cleanup(p.Kill)
	return p
}

func (s *session) startNode(flags ...string) (p *testcluster.Process, address string) {
	p = s.startProcess(exec.Command(s.runner(), append([]string{"serve", "--device", "cpu", "--json"}, flags...)...))
	address, _, err := p.Addresses()
	check(err)
	return p, address
}

func (s *session) startOn(provider gpu.Provider) *vyre.Runtime {
	rt := must(vyre.Start(s.ctx, vyre.Config{Provider: provider, Store: vyre.StoreConfig{MemoryOnly: true}}))
	s.cleanup(func() { _ = rt.Close(context.Background()) })
	return rt
}

func (s *session) startOnNodes(addresses ...string) *vyre.Runtime {
	return s.startOn(must(cluster.NewProvider(cluster.Options{Nodes: addresses})))
}

func dispatchToNode(s *session) {
	_, address := s.startNode()
	empty := must(s.startOnNodes(address).CompileGo(s.ctx, dispatchKernels, "Empty"))
	var bare contender
	note := s.tryPeer(func() { bare = s.bareRemote() })
	times := s.bestTimes(s.medianRoundTrip(func() { check(empty.Dispatch(s.ctx, oneThread)) }), bare)
	s.report(row{unit: "us", ours: us(times[0]), peer: us(times[1]), peerName: "a bare Proto.Actor remote round trip", target: atMost(2), note: note})
}

// killNodes kills the node that holds a buffer, and times how long it takes until a dispatch on that
// buffer succeeds on another node.
func killNodes(s *session) {
	ports := must(testcluster.FreeAddresses())
	etcd := s.startProcess(exec.Command(tool("etcd"), testcluster.EtcdArgs(s.tempDir(), "http://"+ports[0], ports[1])...))
	check(etcd.AwaitText(&etcd.Log, testcluster.EtcdIsReady))
	nodes := map[string]*testcluster.Process{}
	kills := max(s.scaled(8), 2)
	for range kills + 1 {
		p, address := s.startNode("--etcd", ports[0])
		check(p.AwaitText(&p.Log, "INF in touch with etcd"))
		nodes[address+"/cpu:0"] = p
	}
	rt := s.startOn(must(cluster.NewProvider(cluster.Options{Etcd: cluster.Etcd{Endpoints: ports[:1]}})))
	count := must(rt.CompileGo(s.ctx, dispatchKernels, "Count"))
	counter := must(vyre.NewBuffer[uint32](s.ctx, rt, 1))
	var times []time.Duration
	var steps uint32
	got := []uint32{0}
	step := func() string {
		steps++
		return must(count.DispatchWithReport(s.ctx, oneThread, counter)).Device
	}
	for range kills {
		for range 100 {
			step()
		}
		victim := nodes[step()]
		times = append(times, timed(func() {
			check(victim.Process.Kill())
			for nodes[step()] == victim {
				continue
			}
		}))
		check(counter.Read(s.ctx, 0, got))
		if got[0] != steps {
			failf("the counter is at %d after %d steps", got[0], steps)
		}
	}
	s.report(row{unit: "ms", ours: ms(slices.Max(times)), target: atMost(1000), note: fmt.Sprintf("the worst of %d kills; the median is %.1f ms", kills, ms(median(times)))})
}

// memoryOf returns a memory figure of a process in MiB, such as VmRSS or its peak, VmHWM.
func memoryOf(pid int, figure string) float64 {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), figure+":")
	var kibibytes float64
	must(fmt.Sscan(rest, &kibibytes))
	return kibibytes / 1024
}

// trackPeakGrowth returns a function that reports by how many MiB a process's peak memory has
// exceeded the size that it has now.
func trackPeakGrowth(pid int) func() float64 {
	check(os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0)) // resets the peak
	before := memoryOf(pid, "VmRSS")
	return func() float64 { return memoryOf(pid, "VmHWM") - before }
}

// moveBufferToNode sends a buffer to a node, changes it there, and reads it back into the slice that it
// came from. It reports how much extra memory the client and the node needed.
func moveBufferToNode(s *session) {
	node, address := s.startNode()
	rt := s.startOnNodes(address)
	count := must(rt.CompileGo(s.ctx, dispatchKernels, "Count"))
	data := make([]uint32, s.scaled(1<<28))
	for i := range data {
		data[i] = uint32(i)
	}
	size := float64(len(data)) * 4 / (1 << 20)
	debug.FreeOSMemory()
	clientGrowth := trackPeakGrowth(os.Getpid())
	nodeGrowth := trackPeakGrowth(node.Process.Pid)

	buffer := must(vyre.Upload(s.ctx, rt, data))
	up := timed(func() { check(count.Dispatch(s.ctx, oneThread, buffer)) })
	clientUp := clientGrowth() - size
	clear(data)
	down := timed(func() { check(buffer.Read(s.ctx, 0, data)) })
	for i, word := range data {
		if word != max(uint32(i), 1) {
			failf("word %d came back as %d", i, word)
		}
	}
	s.report(row{name: "client-up", unit: "MiB", ours: clientUp, target: atMost(128), note: fmt.Sprintf("beyond the caller's slice and the checkpoint; %.0f MiB/s", size/up.Seconds())})
	s.report(row{name: "client-down", unit: "MiB", ours: clientGrowth() - size, target: atMost(128), note: fmt.Sprintf("likewise; %.0f MiB/s", size/down.Seconds())})
	s.report(row{name: "node", unit: "MiB", ours: nodeGrowth() - size, target: atMost(128), note: "beyond the buffer"})
}

// sameDevices is a [gpu.Provider] that offers this number of identical CPU devices, all in this process.
type sameDevices int

func (n sameDevices) Watch(ctx context.Context, offer func([]gpu.Opener)) error {
	var openers []gpu.Opener
	for i := range int(n) {
		openers = append(openers, cpu.New(cpu.Options{Name: fmt.Sprint("cpu:", i), Cores: 1}))
	}
	offer(openers)
	<-ctx.Done()
	return nil
}

// scaleCluster measures the costs that docs/cluster.md uses for its estimates of a large cluster.
func scaleCluster(s *session) {
	for _, devices := range []int{1, max(s.scaled(1000), 2)} {
		empty := must(s.startOn(sameDevices(devices)).CompileGo(s.ctx, dispatchKernels, "Empty"))
		var times []time.Duration
		for range s.scaled(2000) {
			times = append(times, timed(func() { check(empty.Dispatch(s.ctx, oneThread)) }))
		}
		s.report(row{name: fmt.Sprint("choosing-among-", devices), unit: "us", ours: us(median(times)), note: "an empty dispatch on devices of this process"})
		s.close()
	}

	node, address := s.startNode("--sessions", "1000")
	clients := max(s.scaled(200), 2)
	provider := must(cluster.NewProvider(cluster.Options{Nodes: []string{address}}))
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	before := memoryOf(node.Process.Pid, "VmRSS")
	var opened atomic.Int32
	for range clients {
		go provider.Watch(ctx, func(openers []gpu.Opener) { //nolint:errcheck // opened shows it
			if _, err := openers[0].Open(ctx); err == nil {
				opened.Add(1)
			}
		})
	}
	if !testcluster.Await(func() bool { return int(opened.Load()) == clients }) {
		failf("%d of %d clients opened the device", opened.Load(), clients)
	}
	s.report(row{name: "client-memory", unit: "KiB", ours: (memoryOf(node.Process.Pid, "VmRSS") - before) * 1024 / float64(clients), note: "of a node, for a connection and a session"})
	idle := time.Duration(s.scaled(3000)) * time.Millisecond
	busy := cpuTimeOf(node.Process.Pid)
	time.Sleep(idle)
	s.report(row{name: "heartbeats", unit: "us/s", ours: us(cpuTimeOf(node.Process.Pid)-busy) / idle.Seconds() / float64(clients), note: "of a node's processor, for an idle client"})
}

func cpuTimeOf(pid int) (total time.Duration) {
	for _, thread := range must(os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))) {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/schedstat", pid, thread.Name()))
		var running time.Duration
		_, _ = fmt.Sscan(string(text), &running) // A thread may have ended.
		total += running
	}
	return total
}
