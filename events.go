package vyre

import "github.com/vyre-runtime/vyre/messages"

// Event is one step of a recovery. See [Config.Events], and [messages.Event] for its fields.
type Event = messages.Event

// EventKind names a step of a recovery. Releases may add kinds.
type EventKind = messages.EventKind

// The steps of a recovery. [messages.EventKind] describes each.
const (
	DeviceLost          = messages.DeviceLost
	DeviceRestarted     = messages.DeviceRestarted
	WorkResumed         = messages.WorkResumed
	DeviceDown          = messages.DeviceDown
	StalePipeline       = messages.StalePipeline
	RecompiledPipeline  = messages.RecompiledPipeline
	DispatchRetried     = messages.DispatchRetried
	FailedOver          = messages.FailedOver
	DeviceBack          = messages.DeviceBack
	DeviceJoined        = messages.DeviceJoined
	DeviceLeft          = messages.DeviceLeft
	BuffersRestored     = messages.BuffersRestored
	BuffersLost         = messages.BuffersLost
	Evicted             = messages.Evicted
	PipelineQuarantined = messages.PipelineQuarantined
)

// publish hands an event to the observers and to [Config.Events].
func (r *Runtime) publish(event Event) {
	r.notifyObservers(func(to *Observer) {
		if to.Event != nil {
			to.Event(event)
		}
	})
	if r.events == nil || event.Kind == WorkResumed {
		return
	}
	defer func() {
		if recover() != nil { // The service has closed the channel.
			r.eventsDropped.Add(1)
		}
	}()
	select {
	case r.events <- event:
	default:
		r.eventsDropped.Add(1)
	}
}
