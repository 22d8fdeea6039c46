// Package kernel is what a kernel written in Go imports.
//
// A kernel is an exported function whose first parameter is a [*Thread]:
//
//	func Saxpy(t *kernel.Thread, a float32, x, y []float32) {
//		if i := t.Global.X; i < len(y) {
//			y[i] += a * x[i]
//		}
//	}
//
// The runtime compiles its source for a device. [Run] calls the same function
// as plain Go, where a debugger and the race detector can see it.
package kernel

import "unsafe"

// Dim is a position or a size on three axes.
type Dim struct{ X, Y, Z int }

// Integer is any integer type.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Float is either of Go's floating-point types.
type Float interface{ ~float32 | ~float64 }

// Number is any type that has arithmetic in a kernel.
type Number interface{ Integer | Float }

// Thread is one of the threads that run a kernel. Threads form blocks, and
// blocks form the grid. A kernel does not assign to its fields.
type Thread struct {
	// Global is the thread's position in the grid: Block*BlockDim + Local.
	Global Dim
	// Local is the thread's position in its block.
	Local Dim
	// Block is the block's position in the grid.
	Block Dim
	// BlockDim counts the threads of a block.
	BlockDim Dim
	// GridDim counts the blocks of the grid.
	GridDim Dim

	block *gridBlock // nil in a Thread that Run did not make
	rank  int        // among the goroutines of the block
	alone bool       // made by a test, and so the only thread of its grid
}

// Sync waits until every other thread of the block has called Sync, returned
// or trapped. Whatever they wrote before that is then visible.
func (t *Thread) Sync() { t.ownBlock().wait(&t.ownBlock().all) }

// SyncGrid is Sync for every thread of the grid. A device has to hold all the
// blocks at once for it, so the runtime refuses a grid that is too large.
func (t *Thread) SyncGrid() {
	b := t.ownBlock()
	if !t.alone {
		b.wait(&b.grid)
	}
}

// Shared returns a variable that the threads of a block share. It is zero when
// the block starts. Each call site is its own variable, however often it runs.
// T is a number, a bool, or an array or a struct of them.
//
//go:noinline
func Shared[T any](t *Thread) *T {
	return t.ownBlock().variable(callSite(), (*T)(nil), func() any { return new(T) }).(*T)
}

// DynamicShared returns the shared memory that the launch asks for, as many elements as
// fit in it. It is zero when the block starts. Every call in a kernel returns the same slice,
// and has to name the same T.
func DynamicShared[T any](t *Thread) []T {
	b := t.ownBlock()
	create := func() any { return make([]T, b.dynamicBytes/int(unsafe.Sizeof(*new(T)))) }
	return b.variable(site{}, nil, create).([]T)
}

// ownBlock returns the thread's block. A test can call a kernel with a Thread that it made itself, and that thread
// is then alone in a new block.
func (t *Thread) ownBlock() *gridBlock {
	if t.block == nil {
		t.block = newBlock(1)
		t.alone = true
	}
	return t.block
}
