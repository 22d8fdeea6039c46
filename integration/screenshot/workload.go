package main

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/chaos"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/graph"
	"github.com/vyre-runtime/vyre/monitor"
)

const source = `package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

func Double(t *kernel.Thread, data []uint32) { data[t.Global.X] *= 2 }
`

// device is a CPU device that can be made to fail, and to refuse to reopen.
type device struct {
	gpu.Opener
	faults   *chaos.Injector
	isBroken atomic.Bool
}

func newDevice(name string) *device {
	faults := chaos.New(1)
	return &device{Opener: faults.Wrap(cpu.New(cpu.Options{Name: name, Cores: 1, MemoryBytes: 256 << 20})), faults: faults}
}

func (d *device) Open(ctx context.Context) (gpu.Device, error) {
	if d.isBroken.Load() {
		return nil, errors.New("device lost: it has fallen off the bus")
	}
	return d.Opener.Open(ctx)
}

func (d *device) lose() error { return d.faults.Add(chaos.Fault{Kind: chaos.Lost, At: 3}) }

// workload gives every part of the page something to show.
type workload struct {
	runtime       *vyre.Runtime
	double        *vyre.Pipeline
	first, second *device
	// buffers are kept, so that the page counts their memory.
	buffers []*vyre.Buffer[uint32]
}

func startWorkload(ctx context.Context, m *monitor.Monitor) (w *workload, err error) {
	w = &workload{first: newDevice("cpu:0"), second: newDevice("cpu:1")}
	w.runtime, err = vyre.Start(ctx, vyre.Config{
		Devices:       []gpu.Opener{w.first, w.second},
		Store:         vyre.StoreConfig{MemoryOnly: true},
		Observers:     []vyre.Observer{m.Observer()},
		ProbeInterval: time.Second,
	})
	if err != nil {
		return nil, err
	}
	w.double, err = w.runtime.CompileGo(ctx, source, "Double")
	return w, err
}

// runForAMinute starts four callers, and runs a minute's script of faults and other work. The callers
// keep dispatching after it returns, until ctx ends.
func (w *workload) runForAMinute(ctx context.Context) error {
	start := time.Now()
	for range 4 {
		go w.dispatchSteadily(ctx, start)
	}
	for _, event := range []struct {
		at     time.Duration
		happen func() error
	}{
		{12 * time.Second, w.first.lose},
		{26 * time.Second, func() error {
			w.second.isBroken.Store(true)
			return w.second.lose()
		}},
		{35 * time.Second, func() error {
			w.second.isBroken.Store(false)
			return nil
		}},
		{44 * time.Second, func() error { return w.searchAGraph(ctx) }},
		{52 * time.Second, w.first.lose},
		{56 * time.Second, func() error { return w.fillMemory(ctx) }},
	} {
		time.Sleep(time.Until(start.Add(event.at)))
		if err := event.happen(); err != nil {
			return err
		}
	}
	time.Sleep(time.Until(start.Add(time.Minute)))
	return nil
}

// dispatchSteadily dispatches at a rate that slowly rises and falls.
func (w *workload) dispatchSteadily(ctx context.Context, start time.Time) {
	data := make([]uint32, 1<<17)
	for ctx.Err() == nil {
		milliseconds := 11 + 5*math.Sin(time.Since(start).Seconds()/5)
		time.Sleep(time.Duration(milliseconds * float64(time.Millisecond)))
		_ = w.double.Dispatch(ctx, vyre.Threads(len(data)), vyre.InOut(data)) // The page shows any failure.
	}
}

// searchAGraph gives the planner some decisions to make.
func (w *workload) searchAGraph(ctx context.Context) error {
	random := rand.New(rand.NewPCG(1, 1))
	edges := func(yield func(graph.Edge) bool) {
		for i := range int64(400_000) {
			if !yield(graph.Edge{From: i / 4, To: random.Int64N(100_000)}) {
				return
			}
		}
	}
	g, err := graph.New(ctx, edges, graph.Options{})
	if err != nil {
		return err
	}
	resident, err := graph.Upload(ctx, w.runtime, g)
	if err != nil {
		return err
	}
	for source := range int64(6) {
		if _, err := resident.BFS(ctx, source); err != nil {
			return err
		}
	}
	return nil
}

// fillMemory allocates large buffers. It also compiles the kernel again, which the page shows as cache hits.
func (w *workload) fillMemory(ctx context.Context) error {
	for range 6 {
		double, err := w.runtime.CompileGo(ctx, source, "Double")
		if err != nil {
			return err
		}
		buffer, err := vyre.NewBuffer[uint32](ctx, w.runtime, 7<<20)
		if err != nil {
			return err
		}
		w.buffers = append(w.buffers, buffer)
		if err := double.Dispatch(ctx, vyre.Grid(1).Block(32), buffer); err != nil {
			return err
		}
	}
	return nil
}
