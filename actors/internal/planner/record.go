package planner

import (
	"maps"
	"slices"
	"sync"

	"github.com/vyre-runtime/vyre/messages"
)

// maxRecent is how many choices a Record keeps.
const maxRecent = 64

// Record is where planners publish what they do. It outlives a crash, and is
// safe for concurrent use. The zero value is empty.
type Record struct {
	mu      sync.Mutex
	devices map[string]messages.PlannerDevice
	recent  [maxRecent]messages.PlannerChoice
	chosen  uint64
}

// Stats returns a copy for the given devices, with the oldest choice first.
func (r *Record) Stats(statuses []messages.DeviceInfo) messages.PlannerStats {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.chosen % maxRecent
	stats := messages.PlannerStats{Recent: slices.Concat(r.recent[next:min(r.chosen, maxRecent)], r.recent[:next])}
	for i := range statuses {
		d := r.devices[statuses[i].Name]
		d.Name = statuses[i].Name
		stats.Devices = append(stats.Devices, d)
	}
	return stats
}

// publish stores the state of one of a core's devices, and a choice if there is one, for [Record.Stats].
func (r *Record) publish(c *core, d *device, choice *messages.PlannerChoice) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.devices == nil {
		r.devices = map[string]messages.PlannerDevice{}
	}
	r.devices[d.name] = messages.PlannerDevice{Cache: d.planner.Stats(), LaunchOverhead: d.overheads.minimum()}
	if len(r.devices) > len(c.devices) {
		maps.DeleteFunc(r.devices, func(name string, _ messages.PlannerDevice) bool { return c.devices[name] == nil })
	}
	if choice != nil {
		r.recent[r.chosen%maxRecent] = *choice
		r.chosen++
	}
}
