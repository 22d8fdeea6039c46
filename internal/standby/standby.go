// Package standby keeps a second, open copy of each device that is slow to open,
// so that a restart finds one ready.
//
// A runtime hands its [Set] to the openers in the context of Open. That passes
// through any wrapper, and leaves the spare beneath them all: a wrapper that refuses
// to open a device is not bypassed.
package standby

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const (
	// firstWait leaves the machine to the recovery that has just taken the last spare.
	// The wait doubles with each spare that is lost, or does not open.
	firstWait, longestWait = 20 * time.Millisecond, time.Minute
)

// Spare is an open device.
type Spare interface {
	// AwaitLoss blocks until it is lost or ctx ends.
	AwaitLoss(ctx context.Context) error
	Close() error
}

// Set is the spares of one runtime.
type Set struct {
	log    zerolog.Logger
	life   context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup

	mu      sync.Mutex
	keepers map[any]*keeper
}

// keeper keeps one spare until it is wanted.
type keeper struct {
	want context.CancelFunc
	// spare gets it, or is closed if there is none. left is closed when nobody is
	// there to take it any more.
	spare chan Spare
	left  chan struct{}
}

// NewSet returns a set that has to be closed.
func NewSet(log zerolog.Logger) *Set {
	s := &Set{log: log, keepers: map[any]*keeper{}}
	s.life, s.cancel = context.WithCancel(context.Background())
	return s
}

type contextKey struct{}

// In returns a context under which [Open] keeps spares. A nil set keeps none.
func (s *Set) In(ctx context.Context) context.Context {
	if s == nil {
		return ctx
	}
	return context.WithValue(ctx, contextKey{}, s)
}

// Close closes every spare, and waits for that.
func (s *Set) Close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.work.Wait()
}

// Open returns the spare that is kept under a key if it passes the check, and
// otherwise calls open. It then has the next one opened in the background.
func Open[D Spare](ctx context.Context, key any, open func(context.Context) (D, error), check func(context.Context, D) error) (device D, err error) {
	s, _ := ctx.Value(contextKey{}).(*Set)
	if s == nil {
		return open(ctx)
	}
	device, found := s.take(ctx, key).(D)
	if found {
		// What ended the last life, such as a GPU's reset, may have spoiled it too.
		if err := check(ctx, device); err != nil {
			s.log.Warn().Err(err).Msg("the standby worker is unfit, and a new one is started")
			_, found = device.Close(), false
		}
	}
	if !found {
		if device, err = open(ctx); err != nil {
			return device, err
		}
	}
	s.keep(key, func(ctx context.Context) (Spare, error) { return open(ctx) })
	return device, nil
}

// take waits for a spare that is still opening, since it has a start on a new one.
func (s *Set) take(ctx context.Context, key any) Spare {
	s.mu.Lock()
	k := s.keepers[key]
	delete(s.keepers, key)
	s.mu.Unlock()
	if k == nil {
		return nil
	}
	defer close(k.left)
	k.want()
	select {
	case spare := <-k.spare:
		return spare
	case <-ctx.Done():
		return nil
	}
}

func (s *Set) keep(key any, open func(context.Context) (Spare, error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil || s.keepers[key] != nil {
		return
	}
	idle, want := context.WithCancel(s.life)
	k := &keeper{want: want, spare: make(chan Spare), left: make(chan struct{})}
	s.keepers[key] = k
	s.work.Go(func() {
		defer close(k.spare)
		spare := s.hold(idle, open)
		if spare == nil {
			return
		}
		select {
		case k.spare <- spare:
			return
		case <-k.left:
		case <-s.life.Done():
		}
		_ = spare.Close()
	})
}

// hold replaces each spare that is lost, and returns the one that it has, if any,
// when idle ends.
func (s *Set) hold(idle context.Context, open func(context.Context) (Spare, error)) Spare {
	for wait := firstWait; ; wait = min(2*wait, longestWait) {
		select {
		case <-idle.Done():
			return nil
		case <-time.After(wait):
		}
		spare, err := open(s.life)
		if err == nil {
			s.log.Debug().Msg("a standby worker is ready")
			since := time.Now()
			if err = spare.AwaitLoss(idle); idle.Err() != nil {
				return spare
			}
			if _ = spare.Close(); time.Since(since) > longestWait {
				wait = firstWait
			}
		}
		if idle.Err() == nil {
			s.log.Warn().Err(err).Msg("a standby worker was lost or did not start, and is started again")
		}
	}
}
