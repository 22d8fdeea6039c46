package remote

import (
	"os"
	"time"
)

const (
	// spinLimit is about what it costs to put a thread to sleep and wake it, twice.
	spinLimit = 40 * time.Microsecond
	// maxRest is the most reads that block at once after a spin that did not pay.
	maxRest = 64
)

// eager reads a blocking socket, but looks for a moment before it sleeps, since
// waking takes longer than a short kernel does. While that does not pay, as with
// long kernels or an idle peer, it does so less and less often.
type eager struct {
	socket *os.File
	// tryRead does not block, and gives way to any other thread if nothing is there.
	tryRead       func([]byte) int
	rest, resting int
}

func newEager(socket *os.File) *eager { return &eager{socket: socket, tryRead: tryReader(socket)} }

func (e *eager) Read(into []byte) (int, error) {
	if e.resting > 0 {
		e.resting--
		return e.socket.Read(into)
	}
	for start := time.Now(); time.Since(start) < spinLimit; {
		if n := e.tryRead(into); n > 0 {
			e.rest = 0
			return n, nil
		}
	}
	e.resting, e.rest = e.rest, min(2*e.rest+1, maxRest)
	return e.socket.Read(into)
}
