package vyre

import (
	"time"

	"github.com/vyre-runtime/vyre/engine/frontier"
	"github.com/vyre-runtime/vyre/messages"
)

// Workload is work that comes in waves, such as a traversal of one graph. The
// zero value serves for work that has no graph.
type Workload struct {
	// Kind and LayoutHash name the workload. Those with one name share their
	// measurements, their cached choices and their hysteresis.
	Kind       frontier.Kind
	LayoutHash uint64
	// Graph, BytesPerNode and BytesPerEdge size what stays on the device.
	Graph                      frontier.Graph
	BytesPerNode, BytesPerEdge uint64
	// BudgetBytes bounds the graph and the waves' bytes together. Zero means the
	// device's memory.
	BudgetBytes uint64
	// FusionPressure, from 0 to 1, is how much the caller wants waves fused. Nil
	// means the share of the last 16 waves that ran for less than 4 launch overheads.
	FusionPressure *float64
}

// Measurement is one dispatch of a workload.
type Measurement struct {
	// Report is that of [Pipeline.DispatchWithReport], and Elapsed the time that
	// the call took. What the kernel leaves of it is the launch overhead.
	Report  Report
	Elapsed time.Duration
	// Waves is how many the dispatch ran. Zero means one.
	Waves         int
	ReadbackBytes uint64
}

// Plan groups waves and chooses their topology, for a caller that launches them
// itself and gives each launch to [Runtime.AddMeasurement]. Active counts the nodes
// of the frontier. The plan is for the device where the workload last ran, or else
// the first that is up.
//
// It never waits for a device, and is cheap enough for each step of a traversal.
// Waves that cannot be planned are a [*frontier.Error].
func (r *Runtime) Plan(w Workload, active uint64, waves []frontier.Wave, dependencies []frontier.Dependency) (frontier.Plan, error) {
	m := messages.Plan{Request: frontier.Request{
		GraphLayoutHash: w.LayoutHash, AnalysisKind: w.Kind,
		Graph: w.Graph, BytesPerNode: w.BytesPerNode, BytesPerEdge: w.BytesPerEdge, BudgetBytes: w.BudgetBytes,
		Waves: waves, Dependencies: dependencies,
	}}
	if w.Graph.NodeCount > 0 {
		m.Request.Sample.FrontierDensity = float64(active) / float64(w.Graph.NodeCount)
	}
	if w.FusionPressure != nil {
		m.Request.FusionPressure, m.HasPressure = *w.FusionPressure, true
	}
	answer := r.tree.Plan(m)
	return answer.Plan, answer.Err
}

// AddMeasurement adds a dispatch to the samples that later plans are made from.
// It does not wait. A report that names no device of the runtime is ignored.
func (r *Runtime) AddMeasurement(w Workload, m Measurement) {
	measured := &messages.Measured{
		LayoutHash: w.LayoutHash, Kind: w.Kind, Device: m.Report.Device,
		Waves: max(m.Waves, 1), KernelTime: max(m.Report.KernelTime, 0), ReadbackBytes: m.ReadbackBytes,
	}
	if m.Report.Retries == 0 { // A recovery is no launch overhead.
		measured.Overhead = m.Elapsed - measured.KernelTime
	}
	r.tree.Measure(measured)
}

// PlannerStats describes the runtime's planner.
type PlannerStats struct {
	// Devices is in the order of [Runtime.Devices].
	Devices []PlannerDevice
	// Recent holds the last 64 plans, the oldest first.
	Recent []PlannerChoice
}

// PlannerDevice is what the planner keeps for one device. It starts afresh if
// the planner crashes.
type PlannerDevice struct {
	Name  string
	Cache frontier.CacheStats
	// LaunchOverhead is the least of the last 16 that were observed, or 0.
	LaunchOverhead time.Duration
}

// PlannerChoice is one plan that was made, and the samples that it was made from.
type PlannerChoice struct {
	Device   string
	Kind     frontier.Kind
	Topology frontier.Topology
	// Downgraded means that a topology other than sparse did not fit the budget.
	Downgraded     bool
	Waves, Groups  int
	Sample         frontier.Sample
	FusionPressure float64
}

// PlannerStats returns the planner's caches and recent choices, without waiting.
func (r *Runtime) PlannerStats() (stats PlannerStats) {
	inner := r.tree.PlannerStats()
	for _, d := range inner.Devices {
		stats.Devices = append(stats.Devices, PlannerDevice(d))
	}
	for _, choice := range inner.Recent {
		stats.Recent = append(stats.Recent, PlannerChoice(choice))
	}
	return stats
}
