package supervisor

import (
	"fmt"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/vyre-runtime/vyre/actors/internal/core"
	"github.com/vyre-runtime/vyre/actors/internal/guard"
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/actors/internal/store"
	"github.com/vyre-runtime/vyre/actors/internal/validation"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// The names of the actors.
const (
	supervisorName = "supervisor"
	validationName = "validation"
	storeName      = "store"
	plannerName    = "planner"
	deviceName     = "device"
)

// maxCrashes is how many of its own panics the supervisor survives with no
// successful answer between them. After that the tree stops.
const maxCrashes = 16

// addressCycle is how many names each child takes in turn. See [supervisor.spawn].
const addressCycle = 16

// begin is the supervisor's first message. It is sent once the tree knows the supervisor's
// address, and has the provider's first offer.
type begin struct{ first *offering }

// crashed says that a child panicked, and is suspended.
type crashed struct {
	child *actor.PID
	cause error
}

type supervisor struct {
	requests.Settings
	tree *Tree
	core *core.Core
	// context stays the same for the life of the actor.
	context actor.Context

	validation, store *actor.PID
	slots             []slot
	provided          map[string]gpu.Opener
	spawned           map[string]int
	delayed           map[*delayedMessage]bool
	crashes           int
	stopping          bool
	history           history
}

// slot has the present actor of one device.
type slot struct {
	name       string
	generation protocol.Generation
	pid        *actor.PID
}

func newSupervisor(t *Tree, settings requests.Settings) *supervisor {
	s := &supervisor{Settings: settings, tree: t, delayed: map[*delayedMessage]bool{}, spawned: map[string]int{}}
	names := make([]string, len(settings.Devices))
	for i, opener := range settings.Devices {
		names[i] = opener.Name()
	}
	s.core = core.New(s, settings.Policy, names)
	s.history = newHistory()
	return s
}

// Receive recovers from its own panics. Proto.Actor's restart would lose the
// message, and with it a request.
func (s *supervisor) Receive(c actor.Context) {
	s.context = c
	message := c.Message()
	switch m := message.(type) {
	case *actor.Started, *actor.Terminated:
	case *actor.Stopping:
		for a := range s.delayed {
			a.timer.Stop()
		}
	case *actor.Stopped:
		go func() {
			s.tree.goroutines.Wait()
			s.tree.stopWatching()
			s.tree.system.Shutdown()
			close(s.tree.done)
		}()
	case begin:
		if s.stopping {
			return
		}
		s.runGuarded(nil, func() {
			s.spawnValidation()
			s.spawnStore()
			s.spawnPlanner(nil)
			s.provided = m.first.openers
			s.core.Start(m.first.names...)
		})
	case *offering:
		s.provided = m.openers
		s.handle(&protocol.Offered{Names: m.names})
		s.publishDevices()
	case *crashed:
		s.runGuarded(nil, func() { s.replace(m) })
	case *protocol.Inspect:
		s.runGuarded(nil, func() { trySend(m.Reply, s.inspect()) })
	case *delayedMessage:
		delete(s.delayed, m)
		s.handle(m.message)
	case *protocol.Opened:
		s.handle(m)
		s.publishDevices()
		if m.Fault.Err == nil {
			_ = guard.Call(&s.Log, "the logger", func() {
				s.Log.Debug().Str("device", s.slots[m.Generation.Device].name).Str("model", m.Profile.Model).Msg("the device is open")
			})
		}
	default:
		s.handle(message)
	}
}

func (s *supervisor) handle(message any) {
	s.runGuarded(message, func() {
		if s.BeforeReceive != nil {
			s.BeforeReceive(supervisorName, message)
		}
		s.core.Handle(message)
	})
}

// runGuarded runs a handler. If the handler panics, it calls [core.Core.Recover], so that every request
// is still answered.
func (s *supervisor) runGuarded(message any, handle func()) {
	defer s.publish()
	cause := guard.Call(&s.Log, "the supervisor", handle)
	if cause == nil {
		return
	}
	s.crashes++
	s.history.restarts[supervisorName]++
	if s.crashes > maxCrashes || guard.Call(&s.Log, "the supervisor", func() { s.core.Recover(message, cause) }) != nil {
		// The tree stops, which answers whoever is still waiting.
		s.Started(cause)
		s.Finished()
	}
}

// HandleFailure makes the supervisor Proto.Actor's strategy for its children: one that panics is
// stopped, and a new one is spawned. The stock restart would keep the old mailbox, and has no usable back-off.
func (s *supervisor) HandleFailure(_ *actor.ActorSystem, _ actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	cause, ok := reason.(error)
	if !ok {
		cause = guard.Caught(&s.Log, "an actor", reason)
	}
	s.tree.Send(&crashed{child, cause})
}

// replace stops a child that has crashed, and starts its successor. If HandleFailure stopped
// the child, a device could report Closed before the core expects it.
func (s *supervisor) replace(m *crashed) {
	s.context.Stop(m.child)
	switch {
	case s.stopping:
	case m.child.Equal(s.validation):
		s.history.restarts[validationName]++
		s.spawnValidation()
		s.core.ValidationCrashed(m.cause)
	case m.child.Equal(s.store):
		s.history.restarts[storeName]++
		s.spawnStore()
		s.core.StoreCrashed(m.cause)
	case m.child.Equal(s.tree.planning.current.Load().pid):
		s.history.restarts[plannerName]++
		s.spawnPlanner(m.cause)
	default:
		for _, slot := range s.slots {
			if m.child.Equal(slot.pid) {
				s.core.DeviceCrashed(slot.generation, m.cause)
			}
		}
	}
}

func (s *supervisor) spawnValidation() {
	s.history.validated = s.history.validation()
	s.history.validator = engine.NewValidator(s.Validation)
	s.validation = s.spawn(validationName, 0, validation.New(s.history.validator))
}

func (s *supervisor) spawnStore() {
	s.store = s.spawn(storeName, 0, store.New(store.Options{Store: s.Store, Strict: s.StrictStore, Log: s.Log, Work: &s.tree.goroutines}))
}

// spawn starts a child, under the next name of a short cycle. A new name each time would leak memory, since
// Proto.Actor's registry keeps some for each of its 32,768 shards that a name has hashed to. One fixed
// name would not work either, since a message about the previous child may still be in the mailbox.
func (s *supervisor) spawn(name string, index int, inner actor.Actor, options ...actor.PropsOption) *actor.PID {
	guarded := &child{name: name, where: "the " + name + " actor", inner: inner, settings: &s.Settings}
	props := actor.PropsFromProducer(func() actor.Actor { return guarded }, options...)
	role := fmt.Sprint(name, index)
	s.spawned[role]++
	if pid, err := s.context.SpawnNamed(props, fmt.Sprint(role, ".", s.spawned[role]%addressCycle)); err == nil {
		return pid
	}
	return s.context.SpawnPrefix(props, role)
}

// child logs the stack of an actor's panic, which Proto.Actor would drop.
type child struct {
	name, where string
	inner       actor.Actor
	settings    *requests.Settings
}

func (a *child) Receive(c actor.Context) {
	_, isLifecycle := c.Message().(actor.AutoReceiveMessage)
	_, isStart := c.Message().(*actor.Started)
	err := guard.Call(&a.settings.Log, a.where, func() {
		if hook := a.settings.BeforeReceive; hook != nil && !isLifecycle && !isStart {
			hook(a.name, c.Message())
		}
		a.inner.Receive(c)
	})
	// Panicking during a lifecycle message would stop the actor from ever terminating.
	if err != nil && !isLifecycle {
		panic(err)
	}
}
