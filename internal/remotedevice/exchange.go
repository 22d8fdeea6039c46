package remotedevice

import (
	"context"
	"slices"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/remotedevice/codec"
)

// Exchange is the client's state for one batch: from packing the batch until its final report has been
// applied.
type Exchange struct {
	batch  batch
	memory *memoryState
	// unfinished holds the batch's commands. An element is set to nil when its command is done, since the
	// command then belongs to its owner again.
	unfinished []*gpu.Command
	done       int
	trapped    bool
	// batchErr is the error that belongs to no command.
	batchErr error
}

func (e *Exchange) begin(commands []*gpu.Command) {
	e.unfinished = append(e.unfinished[:0], commands...)
	e.done = 0
	e.trapped = false
	e.batchErr = nil
}

// Pack appends the batch to a message. It passes each command to store, which copies the
// inputs of its [Parts]. The batch ends before a command that is no longer wanted.
func (e *Exchange) Pack(message []byte, store func(index int, c *gpu.Command)) ([]byte, error) {
	wanted := 0
	for _, c := range e.unfinished {
		if !c.Borrow() {
			break
		}
		store(wanted, c)
		c.Return()
		wanted++
	}
	if wanted == 0 {
		return nil, context.Canceled
	}
	clear(e.unfinished[wanted:])
	e.unfinished = e.unfinished[:wanted]
	e.batch.commands = e.unfinished
	e.batch.memoryLimit = e.memory.limit.Load()
	message, err := e.batch.codec.Append(message, e.batch.code)
	if err != nil {
		return nil, TooLarge(err)
	}
	return message, nil
}

// Apply updates the batch's commands from a report. For each command that is done, it calls fetch
// to fill in the outputs of its [Parts]. It returns [codec.ErrMalformed] for an invalid report.
func (e *Exchange) Apply(report *Report, fetch func(index int, c *gpu.Command) (ok bool)) error {
	for i := range report.Commands {
		p := &report.Commands[i]
		if p.Index < 0 || p.Index >= len(e.unfinished) || e.unfinished[p.Index] == nil || p.Stage > gpu.Done {
			return codec.ErrMalformed
		}
		c := e.unfinished[p.Index]
		if p.Stage != gpu.Done {
			c.Err = p.Err
			c.Advance(p.Stage)
			continue
		}
		if !fetch(p.Index, c) {
			return codec.ErrMalformed
		}
		c.KernelTime, c.CopyTime = p.KernelTime, p.CopyTime
		e.trapped = e.trapped || c.Trapped()
		e.unfinished[p.Index] = nil
		e.done++
		c.Advance(gpu.Done)
	}
	if report.Final {
		e.batchErr = report.Err
		e.memory.inUse.Store(report.MemoryInUse)
	}
	return nil
}

// RecoverFromTable ends an exchange whose worker has died. The table says exactly how far each command got,
// and the commands that were under way fail with failure. fetch is as in [Exchange.Apply].
func (e *Exchange) RecoverFromTable(failure error, table *Table, fetch func(index int, c *gpu.Command) bool) {
	var last Report
	for index, c := range slices.Backward(e.unfinished) {
		if c == nil {
			continue
		}
		p := table[index].progress(index)
		if p.Stage > gpu.Waiting && p.Stage < gpu.Done {
			p.Err = failure
		}
		last.Commands = append(last.Commands, p)
	}
	slices.Reverse(last.Commands)
	_ = e.Apply(&last, fetch) // This report was built above, so it is valid.
	switch {
	case last.hasErrors():
	case e.done == 0:
		e.unfinished[0].Err = failure
	default:
		e.batchErr = failure
	}
}

// failOldest gives a transport's error to the oldest unfinished command. If every command is
// done, it returns the error.
func (e *Exchange) failOldest(err error) error {
	for _, c := range e.unfinished {
		if c != nil {
			c.Err = err
			return nil
		}
	}
	return err
}
