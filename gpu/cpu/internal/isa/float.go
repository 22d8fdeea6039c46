package isa

import (
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

func (d *decoder) rounding() arith.Rounding {
	// An exact result is within the error bound of every approximate form.
	d.choice("approx", "full")
	return arith.Rounding(max(0, d.choice("rn", "rz", "rm", "rp")))
}

// flusher consumes .ftz, and returns a function that flushes a subnormal value. Without .ftz, the function
// returns its value unchanged.
func (d *decoder) flusher() func(ptx.Type, Reg) Reg {
	ftz := d.flag("ftz")
	d.ignoresSubnormals = ftz
	return func(t ptx.Type, r Reg) Reg {
		if !ftz {
			return r
		}
		return d.op(Flush, t, r)
	}
}

// limiter consumes .sat or .relu, and returns a function that clamps a result accordingly.
func (d *decoder) limiter() func(ptx.Type, Reg) Reg {
	limit := d.choice("sat", "relu")
	return func(t ptx.Type, r Reg) Reg {
		zero := d.real(t, 0)
		switch limit {
		case 0:
			return d.op(Min, t, d.op(Max, t, r, zero), d.real(t, 1))
		case 1:
			return d.pick(d.compare(t, r, arith.Greater|arith.Unordered, zero), r, zero)
		}
		return r
	}
}

// partType returns the type of each half of a packed type, or else t.
func partType(t ptx.Type) ptx.Type {
	switch t {
	case ptx.F16x2:
		return ptx.F16
	case ptx.BF16x2:
		return ptx.BF16
	case ptx.F32x2:
		return ptx.F32
	case ptx.U16x2:
		return ptx.U16
	case ptx.S16x2:
		return ptx.S16
	}
	return t
}

// parts applies f to its operands, or to each half of packed ones.
func (d *decoder) parts(t ptx.Type, src []Reg, f func(ptx.Type, []Reg) Reg) []Reg {
	if partType(t) == t {
		return []Reg{f(t, src)}
	}
	var results []Reg
	for i := range 2 {
		var halves []Reg
		for _, r := range src {
			halves = append(halves, d.field(r, t.Width()/2, i))
		}
		results = append(results, f(partType(t), halves))
	}
	return results
}

func (d *decoder) eachPart(t ptx.Type, f func(ptx.Type, []Reg) Reg) {
	d.finish(t, d.pack(d.parts(t, d.sources(t), f)...))
}

func (d *decoder) float(op Op, t ptx.Type) {
	rounding := d.rounding()
	flush := d.flusher()
	limit := d.limiter()
	compute := func(t ptx.Type, src []Reg) Reg {
		return limit(t, flush(t, d.result(t, Instr{Op: op, Type: t, Rounding: rounding}, src...)))
	}
	if op == Min || op == Max {
		compute = d.extremum(op)
	}
	d.finish(t, d.pack(d.parts(t, d.floatSources(t), func(t ptx.Type, src []Reg) Reg {
		for i := range src {
			src[i] = flush(t, src[i])
		}
		return compute(t, src)
	})...))
}

// floatSources widens all but the last operand of a mixed-precision form.
func (d *decoder) floatSources(t ptx.Type) (src []Reg) {
	if t != ptx.F32 || len(d.types) == 0 {
		return d.sources(t)
	}
	narrow := d.typeOf(1<<ptx.F16 | 1<<ptx.BF16)
	last := len(d.in.Operands) - 1
	for i := 1; i < last; i++ {
		src = append(src, d.result(t, Instr{Op: Convert, Type: t, From: narrow}, d.source(i, narrow)))
	}
	return append(src, d.source(last, t))
}

func (d *decoder) extremum(op Op) func(ptx.Type, []Reg) Reg {
	keepsNaN := d.flag("NaN")
	ofMagnitudes := d.flag("abs")
	xorsSigns := d.flag("xorsign")
	return func(t ptx.Type, src []Reg) Reg {
		u := Unsigned(t.Width())
		operands := slices.Clone(src)
		for i := 0; ofMagnitudes && i < len(src); i++ {
			operands[i] = d.onSignBit(And, t, src[i])
		}
		r := operands[0]
		for _, next := range operands[1:] {
			picked := d.op(op, t, r, next)
			if keepsNaN {
				picked = d.pick(d.compare(t, r, arith.Unordered, next), d.real(t, math.NaN()), picked)
			}
			r = picked
		}
		if xorsSigns {
			r = d.op(Or, u, r, d.op(And, u, d.op(Xor, u, src[0], src[1]), d.constant(u, arith.SignBit(t))))
		}
		return r
	}
}

func (d *decoder) reciprocal(ofRoot bool) {
	t := d.typeOf(fullFloats)
	rounding, flush := d.rounding(), d.flusher()
	a := flush(t, d.source(1, t))
	if ofRoot {
		a = d.op(Sqrt, t, a)
	}
	d.finish(t, flush(t, d.result(t, Instr{Op: Div, Type: t, Rounding: rounding}, d.real(t, 1), a)))
}

// onSignBit clears a float's sign when op is And, and flips it when op is Xor.
func (d *decoder) onSignBit(op Op, t ptx.Type, r Reg) Reg {
	mask := arith.SignBit(t)
	if op == And {
		mask = ^mask
	}
	return d.op(op, Unsigned(t.Width()), r, d.constant(t, mask))
}

func (d *decoder) copysign() {
	t := d.typeOf(fullFloats)
	u := Unsigned(t.Width())
	sign := d.op(And, u, d.source(1, t), d.constant(t, arith.SignBit(t)))
	d.finish(t, d.op(Or, u, sign, d.onSignBit(And, t, d.source(2, t))))
}
