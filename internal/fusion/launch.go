// Package fusion runs many dispatches as one launch of a megakernel, for both batches and waves.
// The rest of the runtime sees that launch as one ordinary dispatch, so it is retried, undone
// and journaled as a whole.
package fusion

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/host"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/workqueue"
	"github.com/vyre-runtime/vyre/messages"
)

var errNotOneLaunch = diag.New("the work does not fit one launch of a megakernel",
	"keep its slices within 256 MiB and the budget, and its buffers to 496 and their separate views to 1,024, with no cooperative shape and no written slice that overlaps another in part")

// launcher launches the megakernels that are made from one set of kernels.
type launcher struct {
	members []*host.Kernel
	cache   *Cache
	// waves makes the launch cooperative, and makes a trap in any item fail the whole launch.
	waves bool
	// maxBytes is the most bytes of device memory that the slices and the queue may use.
	maxBytes uint64
}

// launch runs items as one dispatch, and leaves their traps in m.launch. If it fails,
// nothing has changed.
func (l launcher) launch(ctx context.Context, m *itemMaker, items []*batchItem) (messages.Report, error) {
	layout, fits := l.pack(m, items)
	if !fits {
		return messages.Report{}, errNotOneLaunch
	}
	megakernel, err := l.cache.get(ctx, m.runtime, l.members, m.launch.Layout, layout)
	if err != nil {
		return messages.Report{}, err
	}
	defer megakernel.Done()

	report, err := megakernel.Value.Dispatch(ctx, l.spec(m, items), m.launchArgs(megakernel.Value.ParamCount()))
	if err != nil {
		return report, err
	}
	m.launch.Unpack()
	return report, nil
}

// pack lays the items out in m.launch, and returns the memory layout that the megakernel must be compiled for.
func (l launcher) pack(m *itemMaker, items []*batchItem) (layout engine.Layout, fits bool) {
	packed := make([]*workqueue.Item, len(items))
	for i, item := range items {
		if item.spec.Cooperative || item.spec.IsEmpty() {
			return layout, false
		}
		packed[i] = &item.Item
		layout.Unaligned = layout.Unaligned || item.layout.Unaligned
		layout.Overlap = max(layout.Overlap, item.layout.Overlap)
	}
	return layout, m.launch.Pack(packed, workqueue.Options{
		AllOrNothing: l.waves,
		Room:         int(min(l.maxBytes, workqueue.MaxBytes)),
		Resident:     func(threads int) int { return l.resident(m.runtime, threads) },
	})
}

// spec describes the launch of the items that have been packed.
func (l launcher) spec(m *itemMaker, items []*batchItem) host.LaunchSpec {
	limits := make([]time.Duration, len(items))
	for i, item := range items {
		limits[i] = item.spec.TimeLimit
	}
	return host.LaunchSpec{
		LaunchConfig: requests.LaunchConfig{
			Size:        [3]int{m.launch.Blocks, 1, 1},
			Block:       [3]int{m.launch.Threads, 1, 1},
			HasBlock:    true,
			Cooperative: l.waves,
			TimeLimit:   m.runtime.TotalTimeLimit(limits),
			Timed:       true,
		},
		NoWait:     slices.ContainsFunc(items, func(item *batchItem) bool { return item.spec.NoWait }),
		Repeatable: len(m.launch.Buffers) > 0 && l.areRepeatable(items), // With no buffer it makes no difference.
	}
}

// launchArgs returns a megakernel's arguments: its arenas, the number of tasks, and its buffers.
// A parameter that the launch has no buffer for gets a null pointer.
func (m *itemMaker) launchArgs(count int) []any {
	arenas := &m.launch.Arenas
	args := append(make([]any, 0, count),
		host.NewSlice(arenas[workqueue.Input], true, false),
		host.NewSlice(arenas[workqueue.Changed], true, true),
		host.NewSlice(arenas[workqueue.Output], false, true),
		m.launch.Tasks)
	for i := range m.launch.Buffers {
		use := &m.launch.Buffers[i]
		args = append(args, m.buffers[use.ID].RangeOfBuffer(use.Span, !use.Written, rangesOf(use)))
	}
	for len(args) < count {
		args = append(args, 0)
	}
	return args
}

// rangesOf lists the bytes of a buffer that items use, so that those between their views are neither
// checkpointed nor undone. It is nil if the items all use the same bytes.
func rangesOf(use *workqueue.BufferUse) (ranges []requests.Range) {
	for _, read := range use.Reads.Spans() {
		ranges = append(ranges, requests.Range{Span: read})
	}
	for _, written := range use.Writes.Spans() {
		ranges = append(ranges, requests.Range{Span: written, Written: true})
	}
	return ranges
}

// areRepeatable reports whether every item is known to give the same outputs when it is run again.
// An item whose buffers overlap counts as repeatable only if the caller has declared its kernel so.
func (l launcher) areRepeatable(items []*batchItem) bool {
	return !slices.ContainsFunc(items, func(item *batchItem) bool {
		k := l.members[item.Kernel]
		return !k.IsDeclaredRepeatable() && (item.layout.Overlap != engine.Disjoint || !k.Program().RepeatableIn(item.Grid, item.Block))
	})
}

// resident returns how many blocks of the megakernel can be resident at once on each device that is up.
func (l launcher) resident(r *host.Runtime, threads int) int {
	var shared int64
	for _, p := range l.members {
		shared = max(shared, p.Program().SharedBytes())
	}
	blocks := math.MaxInt32
	for _, d := range r.Tree.Devices() {
		if !d.Down {
			blocks = min(blocks, max(d.Profile.ComputeUnits, 1)*blocksPerUnit(&d.Profile, threads, int(shared)))
		}
	}
	return blocks
}

// blocksPerUnit returns how many blocks are sure to be resident on one compute unit. The driver is
// told to leave registers for workqueue.MaxThreads threads, so the result assumes no more than those.
func blocksPerUnit(p *devices.Profile, threads, sharedBytes int) int {
	const warp = 32
	const ownSharedBytes = 6 << 10 // what the megakernel itself and the driver use
	if p.IsCPU {
		return 1 // A core runs one block at a time.
	}
	width := (threads + warp - 1) / warp * warp
	unit, _ := p.Limits.CooperativeResidency(width)
	return max(min(unit.Blocks, workqueue.MaxThreads/width, p.Limits.SharedBytesPerBlock/(sharedBytes+ownSharedBytes)), 1)
}

// mayWorkInParts reports whether smaller launches might succeed where a launch of several items
// failed with err. They might if only some items were at fault, or if the launch was too large.
func mayWorkInParts(err error) bool {
	if device, ok := errors.AsType[*gpu.Error](err); ok {
		return device.Class == gpu.OutOfMemory || errors.Is(err, gpu.ErrNotResident)
	}
	return errors.As(err, new(*diag.Error)) || errors.Is(err, requests.ErrReleased) || errors.Is(err, requests.ErrBufferLost)
}

func programsOf(kernels []*host.Kernel) []*engine.Program {
	programs := make([]*engine.Program, len(kernels))
	for i, p := range kernels {
		programs[i] = p.Program()
	}
	return programs
}

// Report describes the launches that ran a batch, or some waves.
type Report struct {
	// Report has the last launch's device, and the sums of the times and the retries.
	messages.Report
	Launches int
}

func (r *Report) add(launch messages.Report) {
	r.Device = launch.Device
	r.KernelTime += launch.KernelTime
	r.Retries += launch.Retries
	r.Launches++
}

// distinct returns each kernel once, sorted by ID, so that the same set always gives the same megakernel.
func distinct(kernels []*host.Kernel) []*host.Kernel {
	return slices.Clone(slices.Compact(slices.SortedFunc(slices.Values(kernels), compareIDs)))
}

func compareIDs(a, b *host.Kernel) int { return cmp.Compare(a.ID(), b.ID()) }
