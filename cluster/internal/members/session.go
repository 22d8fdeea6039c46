package members

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/cluster/clusterproviders/etcd"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
)

const (
	// callTimeout bounds each call to etcd, since the provider sets no deadline.
	callTimeout = 5 * time.Second
	// leaveTimeout bounds the removal of a node's key. If that fails, the key expires with its lease.
	leaveTimeout = time.Second
	// startingLeases is how many leases the provider takes when it starts. It keeps the last.
	startingLeases = 2
)

var errEvicted = errors.New("this node was evicted, or its lease ran out")

// etcdSession is one use of Proto.Actor's etcd provider. The provider exposes neither its client nor its
// errors, so the session intercepts the provider's gRPC calls to observe and correct them.
type etcdSession struct {
	isMember bool
	ownKey   string
	// ctx ends with the session. connection ends later, once the provider has been shut down.
	ctx, connection context.Context
	end             context.CancelCauseFunc
	disconnect      context.CancelFunc
	// eventsAllowed is closed when watch events may reach the provider.
	eventsAllowed chan struct{}

	// conn is the provider's connection, once it has made a call.
	conn atomic.Pointer[grpc.ClientConn]
	// revision is etcd's revision of the member list that the provider fetched.
	revision atomic.Int64
	// leases counts the leases that the provider has asked for.
	leases atomic.Int64
}

func newEtcdSession(ctx context.Context, isMember bool) *etcdSession {
	s := &etcdSession{isMember: isMember, eventsAllowed: make(chan struct{})}
	s.ctx, s.end = context.WithCancelCause(ctx)
	s.connection, s.disconnect = context.WithCancel(context.Background())
	return s
}

func (s *etcdSession) allowEvents() { close(s.eventsAllowed) }

// close ends the session and closes the connection, which the provider never does itself.
func (s *etcdSession) close() {
	s.end(nil)
	s.disconnect()
	if conn := s.conn.Load(); conn != nil {
		_ = conn.Close()
	}
}

// renew keeps the node's lease alive until it is lost, or the session ends.
//
// The provider would renew the lease on goroutines that end only when its etcd client is closed, and it
// never closes that client. So interceptCall blocks the provider just before it starts renewing, and calls
// renew instead.
func (s *etcdSession) renew(conn *grpc.ClientConn, id clientv3.LeaseID) {
	settings := clientv3.NewCtxClient(s.ctx, clientv3.WithZapLogger(zap.NewNop()))
	leases := clientv3.NewLeaseFromLeaseClient(pb.NewLeaseClient(conn), settings, callTimeout)
	defer leases.Close()
	renewals, err := leases.KeepAlive(s.ctx, id)
	if err != nil {
		s.end(nonRetryable(err))
		return
	}
	for range renewals { //nolint:revive // The channel closes when the lease is lost, or the session ends.
	}
}

// interceptCall is the provider's gRPC interceptor for unary calls. It gives each call a
// deadline, and ends the session when one fails.
func (s *etcdSession) interceptCall(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	s.conn.Store(conn)
	switch request.(type) {
	case *pb.DeleteRangeRequest:
		if s.leases.Load() == 0 {
			return nil // There is no key, and a client needs no right to write.
		}
		ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
		defer cancel()
		// The error is dropped, because after one the provider would not stop its watch.
		// A key that is left behind expires with its lease.
		_ = invoke(ctx, method, request, reply, conn, options...)
		return nil
	case *pb.LeaseGrantRequest:
		s.leases.Add(1)
	}
	if s.ctx.Err() != nil {
		return nonRetryable(context.Cause(s.ctx))
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	if err := invoke(ctx, method, request, reply, conn, options...); err != nil {
		s.end(nonRetryable(err))
		return nonRetryable(err)
	}
	if put, ok := request.(*pb.PutRequest); ok && s.leases.Load() == startingLeases {
		s.renew(conn, clientv3.LeaseID(put.GetLease()))
		return nonRetryable(s.halt(errEvicted))
	}
	if list, ok := reply.(*pb.RangeResponse); ok {
		s.revision.Store(list.GetHeader().GetRevision())
		// Drop the keys that do not describe a node. One such key would make the provider reject the whole
		// list.
		list.Kvs = slices.DeleteFunc(list.Kvs, func(pair *mvccpb.KeyValue) bool {
			return new(etcd.Node).Deserialize(pair.Value) != nil
		})
	}
	return nil
}

// nonRetryable removes the gRPC status from an error, so that etcd's client does not retry the call.
func nonRetryable(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(wire.Reason(err))
}

// interceptStream is the provider's gRPC interceptor for streams. It wraps the watch.
func (s *etcdSession) interceptStream(ctx context.Context, kind *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	if method != pb.Watch_Watch_FullMethodName {
		return open(ctx, kind, conn, method, options...)
	}
	// Require a leader. Otherwise an etcd server that is cut off from its leader would stay silent for
	// ever.
	ctx = metadata.AppendToOutgoingContext(ctx, rpctypes.MetadataRequireLeaderKey, rpctypes.MetadataHasLeader)
	stream, err := open(ctx, kind, conn, method, options...)
	if err != nil {
		return nil, s.halt(err)
	}
	return &watchStream{ClientStream: stream, session: s}, nil
}

// halt ends the session, and blocks the provider's goroutine until the provider has been shut down.
func (s *etcdSession) halt(cause error) error {
	s.end(nonRetryable(cause))
	<-s.connection.Done()
	return context.Canceled
}

// watchStream is the provider's watch on the member keys. It ends the session when the
// watch breaks, or when this node's key is deleted.
type watchStream struct {
	grpc.ClientStream
	session *etcdSession
}

// SendMsg makes the watch begin just after the revision of the fetched list. The provider
// would begin it at the current revision, and miss what happened in between.
func (w *watchStream) SendMsg(m any) error {
	if request, ok := m.(*pb.WatchRequest); ok && request.GetCreateRequest() != nil {
		request.GetCreateRequest().StartRevision = w.session.revision.Load() + 1
	}
	return w.ClientStream.SendMsg(m)
}

func (w *watchStream) RecvMsg(m any) error {
	s := w.session
	if err := w.ClientStream.RecvMsg(m); err != nil {
		return s.halt(err)
	}
	select {
	case <-s.eventsAllowed:
	case <-s.connection.Done():
	}
	response, _ := m.(*pb.WatchResponse)
	if response.GetCanceled() || response.GetCompactRevision() != 0 || s.ctx.Err() != nil {
		return s.halt(errors.New("the watch was ended: " + response.GetCancelReason()))
	}
	for _, event := range response.GetEvents() {
		if event.GetType() == mvccpb.Event_DELETE && string(event.GetKv().GetKey()) == s.ownKey {
			return s.halt(errEvicted)
		}
	}
	return nil
}
