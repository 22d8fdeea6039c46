package vyre

import (
	"context"
	"fmt"
	"hash/maphash"
	"reflect"

	"github.com/vyre-runtime/vyre/internal/codecache"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// libraryCapacity is how many pipelines a runtime caches for libraries. It caches as many sequences.
const libraryCapacity = 256

// libraryCache has what libraries such as package algo keep in a runtime. Many sequences
// share few pipelines, so each has a cache of its own.
type libraryCache struct {
	pipelines codecache.Cache[any, *Pipeline]
	sequences codecache.Cache[any, *Sequence]
}

// sequenceKey is a library's key, with the devices that the sequence was recorded for.
type sequenceKey struct {
	library  any
	profiles uint64
}

var profileSeed = maphash.MakeSeed()

// hashProfiles returns a number that changes with the kinds of device that the runtime has. A restart leaves it as it is.
func (r *Runtime) hashProfiles() (sum uint64) {
	for _, device := range r.host.Tree.Devices() {
		profile := device.Profile
		profile.FreeBytes = 0
		sum += maphash.Comparable(profileSeed, profile)
	}
	return sum
}

// clear drops every handle. The handles' cleanups refer to the runtime, so a runtime that kept them
// could never be garbage collected.
func (c *libraryCache) clear() {
	all := func(any) bool { return true }
	c.sequences.Forget(all)
	c.pipelines.Forget(all)
}

// RunCached runs the sequence that the runtime has cached under a key. If there is none, it first
// calls record to make it. It is meant for libraries, which have nowhere else to keep a sequence.
//
// As with a context's values, the key must be comparable, and should be of the library's own type.
// It must include everything that record depends on, except the profiles of [Runtime.Devices].
// The runtime tracks those itself, and calls record again when a device first opens, joins or leaves.
//
// The runtime keeps the 256 sequences that were used last, until it is closed.
func (r *Runtime) RunCached(ctx context.Context, key any, record func(*Recorder), args ...any) error {
	if r == nil {
		return errNilRuntime
	}
	if err := checkKey(key); err != nil {
		return err
	}
	// The sequence is only recorded here. Run compiles it in the background, so that the result is
	// kept even if this caller cancels.
	entry, err := r.library.sequences.Get(ctx, sequenceKey{key, r.hashProfiles()}, func() (*Sequence, error) { return r.record(ctx, record) })
	if err != nil {
		return err
	}
	defer entry.Done()
	return entry.Value.Run(ctx, args...)
}

// DispatchCached is like [Recorder.Dispatch], for the pipeline that the runtime has cached under a key.
// If there is none, it first calls compile. Keys work as in [Runtime.RunCached], with the same limit.
//
// compile runs on another goroutine, and goes on if the caller cancels, so that a later call finds its result.
func (r *Recorder) DispatchCached(key any, compile func(context.Context) (*Pipeline, error), shape Shape, args ...any) {
	r.host.Call(func() error {
		if err := checkKey(key); err != nil {
			return err
		}
		if compile == nil {
			return errUnsetPipeline
		}
		entry, err := r.runtime.library.pipelines.GetDetached(r.ctx, &r.runtime.host.Compiles, key, compile)
		if err != nil {
			return err
		}
		defer entry.Done()
		return r.host.AddDispatch(entry.Value.kernelOrNil(), shape.spec, args)
	})
}

func checkKey(key any) error {
	if key == nil || !reflect.ValueOf(key).Comparable() {
		return diag.New(fmt.Sprintf("a %T cannot be the key of a cache", key), "use a struct of strings and numbers")
	}
	return nil
}
