package codegen

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// A Fetch reads 16 bytes for each lane, and transposes them into four vectors of words. Those wait
// in the frame's header for the Field values that read them.

const fetchWords = ssa.FetchBytes / 4

// fetched is where the words of one Fetch are, and how many of its Fields have yet to read them.
type fetched struct {
	at      x64.Mem
	readers int
}

func (g *generator) fetchedWord(at x64.Mem, word, slice int) x64.Mem {
	return at.Plus((word*g.slices + slice) * g.registerBytes)
}

// prepareFetch claims the memory and the registers that a Fetch needs.
func (a *access) prepareFetch() {
	g := a.g
	if len(g.freeFetchCells) == 0 {
		g.freeFetchCells = append(g.freeFetchCells, inHeader(g.header.bytes(fetchWords*g.slices*g.registerBytes)))
	}
	last := len(g.freeFetchCells) - 1
	a.words = g.freeFetchCells[last]
	g.freeFetchCells = g.freeFetchCells[:last]
	g.fetches[a.v] = &fetched{a.words, a.v.Uses}
	a.temps = [2]x64.Vec{g.tempVec(), g.tempVec()}
}

func (g *generator) field(v *ssa.Value) {
	from := g.fetches[v.Args[0]]
	for g.slice = 0; g.slice < g.slices; g.slice++ {
		dst := g.tempVec()
		g.V2(x64.Vmovups, dst, g.fetchedWord(from.at, int(v.Aux), g.slice))
		g.defineVec(0, dst)
	}
	from.readers--
	if from.readers == 0 {
		g.freeFetchCells = append(g.freeFetchCells, from.at)
	}
}

// wantedWords reports which of the four words some member reads.
func (a *access) wantedWords() (wanted [fetchWords]bool) {
	for _, member := range a.Members {
		wanted[(member.Access.Offset-a.Offset)/4] = true
	}
	return wanted
}

// loadQuads fills each 16 bytes of dst from a place of its own.
func (g *generator) loadQuads(dst x64.Vec, place func(quad int) x64.Mem) {
	g.V2(x64.Vmovups.Narrow(), dst, place(0))
	for quad := 1; quad < g.registerBytes/quadBytes; quad++ {
		g.V3Int(x64.Vinserti128, dst, dst, place(quad), byte(quad))
	}
}

// fetch reads each lane from its place, which is in bounds. Regions are padded, so it may
// read past the last member.
func (a *access) fetch(place func(lane int) x64.Mem) {
	g, wanted := a.g, a.wantedWords()
	rows := [4]x64.Vec{scratchA, scratchB, scratchC, a.temps[0]}
	spare := a.temps[1]
	for slice := range g.slices {
		for row, dst := range rows {
			g.loadQuads(dst, func(quad int) x64.Mem { return place(slice*g.f.SliceLanes() + 4*quad + row) })
		}
		// Each pair of rows gives two words of two lanes, and two such pairs give a word of four.
		storePair := func(firstWord int, low, high, temp x64.Vec) {
			for i := range 2 {
				if wanted[firstWord+i] {
					g.V3Int(x64.Vshufps, temp, low, high, selector(i, i+2, i, i+2))
					g.V2(x64.VmovupsStore, temp, g.fetchedWord(a.words, firstWord+i, slice))
				}
			}
		}
		if !wanted[2] && !wanted[3] {
			g.V3Int(x64.Vshufps, rows[0], rows[0], rows[1], selector(0, 1, 0, 1))
			g.V3Int(x64.Vshufps, rows[2], rows[2], rows[3], selector(0, 1, 0, 1))
			storePair(0, rows[0], rows[2], spare)
			continue
		}
		g.V3Int(x64.Vshufps, spare, rows[0], rows[1], selector(0, 1, 0, 1))
		g.V3Int(x64.Vshufps, rows[0], rows[0], rows[1], selector(2, 3, 2, 3))
		g.V3Int(x64.Vshufps, rows[1], rows[2], rows[3], selector(0, 1, 0, 1))
		g.V3Int(x64.Vshufps, rows[2], rows[2], rows[3], selector(2, 3, 2, 3))
		storePair(0, spare, rows[1], rows[3])
		storePair(2, rows[0], rows[2], rows[3])
	}
}

// fetchRun is fetch for lanes that turned out to be consecutive.
func (a *access) fetchRun(first x64.Mem) {
	g, size := a.g, a.v.Size
	for word, isWanted := range a.wantedWords() {
		for slice := 0; slice < g.slices && isWanted; slice++ {
			from := first.Plus(4*word + slice*g.f.SliceLanes()*size)
			if size == 4 {
				g.V2(x64.Vmovups, scratchA, from)
			} else {
				g.loadPacked(scratchA, from, 4, size)
			}
			g.V2(x64.VmovupsStore, scratchA, g.fetchedWord(a.words, word, slice))
		}
	}
}

// fetchLaneByLane is the slow path of a Fetch. It makes each of the loads that the Fetch replaced.
func (a *access) fetchLaneByLane() {
	g := a.g
	if a.Index != nil && a.scalarIndex == nil {
		g.stage(stagedFirst, a.Index)
	}
	for _, v := range a.Members {
		member := g.newAccess(v)
		member.base, member.scalarIndex = a.base, a.scalarIndex
		distance := int(member.Offset - a.Offset)
		g.eachActiveLane(func() {
			member.laneAddress()
			g.Load(v.Size, x64.RDX, member.locate(member.fault()))
			g.TrailingZeros(x64.RCX, pending)
			g.Store(v.Size, g.fetchedWord(a.words, distance/4, 0).Plus(distance%4).By(x64.RCX, 4), x64.RDX)
		})
	}
	g.Jump(a.done)
}

// isPacked reports whether lanes are so close together that four of them lie within 16 bytes.
func isPacked(size int, step int64) bool { return step > 0 && 3*step+int64(size) <= quadBytes }

// loadPacked loads one slice of lanes that isPacked, as words.
func (g *generator) loadPacked(dst x64.Vec, first x64.Mem, size, step int) {
	const zero = 0x80
	var picks [x64.ConstantBytes]byte
	for i := range picks {
		picks[i] = zero
		if i%4 < size {
			picks[i] = byte(i%quadBytes/4*step + i%4)
		}
	}
	g.loadQuads(dst, func(quad int) x64.Mem { return first.Plus(4 * quad * step) })
	g.V3(x64.Vpshufb, dst, dst, g.Constant(picks))
}

// storeTriples stores the low three bytes of each lane, one lane after another from RAX.
func (a *access) storeTriples() {
	const tripleBytes, packedBytes = 3, 12
	g := a.g
	a.unlessAllActive(g.OutOfLine(func() {
		a.stageData()
		g.eachActiveLane(func() {
			g.Load(4, x64.RDX, stagedSecond.By(x64.RCX, 4))
			g.Lea(4, x64.RCX, x64.At(x64.RCX, 0).By(x64.RCX, 2))
			g.Store(2, x64.At(x64.RAX, 0).By(x64.RCX, 1), x64.RDX)
			g.ShiftInt(x64.Shr, 4, x64.RDX, 16)
			g.Store(1, x64.At(x64.RAX, 2).By(x64.RCX, 1), x64.RDX)
		})
		g.Jump(a.done)
	}))
	var picks [x64.ConstantBytes]byte
	for i := range picks {
		picks[i] = byte(min(i%quadBytes, packedBytes-1) * 4 / tripleBytes)
	}
	quads := g.registerBytes / quadBytes
	for slice := range g.slices {
		g.V3(x64.Vpshufb, scratchA, g.held(a.Data, slice, scratchA), g.Constant(picks))
		for quad := range quads {
			to := x64.At(x64.RAX, int32((slice*quads+quad)*packedBytes))
			if slice < g.slices-1 || quad < quads-1 { // the next quad overwrites the four spare bytes
				g.V2Int(x64.Vextracti128, scratchA, to, byte(quad))
				continue
			}
			g.V2Int(x64.Vextracti128, scratchA, scratchA, byte(quad))
			g.V2(x64.VmovqOut, scratchA, to)
			g.V2Int(x64.Vpermilps.Narrow(), scratchA, scratchA, selector(2, 2, 2, 2))
			g.V2(x64.VmovssStore, scratchA, to.Plus(8))
		}
	}
}
