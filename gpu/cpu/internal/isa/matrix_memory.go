package isa

import (
	"math/bits"

	"github.com/vyre-runtime/vyre/internal/ptx"
)

// laneField returns lane/divisor%modulus, for powers of two.
func (d *decoder) laneField(divisor, modulus int) Reg {
	shifted := d.op(Shr, ptx.U32, d.special("%laneid"), d.u32(uint64(bits.TrailingZeros(uint(divisor)))))
	return d.op(And, ptx.U32, shifted, d.u32(uint64(modulus-1)))
}

// linear returns r×scale + plus, in words.
func (d *decoder) linear(r Reg, scale int, plus Reg) Reg {
	return d.op(Add, ptx.U32, d.op(Mul, ptx.U32, r, d.u32(uint64(scale))), plus)
}

// transposeTile transposes a tile of 16-bit elements. It first transposes each square of four,
// for which neighbouring quads trade halves. The last step cancels out if a product takes the
// result as B, since byQuarter is its own inverse.
func (d *decoder) transposeTile(r Reg) Reg {
	const t = ptx.U32
	down := d.op(Shl, t, d.laneField(4, 2), d.u32(4))
	up := d.op(Xor, t, down, d.u32(16))
	kept := d.op(And, t, r, d.op(Shl, t, d.u32(0xffff), down))
	traded := d.op(Shr, t, d.op(Shl, t, d.permute(r, ofOtherQuad), up), down)
	return d.permute(d.op(Or, t, kept, traded), byQuarter)
}

// loadTiles loads up to four tiles of 16-bit elements. Each lane has the address of one line.
func (d *decoder) loadTiles(lines Instr, count int, transposed bool) (tiles []Reg) {
	lines.Op, lines.Type = Load, ptx.B128
	d.emit(lines)
	for i := range count {
		tile := d.result(ptx.U32, Instr{Op: GetRows, Offset: int64(i)})
		if transposed {
			tile = d.transposeTile(tile)
		}
		tiles = append(tiles, tile)
	}
	return tiles
}

// tileAccess consumes what ldmatrix and stmatrix have in common.
func (d *decoder) tileAccess(operand int) (in Instr, count int, transposed bool) {
	d.converge()
	d.tileShape()
	return d.at(Instr{Space: d.space()}, d.operand(operand)), 1 << d.need("x1", "x2", "x4"), d.flag("trans")
}

func (d *decoder) tileShape() {
	if !d.flag("m8n8") {
		d.unsupported(d.in.Name)
	}
	d.typeOf(1 << ptx.B16)
}

func (d *decoder) ldmatrix() {
	in, count, transposed := d.tileAccess(1)
	in.Align = 16
	if count < 4 { // the other lanes need not have an address
		in.Src[0] = d.permute(in.Src[0], permutation(func(lane int) int { return lane % (tileLines * count) }))
	}
	tiles := d.loadTiles(in, count, transposed)
	for i, o := range d.elements(d.operand(0), count) {
		d.write(&o, ptx.U32, tiles[i])
	}
}

func (d *decoder) stmatrix() {
	in, count, transposed := d.tileAccess(0)
	in.Op, in.Type, in.Align = Store, ptx.U32, 4
	for i, o := range d.elements(d.operand(1), count) {
		store := in
		store.Src[0] = d.permute(in.Src[0], permutation(func(lane int) int { return tileLines*i + lane/4 }))
		store.Src[1] = d.read(&o, ptx.U32)
		if transposed {
			store.Src[1] = d.transposeTile(store.Src[1])
		}
		d.emit(d.moved(store, d.linear(d.laneField(1, 4), 4, d.u32(0))))
	}
}

func (d *decoder) movmatrix() {
	d.converge()
	d.tileShape()
	d.need("trans")
	d.finish(ptx.U32, d.transposeTile(d.source(1, ptx.U32)))
}

// storedMatrix is a matrix in memory, for wmma.
type storedMatrix struct {
	fragment
	start  Instr
	stride Reg // in elements
	// byLine means that the elements of each of the fragment's lines are together.
	byLine bool
	// isFactor is true for A and B.
	isFactor bool
}

func (d *decoder) storedMatrix(address int) (m storedMatrix, ok bool) {
	d.converge()
	role := d.need("a", "b", "c", "d")
	s := d.shape()
	types := d.elementTypes()
	if len(types) != 1 {
		d.unsupported(d.in.Name)
		return m, false
	}
	m.fragment = []func(element) fragment{s.a, s.b, s.c, s.c}[role](types[0])
	m.isFactor = role < 2
	m.byLine = d.need("row", "col") == 0 != m.isB
	if !m.isValid() || m.bits < 8 && !m.byLine || m.bits < 16 && !m.isFactor {
		d.unsupported(d.in.Name)
		return m, false
	}
	m.start = d.at(Instr{Space: d.space()}, d.operand(address))
	switch {
	case len(d.in.Operands) > 2:
		m.stride = d.source(2, ptx.U32)
	case m.byLine:
		m.stride = d.u32(uint64(m.length))
	default:
		m.stride = d.u32(uint64(m.lines))
	}
	return m, true
}

// accessOf returns an access of type t to the element with the index major×stride + minor.
func (d *decoder) accessOf(m storedMatrix, t ptx.Type, major, minor Reg) Instr {
	index := d.op(Add, ptx.U32, d.op(Mul, ptx.U32, major, m.stride), minor)
	if m.bits < 8 {
		index = d.op(Div, ptx.U32, index, d.u32(uint64(8/m.bits)))
	}
	wide := Unsigned(d.width(m.start.Src[0]))
	in := d.moved(m.start, d.op(Mul, wide, d.resize(index, ptx.U32, wide.Width()), d.constant(wide, uint64(max(m.bits/8, 1)))))
	in.Type, in.Align = t, uint8(min(t.Size(), m.register().Size()))
	return in
}

// pieces returns a lane's accesses to a matrix, in the order of its registers. Each is of
// a whole register if the elements are together, and else of one element.
func (d *decoder) pieces(m storedMatrix) []Instr {
	each := 1
	if m.byLine {
		each = m.perRegister()
	}
	perTile := m.quarter / each
	accesses := make([]Instr, m.tiles()*perTile)
	for across := range m.across() {
		for along := range m.along() {
			for i := range perTile {
				major := d.linear(d.laneField(4, tileLines), 1, d.u32(uint64(across*tileLines)))
				minor := d.linear(d.laneField(1, 4), m.quarter, d.u32(uint64(along*4*m.quarter+i*each)))
				if !m.byLine {
					major, minor = minor, major
				}
				accesses[m.tile(across, along)*perTile+i] = d.accessOf(m, Unsigned(each*m.bits), major, minor)
			}
		}
	}
	return accesses
}

// loadHalves loads a matrix of 16-bit elements as ldmatrix would, four tiles at a time.
func (d *decoder) loadHalves(m storedMatrix) (regs []Reg) {
	const t = ptx.U32
	count := min(m.tiles(), 4)
	for first := 0; first < m.tiles(); first += count {
		tile := d.linear(d.laneField(tileLines, count), 1, d.u32(uint64(first)))
		across, along := d.op(Rem, t, tile, d.u32(uint64(m.across()))), d.op(Div, t, tile, d.u32(uint64(m.across())))
		if m.isB {
			across, along = d.op(Div, t, tile, d.u32(uint64(m.along()))), d.op(Rem, t, tile, d.u32(uint64(m.along())))
		}
		if !m.byLine {
			across, along = along, across
		}
		lines := d.accessOf(m, ptx.B128, d.linear(across, tileLines, d.laneField(1, tileLines)), d.linear(along, tileLines, d.u32(0)))
		regs = append(regs, d.loadTiles(lines, count, !m.byLine)...)
	}
	return regs
}

func (d *decoder) wmmaLoad() {
	m, ok := d.storedMatrix(1)
	if !ok {
		return
	}
	var loaded []Reg
	if m.bits == 16 {
		loaded = d.loadHalves(m)
	} else {
		for _, in := range d.pieces(m) {
			in.Op = Load
			loaded = append(loaded, d.result(in.Type, in))
		}
	}
	d.writeFragment(m.fragment, d.operand(0), m.isFactor, d.regroup(loaded, m.register().Width()))
}

func (d *decoder) wmmaStore() {
	m, ok := d.storedMatrix(0)
	if !ok {
		return
	}
	pieces := d.pieces(m)
	values := d.regroup(d.readFragment(m.fragment, d.operand(1), unpadded), pieces[0].Type.Width())
	for i, in := range pieces {
		in.Op, in.Src[1] = Store, values[i]
		d.emit(in)
	}
}
