package isa

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// A warp holds a matrix in tiles of 8 lines: rows for A and for the accumulators, and columns
// for B. Lane 4g+t has, in each tile, the t-th quarter of line g. A quarter of A or B is one
// register, and a quarter of an accumulator is two elements. These are the layouts that the
// PTX ISA gives for mma. It leaves those of wmma open, and here they are the same.
const tileLines = 8

// element is the type of a matrix's elements.
type element struct {
	name string
	bits int
	// sum is the type in which its products are added up.
	sum ptx.Type
}

var elementTypes = []element{
	{"f16", 16, ptx.F32}, {"bf16", 16, ptx.F32}, {"tf32", 32, ptx.F32}, {"f32", 32, ptx.F32}, {"e4m3", 8, ptx.F32}, {"e5m2", 8, ptx.F32},
	{"f64", 64, ptx.F64},
	{"s32", 32, ptx.S32}, {"s8", 8, ptx.S32}, {"u8", 8, ptx.S32}, {"s4", 4, ptx.S32}, {"u4", 4, ptx.S32}, {"b1", 1, ptx.S32},
}

// register is the type of the registers that hold such elements.
func (e element) register() ptx.Type {
	if e.name == "f32" || e.name == "f64" {
		return e.sum
	}
	return ptx.B32
}

func (e element) perRegister() int { return e.register().Width() / e.bits }

// elementTypes consumes the instruction's types, in their order.
func (d *decoder) elementTypes() (found []element) {
	for word := range strings.SplitSeq(d.in.Name, ".") {
		if i := slices.IndexFunc(elementTypes, func(e element) bool { return e.name == word }); i >= 0 {
			d.flag(word)
			found = append(found, elementTypes[i])
		}
	}
	return found
}

// productSize is the size of a product: A is m by k, and B is k by n.
type productSize struct{ m, n, k int }

var shapes = []productSize{
	{8, 8, 4}, {8, 8, 16}, {8, 8, 32}, {8, 8, 128},
	{16, 8, 4}, {16, 8, 8}, {16, 8, 16}, {16, 8, 32}, {16, 8, 64}, {16, 8, 128}, {16, 8, 256},
	{16, 16, 8}, {16, 16, 16}, {32, 8, 16}, {8, 32, 16},
}

func (d *decoder) shape() productSize {
	for _, s := range shapes {
		if d.flag(fmt.Sprintf("m%dn%dk%d", s.m, s.n, s.k)) {
			return s
		}
	}
	d.unsupported(d.in.Name)
	return shapes[0]
}

// fragment describes one matrix of a product.
type fragment struct {
	element
	// It has lines of length elements, of which a lane has quarter in each tile.
	lines, length, quarter int
	isB                    bool
}

func (s productSize) a(e element) fragment { return fragment{e, s.m, s.k, e.perRegister(), false} }
func (s productSize) b(e element) fragment { return fragment{e, s.n, s.k, e.perRegister(), true} }
func (s productSize) c(e element) fragment { return fragment{e, s.m, s.n, 2, false} }

// across and along count the tiles, across the lines and along them.
func (f fragment) across() int { return f.lines / tileLines }
func (f fragment) along() int  { return f.length / (4 * f.quarter) }
func (f fragment) tiles() int  { return f.across() * f.along() }

func (f fragment) registers() int { return f.tiles() * f.quarter / f.perRegister() }

// isValid reports whether the shape is allowed for the element type.
func (f fragment) isValid() bool { return f.registers() >= 1 && f.registers() <= 8 }

// tile returns the place of a tile in the order of the registers, which goes down each
// column of tiles first.
func (f fragment) tile(across, along int) int {
	if f.isB {
		return across*f.along() + along
	}
	return along*f.across() + across
}

// unpadded is the argument for a fragment that has no spare registers.
const unpadded = false

// operands returns the registers of a fragment. If padded is set, as for wmma's A and B, a float16 fragment
// has eight registers whatever its shape. The spare ones repeat the earlier ones.
func (d *decoder) operands(f fragment, o *ptx.Operand, padded bool) []ptx.Operand {
	if padded && f.name == "f16" {
		return d.elements(o, 8)
	}
	return d.elements(o, f.registers())
}

func (d *decoder) readFragment(f fragment, o *ptx.Operand, padded bool) (regs []Reg) {
	for _, part := range d.operands(f, o, padded)[:f.registers()] {
		regs = append(regs, d.read(&part, f.register()))
	}
	return regs
}

func (d *decoder) writeFragment(f fragment, o *ptx.Operand, padded bool, regs []Reg) {
	for i, part := range d.operands(f, o, padded) {
		d.write(&part, f.register(), regs[i%len(regs)])
	}
}

// unpack returns the elements of a register, in the type of their sum. Bits stay together.
func (d *decoder) unpack(e element, r Reg) (values []Reg) {
	const t = ptx.U32
	switch e.name {
	case "f32", "f64", "s32", "b1":
		return []Reg{r}
	case "tf32":
		return []Reg{d.op(And, t, r, d.u32(0xffffe000))}
	case "bf16":
		return []Reg{d.op(Shl, t, r, d.u32(16)), d.op(And, t, r, d.u32(0xffff0000))}
	}
	for i := range e.perRegister() {
		if e.name == "f16" {
			values = append(values, d.fromHalf(d.field(r, 16, i)))
			continue
		}
		atTop := d.op(Shl, t, r, d.u32(uint64(32-e.bits*(i+1))))
		switch e.name {
		case "e5m2":
			values = append(values, d.fromHalf(d.field(d.op(And, t, atTop, d.u32(0xff000000)), 16, 1)))
		case "e4m3":
			values = append(values, d.fromE4M3(atTop))
		case "s8", "s4":
			values = append(values, d.op(Shr, ptx.S32, atTop, d.u32(uint64(32-e.bits))))
		default:
			values = append(values, d.op(Shr, t, atTop, d.u32(uint64(32-e.bits))))
		}
	}
	return values
}

func (d *decoder) fromHalf(r Reg) Reg {
	return d.result(ptx.F32, Instr{Op: Convert, Type: ptx.F32, From: ptx.F16}, r)
}

// fromE4M3 converts the top byte of a word. Moved into a float16, only the exponent's bias is off.
func (d *decoder) fromE4M3(atTop Reg) Reg {
	const t, magnitude = ptx.U32, 0x3f800000
	bits := d.op(And, t, d.op(Shr, ptx.S32, atTop, d.u32(1)), d.u32(1<<31|magnitude))
	value := d.op(Mul, ptx.F32, d.fromHalf(d.field(bits, 16, 1)), d.real(ptx.F32, 1<<8))
	isNaN := d.compare(t, d.op(And, t, bits, d.u32(magnitude)), arith.Equal, d.u32(magnitude))
	return d.pick(isNaN, d.real(ptx.F32, math.NaN()), value)
}

func (d *decoder) unpackAll(e element, regs []Reg) (values []Reg) {
	for _, r := range regs {
		values = append(values, d.unpack(e, r)...)
	}
	return values
}

// packSums is the inverse of unpackAll, for an accumulator.
func (d *decoder) packSums(e element, sums []Reg) []Reg {
	if e.name != "f16" {
		return sums
	}
	var halves []Reg
	for _, sum := range sums {
		halves = append(halves, d.result(ptx.F16, Instr{Op: Convert, Type: ptx.F16, From: ptx.F32}, sum))
	}
	return d.regroup(halves, 32)
}
