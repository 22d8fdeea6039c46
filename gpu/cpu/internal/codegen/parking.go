package codegen

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/abi"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/schedule"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// routes holds the labels and the frame cells with which generated code moves threads between basic blocks.
type routes struct {
	chunks     int // registers in a mask
	nextVector x64.Label
	// These are indexed by block. An entry starts the block. A search looks for parked threads from that
	// block on.
	entries, searches []x64.Label
	parkings          map[int]abi.Parking
	// outcomes holds the mask of each side exit whose condition is known without visiting a vector.
	outcomes map[*ssa.Block]x64.Mem
}

func (g *generator) layOutRoutes() {
	g.chunks = (g.f.Vectors()*g.maskBytes + chunkBytes - 1) / chunkBytes
	g.code.MaskBytes = g.chunks * chunkBytes
	g.parkings, g.outcomes = map[int]abi.Parking{}, map[*ssa.Block]x64.Mem{}
	for i := range g.f.Blocks {
		g.entries, g.searches = append(g.entries, g.NewLabel()), append(g.searches, g.NewLabel())
		if g.plan.HasParking[i] {
			g.parkings[i] = abi.Parking{Occupied: g.header.scalar(), Threads: g.header.bytes(g.code.MaskBytes), Idle: g.plan.IsIdle[i]}
			g.code.Parkings = append(g.code.Parkings, g.parkings[i])
		}
	}
	g.searches = append(g.searches, g.NewLabel())
}

// drain returns the label to jump to from b when no thread is active. The code there finds the next block
// with parked threads, and resumes them.
func (g *generator) drain(b *ssa.Block) x64.Label { return g.searches[g.plan.NextParking[b.Index]] }

// drainChain emits the code behind drain's labels. If no thread is parked, it falls through.
func (g *generator) drainChain() {
	for i, b := range g.f.Blocks {
		if p, ok := g.parkings[i]; ok {
			g.Bind(g.searches[i])
			g.DoInt(x64.Cmp, 4, inHeader(p.Occupied), 0)
			g.JumpIf(x64.NotZero, g.entries[i])
			g.Jump(g.drain(b))
		}
	}
	g.Bind(g.searches[len(g.f.Blocks)])
}

// arrive starts a block, adding any threads that were parked there.
func (g *generator) arrive(b *ssa.Block) {
	g.Bind(g.entries[b.Index])
	p, ok := g.parkings[b.Index]
	if !ok {
		return
	}
	const threads = scratchA
	defer g.withAVX2()()
	empty := g.NewLabel()
	g.DoInt(x64.Cmp, 4, inHeader(p.Occupied), 0)
	g.JumpIf(x64.Zero, empty)
	g.StoreInt(4, inHeader(p.Occupied), 0)
	g.DoInt(x64.Sub, 4, others, 1)
	for c := range g.chunks {
		g.V2(x64.Vmovups, threads, inHeader(p.Threads+c*chunkBytes))
		g.mergeInto(active.Plus(c*chunkBytes), threads)
	}
	g.clearMask(inHeader(p.Threads))
	g.Bind(empty)
}

// park parks some threads at a block. Their mask is in the lowest vector registers.
func (g *generator) park(at *ssa.Block) {
	p := g.parkings[at.Index]
	for c := range g.chunks {
		g.mergeInto(inHeader(p.Threads+c*chunkBytes), x64.Vec(c))
	}
	g.occupy(at)
}

// occupy notes that some thread is parked at a block.
func (g *generator) occupy(at *ssa.Block) {
	occupied := inHeader(g.parkings[at.Index].Occupied)
	already := g.NewLabel()
	g.DoInt(x64.Cmp, 4, occupied, 0)
	g.JumpIf(x64.NotZero, already)
	g.StoreInt(4, occupied, 1)
	g.DoInt(x64.Add, 4, others, 1)
	g.Bind(already)
}

// These are the values of send's last argument.
const orFallThrough, alwaysJump = true, false

// send takes every active thread from b to a successor.
func (g *generator) send(b, to *ssa.Block, mayFallThrough bool) {
	if to != nil && to.Index <= g.plan.NextParking[b.Index] {
		if !mayFallThrough || to.Index != b.Index+1 {
			g.Jump(g.entries[to.Index])
		}
		return
	}
	if to != nil {
		for c := range g.chunks {
			g.V2(x64.Vmovups, x64.Vec(c), active.Plus(c*chunkBytes))
		}
		g.park(to)
	}
	g.clearMask(active)
	g.Jump(g.drain(b))
}

// depart emits the branch at the end of b. If the condition is not uniform, the threads that go to the farther
// successor park there.
func (g *generator) depart(b *ssa.Block) {
	defer g.withAVX2()()
	if b.Cond == nil {
		g.send(b, b.Succs[0], orFallThrough)
		return
	}
	n := schedule.Nearer(b)
	near, far := b.Succs[n], b.Succs[1-n]
	if b.Cond.Variation.Uniform() {
		// moveUniforms has already tested the condition, and the flags are still set.
		g.JumpIf(x64.Zero^x64.Cond(n), g.OutOfLine(func() { g.send(b, far, alwaysJump) }))
		g.send(b, near, orFallThrough)
		return
	}

	const outcome, staying, anyStaying, anyLeaving = x64.Vec(4), x64.Vec(5), x64.Vec(6), x64.Vec(7)
	for c := range g.chunks {
		mask := active.Plus(c * chunkBytes)
		leaving := x64.Vec(c)
		if schedule.DecidedByLane(b) {
			g.V2(x64.Vmovups, outcome, taken.Plus(c*chunkBytes))
		} else {
			g.maskChunk(outcome, b.Cond, c)
		}
		whenTrue, whenFalse := staying, leaving
		if n == 1 {
			whenTrue, whenFalse = leaving, staying
		}
		g.V3(x64.Vpand, whenTrue, outcome, mask)
		g.V3(x64.Vpandn, whenFalse, outcome, mask)
		g.V2(x64.VmovupsStore, staying, mask)
		if c == 0 {
			g.V2(x64.Vmovups, anyStaying, staying)
			g.V2(x64.Vmovups, anyLeaving, leaving)
		} else {
			g.V3(x64.Vpor, anyStaying, anyStaying, staying)
			g.V3(x64.Vpor, anyLeaving, anyLeaving, leaving)
		}
	}
	if far != nil {
		nobody := g.NewLabel()
		g.TestLanes(anyLeaving, anyLeaving)
		g.JumpIf(x64.Zero, nobody)
		g.park(far)
		g.Bind(nobody)
	}
	g.TestLanes(anyStaying, anyStaying)
	g.JumpIf(x64.Zero, g.drain(b))
	g.send(b, near, orFallThrough)
}
