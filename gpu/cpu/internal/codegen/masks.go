package codegen

import (
	"encoding/binary"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// A block's mask has a bit for each thread, and is handled in chunks of this
// size, with AVX2 whatever the width of the kernel's vectors.
const chunkBytes = 32

// withAVX2 makes the assembler emit AVX2 until the function that it returns is called.
func (g *generator) withAVX2() (restore func()) {
	was := g.AVX512
	g.AVX512 = false
	return func() { g.AVX512 = was }
}

// maskChunk makes one chunk of the mask of a condition that schedule.IsMask.
func (g *generator) maskChunk(dst x64.Vec, cond *ssa.Value, chunk int) {
	const from, ones = x64.Vec(8), x64.Vec(9)
	if threads, ok := g.plan.ConstantThreads(cond); ok {
		g.V2(x64.Vmovups, dst, g.constantChunk(threads, chunk))
		return
	}
	g.V2(x64.Vmovups, ones, g.ones())
	for i, r := range []x64.Vec{from, dst} {
		// Each 32 bits are shifted clear of the threads below the bound.
		g.fill(r, cond.Args[i], 0)
		g.V3(x64.Vpsubd, r, r, g.ramp(4, int64(chunk*chunkBytes*8), 32))
		g.V3(x64.Vpmaxsd, r, r, g.splat(4, 0))
		g.V3(x64.Vpsllvd, r, ones, r)
	}
	g.V3(x64.Vpandn, dst, dst, from)
}

func (g *generator) constantChunk(threads machine.Threads, chunk int) x64.Mem {
	var data [x64.ConstantBytes]byte
	for i, lanes := range threads[chunk*chunkBytes/4:][:chunkBytes/4] {
		binary.LittleEndian.PutUint32(data[4*i:], uint32(lanes))
	}
	return g.Constant(data)
}

func (g *generator) activateAll() {
	defer g.withAVX2()()
	for c := range g.chunks {
		g.V2(x64.Vmovups, scratchA, g.constantChunk(machine.FirstThreads(int(g.f.Block.Count())), c))
		g.V2(x64.VmovupsStore, scratchA, active.Plus(c*chunkBytes))
	}
}

func (g *generator) mergeInto(mask x64.Mem, threads x64.Vec) {
	g.V3(x64.Vpor, threads, threads, mask)
	g.V2(x64.VmovupsStore, threads, mask)
}

func (g *generator) clearMask(mask x64.Mem) {
	const zero = x64.Vec(15)
	g.V3(x64.Vpxor, zero, zero, zero)
	for c := range g.chunks {
		g.V2(x64.VmovupsStore, zero, mask.Plus(c*chunkBytes))
	}
}

// testActive sets the zero flag if no thread is active.
func (g *generator) testActive() {
	if g.f.Vectors() == 1 {
		g.DoInt(x64.Cmp, g.maskBytes, active, 0)
		return
	}
	defer g.withAVX2()()
	g.V2(x64.Vmovups, scratchA, active)
	for c := 1; c < g.chunks; c++ {
		g.V3(x64.Vpor, scratchA, scratchA, active.Plus(c*chunkBytes))
	}
	g.TestLanes(scratchA, scratchA)
}

// findActiveVectors sets vector to the first that has an active thread, and
// stores it with the last in the header. There is always one.
func (g *generator) findActiveVectors() {
	if g.f.Vectors() == 1 {
		g.Set(vector, 0)
		return
	}
	defer g.withAVX2()()
	const zero, bytes = scratchA, scratchB
	g.V3(x64.Vpxor, zero, zero, zero)
	for c := range g.chunks {
		g.V3(x64.Vpcmpeqb, bytes, zero, active.Plus(c*chunkBytes))
		g.V2(x64.Vpmovmskb, x64.RAX, bytes)
		g.Apply(x64.Not, 4, x64.RAX)
		g.LeadingZeros(x64.RCX, x64.RAX)
		g.Apply(x64.Not, 4, x64.RCX)
		g.Lea(4, x64.RCX, x64.At(x64.RCX, int32((c+1)*chunkBytes)))
		if c == 0 {
			g.Load(4, x64.RDX, x64.RCX)
			g.TrailingZeros(vector, x64.RAX)
			continue
		}
		g.LoadIf(x64.AboveOrEqual, 4, x64.RDX, x64.RCX)
		// If the chunks so far were empty, vector is where this one starts.
		g.TrailingZeros(x64.RCX, x64.RAX)
		g.Do(x64.Add, 4, x64.RCX, vector)
		g.DoInt(x64.Cmp, 4, vector, int32(c*chunkBytes))
		g.LoadIf(x64.Zero, 4, vector, x64.RCX)
	}
	g.DoInt(x64.And, 4, vector, int32(-g.maskBytes))
	g.Store(4, firstVector, vector)
	g.Store(4, lastVector, x64.RDX)
}

// laneMask expands the lane bits in RCX into a mask for one register of a vector. With AVX-512 the mask is in
// x64.Mask. With AVX2 it is the top bit of each element of dst.
func (g *generator) laneMask(dst x64.Vec, size, form int) {
	first := form * g.registerBytes / size
	if g.AVX512 {
		g.V2(x64.Kmovd, x64.Mask, x64.RCX)
		if first > 0 {
			g.V2Int(x64.Kshiftrd, x64.Mask, x64.Mask, byte(first))
		}
		return
	}
	g.broadcast(size, dst, x64.RCX)
	g.V3(bySize(size, x64.Vpsllvd, x64.Vpsllvq), dst, dst, g.ramp(size, int64(8*size-1-first), -1))
}

// activeWords sets each word of dst to all ones if its lane of the slice is active, and otherwise to zero.
func (g *generator) activeWords(dst x64.Vec, slice int) { g.wordsOf(dst, activeLanes, slice) }

// wordsOf is activeWords for any set of a vector's lanes.
func (g *generator) wordsOf(dst x64.Vec, lanes x64.Mem, slice int) {
	if g.AVX512 {
		g.V2(x64.KmovwLoad, x64.Mask, lanes.Plus(2*slice))
		g.V2(x64.Vpmovm2d, dst, x64.Mask)
		return
	}
	bits := g.laneBits(slice)
	g.V2(x64.Vpbroadcastd, dst, lanes)
	g.V3(x64.Vpand, dst, dst, bits)
	g.Compare(x64.Vpcmpeqd, dst, dst, bits)
}

func (g *generator) laneBits(slice int) x64.Mem {
	var data [x64.ConstantBytes]byte
	for lane := range ssa.MinLanes {
		binary.LittleEndian.PutUint32(data[4*lane:], 1<<(slice*ssa.MinLanes+lane))
	}
	return g.Constant(data)
}

// These are the values of an argument named private. It is true only if no other core can access the memory.
const privateMemory, anyMemory = true, false

// storeLanes stores the elements that laneMask chose. If the memory is private to this core, AVX2 code blends
// in temp and stores the whole register, which is faster than a masked store.
func (g *generator) storeLanes(size int, to x64.Mem, value, mask, temp x64.Vec, private bool) {
	switch {
	case g.AVX512:
		g.V2(bySize(size, x64.VmovupsStore, x64.VmovupdStore).Masked(), value, to)
	case private:
		g.V2(x64.Vmovups, temp, to)
		g.V3Int(bySize(size, x64.Vblendvps, x64.Vblendvpd), temp, temp, value, byte(mask)<<4)
		g.V2(x64.VmovupsStore, temp, to)
	default:
		g.V3(bySize(size, x64.VmaskmovpsStore, x64.VmaskmovpdStore), value, mask, to)
	}
}

// loadLanes touches only the elements that laneMask chose.
func (g *generator) loadLanes(size int, dst x64.Vec, from x64.Mem, mask x64.Vec) {
	if g.AVX512 {
		g.V2(bySize(size, x64.Vmovups, x64.Vmovupd).Masked(), dst, from)
	} else {
		g.V3(bySize(size, x64.Vmaskmovps, x64.Vmaskmovpd), dst, mask, from)
	}
}
