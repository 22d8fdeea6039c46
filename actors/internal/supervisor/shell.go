package supervisor

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/actors/internal/device"
	"github.com/vyre-runtime/vyre/actors/internal/guard"
	"github.com/vyre-runtime/vyre/actors/internal/mailbox"
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// These methods are core.Shell.

func (s *supervisor) StartDevice(generation protocol.Generation, probe bool) {
	if s.stopping {
		return
	}
	s.slots = append(s.slots, make([]slot, max(0, generation.Device+1-len(s.slots)))...)
	slot := &s.slots[generation.Device]
	opener, name := s.openerOf(generation.Device)
	slot.generation = generation
	slot.name = name
	slot.pid = s.spawn(deviceName, generation.Device, device.New(device.Options{
		Generation:  generation,
		Opener:      opener,
		Probe:       probe,
		Name:        slot.name,
		LostMarkers: s.LostMarkers,
		Log:         s.Log.With().Str("device", slot.name).Logger(),
		Report:      s.tree.Send,
		Closing:     &s.tree.goroutines,
	}), actor.WithMailbox(mailbox.Inline))
}

func (s *supervisor) StopDevice(index int) {
	if index < len(s.slots) && s.slots[index].pid != nil {
		s.context.Stop(s.slots[index].pid)
		s.slots[index].pid = nil
	}
}

func (s *supervisor) ToDevice(index int, message any) { s.context.Send(s.slots[index].pid, message) }

func (s *supervisor) Validate(m *protocol.Validate) { s.context.Send(s.validation, m) }

func (s *supervisor) Lower(m *protocol.Lower) { s.context.Send(s.store, m) }

// delayedMessage is a message that the supervisor sent to itself, to arrive later.
type delayedMessage struct {
	message any
	timer   *time.Timer
}

func (s *supervisor) After(delay time.Duration, message any) {
	a := &delayedMessage{message: message}
	a.timer = time.AfterFunc(delay, func() { s.tree.Send(a) })
	s.delayed[a] = true
}

func (s *supervisor) Started(err error) {
	s.publishDevices()
	trySend(s.tree.started, err)
}

func (s *supervisor) Created(request *requests.NewBuffer, err error) {
	s.beforeAnswer(err)
	trySend(request.Reply, err)
}

func (s *supervisor) Compiled(request *requests.Compile, result requests.Compiled) {
	s.beforeAnswer(result.Err)
	trySend(request.Reply, result)
}

func (s *supervisor) Dispatched(request *requests.Dispatch, result requests.Dispatched) {
	s.beforeAnswer(result.Err)
	trySend(request.Reply, result)
}

// beforeAnswer publishes the counters, so that a caller who has its answer finds its request counted.
// A success also resets the count of the supervisor's crashes.
func (s *supervisor) beforeAnswer(err error) {
	if err == nil {
		s.crashes = 0
	}
	s.publish()
}

// trySend sends a reply if its channel has room, so that the supervisor never blocks.
func trySend[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

func (s *supervisor) publish() {
	stats := s.core.Stats()
	stats.Ready = stats.Ready && !s.stopping
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	if s.tree.stats.Open && !stats.Open {
		s.tree.lastOpen = time.Now()
	}
	s.tree.stats = stats
}

func (s *supervisor) publishDevices() {
	s.publish()
	s.tree.devices.Store(new(s.core.Devices()))
}

// Event logs a step of a recovery, and passes it on. It recovers from a panic in the service's
// logger or listener, since the core is in the middle of a change.
func (s *supervisor) Event(e messages.Event) {
	s.publishDevices()
	s.history.record(&e)
	level := zerolog.InfoLevel
	switch e.Kind {
	case messages.WorkResumed:
		level = zerolog.DebugLevel
	case messages.DeviceLost, messages.StalePipeline:
		level = zerolog.WarnLevel
	case messages.DeviceDown, messages.PipelineQuarantined, messages.BuffersLost:
		level = zerolog.ErrorLevel
	}
	_ = guard.Call(&s.Log, "the logger", func() {
		entry := s.Log.WithLevel(level).Str("event", string(e.Kind)).Str("device", e.Device).Err(e.Err)
		if e.Kernel != "" {
			entry.Str("kernel", e.Kernel)
		}
		entry.Msg("recovery")
	})
	if s.OnEvent != nil {
		_ = guard.Call(&s.Log, "the listener to events", func() { s.OnEvent(e) })
	}
}

// Finished stops the supervisor, and Proto.Actor then stops its children.
func (s *supervisor) Finished() {
	s.stopping = true
	s.context.Stop(s.context.Self())
}
