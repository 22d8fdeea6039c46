package core

import (
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/core/ledger"
	"github.com/vyre-runtime/vyre/internal/bytepool"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/span"
)

// largestCopiedRead is the largest read, in bytes, that the core copies out of a buffer's image itself.
// For a larger one the caller gets the image's pages and does the copy, so that the supervisor is not held up.
const largestCopiedRead = 16 << 10

// needsNoDevice reports whether a job is a read or a write that can use the host's image of its buffer.
func (j *job) needsNoDevice() bool {
	switch j.request.Op {
	case requests.Read:
		return j.buffers[0].HostCanRead(j.work.Uses[0].Span)
	case requests.Write:
		return !j.work.Uses[0].Writes || j.buffers[0].HostCanWrite(j.work.Uses[0].Span)
	}
	return false
}

// serveOnHost answers every unblocked job that needs no device.
func (c *Core) serveOnHost() {
	for item := c.queue.NextHostCandidate(); item != nil; item = c.queue.NextHostCandidate() {
		if item.Value.needsNoDevice() {
			c.serveFromImage(item.Value)
		} else {
			c.failIfNoDeviceFits(item.Value) // It may have needed no device when it was last checked.
		}
	}
}

func (c *Core) serveFromImage(j *job) {
	if c.failIfLost(j) {
		return
	}
	if !j.request.Lease.Decide() {
		c.fail(j, errCancelled)
		return
	}
	b, use := j.buffers[0], j.work.Uses[0]
	var result requests.Dispatched
	switch {
	case use.Writes:
		b.version++
		c.ledger.WriteOnHost(b.Buffer, use.Span.Start, j.request.Args[0].Data)
	case use.Span.Len() > largestCopiedRead:
		result.Pieces = b.Lend(use.Span)
	default:
		result.Outputs = bytepool.Get(int(use.Span.Len()))
		b.Read(use.Span.Start, result.Outputs)
	}
	c.answer(j, result)
}

// view returns the span of the caller's view that u belongs to. For a read or a write, u may cover only part of it.
func (j *job) view(u ledger.Use) span.Span {
	if j.request.Op == requests.Read || j.request.Op == requests.Write {
		return span.Of(j.request.ViewOffset, j.request.ViewSize)
	}
	return u.Span
}

// replacesView reports whether a job is a write of a whole view, which needs none of its old content.
func (j *job) replacesView() bool {
	return j.request.Op == requests.Write && j.work.Uses[0].Span == j.view(j.work.Uses[0])
}

// usesLostBytes reports whether a job depends on content that is gone.
func (j *job) usesLostBytes() bool {
	isLost := func(u ledger.Use) bool { return u.Buffer.Loss(j.view(u)) != nil }
	return slices.ContainsFunc(j.work.Uses, isLost) && !j.replacesView() && j.request.Op != requests.Prefetch
}

// failIfLost fails a job whose turn has come, if it depends on content that is gone.
func (c *Core) failIfLost(j *job) bool {
	if !j.usesLostBytes() {
		return false
	}
	if !j.request.Lease.Decide() {
		c.fail(j, errCancelled) // The caller has cancelled, so the loss has not been reported.
		return true
	}
	var cause error
	for i, u := range j.work.Uses {
		err := u.Buffer.Loss(j.view(u))
		if err != nil && u.Buffer.IsScratch() {
			cause = err
			c.failJobsWaitingForLostBytes(j, j.buffers[i], j.view(u), err)
		} else if cause == nil {
			cause = err
		}
	}
	c.fail(j, cause)
	return true
}

// failJobsWaitingForLostBytes fails the queued jobs, apart from first, that need the lost content of
// a view of a scratch buffer. The loss has then been reported, so jobs that come later find zeros there.
func (c *Core) failJobsWaitingForLostBytes(first *job, b *buffer, view span.Span, cause error) {
	needsIt := func(j *job) bool {
		return slices.ContainsFunc(j.work.Uses, func(u ledger.Use) bool {
			return u.Buffer == b.Buffer && b.Loss(j.view(u).Intersect(view)) != nil
		})
	}
	for _, item := range b.jobs.Users() {
		j := item.Value
		if j.replacesView() && j.work.Uses[0].Span.Covers(view) {
			break
		}
		if j != first && !j.replacesView() && needsIt(j) {
			c.fail(j, cause)
		}
	}
	b.AcceptLoss(view)
}
