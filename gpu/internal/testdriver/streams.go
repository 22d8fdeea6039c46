//go:build cudatest && cgo && linux

package main

// #include <cuda.h>
import "C"

import (
	"maps"
	"time"
)

// clock is a vector clock. It counts, for each stream, the operations that are certain to be over.
type clock map[*stream]int

func (c clock) join(other clock) {
	for s, n := range other {
		c[s] = max(c[s], n)
	}
}

func (c clock) covers(op *operation) bool { return c[op.stream] >= op.number }

type stream struct {
	// clock covers what the stream's next operation comes after.
	clock clock
	queue []*operation // those that have not run
}

// operation is one piece of work on a stream.
type operation struct {
	name   string
	stream *stream
	number int
	after  clock
	uses   []use
	run    func() result
	// onConfirmed, if set, runs when the host learns that the operation has finished.
	onConfirmed func()
}

// enqueue puts work on the stream in the argument at an index. There is no
// default stream, whose hidden ordering nothing should rely on.
func (c *call) enqueue(index int, op *operation) result {
	x := c.context
	s := x.streams[arg[handle](c, index)]
	if s == nil {
		return invalidHandle
	}
	s.clock.join(x.host)
	op.name = c.name
	op.stream = s
	op.after = maps.Clone(s.clock)
	s.clock[s]++
	op.number = s.clock[s]
	c.checkOrder(op)
	s.queue = append(s.queue, op)
	x.unconfirmed = append(x.unconfirmed, op)
	return success
}

// runUpTo runs the operations that a clock covers and no others, so that work runs as late as it may.
func (c *call) runUpTo(goal clock) {
	for s := range goal {
		for c.sticky == success && len(s.queue) > 0 && goal.covers(s.queue[0]) {
			op := s.queue[0]
			s.queue = s.queue[1:]
			c.runUpTo(op.after)
			if c.sticky == success {
				c.sticky = op.run()
			}
		}
	}
}

// await blocks the host until what a clock covers is over.
func (c *call) await(goal clock) result {
	x := c.context
	c.runUpTo(goal)
	if c.eager {
		c.runUpTo(x.everything())
	}
	if c.sticky != success {
		return c.sticky
	}
	x.host.join(goal)
	unconfirmed := x.unconfirmed[:0]
	for _, op := range x.unconfirmed {
		if !x.host.covers(op) {
			unconfirmed = append(unconfirmed, op)
		} else if op.onConfirmed != nil {
			op.onConfirmed()
		}
	}
	x.unconfirmed = unconfirmed
	return success
}

func (x *cudaContext) everything() clock {
	all := clock{}
	for _, s := range x.streams {
		all.join(s.clock)
	}
	return all
}

func contextSynchronize(c *call) result { return c.await(c.context.everything()) }

func streamCreate(c *call) result {
	if arg[C.uint](c, 1) != C.CU_STREAM_NON_BLOCKING {
		return C.CUDA_ERROR_NOT_SUPPORTED
	}
	h := c.newHandle()
	c.context.streams[h] = &stream{clock: clock{}}
	put[handle](c, 0, h)
	return success
}

func streamSynchronize(c *call) result {
	s := c.context.streams[arg[handle](c, 0)]
	if s == nil {
		return invalidHandle
	}
	return c.await(s.clock)
}

func streamWaitEvent(c *call) result {
	s := c.context.streams[arg[handle](c, 0)]
	e := c.context.events[arg[handle](c, 1)]
	switch {
	case s == nil || e == nil:
		return invalidHandle
	case arg[C.uint](c, 2) != C.CU_EVENT_WAIT_DEFAULT:
		return invalidValue
	}
	s.clock.join(e.captured)
	return success
}

type event struct {
	timed bool
	// These belong to the latest record, and are nil before the first.
	captured clock
	reached  *time.Time // zero until the stream gets there
}

func eventCreate(c *call) result {
	h := c.newHandle()
	c.context.events[h] = &event{timed: arg[C.uint](c, 1)&C.CU_EVENT_DISABLE_TIMING == 0}
	put[handle](c, 0, h)
	return success
}

func eventRecord(c *call) result {
	e := c.context.events[arg[handle](c, 0)]
	reached := new(time.Time)
	if e == nil {
		return invalidHandle
	}
	op := &operation{run: func() result {
		*reached = time.Now()
		return success
	}}
	code := c.enqueue(1, op)
	if code == success {
		e.captured = maps.Clone(op.stream.clock)
		e.reached = reached
	}
	return code
}

func eventSynchronize(c *call) result {
	e := c.context.events[arg[handle](c, 0)]
	if e == nil {
		return invalidHandle
	}
	return c.await(e.captured)
}

func eventQuery(c *call) result {
	if e := c.context.events[arg[handle](c, 0)]; e != nil && e.reached != nil && e.reached.IsZero() {
		return C.CUDA_ERROR_NOT_READY
	}
	return eventSynchronize(c)
}

func eventElapsed(c *call) result {
	start := c.context.events[arg[handle](c, 1)]
	end := c.context.events[arg[handle](c, 2)]
	for _, e := range []*event{start, end} {
		switch {
		case e == nil || !e.timed || e.reached == nil:
			return invalidHandle
		case e.reached.IsZero():
			return C.CUDA_ERROR_NOT_READY
		}
	}
	put(c, 0, float32(end.reached.Sub(*start.reached).Seconds()*1000))
	return success
}
