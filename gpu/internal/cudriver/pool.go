package cudriver

import (
	"math/bits"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
)

// The limits on the idle memory that a pool keeps.
const (
	poolShare  = 8 // it keeps at most the device's memory divided by this
	poolBytes  = 512 << 20
	poolBlocks = 2048
)

// pool keeps the memory of temporaries, because cuMemAlloc and cuMemFree take
// far longer than a launch and may wait for every stream.
type pool struct {
	idle  []block // oldest first
	bytes int64
}

// block is an allocation that the pool reuses. Its size comes from blockSize.
type block struct {
	address cuapi.Address
	size    int64
}

// blockSize rounds up by at most an eighth, so that lengths which vary from one
// dispatch to the next still find a block.
func blockSize(size int64) int64 {
	const least, most = 256, poolBytes
	if size > most {
		return size
	}
	step := max(int64(1)<<bits.Len64(uint64(size))/16, least)
	return max((size+step-1)/step, 1) * step
}

// take removes and returns the most recently used idle block of a size.
func (p *pool) take(size int64) (b block, found bool) {
	for i, b := range slices.Backward(p.idle) {
		if b.size == size {
			p.idle = slices.Delete(p.idle, i, i+1)
			p.bytes -= size
			return b, true
		}
	}
	return block{}, false
}

func (p *pool) put(b block) {
	p.idle = append(p.idle, b)
	p.bytes += b.size
}

// evict removes the oldest blocks until the rest are within bounds, and returns them.
func (p *pool) evict(limit int64) []block {
	n := 0
	for ; p.bytes > limit || len(p.idle)-n > poolBlocks; n++ {
		p.bytes -= p.idle[n].size
	}
	evicted := slices.Clone(p.idle[:n])
	p.idle = slices.Delete(p.idle, 0, n)
	return evicted
}
