package wire

import (
	"io"
	"sync/atomic"
	"time"
	"unsafe"
)

const (
	boxBytes = 32 << 10
	// spinLimit is about what it costs to put a thread to sleep and wake it, twice.
	spinLimit = 40 * time.Microsecond
	// maxRest is the most reads that sleep at once after a spin that did not pay.
	maxRest = 64
)

// box is one direction of a [Line], in the shared memory.
type box struct {
	state, length atomic.Uint32
	// sent counts the bytes that have gone by the socket, and after those that went
	// before data.
	sent, after atomic.Uint64
	data        [boxBytes - 24]byte
}

// The states of a box. Only the writer makes it full, and only from empty.
const (
	empty = iota
	full
	asleep
)

// Line is the byte stream of batches. It is a blocking socket, with a short cut: a
// write to a reader that is not asleep goes through shared memory.
//
// A reader looks there for a moment before it sleeps, since waking takes longer than
// a short kernel does. While that does not pay, as with long kernels or an idle peer,
// it looks less and less often. Only the socket tells of the peer's end.
type Line struct {
	socket  io.ReadWriter
	in, out *box
	// yield lets the peer have this core.
	yield func()

	received      uint64
	taken         int // of the box's data
	rest, resting int
}

// NewLine returns the service's end or the worker's.
func NewLine(socket io.ReadWriter, shared []byte, isWorker bool, yield func()) *Line {
	boxes := (*[2]box)(unsafe.Pointer(&shared[SharedBytes-2*boxBytes:][:2*boxBytes][0]))
	if isWorker {
		return &Line{socket: socket, in: &boxes[0], out: &boxes[1], yield: yield}
	}
	return &Line{socket: socket, in: &boxes[1], out: &boxes[0], yield: yield}
}

func (l *Line) Write(data []byte) (int, error) {
	b := l.out
	if len(data) > 0 && len(data) <= len(b.data) && b.state.Load() == empty {
		b.length.Store(uint32(copy(b.data[:], data)))
		if b.after.Store(b.sent.Load()); b.state.CompareAndSwap(empty, full) {
			return len(data), nil
		}
	}
	b.sent.Add(uint64(len(data)))
	return l.socket.Write(data)
}

func (l *Line) Read(into []byte) (int, error) {
	b := l.in
	if !l.look() && b.state.CompareAndSwap(empty, asleep) {
		defer b.state.Store(empty)
		return l.readSocket(into, uint64(len(into)))
	}
	// What was sent before the box was seen empty goes before anything put there since.
	due := b.sent.Load()
	if b.state.Load() == full {
		if due = b.after.Load(); due == l.received {
			return l.take(into)
		}
	}
	if due <= l.received {
		return 0, ErrMalformed
	}
	return l.readSocket(into, due-l.received)
}

func (l *Line) hasNews() bool { return l.in.state.Load() == full || l.in.sent.Load() != l.received }

// look reports whether there is something to read, or soon will be.
func (l *Line) look() bool {
	if l.hasNews() {
		return true
	}
	if l.resting > 0 {
		l.resting--
		return false
	}
	for start := time.Now(); time.Since(start) < spinLimit; {
		if l.yield(); l.hasNews() {
			l.rest = 0
			return true
		}
	}
	l.resting, l.rest = l.rest, min(2*l.rest+1, maxRest)
	return false
}

func (l *Line) readSocket(into []byte, most uint64) (int, error) {
	n, err := l.socket.Read(into[:min(uint64(len(into)), most)])
	l.received += uint64(max(n, 0))
	return n, err
}

func (l *Line) take(into []byte) (int, error) {
	b := l.in
	length := int(b.length.Load())
	if length <= l.taken || length > len(b.data) {
		return 0, ErrMalformed
	}
	n := copy(into, b.data[l.taken:length])
	if l.taken += n; l.taken == length {
		l.taken = 0
		b.state.Store(empty)
	}
	return n, nil
}
