package planner

import (
	"math"
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine/frontier"
	"github.com/vyre-runtime/vyre/internal/lru"
	"github.com/vyre-runtime/vyre/messages"
)

// maxWorkloads bounds the workloads whose measurements are kept.
const maxWorkloads = 1024

type workloadKey struct {
	layout uint64
	kind   frontier.Kind
}

// workload is what has been measured of one, on the device where it last ran.
type workload struct {
	device   int
	waves    window
	readback uint64
}

type device struct {
	planner   *frontier.Planner
	overheads window
}

// core plans from measurements. It has no clock, goroutine or I/O.
type core struct {
	devices   []device
	workloads *lru.Cache[workloadKey, *workload]
}

func newCore(count int) *core {
	c := &core{devices: make([]device, count), workloads: lru.New[workloadKey, *workload](maxWorkloads)}
	for i := range c.devices {
		c.devices[i].planner = frontier.NewPlanner(frontier.DefaultEntries)
	}
	return c
}

// measure returns the index of the measurement's device, or -1 if it names none.
func (c *core) measure(m *messages.Measured, statuses []messages.DeviceStatus) int {
	index := slices.IndexFunc(statuses, func(s messages.DeviceStatus) bool { return s.Name == m.Device })
	if index < 0 {
		return index
	}
	if m.Overhead > 0 {
		c.devices[index].overheads.add(m.Overhead)
	}
	key := workloadKey{m.LayoutHash, m.Kind}
	w, known := c.workloads.Get(key)
	if !known {
		w = new(workload)
		c.workloads.Put(key, w, 1)
	}
	w.device, w.readback = index, m.ReadbackBytes
	for range min(m.Waves, windowSize) {
		w.waves.add(m.KernelTime / time.Duration(m.Waves))
	}
	return index
}

// complete returns the request with its samples, and the device that it is for:
// the one where the workload last ran, or else the first that is not down.
func (c *core) complete(m *messages.Plan, statuses []messages.DeviceStatus) (r frontier.Request, index int, err error) {
	r = m.Request
	w, known := c.workloads.Get(workloadKey{r.GraphLayoutHash, r.AnalysisKind})
	if !known {
		w = new(workload)
	}
	if index = w.device; statuses[index].Down {
		if index = slices.IndexFunc(statuses, func(s messages.DeviceStatus) bool { return !s.Down }); index < 0 {
			return r, index, messages.ErrNoDevice
		}
	}
	profile, overhead := &statuses[index].Profile, c.devices[index].overheads.least()
	r.Device, r.LaunchOverheadNS, r.Sample.ReadbackBytes = describe(profile), float64(overhead), w.readback
	// A wave's cost as a dispatch of its own, which fusing it does not change.
	r.Sample.DispatchCostNS = w.waves.mean() + float64(overhead)
	if !m.HasPressure {
		r.FusionPressure = w.waves.shareBelow(shortWave * overhead)
	}
	switch {
	case r.BudgetBytes > 0:
	case profile.MemoryBytes > 0:
		r.BudgetBytes = uint64(profile.MemoryBytes)
	default:
		r.BudgetBytes = math.MaxUint64
	}
	return r, index, nil
}

func describe(p *devices.Profile) frontier.Device {
	return frontier.Device{
		SMMajor: uint16(p.Generation / 10), SMMinor: uint16(p.Generation % 10), WarpSize: uint16(p.WarpSize),
		SupportsGridSync: p.Capabilities.Has(devices.GridSync), SupportsTensorCores: p.Hardware.TensorCores,
		MaxWorkgroupSize: uint32(p.Limits.ThreadsPerBlock),
	}
}
