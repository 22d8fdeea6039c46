// Package workqueue defines the format of a megakernel's queue in device memory, and packs items into it. It
// touches no device.
//
// An item is one kernel with its grid and arguments. Its blocks are virtual: the
// megakernel's own blocks run them one after another. Items are sorted into levels,
// and a level starts when all earlier levels have finished. The virtual blocks of
// a level are split into tasks, which the megakernel's blocks claim in order.
//
// A megakernel's parameters are the addresses of the three arenas, the count of
// tasks in 64 bits, and the addresses of [Layout.Buffers] device buffers.
//
// A block claims the next task with an atomic add, once a counter shows that all earlier
// levels have finished. That counter is released and acquired across the device. A block
// waits only for tasks that running blocks hold, so a batch needs no grid barrier and no
// particular order of scheduling. A chain of one-block levels is a single task. The block
// zeroes its shared memory before each virtual block.
//
// A thread cannot exit when it returns, traps or lies outside the item's block, because the
// next virtual block needs it. Instead it retires: it answers the other threads' barriers
// and warp operations as an absent thread, until they have all retired. Whole warps outside
// the item's block take no part.
package workqueue

// Layout is what the code of a megakernel depends on, apart from its kernels.
type Layout struct {
	// Buffers is how many device buffers a launch can use.
	Buffers int
	// Flat means that every grid and block lies along x.
	Flat bool
}

// The values of Layout.Buffers. The larger fills the 4 KiB of parameters that every
// CUDA device takes.
const (
	FewBuffers = 16
	MaxBuffers = 496
)

// An arena is a block of memory that the host packs for a launch. The arenas are the first slots of the table
// of addresses, and the device buffers follow.
const (
	// Input holds the tasks, the items, and the slices that are only read.
	Input = iota
	// Changed holds the slices that are read and written.
	Changed
	// Output starts as zeros. It holds the counters, the records of traps, and the
	// slices that are only written.
	Output
	Arenas
)

// The offsets in Output of the counters of tasks. Each is a uint32 on a cache line of its own.
const (
	ClaimedAt    = 0
	FinishedAt   = 128
	counterBytes = 256
)

// The offsets of a task's fields, each of which is a uint32.
const (
	TaskItemAt   = 0  // where in Input its first item is
	TaskBlockAt  = 4  // its first block of that item
	TaskBlocksAt = 8  // how many blocks it runs, going on into the next items
	TaskAfterAt  = 12 // how many tasks have to finish before it
	TaskBytes    = 16
)

// The offsets of an item's fields, each of which is a uint32. Its arguments follow, each padded to [WordBytes].
// An address is two uint32: a slot, and an offset from that slot's address.
const (
	ItemKernelAt  = 0
	ItemBytesAt   = 4
	ItemBlocksAt  = 8
	ItemThreadsAt = 12
	ItemRecordAt  = 16 // where in Output its trap goes; 0 if a trap fails the launch
	ItemIndexAt   = 20
	// A flat layout leaves out the rest.
	ItemGridAt    = 24 // three axes
	ItemBlockAt   = 36 // three axes
	ItemInverseAt = 48 // 2^InverseBits over the block's x and y, rounded up
	itemBytes     = 56

	WordBytes = 8
	// InverseBits makes multiplying by an inverse exact for all numbers up to 1,024.
	InverseBits = 20
	// RecordBytes is the room for one item's trap.
	RecordBytes = 80
)

// ArgumentsAt returns where in an item its arguments start.
func (l Layout) ArgumentsAt() int {
	if l.Flat {
		return ItemGridAt
	}
	return itemBytes
}

// Padded returns the size of an argument, rounded up to whole words.
func Padded(bytes int) int { return roundUp(bytes, WordBytes) }

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// Abort is the trap of an item that fails its whole launch.
type Abort struct {
	// Item is an index into the items that were packed.
	Item int
	Trap error
}

func (a *Abort) Error() string { return a.Trap.Error() }

func (a *Abort) Unwrap() error { return a.Trap }
