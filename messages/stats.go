package messages

import (
	"time"

	"github.com/vyre-runtime/vyre/engine/frontier"
)

// Stats counts what a runtime has done since it started.
type Stats struct {
	// Succeeded, Failed and Cancelled count the dispatches that reached the queue. One is
	// cancelled if its context, or that of its stream, ended first.
	Succeeded, Failed, Cancelled int64
	// Retries counts the dispatches run again after a loss, a stale pipeline or an
	// eviction.
	Retries int64
	// Restarts counts device restarts, and Recompiled the pipelines loaded again
	// after one, after going stale or after an eviction.
	Restarts, Recompiled int64
	// Lowered counts the programs turned into PTX rather than found in the store.
	Lowered int64
	// StoreErrors counts damaged entries, and failures to read or write the store.
	StoreErrors int64
	// EventsDropped counts the events for which vyre.Config.Events had no room.
	EventsDropped int64
	// Checkpoints counts the checkpoints taken, Replayed the journal entries run again, and
	// Evictions the buffers and pipelines that were evicted from a device.
	Checkpoints, Replayed, Evictions int64
	// CheckpointTime and ReplayTime are the time that devices have spent on checkpoints and replays.
	CheckpointTime, ReplayTime time.Duration

	// Pipelines and Buffers are how many the runtime holds. Pending is how many
	// requests are queued or running, and Waiting how many the queue has no room for.
	Pipelines, Buffers, Pending, Waiting int
	// JournalBytes and CheckpointBytes are what counts against the bounds of those
	// names in vyre.Config.
	JournalBytes, CheckpointBytes int64
}

// PlannerStats describes the runtime's planner.
type PlannerStats struct {
	// Devices is in the order of vyre.Runtime.Devices.
	Devices []PlannerDevice
	// Recent holds the last 64 plans, the oldest first.
	Recent []PlannerChoice
}

// PlannerDevice is what the planner keeps for one device. It starts afresh if
// the planner crashes.
type PlannerDevice struct {
	Name  string
	Cache frontier.CacheStats
	// LaunchOverhead is the shortest of the last 16 overheads that were measured, or 0 if there are none.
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
