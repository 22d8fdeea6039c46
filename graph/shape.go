package graph

import (
	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/engine/kernel"
	"github.com/vyre-runtime/vyre/graph/internal/kernels"
)

const (
	// workPerBlock is the least work, in vertices and arcs, that is worth a block of its own.
	workPerBlock = 1024
	// blocksPerUnit is enough blocks for each compute unit of a GPU to balance the load. cpuBlocksPerUnit
	// is the same for a CPU's core.
	blocksPerUnit    = 16
	cpuBlocksPerUnit = 2
)

func blocks(count int) vyre.Shape { return vyre.Grid(count).Block(kernels.BlockThreads) }

func divideUp(n, by int) int { return (n + by - 1) / by }

func oneThreadPer(items int) vyre.Shape { return blocks(divideUp(items, kernels.BlockThreads)) }

func (t *traversal) sweepShape() vyre.Shape { return oneThreadPer(t.graph.vertices.Len()) }

// wordShape has a thread for each word of a bitset.
func (t *traversal) wordShape() vyre.Shape {
	return oneThreadPer(divideUp(t.graph.vertices.Len(), wordBits))
}

// rowShape has at least a thread for each vertex of the frontier.
func (t *traversal) rowShape() vyre.Shape {
	// This many blocks spread out the hubs, and keep the CPU device from compiling again as the grid grows.
	const fewestBlocks = 256
	return blocks(max(divideUp(int(t.frontier.Vertices), kernels.BlockThreads), fewestBlocks))
}

func (t *traversal) blockTeamShape() vyre.Shape { return blocks(t.teamBlocks(1)) }

func (t *traversal) warpTeamShape() vyre.Shape {
	return blocks(t.teamBlocks(kernels.BlockThreads / kernel.WarpSize))
}

// teamBlocks returns the grid size for a kernel that works in teams, which are blocks or warps. A GPU gets
// no more blocks than give each vertex of the frontier a team. With fewer teams, each takes several vertices.
func (t *traversal) teamBlocks(teamsPerBlock int) int {
	if t.isCPU {
		// Use a fixed grid. An idle block costs a core little, but a growing grid causes another compile.
		return cpuBlocksPerUnit * t.computeUnits
	}
	worthwhile := int(1 + t.frontier.Work()/workPerBlock)
	return min(divideUp(int(t.frontier.Vertices), teamsPerBlock), worthwhile, blocksPerUnit*t.computeUnits)
}
