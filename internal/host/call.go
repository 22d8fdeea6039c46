package host

import (
	"cmp"
	"context"

	"github.com/vyre-runtime/vyre/internal/requests"
)

// call is a request, with the channel for its answer.
type call struct {
	requests.Dispatch
	reply chan requests.Dispatched
}

// newCall returns an empty request.
func (r *Runtime) newCall() *call {
	if c, ok := r.calls.Get().(*call); ok {
		return c
	}
	return &call{reply: make(chan requests.Dispatched, 1)}
}

// submit sends a dispatch or a copy, and waits for its answer or for ctx. Once it returns, no actor
// reads the caller's slices any more.
func (r *Runtime) submit(ctx context.Context, c *call) (requests.Dispatched, error) {
	r.send(c)
	return r.receive(ctx, c)
}

func (r *Runtime) send(c *call) {
	c.ID = r.nextID()
	c.Reply = c.reply
	r.Tree.Send(&c.Dispatch)
}

func (r *Runtime) receive(ctx context.Context, c *call) (requests.Dispatched, error) {
	answer, err := await(ctx, r.Tree, c.reply)
	if err != nil && !c.Lease.Decide() {
		// The dispatch has taken effect, so it is too late to cancel it. Its answer is on the way.
		answer, err = await(context.WithoutCancel(ctx), r.Tree, c.reply)
	}
	if err != nil {
		r.Tree.Send(&requests.Cancel{Dispatch: c.ID})
	}
	if answer.Reusable {
		c.Dispatch = requests.Dispatch{}
		r.calls.Put(c)
	} else {
		c.Lease.Revoke()
	}
	return answer, cmp.Or(err, answer.Err)
}

// await waits for the one answer to a request.
func await[T any](ctx context.Context, tree requests.Tree, reply <-chan T) (answer T, err error) {
	select {
	case answer = <-reply:
	case <-ctx.Done():
		err = ctx.Err()
	case <-tree.Done():
		select {
		case answer = <-reply:
		default:
			err = requests.ErrClosed
		}
	}
	return answer, err
}
