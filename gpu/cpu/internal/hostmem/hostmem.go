// Package hostmem allocates host memory under a budget. A kernel that needs too much gets an error, where
// Go's allocator would end the process.
package hostmem

import (
	"fmt"
	"math"
	"sync/atomic"
	"unsafe"
)

const (
	// Alignment is a cache line.
	Alignment = 64
	// Padding is the number of spare, readable bytes before and after every block.
	Padding = 512
	// Blocks of at least mapFrom bytes come from mmap, so that freeing one returns it to the system at once.
	mapFrom = 1 << 20
)

// Budget counts the bytes in use against a limit.
type Budget struct {
	Limit int64
	// withheld is the part of Limit that may not be used for now.
	withheld, used atomic.Int64
}

// Restrict lowers the limit, or raises it again as far as Limit.
func (b *Budget) Restrict(bytes int64) { b.withheld.Store(max(b.Limit-bytes, 0)) }

// Allowed returns the current limit, after any Restrict.
func (b *Budget) Allowed() int64 { return b.Limit - b.withheld.Load() }

// Used counts the bytes in use.
func (b *Budget) Used() int64 { return b.used.Load() }

// take charges size bytes to the budget if there is room. Otherwise it returns the number of free bytes.
func (b *Budget) take(size int64) (free int64, ok bool) {
	for {
		used := b.used.Load()
		if free := max(b.Allowed()-used, 0); size > min(free, math.MaxInt-2*Padding-Alignment) {
			return free, false
		}
		if b.used.CompareAndSwap(used, used+size) {
			return 0, true
		}
	}
}

// Block is zeroed memory.
type Block struct {
	Bytes     []byte
	mapping   []byte
	budget    *Budget
	uncharged bool
}

// Small returns memory with a Block's alignment and padding. It is not charged to any budget.
func Small(size int) []byte {
	padded := make([]byte, size+2*Padding+Alignment)
	start := Padding + int(-uintptr(unsafe.Pointer(&padded[0]))%Alignment)
	return padded[start : start+size]
}

// Alloc returns a block of size bytes, which must not be negative.
func (b *Budget) Alloc(size int64) (Block, error) {
	if free, ok := b.take(size); !ok {
		return Block{}, fmt.Errorf("%d bytes are needed, and %d of %d are free", size, free, b.Allowed())
	}
	if size < mapFrom || !canMap {
		return Block{Bytes: Small(int(size)), budget: b}, nil
	}
	mapping, err := mapZeroed(int(size + 2*Padding))
	if err != nil {
		b.used.Add(-size)
		return Block{}, fmt.Errorf("the system refused %d bytes: %w", size, err)
	}
	return Block{Bytes: mapping[Padding:][:size], mapping: mapping, budget: b}, nil
}

// Uncharge takes a small block out of its budget. The block may then be left to the garbage collector.
// Uncharge reports false for a large block, which has to be freed.
func (b *Block) Uncharge() bool {
	b.uncharged = len(b.Bytes) < mapFrom
	if b.uncharged {
		b.budget.used.Add(-int64(len(b.Bytes)))
	}
	return b.uncharged
}

// Recharge undoes Uncharge. It reports false if the budget has no room.
func (b *Block) Recharge() bool {
	_, ok := b.budget.take(int64(len(b.Bytes)))
	b.uncharged = !ok
	return ok
}

// Free gives the block back. It does nothing to the zero Block.
func (b *Block) Free() {
	if b.budget != nil && !b.uncharged {
		b.budget.used.Add(-int64(len(b.Bytes)))
	}
	if b.mapping != nil {
		unmap(b.mapping)
	}
	*b = Block{}
}
