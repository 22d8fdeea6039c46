package cpu

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/hostmem"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/interp"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/jit"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// workspaceBytes holds what nvcc's grid barrier needs: a size and a counter.
const workspaceBytes = 8

func (d *device) Launch(ctx context.Context, l gpu.Launch) (result gpu.Result, err error) {
	if err := d.enter(ctx); err != nil {
		return result, err
	}
	defer d.calls.Done()
	g, err := d.gridFor(ctx, l.Pipeline)
	if err != nil {
		return result, err
	}
	defer func() { g.release(err == nil) }()
	defer survive(&err)
	if err := g.bind(l); err != nil {
		return result, err
	}
	kernel, err := d.kernelFor(g.pipeline, &g.launch)
	if err != nil {
		return result, err
	}
	defer d.print(&g.launch.Console)
	result.Elapsed, err = g.run(kernel)
	return result, err
}

// gridFor returns a grid that holds a pipeline until it is released.
func (d *device) gridFor(ctx context.Context, handle gpu.Pipeline) (*grid, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.pipelines[handle]
	if p == nil {
		return nil, unknownHandle("pipeline", uint64(handle))
	}
	g, _ := p.idleGrids.Get().(*grid)
	if g == nil {
		g = &grid{device: d, pipeline: p}
		g.helpFunc = g.help
		g.launch.Params = hostmem.Small(p.program.ParamBytes)
	}
	g.unshelve()
	p.constants.holders.Add(1)
	p.globals.holders.Add(1)
	g.ctx, g.held = ctx, append(g.held, p.constants, p.globals)
	return g, nil
}

// release ends a launch. One that failed may have stopped in any state.
func (g *grid) release(succeeded bool) {
	for _, b := range g.held {
		b.release()
	}
	clear(g.held)
	clear(g.launch.Memory)
	g.ctx, g.held = nil, g.held[:0]
	if !succeeded {
		g.free()
		return
	}
	if !g.shelve() {
		g.free()
	}
	g.pipeline.idleGrids.Put(g)
}

func (d *device) kernelFor(p *pipeline, l *machine.Launch) (machine.Kernel, error) {
	if p.compiled == nil {
		return interp.New(p.program, l.Block), nil
	}
	k, err := p.compiled.Kernel(l)
	switch {
	case !errors.Is(err, jit.ErrTooComplex):
		return k, err
	case d.engine == Auto:
		return interp.New(p.program, l.Block), nil
	}
	return nil, diag.At(p.program.File, p.entry.Line, p.entry.Name+" is too complex for the JIT",
		"split it into smaller kernels, or leave the engine unset so that the interpreter runs it")
}

// print passes on what a launch printed, in one piece.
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
		Slots:  slices.Grow(g.launch.Slots[:0], len(l.Args))[:len(l.Args)],
		Memory: slices.Grow(g.launch.Memory[:0], isa.FirstBufferSlot+len(l.Args))[:isa.FirstBufferSlot]}
	clear(g.launch.Slots)
	memory := g.launch.Memory
	memory[isa.ConstSlot] = machine.Over(p.constants.Bytes).ReadOnly()
	memory[isa.ParamSlot] = machine.Over(g.launch.Params).ReadOnly()
	memory[isa.GlobalsSlot] = machine.Over(p.globals.Bytes)
	if l.Cooperative {
		if g.workspace == nil {
			g.workspace = hostmem.Small(workspaceBytes)
		}
		clear(g.workspace)
		memory[isa.WorkspaceSlot] = machine.Over(g.workspace)
	}
	for i := range l.Args {
		if err := g.bindArg(l.Args, i); err != nil {
			return err
		}
	}
	return nil
}

func (g *grid) bindArg(args []gpu.Arg, i int) error {
	l, arg, param := &g.launch, args[i], g.pipeline.program.Params[i]
	size := len(arg.Value)
	if arg.Memory != 0 {
		size = 8
	}
	if size != param.Size {
		return diag.At(g.pipeline.program.File, g.pipeline.entry.Params[i].Line,
			fmt.Sprintf("parameter %d of %s has %d bytes, and its argument has %d", i+1, g.pipeline.entry.Name, param.Size, size),
			"pass an argument of the parameter's type")
	}
	if arg.Memory == 0 {
		copy(l.Params[param.Offset:], arg.Value)
		return nil
	}
	// One allocation passed twice has one address.
	if first := slices.IndexFunc(args, func(a gpu.Arg) bool { return a.Memory == arg.Memory }); first < i {
		l.Slots[i] = l.Slots[first]
	} else {
		b, err := g.device.hold(arg.Memory)
		if err != nil {
			return err
		}
		g.held = append(g.held, b)
		l.Slots[i] = uint16(len(l.Memory))
		l.Memory = append(l.Memory, machine.Over(b.Bytes))
	}
	binary.LittleEndian.PutUint64(l.Params[param.Offset:], uint64(l.Slots[i])<<isa.SlotShift)
	return nil
}

func (d *device) checkShape(p *pipeline, l gpu.Launch) error {
	block, grid := machine.Dim(l.Block), machine.Dim(l.Grid)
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
	case len(l.Args) != len(p.program.Params):
		return refuse("pass one argument for each", "has %d parameters and was given %d arguments", len(p.program.Params), len(l.Args))
	}
	return nil
}
