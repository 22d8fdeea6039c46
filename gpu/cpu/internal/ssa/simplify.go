package ssa

import (
	"math/bits"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// simplify returns something simpler that equals v, or nil. It may also put v
// itself in a standard form, with a constant as the last argument.
func (b *builder) simplify(v *Value) *Value {
	if !v.Op.hasScalarForm() || v.Op == Copy {
		return nil
	}
	x := v.Args[0]
	switch v.Op {
	case Select:
		return b.simplifySelect(v)
	case Extend:
		return b.simplifyExtend(v)
	case OnesCount, LeadingZeros, First, Below:
		return nil
	case LowOnes:
		if x.Op == Const {
			return b.word(1<<x.Aux - 1)
		}
		return nil
	case Truncate:
		if x.Op == Extend {
			return x.Args[0]
		}
		if x.Op == Const {
			return b.constant(Word, x.Aux)
		}
		if x.Op == Param {
			return b.leaf(leafKey{op: Param, kind: Word, aux: x.Aux, size: x.Size})
		}
		if isWidened(x) {
			return b.op(Add, x.Args[0].Args[0], b.word(x.Args[1].Aux))
		}
		return nil
	}

	y := v.Args[1]
	if x.Op == Const && y.Op == Const {
		return b.constant(v.Kind, operationOf(v)([3]int64{x.Aux, y.Aux}))
	}
	if x.Op == Const && v.Op != Sub && v.Op != Div && v.Op != Shl && v.Op != Shr {
		x, y, v.Relation = y, x, v.Relation.Swapped()
		v.Args = []*Value{x, y}
	}
	if v.Op == Compare {
		v.Signed = v.Signed || x.Lo >= 0 && y.Lo >= 0
	}
	if known := b.f.deduce(v); known.Lo == known.Hi {
		return b.constant(v.Kind, known.Lo)
	}
	if v.Op == Compare {
		if !v.Signed && v.Relation == arith.Less && y.Op == Const && y.Aux > 0 {
			// Vectors of unsigned words test this more cheaply.
			return b.compare(x, arith.Less|arith.Equal, b.constant(y.Kind, y.Aux-1), asUnsigned)
		}
		return nil
	}
	if simpler := b.moveConstantOut(v, x, y); simpler != nil {
		return simpler
	}
	if simpler := b.simplifyByFacts(v, x, y); simpler != nil || y.Op != Const {
		return simpler
	}
	return b.simplifyByConstant(v, x, y)
}

// operationOf returns what an operation with a scalar form computes.
func operationOf(v *Value) func([3]int64) int64 {
	switch v.Op {
	case Select:
		return func(x [3]int64) int64 { return x[2] ^ (x[1]^x[2])&x[0] }
	case Extend, Truncate:
		if v.Signed {
			return func(x [3]int64) int64 { return x[0] }
		}
		return func(x [3]int64) int64 { return int64(uint32(x[0])) }
	}
	in := isa.Instr{Op: isa.Compare, Type: isa.Unsigned(v.Args[0].Kind.Bits()), Relation: v.Relation}
	for source, op := range integerOps {
		if op == v.Op {
			in.Op = source
		}
	}
	if v.Signed {
		in.Type = isa.Signed(in.Type.Width())
	}
	mask := arith.Mask(in.Type)
	compute := isa.Semantics(&in)
	return func(x [3]int64) int64 { return int64(compute(uint64(x[0])&mask, uint64(x[1])&mask, 0, 0)) }
}

func (b *builder) simplifySelect(v *Value) *Value {
	switch cond, ifTrue, ifFalse := v.Args[0], v.Args[1], v.Args[2]; {
	case cond.isConst(0):
		return ifFalse
	case cond.Op == Const || ifTrue == ifFalse:
		return ifTrue
	case cond.Op == Xor && cond.Args[1].isConst(-1):
		return b.pick(cond.Args[0], ifFalse, ifTrue)
	case ifFalse.Op == Select && areOpposite(cond, ifFalse.Args[0]):
		// Each arm of a branch assigned the variable under its own condition.
		return b.pick(ifFalse.Args[0], ifFalse.Args[1], ifTrue)
	case ifTrue.Op == Select && ifTrue.Args[0] == cond && !ifTrue.isExtremum:
		return b.pick(cond, ifTrue.Args[1], ifFalse)
	case ifFalse.Op == Select && ifFalse.Args[0] == cond && !ifFalse.isExtremum:
		return b.pick(cond, ifTrue, ifFalse.Args[2])
	case cond.Op == FCompare && cond.Relation == arith.Unordered:
		// Go's min and max test both operands for NaN, around an instruction that tests each.
		if simpler := withoutNaNTests(ifFalse, cond.Args); simpler != ifFalse {
			return b.pick(cond, ifTrue, simpler)
		}
	}
	return nil
}

// areOpposite reports two comparisons of which exactly one holds.
func areOpposite(x, y *Value) bool {
	outcomes := arith.Less | arith.Equal | arith.Greater
	if x.Op == FCompare {
		outcomes |= arith.Unordered
	}
	isComparison := x.Op == Compare || x.Op == FCompare
	return isComparison && x.Op == y.Op && x.Signed == y.Signed && x.Relation^y.Relation == outcomes && slices.Equal(x.Args, y.Args)
}

// withoutNaNTests simplifies v, given that the values in numbers are not NaNs.
func withoutNaNTests(v *Value, numbers []*Value) *Value {
	inner := v
	if v.Op == Canonical {
		inner = v.Args[0]
	}
	for inner.Op == Select && inner.isExtremum && slices.Contains(numbers, inner.Args[0].Args[0]) {
		inner = inner.Args[2]
		if !inner.isExtremum {
			return inner // both operands were tested, so it is no NaN either
		}
	}
	return v
}

// isWidened reports whether v is an extended word, perhaps plus a constant, as simplifyExtend produces.
func isWidened(v *Value) bool {
	return v.Op == Extend || v.Op == Add && v.Args[0].Op == Extend && v.Args[1].Op == Const
}

func (b *builder) simplifyExtend(v *Value) *Value {
	x := v.Args[0]
	v.Signed = v.Signed && x.Lo < 0
	switch {
	case x.Op == Const && v.Signed:
		return b.constant(Long, x.Aux)
	case x.Op == Const:
		return b.constant(Long, int64(uint32(x.Aux)))
	case x.Op == Add && x.Args[1].Op == Const && (v.Signed || x.Lo >= 0):
		// Moving the constant out lets neighbouring accesses share an address.
		if term, n := x.Args[0], x.Args[1].Aux; (facts{Lo: term.Lo + n, Hi: term.Hi + n}).FitsWord() {
			return b.op(Add, b.widen(term, asSigned), b.constant(Long, n))
		}
	}
	return nil
}

// moveConstantOut makes a constant the last term of a long. Indices such as (y+1)*width + x then differ
// from their neighbours by that term alone.
func (b *builder) moveConstantOut(v, x, y *Value) *Value {
	hasConstant := func(v *Value) bool { return v.Op == Add && v.Args[1].Op == Const }
	switch {
	case v.Kind != Long:
	case v.Op == Sub && hasConstant(x) && x.Args[0] == y:
		// In any other (a+c) - y the constant stays inside, so that a remainder can still be recognised.
		return x.Args[1]
	case (v.Op == Mul || v.Op == Shl) && y.Op == Const && hasConstant(x):
		return b.op(Add, b.op(v.Op, x.Args[0], y), b.op(v.Op, x.Args[1], y))
	case v.Op == Add && y.Op != Const && hasConstant(x):
		return b.op(Add, b.op(Add, x.Args[0], y), x.Args[1])
	case (v.Op == Add || v.Op == Sub) && x.Op != Const && hasConstant(y):
		return b.op(v.Op, b.op(v.Op, x, y.Args[0]), y.Args[1])
	}
	return nil
}

func (b *builder) simplifyByFacts(v, x, y *Value) *Value {
	ordered := v.Signed || x.Lo >= 0 && y.Lo >= 0
	switch {
	case x == y && (v.Op == And || v.Op == Or):
		return x
	case v.Op == Or && v.Kind != Pred && (x.fitsBelow(y.Zeros) || y.fitsBelow(x.Zeros)):
		// Compilers write a sum of disjoint bits as an or, which hides its stride.
		return b.op(Add, x, y)
	case ordered && (v.Op == Min && x.Hi <= y.Lo || v.Op == Max && x.Lo >= y.Hi):
		return x
	case ordered && (v.Op == Min && y.Hi <= x.Lo || v.Op == Max && y.Lo >= x.Hi):
		return y
	case v.Op == Div && v.Kind == Long && x.fitsBelow(31) && y.fitsBelow(31) && !isPowerOfTwo(y):
		// Words divide faster. The sign extends a zero divisor's all ones.
		return b.widen(b.signedOp(Div, asSigned, b.narrow(ptx.U32, x), b.narrow(ptx.U32, y)), asSigned)
	case v.Op == Shr && x.Lo >= 0:
		v.Signed = false
	}
	return nil
}

func isPowerOfTwo(v *Value) bool { return v.Op == Const && v.Aux > 0 && v.Aux&(v.Aux-1) == 0 }

func (b *builder) simplifyByConstant(v, x, y *Value) *Value {
	log2 := func() *Value { return b.constant(Word, int64(bits.TrailingZeros64(uint64(y.Aux)))) }
	switch n := y.Aux; {
	case n == 0 && (v.Op == Mul || v.Op == And), n == -1 && v.Op == Or:
		return y
	case n == 0 && (v.Op == Add || v.Op == Or || v.Op == Xor || v.Op == Shl || v.Op == Shr):
		return x
	case v.Op == And && (n == -1 || x.fitsBelow(bits.TrailingZeros64(^uint64(n)))):
		return x
	case v.Op == Shr && x.fitsBelow(int(n)):
		return b.constant(v.Kind, 0)
	case v.Op == Sub:
		return b.op(Add, x, b.constant(v.Kind, -n))
	case v.Op == Mul && isPowerOfTwo(y):
		return b.op(Shl, x, log2())
	case v.Op == Div && isPowerOfTwo(y) && (!v.Signed || x.Lo >= 0):
		return b.op(Shr, x, log2())
	case v.Op == Div && isPowerOfTwo(y):
		sign := b.signedOp(Shr, asSigned, x, b.word(int64(v.Kind.Bits()-1)))
		return b.signedOp(Shr, asSigned, b.op(Add, x, b.op(And, sign, b.constant(v.Kind, n-1))), log2())
	case v.Op == x.Op && (v.Op == Add || v.Op == Xor || v.Op == And) && x.Args[1].Op == Const:
		return b.emit(&Value{Op: v.Op, Kind: v.Kind}, x.Args[0], b.op(v.Op, x.Args[1], y))
	}
	return nil
}
