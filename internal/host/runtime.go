// Package host is the part of a runtime that runs on its callers' goroutines. It checks
// arguments, turns each call into a request for the tree of actors, waits for the answer and
// copies the results back.
//
// Package vyre wraps it in typed handles. Its documentation says what each call promises, so the
// comments here say only how.
package host

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/actors"
	"github.com/vyre-runtime/vyre/internal/codecache"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/standby"
	"github.com/vyre-runtime/vyre/messages"
)

// Options are the settings of a runtime. Package vyre has already filled in the defaults.
type Options struct {
	Tree requests.Settings
	// Signatures is a folder of device signatures, or empty.
	Signatures string
	Standby    bool
	// QueueRequests and QueueBytes bound the work that has been accepted.
	QueueRequests int
	QueueBytes    int64

	// ViewOf returns the view behind an argument that is a caller's buffer, and otherwise nil.
	ViewOf func(arg any) *View
	// OnOperation is called as each operation ends. If it is nil, operations are not recorded.
	OnOperation func(context.Context, *messages.Operation)
	// OnRelease is called for each kernel that is released.
	OnRelease func(*Kernel)
}

// Runtime is safe for concurrent use.
type Runtime struct {
	Tree requests.Tree
	// Compiles runs in the background the compiles that several callers may be waiting for.
	Compiles codecache.Background

	options   Options
	standbys  *standby.Set
	admission admission
	lastID    atomic.Uint64
	builtins  codecache.Cache[builtinKey, *Kernel]
	moves     codecache.Cache[moveKey, *Recording]
	modules   modules
	garbage   garbage
	// calls has requests for reuse. Each runtime has its own pool, since a shared one would pass channels
	// from one testing/synctest bubble to another, which Go forbids.
	calls sync.Pool
}

// Start opens the devices, and returns a runtime that has to be closed.
func Start(ctx context.Context, options Options) (*Runtime, error) {
	r := &Runtime{options: options, standbys: standby.NewSet(options.Standby, options.Tree.Log)}
	r.admission.maxRequests = options.QueueRequests
	r.admission.maxBytes = options.QueueBytes

	settings, err := r.configureDevices(options.Tree)
	if err == nil {
		r.Tree, err = actors.Spawn(ctx, settings)
	}
	if err != nil {
		r.standbys.Close()
		return nil, err
	}
	r.garbage.releaseRegularly()
	return r, nil
}

// Close lets accepted work finish until ctx ends, and then stops the tree.
func (r *Runtime) Close(ctx context.Context) error {
	defer r.standbys.Close()
	defer r.Compiles.Close() // This waits for the background compiles, which end soon after the tree stops.
	r.garbage.stop()
	r.admission.close()
	r.Tree.Send(&requests.Shutdown{})
	select {
	case <-r.Tree.Done():
		return nil
	case <-ctx.Done():
	}
	r.Tree.Send(&requests.Shutdown{Abort: true})
	<-r.Tree.Done()
	if r.Tree.State().Aborted > 0 {
		return ctx.Err()
	}
	return nil
}

// Stats returns the counters of the tree and of the queue in front of it.
func (r *Runtime) Stats() messages.Stats {
	r.garbage.release()
	stats := r.Tree.State().Stats
	stats.Waiting = r.admission.waiters()
	return stats
}

func (r *Runtime) nextID() requests.ID { return requests.ID(r.lastID.Add(1)) }

// viewOf returns the view that an argument stands for, or nil if it is no buffer.
func (r *Runtime) viewOf(arg any) *View {
	if v, isView := arg.(*View); isView {
		return v
	}
	return r.options.ViewOf(arg)
}
