package devices

// Residency is how many blocks and threads of a launch one compute unit holds at a time.
type Residency struct {
	Blocks, Threads int
}

// Resident returns how many whole blocks of width threads fit in a compute unit that holds budget threads.
// It considers threads only, and not registers or shared memory.
func Resident(budget, width int) Residency {
	if budget < 1 || width < 1 {
		return Residency{}
	}
	blocks := budget / width
	return Residency{Blocks: blocks, Threads: blocks * width}
}

// residency is [Resident] for a device. known is false if the device reports no budget
// of threads, or if the width is 0.
func (l Limits) residency(width int) (r Residency, known bool) {
	return Resident(l.ThreadsPerUnit, width), l.ThreadsPerUnit > 0 && width > 0
}

// CooperativeResidency is [Resident] for a device, clamped by the unit's cap on
// blocks. A kernel's registers and shared memory can lower it further, which
// only the device knows.
func (l Limits) CooperativeResidency(width int) (r Residency, known bool) {
	r, known = l.residency(width)
	if l.BlocksPerUnit > 0 && r.Blocks > l.BlocksPerUnit {
		r = Resident(l.BlocksPerUnit*width, width)
	}
	return r, known
}

const (
	widestBlock    = 1024
	narrowestBlock = 32
	// usualBlock suits most devices. It is the default for a device that reports no budget of threads.
	usualBlock = 256
)

// DefaultWidth returns the block width that leaves the fewest of a unit's threads unused.
// Among equally good widths it returns the widest. It is a power of two, which is what
// reductions within a block expect.
func (l Limits) DefaultWidth() int {
	widest := widestBlock
	for _, limit := range []int{l.ThreadsPerBlock, l.Block[0], l.ThreadsPerUnit} {
		for limit > 0 && widest > limit {
			widest /= 2
		}
	}
	most, known := l.residency(widest)
	if !known {
		return min(widest, usualBlock)
	}
	best := widest
	for width := widest / 2; width >= narrowestBlock; width /= 2 {
		if r, _ := l.residency(width); r.Threads > most.Threads {
			best, most = width, r
		}
	}
	return best
}
