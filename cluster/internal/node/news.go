package node

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/gpu"
)

// newsInterval is the longest that a command's progress goes untold. A shorter
// batch has one reply.
const newsInterval = 2 * time.Millisecond

// newsroom tells a client how far its batch has got, so that the client's clock runs
// for the right kernel, and a long command holds back nobody's answer.
type newsroom struct {
	timer *time.Timer
	armed atomic.Bool

	mu      sync.Mutex
	session *session
	// request is nil between batches.
	request   *request
	reporters []reporter
}

// reporter owns a command on the node.
type reporter struct {
	*gpu.Command
	news  *newsroom
	stage atomic.Uint32
	told  gpu.Stage
}

func (*reporter) Borrow() bool { return true }

func (*reporter) Return() {}

// Advanced leaves the timer running between batches, which costs them less than
// stopping it would.
func (r *reporter) Advanced(stage gpu.Stage) {
	if r.stage.Store(uint32(stage)); stage != gpu.Preparing && !r.news.armed.Swap(true) {
		r.news.timer.Reset(newsInterval)
	}
}

func (n *newsroom) begin(s *session, r *request, commands []*gpu.Command) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.timer == nil {
		n.timer = time.AfterFunc(time.Hour, n.tell)
		n.timer.Stop()
	}
	n.session, n.request, n.reporters = s, r, make([]reporter, len(commands))
	for i, c := range commands {
		n.reporters[i].Command, n.reporters[i].news, c.Owner = c, n, &n.reporters[i]
	}
}

func (n *newsroom) tell() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.armed.Store(false); n.request == nil {
		return
	}
	if news, payload := n.collect(false); len(news.Commands) > 0 {
		n.session.send(nil, &wire.Envelope{Id: n.request.Id, Body: &wire.Envelope_News{News: news}}, payload...)
	}
}

func (n *newsroom) end(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	news, payload := n.collect(true)
	news.Error = wire.FromError(err, false)
	n.session.send(n.request, &wire.Envelope{Id: n.request.Id, Body: &wire.Envelope_News{News: news}}, payload...)
	n.request, n.reporters = nil, nil
}

// collect gathers what is untold. Only a command that is done may be read before the end.
func (n *newsroom) collect(final bool) (news *wire.News, payload [][]byte) {
	news = &wire.News{Final: final}
	// The last is read first, so that none is seen done before one that it waited for.
	for i := len(n.reporters) - 1; i >= 0; i-- {
		r := &n.reporters[i]
		if stage := gpu.Stage(r.stage.Load()); stage > r.told || (final && stage != gpu.Done && r.Err != nil) {
			r.told = stage
			news.Commands = append(news.Commands, &wire.Progress{Index: int32(i), Stage: uint32(stage)})
		}
	}
	slices.Reverse(news.Commands)
	brief := false
	for _, p := range news.Commands {
		if r := &n.reporters[p.Index]; r.told == gpu.Done {
			p.KernelNs, p.CopyNs, payload = int64(r.KernelTime), int64(r.CopyTime), wire.Outputs(payload, r.Command)
		} else if final && r.Err != nil {
			p.Error, brief = wire.FromError(r.Err, brief), true
		}
	}
	return news, payload
}
