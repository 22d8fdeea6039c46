package vyre

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/workqueue"
	"github.com/vyre-runtime/vyre/messages"
)

// This file runs many dispatches as one, of a megakernel. Waves and batches share
// it. To the rest of the runtime that is a dispatch like any other, so it is
// retried, undone and journalled as one.

var errNotOneLaunch = diag.New("the work does not fit one launch of a megakernel",
	"keep to 496 buffers and 256 MiB of slices, no cooperative shape, and no written slice that overlaps another in part")

// job is a dispatch whose arguments and shape have been checked.
type job struct {
	workqueue.Job
	// index is its place among the caller's items or waves.
	index         int
	shape         *Shape
	readbackBytes uint64
	// usesScratch and writesScratch are about [Scratch] buffers.
	usesScratch, writesScratch bool
}

// jobMaker checks dispatches, and gathers the buffers that they use.
type jobMaker struct {
	runtime *Runtime
	buffers map[uint64]*bufferHandle
	// room is where the next arguments go, so that many jobs cost one allocation.
	room []workqueue.Arg
	// last is the latest shape that was fitted, which is often the next too.
	last struct {
		pipeline    *Pipeline
		shape       messages.Shape
		grid, block [3]int
	}
}

func newJobMaker(r *Runtime) *jobMaker {
	return &jobMaker{runtime: r, buffers: map[uint64]*bufferHandle{}}
}

func (r *Runtime) checkPipeline(p *Pipeline) error {
	switch {
	case p == nil || p.runtime != r:
		return diag.New("the pipeline is unset, or is of another runtime", "compile it in the runtime that is to run it")
	case p.released.Load():
		return ErrReleased
	}
	return nil
}

func (m *jobMaker) make(j *job, p *Pipeline, shape *Shape, args []any) error {
	if err := m.runtime.checkPipeline(p); err != nil {
		return err
	}
	if shape.err != nil {
		return shape.err
	}
	bound, err := bind(m.runtime, p.name, p.params, args)
	if err != nil {
		return err
	}
	if err := p.findGrid(new(messages.Dispatch), *shape, args); err != nil {
		return err
	}
	if last := &m.last; !shape.shape.Indirect {
		if last.pipeline != p || last.shape != shape.shape {
			grid, block, err := m.runtime.tree.Fit(shape.shape, p.program)
			if err != nil {
				return err
			}
			last.pipeline, last.shape, last.grid, last.block = p, shape.shape, grid, block
		}
		j.Grid, j.Block = last.grid, last.block
	}
	j.shape, j.CanTrap = shape, p.program.StatusBytes() > 0
	m.addArgs(j, bound.args, args)
	return nil
}

// addArgs pairs the bound arguments that are memory with the caller's own.
func (m *jobMaker) addArgs(j *job, bound []messages.Arg, given []any) {
	const mostRoom = 4096
	if cap(m.room)-len(m.room) < len(bound) {
		m.room = make([]workqueue.Arg, 0, max(min(2*cap(m.room), mostRoom), len(bound)))
	}
	start := len(m.room)
	for i := range bound {
		b := &bound[i]
		if !b.IsSlice && b.Buffer == 0 {
			m.room = append(m.room, workqueue.Arg{Bytes: b.Data})
			continue
		}
		at := slices.IndexFunc(given, isMemory)
		switch arg := given[at].(type) {
		case Slice:
			m.room = append(m.room, workqueue.Arg{Kind: workqueue.Slice, Bytes: arg.bytes, Written: b.ReadBack, Zeroed: !arg.in})
			if b.ReadBack {
				j.readbackBytes += uint64(b.Size)
			}
		case anyBuffer:
			h := arg.untyped()
			m.room = append(m.room, workqueue.Arg{Kind: workqueue.Buffer, Buffer: uint64(h.id), Written: b.Written})
			m.buffers[uint64(h.id)] = h
			j.usesScratch, j.writesScratch = j.usesScratch || h.scratch, j.writesScratch || h.scratch && b.Written
		}
		given = given[at+1:]
	}
	j.Args = m.room[start:]
}

func isMemory(arg any) bool {
	switch arg.(type) {
	case Slice, anyBuffer:
		return true
	}
	return false
}

// fusion is a set of kernels, and where the megakernels made of them are kept.
type fusion struct {
	members []*Pipeline
	cache   *megakernelCache
	// waves makes the launch cooperative, and has any trap fail it.
	waves bool
}

// launch runs jobs as one dispatch. If it fails, nothing has changed.
func (f fusion) launch(ctx context.Context, m *jobMaker, jobs []*job) (*workqueue.Launch, Report, error) {
	r, packed := m.runtime, make([]*workqueue.Job, len(jobs))
	for i, j := range jobs {
		if packed[i] = &j.Job; j.shape.shape.Cooperative {
			return nil, Report{}, errNotOneLaunch
		}
	}
	l := workqueue.Pack(packed, workqueue.Options{AllOrNothing: f.waves, Resident: func(threads int) int { return f.resident(r, threads) }})
	if l == nil {
		return nil, Report{}, errNotOneLaunch
	}
	megakernel, err := f.cache.acquire(ctx, r, f.members, l.Layout)
	if err != nil {
		return nil, Report{}, err
	}
	defer f.cache.put(megakernel)

	shape := Grid(l.Blocks).Block(l.Threads).Timeout(timeLimit(jobs, r.tree.KernelTimeout()))
	shape.shape.Cooperative, shape.noWait = f.waves, slices.ContainsFunc(jobs, func(j *job) bool { return j.shape.noWait })
	args := slices.Repeat([]any{0}, len(megakernel.pipeline.params))
	copy(args, []any{In(l.Arenas[workqueue.Input]), InOut(l.Arenas[workqueue.Changed]), Out(l.Arenas[workqueue.Output]), l.Tasks})
	for i, use := range l.Buffers {
		view := &Buffer[byte]{*m.buffers[use.ID]}
		view.handle.readOnly, args[workqueue.Arenas+1+i] = !use.Written, view
	}
	report, err := megakernel.pipeline.DispatchWithReport(ctx, shape, args...)
	if err != nil {
		l.Free()
		return nil, report, err
	}
	l.Unpack()
	return l, report, nil
}

// timeLimit adds up the jobs' own limits, and the default once if any has none.
func timeLimit(jobs []*job, standard time.Duration) (sum time.Duration) {
	for _, j := range jobs {
		limit := j.shape.shape.TimeLimit
		if limit == 0 {
			limit, standard = standard, 0
		}
		sum += min(limit, math.MaxInt64-sum)
	}
	return sum
}

// resident returns how many blocks of a megakernel every device that is up holds.
func (f fusion) resident(r *Runtime, threads int) int {
	var shared int64
	for _, p := range f.members {
		shared = max(shared, p.program.SharedBytes())
	}
	blocks := math.MaxInt32
	for _, d := range r.tree.Devices() {
		if !d.Down {
			blocks = min(blocks, max(d.Profile.ComputeUnits, 1)*blocksPerUnit(&d.Profile, threads, int(shared)))
		}
	}
	return blocks
}

// blocksPerUnit counts on no more registers than one block of the widest kind has,
// since the driver is told to leave room for that.
func blocksPerUnit(p *devices.Profile, threads, sharedBytes int) int {
	const warp, ownSharedBytes = 32, 6 << 10 // the megakernel's, and the driver's
	if p.UUID == "" {
		return 1 // A core runs one block at a time.
	}
	width := (threads + warp - 1) / warp * warp
	unit, _ := p.Limits.CooperativeResidency(width)
	return max(min(unit.Blocks, workqueue.MaxThreads/width, p.Limits.SharedBytesPerBlock/(sharedBytes+ownSharedBytes)), 1)
}

// isOfOnePart reports whether a failed launch of several jobs may owe that to only
// some of them, or to their being together, and can be tried again in parts.
func isOfOnePart(err error) bool {
	if device, ok := errors.AsType[*DeviceError](err); ok {
		return device.Class == gpu.OutOfMemory || errors.Is(err, gpu.ErrNotResident)
	}
	return errors.As(err, new(*InputError)) || errors.Is(err, ErrReleased) || errors.Is(err, ErrBufferLost)
}

func programsOf(pipelines []*Pipeline) []*engine.Program {
	programs := make([]*engine.Program, len(pipelines))
	for i, p := range pipelines {
		programs[i] = p.program
	}
	return programs
}

// LaunchReport describes the launches that ran a batch, or some waves.
type LaunchReport struct {
	// Report is the last launch's device, and the sums of the times and the retries.
	Report
	// Launches counts those that took effect.
	Launches int
}

func (r *LaunchReport) add(launch Report) {
	r.Device, r.KernelTime, r.Retries = launch.Device, r.KernelTime+launch.KernelTime, r.Retries+launch.Retries
	r.Launches++
}
