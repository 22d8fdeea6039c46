package client

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
)

const (
	// closeTimeout is how long Close waits for the node to confirm that it has freed the device.
	closeTimeout = 2 * time.Second
	// MaxRequests is the highest limit on a session's unanswered requests that a node may set.
	MaxRequests = 4096
)

// session is the [remotedevice.Transport] to one open device on a node, over one gRPC stream.
// Nothing is ever sent twice: if the stream breaks, the device is lost.
type session struct {
	link    *Link
	stream  grpc.ClientStream
	profile devices.Profile
	// ctx ends with the session, and its cause is the error of every call from then on.
	ctx  context.Context
	fail context.CancelCauseFunc
	work sync.WaitGroup
	// dropReplies is set by [device.Freeze].
	dropReplies atomic.Bool

	// window is a semaphore from which each unanswered request takes its [wire.Weight], so that the session
	// stays within the node's limits. maxRequests is the node's limit on unanswered requests.
	window      *semaphore.Weighted
	maxRequests int

	// postMu keeps the requests in the outbox in the order of their IDs. A nil frame in the
	// outbox closes the stream.
	postMu sync.Mutex
	lastID uint64
	outbox chan *wire.Frame

	// sendingPieces is held while the pieces of one request are sent.
	sendingPieces chan struct{}
	batch         batchMemory

	mu    sync.Mutex
	calls map[uint64]*call
}

// call is a request that is not yet answered.
type call struct {
	id     uint64
	weight int64
	// done is closed after the last reply. err is set if the node refused the request.
	done chan struct{}
	err  error

	mu sync.Mutex
	// onReply is given each reply other than a refusal. It returns false if the reply is malformed.
	onReply func(*wire.Envelope) bool
}

// abandon discards any later replies to the call. Once it returns, the caller's memory is no longer
// touched.
func (c *call) abandon() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onReply = ignoreReply
}

func ignoreReply(*wire.Envelope) bool { return true }

func (l *Link) openSession(ctx context.Context, device string) (_ *session, err error) {
	s := &session{link: l, calls: map[uint64]*call{}, sendingPieces: make(chan struct{}, 1)}
	s.ctx, s.fail = context.WithCancelCause(l.ctx)
	stop := context.AfterFunc(ctx, func() { s.fail(remotedevice.Aborted(ctx)) })
	defer stop()
	opened, err := s.handshake(device)
	if err != nil {
		s.fail(err)
		return nil, context.Cause(s.ctx)
	}
	s.profile = opened.Profile.Profile()
	s.maxRequests = int(opened.Requests)
	s.window = semaphore.NewWeighted(wire.WindowBytes)
	// The outbox has room for each request to be followed by its cancellation.
	s.outbox = make(chan *wire.Frame, 2*s.maxRequests+2)
	s.work.Go(s.writeLoop)
	s.work.Go(func() { s.fail(s.readLoop()) })
	return s, nil
}

// handshake opens the session's stream, and asks the node to open a device on it.
func (s *session) handshake(device string) (_ *wire.Opened, err error) {
	s.lastID++
	open := &wire.Open{Device: device, Owner: s.link.owner, Link: s.link.number}
	frame, err := wire.Encode(&wire.Envelope{Id: s.lastID, Body: &wire.Envelope_Open{Open: open}})
	if err != nil {
		return nil, s.streamFailed(err)
	}
	if s.stream, err = s.link.newStream(s.ctx); err != nil {
		return nil, s.streamFailed(err)
	}
	_ = s.stream.SendMsg(frame) // If this fails, the receive below returns the reason.
	var reply wire.Envelope
	frame = new(wire.Frame)
	defer frame.Free()
	switch err := receive(s.stream, frame, &reply); {
	case err != nil:
		return nil, s.streamFailed(err)
	case reply.GetRefusal() != nil:
		return nil, reply.GetRefusal().Err()
	case reply.GetOpened().GetRequests() < 1 || reply.GetOpened().GetRequests() > MaxRequests:
		return nil, s.streamFailed(errProtocol)
	}
	return reply.GetOpened(), nil
}

// streamFailed returns the error of a failed stream. If the connection itself has failed, it
// also ends the link, so that the node's other devices are lost before any work moves to them.
func (s *session) streamFailed(cause error) error {
	err := s.link.streamError(cause)
	if status.Code(cause) == codes.Unavailable {
		s.link.fail(err)
	}
	return err
}

// writeLoop sends the frames of the outbox until the session ends.
func (s *session) writeLoop() {
	for {
		select {
		case frame := <-s.outbox:
			if frame == nil {
				_ = s.stream.CloseSend()
				return
			}
			if s.stream.SendMsg(frame) != nil {
				return // The reader gets the reason.
			}
		case <-s.ctx.Done():
			return
		}
	}
}

// readLoop delivers replies until the session ends, and returns the error that ended it.
func (s *session) readLoop() error {
	var frame wire.Frame
	defer frame.Free()
	for {
		var reply wire.Envelope
		if err := receive(s.stream, &frame, &reply); err != nil {
			return s.streamFailed(err)
		}
		if s.dropReplies.Load() {
			continue
		}
		if reply.Id == 0 && reply.GetRefusal() != nil {
			return reply.GetRefusal().Err()
		}
		if !s.deliver(&reply) {
			return s.streamFailed(errProtocol)
		}
		frame.Free()
	}
}

// deliver passes a reply to its call. It returns false if the reply breaks the protocol.
func (s *session) deliver(reply *wire.Envelope) bool {
	final := reply.GetReport() == nil || reply.GetReport().Final
	s.mu.Lock()
	c := s.calls[reply.Id]
	if final {
		delete(s.calls, reply.Id)
	}
	s.mu.Unlock()
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = reply.GetRefusal().Err()
	if c.err == nil && !c.onReply(reply) {
		return false
	}
	if final {
		s.window.Release(c.weight)
		close(c.done)
	}
	return true
}

// start sends a request once the window has room. It does not keep the payload.
func (s *session) start(ctx context.Context, request *wire.Envelope, payload []byte, onReply func(*wire.Envelope) bool) (*call, error) {
	c := &call{weight: wire.Weight(request, len(payload), s.maxRequests), done: make(chan struct{}), onReply: onReply}
	switch {
	case s.link.ctx.Err() != nil:
		lost := *context.Cause(s.link.ctx).(*gpu.Error) //nolint:errorlint // a link ends with no other type of error
		lost.Err = gpu.ErrAlreadyLost
		return nil, &lost
	case s.ctx.Err() != nil:
		return nil, context.Cause(s.ctx)
	case ctx.Err() != nil:
		return nil, remotedevice.Interrupted(ctx)
	case c.weight > wire.WindowBytes:
		return nil, remotedevice.TooLarge(errors.New("a launch has too many arguments"))
	}
	if !s.window.TryAcquire(c.weight) {
		if err := s.awaitRoom(ctx, c.weight); err != nil {
			return nil, err
		}
	}
	if err := s.post(request, payload, c); err != nil {
		s.window.Release(c.weight)
		return nil, err
	}
	return c, nil
}

func (s *session) awaitRoom(ctx context.Context, weight int64) error {
	either, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	if s.window.Acquire(either, weight) == nil {
		return nil
	}
	if ctx.Err() != nil {
		return remotedevice.Interrupted(ctx)
	}
	return context.Cause(s.ctx)
}

// post gives a request its ID and queues it. The replies go to c, which is nil for a request that has none.
func (s *session) post(request *wire.Envelope, payload []byte, c *call) error {
	s.postMu.Lock()
	defer s.postMu.Unlock()
	s.lastID++
	request.Id = s.lastID
	frame, err := wire.Encode(request, payload)
	if err != nil {
		return remotedevice.TooLarge(err)
	}
	if c != nil {
		s.mu.Lock()
		c.id = request.Id
		s.calls[request.Id] = c
		s.mu.Unlock()
	}
	select {
	case s.outbox <- frame:
	case <-s.ctx.Done():
	}
	return nil
}

func (s *session) cancel(c *call) {
	_ = s.post(&wire.Envelope{Body: &wire.Envelope_Cancel{Cancel: c.id}}, nil, nil) // Only a message that is too large fails.
}

// await waits for a call's last reply, or for the end of the session or of ctx. ended is false
// if ctx ended first. Otherwise the call gets no more replies, and err is the node's refusal
// or the error that ended the session.
func (s *session) await(ctx context.Context, c *call) (ended bool, err error) {
	select {
	case <-c.done:
		return true, c.err
	case <-ctx.Done():
		return false, nil
	case <-s.ctx.Done():
	}
	// Check c.done under the lock, so that a reply which ignoreReply has dropped is never reported as a
	// success.
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-c.done:
		return true, c.err
	default:
		c.onReply = ignoreReply
		return true, context.Cause(s.ctx)
	}
}

func (s *session) Profile() devices.Profile { return s.profile }

func (s *session) AwaitLoss(ctx context.Context) error {
	select {
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	case <-ctx.Done():
		return remotedevice.Interrupted(ctx)
	}
}

func (s *session) Close() error {
	select {
	case s.outbox <- nil:
		timeout := time.NewTimer(closeTimeout)
		defer timeout.Stop()
		select {
		case <-s.ctx.Done():
		case <-timeout.C:
		}
	default:
	}
	s.fail(&gpu.Error{Class: gpu.Lost, Spoiled: true, Message: "the remote device is closed", Fix: "open it again"})
	s.work.Wait()
	return nil
}
