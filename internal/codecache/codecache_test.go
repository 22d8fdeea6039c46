package codecache

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vyre-runtime/vyre/internal/diag"
)

type code struct{ releases int }

func (c *code) Release() { c.releases++ }

func TestImpatientCallersShareOneCompileUntilItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cache Cache[int, *code]
		var background Background
		compiles, compiled := 0, new(code)
		compile := func(ctx context.Context) (*code, error) {
			compiles++
			time.Sleep(2500 * time.Millisecond)
			return compiled, ctx.Err()
		}
		for _, want := range []error{context.DeadlineExceeded, context.DeadlineExceeded, nil} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			entry, err := cache.GetDetached(ctx, &background, 1, compile)
			cancel()
			if !errors.Is(err, want) {
				t.Fatalf("got %v, want %v", err, want)
			}
			if err == nil {
				entry.Done()
			}
		}
		background.Close()
		cache.Release()
		if compiles != 1 || compiled.releases != 1 {
			t.Errorf("it was compiled %d times, and released %d times", compiles, compiled.releases)
		}
	})
}

func TestOnlyARefusalIsRemembered(t *testing.T) {
	refusal := diag.New("it is wrong", "fix it")
	for name, test := range map[string]struct {
		first func() (*code, error)
		want  error
	}{
		"a refusal":      {func() (*code, error) { return nil, refusal }, refusal},
		"a cancellation": {func() (*code, error) { return nil, context.Canceled }, nil},
		"a panic":        {func() (*code, error) { panic("on purpose") }, nil},
	} {
		var cache Cache[int, *code]
		func() {
			defer func() { _ = recover() }()
			_, _ = cache.Get(t.Context(), 1, test.first)
		}()
		if _, err := cache.Get(t.Context(), 1, func() (*code, error) { return new(code), nil }); !errors.Is(err, test.want) {
			t.Errorf("after %s the next caller got %v, want %v", name, err, test.want)
		}
	}
}
