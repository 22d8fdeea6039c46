// Package store is the actor that finds a program's PTX, or lowers and keeps it.
package store

import (
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/actors/internal/guard"
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/engine/ptxstore"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/trail"
)

// Options are the actor's settings. They are shared with its replacement after a crash.
type Options struct {
	Store requests.Store
	// Strict fails a compile on any error of the store.
	Strict bool
	Log    zerolog.Logger
	// Work counts the goroutines that lower and use the disk.
	Work *sync.WaitGroup
}

// Actor answers Lower. Requests for one key share one lowering.
type Actor struct {
	Options
	waiting map[ptxstore.Key][]protocol.Placement
}

// fetched is what a goroutine sends back to the actor when it has found or lowered the PTX for a key.
type fetched struct {
	key    ptxstore.Key
	result protocol.Lowered
}

// New returns an idle actor.
func New(o Options) *Actor {
	return &Actor{Options: o, waiting: map[ptxstore.Key][]protocol.Placement{}}
}

// Receive never blocks.
func (a *Actor) Receive(c actor.Context) {
	switch m := c.Message().(type) {
	case *protocol.Lower:
		target := engine.TargetFor(m.Profile)
		key := engine.Key(m.Program, target)
		a.waiting[key] = append(a.waiting[key], m.Placement)
		if len(a.waiting[key]) > 1 {
			return
		}
		root := c.ActorSystem().Root
		self := c.Self()
		a.Work.Go(func() {
			done := &fetched{key: key}
			start := time.Now()
			if err := guard.Call(&a.Log, "the PTX compiler", func() { done.result = a.fetch(key, m.Program, target) }); err != nil {
				done.result.Err = err
			}
			done.result.Took = trail.Interval{Start: start, End: time.Now()}
			root.Send(self, done)
		})
	case *fetched:
		for i, placement := range a.waiting[m.key] {
			answer := m.result
			answer.Placement = placement
			if i > 0 {
				answer.Fresh = false
				answer.StoreErrors = 0
			}
			c.Send(c.Parent(), &answer)
		}
		delete(a.waiting, m.key)
	}
}

func (a *Actor) fetch(key ptxstore.Key, program *engine.Program, target engine.Target) (result protocol.Lowered) {
	// canGoOn logs and counts an error of the store. Only a strict store fails the compile for it.
	canGoOn := func(err error) bool {
		if err == nil {
			return true
		}
		result.StoreErrors++
		a.Log.Error().Err(err).Str("kernel", program.Name()).Msg("the PTX store failed")
		if a.Strict {
			result.Err = err
		}
		return !a.Strict
	}
	text, found, err := a.Store.Get(key)
	if !canGoOn(err) {
		return result
	}
	if !found {
		text, result.Err = engine.Lower(program, target)
		if result.Err != nil {
			return result
		}
		result.Fresh = true
		if !canGoOn(a.Store.Put(key, text)) {
			return result
		}
	}
	result.PTX = text
	return result
}
