// Package x64 encodes the x86-64 instructions that the JIT uses.
package x64

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Operand is a register or a place in memory.
type Operand interface{ location() Mem }

// Reg is a general register.
type Reg uint8

// The general registers.
const (
	RAX Reg = iota
	RCX
	RDX
	RBX
	RSP
	RBP
	RSI
	RDI
	R8
	R9
	R10
	R11
	R12
	R13
	R14
	R15
)

// Vec is a vector register. The instruction decides its width.
type Vec uint8

type mode uint8

const (
	based mode = iota
	indexed
	scaled
	pooled
	direct
)

// Mem is a place in memory.
type Mem struct {
	mode        mode
	base, index uint8
	scale       uint8 // as a shift
	disp        int32
}

func (r Reg) location() Mem { return Mem{mode: direct, base: uint8(r)} }
func (v Vec) location() Mem { return Mem{mode: direct, base: uint8(v)} }
func (m Mem) location() Mem { return m }

// At is [base + disp].
func At(base Reg, disp int32) Mem { return Mem{base: uint8(base), disp: disp} }

// Scaled is [index×scale].
func Scaled(index Reg, scale int) Mem {
	m := Mem{}.By(index, scale)
	m.mode = scaled
	return m
}

// Plus returns m moved by n bytes.
func (m Mem) Plus(n int) Mem {
	m.disp += int32(n)
	return m
}

// By adds index×scale to m. The scale is 1, 2, 4 or 8, and the index is not RSP.
func (m Mem) By(index Reg, scale int) Mem {
	m.mode, m.index, m.scale = indexed, uint8(index), uint8(bits.TrailingZeros(uint(scale)))
	return m
}

// Label is a place in the code.
type Label int32

// position is an offset in one of the streams.
type position struct{ stream, offset int32 }

type fixup struct {
	field    position // of 32 bits
	trailing int32    // the bytes after it in its instruction
	target   int32    // a label, or an offset in the pool
}

// ConstantBytes is the size of a constant: that of the widest register.
const ConstantBytes = 64

// Assembler accumulates code and the constants that it refers to.
type Assembler struct {
	// AVX512 selects the AVX-512 encoding of vector instructions, which has 32 zmm registers.
	AVX512 bool

	// Code is emitted into streams, one for each depth of OutOfLine, and Finish joins them in order of depth.
	// code is the current stream.
	code         []byte
	depth        int32
	streams      [][]byte
	labels       []position
	jumps, loads []fixup
	pool         []byte
	pooled       map[[ConstantBytes]byte]int32
}

func (a *Assembler) position() position { return position{a.depth, int32(len(a.code))} }

func (a *Assembler) enter(depth int32) {
	for len(a.streams) <= int(max(depth, a.depth)) {
		a.streams = append(a.streams, nil)
	}
	a.streams[a.depth] = a.code
	a.code, a.depth = a.streams[depth], depth
}

// OutOfLine emits code away from the usual path, and returns its label. The code must not fall through.
func (a *Assembler) OutOfLine(emit func()) Label {
	a.enter(a.depth + 1)
	defer a.enter(a.depth - 1)
	start := a.Here()
	emit()
	return start
}

// NewLabel returns a label to Bind before Finish.
func (a *Assembler) NewLabel() Label {
	a.labels = append(a.labels, position{stream: -1})
	return Label(len(a.labels) - 1)
}

// Bind puts l at the end of the code.
func (a *Assembler) Bind(l Label) { a.labels[l] = a.position() }

// Here returns a new label at the end of the code.
func (a *Assembler) Here() Label {
	l := a.NewLabel()
	a.Bind(l)
	return l
}

// Offset returns where a label is, once all code has been emitted.
func (a *Assembler) Offset(l Label) int { return int(a.offsetOf(a.labels[l])) }

func (a *Assembler) offsetOf(p position) int32 {
	if p.stream < 0 {
		panic("x64: a label was never bound")
	}
	a.enter(0)
	for _, before := range a.streams[:p.stream] {
		p.offset += int32(len(before))
	}
	return p.offset
}

// Constant returns the place of read-only bytes.
func (a *Assembler) Constant(data [ConstantBytes]byte) Mem {
	offset, ok := a.pooled[data]
	if !ok {
		if a.pooled == nil {
			a.pooled = map[[ConstantBytes]byte]int32{}
		}
		offset = int32(len(a.pool))
		a.pooled[data], a.pool = offset, append(a.pool, data[:]...)
	}
	return Mem{mode: pooled, disp: offset}
}

// Patch overwrites the 32 bits that end at a label.
func (a *Assembler) Patch(end Label, value int32) {
	a.enter(a.depth)
	p := a.labels[end]
	binary.LittleEndian.PutUint32(a.streams[p.stream][p.offset-4:], uint32(value))
}

// Finish returns the code with its constants. It runs at any aligned address.
func (a *Assembler) Finish() []byte {
	const breakpoint = 0xcc
	a.enter(0)
	text := slices.Concat(a.streams...)
	for len(text)%ConstantBytes != 0 {
		text = append(text, breakpoint)
	}
	link := func(f fixup, target int32) {
		at := a.offsetOf(f.field)
		binary.LittleEndian.PutUint32(text[at:], uint32(target-(at+4+f.trailing)))
	}
	for _, f := range a.jumps {
		link(f, a.offsetOf(a.labels[f.target]))
	}
	for _, f := range a.loads {
		link(f, int32(len(text))+f.target)
	}
	return append(text, a.pool...)
}

func (a *Assembler) bytes(b ...byte) { a.code = append(a.code, b...) }

func (a *Assembler) int32(n int32) { a.code = binary.LittleEndian.AppendUint32(a.code, uint32(n)) }

// extension returns the R, X and B bits that REX and VEX prefixes carry.
func extension(reg uint8, m Mem) byte { return reg>>3&1<<2 | m.index>>3&1<<1 | m.base>>3&1 }

// modRM encodes the operands. trailing counts the bytes that will follow them.
// EVEX would scale a short displacement, so it asks for none.
func (a *Assembler) modRM(reg uint8, m Mem, trailing int, mayBeShort bool) {
	const hasSIB, noIndex, needsDisp = 4, 4, 5
	reg, base := reg&7<<3, m.base&7
	switch m.mode {
	case direct:
		a.bytes(0xc0 | reg | base)
		return
	case scaled:
		a.bytes(reg|hasSIB, m.scale<<6|m.index&7<<3|needsDisp)
		a.int32(m.disp)
		return
	case pooled:
		a.bytes(reg | needsDisp)
		a.loads = append(a.loads, fixup{a.position(), int32(trailing), m.disp})
		a.int32(0)
		return
	}
	var mod byte
	if m.disp != int32(int8(m.disp)) || !mayBeShort && m.disp != 0 {
		mod = 0x80
	} else if m.disp != 0 || base == needsDisp {
		mod = 0x40
	}
	switch {
	case m.mode == indexed:
		a.bytes(mod|reg|hasSIB, m.scale<<6|m.index&7<<3|base)
	case base == hasSIB:
		a.bytes(mod|reg|hasSIB, noIndex<<3|base)
	default:
		a.bytes(mod | reg | base)
	}
	switch mod {
	case 0x40:
		a.bytes(byte(m.disp))
	case 0x80:
		a.int32(m.disp)
	}
}
