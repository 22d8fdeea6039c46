// Package wire is the protocol between a service and its worker processes.
//
// The worker opens with a greeting, whose layout never changes. Then each side
// sends frames: a little-endian 32-bit length and that many bytes. A request
// carries an id that its reply repeats, so many can be in flight, replies come
// in any order, and one write can hold many frames. The contents of buffers go
// through shared memory, not through frames.
//
// Package remotedevice defines the calls and the batches. Batches have a [Channel] of their
// own, on which each side waits without the help of another thread.
package wire

import (
	"encoding/binary"
	"io"
	"time"

	"github.com/vyre-runtime/vyre/internal/ptx"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
	"github.com/vyre-runtime/vyre/internal/remotedevice/codec"
)

// Version changes whenever a frame or the shared memory changes its meaning.
const Version = 9

// The shared memory is Slots areas of SlotBytes each, then the arena and the table
// of a batch, then the mailboxes of a [Channel]. A slot belongs to the worker from a request
// that names it until the reply.
const (
	Slots       = 4
	SlotBytes   = 4 << 20
	SharedBytes = Slots*SlotBytes + ArenaBytes + tableBytes + 2*mailboxBytes
)

// The limits of a frame.
const (
	MaxImageBytes   = 64 << 20 // of the machine code in one message
	MaxRequestBytes = ptx.MaxBytes + MaxImageBytes + 1<<20
	MaxReplyBytes   = MaxImageBytes + 1<<20
)

// ErrMalformed means that the peer does not speak this protocol.
var ErrMalformed = codec.ErrMalformed

const magic = "vyre-worker\n"

// Greeting returns what a worker that speaks version sends first.
func Greeting(version uint32) []byte {
	return binary.LittleEndian.AppendUint32([]byte(magic), version)
}

// ReadGreeting returns the version that the worker speaks.
func ReadGreeting(r io.Reader) (uint32, error) {
	var greeting [len(magic) + 4]byte
	if _, err := io.ReadFull(r, greeting[:]); err != nil {
		return 0, err
	}
	if string(greeting[:len(magic)]) != magic {
		return 0, ErrMalformed
	}
	return binary.LittleEndian.Uint32(greeting[len(magic):]), nil
}

// Op is what a request asks for.
type Op uint8

// The operations.
const (
	// List asks for the ids of a backend's devices, as JSON in Reply.Data.
	List Op = iota + 1
	// Open opens the worker's one device. Reply.Data is its profile, as JSON.
	Open
	// Profile asks for the device's profile again.
	Profile
	// Call makes a call on the device.
	Call
	// Cancel cancels the context of the request with the same id. That request is still answered, and
	// Cancel has no reply of its own.
	Cancel
	// Interrupt is Cancel for the batch with the same id.
	Interrupt
)

// Request is a message to a worker. Only the fields of its Op are sent.
type Request struct {
	ID uint64
	Op Op

	Backend, Device   string        // List, Open
	HeartbeatInterval time.Duration // List, Open: the time between heartbeats from now on

	// The rest is for a Call.
	Call remotedevice.Request
	// Slot holds the data of a write or a read.
	Slot int
	// Images is empty, or has an element for each kernel of a load: the machine code that an
	// earlier worker compiled for that kernel, or nothing.
	Images [][]byte
}

// Releases reports whether the request frees a handle, and so is performed even if it is cancelled.
func (r *Request) Releases() bool { return r.Op == Call && r.Call.Op.Releases() }

// HeartbeatID is the ID of a reply that answers nothing, and says only that the
// worker is not frozen.
const HeartbeatID = 0

// Reply answers the request with the same ID.
type Reply struct {
	ID uint64
	remotedevice.Reply
	Data []byte // List, Open, Profile
	// Images holds the machine code that a load has compiled, laid out as in a [Request].
	Images [][]byte
}

// Failure returns a reply that is only an error.
func Failure(err error) Reply { return Reply{Reply: remotedevice.Reply{Err: err}} }

// Frame returns the request as it is sent, or an error if it exceeds a limit.
func (r *Request) Frame() ([]byte, error) { return new(Frames).Encode(r.code, MaxRequestBytes) }

// Frame returns the reply as it is sent, or an error if it exceeds a limit.
func (r *Reply) Frame() ([]byte, error) { return new(Frames).Encode(r.code, MaxReplyBytes) }

// ReadRequest reads the next frame as a request.
func ReadRequest(from io.Reader) (r Request, err error) {
	err = new(Frames).Decode(from, r.code, MaxRequestBytes)
	return r, err
}

// ReadReply reads the next frame as a reply.
func ReadReply(from io.Reader) (r Reply, err error) {
	err = new(Frames).Decode(from, r.code, MaxReplyBytes)
	return r, err
}

func (r *Request) code(c *codec.Codec) {
	codec.Number(c, &r.ID)
	codec.Number(c, &r.Op)
	switch r.Op {
	case List, Open:
		c.Text(&r.Backend, &r.Device)
		codec.Number(c, &r.HeartbeatInterval)
	case Call:
		r.Call.Code(c)
		codec.Number(c, &r.Slot)
		codec.List(c, &r.Images, (*codec.Codec).Bytes)
		c.Require(r.Slot >= 0 && r.Slot < Slots && (!r.Call.Op.HasData() || r.Call.Size <= SlotBytes))
	case Cancel, Interrupt, Profile:
	default:
		c.Require(false)
	}
}

func (r *Reply) code(c *codec.Codec) {
	codec.Number(c, &r.ID)
	r.Code(c)
	c.Bytes(&r.Data)
	codec.List(c, &r.Images, (*codec.Codec).Bytes)
}
