package supervisor

import (
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/vyre-runtime/vyre/actors/internal/mailbox"
	"github.com/vyre-runtime/vyre/actors/internal/planner"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// maxPlanAttempts is how many planners may crash over one request before it fails.
const maxPlanAttempts = 8

// planning lets callers reach the planner without passing through the supervisor,
// so that a large plan holds up no dispatch.
type planning struct {
	record  planner.Record
	current atomic.Pointer[plannerGeneration]
}

// plannerGeneration is one planner, from its start to its crash.
type plannerGeneration struct {
	pid *actor.PID
	// replaced is closed when this planner has crashed and been replaced. cause is set before that.
	replaced chan struct{}
	cause    error
}

// spawnPlanner starts the first planner, or replaces one that has crashed with the error cause.
func (s *supervisor) spawnPlanner(cause error) {
	p := &s.tree.planning
	pid := s.spawn(plannerName, 0, planner.New(&p.record, s.tree.Devices), actor.WithMailbox(mailbox.Inline))
	old := p.current.Swap(&plannerGeneration{pid: pid, replaced: make(chan struct{})})
	if old != nil {
		old.cause = cause
		close(old.replaced)
	}
}

// Plan asks the planner, and asks its successor if it crashes.
func (t *Tree) Plan(request requests.Plan) (answer requests.Planned) {
	reply := make(chan requests.Planned, 1)
	request.Reply = reply
	for range maxPlanAttempts {
		planner := t.planning.current.Load()
		t.system.Root.Send(planner.pid, &request)
		select {
		case answer = <-reply:
			return answer
		case <-planner.replaced:
			answer.Err = planner.cause
		case <-t.done:
			return requests.Planned{Err: requests.ErrClosed}
		}
	}
	return answer
}

// Measure tells the planner of a launch, without waiting.
func (t *Tree) Measure(m *requests.Measured) { t.system.Root.Send(t.planning.current.Load().pid, m) }

// PlannerStats returns the planner's statistics. They include every plan that has been answered.
func (t *Tree) PlannerStats() messages.PlannerStats { return t.planning.record.Stats(t.Devices()) }
