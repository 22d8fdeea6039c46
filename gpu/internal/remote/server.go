package remote

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/wire"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/extend"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
)

// Backend is one kind of device that a worker can host.
type Backend interface {
	// List returns an id for each device that is present.
	List(ctx context.Context) ([]string, error)
	// Opener returns the device that a service asks for by id.
	Opener(id string) (gpu.Opener, error)
}

// Serve answers the requests of the service that started this process, until the service hangs up or dies.
// The process must then exit, since a kernel may still be running.
func Serve(backends map[string]Backend) error {
	inherited, err := inherit()
	if err != nil {
		return diag.New("this process was not started as a worker: "+err.Error(),
			"the runtime starts its workers itself; to run a kernel, use `vyre-runtime run`")
	}
	// The service decides when a worker stops, since it still needs its devices while it drains.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)

	ctx, cancel := context.WithCancel(context.Background())
	s := &server{backends: backends, channels: inherited, outbox: newOutbox()}
	s.outbox.post(wire.Greeting(wire.Version))
	go s.outbox.run(s.socket, ctx.Done())

	err = s.receive(ctx, bufio.NewReader(s.socket))
	cancel()
	s.shutDown()
	if errors.Is(err, wire.ErrMalformed) {
		return diag.New("the worker received a malformed request", "build the service and the worker from one release of vyre")
	}
	return nil
}

// server is the worker's end of the connection to its service.
type server struct {
	channels
	backends        map[string]Backend
	outbox          *outbox
	cancels         sync.Map // maps the ID of each request in flight to its context.CancelFunc
	startHeartbeats sync.Once

	// opened is nil until a device is open.
	opened atomic.Pointer[openDevice]

	interrupter interrupter
	// launching is read-locked by a launch or a batch until it has answered.
	launching sync.RWMutex
}

// openDevice is the worker's device, and the server that performs requests on it.
type openDevice struct {
	device gpu.Device
	server *remotedevice.Server
}

// receive reads requests, and starts a goroutine for each. It never waits for the device, so even
// with a hung kernel it notices a Cancel, and the end of the service.
func (s *server) receive(ctx context.Context, from *bufio.Reader) error {
	for {
		request, err := wire.ReadRequest(from)
		if err != nil {
			return err
		}
		if request.Op == wire.Cancel {
			if cancel, ok := s.cancels.Load(request.ID); ok {
				cancel.(context.CancelFunc)()
			}
			continue
		}
		if request.Op == wire.Interrupt {
			s.interrupter.interrupt(request.ID)
			continue
		}
		if request.HeartbeatInterval > 0 {
			s.startHeartbeats.Do(func() { go s.sendHeartbeats(ctx, request.HeartbeatInterval) })
		}
		ctx, cancel := context.WithCancel(ctx)
		if !request.Releases() {
			s.cancels.Store(request.ID, cancel)
		}
		go func() {
			defer cancel()
			defer s.cancels.Delete(request.ID)
			s.answer(ctx, &request)
		}()
	}
}

func (s *server) sendHeartbeats(ctx context.Context, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.post(wire.Reply{ID: wire.HeartbeatID})
		case <-ctx.Done():
			return
		}
	}
}

// answer performs a request and sends its reply.
//
// A lost device is reported only after every running launch has been answered. If a kernel spoils the
// device, its fault then arrives before the losses that other calls see, so the service does not report the
// fault as a plain loss.
func (s *server) answer(ctx context.Context, request *wire.Request) {
	isLaunch := request.Call.Op == remotedevice.Launch
	if isLaunch {
		s.launching.RLock()
	}
	reply := s.perform(ctx, request)
	reply.ID = request.ID
	isLoss := gpu.Spoils(reply.Err) && gpu.Classify(reply.Err) == gpu.Lost
	if !isLoss {
		s.post(reply)
	}
	if isLaunch {
		s.launching.RUnlock()
	}
	if isLoss {
		s.launching.Lock()
		defer s.launching.Unlock()
		s.post(reply)
	}
}

func (s *server) post(reply wire.Reply) {
	frame, err := reply.Frame()
	if err != nil {
		failure := wire.Failure(err)
		failure.ID = reply.ID
		frame, _ = failure.Frame() // an error is clipped, so it always fits
	}
	s.outbox.post(frame)
}

func (s *server) perform(ctx context.Context, r *wire.Request) (reply wire.Reply) {
	open := s.opened.Load()
	switch {
	case r.Op == wire.List || r.Op == wire.Open:
		reply.Data, reply.Err = s.start(ctx, r)
		return reply
	case open == nil:
		return wire.Failure(lostError("the worker has no open device"))
	case r.Op == wire.Profile:
		reply.Data, reply.Err = json.Marshal(open.device.Profile())
		return reply
	}
	if compiler, compiles := open.device.(Compiler); compiles && r.Call.Op == remotedevice.Load {
		pipeline, images, err := compiler.LoadCompiled(ctx, r.Call.Module, r.Images)
		reply.Reply = remotedevice.Reply{Handle: uint64(pipeline), MemoryInUse: open.server.MemoryInUse(), Err: err}
		reply.Images = withinLimit(images)
		return reply
	}
	if r.Call.Op.HasData() {
		r.Call.Data = wire.SlotOf(s.shared, r.Slot)[:r.Call.Size]
	}
	reply.Reply = open.server.Perform(ctx, &r.Call)
	return reply
}

func (s *server) start(ctx context.Context, r *wire.Request) ([]byte, error) {
	backend := s.backends[r.Backend]
	if backend == nil {
		return nil, &gpu.Error{Message: "the worker cannot host this kind of device", Detail: r.Backend, Fix: WorkerFix, Err: remotedevice.ErrUnavailable}
	}
	if r.Op == wire.List {
		ids, err := backend.List(ctx)
		if err != nil {
			return nil, err
		}
		return json.Marshal(ids)
	}
	opener, err := backend.Opener(r.Device)
	if err != nil {
		return nil, err
	}
	device, err := opener.Open(ctx)
	if err != nil {
		return nil, err
	}
	if pinner, ok := device.(Pinner); ok {
		pinner.Pin(s.shared)
	}
	s.opened.Store(&openDevice{device: device, server: s.serve(extend.Device(device))})
	return json.Marshal(device.Profile())
}

// shutDown closes the device. It waits at most exitTimeout, since a hung kernel can block Close.
func (s *server) shutDown() {
	open := s.opened.Load()
	if open == nil {
		return
	}
	closed := make(chan error, 1)
	go func() { closed <- open.device.Close() }()
	select {
	case <-closed:
	case <-time.After(exitTimeout):
	}
}
