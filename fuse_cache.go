package vyre

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/workqueue"
)

// maxCachedMegakernels bounds a cache. One that is in use outlives its place there.
const maxCachedMegakernels = 32

// megakernelCache holds compiled megakernels. The zero value is empty.
type megakernelCache struct {
	mu sync.Mutex
	// entries has the least recently used first.
	entries []*cachedMegakernel
	closed  bool
}

type cachedMegakernel struct {
	members []*Pipeline
	layout  workqueue.Layout
	// holders counts its users, and the cache. The cache's lock guards it.
	holders int
	// compiled is closed once pipeline or err is set.
	compiled chan struct{}
	pipeline *Pipeline
	err      error
}

// acquire returns a megakernel, which put gives back. Those who ask for the same
// one share its compile. A refusal is remembered, and no other failure.
func (c *megakernelCache) acquire(ctx context.Context, r *Runtime, members []*Pipeline, layout workqueue.Layout) (*cachedMegakernel, error) {
	for {
		e, isNew := c.find(members, layout)
		if e == nil {
			return nil, ErrReleased
		}
		if isNew {
			if e.compile(ctx, r); e.err != nil && !errors.As(e.err, new(*InputError)) {
				c.forget(func(other *cachedMegakernel) bool { return other == e })
			}
			close(e.compiled)
		}
		select {
		case <-e.compiled:
		case <-ctx.Done():
			c.put(e)
			return nil, ctx.Err()
		}
		if e.err == nil {
			return e, nil
		}
		// Another caller's context may be all that ended its compile.
		if c.put(e); isNew || errors.As(e.err, new(*InputError)) {
			return nil, e.err
		}
	}
}

func (e *cachedMegakernel) compile(ctx context.Context, r *Runtime) {
	o := compileOptions{repeatable: !slices.ContainsFunc(e.members, func(p *Pipeline) bool { return !p.repeatable })}
	e.pipeline, e.err = r.compile(ctx, o, func() (*engine.Program, error) {
		return engine.Fuse(programsOf(e.members), engine.FuseOptions(e.layout))
	})
}

// find holds an entry for the caller, or returns nil if the cache is closed.
func (c *megakernelCache) find(members []*Pipeline, layout workqueue.Layout) (e *cachedMegakernel, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := slices.IndexFunc(c.entries, func(e *cachedMegakernel) bool { return e.layout == layout && slices.Equal(e.members, members) })
	switch {
	case c.closed:
		return nil, false
	case at >= 0:
		e = c.entries[at]
		c.entries = slices.Delete(c.entries, at, at+1)
	case len(c.entries) == maxCachedMegakernels:
		c.entries[0].letGo()
		c.entries = slices.Delete(c.entries, 0, 1)
		fallthrough
	default:
		e = &cachedMegakernel{members: members, layout: layout, holders: 1, compiled: make(chan struct{})}
	}
	c.entries = append(c.entries, e)
	e.holders++
	return e, at < 0
}

func (c *megakernelCache) put(e *cachedMegakernel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.letGo()
}

func (e *cachedMegakernel) letGo() {
	if e.holders--; e.holders == 0 && e.pipeline != nil {
		e.pipeline.release()
	}
}

func (c *megakernelCache) forget(which func(*cachedMegakernel) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = slices.DeleteFunc(c.entries, func(e *cachedMegakernel) bool {
		matches := which(e)
		if matches {
			e.letGo()
		}
		return matches
	})
}

// forgetMember drops the megakernels that a pipeline is part of.
func (c *megakernelCache) forgetMember(p *Pipeline) {
	c.forget(func(e *cachedMegakernel) bool { return slices.Contains(e.members, p) })
}

func (c *megakernelCache) close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.forget(func(*cachedMegakernel) bool { return true })
}
