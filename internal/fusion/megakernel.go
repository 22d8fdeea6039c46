package fusion

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/host"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/workqueue"
)

// Megakernel is several kernels that run batches together.
type Megakernel struct {
	runtime  *host.Runtime
	members  []*host.Kernel
	cache    Cache
	released atomic.Bool
}

// Compile makes a megakernel, and compiles the variant of it that most batches need.
func Compile(ctx context.Context, r *host.Runtime, kernels []*host.Kernel) (*Megakernel, error) {
	for _, k := range kernels {
		if err := r.CheckKernel(k); err != nil {
			return nil, err
		}
	}
	m := &Megakernel{runtime: r, members: distinct(kernels)}
	common, err := m.cache.get(ctx, r, m.members, workqueue.Layout{Buffers: workqueue.FewBuffers, Flat: true}, engine.Layout{})
	if err != nil {
		m.Release()
		return nil, err
	}
	common.Done()
	return m, nil
}

// Run runs a batch of count items. errs is nil if they all succeed, and otherwise has an element for each item.
func (m *Megakernel) Run(ctx context.Context, count int, dispatchAt func(i int) Dispatch) (report Report, errs []error) {
	b := batch{Megakernel: m, count: count, dispatchAt: dispatchAt, maker: newItemMaker(m.runtime, count)}
	defer b.maker.free()
	pending := make([]*batchItem, 0, count)
	for i := range count {
		item, err := b.prepare(i)
		if err != nil {
			b.fail(i, err)
		} else if !item.doesNothing() {
			pending = append(pending, item)
		}
	}
	// A failure halves the size of the next launch, and a success doubles it. So the amount
	// of work that is undone stays in proportion to the amount that is kept.
	for size := len(pending); len(pending) > 0; {
		size = min(size, len(pending))
		var succeeded bool
		pending, succeeded = b.launch(ctx, pending, size)
		if succeeded {
			size *= 2
		} else {
			size = (size + 1) / 2
		}
	}
	return b.report, b.errs
}

// Release frees the megakernel's code, and not that of its members.
func (m *Megakernel) Release() {
	m.released.Store(true)
	m.cache.compiled.Release()
}

// batch is the state of one Run.
type batch struct {
	*Megakernel
	count      int
	dispatchAt func(i int) Dispatch
	maker      *itemMaker
	errs       []error
	report     Report
}

func (b *batch) prepare(i int) (*batchItem, error) {
	dispatch := b.dispatchAt(i)
	item, err := b.maker.make(i, dispatch)
	if err != nil {
		return nil, err
	}
	item.Kernel = slices.Index(b.members, dispatch.Kernel)
	if item.Kernel < 0 {
		return nil, diag.New(dispatch.Kernel.Name()+" is not one of the megakernel's pipelines", "give it to CompileMegakernel too")
	}
	return item, nil
}

func (b *batch) fail(index int, err error) {
	if b.errs == nil {
		b.errs = make([]error, b.count)
	}
	b.errs[index] = err
}

// launch tries the first size of the pending items, and returns those still pending.
func (b *batch) launch(ctx context.Context, pending []*batchItem, size int) (rest []*batchItem, succeeded bool) {
	items := pending[:size]
	report, err := launcher{members: b.members, cache: &b.cache, maxBytes: workqueue.MaxBytes}.launch(ctx, b.maker, items)
	if err == nil {
		b.report.add(report)
		for i, item := range items {
			if record := b.maker.launch.Record(i); record != nil {
				b.fail(item.index, b.members[item.Kernel].Program().Trap(record))
			}
		}
		return pending[size:], true
	}
	// A trap that undid the whole launch fails its own item, and the others run again.
	if abort, ok := errors.AsType[*workqueue.Abort](err); ok && abort.Item < size {
		b.fail(items[abort.Item].index, abort.Trap)
		copy(items[1:], items[:abort.Item])
		return pending[1:], false
	}
	if mayWorkInParts(err) && !b.released.Load() {
		if size > 1 {
			return pending, false
		}
		err = b.dispatchAlone(ctx, items[0].index)
		if !errors.Is(err, requests.ErrScratchLost) {
			return pending[1:], true
		}
	}
	// The runtime reports a lost scratch buffer once, and does not say which buffer it was.
	// So every item that uses a scratch buffer fails.
	onlyScratch := errors.Is(err, requests.ErrScratchLost) && slices.ContainsFunc(items, func(item *batchItem) bool { return item.usesScratch })
	return slices.DeleteFunc(pending, func(item *batchItem) bool {
		fails := item.usesScratch || !onlyScratch
		if fails {
			b.fail(item.index, err)
		}
		return fails
	}), true
}

// dispatchAlone runs an item that does not fit any launch of the megakernel, as an ordinary dispatch.
func (b *batch) dispatchAlone(ctx context.Context, i int) error {
	report, err := b.dispatchAt(i).runAlone(ctx)
	if err != nil {
		b.fail(i, err)
	} else {
		b.report.add(report)
	}
	return err
}
