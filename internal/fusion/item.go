package fusion

import (
	"context"
	"slices"
	"sync"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/host"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/span"
	"github.com/vyre-runtime/vyre/internal/workqueue"
	"github.com/vyre-runtime/vyre/messages"
)

// Dispatch is one item of a batch, or one wave. Its Kernel may be nil.
type Dispatch struct {
	Kernel *host.Kernel
	Spec   *host.LaunchSpec
	Args   []any
}

// runAlone runs the dispatch as an ordinary one, outside any megakernel.
func (d Dispatch) runAlone(ctx context.Context) (messages.Report, error) {
	spec := *d.Spec
	spec.Timed = true
	return d.Kernel.Dispatch(ctx, spec, d.Args)
}

// batchItem is a dispatch whose arguments and shape have been checked.
type batchItem struct {
	workqueue.Item
	// index is the item's position in the caller's batch, or among the caller's waves.
	index         int
	spec          *host.LaunchSpec
	layout        engine.Layout
	readbackBytes uint64
	// usesScratch means that an argument is a scratch buffer, and writesScratch that the kernel may write one.
	usesScratch, writesScratch bool
}

// doesNothing reports whether an item has no threads, and no Out slice that would be left as zeros.
func (item *batchItem) doesNothing() bool {
	return item.spec.IsEmpty() && !slices.ContainsFunc(item.Memory, func(m workqueue.Memory) bool { return m.Zeroed && len(m.Slice) > 0 })
}

// itemMaker checks dispatches, and holds the items that it makes from them. Makers are
// pooled, since allocating for a small item would take longer than running its kernel.
type itemMaker struct {
	runtime *host.Runtime
	items   []batchItem
	buffers map[uint64]*host.View
	// fits caches each kernel's latest launch configuration, since the next item often has the same one.
	fits   map[*host.Kernel]*fit
	bound  host.Binding
	words  []byte
	memory []workqueue.Memory
	launch workqueue.Launch
}

// fit is a launch configuration, with the grid and the block that it gives.
type fit struct {
	shape       requests.LaunchConfig
	grid, block [3]int
}

var itemMakers = sync.Pool{New: func() any {
	return &itemMaker{buffers: map[uint64]*host.View{}, fits: map[*host.Kernel]*fit{}}
}}

// newItemMaker returns a maker with count empty items. The caller must call its free method.
func newItemMaker(r *host.Runtime, count int) *itemMaker {
	m := itemMakers.Get().(*itemMaker)
	m.runtime = r
	m.items = slices.Grow(m.items, count)[:count]
	return m
}

// free drops every reference to the caller's memory, and returns the maker to the pool.
func (m *itemMaker) free() {
	clear(m.items)
	clear(m.memory)
	clear(m.buffers)
	clear(m.fits)
	m.launch.Free()
	m.runtime = nil
	m.bound = host.Binding{}
	m.items = m.items[:0]
	m.words = m.words[:0]
	m.memory = m.memory[:0]
	itemMakers.Put(m)
}

// make checks a dispatch, and fills in the item at an index. It fails if an ordinary dispatch would be refused.
func (m *itemMaker) make(index int, d Dispatch) (*batchItem, error) {
	if err := m.runtime.CheckKernel(d.Kernel); err != nil {
		return nil, err
	}
	if err := d.Kernel.Check(&m.bound, d.Spec, d.Args); err != nil {
		return nil, err
	}
	item := &m.items[index]
	if !d.Spec.Indirect {
		if err := m.fit(item, d.Kernel, &d.Spec.LaunchConfig); err != nil {
			return nil, err
		}
	}
	item.index = index
	item.spec = d.Spec
	item.CanTrap = d.Kernel.Program().StatusBytes() > 0
	item.layout = m.bound.Layout()
	m.addArgs(item)
	return item, nil
}

// fit gives an item its grid and its block.
func (m *itemMaker) fit(item *batchItem, p *host.Kernel, shape *requests.LaunchConfig) error {
	f := m.fits[p]
	if f == nil || f.shape != *shape {
		grid, block, err := m.runtime.Tree.Fit(*shape, p.Program())
		if err != nil {
			return err
		}
		if f == nil {
			f = new(fit)
			m.fits[p] = f
		}
		*f = fit{*shape, grid, block}
	}
	item.Grid = f.grid
	item.Block = f.block
	return nil
}

// addArgs encodes the arguments in m.bound as the item's words, and records the slice or the
// buffer that each pointer refers to.
func (m *itemMaker) addArgs(item *batchItem) {
	firstWord, firstMemory := len(m.words), len(m.memory)
	args := m.bound.Args()
	outputs := m.bound.Outputs()
	views := m.bound.Views()
	for i := range args {
		arg := &args[i]
		memory := workqueue.Memory{At: int32(len(m.words) - firstWord)}
		switch {
		case arg.IsSlice && arg.ReadBack:
			memory.Slice = outputs[0]
			outputs = outputs[1:]
			memory.Written = true
			memory.Zeroed = arg.Data == nil
			item.readbackBytes += uint64(arg.Size)
		case arg.IsSlice:
			memory.Slice = arg.Data
		case arg.Buffer != 0:
			view := views[0]
			views = views[1:]
			memory.Buffer = uint64(arg.Buffer)
			memory.Span = span.Of(arg.Offset, arg.Size)
			memory.Written = arg.Written
			m.buffers[memory.Buffer] = view
			item.usesScratch = item.usesScratch || view.IsScratch()
			item.writesScratch = item.writesScratch || (view.IsScratch() && arg.Written)
		default:
			m.words = workqueue.AppendValue(m.words, arg.Data)
			continue
		}
		m.memory = append(m.memory, memory)
		m.words = workqueue.AppendAddress(m.words)
	}
	item.Words = m.words[firstWord:]
	item.Memory = m.memory[firstMemory:]
}
