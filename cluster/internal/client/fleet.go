package client

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/backoff"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
)

const (
	// The wait before a node is dialled again doubles from minRedialWait to maxRedialWait.
	minRedialWait = 20 * time.Millisecond
	maxRedialWait = time.Second
	// linkTimeout is how long Open waits for the device's node to be connected.
	linkTimeout = 500 * time.Millisecond
)

// Fleet keeps a link to each node, and decides which devices the cluster offers.
//
// A node's devices are offered from its first answer until it drains, or is both missing from the list of
// nodes and unreachable. So neither an etcd outage nor an expired lease takes a working node away.
type Fleet struct {
	ctx         context.Context
	dialOptions DialOptions
	log         zerolog.Logger
	work        sync.WaitGroup
	changed     chan struct{}
	// secret identifies this runtime to the nodes, and linkCount numbers its links. See [Link].
	secret    string
	linkCount atomic.Uint64

	mu    sync.Mutex
	peers map[string]*peer
	// hasGPU is set once any node has had a GPU. It is never cleared, so that the loss of
	// every GPU does not move work to a CPU.
	hasGPU bool
}

// peer is the state of the node at one address. The fleet's mutex guards it.
type peer struct {
	address string
	listed  bool
	// redial is signalled to end the wait before the next dial.
	redial chan struct{}
	// link is nil while the node is unreachable. linked is closed when the node is connected again.
	link   *Link
	linked chan struct{}
	offer  *wire.Offer
	// tried is set once the first attempt to connect has ended. err is why the last link ended.
	tried bool
	err   error
}

// NewFleet returns a fleet that lasts as long as ctx.
func NewFleet(ctx context.Context, dialOptions DialOptions, log zerolog.Logger) *Fleet {
	return &Fleet{
		ctx:         ctx,
		dialOptions: dialOptions,
		log:         log,
		secret:      cryptorand.Text(),
		changed:     make(chan struct{}, 1),
		peers:       map[string]*peer{},
	}
}

// Changed receives a value when the result of [Fleet.Devices] may have changed.
func (f *Fleet) Changed() <-chan struct{} { return f.changed }

// Wait returns when the context has ended and every link is closed.
func (f *Fleet) Wait() { f.work.Wait() }

// signal sends on a channel, unless a signal is already pending.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// SetNodes sets the addresses of the cluster's nodes, and whether any is known to have a GPU.
func (f *Fleet) SetNodes(addresses []string, hasGPU bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hasGPU = f.hasGPU || hasGPU
	listed := map[string]bool{}
	for _, address := range addresses {
		listed[address] = true
		if f.peers[address] == nil {
			p := &peer{address: address, listed: true, redial: make(chan struct{}, 1), linked: make(chan struct{})}
			f.peers[address] = p
			f.work.Go(func() { f.keepConnected(p) })
		}
	}
	for address, p := range f.peers {
		if p.listed != listed[address] {
			p.listed = listed[address]
			signal(p.redial)
		}
	}
	signal(f.changed)
}

// keepConnected dials a node again whenever its link ends, for as long as it is listed.
func (f *Fleet) keepConnected(p *peer) {
	waits := backoff.Waits{First: minRedialWait, Limit: maxRedialWait}
	for f.ctx.Err() == nil {
		began := time.Now()
		link, err := Dial(p.address, f.dialOptions)
		if err == nil {
			// The owner includes the address, since one node may be known by two addresses,
			// and neither link should replace the other.
			link.owner = f.secret + p.address
			link.number = f.linkCount.Add(1)
			err = link.Watch(f.ctx, func(offer *wire.Offer) { f.recordOffer(p, link, offer) })
		}
		wasLinked := f.recordLinkEnd(p, err)
		if wasLinked && time.Since(began) > minRedialWait {
			waits.Reset()
		}
		if f.forgetUnlisted(p) {
			return
		}
		select {
		case <-time.After(waits.Next()):
		case <-p.redial:
		case <-f.ctx.Done():
		}
		if f.forgetUnlisted(p) {
			return
		}
	}
}

// recordOffer notes that a node has answered on a link, or has begun to drain.
func (f *Fleet) recordOffer(p *peer, link *Link, offer *wire.Offer) {
	message := "a node has answered"
	if offer.Draining {
		message = "a node is draining"
	}
	f.log.Info().Str("node", p.address).Msg(message)
	f.mu.Lock()
	defer f.mu.Unlock()
	if p.link == nil {
		close(p.linked)
	}
	p.link = link
	p.offer = offer
	p.tried = true
	f.hasGPU = f.hasGPU || slices.Contains(offer.Gpus, true)
	signal(f.changed)
}

// recordLinkEnd notes that a node's link has ended with err, or could not be made.
func (f *Fleet) recordLinkEnd(p *peer, err error) (wasLinked bool) {
	f.mu.Lock()
	wasLinked = p.link != nil
	worthLogging := (wasLinked || !p.tried) && !p.offer.GetDraining()
	if wasLinked {
		p.link = nil
		p.linked = make(chan struct{})
	}
	p.err = err
	if !p.tried {
		p.tried = true
		signal(f.changed)
	}
	f.mu.Unlock()
	if worthLogging && f.ctx.Err() == nil {
		f.log.Warn().Str("node", p.address).Err(err).Msg("a node is out of reach")
	}
	return wasLinked
}

// forgetUnlisted removes a node that is no longer listed, and reports whether it did.
func (f *Fleet) forgetUnlisted(p *peer) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !p.listed {
		delete(f.peers, p.address)
		signal(f.changed)
	}
	return !p.listed
}

// Devices returns the devices on offer, ordered by their nodes' addresses. allTried reports that every node
// has been dialled at least once. If no node has ever answered, err says why one of them did not.
func (f *Fleet) Devices() (devices []gpu.Opener, allTried bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	allTried = true
	answered := false
	for _, address := range slices.Sorted(maps.Keys(f.peers)) {
		p := f.peers[address]
		allTried = allTried && p.tried
		answered = answered || p.offer != nil
		if err == nil {
			err = p.err
		}
		for i, name := range p.offer.GetDevices() {
			if !p.offer.Draining && p.offer.Gpus[i] == f.hasGPU {
				devices = append(devices, opener{fleet: f, address: address, device: name})
			}
		}
	}
	if answered {
		err = nil
	}
	return devices, allTried, err
}

// opener is one device of whichever node is at an address.
type opener struct {
	fleet           *Fleet
	address, device string
}

func (o opener) Name() string { return o.address + "/" + o.device }

func (o opener) Open(ctx context.Context) (gpu.Device, error) {
	timeout := time.NewTimer(linkTimeout)
	defer timeout.Stop()
	for {
		link, linked, err := o.fleet.linkTo(o.address)
		if link != nil && link.ctx.Err() == nil {
			return link.Open(ctx, o.device)
		}
		var again <-chan time.Time
		if link != nil {
			// The link has ended, and the fleet has not yet recorded that. Look again shortly.
			linked = nil
			err = context.Cause(link.ctx)
			again = time.After(time.Millisecond)
		}
		select {
		case <-linked:
		case <-again:
		case <-timeout.C:
			return nil, err
		case <-ctx.Done():
			return nil, remotedevice.Interrupted(ctx)
		}
	}
}

// linkTo returns the link to a node. If the link is nil, the channel is closed once the node is connected
// again, and the error says why it is not connected.
func (f *Fleet) linkTo(address string) (*Link, <-chan struct{}, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	absent := &gpu.Error{Class: gpu.Lost, Spoiled: true, Message: "the node at " + address + " is not connected", Fix: "start it again, or use another"}
	p := f.peers[address]
	if p == nil {
		return nil, nil, absent
	}
	if lost, ok := errors.AsType[*gpu.Error](p.err); ok {
		absent = lost
	}
	return p.link, p.linked, absent
}
