package gpu_test

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"pgregory.net/rapid"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu"
	_ "github.com/vyre-runtime/vyre/internal/testenv/seeded"
)

// shelf is a device whose one kernel adds 1 to every byte that it is given.
type shelf struct {
	gpu.Device
	limit, used      int64
	memory           map[gpu.Memory][]byte
	allocs, launches int
}

func newShelf(limit int64) *shelf { return &shelf{limit: limit, memory: map[gpu.Memory][]byte{}} }

func (s *shelf) Profile() devices.Profile { return devices.Profile{MemoryBytes: s.limit} }

func (s *shelf) Alloc(_ context.Context, size int64) (gpu.Memory, error) {
	if s.used+size > s.limit {
		return 0, &gpu.Error{Class: gpu.OutOfMemory}
	}
	s.allocs++
	s.used += size
	s.memory[gpu.Memory(s.allocs)] = make([]byte, size)
	return gpu.Memory(s.allocs), nil
}

func (s *shelf) Free(_ context.Context, m gpu.Memory) error {
	s.used -= int64(len(s.memory[m]))
	delete(s.memory, m)
	return nil
}

func (s *shelf) Write(_ context.Context, m gpu.Memory, offset int64, src []byte) error {
	copy(s.memory[m][offset:][:len(src)], src)
	return nil
}

func (s *shelf) Read(_ context.Context, m gpu.Memory, offset int64, dst []byte) error {
	copy(dst, s.memory[m][offset:][:len(dst)])
	return nil
}

func (s *shelf) Launch(_ context.Context, l gpu.Launch) (gpu.Result, error) {
	s.launches++
	for _, arg := range l.Args {
		for i := range s.memory[arg.Memory] {
			s.memory[arg.Memory][i]++
		}
	}
	return gpu.Result{}, nil
}

func launchWith(t gpu.Temporary) *gpu.Command {
	return &gpu.Command{Launch: gpu.Launch{Args: make([]gpu.Arg, 1)}, Temporaries: []gpu.Temporary{t}}
}

func TestPooledMemoryIsZeroedBoundedAndNeverInTheWay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const limit = 800
		s := newShelf(limit)
		d := gpu.Batching(s)
		for range 30 {
			size := rapid.SampledFrom([]int{0, 1, 7, 40, 99, 101, limit}).Draw(t, "size")
			in := bytes.Repeat([]byte{5}, rapid.IntRange(0, size).Draw(t, "in"))
			out := make([]byte, size)
			c := launchWith(gpu.Temporary{Size: int64(size), In: in, Out: out})
			err := d.Submit(t.Context(), []*gpu.Command{c})
			want := append(bytes.Repeat([]byte{6}, len(in)), bytes.Repeat([]byte{1}, size-len(in))...)
			if err != nil || c.Stage != gpu.Done || !bytes.Equal(out, want) || s.used > limit/8 {
				t.Fatalf("got %v with %v and %v, and %d bytes are kept", out, err, c.Err, s.used)
			}
		}
		if _, err := d.Alloc(t.Context(), limit); err != nil {
			t.Fatal(err)
		}
	})
}

func TestOnlyBatchingReusesMemory(t *testing.T) {
	batch := func() []*gpu.Command {
		return []*gpu.Command{launchWith(gpu.Temporary{Size: 8}), launchWith(gpu.Temporary{Size: 8})}
	}
	pooled, plain := newShelf(800), newShelf(800)
	d := gpu.Batching(pooled)
	if err := errors.Join(d.Submit(t.Context(), batch()), gpu.SubmitInOrder(t.Context(), plain, batch())); err != nil {
		t.Fatal(err)
	}
	if pooled.allocs != 1 || plain.allocs != 2 || plain.used != 0 || gpu.Batching(d) != d {
		t.Errorf("%d allocations with a pool; %d without, of which %d bytes are left", pooled.allocs, plain.allocs, plain.used)
	}
}

type gone struct{ gpu.Owner }

func (gone) Borrow() bool { return false }

func (gone) Advanced(gpu.Stage) {}

func TestABatchStopsAtATrapAFailureOrACallerWhoLeft(t *testing.T) {
	left := launchWith(gpu.Temporary{Size: 1, In: []byte{1}})
	left.Owner = gone{}
	for name, c := range map[string]struct {
		*gpu.Command
		launches int
	}{
		"trap":    {launchWith(gpu.Temporary{Size: 4, Out: make([]byte, 4), Status: true}), 2},
		"failure": {launchWith(gpu.Temporary{Size: 801}), 1},
		"left":    {left, 1},
	} {
		s := newShelf(800)
		first := launchWith(gpu.Temporary{})
		last := launchWith(gpu.Temporary{})
		err := gpu.Batching(s).Submit(t.Context(), []*gpu.Command{first, c.Command, last})
		if err != nil || first.Stage != gpu.Done || last.Stage != gpu.Waiting || last.Err != nil || s.launches != c.launches || c.Trapped() == (c.Err != nil) {
			t.Errorf("%s: %d launches and %v, with %+v", name, s.launches, err, c.Command)
		}
	}
}
