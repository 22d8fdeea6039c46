package x64

// VOp is a vector instruction. It works on ymm registers with AVX2 and on zmm registers with AVX-512, unless
// it is Narrow.
type VOp struct {
	prefix, table, opcode uint8
	w, evexW              bool
	narrow, alwaysVEX     bool
	mask                  uint8
}

// Mask is K1, the only mask register in use, as an operand.
const Mask = Vec(1)

// Narrow returns the form on xmm registers.
func (op VOp) Narrow() VOp {
	op.narrow = true
	return op
}

// Masked returns the AVX-512 form that touches only the elements in Mask.
func (op VOp) Masked() VOp {
	op.mask = uint8(Mask)
	return op
}

func onMasks(op VOp) VOp {
	op.alwaysVEX = true
	return op
}

func (a *Assembler) vex(op VOp, reg, second uint8, rm Operand, trailing int) {
	m := rm.location()
	rxb := ^extension(reg, m) & 7
	tail := ^second&15<<3 | op.prefix
	if !op.narrow {
		tail |= 4
	}
	switch {
	case op.w:
		a.bytes(0xc4, rxb<<5|op.table, 0x80|tail)
	case rxb&3 == 3 && op.table == m0F:
		a.bytes(0xc5, rxb>>2<<7|tail)
	default:
		a.bytes(0xc4, rxb<<5|op.table, tail)
	}
	a.bytes(op.opcode)
	a.modRM(reg, m, trailing, true)
}

func (a *Assembler) evex(op VOp, reg, second uint8, rm Operand, trailing int) {
	m := rm.location()
	// Each register's fifth bit has a place of its own.
	rxb := extension(reg, m)
	if m.mode == direct {
		rxb |= m.base >> 4 << 1
	}
	middle, last := ^second&15<<3|4|op.prefix, ^second&16>>1|op.mask
	if op.evexW {
		middle |= 0x80
	}
	if !op.narrow {
		last |= 0x40
	}
	a.bytes(0x62, ^rxb&7<<5|^reg&16|op.table, middle, last, op.opcode)
	a.modRM(reg, m, trailing, false)
}

func (a *Assembler) vector(op VOp, reg, second uint8, rm Operand, trailing int) {
	if a.AVX512 && !op.alwaysVEX {
		a.evex(op, reg, second, rm, trailing)
	} else {
		a.vex(op, reg, second, rm, trailing)
	}
}

// V2 encodes an instruction with two operands, the first a register.
func (a *Assembler) V2(op VOp, reg, rm Operand) { a.vector(op, reg.location().base, 0, rm, 0) }

// V3 encodes an instruction with three operands.
func (a *Assembler) V3(op VOp, dst, x Vec, y Operand) { a.vector(op, uint8(dst), uint8(x), y, 0) }

// V2Int is V2 with an immediate.
func (a *Assembler) V2Int(op VOp, reg Vec, rm Operand, n byte) { a.V3Int(op, reg, 0, rm, n) }

// V3Int is V3 with an immediate.
func (a *Assembler) V3Int(op VOp, dst, x Vec, y Operand, n byte) {
	a.vector(op, uint8(dst), uint8(x), y, 1)
	a.bytes(n)
}

// ShiftLanes shifts each element of size bytes by n. There is no Sar on 8.
func (a *Assembler) ShiftLanes(op Shift, size int, dst, src Vec, n int) {
	shift := single(p66, m0F, 0x72)
	if size == 8 {
		shift = double(p66, m0F, 0x73)
	}
	a.V3Int(shift, [...]Vec{Shl: 6, Shr: 2, Sar: 4}[op], dst, src, byte(n))
}
