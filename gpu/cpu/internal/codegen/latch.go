package codegen

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// A vector's latch has 16 bytes for each lane, in four rows. Lane n is in row n%4, so that
// a transposition within each 16 bytes of four registers turns rows into vectors of words.
const (
	quadBytes     = 16
	latchRowBytes = ssa.MaxLanes / 4 * quadBytes
)

func (g *generator) latch() x64.Mem {
	if g.latchCell == nil {
		g.latchCell = new(x64.At(section, int32(g.section.bytes(4*latchRowBytes))))
	}
	return *g.latchCell
}

func (g *generator) latchOf(lane int) x64.Mem {
	return g.latch().Plus(lane%4*latchRowBytes + lane/4*quadBytes)
}

// latchRow is the part of a row that has lanes of the current slice.
func (g *generator) latchRow(row int) x64.Mem {
	return g.latch().Plus(row*latchRowBytes + g.slice*g.registerBytes)
}

// selector is the immediate with which vshufps takes two words from each of its operands.
func selector(a, b, c, d int) byte { return byte(a | b<<2 | c<<4 | d<<6) }

// interleaveQuads takes, within each 16 bytes, one word from each of four sources. The
// first and third of those are loaded into dst and scratchA if they are in memory.
func (g *generator) interleaveQuads(dst x64.Vec, sources [4]x64.Operand, words [4]int) {
	for i, pair := range []x64.Vec{dst, scratchA} {
		first, ok := sources[2*i].(x64.Vec)
		if !ok {
			first = pair
			g.V2(x64.Vmovups, first, sources[2*i])
		}
		x, y := words[2*i], words[2*i+1]
		g.V3Int(x64.Vshufps, pair, first, sources[2*i+1], selector(x, x, y, y))
	}
	g.V3Int(x64.Vshufps, dst, dst, scratchA, selector(0, 2, 0, 2))
}

func (g *generator) getLatch(v *ssa.Value) {
	dst, word := g.tempVec(), int(v.Aux)
	if v.IsAlike() {
		g.broadcast(4, dst, g.latch().Plus(4*word))
	} else {
		g.interleaveQuads(dst, [4]x64.Operand{g.latchRow(0), g.latchRow(1), g.latchRow(2), g.latchRow(3)}, [4]int{word, word, word, word})
	}
	g.defineVec(0, dst)
}

func (g *generator) getRows(v *ssa.Value) {
	dst := g.tempVec()
	lane := 8*int(v.Aux) + g.slice*g.registerBytes/quadBytes
	twoRows := func(dst x64.Vec, lane int) {
		defer g.withAVX2()()
		g.V2(x64.Vmovups.Narrow(), dst, g.latchOf(lane))
		g.V3Int(x64.Vinserti128, dst, dst, g.latchOf(lane+1), 1)
	}
	switch {
	case v.Args[0].IsAlike():
		g.V2(x64.Vbroadcastf128, dst, g.latch())
	case g.AVX512:
		twoRows(scratchA, lane)
		twoRows(scratchB, lane+2)
		g.JoinHalves(dst, scratchA, scratchB)
	default:
		twoRows(dst, lane)
	}
	g.defineVec(0, dst)
}

func (g *generator) setLatch(v *ssa.Value) {
	for g.slice = 0; g.slice < g.slices; g.slice++ {
		var words [4]x64.Operand
		for i, arg := range v.Args {
			words[i] = g.vec(arg, 0)
		}
		for row := range 4 {
			g.interleaveQuads(scratchB, words, [4]int{row, row, row, row})
			g.V2(x64.VmovupsStore, scratchB, g.latchRow(row))
		}
		g.unpin()
	}
}

// moveLatch does a 16-byte access whose lanes are all in bounds. An aligned move of 16 bytes is atomic on
// every processor that has AVX.
func (a *access) moveLatch(place func(lane int) x64.Mem) {
	g := a.g
	defer g.withAVX2()()
	switch {
	case a.v.Op == ssa.Store:
		a.storeLatch(place)
	case a.v.IsAlike():
		g.V2(x64.Vmovups.Narrow(), scratchA, place(0))
		g.V2(x64.VmovupsStore.Narrow(), scratchA, g.latch())
	default:
		a.prefetchTile(place)
		// Neighbours in a row are stored together, since they are read together.
		for lane := range g.f.Lanes {
			if lane/4%2 == 0 {
				g.V2(x64.Vmovups.Narrow(), scratchA, place(lane))
				g.V3Int(x64.Vinserti128, scratchA, scratchA, place(lane+4), 1)
				g.V2(x64.VmovupsStore, scratchA, g.latchOf(lane))
			}
		}
	}
}

func (a *access) storeLatch(place func(lane int) x64.Mem) {
	g := a.g
	store := func(lane int) {
		g.V2(x64.Vmovups.Narrow(), scratchA, g.latchOf(lane))
		g.V2(x64.VmovupsStore.Narrow(), scratchA, place(lane))
	}
	a.unlessAllActive(g.OutOfLine(func() {
		for lane := range g.f.Lanes {
			skip := g.NewLabel()
			g.TestByte(activeLanes.Plus(lane/8), 1<<(lane%8))
			g.JumpIf(x64.Zero, skip)
			store(lane)
			g.Bind(skip)
		}
		g.Jump(a.done)
	}))
	for lane := range g.f.Lanes {
		store(lane)
	}
}

// moveLatchOfLane does a 16-byte access for the lowest pending lane.
func (a *access) moveLatchOfLane(place x64.Mem) {
	g := a.g
	defer g.withAVX2()()
	from, to := place, g.latch()
	if !a.v.IsAlike() {
		// This is latchOf: the product has lane%4 and lane/4 side by side.
		g.TrailingZeros(x64.RCX, pending)
		g.MultiplyInt(4, x64.RCX, x64.RCX, latchRowBytes+quadBytes/4)
		g.DoInt(x64.And, 4, x64.RCX, 4*latchRowBytes-quadBytes)
		to = to.By(x64.RCX, 1)
	}
	if a.v.Op == ssa.Store {
		from, to = to, from
	}
	g.V2(x64.Vmovups.Narrow(), scratchA, from)
	g.V2(x64.VmovupsStore.Narrow(), scratchA, to)
}
