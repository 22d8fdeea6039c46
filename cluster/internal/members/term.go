package members

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/cluster/clusterproviders/etcd"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
)

const (
	// callLimit bounds each call to etcd, to which the provider gives no deadline.
	callLimit = 5 * time.Second
	// leaveLimit bounds the removal of a node's key, which its lease would see to.
	leaveLimit = time.Second
	// startingLeases is how many the provider takes when all goes well.
	startingLeases = 2
)

var errEvicted = errors.New("this node was evicted, or its lease ran out")

// term sits in the connection of one provider, which exposes neither its client nor
// its troubles.
type term struct {
	isMember bool
	ownKey   string
	// ctx ends with the term, and connection only once the provider is shut down.
	ctx, connection context.Context
	end             context.CancelCauseFunc
	disconnect      context.CancelFunc
	// watching is closed when news may pass.
	watching chan struct{}

	client *clientv3.Client
	// revision is that of the list which the provider fetched.
	revision, leases atomic.Int64
}

func newTerm(ctx context.Context, isMember bool) *term {
	t := &term{isMember: isMember, watching: make(chan struct{})}
	t.ctx, t.end = context.WithCancelCause(ctx)
	t.connection, t.disconnect = context.WithCancel(context.Background())
	return t
}

func (t *term) watch() { close(t.watching) }

// close does what the provider never does for its client.
func (t *term) close() {
	t.end(nil)
	t.disconnect()
	if t.client != nil {
		_ = t.client.Close()
	}
}

// clientOf reads a field that has no accessor. Only the client's Close ends the
// goroutines that renew its leases.
func clientOf(provider *etcd.Provider) *clientv3.Client {
	field := reflect.ValueOf(provider).Elem().FieldByName("client")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*clientv3.Client]() {
		return nil
	}
	return (*clientv3.Client)(field.UnsafePointer())
}

func (t *term) call(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	switch request.(type) {
	case *pb.DeleteRangeRequest:
		if !t.isMember || t.leases.Load() == 0 {
			return nil // There is no key, and a client needs no right to write.
		}
		ctx, cancel := context.WithTimeout(ctx, leaveLimit)
		defer cancel()
		return final(invoke(ctx, method, request, reply, conn, options...))
	case *pb.LeaseGrantRequest:
		// The provider would list the node again under the id that its clients have barred.
		if t.leases.Add(1) > startingLeases {
			t.end(errEvicted)
		}
	}
	if t.ctx.Err() != nil {
		return final(context.Cause(t.ctx))
	}
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	if err := invoke(ctx, method, request, reply, conn, options...); err != nil {
		t.end(final(err))
		return final(err)
	}
	if list, ok := reply.(*pb.RangeResponse); ok {
		t.revision.Store(list.GetHeader().GetRevision())
		// The provider would give up on the whole list for one stray key.
		list.Kvs = slices.DeleteFunc(list.Kvs, func(pair *mvccpb.KeyValue) bool { return new(etcd.Node).Deserialize(pair.Value) != nil })
	}
	return nil
}

// final strips an error of the code for which etcd's client would try again.
func final(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(wire.Reason(err))
}

func (t *term) stream(ctx context.Context, kind *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	if method != pb.Watch_Watch_FullMethodName {
		return open(ctx, kind, conn, method, options...)
	}
	// A server that is cut off from its leader would stay silent for ever.
	ctx = metadata.AppendToOutgoingContext(ctx, rpctypes.MetadataRequireLeaderKey, rpctypes.MetadataHasLeader)
	stream, err := open(ctx, kind, conn, method, options...)
	if err != nil {
		return nil, t.halt(err)
	}
	return &watch{stream, t}, nil
}

// halt ends the term, and holds the provider's goroutine until it has been told to stop.
func (t *term) halt(cause error) error {
	t.end(final(cause))
	<-t.connection.Done()
	return context.Canceled
}

type watch struct {
	grpc.ClientStream
	term *term
}

// SendMsg has the watch begin where the list ended. The provider leaves a gap.
func (w *watch) SendMsg(m any) error {
	if request, ok := m.(*pb.WatchRequest); ok && request.GetCreateRequest() != nil {
		request.GetCreateRequest().StartRevision = w.term.revision.Load() + 1
	}
	return w.ClientStream.SendMsg(m)
}

func (w *watch) RecvMsg(m any) error {
	t := w.term
	if err := w.ClientStream.RecvMsg(m); err != nil {
		return t.halt(err)
	}
	select {
	case <-t.watching:
	case <-t.connection.Done():
	}
	news, _ := m.(*pb.WatchResponse)
	if news.GetCanceled() || news.GetCompactRevision() != 0 || t.ctx.Err() != nil {
		return t.halt(errors.New("the watch was ended: " + news.GetCancelReason()))
	}
	for _, event := range news.GetEvents() {
		if event.GetType() == mvccpb.Event_DELETE && string(event.GetKv().GetKey()) == t.ownKey {
			return t.halt(errEvicted)
		}
	}
	return nil
}
