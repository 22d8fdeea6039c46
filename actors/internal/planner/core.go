package planner

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine/frontier"
	"github.com/vyre-runtime/vyre/internal/lru"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// maxWorkloads bounds the workloads whose measurements are kept.
const maxWorkloads = 1024

type workloadKey struct {
	layout uint64
	kind   frontier.Kind
}

// workload has the measurements of one graph layout and kind of analysis.
type workload struct {
	device   string
	waves    window
	readback uint64
}

type device struct {
	name      string
	planner   *frontier.Planner
	overheads window
}

// core plans from measurements. It has no clock, goroutine or I/O.
type core struct {
	devices   map[string]*device
	workloads *lru.Cache[workloadKey, *workload]
}

func newCore() *core {
	return &core{devices: map[string]*device{}, workloads: lru.New[workloadKey, *workload](maxWorkloads)}
}

func indexOf(name string, statuses []messages.DeviceInfo) int {
	return slices.IndexFunc(statuses, func(s messages.DeviceInfo) bool { return s.Name == name })
}

// device returns the state of the named device, and creates it if it is new. At that point it also
// forgets the devices that have left.
func (c *core) device(name string, statuses []messages.DeviceInfo) *device {
	if c.devices[name] == nil {
		maps.DeleteFunc(c.devices, func(name string, _ *device) bool { return indexOf(name, statuses) < 0 })
		c.devices[name] = &device{name: name, planner: frontier.NewPlanner(frontier.DefaultEntries)}
	}
	return c.devices[name]
}

// measure records a measurement, and returns its device. It returns nil if there is no such device.
func (c *core) measure(m *requests.Measured, statuses []messages.DeviceInfo) *device {
	if indexOf(m.Device, statuses) < 0 {
		return nil
	}
	d := c.device(m.Device, statuses)
	if m.Overhead > 0 {
		d.overheads.add(m.Overhead)
	}
	key := workloadKey{m.LayoutHash, m.Kind}
	w, known := c.workloads.Get(key)
	if !known {
		w = new(workload)
		c.workloads.Put(key, w, 1)
	}
	w.device = m.Device
	w.readback = m.ReadbackBytes
	for range min(m.Waves, windowSize) {
		w.waves.add(m.KernelTime / time.Duration(m.Waves))
	}
	return d
}

// fillRequest adds the measurements and the device's limits to a request. It also returns the device that
// the plan is for: the one where the workload last ran, or else the first that is not down.
func (c *core) fillRequest(m *requests.Plan, statuses []messages.DeviceInfo) (r frontier.Request, d *device, err error) {
	r = m.Request
	w, known := c.workloads.Get(workloadKey{r.GraphLayoutHash, r.AnalysisKind})
	if !known {
		w = new(workload)
	}
	index := indexOf(w.device, statuses)
	if index < 0 || statuses[index].Down {
		index = slices.IndexFunc(statuses, func(s messages.DeviceInfo) bool { return !s.Down })
		if index < 0 {
			return r, nil, requests.ErrNoDevice
		}
	}
	d = c.device(statuses[index].Name, statuses)
	profile := &statuses[index].Profile
	overhead := d.overheads.minimum()
	r.Device = describe(profile)
	r.LaunchOverheadNS = float64(overhead)
	r.Sample.ReadbackBytes = w.readback
	// This is what a wave would cost as a dispatch of its own, so it does not change when waves are fused.
	r.Sample.DispatchCostNS = w.waves.mean() + float64(overhead)
	if !m.HasPressure {
		r.FusionPressure = w.waves.shareBelow(shortWave * overhead)
	}
	switch {
	case r.BudgetBytes > 0:
	case profile.MemoryBytes > 0:
		r.BudgetBytes = uint64(profile.UsableBytes())
	default:
		r.BudgetBytes = math.MaxUint64
	}
	return r, d, nil
}

func describe(p *devices.Profile) frontier.Device {
	return frontier.Device{
		SMMajor: uint16(p.Generation / 10), SMMinor: uint16(p.Generation % 10), WarpSize: uint16(p.WarpSize),
		SupportsGridSync: p.Capabilities.Has(devices.GridSync), SupportsTensorCores: p.Hardware.TensorCores,
		MaxWorkgroupSize: uint32(p.Limits.ThreadsPerBlock),
	}
}
