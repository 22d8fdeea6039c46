// Package devicetest has the tests that every kind of device must pass, once extend.Device has wrapped it.
package devicetest

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/extend"
	"github.com/vyre-runtime/vyre/internal/native"
)

// Extended tests views and sequences on an open device.
func Extended(t *testing.T, device gpu.Device) {
	extended := extend.Device(device)
	for _, test := range []struct {
		name string
		run  func(Rig)
	}{
		{"views", views}, {"embedded pointers", embeddedPointers}, {"bad views", badViews},
		{"random sequences", randomSequences}, {"traps", traps}, {"bad sequences", badSequences},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(Rig{t, extended}) })
	}
}

// Metered tests that an open device obeys a limit on its memory.
func Metered(t *testing.T, device gpu.Device) { memoryLimit(Rig{t, extend.Device(device)}) }

func number(n uint32) gpu.Arg { return gpu.Arg{Value: Bytes(n)} }

func views(r Rig) {
	add := r.Load(Add)
	x := r.Upload(1, 2, 3, 4, 5, 6, 7)
	r.must(r.Submit(Launch(add, 2, gpu.Arg{Memory: x, Offset: 20, Size: 8}, gpu.Arg{Memory: x, Offset: 4, Size: 8, ReadOnly: true}, number(10))))
	r.Expect(x, 1, 2, 3, 4, 5, 12, 13)
	r.must(r.Submit(Launch(add, 3, gpu.Arg{Memory: x, Offset: 4}, gpu.Arg{Memory: x, Offset: 4, ReadOnly: true}, number(20))))
	r.Expect(x, 1, 22, 23, 24, 5, 12, 13)
	_, err := r.Device.Launch(r.T.Context(), Launch(add, 1, gpu.Arg{Memory: x, Size: 4}, gpu.Arg{Memory: x, Offset: 24}, number(1)).Launch)
	r.must(err)
	r.must(r.Submit(Launch(add, 1, gpu.Arg{Memory: x, Size: 4}, gpu.Arg{Memory: x, Size: 4}, number(1))))
	r.Expect(x, 15, 22, 23, 24, 5, 12, 13)
	r.must(r.Device.Unload(r.T.Context(), add))
}

func embeddedPointers(r Rig) {
	add := r.Load(AddStruct)
	x := r.Upload(1, 2, 3, 4)
	const junk = 0xdeadbeef
	all := Bytes(5, 0, junk, junk, junk, junk)
	c := Launch(add, 2, gpu.Arg{Value: all}, gpu.Arg{Memory: x, Offset: 4, Field: &gpu.Field{Offset: 8}}, gpu.Arg{Field: &gpu.Field{Offset: 16}})
	c.Temporaries = []gpu.Temporary{{Arg: 2, Size: 8, In: Bytes(70, 80)}}
	r.must(r.Submit(c))
	r.Expect(x, 1, 75, 85, 4)
	if !slices.Equal(all, Bytes(5, 0, junk, junk, junk, junk)) {
		r.T.Error("the device changed the caller's struct")
	}
}

func badViews(r Rig) {
	add := r.Load(Add)
	addStruct := r.Load(AddStruct)
	x := r.Upload(1, 2)
	whole := gpu.Arg{Memory: x}
	all := gpu.Arg{Value: make([]byte, 24)}
	for name, c := range map[string]*gpu.Command{
		"a negative offset":       Launch(add, 1, gpu.Arg{Memory: x, Offset: -4}, whole, number(1)),
		"an offset past the end":  Launch(add, 1, gpu.Arg{Memory: x, Offset: 12}, whole, number(1)),
		"a size past the end":     Launch(add, 1, gpu.Arg{Memory: x, Offset: 4, Size: 8}, whole, number(1)),
		"a field past its struct": Launch(addStruct, 1, all, gpu.Arg{Memory: x, Field: &gpu.Field{Offset: 20}}),
		"a field of no argument":  Launch(addStruct, 1, all, gpu.Arg{Memory: x, Field: &gpu.Field{Arg: 1}}),
		"a field of a pointer":    Launch(add, 1, whole, whole, number(1), gpu.Arg{Memory: x, Field: &gpu.Field{}}),
	} {
		if err := r.Submit(c); !errors.As(err, new(*diag.Error)) {
			r.T.Errorf("%s: got %v, want an error about the input", name, err)
		}
	}
	r.Expect(x, 1, 2)
}

// randomSequences runs random sequences of additions, and compares them with the same additions in Go. The
// data is eight cells of three words: four in a buffer and four in a temporary. Each step reads one cell
// and writes one.
func randomSequences(r Rig) {
	const cells, width, cellBytes = 8, 3, 12
	random := rand.New(rand.NewPCG(1, 2))
	cell := func(i int) gpu.StepArg {
		return gpu.StepArg{From: i / 4, Offset: int64(i % 4 * cellBytes), Size: cellBytes}
	}
	type addition struct{ dst, src, n int } // n is an index into the run's numbers
	for range 4 {
		sequence := &gpu.Sequence{Kernels: []gpu.Module{Add, AddStruct}}
		var additions []addition
		for i := range 1 + random.IntN(30) {
			a := addition{random.IntN(cells), random.IntN(cells), random.IntN(3)}
			dst, src := cell(a.dst), cell(a.src)
			src.ReadOnly = true
			step := gpu.Step{Grid: one, Block: [3]int{width, 1, 1}, Args: []gpu.StepArg{dst, src, {From: 2 + a.n}}}
			if a.n == 2 {
				dst.Field, src.Field = &gpu.Field{Offset: 8}, &gpu.Field{Offset: 16}
				step.Kernel, step.Args = 1, []gpu.StepArg{{Value: Bytes(7, 0, 0, 0, 0, 0)}, dst, src}
			}
			for j, earlier := range additions[:i] {
				if earlier.dst == a.dst || earlier.dst == a.src || earlier.src == a.dst {
					step.After = append(step.After, j)
				}
			}
			additions, sequence.Steps = append(additions, a), append(sequence.Steps, step)
		}
		pipeline := r.Load(gpu.Module{Sequence: sequence})
		clear(sequence.Steps) // The device has its own copy.

		want := [2][]uint32{make([]uint32, 1+4*width), make([]uint32, 1+4*width)}
		buffers := [2]gpu.Memory{r.Upload(want[0]...), r.Upload(want[1]...)}
		for range 8 {
			which := random.IntN(2)
			skipped := random.IntN(2)
			numbers := [3]uint32{random.Uint32N(2), random.Uint32(), 7}
			args := []gpu.Arg{{Memory: buffers[which], Offset: int64(4 * skipped)}, {}, number(numbers[0]), number(numbers[1])}
			c := Run(pipeline, args, gpu.Temporary{Arg: 1, Size: 4 * cellBytes, In: Bytes(9), Out: make([]byte, 4*cellBytes)})
			r.must(r.Submit(c))

			memory := [2][]uint32{want[which][skipped:], append([]uint32{9}, make([]uint32, 4*width-1)...)}
			for _, a := range additions {
				for i := range width {
					memory[a.dst/4][a.dst%4*width+i] = memory[a.src/4][a.src%4*width+i] + numbers[a.n]
				}
			}
			r.Expect(buffers[which], want[which]...)
			if got := c.Temporaries[0].Out; !slices.Equal(got, Bytes(memory[1]...)) || c.Trapped() {
				r.T.Fatalf("the temporary holds %v, want %v; trapped: %v", got, Bytes(memory[1]...), c.Trapped())
			}
		}
		r.must(r.Device.Unload(r.T.Context(), pipeline))
	}
}

func traps(r Rig) {
	counter := gpu.StepArg{}
	never := gpu.StepArg{Value: Bytes(0)}
	steps := []gpu.Step{
		CheckStep(counter, never), CheckStep(counter, gpu.StepArg{From: 1}, 0), CheckStep(counter, gpu.StepArg{From: 2}, 1), CheckStep(counter, never, 2),
	}
	steps[2].Cooperative = true
	pipeline := r.Load(gpu.Module{Sequence: &gpu.Sequence{Kernels: []gpu.Module{Check}, Steps: steps}})
	x, count := r.Upload(0), uint32(0)
	for _, run := range []struct{ first, second, code, step, added uint32 }{
		{added: 4}, {5, 6, 5, 1, 1}, {added: 4}, {0, 6, 6, 2, 2}, {7, 0, 7, 1, 1}, {added: 4},
	} {
		c := Run(pipeline, []gpu.Arg{{Memory: x}, number(run.first), number(run.second)})
		r.must(r.Submit(c))
		want := slices.Concat(Bytes(run.code), make([]byte, 64), Bytes(run.code, run.step))
		if got := c.Temporaries[0].Out; !slices.Equal(got, want) {
			r.T.Fatalf("run %v: the status is %v, want %v", run, got, want)
		}
		count += run.added
		r.Expect(x, count)
	}

	// A command that depends on a trapped run does not start.
	trapping := Run(pipeline, []gpu.Arg{{Memory: x}, number(1), number(0)})
	later := Run(pipeline, []gpu.Arg{{Memory: x}, number(0), number(0)})
	r.must(r.Device.Submit(r.T.Context(), []*gpu.Command{trapping, later}))
	if !trapping.Trapped() || later.Stage >= gpu.Running || later.Err != nil {
		r.T.Fatalf("trapped: %v; the next run reached stage %d with %v", trapping.Trapped(), later.Stage, later.Err)
	}
	r.Expect(x, count+1)

	// Device.Launch, unlike Submit, has no temporaries, so its status goes to device memory.
	status := r.Upload(make([]uint32, gpu.SequenceStatusBytes/4)...)
	_, err := r.Device.Launch(r.T.Context(), Launch(pipeline, 1, gpu.Arg{Memory: x}, number(0), number(9), gpu.Arg{Memory: status}).Launch)
	r.must(err)
	r.Expect(status, slices.Concat([]uint32{9}, make([]uint32, 16), []uint32{9, 2})...)
}

// memoryLimit sets a device's limit a little above the memory in use, and checks that the device obeys it.
func memoryLimit(r Rig) {
	const room = 1 << 20
	meter := native.MeterOf(gpu.Device(r.Device))
	add := r.Load(Add)
	using := func(size int64) error {
		c := Launch(add, 1, gpu.Arg{}, gpu.Arg{}, number(1))
		c.Temporaries = []gpu.Temporary{{Arg: 0, Size: size}, {Arg: 1, Size: 4}}
		return r.Submit(c)
	}
	r.must(using(room / 2))
	before := meter.MemoryInUse()
	meter.LimitMemory(before + room)
	defer meter.LimitMemory(math.MaxInt64)
	if err := using(4 * room); gpu.Classify(err) != gpu.OutOfMemory {
		r.T.Errorf("a temporary past the limit gave %v", err)
	}
	r.must(using(room / 4))
	_, err := r.Device.Alloc(r.T.Context(), room)
	r.must(err)
	if inUse := meter.MemoryInUse(); inUse < room || inUse > before+room {
		r.T.Errorf("%d bytes are in use, and %d were before", inUse, before)
	}
}

func badSequences(r Rig) {
	x := r.Upload(0)
	good := CheckStep(gpu.StepArg{}, gpu.StepArg{Value: Bytes(0)})
	for name, spoil := range map[string]func(*gpu.Step){
		"no such kernel":   func(s *gpu.Step) { s.Kernel = 1 },
		"a later step":     func(s *gpu.Step) { s.After = []int{1} },
		"no such argument": func(s *gpu.Step) { s.Args[0].From = 2 },
		"a short value":    func(s *gpu.Step) { s.Args[1].Value = []byte{0} },
		"a view too long":  func(s *gpu.Step) { s.Args[0].Offset, s.Args[0].Size = 2, 4 },
		"an empty block":   func(s *gpu.Step) { s.Block[1] = 0 },
	} {
		sequence := extend.CloneSequence(&gpu.Sequence{Kernels: []gpu.Module{Check}, Steps: []gpu.Step{good, good}})
		spoil(&sequence.Steps[1])
		r.must(r.Device.Write(r.T.Context(), x, 0, Bytes(0)))
		pipeline, err := r.Device.Load(r.T.Context(), gpu.Module{Sequence: sequence})
		if err == nil {
			err = r.Submit(Run(pipeline, []gpu.Arg{{Memory: x}}))
		}
		if !errors.As(err, new(*diag.Error)) {
			r.T.Errorf("%s: got %v, want an error about the input", name, err)
		}
		if errors.Is(err, gpu.ErrPartlyRun) {
			r.Expect(x, 1)
		} else {
			r.Expect(x, 0)
		}
	}
}
