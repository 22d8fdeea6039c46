package placement

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// Needs is what a program asks of a launch.
type Needs struct {
	// block is the block that the program declares, or zero.
	block         [3]int
	requiresBlock bool
	isPTX         bool
	maxThreads    int
	sharedBytes   int64
	cooperative   bool
}

// NeedsOf returns what a program asks of a launch.
func NeedsOf(p *engine.Program) Needs {
	n := Needs{maxThreads: p.MaxThreads(), sharedBytes: p.SharedBytes(), cooperative: p.Cooperative()}
	n.block, _ = p.Block()
	n.requiresBlock = p.RequiresBlock()
	_, n.isPTX = p.PTX()
	return n
}

// Plan fits a shape to a device. A limit of 0 is one that the device did not
// report, and refuses nothing.
//
// A shape of no threads, or an indirect one of no blocks, gets an empty grid. The rest of it is
// checked all the same.
func Plan(shape requests.LaunchConfig, n Needs, name string, device *devices.Profile) (gpu.Launch, error) {
	isEmpty := (shape.InThreads || shape.Indirect) && slices.Min(shape.Size[:]) == 0
	if isEmpty {
		shape.Size = [3]int{1, 1, 1}
	}
	l, err := fit(shape, n, name, device)
	if isEmpty {
		l.Grid = [3]int{}
	}
	return l, err
}

func fit(shape requests.LaunchConfig, n Needs, name string, device *devices.Profile) (gpu.Launch, error) {
	l := gpu.Launch{Grid: shape.Size, Block: shape.Block, SharedBytes: shape.SharedBytes, Cooperative: shape.Cooperative || n.cooperative}
	switch {
	case shape.HasBlock:
	case n.block != [3]int{}:
		l.Block = n.block
	case n.isPTX:
		return l, badShape("give the block that the kernel was written for, such as 256 threads", "the launch has no block, and PTX does not choose its own")
	default:
		l.Block = defaultBlock(shape, n, device)
	}
	if slices.Min(l.Grid[:]) < 1 || slices.Min(l.Block[:]) < 1 {
		return l, badShape("make every axis at least 1; only Threads takes a 0, for no work",
			"the launch has an empty axis: its size is %s and its block %s", axes(l.Grid), axes(l.Block))
	}
	if shape.InThreads {
		for axis, threads := range shape.Size {
			l.Grid[axis] = (threads-1)/l.Block[axis] + 1
		}
	}
	if err := checkLimits(l, name, device.Limits); err != nil {
		return l, err
	}
	if err := checkNeeds(l, n, name, device); err != nil {
		return l, err
	}
	return l, checkResident(l, name, device)
}

// defaultBlock spreads a block over the axes in use, and shrinks it to fit. An
// axis that the launch does not use stays 1, or its threads would run twice.
func defaultBlock(shape requests.LaunchConfig, n Needs, device *devices.Profile) [3]int {
	limits, tile := device.Limits, device.Tuning.Tile
	if n.maxThreads > 0 && !exceeds(n.maxThreads, limits.ThreadsPerBlock) {
		limits.ThreadsPerBlock = n.maxThreads
	}
	var block [3]int
	switch size := shape.Size; {
	case size[2] > 1:
		block = [3]int{8, 8, 4}
	case size[1] > 1 && tile[0] > 0 && tile[1] > 0:
		block = [3]int{tile[0], tile[1], 1}
	case size[1] > 1:
		block = [3]int{16, 16, 1}
	default:
		block = [3]int{limits.DefaultWidth(), 1, 1}
		// A launch of less than one block needs no more than its warps.
		for shape.InThreads && block[0]/2 >= max(size[0], device.WarpSize, 1) {
			block[0] /= 2
		}
	}
	for axis, limit := range limits.Block {
		if exceeds(block[axis], limit) {
			block[axis] = limit
		}
	}
	for limits.ThreadsPerBlock > 0 && volume(block) > float64(limits.ThreadsPerBlock) {
		block[slices.Index(block[:], slices.Max(block[:]))] /= 2
	}
	return block
}

func checkLimits(l gpu.Launch, name string, limits devices.Limits) error {
	const smallerBlock = "use a smaller block"
	threads := volume(l.Block)
	if threads > math.MaxUint32 {
		return badShape(smallerBlock, "the threads in a block of %s overflow 32 bits", axes(l.Block))
	}
	if exceeds(int(threads), limits.ThreadsPerBlock) {
		return badShape(smallerBlock, "a block of %s has %.0f threads, and %s allows %d", axes(l.Block), threads, name, limits.ThreadsPerBlock)
	}
	for axis, limit := range limits.Block {
		if exceeds(l.Block[axis], limit) {
			return badShape(smallerBlock, "the block has %d threads along %c, and %s allows %d", l.Block[axis], "xyz"[axis], name, limit)
		}
	}
	for axis, limit := range limits.Grid {
		if exceeds(l.Grid[axis], limit) {
			return badShape("use a smaller grid, and loop over the data within the kernel",
				"the grid has %d blocks along %c, and %s allows %d", l.Grid[axis], "xyz"[axis], name, limit)
		}
	}
	return nil
}

func checkNeeds(l gpu.Launch, n Needs, name string, device *devices.Profile) error {
	sharedLimit := device.Limits.SharedBytesPerBlock
	switch threads := l.Block[0] * l.Block[1] * l.Block[2]; {
	case exceeds(threads, n.maxThreads):
		return badShape("use a smaller block", "a block of %s has %d threads, and the kernel allows %d", axes(l.Block), threads, n.maxThreads)
	case n.requiresBlock && l.Block != n.block:
		return badShape("use that block, or give none", "the kernel requires a block of %s, not %s", axes(n.block), axes(l.Block))
	case l.SharedBytes < 0:
		return badShape("ask for 0 or more", "the launch asks for %d bytes of shared memory", l.SharedBytes)
	case sharedLimit > 0 && int64(l.SharedBytes) > int64(sharedLimit)-n.sharedBytes:
		return badShape("ask for less shared memory", "the launch asks for %d bytes of shared memory beside the kernel's own %d, and %s has %d for a block",
			l.SharedBytes, n.sharedBytes, name, sharedLimit)
	case l.Cooperative && !device.Capabilities.Has(devices.GridSync):
		return badShape("run it on a device with grid sync", "the launch is cooperative, and %s lacks grid sync", name)
	}
	return nil
}

// checkResident refuses a cooperative grid that the device's limits rule out.
// The device then checks it against the kernel's own registers and memory.
func checkResident(l gpu.Launch, name string, device *devices.Profile) error {
	unit, known := device.Limits.CooperativeResidency(l.Block[0] * l.Block[1] * l.Block[2])
	most := float64(unit.Blocks) * float64(device.ComputeUnits)
	if !l.Cooperative || !known || device.ComputeUnits == 0 || volume(l.Grid) <= most {
		return nil
	}
	return &diag.Error{
		Message: fmt.Sprintf("a cooperative launch keeps all its %.0f blocks of %s resident, and %s holds %.0f: %d on each of %d compute units",
			volume(l.Grid), axes(l.Block), name, most, unit.Blocks, device.ComputeUnits),
		Fix: "use a smaller grid, and loop over the data within the kernel",
		Err: errors.Join(requests.ErrShape, gpu.ErrNotResident),
	}
}

// volume multiplies the three axes. It returns a float, so that the product cannot overflow.
func volume(a [3]int) float64 { return float64(a[0]) * float64(a[1]) * float64(a[2]) }

func exceeds(value, limit int) bool { return limit > 0 && value > limit }

func axes(a [3]int) string { return fmt.Sprintf("%d×%d×%d", a[0], a[1], a[2]) }

func badShape(fix, format string, values ...any) error {
	return &diag.Error{Message: fmt.Sprintf(format, values...), Fix: fix, Err: requests.ErrShape}
}
