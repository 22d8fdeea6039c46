package planner

import (
	"slices"
	"sync"

	"github.com/vyre-runtime/vyre/messages"
)

// maxRecent is how many choices a Record keeps.
const maxRecent = 64

// Record is where planners publish what they do. It outlives a crash, and is
// safe for concurrent use.
type Record struct {
	mu      sync.Mutex
	devices []messages.PlannerDevice
	recent  [maxRecent]messages.Choice
	chosen  uint64
}

// NewRecord returns an empty record for the named devices.
func NewRecord(names []string) *Record {
	r := &Record{devices: make([]messages.PlannerDevice, len(names))}
	for i, name := range names {
		r.devices[i].Name = name
	}
	return r
}

// Stats returns a copy, with the oldest choice first.
func (r *Record) Stats() messages.PlannerStats {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.chosen % maxRecent
	return messages.PlannerStats{
		Devices: slices.Clone(r.devices),
		Recent:  slices.Concat(r.recent[next:min(r.chosen, maxRecent)], r.recent[:next]),
	}
}

// note publishes the state of a device, and a choice if there is one.
func (r *Record) note(index int, d *device, choice *messages.Choice) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.devices[index].Cache, r.devices[index].LaunchOverhead = d.planner.Stats(), d.overheads.least()
	if choice != nil {
		r.recent[r.chosen%maxRecent] = *choice
		r.chosen++
	}
}
