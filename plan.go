package vyre

import (
	"time"

	"github.com/vyre-runtime/vyre/engine/frontier"
	"github.com/vyre-runtime/vyre/internal/requests"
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
	// Report is what [Pipeline.DispatchWithReport] returned, and Elapsed is how long that call took.
	// The launch overhead is Elapsed minus the kernel's time.
	Report  Report
	Elapsed time.Duration
	// Waves is how many waves the dispatch ran. Zero means one.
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
	m := requests.Plan{Request: frontier.Request{
		GraphLayoutHash: w.LayoutHash, AnalysisKind: w.Kind,
		Graph: w.Graph, BytesPerNode: w.BytesPerNode, BytesPerEdge: w.BytesPerEdge, BudgetBytes: w.BudgetBytes,
		Waves: waves, Dependencies: dependencies,
	}}
	if w.Graph.NodeCount > 0 {
		m.Request.Sample.FrontierDensity = float64(active) / float64(w.Graph.NodeCount)
	}
	if w.FusionPressure != nil {
		m.Request.FusionPressure = *w.FusionPressure
		m.HasPressure = true
	}
	answer := r.host.Tree.Plan(m)
	return answer.Plan, answer.Err
}

// AddMeasurement adds a dispatch to the samples that later plans are made from.
// It does not wait. A report that names no device of the runtime is ignored.
func (r *Runtime) AddMeasurement(w Workload, m Measurement) {
	measured := &requests.Measured{
		LayoutHash: w.LayoutHash, Kind: w.Kind, Device: m.Report.Device,
		Waves: max(m.Waves, 1), KernelTime: max(m.Report.KernelTime, 0), ReadbackBytes: m.ReadbackBytes,
	}
	if m.Report.Retries == 0 { // Otherwise Elapsed includes a recovery.
		measured.Overhead = m.Elapsed - measured.KernelTime
	}
	r.host.Tree.Measure(measured)
}

// The planner's reports. Package messages describes their fields.
type (
	// PlannerStats describes the runtime's planner.
	PlannerStats = messages.PlannerStats
	// PlannerDevice is what the planner keeps for one device.
	PlannerDevice = messages.PlannerDevice
	// PlannerChoice is one plan that was made, and the samples that it was made from.
	PlannerChoice = messages.PlannerChoice
)

// PlannerStats returns the planner's caches and recent choices, without waiting.
func (r *Runtime) PlannerStats() PlannerStats { return r.host.Tree.PlannerStats() }
