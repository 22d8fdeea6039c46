// Package planner is the actor that plans frontier work from measurements of earlier launches.
// It keeps a cache of plans for each device.
package planner

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// Actor answers Plan and takes Measured. It owns the caches and the measurements, so its replacement
// after a crash starts with none.
type Actor struct {
	core     *core
	record   *Record
	statuses func() []messages.DeviceInfo
}

// New returns an actor with no measurements. It calls statuses at each message, to get the present devices.
func New(record *Record, statuses func() []messages.DeviceInfo) *Actor {
	return &Actor{core: newCore(), record: record, statuses: statuses}
}

// Receive does work in proportion to the request, and waits for nothing.
func (a *Actor) Receive(c actor.Context) {
	switch m := c.Message().(type) {
	case *requests.Measured:
		if d := a.core.measure(m, a.statuses()); d != nil {
			a.record.publish(a.core, d, nil)
		}
	case *requests.Plan:
		select {
		case m.Reply <- a.plan(m):
		default:
		}
	}
}

func (a *Actor) plan(m *requests.Plan) requests.Planned {
	request, d, err := a.core.fillRequest(m, a.statuses())
	if err != nil {
		return requests.Planned{Err: err}
	}
	plan, err := d.planner.Plan(&request)
	if err != nil {
		return requests.Planned{Err: err}
	}
	a.record.publish(a.core, d, &messages.PlannerChoice{
		Device: d.name, Kind: request.AnalysisKind, Topology: plan.Topology, Downgraded: plan.DowngradedToSparse,
		Waves: len(request.Waves), Groups: len(plan.Groups), Sample: request.Sample, FusionPressure: request.FusionPressure,
	})
	return requests.Planned{Plan: plan}
}
