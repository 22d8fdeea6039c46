package codegen

import (
	"encoding/binary"
	"unsafe"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/abi"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// These registers have fixed uses. Like the scratch registers RAX, RCX and RDX, they are never allocated.
const (
	header  = x64.R15 // the frame
	section = x64.R14 // the section of the current vector
	vector  = x64.R13 // the byte at which that vector's mask starts in a machine.Threads
	pending = x64.R12 // lanes still to do, one by one

	scratchA, scratchB, scratchC x64.Vec = 0, 1, 2
	firstAllocatedVec                    = 3
)

const regionBytes = int(unsafe.Sizeof(machine.Region{}))

func inHeader[T int | uintptr](offset T) x64.Mem { return x64.At(header, int32(offset)) }

var (
	active        = inHeader(unsafe.Offsetof(abi.Header{}.Active))
	taken         = inHeader(unsafe.Offsetof(abi.Header{}.Taken))
	stagedFirst   = inHeader(unsafe.Offsetof(abi.Header{}.First))
	stagedSecond  = inHeader(unsafe.Offsetof(abi.Header{}.Second))
	stagedThird   = inHeader(unsafe.Offsetof(abi.Header{}.Third))
	stagedResult  = inHeader(unsafe.Offsetof(abi.Header{}.Result))
	stagedBound   = inHeader(unsafe.Offsetof(abi.Header{}.Bound))
	stagedOrigin  = inHeader(unsafe.Offsetof(abi.Header{}.Origin))
	fuel          = inHeader(unsafe.Offsetof(abi.Header{}.Fuel))
	others        = inHeader(unsafe.Offsetof(abi.Header{}.Others))
	exitTaken     = inHeader(unsafe.Offsetof(abi.Header{}.Exit))
	following     = inHeader(unsafe.Offsetof(abi.Header{}.Following))
	passed        = inHeader(unsafe.Offsetof(abi.Header{}.Passed))
	faultThread   = inHeader(unsafe.Offsetof(abi.Header{}.Thread))
	faultAddress  = inHeader(unsafe.Offsetof(abi.Header{}.Address))
	firstVector   = inHeader(unsafe.Offsetof(abi.Header{}.FirstVector))
	lastVector    = inHeader(unsafe.Offsetof(abi.Header{}.LastVector))
	vectorEmptied = inHeader(unsafe.Offsetof(abi.Header{}.VectorEmptied))
	keptAddress   = inHeader(unsafe.Offsetof(abi.Header{}.KeptAddress))
	activeLanes   = active.By(vector, 1)
)

// The fields of a region, from its start.
const (
	regionBase     = int(unsafe.Offsetof(machine.Region{}.Base))
	regionAddress  = int(unsafe.Offsetof(machine.Region{}.Address))
	regionReadable = int(unsafe.Offsetof(machine.Region{}.Readable))
	regionWritable = int(unsafe.Offsetof(machine.Region{}.Writable))
	regionStride   = int(unsafe.Offsetof(machine.Region{}.ThreadStride))
)

func region(slot int) x64.Mem { return inHeader(abi.RegionsAt + slot*regionBytes) }

// arena hands out offsets. Scalars share cells of a register's size, to keep
// vectors aligned without waste.
type arena struct{ cell, size, nextScalar int }

func (a *arena) bytes(n int) int {
	at := (a.size + a.cell - 1) / a.cell * a.cell
	a.size = at + n
	return at
}

func (a *arena) scalar() int {
	if a.nextScalar%a.cell == 0 {
		a.nextScalar = a.bytes(a.cell)
	}
	a.nextScalar += 8
	return a.nextScalar - 8
}

// sizeOf is the bytes in one lane of v.
func sizeOf(v *ssa.Value) int { return v.Kind.Bits() / 8 }

// halves is the number of registers in a slice of v.
func halves(v *ssa.Value) int { return sizeOf(v) / 4 }

// forms is the number of registers that it takes to hold v as a vector.
func (g *generator) forms(v *ssa.Value) int {
	if v.FitsRegister() {
		return 1
	}
	return g.slices * halves(v)
}

// These are the values of offsetOf's last argument.
const asVector, asScalar = true, false

// offsetOf returns the offset of a value's home, and allocates the home on first use. If perLane is set, the
// home holds every lane. Otherwise it holds a scalar.
func (g *generator) offsetOf(v *ssa.Value, perLane bool) int {
	key := part{v, scalarForm}
	if perLane {
		key.form = 0
	}
	at, ok := g.homes[key]
	if ok {
		return at
	}
	switch {
	case perLane && v.Op == ssa.Thread:
		at = g.section.bytes(g.f.Lanes * sizeOf(v))
	case perLane:
		at = g.section.bytes(g.forms(v) * g.registerBytes)
	case v.Variation.PerVector:
		at = g.section.scalar()
	default:
		at = g.header.scalar()
	}
	g.homes[key] = at
	if v.Op.IsLeaf() {
		g.code.Inputs = append(g.code.Inputs, abi.Input{At: at, Leaf: v, PerLane: perLane})
	}
	return at
}

func (g *generator) home(p part) x64.Mem {
	switch {
	case p.form != scalarForm:
		return x64.At(section, int32(g.offsetOf(p.v, asVector)+p.form*g.registerBytes))
	case p.v.Variation.PerVector:
		return x64.At(section, int32(g.offsetOf(p.v, asScalar)))
	}
	return inHeader(g.offsetOf(p.v, asScalar))
}

func (g *generator) describeHome(v *ssa.Value) abi.Home {
	h := abi.Home{At: g.offsetOf(v, v.Variation.Class == ssa.Varying), Size: sizeOf(v), Scope: abi.ForThread}
	switch {
	case v.Variation.Uniform():
		h.Scope = abi.ForBlock
	case v.Variation.Class == ssa.Scalar:
		h.Scope = abi.ForVector
	case v.IsAlike():
		h.Scope, h.Size = abi.ForVector, g.registerBytes
	}
	return h
}

// limit returns the place in the header of an abi.Limit, which Go fills in for each launch.
func (g *generator) limit(l abi.Limit) x64.Mem {
	at, ok := g.limits[l]
	if !ok {
		at = g.header.bytes(16)
		g.limits[l] = at
		g.code.Inputs = append(g.code.Inputs, abi.Input{At: at, Limit: l})
	}
	return inHeader(at)
}

// ramp returns a constant vector whose elements, of size bytes, count from
// start by step.
func (g *generator) ramp(size int, start, step int64) x64.Mem {
	var data [x64.ConstantBytes + 8]byte
	for at := 0; at < x64.ConstantBytes; at, start = at+size, start+step {
		binary.LittleEndian.PutUint64(data[at:], uint64(start))
	}
	return g.Constant([x64.ConstantBytes]byte(data[:]))
}

// laneRamp is one register of a vector that counts from 0 by step.
func (g *generator) laneRamp(size, form int, step int64) x64.Mem {
	return g.ramp(size, int64(form*g.registerBytes/size)*step, step)
}

func (g *generator) splat(size int, n int64) x64.Mem { return g.ramp(size, n, 0) }

func (g *generator) ones() x64.Mem { return g.splat(8, -1) }
