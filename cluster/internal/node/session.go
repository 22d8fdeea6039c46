package node

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
)

const updateFix = "run the same release of vyre-runtime on the client and on the node"

// session is the actor of one stream. It queues requests in its inbox, and its [executor]
// performs them in order.
type session struct {
	node   *Node
	client client
	stream grpc.ServerStream
	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup
	// ended is closed when the session has released everything.
	ended chan struct{}

	// Only the actor uses these fields. violation is set when the client breaks the protocol, and ends the
	// stream.
	lastID    uint64
	violation error
	device    *device
	inbox     chan *request

	sendMu sync.Mutex

	mu sync.Mutex
	// requests holds the unanswered requests, and weight is the sum of their [wire.Weight].
	requests map[uint64]*request
	weight   int64
}

// request is a message that the session has queued and not yet answered.
type request struct {
	*wire.Envelope
	weight int64
	ctx    context.Context
	cancel context.CancelFunc
}

func newSession(n *Node, c client, stream grpc.ServerStream) *session {
	s := &session{node: n, client: c, stream: stream, ended: make(chan struct{}), requests: map[uint64]*request{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

func (s *session) Receive(c actor.Context) {
	if e, ok := c.Message().(*wire.Envelope); ok {
		// After a panic, Proto.Actor would restart the actor and leave the request unanswered.
		s.violation = catchPanic(func() error { return s.handle(e) })
	}
}

// handle answers or queues a request. It returns an error only if the client has broken the protocol.
func (s *session) handle(e *wire.Envelope) error {
	if e.Id <= s.lastID {
		return fmt.Errorf("request %d came after request %d, and none runs twice", e.Id, s.lastID)
	}
	s.lastID = e.Id
	var refusal error
	switch body := e.Body.(type) {
	case *wire.Envelope_Ping:
		s.send(nil, &wire.Envelope{Id: e.Id, Body: &wire.Envelope_Offer{Offer: s.node.offer(body.Ping.WithDevices)}})
	case *wire.Envelope_Cancel:
		s.mu.Lock()
		if r := s.requests[body.Cancel]; r != nil {
			r.cancel()
		}
		s.mu.Unlock()
	case *wire.Envelope_Open:
		refusal = s.open(e)
	case *wire.Envelope_Call, *wire.Envelope_Piece, *wire.Envelope_Batch:
		refusal = s.enqueue(e)
	default:
		refusal = diag.New("the node does not know this request", updateFix)
	}
	if refusal != nil {
		s.send(nil, refused(e.Id, refusal))
	}
	return nil
}

func (s *session) open(e *wire.Envelope) error {
	name := e.GetOpen().Device
	i := slices.IndexFunc(s.node.devices, func(d *device) bool { return d.name == name })
	switch {
	case s.device != nil:
		return diag.New("this stream has opened a device already", "open each on a stream of its own")
	case i < 0:
		return diag.New(fmt.Sprintf("the node has no device %.100q", name), "use one that it offers")
	}
	s.closeEarlierLinks(e.GetOpen())
	d := s.node.devices[i]
	account, err := s.node.openAccount(d, s.client)
	if err != nil {
		return err
	}
	s.device = d
	s.inbox = make(chan *request, s.node.ClientRequests)
	s.node.opened.Store(s, e.GetOpen())
	s.work.Go(func() { newExecutor(s, account).serve(e.Id) })
	return nil
}

// closeEarlierLinks ends the sessions that the same runtime opened on an earlier link. If the node
// missed the end of that link, they would hold the runtime's memory until the client's timeout.
func (s *session) closeEarlierLinks(open *wire.Open) {
	for key, value := range s.node.opened.Range {
		old, earlier := key.(*session), value.(*wire.Open)
		if open.Owner == "" || earlier.Owner != open.Owner || earlier.Link >= open.Link {
			continue
		}
		_ = old.client.conn.Close()
		select {
		case <-old.ended:
		case <-s.stream.Context().Done():
		}
	}
}

// enqueue queues a request for the executor, unless the session's queue is full.
func (s *session) enqueue(e *wire.Envelope) error {
	if s.device == nil {
		return diag.New("this stream has opened no device", "open one first")
	}
	r := &request{Envelope: e, weight: wire.Weight(e, len(e.Payload), s.node.ClientRequests)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.weight > wire.WindowBytes-s.weight || len(s.requests) == cap(s.inbox) {
		return &gpu.Error{
			Message: fmt.Sprintf("the session's queue is full: it holds %d requests, or %d MiB", cap(s.inbox), wire.WindowBytes>>20),
			Fix:     "wait for answers before sending more",
		}
	}
	r.ctx, r.cancel = context.WithCancel(s.ctx)
	s.requests[e.Id] = r
	s.weight += r.weight
	s.device.pending.Add(1)
	s.inbox <- r
	return nil
}

// send writes a reply. If answered is not nil, the reply is that request's last, and the request is removed
// from the queue just before the reply is sent. So a client that waits for the reply always finds room in
// the queue, and a client that reads no replies gets no more room.
func (s *session) send(answered *request, reply *wire.Envelope, payload ...[]byte) {
	s.sendMu.Lock()
	defer s.sendMu.Unlock()
	if answered != nil {
		answered.cancel()
		s.mu.Lock()
		delete(s.requests, answered.Id)
		s.weight -= answered.weight
		s.mu.Unlock()
		s.device.pending.Add(-1)
	}
	frame, err := wire.Encode(reply, payload...)
	if err != nil {
		frame, _ = wire.Encode(refused(0, &gpu.Error{Class: gpu.Lost, Spoiled: true, Message: "the node could not encode a reply", Detail: err.Error()}))
	}
	_ = s.stream.SendMsg(frame) // If the stream is broken, its reader ends the session.
}

func refused(id uint64, err error) *wire.Envelope {
	return &wire.Envelope{Id: id, Body: &wire.Envelope_Refusal{Refusal: wire.FromError(err)}}
}

// end is called after the stream's last message. It returns when the device is closed.
func (s *session) end() {
	s.cancel()
	s.work.Wait()
	if s.device != nil {
		s.device.pending.Add(-int64(len(s.requests)))
	}
	s.node.opened.Delete(s)
	close(s.ended)
}
