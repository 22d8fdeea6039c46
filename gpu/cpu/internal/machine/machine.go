// Package machine is the GPU that the interpreter and the JIT both imitate:
// its address space, its faults, and the ways its threads meet.
package machine

import (
	"fmt"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
)

// The size of the largest block.
const (
	MaxThreads = 1024
	MaxWarps   = MaxThreads / isa.WarpSize
)

// Dim is a size or an index on three axes.
type Dim [3]int

// Count returns the number of points within a size.
func (d Dim) Count() int64 { return int64(d[0]) * int64(d[1]) * int64(d[2]) }

// At returns the index of the point with the given rank, counting along x first.
func (d Dim) At(rank int64) Dim {
	x, y := int64(d[0]), int64(d[1])
	return Dim{int(rank % x), int(rank / x % y), int(rank / x / y)}
}

func (d Dim) String() string { return fmt.Sprintf("(%d,%d,%d)", d[0], d[1], d[2]) }

// Launch is what all the blocks of one run share.
type Launch struct {
	Grid, Block        Dim
	DynamicSharedBytes int
	Params             []byte
	// Pointers has one element for each region from isa.FirstBufferSlot on.
	Pointers []Pointer
	// Memory is the address space. The regions that are private to a block, such as shared memory, are empty
	// here.
	Memory  Memory
	Console Console
}

// Pointer is where a launch's parameters hold the address of a buffer.
type Pointer struct {
	Param int // the index of the parameter
	At    int // the offset in Params
	// Aliased reports that another pointer of the launch refers to the same allocation.
	Aliased bool
}

// Kernel is a program that an engine, the JIT or the interpreter, has made ready to run.
type Kernel interface {
	// StateBytes is the memory that one resident block needs.
	StateBytes() int64
	// Tallies lists the regions that the kernel only adds to, and does so
	// without locking. Each resident block must be given its own copy.
	Tallies() []Tally
	// BlocksAtOnce is the largest number of neighbouring blocks that the engine runs side by side.
	BlocksAtOnce() int
	// NewBlock returns a Block that can run many blocks, one after another. The state must have StateBytes
	// bytes, zeroed and aligned to a cache line.
	NewBlock(state []byte) Block
}

// Tally is a region that a kernel only adds to, such as a histogram. Each of its sums is Size bytes wide.
type Tally struct {
	Slot, Size int
	IsFloat    bool
}

// Block runs the threads of one block.
type Block interface {
	// Bind must be called before a launch's first Start.
	Bind(l *Launch, memory Memory)
	// Start begins a block. When that block ends, the engine may go on to the next blocks along x. following
	// says how many of those it may run.
	Start(index Dim, following int)
	// Passed returns how many of the following blocks the engine has started.
	Passed() int
	// Run returns when the block is done or has faulted, or else after
	// about a tenth of a millisecond.
	Run() (done bool, fault *Fault)
}

// Fault describes an error that ends a kernel, such as an illegal memory access.
type Fault struct {
	Line   int
	Thread int // its rank in the block
	// Cause is one of a few fixed phrases, and Detail has the particulars.
	Cause, Detail string
	Fix           string
}
