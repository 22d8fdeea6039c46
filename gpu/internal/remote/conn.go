package remote

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/wire"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
)

// defaultCancelTimeout is how long a cancelled launch or write gets to stop before
// its worker is killed.
const defaultCancelTimeout = 250 * time.Millisecond

// conn is the service's end of one worker process.
type conn struct {
	process *process
	output  *output
	outbox  *outbox
	loops   sync.WaitGroup
	broken  chan struct{} // closed when failure is set
	// cancelTimeout is defaultCancelTimeout, except in tests.
	cancelTimeout time.Duration
	heartbeat     gpu.Heartbeat

	mu      sync.Mutex
	lastID  uint64
	pending map[uint64]*call
	failure *gpu.Error
	batch   batchWatch

	mapping sync.RWMutex // read-locked to use process.shared, and locked to unmap it
	close   func() error
}

// call is a request that awaits its reply.
type call struct {
	reply chan wire.Reply
	// late, if it is set, receives the reply in place of a caller that has given up.
	late func(wire.Reply)
}

// dial starts a worker and checks that it speaks our protocol.
func dial(ctx context.Context, command Command) (*conn, error) {
	if ctx.Err() != nil {
		return nil, remotedevice.Interrupted(ctx)
	}
	heartbeat, err := resolveHeartbeat(command.Heartbeat)
	if err != nil {
		return nil, err
	}
	out := &output{log: command.Logger}
	program, err := command.Program.open(command.Path)
	if err != nil {
		return nil, cannotStart(err)
	}
	defer command.Program.closeUnlessRemembered(program)
	p, err := spawn(program, command, out)
	if err != nil {
		return nil, cannotStart(err)
	}
	c := &conn{
		process:       p,
		output:        out,
		outbox:        newOutbox(),
		broken:        make(chan struct{}),
		cancelTimeout: defaultCancelTimeout,
		heartbeat:     heartbeat,
		pending:       map[uint64]*call{},
	}
	c.close = sync.OnceValue(c.release)
	if err := c.readGreeting(ctx, command.Path); err != nil {
		p.kill()
		_ = c.close()
		return nil, err
	}
	command.Program.remember(program)
	command.Logger.Debug().Int("pid", p.cmd.Process.Pid).Str("path", command.Path).Msg("worker started")
	c.loops.Go(func() { c.outbox.run(p.socket, c.broken) })
	c.loops.Go(c.receive)
	return c, nil
}

// receive delivers the worker's replies until the connection fails.
func (c *conn) receive() {
	from := bufio.NewReader(&heartbeatReader{socket: c.process.socket, heartbeat: c.heartbeat, activity: c.process.activity})
	for {
		reply, err := wire.ReadReply(from)
		if err == nil && reply.ID != wire.HeartbeatID && !c.deliver(reply) {
			err = wire.ErrMalformed
		}
		switch {
		case err == nil:
			continue
		case errors.Is(err, wire.ErrMalformed):
			c.abort("the worker process broke the protocol")
		case errors.Is(err, errFrozen):
			c.fail(c.frozenError())
			c.process.kill()
		case !errors.Is(err, os.ErrClosed):
			c.fail(c.diedError(c.process.end()))
		}
		return
	}
}

// deliver passes a reply to its call. It returns false if there is no such call.
func (c *conn) deliver(reply wire.Reply) bool {
	to, late := c.take(reply.ID)
	if to == nil {
		return false
	}
	if gpu.Spoils(reply.Err) {
		c.abort("an earlier error spoiled the device")
	}
	if late != nil {
		late(reply)
	} else {
		to.reply <- reply
	}
	return true
}

func (c *conn) take(id uint64) (*call, func(wire.Reply)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	to := c.pending[id]
	if to == nil {
		return nil, nil
	}
	delete(c.pending, id)
	return to, to.late
}

func (c *conn) send(request *wire.Request, to *call) error {
	c.mu.Lock()
	c.lastID++
	request.ID = c.lastID
	c.mu.Unlock()

	frame, err := request.Frame()
	if err != nil {
		return remotedevice.TooLarge(err)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil {
		return c.failure
	}
	c.pending[request.ID] = to
	c.outbox.post(frame)
	return nil
}

// roundTrip sends a request and returns its reply, with any failure in Reply.Err.
//
// If ctx ends first and late is not nil, roundTrip returns at once with abandoned set, and late gets the
// reply when it comes. If late is nil, the request must not outlive the call, so the worker is killed
// unless it answers within cancelTimeout.
func (c *conn) roundTrip(ctx context.Context, request wire.Request, late func(wire.Reply)) (reply wire.Reply, abandoned bool) {
	if ctx.Err() != nil && !request.Releases() {
		return wire.Failure(remotedevice.Interrupted(ctx)), false
	}
	to := &call{reply: make(chan wire.Reply, 1)}
	if err := c.send(&request, to); err != nil {
		return wire.Failure(err), false
	}
	select {
	case reply := <-to.reply:
		return reply, false
	case <-ctx.Done():
	}

	if c.cancel(request.ID, late) && late != nil {
		return wire.Failure(remotedevice.Interrupted(ctx)), true
	}
	timer := time.NewTimer(c.cancelTimeout)
	defer timer.Stop()
	select {
	case reply = <-to.reply:
	case <-timer.C:
		reply.Err = c.cancelError(ctx)
		c.abort(killedToStop)
	}
	return reply, false
}

const killedToStop = "the worker process was killed to stop another call"

// cancelError is the error of a cancelled call that the worker did not answer in time.
func (c *conn) cancelError(ctx context.Context) *gpu.Error {
	if c.process.activity() == stopped { // The worker is frozen, so the call itself is not to blame.
		return c.frozenError()
	}
	return remotedevice.Aborted(ctx)
}

// cancel asks the worker to cancel a request, and reports whether it was still unanswered.
func (c *conn) cancel(id uint64, late func(wire.Reply)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	to := c.pending[id]
	if to == nil {
		return false
	}
	to.late = late
	frame, _ := (&wire.Request{ID: id, Op: wire.Cancel}).Frame() // too small to exceed a limit
	c.outbox.post(frame)
	return true
}

// fail makes every pending and future call fail, and reports whether any was in flight.
// Only the first failure has an effect.
func (c *conn) fail(failure *gpu.Error) (busy bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil {
		return false
	}
	c.failure = failure
	close(c.broken)
	c.process.hangUp()
	for _, to := range c.pending {
		to.reply <- wire.Failure(failure)
	}
	busy = len(c.pending) > 0 || c.batch.ctx != nil
	c.pending = nil
	return busy
}

// abort fails the connection as a lost device, and kills the worker.
func (c *conn) abort(reason string) {
	c.fail(lostError(reason))
	c.process.kill()
}

// release ends the worker, and frees the sockets and the shared memory.
func (c *conn) release() error {
	busy := c.fail(lostError("the device is closed"))
	if busy || c.process.activity() == stopped {
		c.process.kill()
	}
	_ = c.process.socket.Close() // an idle worker exits at the end of its input
	state := c.process.end()
	c.loops.Wait()

	c.mapping.Lock()
	defer c.mapping.Unlock()
	unmap(c.process.shared)
	c.process.shared = nil
	_ = c.process.batches.Close()
	c.batch.stop()

	if state == nil {
		return &gpu.Error{
			Message: fmt.Sprintf("worker process %d was killed but has not ended", c.process.cmd.Process.Pid),
			Fix:     "it is stuck in the driver; look for Xid lines in the kernel's log, and restart the machine if it stays",
		}
	}
	return nil
}

func (c *conn) diedError(state *os.ProcessState) *gpu.Error {
	err := lostError("the worker process stopped answering")
	if state != nil {
		err.Message = fmt.Sprintf("the worker process died (%v)", state)
	}
	err.Detail = c.output.quoteTail()
	err.Fix = "if it happens again, look for Xid or out-of-memory lines in the kernel's log"
	return err
}

func (c *conn) frozenError() *gpu.Error {
	err := lostError("the worker process froze, and was killed")
	err.Fix = fmt.Sprintf("if it was only slow, raise the heartbeat's limit from %v", c.heartbeat.Limit)
	return err
}

func lostError(message string) *gpu.Error {
	return &gpu.Error{Class: gpu.Lost, Message: message, Fix: "open the device again", Spoiled: true}
}
