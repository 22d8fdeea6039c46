package isa

import (
	"math"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

func bitRules() map[string]rule {
	const logicTypes = bitTypes | 1<<ptx.Pred
	logic := func(op Op) rule {
		return computing(3, func(d *decoder) { d.integer(op, d.typeOf(logicTypes)) })
	}
	shift := func(op Op) rule {
		return computing(3, func(d *decoder) {
			t := d.typeOf(bitTypes | integerTypes)
			d.finish(t, d.op(op, t, d.source(1, t), d.source(2, ptx.U32)))
		})
	}
	count := func(op Op) rule {
		return computing(2, func(d *decoder) {
			t := d.typeOf(wordBits)
			d.finish(ptx.U32, d.count(op, t, d.source(1, t)))
		})
	}
	return map[string]rule{
		"and": logic(And), "or": logic(Or), "xor": logic(Xor),
		"shl": shift(Shl), "shr": shift(Shr),
		"popc": count(OnesCount), "clz": count(LeadingZeros),
		"fns": computing(4, func(d *decoder) {
			t := d.typeOf(1 << ptx.B32)
			d.finish(t, d.other(t, arith.Fns, d.sources(t)...))
		}),
		"prmt": computing(4, (*decoder).prmt),
		"bmsk": computing(3, func(d *decoder) {
			t, amount := d.typeOf(1<<ptx.B32), d.amounts()
			ones := d.not(d.op(Shl, t, d.u32(math.MaxUint32), amount(2)))
			d.finish(t, d.op(Shl, t, ones, amount(1)))
		}),
		"szext": computing(3, func(d *decoder) {
			t := d.typeOf(int32Types)
			spare := d.op(Sub, t, d.u32(32), d.amounts()(2))
			d.finish(t, d.op(Shr, t, d.op(Shl, t, d.source(1, t), spare), spare))
		}),
		"not": computing(2, func(d *decoder) {
			t := d.typeOf(logicTypes)
			d.finish(t, d.not(d.source(1, t)))
		}),
		"cnot": computing(2, func(d *decoder) {
			t := d.typeOf(bitTypes)
			zero := d.constant(t, 0)
			d.finish(t, d.pick(d.compare(t, d.source(1, t), arith.Equal, zero), d.constant(t, 1), zero))
		}),
		"brev": computing(2, func(d *decoder) {
			t := d.typeOf(wordBits)
			d.finish(t, d.op(Reverse, t, d.source(1, t)))
		}),
		"bfind": computing(2, (*decoder).bfind),
		"bfe": computing(4, func(d *decoder) {
			t := d.typeOf(wordIntegers)
			d.finish(t, d.op(ExtractBits, t, d.source(1, t), d.source(2, ptx.U32), d.source(3, ptx.U32)))
		}),
		"bfi": computing(5, func(d *decoder) {
			t := d.typeOf(wordBits)
			d.finish(t, d.op(InsertBits, t, d.source(1, t), d.source(2, t), d.source(3, ptx.U32), d.source(4, ptx.U32)))
		}),
		"shf":  computing(4, (*decoder).funnelShift),
		"lop3": {(*decoder).lop3, 5, 6, true},
		"mov":  computing(2, (*decoder).mov),
	}
}

func (d *decoder) count(op Op, t ptx.Type, r Reg) Reg {
	return d.result(ptx.U32, Instr{Op: op, Type: t}, r)
}

// bfind locates the highest bit that differs from the sign, or gives the shift
// that would move it to the top.
func (d *decoder) bfind() {
	t := d.typeOf(wordIntegers)
	r := d.source(1, t)
	last := d.u32(uint64(t.Width() - 1))
	if t.IsSigned() {
		r = d.op(Xor, t, r, d.op(Shr, t, r, last))
	}
	zeros := d.count(LeadingZeros, Unsigned(t.Width()), r)
	if d.flag("shiftamt") {
		d.finish(ptx.U32, d.pick(d.compare(ptx.U32, zeros, arith.Greater, last), d.u32(math.MaxUint32), zeros))
		return
	}
	d.finish(ptx.U32, d.op(Sub, ptx.U32, last, zeros))
}

// amounts consumes .clamp or .wrap. It returns a function that reads an operand as a bit count, limited to 32
// in that way.
func (d *decoder) amounts() func(operand int) Reg {
	op, bound := Min, d.u32(32)
	if d.need("clamp", "wrap") == 1 {
		op, bound = And, d.u32(31)
	}
	return func(i int) Reg { return d.op(op, ptx.U32, d.source(i, ptx.U32), bound) }
}

func (d *decoder) prmt() {
	t := d.typeOf(1 << ptx.B32)
	src := d.sources(t)
	// Each mode is four selectors, of which the operand picks one.
	if mode := d.choice("f4e", "b4e", "rc8", "ecl", "ecr", "rc16"); mode >= 0 {
		selectors := []uint64{0x6543_5432_4321_3210, 0x0123_7012_6701_5670, 0x3333_2222_1111_0000,
			0x3333_3222_3211_3210, 0x3210_2210_1110_0000, 0x3232_1010_3232_1010}[mode]
		at := d.op(Shl, t, d.op(And, t, src[2], d.u32(3)), d.u32(4))
		src[2] = d.field(d.op(Shr, ptx.U64, d.constant(ptx.U64, selectors), at), 32, 0)
	}
	d.finish(t, d.op(PermuteBytes, t, src...))
}

func (d *decoder) funnelShift() {
	t := d.typeOf(1 << ptx.B32)
	src := d.sources(t)
	left := d.need("l", "r") == 0
	n := d.amounts()(3)
	up, down := d.op(Sub, t, d.u32(32), n), n
	if left {
		up, down = down, up
	}
	d.finish(t, d.op(Or, t, d.op(Shl, t, src[1], up), d.op(Shr, t, src[0], down)))
}

// lop3 expands a truth table into the OR of its minterms.
func (d *decoder) lop3() {
	t := d.typeOf(1 << ptx.B32)
	table, ok := d.operand(4).Immediate(t)
	if !ok {
		d.malformed("needs a constant truth table")
	}
	var literals [3][2]Reg
	for i := range literals {
		r := d.source(i+1, t)
		literals[i] = [2]Reg{d.not(r), r}
	}
	sum := d.u32(0)
	for row := range 8 {
		if table>>row&1 == 1 {
			term := d.op(And, t, d.op(And, t, literals[0][row>>2], literals[1][row>>1&1]), literals[2][row&1])
			sum = d.op(Or, t, sum, term)
		}
	}
	dst, flag := d.pair(d.operand(0))
	if len(d.in.Operands) == 6 {
		merge := And + Op(d.need("and", "or"))
		d.write(flag, ptx.Pred, d.op(merge, ptx.Pred, d.compare(t, sum, arith.Greater, d.u32(0)), d.source(5, ptx.Pred)))
	}
	d.write(dst, t, sum)
}

func (d *decoder) mov() {
	t := d.typeOf(bitTypes | numberTypes | 1<<ptx.Pred | 1<<ptx.B128)
	n := d.vectorLength()
	dst, src := d.operand(0), d.operand(1)
	if t == ptx.B128 {
		n = max(lanesOf(dst), lanesOf(src), 2)
		t = Unsigned(128 / n)
	}
	if n > 1 {
		var values []Reg
		for _, o := range d.elements(src, n) {
			values = append(values, d.copyOf(d.read(&o, t)))
		}
		for i, o := range d.elements(dst, n) {
			d.write(&o, t, values[i])
		}
		return
	}
	n = max(lanesOf(dst), lanesOf(src))
	if n <= 1 {
		d.finish(t, d.read(&d.elements(src, 1)[0], t))
		return
	}
	if n != 2 && n != 4 || t.Width()/n < 8 {
		d.malformed("cannot divide %d bits into %d parts", t.Width(), n)
		return
	}
	part := Unsigned(t.Width() / n)
	if lanesOf(dst) == n {
		whole := d.copyOf(d.read(src, t))
		for i, o := range d.elements(dst, n) {
			d.write(&o, part, d.field(whole, part.Width(), i))
		}
		return
	}
	var parts []Reg
	for _, o := range d.elements(src, n) {
		parts = append(parts, d.read(&o, part))
	}
	d.finish(t, d.pack(parts...))
}

func lanesOf(o *ptx.Operand) int {
	switch {
	case o.Kind == ptx.Vector:
		return len(o.Elems)
	case o.Kind == ptx.Register && o.Component == 0 && o.Var.Type == ptx.B128:
		return 2
	case o.Kind == ptx.Register && o.Component == 0:
		return o.Var.Lanes
	}
	return 1
}

func (d *decoder) vectorLength() int { return 1 << (1 + d.choice("v2", "v4", "v8")) }
