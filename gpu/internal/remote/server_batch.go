package remote

import (
	"bufio"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/wire"
)

const (
	// newsInterval is the longest that a command's progress goes untold.
	newsInterval = time.Millisecond
	// worthTelling is the time of a command beside which a write costs little.
	worthTelling = 100 * time.Microsecond
	// tellEvery lets the service answer some short commands while others run.
	tellEvery = 16
)

// serveBatches returns when the service hangs up, or is not understood. It then
// hangs up too.
func (s *server) serveBatches(device gpu.Batcher) {
	defer s.batches.Close()
	line := wire.NewLine(s.batches, s.shared, true, yield)
	n := &newsroom{to: line, wake: make(chan struct{}, 1)}
	defer close(n.wake)
	go n.tellRegularly()

	batch, table := wire.Batch{Commands: make([]*gpu.Command, wire.MaxCommands)}, wire.TableOf(s.shared)
	for i := range batch.Commands {
		r := &reporter{entry: &table[i], news: n}
		r.Owner, batch.Commands[i] = r, &r.Command
	}
	for from := bufio.NewReaderSize(line, 64<<10); batch.Read(from, s.shared) == nil; {
		s.launching.RLock()
		n.begin(len(batch.Commands))
		err := device.Submit(s.interrupter.begin(batch.ID), batch.Commands)
		err = n.end(batch.Commands, err)
		if s.launching.RUnlock(); err != nil {
			return
		}
	}
}

// reporter owns a command in the worker.
type reporter struct {
	gpu.Command
	entry *wire.Entry
	news  *newsroom
}

func (*reporter) Borrow() bool { return true }

func (*reporter) Return() {}

func (r *reporter) Advanced(stage gpu.Stage) {
	if stage == gpu.Done {
		r.entry.KernelTime, r.entry.CopyTime = r.KernelTime, r.CopyTime
		r.news.left--
	}
	r.entry.Stage.Store(uint32(stage))
	r.news.untold.Store(true)
	if stage == gpu.Done && r.news.left > 0 && (r.news.left%tellEvery == 0 || r.KernelTime+r.CopyTime >= worthTelling) {
		r.news.tell()
	}
}

// newsroom tells the service of a batch's progress. Short commands share one
// message, and a long one holds back nobody's answer.
type newsroom struct {
	// left counts the commands that are not done.
	left int
	// began is set by each batch, and awake while tellRegularly is ticking.
	untold, running, began, awake atomic.Bool
	wake                          chan struct{}

	mu      sync.Mutex
	to      io.Writer
	outcome wire.Outcome
}

func (n *newsroom) begin(commands int) {
	n.left = commands
	n.running.Store(true)
	if n.began.Store(true); !n.awake.Load() {
		select {
		case n.wake <- struct{}{}:
		default:
		}
	}
}

// tellRegularly ticks for as long as batches keep coming, which costs them less
// than a timer each would.
func (n *newsroom) tellRegularly() {
	for range n.wake {
		for n.awake.Store(true); n.awake.Load(); {
			time.Sleep(newsInterval)
			n.tell()
			if !n.began.Swap(false) && !n.running.Load() {
				// A batch that saw awake before this has set began.
				n.awake.Store(false)
				n.awake.Store(n.began.Load())
			}
		}
	}
}

func (n *newsroom) tell() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.untold.Swap(false) {
		_ = n.send(false, nil) // the final outcome meets a broken socket too
	}
}

func (n *newsroom) end(commands []*gpu.Command, err error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.untold.Store(false)
	n.running.Store(false)
	if slices.ContainsFunc(commands, func(c *gpu.Command) bool { return c.Err != nil }) {
		for _, c := range commands {
			n.outcome.Errs = append(n.outcome.Errs, c.Err)
		}
	}
	return n.send(true, err)
}

func (n *newsroom) send(final bool, err error) error {
	n.outcome.Final, n.outcome.Err = final, err
	frame, err := n.outcome.Frame()
	if n.outcome.Errs = nil; err == nil {
		_, err = n.to.Write(frame)
	}
	return err
}
