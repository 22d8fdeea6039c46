// Package wire is the protocol between clients and nodes: one versioned protobuf
// envelope, carried in the message batches of Proto.Actor's remote.
//
// It carries the same calls and batches as a worker's socket does. A request is never resent: a broken
// stream is a lost device, and the retry runs on a new session. A node refuses a request that it does not
// know. It ends the stream, and gives the reason, if the request IDs do not increase or a message has an
// unknown type or version.
//
// Proto.Actor trusts its peers, so the packages beside this one change how it is used:
//
//   - It lets a peer stop, watch or spawn any actor, relays to any address, and panics at
//     an unknown type or a bad index. A node takes only the envelope from a message, and
//     hands it to that stream's own actor.
//   - It replies by dialling the sender. Here replies go back on the client's stream.
//   - It silences gRPC's logger for the process, and panics if it cannot listen. Here only
//     a node listens, and it gets an error.
//   - It bans a member that has dropped out once, and misses what happens while its etcd
//     watch is broken. Here any such trouble starts a new member list, under a new ID.
//   - It never closes its etcd client, which then renews a lease for ever. Here the node
//     renews the lease itself, and closes the connection.
//   - It gossips, and places grains. Neither is started, since a device is addressed by
//     its node.
package wire

import "github.com/vyre-runtime/vyre/internal/remotedevice"

//go:generate sh generate.sh

// Version is the version of the protocol. An [Envelope] with any other is refused.
const Version = 2

// The limits of the protocol.
const (
	// ChunkBytes is the size of the pieces in which buffers and PTX are sent.
	ChunkBytes = 1 << 20
	// MaxSpan bounds the total size of one batch's copies and temporaries.
	MaxSpan = 2 << 20
	// MaxBodyBytes bounds an envelope without its payload, and MaxFrameBytes a message.
	MaxBodyBytes  = 1 << 20
	MaxFrameBytes = MaxSpan + MaxBodyBytes + 1<<10
	// WindowBytes bounds the [Weight] of a session's unanswered requests.
	WindowBytes = 32 << 20
	// StreamWindow and ConnectionWindow are HTTP/2's flow-control windows.
	StreamWindow     = 4 << 20
	ConnectionWindow = 16 << 20
)

// Limits are the limits of a session. Eight chunks in flight keep the network and the device busy at once.
var Limits = remotedevice.Limits{
	CommandBytes: MaxSpan, BatchBytes: MaxSpan, ArgBytes: MaxBodyBytes / 2,
	ChunkBytes: ChunkBytes, Chunks: 8,
}

// Weight is the memory that a request takes on a node while it waits. requests is the node's limit on
// unanswered requests. Every request weighs at least WindowBytes/requests, so that the window enforces that
// limit too.
func Weight(e *Envelope, payloadBytes, requests int) int64 {
	return int64(max(payloadBytes+len(e.GetCall())+len(e.GetBatch()), WindowBytes/requests))
}
