package remote

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/wire"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
)

// greetingTimeout bounds the wait for a worker's greeting. It has to cover loading the program,
// but not starting a driver.
const greetingTimeout = 30 * time.Second

// readGreeting checks that the process is a worker, and that it speaks this version of the protocol.
func (c *conn) readGreeting(ctx context.Context, path string) error {
	socket := c.process.socket
	limited, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	stop := context.AfterFunc(limited, func() { _ = socket.SetReadDeadline(time.Unix(0, 1)) })
	version, err := wire.ReadGreeting(greetingReader{limited, c})
	timedOut := !stop() || limited.Err() != nil

	notAWorker := &gpu.Error{Message: "the program named as the worker is not one", Fix: AnyWorkerFix}
	switch {
	case timedOut && ctx.Err() != nil:
		return remotedevice.Interrupted(ctx)
	case timedOut:
		notAWorker.Detail = fmt.Sprintf("%q said nothing for %v", path, greetingTimeout)
	case errors.Is(err, errFrozen):
		return c.frozenError()
	case errors.Is(err, wire.ErrMalformed):
		notAWorker.Detail = fmt.Sprintf("%q sent something other than a greeting", path)
	case err != nil:
		state := c.process.end()
		if state == nil || !state.Exited() {
			return c.diedError(state)
		}
		notAWorker.Detail = fmt.Sprintf("%q ended with %v", path, state)
		if tail := c.output.quoteTail(); tail != "" {
			notAWorker.Detail += "; " + tail
		}
	case version != wire.Version:
		return &gpu.Error{
			Message: fmt.Sprintf("the worker speaks protocol %d and this program speaks %d", version, wire.Version),
			Detail:  path,
			Fix:     "build the worker from the release of vyre that this program uses",
		}
	default:
		return nil
	}
	return notAWorker
}

// greetingReader reads from a worker that sends no heartbeats yet. Such a worker counts as frozen
// only if it has been stopped.
type greetingReader struct {
	limited context.Context
	*conn
}

func (g greetingReader) Read(into []byte) (int, error) {
	for {
		_ = g.process.socket.SetReadDeadline(time.Now().Add(g.heartbeat.Limit))
		// Check the context after setting the deadline. Otherwise the new deadline could overwrite the one
		// that readGreeting sets when the context ends.
		if err := g.limited.Err(); err != nil {
			return 0, err
		}
		n, err := g.process.socket.Read(into)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		if g.process.activity() == stopped {
			return 0, errFrozen
		}
	}
}
