package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/cluster/internal/client"
	"github.com/vyre-runtime/vyre/cluster/internal/members"
	"github.com/vyre-runtime/vyre/cluster/internal/node"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
)

const (
	defaultSessions       = 32
	defaultClientRequests = 64
	defaultClientTimeout  = 15 * time.Second
	minClientTimeout      = 2 * time.Second
)

// NodeOptions configure a [Node]. Only Devices is required.
type NodeOptions struct {
	// Devices are what the node offers. Each is opened once for every runtime that
	// uses it, and those instances must share no state.
	Devices []gpu.Opener
	// Listen is HOST:PORT. Anything but loopback needs TLS. The default is a free
	// port on 127.0.0.1.
	Listen string
	// Advertise is the HOST:PORT that clients dial. The node's certificate must name its host. The default
	// is Listen, unless Listen is on every interface.
	Advertise string
	// TLS makes the node refuse any client without a certificate from its authority.
	TLS TLS
	// Etcd, if it has endpoints, is where the node lists itself.
	Etcd Etcd

	// Sessions bounds how many runtimes use one device at a time. The default is 32. One client may have
	// three quarters of them. A client is identified by its certificate or, without TLS, by its connection.
	Sessions int
	// ClientMemoryBytes bounds one client's memory on one device. The default is
	// three quarters of the device's.
	ClientMemoryBytes int64
	// ClientRequests bounds a session's unanswered requests. The default is 64.
	ClientRequests int
	// ClientTimeout is how long a client may be silent before the node treats it as gone, and frees
	// everything that it held. The default is 15 seconds.
	ClientTimeout time.Duration

	// Logger records lost devices, refused connections and etcd outages. The default is silent.
	Logger zerolog.Logger
}

// Node offers devices to the runtimes of other processes.
type Node struct {
	inner   *node.Node
	address string
	joined  atomic.Bool

	// leave ends the node's membership in etcd. membership waits for the goroutine that maintains it.
	leave      context.CancelFunc
	membership sync.WaitGroup
	stop       sync.Once
}

// StartNode listens, and joins the cluster in the background. While etcd is unreachable it
// keeps trying. The context bounds the start, and not the node's lifetime.
//
// Proto.Actor replaces gRPC's process-wide logger with a silent one when it listens, so call StartNode
// before any other use of gRPC. [NewProvider] has no such effect.
func StartNode(ctx context.Context, o NodeOptions) (*Node, error) {
	resolved, err := o.resolve()
	if err != nil {
		return nil, err
	}
	membership, err := o.Etcd.memberOptions(o.Logger)
	if err != nil {
		return nil, err
	}
	inner, err := node.Start(ctx, resolved)
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(o.Listen)
	address := cmp.Or(o.Advertise, net.JoinHostPort(host, strconv.Itoa(inner.Port())))
	n := &Node{inner: inner, address: address}
	ctx, n.leave = context.WithCancel(context.Background())
	if len(membership.Endpoints) > 0 {
		membership.Address = n.address
		membership.HasGPU = inner.HasGPU()
		membership.OnSession = func(err error) { n.joined.Store(err == nil) }
		n.membership.Go(func() {
			members.Run(ctx, membership)
			n.joined.Store(false)
		})
	}
	return n, nil
}

// resolve fills in the defaults and checks the options.
func (o *NodeOptions) resolve() (resolved node.Options, err error) {
	o.Listen = cmp.Or(o.Listen, "127.0.0.1:0")
	resolved = node.Options{
		Devices:           slices.Clone(o.Devices),
		Sessions:          cmp.Or(o.Sessions, defaultSessions),
		ClientMemoryBytes: o.ClientMemoryBytes,
		ClientRequests:    cmp.Or(o.ClientRequests, defaultClientRequests),
		ClientTimeout:     cmp.Or(o.ClientTimeout, defaultClientTimeout),
		Log:               o.Logger,
	}
	if resolved.Listen, err = net.ResolveTCPAddr("tcp", o.Listen); err != nil {
		return resolved, diag.New(fmt.Sprintf("cannot listen on %.100q: %v", o.Listen, err), "write HOST:PORT, such as 127.0.0.1:7400")
	}
	ip := resolved.Listen.IP
	onEveryInterface := ip == nil || ip.IsUnspecified()
	switch {
	case o.TLS == (TLS{}) && !ip.IsLoopback():
		return resolved, diag.New(fmt.Sprintf("a node runs code for whoever can reach it, so it needs mutual TLS to listen on %s", o.Listen),
			"give it a certificate, its key and the clients' authority, or listen on 127.0.0.1")
	case onEveryInterface && o.Advertise == "" && len(o.Etcd.Endpoints) > 0:
		return resolved, diag.New("the node listens on every interface, so it cannot tell which address clients should dial", "advertise one, or listen on one")
	case o.Sessions < 0 || o.ClientMemoryBytes < 0:
		return resolved, diag.New("the limit of sessions, or of a client's memory, is negative", "give a positive value, or 0 for the default")
	case o.ClientRequests < 0 || o.ClientRequests > client.MaxRequests:
		return resolved, diag.New(fmt.Sprintf("a client cannot be allowed %d requests", o.ClientRequests), fmt.Sprintf("allow from 1 to %d", client.MaxRequests))
	case resolved.ClientTimeout < minClientTimeout:
		return resolved, diag.New(fmt.Sprintf("a client's timeout cannot be %v", o.ClientTimeout), fmt.Sprintf("give %v or more", minClientTimeout))
	case o.Advertise != "":
		err = checkAddress("the address to advertise", o.Advertise)
	}
	if err == nil {
		resolved.TLS, err = o.serverTLS()
	}
	return resolved, cmp.Or(err, checkDevices(o.Devices))
}

func (o *NodeOptions) serverTLS() (*tls.Config, error) {
	var host string // Without etcd, clients may know the node by any name.
	if len(o.Etcd.Endpoints) > 0 {
		host, _, _ = net.SplitHostPort(cmp.Or(o.Advertise, o.Listen))
	}
	load, err := o.TLS.mutualLoader(x509.ExtKeyUsageServerAuth, host)
	if load == nil || err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return load() },
	}, nil
}

func checkDevices(devices []gpu.Opener) error {
	if len(devices) == 0 || slices.Contains(devices, nil) {
		return diag.New("a node has no device, or a nil one", "list those from cuda.Discover or cpu.New")
	}
	names := map[string]bool{}
	for _, d := range devices {
		if names[d.Name()] {
			return diag.New(fmt.Sprintf("two devices are named %q", d.Name()), "list a GPU once, and give each CPU device its own cpu.Options.Name")
		}
		names[d.Name()] = true
	}
	return nil
}

// Address is the HOST:PORT that clients dial.
func (n *Node) Address() string { return n.address }

// Close drains the node. It leaves the cluster and tells its clients, which finish
// the work that they have begun on it and move the rest to other nodes. A client that has
// no other node first finishes all the work that it has accepted.
//
// If ctx ends first, the clients that remain lose their devices, and Close returns
// the context's error. Either way the devices are closed. It may be called again.
func (n *Node) Close(ctx context.Context) (err error) {
	drained := n.inner.Drain()
	n.leave()
	select {
	case <-drained:
	case <-ctx.Done():
		// If both are ready, a finished drain counts as success.
		select {
		case <-drained:
		default:
			err = ctx.Err()
		}
	}
	n.stop.Do(n.inner.Stop)
	n.membership.Wait()
	return err
}
