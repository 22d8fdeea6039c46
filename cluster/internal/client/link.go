// Package client connects to a cluster's nodes, and presents their devices as gpu.Devices. A [Fleet] keeps
// one [Link] to each node, and each open device is a session on that link.
//
// The client speaks the protocol of Proto.Actor's remote package, but receives the replies on the stream
// that it opened. So it listens on no port, and does not start a Remote, which would silence gRPC's logger
// for the whole process.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/gpu"
)

// maxDevices bounds the number of devices that one node may offer.
const maxDevices = 1024

// DialOptions say how nodes are reached.
type DialOptions struct {
	// TLS is called for each connection. If it is nil, only loopback addresses may be dialled.
	TLS func() (*tls.Config, error)
	// Heartbeat must have both of its fields set.
	Heartbeat gpu.Heartbeat
}

// Link is one connection to a node. All of a runtime's sessions on that node share it,
// and they all end when it does.
type Link struct {
	address string
	// owner identifies the runtime, and number increases with each link that the runtime makes. The node
	// closes any link of the same owner that has a lower number.
	owner     string
	number    uint64
	heartbeat gpu.Heartbeat
	conn      *grpc.ClientConn
	// ctx ends with the link, and its cause is a *gpu.Error.
	ctx  context.Context
	fail context.CancelCauseFunc
	// socketReads counts the reads of the socket. Any byte shows that the node is alive, so a
	// heartbeat that is queued behind a large buffer does not look like silence.
	socketReads atomic.Uint64
}

// Dial prepares a link, which [Link.Watch] connects and closes.
func Dial(address string, d DialOptions) (*Link, error) {
	security := insecure.NewCredentials()
	if d.TLS != nil {
		config, err := d.TLS()
		if err != nil {
			return nil, err
		}
		security = expiringTLS{credentials.NewTLS(config)}
	}
	l := &Link{address: address, heartbeat: d.Heartbeat}
	var err error
	l.conn, err = grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(security),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return l.connect(ctx, d.TLS != nil) }),
		grpc.WithDisableRetry(), grpc.WithDisableServiceConfig(),
		grpc.WithStaticStreamWindowSize(wire.StreamWindow), grpc.WithStaticConnWindowSize(wire.ConnectionWindow),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(wire.Codec{}), grpc.MaxCallRecvMsgSize(wire.MaxFrameBytes)))
	if err != nil {
		return nil, l.streamError(err)
	}
	l.ctx, l.fail = context.WithCancelCause(context.Background())
	return l, nil
}

// expiringTLS ends a connection when the node's certificate expires.
type expiringTLS struct {
	credentials.TransportCredentials
}

func (t expiringTLS) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := t.TransportCredentials.ClientHandshake(ctx, authority, raw)
	if err != nil {
		return nil, nil, err
	}
	return wire.CloseAtExpiry(conn, info), info, nil
}

func (t expiringTLS) Clone() credentials.TransportCredentials {
	return expiringTLS{t.TransportCredentials.Clone()}
}

func (l *Link) connect(ctx context.Context, secure bool) (net.Conn, error) {
	var dialer net.Dialer
	if !secure {
		dialer.Control = onlyLoopback
	}
	conn, err := dialer.DialContext(ctx, "tcp", l.address)
	if err != nil {
		return nil, err
	}
	return &countingConn{Conn: conn, reads: &l.socketReads}, nil
}

func onlyLoopback(_, address string, _ syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
		return errors.New("a node that is not on loopback needs mutual TLS, and this client has no certificate")
	}
	return nil
}

// countingConn counts the reads of a connection.
type countingConn struct {
	net.Conn
	reads *atomic.Uint64
}

func (c *countingConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	c.reads.Add(1)
	return n, err
}

func (l *Link) newStream(ctx context.Context) (grpc.ClientStream, error) {
	return l.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, wire.Method)
}

// Watch connects the link and exchanges heartbeats. When the link ends, it closes it and
// returns the reason. It calls onOffer with the node's first offer, and again when the
// node begins to drain.
func (l *Link) Watch(ctx context.Context, onOffer func(*wire.Offer)) error {
	beats := make(chan struct{}, 1)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		l.fail(l.streamError(l.exchangeHeartbeats(beats, onOffer)))
	}()
	// Silence is measured in ticks and not by the clock, so that a process which was itself
	// suspended does not blame its nodes.
	ticker := time.NewTicker(l.heartbeat.Interval)
	defer ticker.Stop()
	var silence time.Duration
	reads := l.socketReads.Load()
	for l.ctx.Err() == nil {
		select {
		case <-ctx.Done():
			l.fail(l.lostError("is no longer in use", ""))
		case <-l.ctx.Done():
		case <-ticker.C:
			silence += l.heartbeat.Interval
			if now := l.socketReads.Load(); now != reads {
				reads = now
				silence = 0
			}
			if silence >= l.heartbeat.Limit {
				l.fail(l.lostError(fmt.Sprintf("has been silent for %v", l.heartbeat.Limit), ""))
			}
			signal(beats)
		}
	}
	_ = l.conn.Close()
	<-ended
	return context.Cause(l.ctx)
}

// exchangeHeartbeats asks the node for its offer at each beat, and reads the answers
// until the stream fails.
func (l *Link) exchangeHeartbeats(beats <-chan struct{}, onOffer func(*wire.Offer)) error {
	stream, err := l.newStream(l.ctx)
	if err != nil {
		return err
	}
	// The stream is always being read, so that a closed socket is noticed at once.
	ended := make(chan struct{})
	defer close(ended)
	go func() {
		for id := uint64(1); ; id++ {
			ping := &wire.Ping{WithDevices: id == 1}
			frame, _ := wire.Encode(&wire.Envelope{Id: id, Body: &wire.Envelope_Ping{Ping: ping}})
			if stream.SendMsg(frame) != nil {
				return
			}
			select {
			case <-beats:
			case <-ended:
				return
			}
		}
	}()
	var frame wire.Frame
	defer frame.Free()
	isFirst := true
	draining := false
	for {
		var reply wire.Envelope
		if err := receive(stream, &frame, &reply); err != nil {
			return err
		}
		offer := reply.GetOffer()
		if offer == nil || len(offer.Devices) != len(offer.Gpus) || len(offer.Devices) > maxDevices {
			return errProtocol
		}
		if isFirst || offer.Draining != draining {
			isFirst = false
			draining = offer.Draining
			onOffer(offer)
		}
	}
}

func receive(stream grpc.ClientStream, frame *wire.Frame, e *wire.Envelope) error {
	if err := stream.RecvMsg(frame); err != nil {
		return err
	}
	return frame.Decode(e)
}

var errProtocol = errors.New("it broke the protocol")

// lostError returns the error of a device whose node is lost. Its message is "the node at ADDRESS "
// followed by what.
func (l *Link) lostError(what, detail string) *gpu.Error {
	return &gpu.Error{
		Class: gpu.Lost, Spoiled: true, Message: "the node at " + l.address + " " + what, Detail: detail,
		Fix: "check that the node is running and can be reached, and that each side has a certificate from the authority which the other trusts; the node logs why it refuses",
	}
}

// streamError describes the failure of a gRPC stream as a lost device.
func (l *Link) streamError(cause error) *gpu.Error {
	var err *gpu.Error
	reason := wire.Reason(cause)
	switch status.Code(cause) {
	case codes.Unavailable:
		return l.lostError("cannot be reached, or refuses this client", reason)
	case codes.Unimplemented:
		err = l.lostError("is some other server", reason)
		err.Fix = "give the address that `vyre-runtime serve` prints; etcd's is a setting of its own"
	default:
		err = l.lostError("ended the exchange", reason)
		err.Fix = "see the node's log, and run the same release of vyre-runtime on both sides"
	}
	return err
}
