package cpu

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"time"
	"unsafe"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/hostmem"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/jit"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/internal/native"
)

// steps runs the steps of a sequence. It keeps each step's launch checked, laid out and compiled, so that
// running the sequence again repeats none of that work.
type steps struct {
	device *device
	bound  []boundStep
	// grids has a pool of working memory for each compiled kernel. Two steps of one pipeline may use
	// different code, and with a shared pool each would make the other reallocate.
	grids map[gridKey]*sync.Pool

	// These fields describe the current run, from Begin to End.
	ctx          context.Context
	prints       bool
	held         []*buffer
	interruption func() error
}

type gridKey struct {
	kernel      machine.Kernel
	sharedBytes int
}

// boundStep is one step, ready to run.
type boundStep struct {
	pipeline *pipeline
	kernel   machine.Kernel
	grids    *sync.Pool
	// The regions of launch that are listed in bases have a nil Base, since their memory may be unmapped
	// between runs. Each run computes those pointers again.
	launch machine.Launch
	bases  []base
	// status is where the last parameter points, if it is a pointer.
	status base
	// wasLong keeps grid.wasLong for this step, since steps share their grids.
	wasLong bool
}

// base is where the memory region in one slot starts, as an offset into a buffer.
type base struct {
	slot   int
	buffer *buffer
	offset uintptr
}

// NewSteps implements [native.Stepper].
func (d *device) NewSteps(count int) native.Steps[gpu.Launch] {
	s := &steps{device: d, bound: make([]boundStep, count), grids: map[gridKey]*sync.Pool{}}
	s.interruption = func() error { return d.interruption(s.ctx) }
	return s
}

func (s *steps) Begin(ctx context.Context, run gpu.Launch) error {
	if err := s.device.enter(ctx); err != nil {
		return err
	}
	s.ctx = ctx
	s.prints = run.Purpose != gpu.Replay
	for i := range run.Args {
		if run.Args[i].Memory == 0 {
			continue
		}
		b, err := s.device.hold(run.Args[i].Memory)
		if err != nil {
			s.End()
			return err
		}
		s.held = append(s.held, b)
	}
	return nil
}

func (s *steps) End() {
	for _, b := range s.held {
		b.release()
	}
	clear(s.held)
	s.held = s.held[:0]
	s.ctx = nil
	s.device.calls.Done()
}

func (s *steps) Bind(step int, l gpu.Launch, onlyValues bool) (isBound bool, err error) {
	if !s.device.usesJIT || l.Cooperative {
		return false, nil
	}
	defer recoverPanic(&err)
	b := &s.bound[step]
	if !onlyValues || !b.setValues(l.Args) {
		if err := s.layOut(b, l); err != nil {
			return false, err
		}
	}
	kernel, err := b.pipeline.compiled.Kernel(&b.launch, s.interruption)
	if errors.Is(err, jit.ErrTooComplex) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if kernel != b.kernel {
		b.kernel = kernel
		b.grids = s.gridsFor(gridKey{kernel, b.launch.DynamicSharedBytes})
	}
	return true, nil
}

// setValues copies the arguments that are plain values into the step's parameters. It reports false if the
// number of arguments or the size of a value is wrong.
func (b *boundStep) setValues(args []gpu.Arg) bool {
	params := b.pipeline.program.Params
	if len(args) != len(params) {
		return false
	}
	for i := range args {
		if args[i].Memory != 0 {
			continue
		}
		if len(args[i].Value) != params[i].Size {
			return false
		}
		copy(b.launch.Params[params[i].Offset:], args[i].Value)
	}
	return true
}

// layOut binds a launch as an ordinary launch is bound, and copies the result into the step.
func (s *steps) layOut(b *boundStep, l gpu.Launch) error {
	g, err := s.device.gridFor(s.ctx, l.Pipeline)
	if err != nil {
		return err
	}
	defer g.pipeline.idleGrids.Put(g)
	defer g.releaseBuffers()
	if err := g.bind(l); err != nil {
		return err
	}
	if b.pipeline == nil {
		b.pipeline = g.pipeline
		b.launch.Params = hostmem.Small(len(g.launch.Params))
	}
	b.launch.Grid = l.Grid
	b.launch.Block = l.Block
	b.launch.DynamicSharedBytes = l.SharedBytes
	copy(b.launch.Params, g.launch.Params)
	b.launch.Pointers = append(b.launch.Pointers[:0], g.launch.Pointers...)
	b.launch.Memory = append(b.launch.Memory[:0], g.launch.Memory...)
	b.launch.Memory[isa.ParamSlot].Base = unsafe.Pointer(unsafe.SliceData(b.launch.Params))

	b.bases = b.bases[:0]
	b.detach(isa.ConstSlot, g.pipeline.constants)
	b.detach(isa.GlobalsSlot, g.pipeline.globals)
	for i, held := range g.held[len(g.held)-len(g.launch.Pointers):] {
		b.detach(isa.FirstBufferSlot+i, held)
		if b.launch.Pointers[i].Param == len(b.pipeline.program.Params)-1 {
			b.status = b.bases[len(b.bases)-1]
		}
	}
	return nil
}

// detach replaces a region's host pointer with an entry in bases.
func (b *boundStep) detach(slot int, from *buffer) {
	region := &b.launch.Memory[slot]
	b.bases = append(b.bases, base{slot, from, uintptr(region.Base) - uintptr(unsafe.Pointer(unsafe.SliceData(from.Bytes)))})
	region.Base = nil
}

func (s *steps) gridsFor(key gridKey) *sync.Pool {
	if s.grids[key] == nil {
		// A recompiled step leaves its old key in the map, so the map is emptied when it grows too large.
		if len(s.grids) > 2*len(s.bound) {
			clear(s.grids)
		}
		s.grids[key] = new(sync.Pool)
	}
	return s.grids[key]
}

func (s *steps) Run(step int) (elapsed time.Duration, bindAgain bool, err error) {
	defer recoverPanic(&err)
	b := &s.bound[step]
	elapsed, err = s.run(b)
	if err != nil {
		return elapsed, false, err
	}
	return elapsed, b.pipeline.compiled.Ran(&b.launch, elapsed), nil
}

func (s *steps) run(b *boundStep) (elapsed time.Duration, err error) {
	g, _ := b.grids.Get().(*grid)
	if g == nil {
		g = s.device.newGrid(b.pipeline)
	}
	memory := append(g.launch.Memory[:0], b.launch.Memory...)
	for _, base := range b.bases {
		memory[base.slot].Base = unsafe.Add(unsafe.Pointer(unsafe.SliceData(base.buffer.Bytes)), base.offset)
	}
	g.ctx, g.wasLong = s.ctx, b.wasLong
	l := &b.launch
	g.launch = machine.Launch{Grid: l.Grid, Block: l.Block, DynamicSharedBytes: l.DynamicSharedBytes, Params: l.Params, Pointers: l.Pointers, Memory: memory}
	g.recharge()
	defer func() {
		b.wasLong = g.wasLong
		if s.prints {
			s.device.print(&g.launch.Console)
		}
		g.release(err == nil, b.grids)
	}()
	defer recoverPanic(&err)
	return g.run(b.kernel)
}

func (s *steps) Trapped(step int) bool {
	status := &s.bound[step].status
	return binary.LittleEndian.Uint32(status.buffer.Bytes[status.offset:]) != 0
}
