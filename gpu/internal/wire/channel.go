package wire

import (
	"io"
	"sync/atomic"
	"time"
	"unsafe"
)

const (
	mailboxBytes = 32 << 10
	// spinLimit is how long a reader spins before it sleeps. It is about twice what it costs to put
	// a thread to sleep and wake it.
	spinLimit = 40 * time.Microsecond
	// maxSkips is the largest number of reads in a row that skip spinning, after a spin that found nothing.
	maxSkips = 64
)

// mailbox is one direction of a [Channel], in the shared memory. It holds at most one write.
type mailbox struct {
	state, length atomic.Uint32
	// socketBytes counts the bytes that have been written to the socket instead.
	socketBytes atomic.Uint64
	// socketBytesBefore is what that count was when data was written. The reader takes
	// those bytes from the socket first, which keeps the stream in order.
	socketBytesBefore atomic.Uint64
	data              [mailboxBytes - 24]byte
}

// The states of a mailbox. Only the writer makes it full, and only when it is empty.
// asleep means that it is empty, and that the reader is blocked on the socket.
const (
	empty = iota
	full
	asleep
)

// Channel is the byte stream that carries batches. It is a blocking socket with a fast path:
// a write to a reader that is not asleep goes through shared memory.
//
// A reader spins on the shared memory for a moment before it sleeps, since waking takes longer than a short
// kernel does. If spinning keeps finding nothing, as with long kernels or an idle peer, the reader spins
// less and less often. A peer's exit shows only on the socket.
type Channel struct {
	socket  io.ReadWriter
	in, out *mailbox
	// yield gives up the core, so that the peer can run on it.
	yield func()

	// received counts the bytes read from the socket. taken counts the bytes read so far from the mailbox's
	// current data.
	received uint64
	taken    int
	// skipsLeft is how many more reads skip spinning. After the next spin that finds nothing, skipsLeft is
	// set to nextSkips.
	nextSkips, skipsLeft int
}

// End selects one of the two ends of a [Channel].
type End uint8

// The ends of a channel.
const (
	ServiceEnd End = iota
	WorkerEnd
)

// NewChannel returns one end of a channel.
func NewChannel(socket io.ReadWriter, shared []byte, end End, yield func()) *Channel {
	boxes := (*[2]mailbox)(unsafe.Pointer(&shared[SharedBytes-2*mailboxBytes:][:2*mailboxBytes][0]))
	if end == WorkerEnd {
		return &Channel{socket: socket, in: &boxes[0], out: &boxes[1], yield: yield}
	}
	return &Channel{socket: socket, in: &boxes[1], out: &boxes[0], yield: yield}
}

func (c *Channel) Write(data []byte) (int, error) {
	b := c.out
	if len(data) > 0 && len(data) <= len(b.data) && b.state.Load() == empty {
		n := copy(b.data[:], data)
		b.length.Store(uint32(n))
		b.socketBytesBefore.Store(b.socketBytes.Load())
		if b.state.CompareAndSwap(empty, full) {
			return len(data), nil
		}
	}
	b.socketBytes.Add(uint64(len(data)))
	return c.socket.Write(data)
}

func (c *Channel) Read(into []byte) (int, error) {
	b := c.in
	if !c.spin() && b.state.CompareAndSwap(empty, asleep) {
		defer b.state.Store(empty)
		return c.readSocket(into, uint64(len(into)))
	}
	// The count is loaded before the state. If the mailbox is then empty, all of the counted
	// bytes come before anything that is put there later.
	due := b.socketBytes.Load()
	if b.state.Load() == full {
		due = b.socketBytesBefore.Load()
		if due == c.received {
			return c.readMailbox(into)
		}
	}
	if due <= c.received {
		return 0, ErrMalformed
	}
	return c.readSocket(into, due-c.received)
}

func (c *Channel) hasData() bool {
	return c.in.state.Load() == full || c.in.socketBytes.Load() != c.received
}

// spin waits briefly for data, and reports whether there is some to read.
func (c *Channel) spin() bool {
	if c.hasData() {
		return true
	}
	if c.skipsLeft > 0 {
		c.skipsLeft--
		return false
	}
	for start := time.Now(); time.Since(start) < spinLimit; {
		c.yield()
		if c.hasData() {
			c.nextSkips = 0
			return true
		}
	}
	c.skipsLeft = c.nextSkips
	c.nextSkips = min(2*c.nextSkips+1, maxSkips)
	return false
}

func (c *Channel) readSocket(into []byte, most uint64) (int, error) {
	n, err := c.socket.Read(into[:min(uint64(len(into)), most)])
	c.received += uint64(max(n, 0))
	return n, err
}

// readMailbox reads from a full mailbox, and empties it once all of its data has been read.
func (c *Channel) readMailbox(into []byte) (int, error) {
	b := c.in
	length := int(b.length.Load())
	if length <= c.taken || length > len(b.data) {
		return 0, ErrMalformed
	}
	n := copy(into, b.data[c.taken:length])
	c.taken += n
	if c.taken == length {
		c.taken = 0
		b.state.Store(empty)
	}
	return n, nil
}
