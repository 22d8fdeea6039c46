package x64

import "encoding/binary"

// Cond is a condition on the flags.
type Cond uint8

// The conditions. Flipping the lowest bit negates one.
const (
	Overflow     Cond = 0x0
	Below        Cond = 0x2 // carry
	AboveOrEqual Cond = 0x3
	Zero         Cond = 0x4
	NotZero      Cond = 0x5
	BelowOrEqual Cond = 0x6
	Above        Cond = 0x7
	Less         Cond = 0xc
	AtLeast      Cond = 0xd
	AtMost       Cond = 0xe
	Greater      Cond = 0xf
)

// ALU is an operation with two operands, the first of which takes the result.
type ALU uint8

// The operations.
const (
	Add ALU = 0
	Or  ALU = 1
	And ALU = 4
	Sub ALU = 5
	Xor ALU = 6
	Cmp ALU = 7
)

// Shift is a kind of shift.
type Shift uint8

// The shifts.
const (
	Shl Shift = 4
	Shr Shift = 5
	Sar Shift = 7
)

// Unary is an operation with one explicit operand. The last four work on RDX:RAX.
type Unary uint8

// The operations.
const (
	Not  Unary = 2
	Neg  Unary = 3
	Mul  Unary = 4
	Imul Unary = 5
	Div  Unary = 6
	Idiv Unary = 7
)

// op encodes an instruction on operands of size bytes.
func (a *Assembler) op(size int, reg uint8, rm Operand, trailing int, opcode ...byte) {
	m := rm.location()
	if size == 2 {
		a.bytes(0x66)
	}
	rex := extension(reg, m)
	if size == 8 {
		rex |= 8
	}
	// Without a prefix, byte registers 4 to 7 would be AH to BH.
	if rex != 0 || size == 1 && (reg >= 4 || m.mode == direct && m.base >= 4) {
		a.bytes(0x40 | rex)
	}
	a.bytes(opcode...)
	a.modRM(reg, m, trailing, true)
}

// sized returns the opcode of the wider form unless the operands are bytes.
func sized(size int, byteForm byte) byte {
	if size == 1 {
		return byteForm
	}
	return byteForm + 1
}

// Load sets dst to size bytes of src, zero-extended.
func (a *Assembler) Load(size int, dst Reg, src Operand) {
	switch size {
	case 1:
		a.op(1, uint8(dst), src, 0, 0x0f, 0xb6)
	case 2:
		a.op(4, uint8(dst), src, 0, 0x0f, 0xb7)
	default:
		a.op(size, uint8(dst), src, 0, 0x8b)
	}
}

// LoadSigned sets dst to 4 bytes of src, sign-extended.
func (a *Assembler) LoadSigned(dst Reg, src Operand) { a.op(8, uint8(dst), src, 0, 0x63) }

// Set sets dst to n, and leaves the flags alone.
func (a *Assembler) Set(dst Reg, n int64) {
	if n != int64(uint32(n)) {
		a.bytes(0x48|uint8(dst)>>3, 0xb8|uint8(dst)&7)
		a.code = binary.LittleEndian.AppendUint64(a.code, uint64(n))
		return
	}
	if dst >= R8 {
		a.bytes(0x41)
	}
	a.bytes(0xb8 | uint8(dst)&7)
	a.int32(int32(n))
}

// Store writes size bytes of src.
func (a *Assembler) Store(size int, dst Mem, src Reg) {
	a.op(size, uint8(src), dst, 0, sized(size, 0x88))
}

// StoreInt writes n as 4 or 8 bytes.
func (a *Assembler) StoreInt(size int, dst Mem, n int32) {
	a.op(size, 0, dst, 4, 0xc7)
	a.int32(n)
}

// Lea sets dst to an address.
func (a *Assembler) Lea(size int, dst Reg, src Mem) { a.op(size, uint8(dst), src, 0, 0x8d) }

// Do is dst = dst op src.
func (a *Assembler) Do(op ALU, size int, dst Reg, src Operand) {
	a.op(size, uint8(dst), src, 0, sized(size, byte(op)<<3|2))
}

// DoTo is Do with the result in memory.
func (a *Assembler) DoTo(op ALU, size int, dst Mem, src Reg) {
	a.op(size, uint8(src), dst, 0, sized(size, byte(op)<<3))
}

// DoInt is dst = dst op n. If size is 2, n must fit in one byte.
func (a *Assembler) DoInt(op ALU, size int, dst Operand, n int32) {
	switch {
	case size == 1:
		a.op(size, uint8(op), dst, 1, 0x80)
		a.bytes(byte(n))
	case n == int32(int8(n)):
		a.op(size, uint8(op), dst, 1, 0x83)
		a.bytes(byte(n))
	default:
		a.op(size, uint8(op), dst, 4, 0x81)
		a.int32(n)
	}
}

// TestByte sets the flags by the low byte of src and mask.
func (a *Assembler) TestByte(src Operand, mask byte) {
	a.op(1, 0, src, 1, 0xf6)
	a.bytes(mask)
}

// Multiply is dst *= src.
func (a *Assembler) Multiply(size int, dst Reg, src Operand) {
	a.op(size, uint8(dst), src, 0, 0x0f, 0xaf)
}

// MultiplyInt is dst = src × n. Its last four bytes are always n.
func (a *Assembler) MultiplyInt(size int, dst Reg, src Operand, n int32) {
	a.op(size, uint8(dst), src, 4, 0x69)
	a.int32(n)
}

// ShiftInt shifts dst by n.
func (a *Assembler) ShiftInt(op Shift, size int, dst Reg, n int) {
	a.op(size, uint8(op), dst, 1, 0xc1)
	a.bytes(byte(n))
}

// ShiftBy is dst = src shifted by the low bits of n.
func (a *Assembler) ShiftBy(op Shift, size int, dst Reg, src Operand, n Reg) {
	prefix := [...]uint8{Shl: p66, Sar: pF3, Shr: pF2}[op]
	a.vex(VOp{prefix: prefix, table: m0F38, opcode: 0xf7, w: size == 8, narrow: true}, uint8(dst), uint8(n), src, 0)
}

// Apply performs a Unary operation.
func (a *Assembler) Apply(op Unary, size int, operand Operand) {
	a.op(size, uint8(op), operand, 0, 0xf7)
}

// SpreadSign fills RDX with the sign of RAX.
func (a *Assembler) SpreadSign(size int) {
	if size == 8 {
		a.bytes(0x48)
	}
	a.bytes(0x99)
}

// LoadIf is Load when c holds.
func (a *Assembler) LoadIf(c Cond, size int, dst Reg, src Operand) {
	a.op(size, uint8(dst), src, 0, 0x0f, 0x40|byte(c))
}

// SetIf sets the low byte of dst to whether c holds.
func (a *Assembler) SetIf(c Cond, dst Reg) { a.op(1, 0, dst, 0, 0x0f, 0x90|byte(c)) }

// TrailingZeros counts the trailing zeros of a 4-byte operand. It sets the carry flag if the operand is zero.
func (a *Assembler) TrailingZeros(dst Reg, src Operand) {
	a.bytes(0xf3)
	a.op(4, uint8(dst), src, 0, 0x0f, 0xbc)
}

// LeadingZeros counts the leading zeros of a 4-byte operand. It sets the carry flag if the operand is zero.
func (a *Assembler) LeadingZeros(dst Reg, src Operand) {
	a.bytes(0xf3)
	a.op(4, uint8(dst), src, 0, 0x0f, 0xbd)
}

// ClearLowest clears the lowest set bit of a 4-byte operand. It sets the zero flag if no bit is left.
func (a *Assembler) ClearLowest(dst Reg, src Operand) {
	a.vex(single(0, m0F38, 0xf3).Narrow(), 1, uint8(dst), src, 0)
}

// AndNot is dst = ^x & y, on 4 bytes, and sets the zero flag.
func (a *Assembler) AndNot(dst, x Reg, y Operand) {
	a.vex(single(0, m0F38, 0xf2).Narrow(), uint8(dst), uint8(x), y, 0)
}

// KeepLow sets dst to the n lowest bits of 4 bytes.
func (a *Assembler) KeepLow(dst Reg, src Operand, n Reg) {
	a.vex(single(0, m0F38, 0xf5).Narrow(), uint8(dst), uint8(n), src, 0)
}

// KeepLowest keeps only the lowest set bit of a 4-byte operand.
func (a *Assembler) KeepLowest(dst Reg, src Operand) {
	a.vex(single(0, m0F38, 0xf3).Narrow(), 3, uint8(dst), src, 0)
}

// OnesCount counts the set bits of a 4-byte operand.
func (a *Assembler) OnesCount(dst Reg, src Operand) {
	a.bytes(0xf3)
	a.op(4, uint8(dst), src, 0, 0x0f, 0xb8)
}

// Test sets the flags by the bits that x and y share.
func (a *Assembler) Test(size int, x Operand, y Reg) { a.op(size, uint8(y), x, 0, sized(size, 0x84)) }

// CompareExchange writes src to dst if that equals RAX, and sets the zero flag.
// Otherwise it loads dst into RAX.
func (a *Assembler) CompareExchange(size int, dst Mem, src Reg) {
	a.op(size, uint8(src), dst, 0, 0x0f, 0xb1)
}

// LoadControl sets MXCSR, which has the rounding mode.
func (a *Assembler) LoadControl(src Mem) { a.vex(single(0, m0F, 0xae).Narrow(), 2, 0, src, 0) }

// Prefetch brings a line into the second-level cache, and never faults.
func (a *Assembler) Prefetch(line Mem) { a.op(4, 2, line, 0, 0x0f, 0x18) }

// StoreFence waits for streaming stores, which are otherwise in no order.
func (a *Assembler) StoreFence() { a.bytes(0x0f, 0xae, 0xf8) }

// Lock makes the next instruction atomic.
func (a *Assembler) Lock() { a.bytes(0xf0) }

// ExchangeAdd adds src to dst, and leaves what dst was in src.
func (a *Assembler) ExchangeAdd(size int, dst Mem, src Reg) {
	a.op(size, uint8(src), dst, 0, 0x0f, 0xc1)
}

// Jump goes to l.
func (a *Assembler) Jump(l Label) { a.jump(l, 0xe9) }

// JumpIf goes to l when c holds.
func (a *Assembler) JumpIf(c Cond, l Label) { a.jump(l, 0x0f, 0x80|byte(c)) }

func (a *Assembler) jump(l Label, opcode ...byte) {
	a.bytes(opcode...)
	a.jumps = append(a.jumps, fixup{field: a.position(), target: int32(l)})
	a.int32(0)
}

// Return emits vzeroupper and ret, which leaves the vector registers as other code expects them.
func (a *Assembler) Return() { a.bytes(0xc5, 0xf8, 0x77, 0xc3) }
