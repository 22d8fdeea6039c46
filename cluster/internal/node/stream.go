package node

import (
	"fmt"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
)

// serveStream is the node's gRPC stream interceptor. It gives the stream a session, and runs
// Proto.Actor's reader on a [filteredStream].
func (n *Node) serveStream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, read grpc.StreamHandler) (err error) {
	from, _ := peer.FromContext(stream.Context())
	c := from.AuthInfo.(clientInfo).client
	if err := n.addStream(c); err != nil {
		return err
	}
	s := newSession(n, c, stream)
	// The actor runs on the reader's goroutine, so its mailbox never holds a second message.
	inPlace := actor.WithDispatcher(actor.NewSynchronizedDispatcher(300))
	pid := n.system.Root.Spawn(actor.PropsFromProducer(func() actor.Actor { return s }, inPlace))
	filtered := &filteredStream{ServerStream: stream, session: s, batch: remote.MessageBatch{
		TypeNames: []string{wire.TypeName}, Targets: []*actor.PID{pid}, Envelopes: []*remote.MessageEnvelope{{}},
	}}
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("the node panicked: %v", reason)
		}
		filtered.frame.Free()
		n.system.Root.Stop(pid)
		end := func() {
			s.end()
			n.removeStream(c)
		}
		if err == nil {
			end() // A client that closes its stream waits to learn that its resources are free.
			return
		}
		go end() // This cannot wait here, since a blocked send fails only once this function returns.
		if _, isTransport := status.FromError(err); !isTransport {
			n.Log.Warn().Str("client", c.label).Err(err).Msg("a message was refused, and its stream ended")
			err = status.Error(codes.InvalidArgument, err.Error())
		}
	}()
	return read(server, filtered)
}

// addStream counts a client's new stream, unless the node has stopped or is at its limit.
func (n *Node) addStream(c client) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	perClient := spareStreams + min(n.Sessions, 1<<16)*len(n.devices)
	switch {
	case n.stopped:
		return status.Error(codes.Unavailable, "the node has stopped")
	case n.totalStreams >= busyClients*perClient || n.clients[c.key] >= perClient:
		return status.Errorf(codes.ResourceExhausted, "the node is at its limit of %d streams, or of %d for one client", busyClients*perClient, perClient)
	}
	n.totalStreams++
	n.clients[c.key]++
	n.streams.Add(1)
	return nil
}

func (n *Node) removeStream(c client) {
	defer n.streams.Done()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.totalStreams--
	n.clients[c.key]--
	if n.clients[c.key] == 0 {
		delete(n.clients, c.key)
	}
}

// filteredStream sits between a gRPC stream and Proto.Actor's reader, which trusts its peer. Without the
// filter, the reader lets a peer stop, watch or spawn any actor, relays to any address, dials any sender,
// and panics at an unknown type or a bad index. The filter takes only the envelope's bytes from a message,
// and addresses them to the stream's own actor.
type filteredStream struct {
	grpc.ServerStream
	session *session
	frame   wire.Frame
	batch   remote.MessageBatch
}

func (f *filteredStream) RecvMsg(into any) error {
	f.batch.Envelopes[0].MessageData = nil
	f.frame.Free()
	if f.session.violation != nil {
		return f.session.violation
	}
	if err := f.ServerStream.RecvMsg(&f.frame); err != nil {
		return err
	}
	data, err := f.frame.Data()
	f.batch.Envelopes[0].MessageData = data
	into.(*remote.RemoteMessage).MessageType = &remote.RemoteMessage_MessageBatch{MessageBatch: &f.batch}
	return err
}

// SendMsg drops what Proto.Actor sends. The session is the stream's only writer.
func (*filteredStream) SendMsg(any) error { return nil }
