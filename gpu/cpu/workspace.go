package cpu

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/hostmem"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// workspace holds the memory and state that one running block needs.
type workspace struct {
	residence
	block   machine.Block
	memory  machine.Memory
	private []privateRegion
	index   machine.Dim
	// inUse reports that the current launch has started a block in this workspace.
	inUse bool
}

// privateRegion is memory that belongs to one workspace: shared memory, local memory or a copy of a tally.
type privateRegion struct {
	slot int
	data []byte
	// tally is zero unless the region is a copy of a tally. For a float tally, seed has the copy's initial
	// values.
	tally machine.Tally
	seed  []byte
}

// workingMemory holds the workspaces of a grid.
type workingMemory struct {
	kernel      machine.Kernel
	workspaces  []*workspace
	allocations []hostmem.Block
}

// ensureWorkspaces makes sure that the grid has n workspaces. It reuses those of the previous launch
// if they were made for the same code and the same sizes of memory.
func (g *grid) ensureWorkspaces(kernel machine.Kernel, n int) error {
	if !g.canReuseWorkspaces(kernel) {
		g.free()
		g.kernel = kernel
	}
	for len(g.workspaces) < n {
		s, err := g.newWorkspace()
		if err != nil {
			return err
		}
		g.workspaces = append(g.workspaces, s)
	}
	return nil
}

func (g *grid) canReuseWorkspaces(kernel machine.Kernel) bool {
	if kernel != g.kernel || len(g.workspaces) == 0 {
		return false
	}
	for _, r := range g.workspaces[0].private {
		if int64(len(r.data)) != g.sizeOf(r.slot) {
			return false
		}
	}
	return true
}

// sizeOf returns the size in bytes of a workspace's private region.
func (g *grid) sizeOf(slot int) int64 {
	program := g.pipeline.program
	switch slot {
	case isa.SharedSlot:
		return int64(program.SharedBytes + g.launch.DynamicSharedBytes)
	case isa.LocalSlot:
		return program.LocalStride() * ptx.AlignUp(g.launch.Block.Count(), isa.WarpSize)
	}
	return int64(g.launch.Memory[slot].Writable)
}

func (g *grid) allocate(size int64) ([]byte, error) {
	block, err := g.device.budget.Alloc(size)
	if err != nil {
		return nil, outOfMemory(err)
	}
	g.allocations = append(g.allocations, block)
	return block.Bytes, nil
}

func (g *grid) newWorkspace() (_ *workspace, err error) {
	s := &workspace{private: []privateRegion{{slot: isa.SharedSlot}, {slot: isa.LocalSlot}}}
	for _, t := range g.kernel.Tallies() {
		s.private = append(s.private, privateRegion{slot: t.Slot, tally: t})
	}
	for i, r := range s.private {
		s.private[i].data, err = g.allocate(g.sizeOf(r.slot))
		if err != nil {
			return nil, err
		}
		if !r.tally.IsFloat {
			continue
		}
		s.private[i].seed, err = g.allocate(g.sizeOf(r.slot))
		if err != nil {
			return nil, err
		}
	}
	state, err := g.allocate(g.kernel.StateBytes())
	if err != nil {
		return nil, err
	}
	s.block = g.kernel.NewBlock(state)
	return s, nil
}

// start begins a block in a workspace. When that block ends, the workspace may go on to the next blocks along
// x. following says how many of those it may run.
func (g *grid) start(s *workspace, index machine.Dim, following int) {
	if !s.inUse {
		s.memory = append(s.memory[:0], g.launch.Memory...)
		for _, r := range s.private {
			if r.tally.IsFloat {
				seedTally(r, s.memory[r.slot])
			}
			s.memory[r.slot] = machine.NewRegion(r.data, s.memory[r.slot].Address)
		}
		program, local := g.pipeline.program, &s.memory[isa.LocalSlot]
		local.Readable = uint64(program.LocalBytes)
		local.Writable = uint64(program.LocalBytes)
		local.ThreadStride = uint64(program.LocalStride())
		s.block.Bind(&g.launch, s.memory)
		s.inUse = true
	}
	s.index = index
	s.block.Start(index, following)
}

// clearForReuse zeroes the working memory for reuse, and takes it out of the device's memory
// budget. It reports false if some of the memory is too large to keep.
func (s *workingMemory) clearForReuse() bool {
	for i := range s.allocations {
		if !s.allocations[i].Uncharge() {
			return false
		}
	}
	for _, workspace := range s.workspaces {
		if !workspace.inUse {
			continue
		}
		workspace.inUse = false
		clear(workspace.memory)
		for _, r := range workspace.private {
			clear(r.data)
			clear(r.seed)
		}
	}
	return true
}

// recharge charges the working memory to the device's budget again, or frees it if the
// budget has no room.
func (s *workingMemory) recharge() {
	for i := range s.allocations {
		if !s.allocations[i].Recharge() {
			s.free()
			return
		}
	}
}

func (s *workingMemory) free() {
	for i := range s.allocations {
		s.allocations[i].Free()
	}
	*s = workingMemory{}
}
