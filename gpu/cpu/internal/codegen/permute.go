package codegen

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// permute emits a Permute. Any register of the result may read any register of the operand. So g.slice stays
// 0 throughout, which makes the allocator keep the whole operand until the end.
func (g *generator) permute(v *ssa.Value) {
	width := g.f.SliceLanes()
	for form := range g.forms(v) {
		lanes := g.f.Permutations[v.Aux][form*width:][:width]
		sources := map[int]x64.Operand{}
		for _, lane := range lanes {
			sources[int(lane)/width] = g.formOf(v.Args[0], int(lane)/width)
		}
		dst := g.tempVec()
		g.permuteRegister(dst, lanes, sources)
		g.define(&g.vectors, form, int(dst))
	}
}

// formOf returns where one form of a vector is, and pins it if that is a register.
func (g *generator) formOf(v *ssa.Value, form int) x64.Operand {
	from, ok := g.peek(partOf(v, form))
	if !ok {
		r := g.tempVec()
		g.fill(r, v, form)
		g.vectors.holds[r], from = partOf(v, form), r
	}
	if r, ok := from.(x64.Vec); ok {
		g.vectors.pinned |= 1 << r
	}
	return from
}

// permuteRegister picks the cheapest instructions. A quad is the four words of 16 bytes.
func (g *generator) permuteRegister(dst x64.Vec, lanes []uint8, sources map[int]x64.Operand) {
	width, first := len(lanes), int(lanes[0])
	// withinQuads means that every quad does what the first does, with its own quad of each source.
	withinQuads, repeatsQuad := true, first%4 == 0
	for i, lane := range lanes {
		model := int(lanes[i%4])
		withinQuads = withinQuads && model%width < 4 && int(lane) == model+i&^3
		repeatsQuad = repeatsQuad && int(lane) == first+i%4
	}
	var from [4]x64.Operand
	var words [4]int
	for i, lane := range lanes[:4] {
		from[i], words[i] = sources[int(lane)/width], int(lane)%4
	}
	memory, inMemory := from[0].(x64.Mem)
	switch {
	case withinQuads && len(sources) == 1:
		g.V2Int(x64.Vpermilps, dst, from[0], selector(words[0], words[1], words[2], words[3]))
	case withinQuads:
		g.interleaveQuads(dst, from, words)
	case repeatsQuad && inMemory:
		g.V2(x64.Vbroadcastf128, dst, memory.Plus(4*(first%width)))
	default:
		g.permuteGeneral(dst, lanes, sources)
	}
}

func (g *generator) permuteGeneral(dst x64.Vec, lanes []uint8, sources map[int]x64.Operand) {
	const indices, picked, mask = scratchA, scratchB, scratchC
	constant := func(word func(lane int) uint32) x64.Mem {
		var data [x64.ConstantBytes]byte
		for i, lane := range lanes {
			binary.LittleEndian.PutUint32(data[4*i:], word(int(lane)))
		}
		return g.Constant(data)
	}
	g.V2(x64.Vmovups, indices, constant(func(lane int) uint32 { return uint32(lane % len(lanes)) }))
	for i, form := range slices.Sorted(maps.Keys(sources)) {
		if i == 0 {
			g.V3(x64.Vpermd, dst, indices, sources[form])
			continue
		}
		g.V3(x64.Vpermd, picked, indices, sources[form])
		g.V2(x64.Vmovups, mask, constant(func(lane int) uint32 { return -uint32(arith.Bit(lane/len(lanes) == form)) }))
		g.Blend(dst, dst, picked, mask)
	}
}
