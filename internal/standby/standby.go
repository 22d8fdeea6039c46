// Package standby keeps a spare for each of a runtime's devices. A spare is a second, already open copy of
// a device that is slow to open, so that a restart finds one ready. The package also runs an opener's
// cleanup when the runtime closes.
//
// A runtime passes its [Set] to the openers in the context of Open, because nothing else gets through a
// wrapper that a user wrote. The spare is therefore kept beneath every wrapper, and a wrapper that refuses
// to open a device is not bypassed.
package standby

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/internal/backoff"
)

// These bound the wait before a spare is opened. The first wait keeps the new spare from competing with the
// recovery that has just taken the last one. The wait doubles each time a spare is lost or fails to open.
const (
	firstWait   = 20 * time.Millisecond
	longestWait = time.Minute
)

// Spare is an open device.
type Spare interface {
	// AwaitLoss blocks until the device is lost or ctx ends.
	AwaitLoss(ctx context.Context) error
	Close() error
}

// Set holds the spares and cleanups of one runtime. Each opener chooses its own key.
type Set struct {
	keepsSpares bool
	log         zerolog.Logger
	// untilClose ends when the set is closed.
	untilClose context.Context
	cancel     context.CancelFunc
	work       sync.WaitGroup

	mu       sync.Mutex
	keepers  map[any]*keeper
	cleanups map[any]func()
}

// keeper is the handle of a goroutine that keeps one spare open until it is needed.
type keeper struct {
	// requestSpare tells the goroutine to hand the spare over.
	requestSpare context.CancelFunc
	// spare delivers the spare. It is closed without a value if there is none.
	spare chan Spare
	// takerLeft is closed when the caller of take has stopped waiting for the spare.
	takerLeft chan struct{}
}

// NewSet returns a set, which the caller must close. Unless keepsSpares is set, it only runs cleanups.
func NewSet(keepsSpares bool, log zerolog.Logger) *Set {
	s := &Set{keepsSpares: keepsSpares, log: log, keepers: map[any]*keeper{}, cleanups: map[any]func(){}}
	s.untilClose, s.cancel = context.WithCancel(context.Background())
	return s
}

type contextKey struct{}

// In returns a context that carries the set, for [Open] and [AfterClose].
func (s *Set) In(ctx context.Context) context.Context {
	return context.WithValue(ctx, contextKey{}, s)
}

// Close closes every spare, and then runs the functions given to [AfterClose].
func (s *Set) Close() {
	s.mu.Lock()
	s.cancel()
	cleanups := s.cleanups
	s.cleanups = nil
	s.mu.Unlock()

	s.work.Wait()
	for _, cleanup := range cleanups {
		cleanup()
	}
}

// AfterClose registers cleanup to be called when the context's set is closed. It does nothing, and returns
// false, if there is no open set or the set already has a cleanup for the key.
func AfterClose(ctx context.Context, key any, cleanup func()) bool {
	s, _ := ctx.Value(contextKey{}).(*Set)
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.untilClose.Err() != nil || s.cleanups[key] != nil {
		return false
	}
	s.cleanups[key] = cleanup
	return true
}

// Open returns the spare that is kept under key, if there is one and it passes check. Otherwise it calls
// open. Once it has a device, it starts to open the next spare in the background.
func Open[D Spare](ctx context.Context, key any, open func(context.Context) (D, error), check func(context.Context, D) error) (D, error) {
	s, _ := ctx.Value(contextKey{}).(*Set)
	if s == nil || !s.keepsSpares {
		return open(ctx)
	}
	device, found := s.take(ctx, key).(D)
	if found {
		// Whatever ended the last worker, such as a GPU reset, may have broken the spare too.
		if err := check(ctx, device); err != nil {
			s.log.Warn().Err(err).Msg("the standby worker is unfit, and a new one is started")
			_ = device.Close()
			found = false
		}
	}
	if !found {
		var err error
		if device, err = open(ctx); err != nil {
			return device, err
		}
	}
	s.keep(key, func(ctx context.Context) (Spare, error) { return open(ctx) })
	return device, nil
}

// take returns the spare, or nil. It waits for a spare that is still opening, since that is quicker than
// opening a new one.
func (s *Set) take(ctx context.Context, key any) Spare {
	s.mu.Lock()
	k := s.keepers[key]
	delete(s.keepers, key)
	s.mu.Unlock()
	if k == nil {
		return nil
	}
	defer close(k.takerLeft)
	k.requestSpare()
	select {
	case spare := <-k.spare:
		return spare
	case <-ctx.Done():
		return nil
	}
}

// keep starts a keeper for the key.
func (s *Set) keep(key any, open func(context.Context) (Spare, error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.untilClose.Err() != nil || s.keepers[key] != nil {
		return
	}
	untilWanted, requestSpare := context.WithCancel(s.untilClose)
	k := &keeper{requestSpare: requestSpare, spare: make(chan Spare), takerLeft: make(chan struct{})}
	s.keepers[key] = k
	s.work.Go(func() {
		defer close(k.spare)
		spare := s.hold(untilWanted, open)
		if spare == nil {
			return
		}
		select {
		case k.spare <- spare:
			return
		case <-k.takerLeft:
		case <-s.untilClose.Done():
		}
		_ = spare.Close()
	})
}

// hold opens a spare, and replaces it whenever it is lost. When untilWanted ends, hold returns the current
// spare, or nil.
func (s *Set) hold(untilWanted context.Context, open func(context.Context) (Spare, error)) Spare {
	for failures := 0; ; failures++ {
		select {
		case <-untilWanted.Done():
			return nil
		case <-time.After(backoff.Doubling(firstWait, longestWait, failures)):
		}
		spare, err := open(s.untilClose)
		if err == nil {
			s.log.Debug().Msg("a standby worker is ready")
			opened := time.Now()
			err = spare.AwaitLoss(untilWanted)
			if untilWanted.Err() != nil {
				return spare
			}
			_ = spare.Close()
			if time.Since(opened) > longestWait {
				failures = 0
			}
		}
		if untilWanted.Err() == nil {
			s.log.Warn().Err(err).Msg("a standby worker was lost or did not start, and is started again")
		}
	}
}
