// Package frontier plans waves of work over a graph that is resident on a
// device: how to group them between barriers within a memory budget, and which
// way of launching them suits the frontier.
//
// It touches no device, clock or file. docs/planner.md gives its rules.
package frontier

// Request is work to plan. Its JSON form is a line of "vyre-runtime plan".
type Request struct {
	// GraphLayoutHash, AnalysisKind and Device are the request's identity.
	// Requests with one identity share cached choices, and their hysteresis.
	GraphLayoutHash uint64 `json:"graph_layout_hash"`
	AnalysisKind    Kind   `json:"analysis_kind"`
	Device          Device `json:"device"`

	Sample       Sample `json:"sample"`
	Graph        Graph  `json:"graph"`
	BytesPerNode uint64 `json:"bytes_per_node"`
	BytesPerEdge uint64 `json:"bytes_per_edge"`
	BudgetBytes  uint64 `json:"budget_bytes"`

	Waves        []Wave       `json:"waves"`
	Dependencies []Dependency `json:"dependencies"`

	LaunchOverheadNS float64 `json:"launch_overhead_ns"`
	// FusionPressure, from 0 to 1, is how much the caller wants waves fused.
	FusionPressure float64 `json:"fusion_pressure"`
}

// Device is what the planner needs to know about a device.
type Device struct {
	SMMajor             uint16 `json:"sm_major"`
	SMMinor             uint16 `json:"sm_minor"`
	WarpSize            uint16 `json:"warp_size"`
	SupportsGridSync    bool   `json:"supports_grid_sync"`
	SupportsTensorCores bool   `json:"supports_tensor_cores"`
	MaxWorkgroupSize    uint32 `json:"max_workgroup_size"`
}

// Sample is a measurement of recent work. No float in it is ever an error.
type Sample struct {
	DispatchCostNS float64 `json:"dispatch_cost_ns"`
	// FrontierDensity is the share of the nodes that are active, from 0 to 1.
	FrontierDensity float64 `json:"frontier_density"`
	ReadbackBytes   uint64  `json:"readback_bytes"`
}

// Graph is the size of a graph.
type Graph struct {
	NodeCount uint64 `json:"node_count"`
	EdgeCount uint64 `json:"edge_count"`
}

// Wave is the memory that one wave of work needs.
type Wave struct {
	FrontierBytes uint64 `json:"frontier_bytes"`
	ScratchBytes  uint64 `json:"scratch_bytes"`
	OutputBytes   uint64 `json:"output_bytes"`
}

// Dependency says that one wave finishes before another starts. Both index
// [Request.Waves].
type Dependency struct {
	Before uint64 `json:"before"`
	After  uint64 `json:"after"`
}

// Topology is a way of launching a plan's waves.
type Topology string

// The topologies.
const (
	// WarpSparse lets each warp take the few active nodes by itself.
	WarpSparse Topology = "warp_sparse"
	// Sparse draws active nodes from a queue. It needs the least memory.
	Sparse Topology = "sparse"
	// Hybrid keeps both a queue and a bitset.
	Hybrid Topology = "hybrid"
	// Dense sweeps the frontier as a bitset.
	Dense Topology = "dense"
	// BlockDense gives each block a run of the bitset to scan in shared memory.
	BlockDense Topology = "block_dense"
	// FusedWave runs every group in one cooperative launch.
	FusedWave Topology = "fused_wave"
)

// Plan says how to run a request's waves.
type Plan struct {
	Topology Topology `json:"topology"`
	// DowngradedToSparse means that the chosen topology did not fit the budget.
	DowngradedToSparse bool   `json:"downgraded_to_sparse"`
	Memory             Memory `json:"memory"`
	// Groups holds the indices of waves. Those in a group are independent, and
	// all finish before the next group starts.
	Groups         [][]int `json:"groups"`
	GlobalBarriers int     `json:"global_barriers"`
	// Each peak is the largest total of that kind of memory in any group. The three can come from different
	// groups.
	PeakFrontierBytes      uint64 `json:"peak_frontier_bytes"`
	PeakScratchBytes       uint64 `json:"peak_scratch_bytes"`
	PeakOutputBytes        uint64 `json:"peak_output_bytes"`
	AmortizedReadbackBytes uint64 `json:"amortized_readback_bytes"`
	MaxGroupWidth          int    `json:"max_group_width"`
}

// Memory accounts for the bytes of a plan's topology.
type Memory struct {
	GraphBytes    uint64 `json:"graph_bytes"`
	FrontierBytes uint64 `json:"frontier_bytes"`
	ScratchBytes  uint64 `json:"scratch_bytes"`
	OutputBytes   uint64 `json:"output_bytes"`
	RequiredBytes uint64 `json:"required_bytes"`
	BudgetBytes   uint64 `json:"budget_bytes"`
	// MemoryPressureBPS is the share of the budget required, out of 10,000.
	MemoryPressureBPS uint64 `json:"memory_pressure_bps"`
}
