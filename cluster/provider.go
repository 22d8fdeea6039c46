package cluster

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/cluster/internal/client"
	"github.com/vyre-runtime/vyre/cluster/internal/members"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
)

const defaultHeartbeatLimit = 3 * time.Second

// Options say how a runtime finds and reaches nodes. One of Etcd and Nodes is needed.
type Options struct {
	Etcd Etcd
	// Nodes lists the HOST:PORT of nodes to use whether or not etcd lists them.
	Nodes []string
	// TLS is needed for any node that is not on loopback.
	TLS TLS
	// Heartbeat sets how soon a node that is frozen or cut off counts as lost. A node whose process has
	// died is noticed at once.
	Heartbeat gpu.Heartbeat
	// Logger records nodes joining and leaving, and etcd outages. The default is silent.
	Logger zerolog.Logger
}

// NewProvider returns a provider of a cluster's devices, for a runtime's Config.Provider. It checks the
// options, but does not connect. Each runtime that uses the provider makes its own connections.
//
// The provider offers the cluster's GPUs. It offers CPU devices only until the cluster first has a GPU.
// Each device is named after its node, as in "10.0.0.5:7400/cuda:0".
//
// A runtime fails to start if etcd does not answer, or if there are nodes and none answers. If the cluster
// has no nodes, the runtime starts, but is not ready until a node joins.
func NewProvider(o Options) (gpu.Provider, error) {
	p := &provider{nodes: slices.Clone(o.Nodes), log: o.Logger}
	limit := cmp.Or(o.Heartbeat.Limit, max(defaultHeartbeatLimit, 3*o.Heartbeat.Interval))
	interval := cmp.Or(o.Heartbeat.Interval, max(limit/10, time.Millisecond))
	p.dialOptions.Heartbeat = gpu.Heartbeat{Interval: interval, Limit: limit}
	switch {
	case len(o.Etcd.Endpoints) == 0 && len(o.Nodes) == 0:
		return nil, diag.New("neither etcd nor a node is named", "give etcd's endpoints, or the addresses of nodes")
	case interval < time.Millisecond || limit/3 < interval:
		return nil, diag.New(fmt.Sprintf("a node's heartbeat cannot have an interval of %v and a limit of %v", interval, limit),
			"give an interval of 1ms or more and a limit of at least three intervals, or 0 for the defaults")
	}
	for _, address := range o.Nodes {
		if err := checkAddress("the address of a node", address); err != nil {
			return nil, err
		}
	}
	var err error
	if p.membership, err = o.Etcd.memberOptions(o.Logger); err != nil {
		return nil, err
	}
	if p.dialOptions.TLS, err = o.TLS.mutualLoader(x509.ExtKeyUsageClientAuth, ""); err != nil {
		return nil, err
	}
	return p, nil
}

type provider struct {
	membership  members.Options
	nodes       []string
	dialOptions client.DialOptions
	log         zerolog.Logger
}

// Watch implements [gpu.Provider].
func (p *provider) Watch(ctx context.Context, offer func([]gpu.Opener)) error {
	ctx, cancel := context.WithCancel(ctx)
	fleet := client.NewFleet(ctx, p.dialOptions, p.log)
	var membership sync.WaitGroup
	defer fleet.Wait()
	defer membership.Wait()
	defer cancel()

	if o := p.membership; len(o.Endpoints) == 0 {
		const hasGPU = false // not known until a node answers
		fleet.SetNodes(p.nodes, hasGPU)
	} else {
		o.OnMembers = func(addresses []string, hasGPU bool) { fleet.SetNodes(append(addresses, p.nodes...), hasGPU) }
		if err := join(ctx, o, &membership); err != nil {
			return err
		}
	}
	hasOffered := false
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-fleet.Changed():
		}
		devices, allTried, err := fleet.Devices()
		// The first offer waits until every node has been tried, so that a runtime starts with all of them.
		if !hasOffered && !allTried {
			continue
		}
		if !hasOffered && err != nil {
			return err
		}
		hasOffered = true
		offer(devices)
	}
}

// join starts a goroutine that watches the cluster's members in etcd until ctx ends. It returns the result
// of the first attempt to connect.
func join(ctx context.Context, o members.Options, work *sync.WaitGroup) error {
	first := make(chan error, 1)
	o.OnSession = func(err error) {
		select {
		case first <- err:
		default:
		}
	}
	work.Go(func() { members.Run(ctx, o) })
	select {
	case err := <-first:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
