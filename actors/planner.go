package actors

import "github.com/vyre-runtime/vyre/messages"

// Plan asks the planner actor, and waits for it but for no device. It sets the
// request's Reply itself, and asks again if the actor crashes.
func (t *Tree) Plan(request messages.Plan) messages.Planned { return t.inner.Plan(request) }

// Measure tells the planner actor of a launch, without waiting.
func (t *Tree) Measure(m *messages.Measured) { t.inner.Measure(m) }

// PlannerStats describes the planner actor, without waiting for it.
func (t *Tree) PlannerStats() messages.PlannerStats { return t.inner.PlannerStats() }
