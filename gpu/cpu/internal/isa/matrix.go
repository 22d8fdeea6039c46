package isa

import (
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// The tensor-core instructions are expanded as ordinary arithmetic and fixed permutations
// of a warp's lanes, so the JIT makes vector code of them.

func matrixRules() map[string]rule {
	return map[string]rule{
		"mma":       {decode: func(d *decoder) { d.product(false) }, least: 4, most: 10},
		"wmma":      {decode: (*decoder).wmma, least: 2, most: 4},
		"ldmatrix":  {decode: (*decoder).ldmatrix, least: 2, most: 2},
		"stmatrix":  {decode: (*decoder).stmatrix, least: 2, most: 2},
		"movmatrix": {decode: (*decoder).movmatrix, least: 2, most: 2},
	}
}

// converge consumes .sync.aligned, and brings the whole warp together unless it already is.
func (d *decoder) converge() {
	d.need("sync")
	d.flag("aligned")
	if !d.converged {
		d.emit(Instr{Op: Converge, Src: [4]Reg{d.u32(math.MaxUint32)}})
	}
}

func permutation(from func(lane int) int) *Permutation {
	var p Permutation
	for lane := range p {
		p[lane] = uint8(from(lane))
	}
	return &p
}

func permutations(n int, from func(i, lane int) int) (all []*Permutation) {
	for i := range n {
		all = append(all, permutation(func(lane int) int { return from(i, lane) }))
	}
	return all
}

// A quad is four neighbouring lanes, which hold one line of a tile.
var (
	// byQuarter puts in quad 2t+e the t-th quarters of the lines e, e+2, e+4 and e+6.
	byQuarter = permutation(func(lane int) int { return 4*(lane%4*2+lane/4%2) + lane/8 })
	// ofOwnQuad[t] reads lane t of each quad, and ofQuad[q] repeats quad q.
	ofOwnQuad = permutations(4, func(t, lane int) int { return lane&^3 + t })
	ofQuad    = permutations(8, func(q, lane int) int { return 4*q + lane%4 })
	// ofOtherQuad swaps the quads of each pair.
	ofOtherQuad = permutation(func(lane int) int { return lane ^ 4 })
)

func (d *decoder) permute(r Reg, p *Permutation) Reg {
	var words []Reg
	for _, word := range d.regroup([]Reg{r}, 32) {
		words = append(words, d.result(ptx.U32, Instr{Op: Permute, Type: ptx.U32, Lanes: p}, word))
	}
	return d.pack(words...)
}

func (d *decoder) wmma() {
	switch d.need("load", "store", "mma") {
	case 0:
		d.wmmaLoad()
	case 1:
		d.wmmaStore()
	default:
		d.product(true)
	}
}

// product decodes mma or wmma.mma, which compute D = A×B + C.
func (d *decoder) product(isWMMA bool) {
	d.converge()
	s, types := d.shape(), d.elementTypes()
	if len(types) == 2 && isWMMA {
		// wmma omits the types of A and B if they are float16.
		types = []element{types[0], elementTypes[0], elementTypes[0], types[1]}
	}
	if len(types) != 4 || len(d.in.Operands) != 4 {
		d.unsupported(d.in.Name)
		return
	}
	result := s.c(types[0])
	a := s.a(types[1])
	b := s.b(types[2])
	c := s.c(types[3])
	// wmma.load has already taken account of wmma's layouts.
	aIsByRow := d.need("row", "col") == 0
	bIsByRow := d.need("row", "col") == 0
	isAccumulator := func(f fragment) bool { return f.sum == a.sum && (f.name == "f16" || f.name == f.sum.String()) }
	switch {
	case a.bits != b.bits || a.sum != b.sum || !isAccumulator(c) || !isAccumulator(result):
		d.unsupported(d.in.Name)
	case s == productSize{8, 8, 4} && a.name == "f16":
		d.fourProducts(result.element, c.element, aIsByRow, bIsByRow)
	case !a.isValid() || !b.isValid() || !c.isValid() || !result.isValid() || !isWMMA && (!aIsByRow || bIsByRow):
		d.unsupported(d.in.Name)
	default:
		sums := d.unpackAll(c.element, d.readFragment(c, d.operand(3), unpadded))
		d.accumulate(a, b, c, d.readFragment(a, d.operand(1), isWMMA), d.readFragment(b, d.operand(2), isWMMA), sums)
		d.writeFragment(result, d.operand(0), unpadded, d.packSums(result.element, sums))
	}
}

// multiplier returns the step that adds one product to a sum.
func (d *decoder) multiplier(e element) func(x, y, sum Reg) Reg {
	t := e.sum
	switch {
	case t.IsFloat():
		rounding := d.rounding()
		return func(x, y, sum Reg) Reg { return d.result(t, Instr{Op: FMA, Type: t, Rounding: rounding}, x, y, sum) }
	case e.bits == 1:
		d.need("popc")
		op := []Op{And, Xor}[d.need("and", "xor")]
		return func(x, y, sum Reg) Reg { return d.op(Add, t, sum, d.count(OnesCount, ptx.U32, d.op(op, t, x, y))) }
	}
	return func(x, y, sum Reg) Reg { return d.op(Add, t, sum, d.op(Mul, t, x, y)) }
}

// accumulate adds the product of two fragments to the elements of a third.
func (d *decoder) accumulate(a, b, c fragment, aRegs, bRegs, sums []Reg) {
	var initial []Reg
	if a.sum == ptx.S32 && d.flag("satfinite") {
		// The products alone cannot overflow, so they are summed first.
		initial = slices.Clone(sums)
		copy(sums, slices.Repeat([]Reg{d.u32(0)}, len(sums)))
	}
	var aTiles, bTiles [][]Reg
	for _, r := range bRegs {
		bTiles = append(bTiles, d.unpack(b.element, d.permute(r, byQuarter)))
	}
	for _, r := range aRegs {
		aTiles = append(aTiles, d.unpack(a.element, r))
	}
	step := d.multiplier(a.element)
	for n := range b.across() {
		for m := range a.across() {
			pair := sums[2*c.tile(m, n):][:2]
			for k := range a.along() {
				for i, x := range aTiles[a.tile(m, k)] {
					d.addQuarters(pair, x, bTiles[b.tile(n, k)][i], step)
				}
			}
		}
	}
	for i, before := range initial {
		exact := d.op(Add, ptx.S64, d.resize(before, ptx.S32, 64), d.resize(sums[i], ptx.S32, 64))
		sums[i] = d.clamp(exact, ptx.S64, ptx.S32)
	}
}

// addQuarters adds four terms to a lane's two sums: one from each quarter of its row of A, and of
// its two columns of B. The elements of B have been permuted byQuarter.
func (d *decoder) addQuarters(pair []Reg, a, b Reg, step func(x, y, sum Reg) Reg) {
	for t := range 4 {
		x := d.permute(a, ofOwnQuad[t])
		for e := range pair {
			pair[e] = step(x, d.permute(b, ofQuad[2*t+e]), pair[e])
		}
	}
}

// fourProducts is mma.m8n8k4 on float16, which has layouts of its own: the quads q and q+4
// compute one product, and hold its first and its last four rows.
func (d *decoder) fourProducts(result, c element, aIsByRow, bIsByRow bool) {
	half := elementTypes[0]
	read := func(operand int, e element, count int) []Reg {
		return d.unpackAll(e, d.readFragment(fragment{e, tileLines, 4 * count, count, false}, d.operand(operand), unpadded))
	}
	a := read(1, half, 4)
	b := read(2, half, 4)
	cs := read(3, c, 8)
	// These two say which lane of the product's first quad, and which of its values, hold an element.
	inFactor := func(isByLine bool, line, k int) (lane, i int) {
		if isByLine {
			return line/4*16 + line%4, k
		}
		return line/4*16 + k, line % 4
	}
	inSums := func(e element, row, col int) (lane, i int) {
		if e.name == "f16" {
			return row/4*16 + row%4, col
		}
		return row/4*16 + row&1 + col&2, col&5 + row&2
	}
	sums := make([]Reg, 8)
	for i := range sums {
		fetch := func(values []Reg, holder func(row, col int) (lane, i int)) Reg {
			return d.fetch(values, func(lane int) (int, int) {
				row, col := lane/16*4+lane%4, i
				if result.name != "f16" {
					row, col = lane/16*4+lane&1+i&2, i&5+lane&2
				}
				from, value := holder(row, col)
				return from + lane&12, value
			})
		}
		sums[i] = fetch(cs, func(row, col int) (int, int) { return inSums(c, row, col) })
		for k := range 4 {
			x := fetch(a, func(row, _ int) (int, int) { return inFactor(aIsByRow, row, k) })
			y := fetch(b, func(_, col int) (int, int) { return inFactor(!bIsByRow, col, k) })
			sums[i] = d.op(FMA, ptx.F32, x, y, sums[i])
		}
	}
	d.writeFragment(fragment{result, tileLines, 32, 8, false}, d.operand(0), unpadded, d.packSums(result, sums))
}

// fetch gives each lane one of the values of another lane.
func (d *decoder) fetch(values []Reg, source func(lane int) (from, value int)) (result Reg) {
	var lanes Permutation
	wantedBy := make([]uint64, len(values))
	for lane := range lanes {
		from, value := source(lane)
		lanes[lane] = uint8(from)
		wantedBy[value] |= 1 << lane
	}
	for i, mask := range wantedBy {
		switch {
		case mask == 0:
		case result == NoReg:
			result = d.permute(values[i], &lanes)
		default:
			isWanted := d.compare(ptx.U32, d.op(And, ptx.U32, d.special("%lanemask_eq"), d.u32(mask)), arith.Greater, d.u32(0))
			result = d.pick(isWanted, d.permute(values[i], &lanes), result)
		}
	}
	return result
}
