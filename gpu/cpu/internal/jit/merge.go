package jit

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
)

// If the threads of a block never cooperate, the block's shape only sets the order of the work. The JIT then
// runs neighbouring blocks side by side, as one wide block. That way tiny blocks fill a vector, and the tiles
// of an image become long rows, which a processor prefetches well.

const (
	// mergedThreads is about how many threads run together.
	mergedThreads = 256
	// Blocks of one row are merged if they have no more threads than this.
	largestMergedRow = 64
)

// planMerging returns the shape that the code runs, as ssa.Spec.Block describes it, and
// whether merging is worth trying.
func planMerging(p *isa.Program, spec ssa.Spec) (merged machine.Dim, ok bool) {
	width, height := spec.Block[0], spec.Block[1]
	isTile := height > 1
	// Only exact strides can show whether a tile is needed for the cache's sake.
	isSpecialised := spec.Fixed.Grid[0] != 0
	hasNoNeighbours := spec.Fixed.Grid[0] == 1
	if spec.Block[2] > 1 || width > largestMergedRow || isTile && !isSpecialised || hasNoNeighbours {
		return merged, false
	}
	rows := 1
	if p.HasLoops() && height%loopRows == 0 {
		rows = loopRows
	}
	// A multiple of a warp's size makes whole vectors.
	count := mergedThreads / (width * rows)
	for count*width%isa.WarpSize != 0 && count > 0 {
		count--
	}
	merged = machine.Dim{width, count, rows}
	hasRoomForLocals := p.LocalBytes == 0 || merged.Count() <= spec.Block.Count()
	return merged, count > 1 && hasRoomForLocals && p.ThreadsAreIndependent()
}

// loopRows is how many rows stay together in a kernel with loops, where they often share what they load.
const loopRows = 4

// mergedBlock runs a batch of neighbouring blocks with merged code. Each pass of the code covers some rows of
// some of the blocks.
type mergedBlock struct {
	*block
	// The batch is count blocks along x, starting at first.
	first machine.Dim
	count int
	// row is the first of the current rows, and done is how many blocks have finished those rows.
	row, done int
	// width is how many blocks the code runs side by side at the moment.
	width   int
	faultAt int // the block that faulted, counting from first, or -1
}

func (m *mergedBlock) Start(index machine.Dim, following int) {
	m.first = index
	m.count = following + 1
	m.row = 0
	m.done = 0
	m.faultAt = -1
	m.startNext()
}

func (m *mergedBlock) startNext() {
	left, index := m.count-m.done, m.first
	index[0] += m.done
	m.width = min(left, m.shape[1])
	m.firstRow = m.row
	m.block.Start(index, left/m.width-1)
	if m.width == m.shape[1] {
		return
	}
	var threads machine.Threads
	for row := range m.shape[2] {
		start := row * m.shape[0] * m.shape[1]
		before := machine.FirstThreads(start)
		within := machine.FirstThreads(start + m.width*m.shape[0])
		for warp := range m.warps {
			threads[warp] |= within[warp] &^ before[warp]
		}
	}
	m.groups[0].frame.header().Active = threads
}

func (m *mergedBlock) Run() (bool, *machine.Fault) {
	isDone, fault := m.block.Run()
	if fault != nil {
		at := m.shape.At(int64(fault.Thread))
		m.faultAt = m.done + m.block.Passed()*m.width + at[1]
		fault.Thread = (m.row+at[2])*m.shape[0] + at[0]
		return false, fault
	}
	if !isDone {
		return false, nil
	}
	m.done += (m.block.Passed() + 1) * m.width
	if m.done == m.count {
		m.row, m.done = m.row+m.shape[2], 0
	}
	if m.row == m.launch.Block[1] {
		return true, nil
	}
	m.startNext()
	return false, nil
}

func (m *mergedBlock) Passed() int {
	if m.faultAt >= 0 {
		return m.faultAt
	}
	return m.count - 1
}
