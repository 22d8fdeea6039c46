// Package wire is the protocol between clients and nodes: one versioned protobuf
// envelope, carried in the message batches of Proto.Actor's remote.
package wire

//go:generate sh generate.sh

// Version is that of every [Envelope]. Any other is refused.
const Version = 1

// The limits of the protocol.
const (
	// ChunkBytes is the piece in which buffers and PTX move.
	ChunkBytes = 1 << 20
	// MaxSpan bounds the copies and temporaries of one batch together.
	MaxSpan = 2 << 20
	// MaxCommands bounds a batch.
	MaxCommands = 256
	// MaxBodyBytes bounds an envelope without its payload, and MaxFrameBytes a message.
	MaxBodyBytes  = 1 << 20
	MaxFrameBytes = MaxSpan + MaxBodyBytes + 1<<10
	// WindowBytes bounds the [Weight] of a session's unanswered requests.
	WindowBytes = 32 << 20
	// StreamWindow and ConnectionWindow are HTTP/2's: the bytes that may be on their way.
	StreamWindow     = 4 << 20
	ConnectionWindow = 16 << 20

	// What a decoded command, and one of its arguments, is taken to cost.
	commandBytes, argBytes = 512, 128
)

// Weight is the memory that a request takes on a node until it is answered. It is
// at least an even share of the window, so that the window bounds their number too.
func Weight(e *Envelope, payloadBytes, requests int) int64 {
	weight := int64(payloadBytes)
	for _, c := range e.GetBatch().GetCommands() {
		weight += commandBytes + min(max(c.GetRead().GetBytes(), 0), MaxSpan)
		for _, arg := range c.GetLaunch().GetArgs() {
			weight += argBytes + int64(len(arg.Value))
		}
		for _, t := range c.GetLaunch().GetTemporaries() {
			weight += argBytes + min(max(t.OutBytes, 0), MaxSpan)
		}
	}
	return max(weight, WindowBytes/int64(requests))
}
