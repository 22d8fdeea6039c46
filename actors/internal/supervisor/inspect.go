package supervisor

import (
	"context"
	"time"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// readyGrace is how long a tree whose devices are all restarting stays ready.
// Callers do not notice a short restart, so a load balancer should not either.
const readyGrace = 3 * time.Second

// history records the failures of the supervisor's children, for the status and the events.
type history struct {
	// restarts counts the restarts of each actor by name, apart from the devices.
	restarts map[string]int64
	devices  map[string]*deviceHistory
	// validator belongs to the present validation actor. validated has the counts of the earlier ones.
	validator *engine.Validator
	validated engine.ValidatorStats
}

type deviceHistory struct {
	losses   int64
	lastLoss time.Time
	// closedAt is when the device closed, or zero while it is open. stalledAt is when a loss began to hold
	// up its work, or zero once work has resumed.
	closedAt, stalledAt time.Time
}

func newHistory() history {
	return history{restarts: map[string]int64{}, devices: map[string]*deviceHistory{}}
}

// record adds an event to the history, and sets its Time. If the event ends an outage, it also sets its Outage.
func (h *history) record(e *messages.Event) {
	e.Time = time.Now()
	past := h.devices[e.Device]
	switch e.Kind {
	case messages.DeviceLost, messages.DeviceDown:
		if past == nil {
			past = &deviceHistory{}
			h.devices[e.Device] = past
		}
		if past.closedAt.IsZero() {
			past.closedAt = e.Time
		}
		if past.stalledAt.IsZero() && e.Kind == messages.DeviceLost {
			past.stalledAt = e.Time
		}
		if e.Kind == messages.DeviceLost {
			past.losses++
			past.lastLoss = e.Time
		}
	case messages.DeviceRestarted, messages.DeviceBack:
		if past != nil && !past.closedAt.IsZero() {
			e.Outage = e.Time.Sub(past.closedAt)
			past.closedAt = time.Time{}
		}
	case messages.WorkResumed:
		if past != nil && !past.stalledAt.IsZero() {
			e.Outage = e.Time.Sub(past.stalledAt)
			past.stalledAt = time.Time{}
		}
	case messages.DeviceLeft:
		delete(h.devices, e.Device)
	}
}

func (h *history) validation() engine.ValidatorStats {
	if h.validator == nil {
		return h.validated
	}
	s := h.validator.Stats()
	s.Stamped += h.validated.Stamped
	s.Hits += h.validated.Hits
	s.Misses += h.validated.Misses
	return s
}

func (s *supervisor) inspect() messages.Status {
	found := s.core.Inspect()
	h := &s.history
	found.Validation = h.validation()
	root := messages.Actor{Name: supervisorName, Restarts: h.restarts[supervisorName]}
	for _, name := range []string{validationName, storeName, plannerName} {
		root.Children = append(root.Children, messages.Actor{Name: name, Restarts: h.restarts[name]})
	}
	for i := range found.Devices {
		d := &found.Devices[i]
		if past := h.devices[d.Name]; past != nil {
			d.Losses = past.losses
			d.LastLoss = past.lastLoss
		}
		root.Children = append(root.Children, messages.Actor{Name: d.Name, Restarts: d.Losses})
	}
	found.Supervisor = root
	return found
}

// Status waits for the supervisor's answer, for the tree's end, or for ctx.
func (t *Tree) Status(ctx context.Context) (messages.Status, error) {
	reply := make(chan messages.Status, 1)
	// Send may run the supervisor on the sender's goroutine. Status has to return at the end of ctx
	// even if the supervisor is stuck, so another goroutine sends.
	go t.Send(&protocol.Inspect{Reply: reply})
	select {
	case found := <-reply:
		return found, nil
	case <-t.done:
		return messages.Status{}, requests.ErrClosed
	case <-ctx.Done():
		return messages.Status{}, ctx.Err()
	}
}
