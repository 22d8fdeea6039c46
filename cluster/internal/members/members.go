// Package members joins a cluster and watches its membership, through Proto.Actor's member list and its
// etcd provider.
//
// The member list permanently bans a member that has dropped out, and the provider misses changes while its
// watch is broken. So both are used for only one etcdSession, which ends at the first error. The next
// session is a new actor system with a new ID.
//
// The rest of Proto.Actor's cluster is never started. Nodes use neither its virtual actors ("grains") nor
// its gossip, and need not reach each other.
package members

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/cluster"
	"github.com/asynkron/protoactor-go/cluster/clusterproviders/etcd"
	"github.com/asynkron/protoactor-go/remote"
	"github.com/rs/zerolog"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/vyre-runtime/vyre/internal/backoff"
	"github.com/vyre-runtime/vyre/internal/diag"
)

const (
	// The provider's keys start with baseKey, the cluster's name and kind. The provider watches
	// by prefix, so if the name came last, cluster "a" would also see cluster "ab".
	baseKey = "/vyre/"
	kind    = "nodes"
	// A member's ID starts with one of these, so that a client knows that the cluster has a
	// GPU even if it cannot reach that node.
	gpuPrefix = "gpu-"
	cpuPrefix = "cpu-"
	// maxDepartures is how many nodes may leave before a client starts a new session. The
	// member list keeps the ID of each, and would otherwise grow without bound.
	maxDepartures = 1024
	// The wait between two sessions doubles from minRetryWait to maxRetryWait.
	minRetryWait = 100 * time.Millisecond
	maxRetryWait = 2 * time.Second
	// warningInterval is how often an outage is logged again, since its cause may have changed.
	warningInterval = time.Minute
	// pingInterval is the shortest interval between keep-alive pings that gRPC allows.
	pingInterval = 10 * time.Second
)

// Options say which cluster to watch, and whether to join it as a node.
type Options struct {
	Endpoints []string
	TLS       func() (*tls.Config, error)
	Username  string
	// Password is a function, so that it does not show when a provider is printed.
	Password func() string
	Cluster  string
	Log      zerolog.Logger

	// Address is where clients reach this node. It is empty for a client, which watches without joining.
	Address string
	HasGPU  bool

	// OnMembers, if it is set, is called with all the members whenever they change.
	OnMembers func(addresses []string, hasGPU bool)
	// OnSession is called with nil when a session begins, and with the reason when one ends
	// or fails to begin.
	OnSession func(error)
}

// Run watches the cluster until ctx ends, and starts a new session whenever one fails. When it returns, a
// node is no longer listed.
func Run(ctx context.Context, o Options) {
	var warned time.Time
	if o.Address == "" {
		warned = time.Now() // A client's first failure is returned to its caller, and needs no warning.
	}
	waits := backoff.Waits{First: minRetryWait, Limit: maxRetryWait}
	for {
		began, err := runSession(ctx, &o)
		if ctx.Err() != nil {
			return
		}
		o.OnSession(err)
		wasConnected := !began.IsZero()
		if wasConnected || time.Since(warned) > warningInterval {
			warned = time.Now()
			o.Log.Warn().Err(err).Msg("out of touch with etcd; work goes on, and it is tried again")
		}
		if wasConnected && time.Since(began) > maxRetryWait {
			waits.Reset()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(waits.Next()):
		}
	}
}

// runSession runs one session. It returns when the session began and why it ended. began is the zero time
// if the session never connected.
func runSession(ctx context.Context, o *Options) (began time.Time, err error) {
	isMember := o.Address != ""
	s := newEtcdSession(ctx, isMember)
	defer s.close()
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("its provider panicked: %v", reason)
		}
		if _, isInput := errors.AsType[*diag.Error](err); !isInput {
			err = &Error{endpoints: o.Endpoints, cause: err}
		}
	}()
	provider, err := s.dial(o)
	if err != nil {
		return began, err
	}
	c := newCluster(o, provider)
	defer c.ActorSystem.Shutdown()
	s.ownKey = baseKey + o.Cluster + "/" + kind + "/" + kind + "@" + c.ActorSystem.ID

	published := false
	departures := 0
	c.ActorSystem.EventStream.Subscribe(func(event any) {
		if topology, ok := event.(*cluster.ClusterTopology); ok && s.ctx.Err() == nil {
			published = true
			o.publish(topology.Members)
			departures += len(topology.Left)
			if departures >= maxDepartures && !s.isMember {
				s.end(errors.New("many nodes have come and gone"))
			}
		}
	})
	start := provider.StartClient
	if s.isMember {
		start = provider.StartMember
	}
	defer provider.Shutdown(true) //nolint:errcheck // a key that is left behind expires with its lease
	if err := start(c); err != nil {
		return began, err
	}
	// The member list publishes no event for an empty cluster. Reading published is safe, since
	// further events are held back until allowEvents is called.
	if !published {
		o.publish(nil)
	}
	s.allowEvents()
	o.Log.Info().Str("cluster", o.Cluster).Msg("in touch with etcd")
	o.OnSession(nil)
	began = time.Now()
	<-s.ctx.Done()
	return began, context.Cause(s.ctx)
}

func (s *etcdSession) dial(o *Options) (_ *etcd.Provider, err error) {
	config := clientv3.Config{
		Context:              s.connection,
		Endpoints:            o.Endpoints,
		Username:             o.Username,
		Password:             o.Password(),
		Logger:               zap.NewNop(),
		DialTimeout:          callTimeout,
		DialKeepAliveTime:    pingInterval,
		DialKeepAliveTimeout: callTimeout,
		DialOptions: []grpc.DialOption{
			grpc.WithChainUnaryInterceptor(s.interceptCall),
			grpc.WithChainStreamInterceptor(s.interceptStream),
			grpc.WithNoProxy(),
		},
	}
	if o.TLS != nil {
		if config.TLS, err = o.TLS(); err != nil {
			return nil, err
		}
	}
	return etcd.NewWithConfig(baseKey+o.Cluster, config)
}

func newCluster(o *Options, provider cluster.ClusterProvider) *cluster.Cluster {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	if o.HasGPU {
		system.ID = gpuPrefix + system.ID
	} else {
		system.ID = cpuPrefix + system.ID
	}
	if o.Address != "" {
		system.ProcessRegistry.Address = o.Address
	}
	config := remote.Configure("", 0)
	c := cluster.New(system, cluster.Configure(kind, provider, nil, config))
	c.Remote = remote.NewRemote(system, config) // The member list needs its block list. It is never started.
	return c
}

func (o *Options) publish(members []*cluster.Member) {
	if o.OnMembers == nil {
		return
	}
	var addresses []string
	hasGPU := false
	for _, m := range members {
		if m.Host != "" && m.Port > 0 {
			addresses = append(addresses, net.JoinHostPort(m.Host, strconv.Itoa(int(m.Port))))
			hasGPU = hasGPU || strings.HasPrefix(m.Id, kind+"@"+gpuPrefix)
		}
	}
	o.OnMembers(addresses, hasGPU)
}

// Error means that etcd cannot be reached, or has refused this client.
type Error struct {
	endpoints []string
	cause     error
}

func (e *Error) Error() string { return diag.WithFix(e.Explain()) }

// Explain implements [diag.Explainer].
func (e *Error) Explain() (problem, fix string) {
	return fmt.Sprintf("cannot use etcd at %s: %v", strings.Join(e.endpoints, ","), e.cause),
		"check that it is running there, and the certificates and the user that are given for it"
}

func (e *Error) Unwrap() error { return e.cause }
