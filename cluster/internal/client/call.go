package client

import (
	"context"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
	"github.com/vyre-runtime/vyre/internal/remotedevice/codec"
)

// Call implements [remotedevice.Transport]. The node performs requests in the order in which
// they were sent, so a copy whose caller has given up cannot overwrite a later copy.
func (s *session) Call(ctx context.Context, r remotedevice.Request, release func(uint64)) remotedevice.Reply {
	var reply remotedevice.Reply
	c, err := s.startCall(ctx, &r, func(e *wire.Envelope) bool {
		if new(codec.Codec).Decode(e.GetReply(), reply.Code) != nil {
			return false
		}
		if r.Op != remotedevice.Read || reply.Err != nil {
			return true
		}
		return copy(r.Data, e.Payload) == len(r.Data)
	})
	if err != nil {
		return remotedevice.Reply{Err: err}
	}
	ended := true
	if r.Op == remotedevice.Launch || r.Op == remotedevice.Prepare {
		err = s.awaitOrCancel(ctx, c)
	} else {
		ended, err = s.await(ctx, c)
	}
	switch {
	case ended && err == nil:
		return reply
	case ended:
		return remotedevice.Reply{Err: err}
	case r.Op.Creates():
		// The caller has given up, but the node may still create the handle, which must not leak.
		s.cancel(c)
		go func() {
			if _, err := s.await(context.Background(), c); err == nil && reply.Err == nil {
				release(reply.Handle)
			}
		}()
	default:
		c.abandon()
	}
	return remotedevice.Reply{Err: remotedevice.Interrupted(ctx)}
}

// startCall encodes and sends a request. onReply is as in [call].
func (s *session) startCall(ctx context.Context, r *remotedevice.Request, onReply func(*wire.Envelope) bool) (*call, error) {
	encoded, err := new(codec.Codec).Append(nil, r.Code)
	if err != nil {
		return nil, remotedevice.TooLarge(err)
	}
	var payload []byte
	switch {
	case r.Op == remotedevice.Load:
		return s.startInPieces(ctx, encoded, onReply)
	case r.Op == remotedevice.Write:
		payload = r.Data
	case r.Op.Releases():
		ctx = context.WithoutCancel(ctx)
	}
	return s.start(ctx, &wire.Envelope{Body: &wire.Envelope_Call{Call: encoded}}, payload, onReply)
}

// startInPieces sends a request that may be longer than one message, in several pieces.
func (s *session) startInPieces(ctx context.Context, encoded []byte, onReply func(*wire.Envelope) bool) (*call, error) {
	select {
	case s.sendingPieces <- struct{}{}:
	case <-ctx.Done():
		return nil, remotedevice.Interrupted(ctx)
	}
	defer func() { <-s.sendingPieces }()
	for at := 0; ; at += wire.ChunkBytes {
		piece := &wire.Piece{Offset: int64(at), Last: len(encoded)-at <= wire.ChunkBytes}
		request := &wire.Envelope{Body: &wire.Envelope_Piece{Piece: piece}}
		if piece.Last {
			return s.start(ctx, request, encoded[at:], onReply)
		}
		c, err := s.start(ctx, request, encoded[at:at+wire.ChunkBytes], ignoreReply)
		if err != nil {
			return nil, err
		}
		ended, err := s.await(ctx, c)
		if !ended {
			err = remotedevice.Interrupted(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
}
