package cpu

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/hostmem"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/interp"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/jit"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// gridBarrierBytes is the memory that nvcc's grid barrier needs: a size and a counter.
const gridBarrierBytes = 8

func (d *device) Launch(ctx context.Context, l gpu.Launch) (result gpu.Result, err error) {
	if err := d.enter(ctx); err != nil {
		return result, err
	}
	defer d.calls.Done()
	g, err := d.gridFor(ctx, l.Pipeline)
	if err != nil {
		return result, err
	}
	g.recharge()
	defer func() { g.release(err == nil, &g.pipeline.idleGrids) }()
	defer recoverPanic(&err)
	if err := g.bind(l); err != nil {
		return result, err
	}
	kernel, err := g.compile()
	if err != nil {
		return result, err
	}
	if l.Purpose != gpu.Replay {
		defer d.print(&g.launch.Console)
	}
	result.Elapsed, err = g.run(kernel)
	if compiled := g.pipeline.compiled; compiled != nil {
		compiled.Ran(&g.launch, result.Elapsed)
	}
	return result, err
}

// gridFor returns a grid for one launch of a pipeline. The grid keeps the pipeline's memory alive until
// releaseBuffers is called.
func (d *device) gridFor(ctx context.Context, handle gpu.Pipeline) (*grid, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.pipelines[handle]
	if p == nil {
		return nil, unknownHandle("pipeline", uint64(handle))
	}
	g, _ := p.idleGrids.Get().(*grid)
	if g == nil {
		g = d.newGrid(p)
		g.launch.Params = hostmem.Small(p.program.ParamBytes)
	}
	p.constants.refs.Add(1)
	p.globals.refs.Add(1)
	g.ctx = ctx
	g.held = append(g.held, p.constants, p.globals)
	return g, nil
}

func (d *device) newGrid(p *pipeline) *grid {
	g := &grid{device: d, pipeline: p}
	g.helpFunc = g.help
	g.interruptionFunc = g.interruption
	return g
}

// releaseBuffers releases the buffers that gridFor and bind hold.
func (g *grid) releaseBuffers() {
	for _, b := range g.held {
		b.release()
	}
	clear(g.held)
	clear(g.launch.Memory)
	g.held = g.held[:0]
	g.ctx = nil
}

// release ends a launch, and returns its grid to the idle pool. The grid of a failed
// launch is freed instead, since its blocks may have stopped in any state.
func (g *grid) release(succeeded bool, idle *sync.Pool) {
	g.releaseBuffers()
	if !succeeded {
		g.free()
		return
	}
	if !g.clearForReuse() {
		g.free()
	}
	idle.Put(g)
}

// compile returns the code for the launch that is bound.
func (g *grid) compile() (machine.Kernel, error) {
	d, p, l := g.device, g.pipeline, &g.launch
	if p.compiled == nil {
		return interp.New(p.program, l.Block), nil
	}
	k, err := p.compiled.Kernel(l, g.interruptionFunc)
	switch {
	case !errors.Is(err, jit.ErrTooComplex):
		return k, err
	case d.engine == Auto:
		return interp.New(p.program, l.Block), nil
	}
	return nil, diag.At(p.program.File, p.entry.Line, p.entry.Name+" is too complex for the JIT",
		"split it into smaller kernels, or leave the engine unset so that the interpreter runs it")
}

// print writes a launch's printf output to the device's writer, in one piece.
func (d *device) print(c *machine.Console) {
	if text := c.Text(); len(text) > 0 {
		d.printing.Lock()
		defer d.printing.Unlock()
		_, _ = d.output.Write(text) // as on a GPU, lost output does not fail a kernel
	}
}

// bind checks a launch and builds its address space.
func (g *grid) bind(l gpu.Launch) error {
	p := g.pipeline
	if err := g.device.checkShape(p, l); err != nil {
		return err
	}
	g.cooperative = l.Cooperative
	g.launch = machine.Launch{Grid: l.Grid, Block: l.Block, DynamicSharedBytes: l.SharedBytes, Params: g.launch.Params,
		Pointers: g.launch.Pointers[:0],
		Memory:   slices.Grow(g.launch.Memory[:0], isa.FirstBufferSlot+len(l.Args))[:isa.FirstBufferSlot]}
	memory := g.launch.Memory
	over := func(slot int, data []byte) machine.Region { return machine.NewRegion(data, p.program.AddressOf(slot)) }
	// Each workspace has its own shared and local memory.
	memory[isa.SharedSlot] = over(isa.SharedSlot, nil)
	memory[isa.LocalSlot] = over(isa.LocalSlot, nil)
	memory[isa.ConstSlot] = over(isa.ConstSlot, p.constants.Bytes).ReadOnly()
	memory[isa.ParamSlot] = over(isa.ParamSlot, g.launch.Params).ReadOnly()
	memory[isa.GlobalsSlot] = over(isa.GlobalsSlot, p.globals.Bytes)
	memory[isa.GridBarrierSlot] = over(isa.GridBarrierSlot, nil)
	if l.Cooperative {
		if g.barrierMemory == nil {
			g.barrierMemory = hostmem.Small(gridBarrierBytes)
		}
		clear(g.barrierMemory)
		memory[isa.GridBarrierSlot] = over(isa.GridBarrierSlot, g.barrierMemory)
	}
	return g.bindArgs(l.Args)
}

func (d *device) checkShape(p *pipeline, l gpu.Launch) error {
	block := machine.Dim(l.Block)
	grid := machine.Dim(l.Grid)
	refuse := func(fix, format string, args ...any) error {
		return diag.At(p.program.File, p.entry.Line, p.entry.Name+" "+fmt.Sprintf(format, args...), fix)
	}
	for axis := range 3 {
		if block[axis] < 1 || block[axis] > limits.Block[axis] || grid[axis] < 1 || grid[axis] > limits.Grid[axis] {
			return refuse(fmt.Sprintf("keep each axis from 1 to %v for the grid and to %v for the block",
				machine.Dim(limits.Grid), machine.Dim(limits.Block)), "cannot run as a grid %v of blocks %v", grid, block)
		}
	}
	mostThreads := limits.ThreadsPerBlock
	if p.entry.MaxThreads > 0 {
		mostThreads = min(mostThreads, p.entry.MaxThreads)
	}
	spareShared := limits.SharedBytesPerBlock - p.program.SharedBytes
	switch required := machine.Dim(p.entry.RequiredBlock); {
	case block.Count() > int64(mostThreads):
		return refuse("use a smaller block", "allows %d threads in a block, not %d", mostThreads, block.Count())
	case required != machine.Dim{} && required != block:
		return refuse("use that block", "requires the block %v, not %v", required, block)
	case l.SharedBytes < 0 || l.SharedBytes > spareShared:
		return refuse("ask for less", "has room for %d bytes of dynamic shared memory, not %d", spareShared, l.SharedBytes)
	case l.Cooperative && grid.Count() > int64(d.residentBlocks()):
		return refuse("use a smaller grid, and loop over the data within the kernel",
			"cannot run cooperatively as %d blocks: %d can be resident", grid.Count(), d.residentBlocks())
	case countParams(l.Args) != len(p.program.Params):
		return refuse("pass one argument for each", "has %d parameters and was given %d arguments", len(p.program.Params), countParams(l.Args))
	}
	return nil
}
