package extend_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/internal/devicetest"
	"github.com/vyre-runtime/vyre/internal/extend"
)

func openCPU(t *testing.T, engine cpu.Engine) gpu.Device {
	t.Helper()
	d, err := cpu.New(cpu.Options{Engine: engine}).Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Close() })
	return d
}

func TestViewsAndSequencesOnTheCPU(t *testing.T) {
	t.Run("default", func(t *testing.T) { devicetest.Extended(t, openCPU(t, cpu.Auto)) })
	t.Run("interpreter", func(t *testing.T) { devicetest.Extended(t, openCPU(t, cpu.Interpreter)) })
}

// flaky counts the pipelines that are loaded, and fails one launch.
type flaky struct {
	gpu.Device
	loaded int
	// failure is met by the launch that takes untilFailure to 0.
	untilFailure int
	failure      error
}

func (f *flaky) Load(ctx context.Context, m gpu.Module) (gpu.Pipeline, error) {
	f.loaded++
	return f.Device.Load(ctx, m)
}

func (f *flaky) Unload(ctx context.Context, p gpu.Pipeline) error {
	f.loaded--
	return f.Device.Unload(ctx, p)
}

func (f *flaky) Launch(ctx context.Context, l gpu.Launch) (gpu.Result, error) {
	f.untilFailure--
	if f.untilFailure == 0 {
		return gpu.Result{}, f.failure
	}
	return f.Device.Launch(ctx, l)
}

// counting is a sequence whose steps each add 1 to its argument.
func counting(steps int) gpu.Module {
	s := &gpu.Sequence{Kernels: []gpu.Module{devicetest.Check}}
	for range steps {
		s.Steps = append(s.Steps, devicetest.CheckStep(gpu.StepArg{}, gpu.StepArg{Value: devicetest.Bytes(0)}))
	}
	return gpu.Module{Sequence: s}
}

func TestSequencesShareKernelsUntilTheyAreStale(t *testing.T) {
	f := &flaky{Device: openCPU(t, cpu.Auto), untilFailure: 1, failure: gpu.ErrStalePipeline}
	r := devicetest.Rig{T: t, Device: extend.Device(f)}
	first := r.Load(counting(1))
	second := r.Load(counting(2))
	if f.loaded != 1 {
		t.Errorf("two sequences of one kernel loaded %d pipelines", f.loaded)
	}
	if err := r.Submit(devicetest.Run(first, []gpu.Arg{{Memory: r.Upload(0)}})); !gpu.IsStale(err) {
		t.Fatal(err)
	}
	third := r.Load(counting(1))
	if f.loaded != 2 {
		t.Errorf("a new sequence shares a stale pipeline")
	}
	for _, p := range []gpu.Pipeline{first, second, third} {
		if err := r.Device.Unload(t.Context(), p); err != nil {
			t.Fatal(err)
		}
	}
	if f.loaded != 0 {
		t.Errorf("%d pipelines are left", f.loaded)
	}
}

func TestARunThatFailsHalfWaySaysSoAndIsNotRepeated(t *testing.T) {
	f := &flaky{Device: openCPU(t, cpu.Auto), failure: &gpu.Error{Class: gpu.OutOfMemory, Message: "no room"}}
	r := devicetest.Rig{T: t, Device: extend.Device(f)}
	sequence := r.Load(counting(3))
	args := []gpu.Arg{{Memory: r.Upload(0)}}
	// This leaves memory in the pool, which a launch that finds none would free before another try.
	spare := devicetest.Run(sequence, append(args, gpu.Arg{}), gpu.Temporary{Arg: 1, Size: 64})
	if err := r.Submit(spare); err != nil {
		t.Fatal(err)
	}
	f.untilFailure = 3
	err := r.Submit(devicetest.Run(sequence, args))
	if !errors.Is(err, gpu.ErrPartlyRun) || gpu.Classify(err) != gpu.OutOfMemory {
		t.Errorf("got %v", err)
	}
	r.Expect(args[0].Memory, 5)
}

// ownDevice is a user's device as the first release knew them. It has handles of its own, and
// rebuilds each module and argument from the fields that there were.
type ownDevice struct {
	gpu.Device
	t *testing.T
	// A handle of its own is an index into inner.
	inner []uint64
}

func (d *ownDevice) add(inner uint64) uint64 {
	d.inner = append(d.inner, inner)
	return uint64(len(d.inner) - 1)
}

func (d *ownDevice) memory(m gpu.Memory) gpu.Memory { return gpu.Memory(d.inner[m]) }

func (d *ownDevice) Load(ctx context.Context, m gpu.Module) (gpu.Pipeline, error) {
	p, err := d.Device.Load(ctx, gpu.Module{File: m.File, PTX: m.PTX, Entry: m.Entry})
	return gpu.Pipeline(d.add(uint64(p))), err
}

func (d *ownDevice) Unload(ctx context.Context, p gpu.Pipeline) error {
	return d.Device.Unload(ctx, gpu.Pipeline(d.inner[p]))
}

func (d *ownDevice) Alloc(ctx context.Context, size int64) (gpu.Memory, error) {
	m, err := d.Device.Alloc(ctx, size)
	return gpu.Memory(d.add(uint64(m))), err
}

func (d *ownDevice) Free(ctx context.Context, m gpu.Memory) error {
	return d.Device.Free(ctx, d.memory(m))
}

func (d *ownDevice) Write(ctx context.Context, m gpu.Memory, offset int64, src []byte) error {
	return d.Device.Write(ctx, d.memory(m), offset, src)
}

func (d *ownDevice) Read(ctx context.Context, m gpu.Memory, offset int64, dst []byte) error {
	return d.Device.Read(ctx, d.memory(m), offset, dst)
}

func (d *ownDevice) Launch(ctx context.Context, l gpu.Launch) (gpu.Result, error) {
	var args []gpu.Arg
	for _, a := range l.Args {
		if a.Offset != 0 || a.Size != 0 || a.Field != nil {
			d.t.Errorf("the device was given %+v", a)
		}
		args = append(args, gpu.Arg{Memory: d.memory(a.Memory), Value: a.Value, ReadOnly: a.ReadOnly})
	}
	l.Pipeline = gpu.Pipeline(d.inner[l.Pipeline])
	l.Args = args
	return d.Device.Launch(ctx, l)
}

// ownBatcher embeds an extended device's interface, which must not make it count as one.
type ownBatcher struct {
	gpu.Batcher
	batches [][]*gpu.Command
}

func (b *ownBatcher) Submit(ctx context.Context, commands []*gpu.Command) error {
	b.batches = append(b.batches, commands)
	return b.Batcher.Submit(ctx, commands)
}

func TestViewsAndSequencesOnADeviceOfYourOwn(t *testing.T) {
	own := func() gpu.Device {
		return &ownDevice{Device: extend.Device(openCPU(t, cpu.Auto)), t: t, inner: []uint64{0}}
	}
	t.Run("plain", func(t *testing.T) { devicetest.Extended(t, own()) })
	t.Run("batcher", func(t *testing.T) { devicetest.Extended(t, &ownBatcher{Batcher: gpu.Batching(own())}) })
}

func TestOrdinaryCommandsReachYourBatcherAsTheyAre(t *testing.T) {
	counter := &flaky{Device: openCPU(t, cpu.Auto)}
	own := &ownBatcher{Batcher: extend.Device(counter)}
	r := devicetest.Rig{T: t, Device: extend.Device(own)}
	add := r.Load(devicetest.Add)
	x := r.Upload(1, 2)
	ten := gpu.Arg{Value: devicetest.Bytes(10)}
	adding := func(offset int64) *gpu.Command {
		return devicetest.Launch(add, 1, gpu.Arg{Memory: x, Offset: offset}, gpu.Arg{Memory: x}, ten)
	}
	commands := []*gpu.Command{adding(0), adding(0), adding(4), adding(4), adding(0)}
	if err := r.Device.Submit(t.Context(), commands); err != nil {
		t.Fatal(err)
	}
	r.Expect(x, 31, 31)
	if !slices.EqualFunc(own.batches, [][]*gpu.Command{commands[:2], commands[4:]}, slices.Equal) || counter.loaded != 2 {
		t.Errorf("the device got the batches %v, and %d pipelines", own.batches, counter.loaded)
	}
	if err := r.Device.Unload(t.Context(), add); err != nil || counter.loaded != 0 {
		t.Errorf("%d pipelines are left, with %v", counter.loaded, err)
	}
}

func TestARunOnFreedMemoryIsRefused(t *testing.T) {
	r := devicetest.Rig{T: t, Device: extend.Device(openCPU(t, cpu.Auto))}
	sequence := r.Load(counting(2))
	args := []gpu.Arg{{Memory: r.Upload(0)}}
	if err := errors.Join(r.Submit(devicetest.Run(sequence, args)), r.Device.Free(t.Context(), args[0].Memory)); err != nil {
		t.Fatal(err)
	}
	if err := r.Submit(devicetest.Run(sequence, args)); err == nil || errors.Is(err, gpu.ErrPartlyRun) {
		t.Errorf("got %v", err)
	}
}
