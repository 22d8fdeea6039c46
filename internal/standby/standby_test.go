package standby

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
)

const opening = time.Second

var errGone = errors.New("gone")

type card struct {
	lost          chan struct{}
	unfit, closed bool
}

func (c *card) AwaitLoss(ctx context.Context) error {
	select {
	case <-c.lost:
	case <-ctx.Done():
	}
	return errGone
}

func (c *card) Close() error {
	c.closed = true
	return nil
}

// rack opens cards slowly, and keeps them all.
type rack struct {
	mu    sync.Mutex
	cards []*card
}

func (r *rack) newest() *card {
	time.Sleep(3 * opening)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cards[len(r.cards)-1]
}

func (r *rack) open(ctx context.Context, t *testing.T, want time.Duration) *card {
	t.Helper()
	began := time.Now()
	c, err := Open(ctx, r, func(ctx context.Context) (*card, error) {
		select {
		case <-time.After(opening):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.cards = append(r.cards, &card{lost: make(chan struct{})})
		return r.cards[len(r.cards)-1], nil
	}, func(_ context.Context, c *card) error { return map[bool]error{true: errGone}[c.unfit] })
	if took := time.Since(began); err != nil || took != want || c.closed {
		t.Fatalf("the opening took %v, with %v; want %v", took, err, want)
	}
	_ = c.Close()
	return c
}

func TestASpareIsTakenReplacedAndClosed(t *testing.T) {
	for _, closeAfter := range []time.Duration{0, opening / 2, 2 * opening} {
		synctest.Test(t, func(t *testing.T) {
			set, r := NewSet(true, zerolog.Nop()), new(rack)
			ctx := set.In(t.Context())
			r.open(ctx, t, opening)
			if spare := r.newest(); r.open(ctx, t, 0) != spare {
				t.Error("the spare was not used")
			}
			close(r.newest().lost)
			r.newest()
			r.open(ctx, t, 0)

			r.newest().unfit = true
			r.open(ctx, t, opening)

			time.Sleep(firstWait + opening/4)
			r.open(ctx, t, opening*3/4)

			time.Sleep(closeAfter)
			set.Close()
			for i, c := range r.cards {
				if !c.closed {
					t.Errorf("card %d is left open", i)
				}
			}
		})
	}
}

func TestWithoutASetNothingIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := new(rack)
		if first := r.open(NewSet(false, zerolog.Nop()).In(t.Context()), t, opening); r.newest() != first {
			t.Error("a spare was opened")
		}
	})
}
