// Package node is the server side of a cluster. It serves devices through Proto.Actor's remote package.
//
// Each gRPC stream has an actor of its own, and a filter keeps the stream from reaching any other actor. A
// stream that opens a device is a session. It gets its own instance of that device, which for a GPU is its
// own worker process. So sessions share no memory and no faults, and closing the instance frees everything
// that a session held.
package node

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/eventstream"
	"github.com/asynkron/protoactor-go/remote"
	"github.com/rs/zerolog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
)

const (
	// One client may have spareStreams streams, in addition to one for each possible session.
	// All clients together may have busyClients times that many.
	spareStreams = 256
	busyClients  = 16

	handshakeTimeout = 10 * time.Second
	maxHeaderBytes   = 16 << 10
	keptLosses       = 64
	probeInterval    = 2 * time.Second
)

// Options configure a node. Package cluster has checked them, and filled in the defaults.
type Options struct {
	Listen  *net.TCPAddr
	TLS     *tls.Config
	Devices []gpu.Opener

	Sessions, ClientRequests int
	ClientMemoryBytes        int64
	ClientTimeout            time.Duration
	Log                      zerolog.Logger
}

// Node listens for clients, and owns their sessions.
type Node struct {
	Options
	devices []*device
	system  *actor.ActorSystem
	remote  *remote.Remote
	// streams waits for the streams that have not yet closed their device.
	streams sync.WaitGroup
	probes  sync.WaitGroup
	// opened maps each *session that has a device to its *wire.Open.
	opened sync.Map
	// end stops the probes, and any handshakes that are under way.
	end context.CancelFunc

	mu sync.Mutex
	// clients counts the streams of each client, and totalStreams those of all clients.
	clients                map[string]int
	totalStreams, sessions int
	draining, stopped      bool
	// drained is closed when the node is draining and has no session.
	drained chan struct{}
	losses  []Loss
}

// Loss records the failure of one session's device.
type Loss struct {
	Time           time.Time
	Device, Client string
	Err            error
}

// startMu serialises calls of Remote.Start, which sets gRPC's global logger with no lock.
var startMu sync.Mutex

// Start tries each device and listens. It fails if no device opens.
func Start(ctx context.Context, o Options) (_ *Node, err error) {
	n := &Node{Options: o, clients: map[string]int{}, drained: make(chan struct{})}
	if n.devices, err = probeDevices(ctx, n); err != nil {
		return nil, err
	}
	// Proto.Actor's log is discarded. It has only progress messages, and errors that serveStream logs too.
	n.system = actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	n.system.EventStream = eventstream.NewEventStream()
	host, _, _ := net.SplitHostPort(o.Listen.String())
	if o.Listen.IP != nil && o.Listen.IP.To4() == nil {
		host = "[" + host + "]"
	}
	nodeCtx, end := context.WithCancel(context.WithoutCancel(ctx))
	n.end = end
	n.remote = remote.NewRemote(n.system, remote.Configure(host, o.Listen.Port, remote.WithServerOptions(n.serverOptions(nodeCtx)...)))

	startMu.Lock()
	defer startMu.Unlock()
	defer func() {
		if reason := recover(); reason != nil {
			n.system.Shutdown()
			err = diag.New(fmt.Sprintf("the node cannot use %s: %v", o.Listen, reason), "listen on a free port, at an address of this machine")
		}
	}()
	n.remote.Start()
	for _, d := range n.devices {
		n.probes.Go(func() { n.probeWhileDown(nodeCtx, d) })
	}
	return n, nil
}

func (n *Node) serverOptions(nodeCtx context.Context) []grpc.ServerOption {
	security := insecure.NewCredentials()
	if n.TLS != nil {
		security = credentials.NewTLS(n.TLS)
	}
	// gRPC pings no more than once a second.
	pingAfter := max(n.ClientTimeout/3, time.Second)
	sampledLog := n.Log.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Minute})
	return []grpc.ServerOption{
		grpc.Creds(handshaker{TransportCredentials: security, nodeCtx: nodeCtx, log: sampledLog}),
		grpc.StreamInterceptor(n.serveStream),
		// This codec also refuses Proto.Actor's two diagnostic calls, which are stubs that panic.
		grpc.ForceServerCodecV2(wire.Codec{}),
		grpc.MaxRecvMsgSize(wire.MaxFrameBytes),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.StaticStreamWindowSize(wire.StreamWindow),
		grpc.StaticConnWindowSize(wire.ConnectionWindow),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{
			Time:              pingAfter,
			Timeout:           n.ClientTimeout - pingAfter,
			MaxConnectionIdle: handshakeTimeout,
		}),
	}
}

// Port returns the port that the node listens on.
func (n *Node) Port() int {
	_, text, _ := net.SplitHostPort(n.system.Address())
	port, _ := strconv.Atoi(text)
	return port
}

// HasGPU reports whether any of the node's devices is a GPU.
func (n *Node) HasGPU() bool {
	return slices.ContainsFunc(n.devices, func(d *device) bool { return d.isGPU })
}

// Drain refuses new sessions, and tells clients to leave in the answer to their next heartbeat.
// The channel is closed when the last session has ended.
func (n *Node) Drain() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.draining && n.sessions == 0 {
		close(n.drained)
	}
	n.draining = true
	return n.drained
}

// Stop cuts every connection, and returns when the devices are closed. It is
// called once.
func (n *Node) Stop() {
	n.mu.Lock()
	n.stopped = true
	n.mu.Unlock()
	n.end()
	n.remote.Shutdown(false) // A graceful shutdown has a data race with Proto.Actor's readers.
	n.probes.Wait()
	n.streams.Wait()
	n.system.Shutdown()
}

// Status describes the node. The losses are the latest, oldest first.
func (n *Node) Status() (clients int, draining bool, devices []DeviceStatus, losses []Loss) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, d := range n.devices {
		devices = append(devices, d.status())
	}
	return len(n.clients), n.draining, devices, slices.Clone(n.losses)
}

func (n *Node) offer(withDevices bool) *wire.Offer {
	n.mu.Lock()
	defer n.mu.Unlock()
	offer := &wire.Offer{Draining: n.draining}
	if withDevices {
		for _, d := range n.devices {
			offer.Devices = append(offer.Devices, d.name)
			offer.Gpus = append(offer.Gpus, d.isGPU)
		}
	}
	return offer
}

func (n *Node) recordLoss(d *device, c client, cause error) {
	n.Log.Warn().Str("device", d.name).Str("client", c.label).Err(cause).Msg("a session lost its device")
	n.mu.Lock()
	defer n.mu.Unlock()
	d.losses++
	if len(n.losses) == keptLosses {
		n.losses = slices.Delete(n.losses, 0, 1)
	}
	n.losses = append(n.losses, Loss{Time: time.Now(), Device: d.name, Client: c.label, Err: cause})
}
