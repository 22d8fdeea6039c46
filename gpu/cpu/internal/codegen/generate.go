// Package codegen is the back end for x86-64, with AVX2 or AVX-512. It emits a kernel in SSA form, in the
// order that package schedule gives, as the code that package abi describes.
//
// The code is entered with its frame in R15, and touches neither the stack nor RBP.
//
// A vector of threads may need several registers for one value:
//   - A slice is as many lanes as there are words in a register.
//   - A half is one of the two registers that a slice of longs takes.
//   - A form numbers a value's registers, across all its slices and halves.
//   - A home is the place in the frame where a value is stored between stretches.
package codegen

import (
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/abi"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/schedule"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// generator holds the state for compiling one function.
type generator struct {
	x64.Assembler
	allocator
	f    *ssa.Func
	code *abi.Code

	// A vector of words is several slices, each of which fills a register.
	slices, registerBytes int
	// maskBytes is the size of one vector's mask.
	maskBytes int

	header, section arena
	homes           map[part]int
	limits          map[abi.Limit]int
	spillCells      []x64.Mem
	freeFetchCells  []x64.Mem
	fetches         map[*ssa.Value]*fetched
	latchCell       *x64.Mem

	plan *schedule.Plan
	// fusedComparisons marks the comparisons that are computed by the Select that reads them.
	fusedComparisons map[*ssa.Value]bool
	routes
	exitLabels [][2]x64.Label // Resume and Drain of each exit
	// Each of these labels ends an instruction whose last four bytes are patched once the frame's sizes are known.
	wantHeaderBytes, wantVectorBytes, wantBytesPerMaskByte []x64.Label
}

// Generate compiles a kernel. It fails only with the function's Interruption.
func Generate(f *ssa.Func) (*abi.Code, error) {
	g := &generator{f: f, code: &abi.Code{Lanes: f.Lanes, ZeroesSubnormals: f.ZeroesSubnormals}, homes: map[part]int{}, limits: map[abi.Limit]int{}, fetches: map[*ssa.Value]*fetched{},
		slices: f.Lanes / f.SliceLanes(), registerBytes: 4 * f.SliceLanes(), maskBytes: f.Lanes / 8}
	g.AVX512 = g.registerBytes > chunkBytes
	g.header = arena{cell: g.registerBytes, size: abi.RegionsAt + len(f.Regions)*regionBytes}
	g.section.cell = g.registerBytes
	g.findFusedComparisons()
	g.plan = schedule.New(f, g.fusedComparisons)
	if err := f.Interruption(); err != nil {
		return nil, err
	}
	g.layOutRoutes()
	for _, s := range g.plan.Stretches {
		if err := f.Interruption(); err != nil {
			return nil, err
		}
		if s.IsSerial() {
			g.serial(s)
		} else {
			g.stretch(s)
		}
	}
	g.drainChain()
	g.nextBlock()
	return g.finish(), nil
}

func (g *generator) finish() *abi.Code {
	const line = lineBytes
	c := g.code
	c.HeaderBytes = (g.header.size + line - 1) / line * line
	// An odd number of lines keeps the sections from sharing cache sets.
	c.VectorBytes = ((g.section.size+line-1)/line | 1) * line
	patch := func(ends []x64.Label, n int) {
		for _, end := range ends {
			g.Patch(end, int32(n))
		}
	}
	patch(g.wantHeaderBytes, c.HeaderBytes)
	patch(g.wantVectorBytes, c.VectorBytes)
	patch(g.wantBytesPerMaskByte, c.VectorBytes/g.maskBytes)
	for i, labels := range g.exitLabels {
		c.Exits[i].Resume, c.Exits[i].Drain = g.Offset(labels[0]), g.Offset(labels[1])
	}
	c.Text = g.Finish()
	return c
}

// leave emits a return to Go. The labels become the exit's Resume and Drain.
func (g *generator) leave(e abi.Exit, resume, drain x64.Label) {
	g.StoreInt(4, exitTaken, int32(len(g.code.Exits)))
	if g.f.Streams {
		g.StoreFence()
	}
	g.Return()
	g.code.Exits = append(g.code.Exits, e)
	g.exitLabels = append(g.exitLabels, [2]x64.Label{resume, drain})
}

// stretch emits a stretch: its uniform steps, a loop over the vectors for its other steps, and its last
// branch.
func (g *generator) stretch(s *schedule.Stretch) {
	first, last := s.Blocks[0], s.Last()
	g.arrive(first)
	g.charge(first)
	if s.FindsVectors && !g.hasFewVectors() {
		g.findActiveVectors()
	}
	if first.Call != nil {
		g.call(first)
	}
	g.emitSteps(s.Uniform, nil)
	g.resetAllocator(nil, nil)
	if s.VisitsVectors() {
		g.prepareOutcomes(s)
		g.eachVectorAmong(g.plan.PossibleVectors(first), func(next x64.Label) {
			g.nextVector = next
			top := g.Here()
			g.emitSteps(s.Steps, s.NeededLast())
			if s.IsLoopByVector() {
				g.repeatVector(s, top)
			}
			g.finishVector(last)
		})
		g.resetAllocator(nil, nil)
	}
	if len(s.Blocks) > 1 {
		g.drainIfEmptied(last)
	}
	g.moveUniforms(last)
	g.depart(last)
}

func (g *generator) emitSteps(steps []schedule.Step, last []*ssa.Value) {
	g.resetAllocator(steps, last)
	for _, s := range steps {
		g.value = s.Value
		switch {
		case s.Exit != nil:
			g.sideExit(s)
		case s.Value.Access != nil:
			g.access(s.Value)
		case s.Value.Op == ssa.SetLatch:
			g.setLatch(s.Value)
		case s.Value.Op == ssa.Fence:
			g.fence()
		case s.Value.Variation.Class == ssa.Scalar:
			g.scalarOp(s.Value, g)
		default:
			g.vectorOp(s.Value)
		}
		g.retire()
	}
	g.value = nil
}

func (g *generator) fence() {
	g.Lock()
	g.DoInt(x64.Or, 4, exitTaken, 0)
}

func yieldAt(b *ssa.Block) abi.Exit {
	if b.Loop == nil {
		return abi.Exit{Reason: abi.Yielded}
	}
	return abi.Exit{Reason: abi.Yielded, Waiting: b.Loop.Waiting}
}

// charge emits code that spends b's fuel, and yields to Go if none is left.
func (g *generator) charge(b *ssa.Block) {
	if cost := g.plan.ChargeOf(b); cost > 0 {
		resume := g.NewLabel()
		g.DoInt(x64.Sub, 4, fuel, int32(cost))
		g.JumpIf(x64.Less, g.OutOfLine(func() { g.leave(yieldAt(b), resume, g.drain(b)) }))
		g.Bind(resume)
	}
}

// nextBlock emits the code that runs when a thread block has ended. It starts the next block along x, if
// Header.Following allows.
func (g *generator) nextBlock() {
	end := g.Here()
	g.DoInt(x64.Cmp, 4, following, 0)
	g.JumpIf(x64.Zero, g.OutOfLine(func() { g.leave(abi.Exit{Reason: abi.Finished}, end, end) }))
	g.DoInt(x64.Sub, 4, following, 1)
	g.DoInt(x64.Add, 4, passed, 1)
	if i := slices.IndexFunc(g.code.Inputs, func(in abi.Input) bool {
		return in.Leaf != nil && in.Leaf.Op == ssa.BlockIndex && in.Leaf.Aux == 0
	}); i >= 0 {
		g.DoInt(x64.Add, 4, inHeader(g.code.Inputs[i].At), int32(g.f.BlocksAtOnce()))
	}
	g.activateAll()
	g.DoInt(x64.Sub, 4, fuel, int32(g.plan.CostOfAll()))
	g.JumpIf(x64.AtLeast, g.entries[0])
	g.leave(abi.Exit{Reason: abi.Yielded}, g.entries[0], end)
}
