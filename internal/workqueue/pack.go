package workqueue

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/internal/bytepool"
	"github.com/vyre-runtime/vyre/internal/span"
)

// The limits of one launch.
const (
	// MaxBytes bounds its arenas together.
	MaxBytes = 256 << 20
	// MaxBlocks bounds its virtual blocks.
	MaxBlocks = math.MaxInt32
	// MaxThreads bounds a virtual block.
	MaxThreads = 1024
	// MaxRanges bounds the separate ranges of buffers that its items use. The supervisor compares each range
	// with the ranges of other work.
	MaxRanges = 1024
)

// Item is one kernel's work.
type Item struct {
	// Kernel is an index into the megakernel's kernels.
	Kernel      int
	Grid, Block [3]int
	// Words are the arguments, in the order of the parameters of the kernel's own PTX. They have
	// room for the address of each Memory.
	Words  []byte
	Memory []Memory
	// Barrier makes this item, and every later one, wait for all earlier items.
	Barrier bool
	CanTrap bool
}

// Memory is an argument that is a device buffer or, if Buffer is 0, a caller's slice.
type Memory struct {
	Slice  []byte
	Buffer uint64
	// Span is the item's part of the buffer.
	Span span.Span
	// At is where in the item's Words its address goes.
	At int32
	// Written means that the kernel may write the memory. Zeroed means that a slice starts as
	// zeros on the device, and implies Written.
	Written, Zeroed bool
}

// AppendValue adds a value to an item's Words.
func AppendValue(words, value []byte) []byte {
	var padding [WordBytes]byte
	words = append(words, value...)
	return append(words, padding[:Padded(len(value))-len(value)]...)
}

// AppendAddress adds room for an address to an item's Words.
func AppendAddress(words []byte) []byte { return binary.LittleEndian.AppendUint64(words, 0) }

// Options say how to pack.
type Options struct {
	// Resident returns how many blocks with that many threads the device can run at once.
	Resident func(threads int) int
	// Room bounds the arenas together, up to [MaxBytes].
	Room int
	// AllOrNothing makes every trap an [Abort]. Otherwise a trap aborts the launch only if its item writes to a
	// buffer, or to a slice that another item uses.
	AllOrNothing bool
}

// BufferUse is a device buffer of a launch.
type BufferUse struct {
	ID      uint64
	Written bool
	// Span covers the parts of all items. The launch is given its start.
	Span span.Span
	// Reads and Writes are the bytes that items only read, and that they may write. Both are empty
	// if every item uses all of Span.
	Reads, Writes span.Set
	// hasViews means that items use different parts, and viewsOverlap that some of those overlap.
	hasViews, viewsOverlap bool
}

// Launch is a batch of items, packed for one launch of a megakernel. The zero value is empty. Packing a Launch
// again reuses its memory.
type Launch struct {
	Layout  Layout
	Arenas  [Arenas][]byte
	Tasks   int
	Buffers []BufferUse
	// Blocks and Threads are the megakernel's own shape.
	Blocks, Threads int

	items   []*Item
	states  []itemState
	levels  int32
	regions []region
	// regionOf holds an index into regions for each Memory of each item.
	regionOf []int32
	sorted   []int32
	slices   sliceIndex
}

type itemState struct {
	level, firstRegion int32
	// at is the item's offset in Input, not counting the tasks. record is the offset of its trap
	// record in Output, or 0 if it has none.
	at, bytes, blocks, record int32
}

// Pack lays out one or more items, so that a launch has the same effect as running them one by one. It fails if
// they cannot share a launch: they exceed a limit, or one writes a slice that partly overlaps another's.
func (l *Launch) Pack(items []*Item, o Options) (ok bool) {
	l.Free()
	l.items = items
	l.states = zeroed(l.states, len(items))
	if !l.measure() || !l.assignLevels() {
		return false
	}
	l.Layout.Buffers = FewBuffers
	if len(l.Buffers) > FewBuffers {
		l.Layout.Buffers = MaxBuffers
	}
	sorted := l.sortByLevel()
	sizes := [Arenas]int{Output: counterBytes}
	for _, i := range sorted {
		state := &l.states[i]
		bytes := l.Layout.ArgumentsAt() + len(items[i].Words)
		state.at = int32(sizes[Input])
		state.bytes = int32(bytes)
		sizes[Input] += bytes
		if items[i].CanTrap && !o.AllOrNothing && l.canFailAlone(int(i)) {
			state.record = int32(sizes[Output])
			sizes[Output] += RecordBytes
		}
		if sizes[Input]+sizes[Output] > o.Room {
			return false
		}
	}
	tasks := l.makeTasks(sorted, max(o.Resident(l.Threads), 1))
	l.Tasks = len(tasks)
	sizes[Input] += len(tasks) * TaskBytes
	if !l.placeSlices(&sizes, o.Room) {
		return false
	}
	for arena, size := range sizes {
		l.Arenas[arena] = bytepool.Get(size)
	}
	l.encode(tasks)
	return true
}

func zeroed[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

// measure counts each item's blocks, and sets Threads and Layout.Flat. It fails if they exceed a limit.
func (l *Launch) measure() (ok bool) {
	l.Layout.Flat = true
	var total float64 // A float cannot overflow.
	for i := range l.items {
		grid, block := &l.items[i].Grid, &l.items[i].Block
		blocks := float64(grid[0]) * float64(grid[1]) * float64(grid[2])
		total += blocks
		if total > MaxBlocks {
			return false
		}
		l.states[i].blocks = int32(blocks)
		l.Threads = max(l.Threads, block[0]*block[1]*block[2])
		l.Layout.Flat = l.Layout.Flat && grid[1]*grid[2]*block[1]*block[2] == 1
	}
	return l.Threads <= MaxThreads
}

// Record returns an item's trap record after a launch, or nil if it did not trap.
func (l *Launch) Record(item int) []byte {
	at := l.states[item].record
	if record := l.Arenas[Output][at:][:RecordBytes]; at != 0 && binary.LittleEndian.Uint32(record) != 0 {
		return record
	}
	return nil
}

// Unpack copies what a launch wrote to the slices of the items that did not trap.
func (l *Launch) Unpack() {
	for i := range l.regions {
		r := &l.regions[i]
		isWrittenSlice := r.host != nil && r.written > 0
		if isWrittenSlice && (r.shared || l.Record(int(r.owner)) == nil) {
			copy(r.host, l.Arenas[r.slot][r.offset:])
		}
	}
}

// Free returns the arenas to the pool, and forgets the items. The arenas must not be used afterwards.
func (l *Launch) Free() {
	for _, arena := range l.Arenas {
		bytepool.Put(arena)
	}
	clear(l.regions)
	*l = Launch{states: l.states, regions: l.regions[:0], regionOf: l.regionOf[:0], sorted: l.sorted, slices: l.slices}
}
