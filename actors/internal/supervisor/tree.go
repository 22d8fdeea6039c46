// Package supervisor is the root actor: a shell that carries out the decisions
// of package core, on Proto.Actor.
package supervisor

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/eventstream"
	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/actors/internal/core"
	"github.com/vyre-runtime/vyre/actors/internal/mailbox"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// Tree is the handle through which other goroutines use a supervisor. It is safe for concurrent use.
type Tree struct {
	system *actor.ActorSystem
	pid    *actor.PID
	// started gets one value, and devices is set before it.
	started chan error
	devices atomic.Pointer[[]messages.DeviceInfo]
	// goroutines counts the goroutines that outlive their actors.
	goroutines sync.WaitGroup
	done       chan struct{}
	// stopWatching returns when the provider has stopped.
	stopWatching func()

	planning planning

	mu    sync.Mutex
	stats requests.State
	// lastOpen is when the number of devices that are up last fell to zero.
	lastOpen time.Time
}

// Spawn starts a tree and waits until it can work. On failure it
// leaves nothing running.
func Spawn(ctx context.Context, settings requests.Settings) (*Tree, error) {
	t := &Tree{system: newSystem(settings.Log), started: make(chan error, 1), done: make(chan struct{})}
	s := newSupervisor(t, settings)
	t.pid = t.system.Root.Spawn(actor.PropsFromProducer(func() actor.Actor { return s }, actor.WithMailbox(mailbox.Inline)))
	var watching sync.WaitGroup
	watchContext, cancel := context.WithCancel(context.Background())
	t.stopWatching = func() {
		cancel()
		watching.Wait()
	}
	if settings.Provider != nil {
		watching.Go(func() { t.watch(watchContext, &settings) })
	} else {
		t.Send(begin{&offering{}})
	}

	var err error
	select {
	case err = <-t.started:
	case <-ctx.Done():
		err = ctx.Err()
		t.Send(&requests.Shutdown{Abort: true})
	}
	if err != nil {
		<-t.done
		return nil, err
	}
	return t, nil
}

func newSystem(log zerolog.Logger) *actor.ActorSystem {
	// Proto.Actor's debug and info lines are only noise here, and they include whole messages.
	quiet := log.Level(max(log.GetLevel(), zerolog.WarnLevel))
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
		return slog.New(zerolog.NewSlogHandler(quiet))
	}))
	// A late message for a stopped actor is routine here. The stock subscriber
	// would log its payload and keep a goroutine for a second.
	system.EventStream = eventstream.NewEventStream()
	return system
}

// Send hands the supervisor a message, and never waits for a device.
func (t *Tree) Send(message any) { t.system.Root.Send(t.pid, message) }

// Done is closed when the tree has stopped and its devices are closed.
func (t *Tree) Done() <-chan struct{} { return t.done }

// Devices describes the devices. The list must not be changed.
func (t *Tree) Devices() []messages.DeviceInfo { return *t.devices.Load() }

// Fit returns the geometry of a direct dispatch.
func (t *Tree) Fit(shape requests.LaunchConfig, program *engine.Program) (grid, block [3]int, err error) {
	return core.Fit(shape, program, t.Devices())
}

// State returns the counters. They include every request that has been answered.
func (t *Tree) State() requests.State {
	t.mu.Lock()
	defer t.mu.Unlock()
	stats := t.stats
	stats.Ready = stats.Ready && (stats.Open || time.Since(t.lastOpen) < readyGrace)
	return stats
}
