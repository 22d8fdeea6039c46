package ssa

import (
	"math"
	"math/bits"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
)

// facts are bounds on an integer, and its alignment. Bounds checks are dropped because of them, so every rule
// here must be conservative.
//
// The facts that are embedded in a Value hold in every lane, active or not. They are deduced from arithmetic
// alone, except in boundCounter, which also uses a loop's test.
type facts struct {
	Lo, Hi int64 // read as signed
	Zeros  int   // low bits that are zero
}

// A sum of two numbers of up to safeBits bits cannot overflow.
const safeBits = 62

// FitsWord reports that the value survives truncation and sign extension.
func (f facts) FitsWord() bool { return f.Lo >= math.MinInt32 && f.Hi <= math.MaxInt32 }

// fitsBelow reports that only the n lowest bits can be set.
func (f facts) fitsBelow(n int) bool { return f.Lo >= 0 && f.Hi>>n == 0 }

func (f facts) is(n int64) bool { return f.Lo == n && f.Hi == n }

// magnitude is the number of bits in the largest absolute value.
func (f facts) magnitude() int {
	return bits.Len64(max(uint64(max(f.Lo, -f.Lo)), uint64(max(f.Hi, -f.Hi))))
}

// fullRange returns the facts that hold for every value of a kind.
func fullRange(k Kind) facts {
	switch k {
	case Long:
		return facts{Lo: math.MinInt64, Hi: math.MaxInt64}
	case Pred:
		return facts{Lo: -1}
	}
	return facts{Lo: math.MinInt32, Hi: math.MaxInt32}
}

func exactly(n int64) facts { return facts{n, n, bits.TrailingZeros64(uint64(n))} }

func (f facts) union(g facts) facts {
	return facts{min(f.Lo, g.Lo), max(f.Hi, g.Hi), min(f.Zeros, g.Zeros)}
}

// narrowed returns the intersection of two ranges. If that is empty, no thread computes the value, so any
// range is correct and it returns f.
func (f facts) narrowed(g facts) facts {
	both := facts{max(f.Lo, g.Lo), min(f.Hi, g.Hi), max(f.Zeros, g.Zeros)}
	if both.Lo > both.Hi {
		return f
	}
	return both
}

// within returns the facts of a number that has been wrapped to a kind.
func (f facts) within(k Kind) facts {
	if all := fullRange(k); f.Lo < all.Lo || f.Hi > all.Hi {
		f.Lo, f.Hi = all.Lo, all.Hi
	}
	if f.Lo == f.Hi {
		return exactly(f.Lo)
	}
	f.Zeros = min(f.Zeros, 64)
	return f
}

// where returns the part of f that can have a relation to some number in g.
func (f facts) where(relation arith.Relation, g facts, signed bool) facts {
	result := f
	gap := int64(arith.Bit(relation&arith.Equal == 0))
	switch {
	case relation == arith.Equal:
		result.Lo, result.Hi = g.Lo, g.Hi
	case relation == arith.Less|arith.Greater:
		if g.is(f.Lo) && f.Lo < f.Hi {
			result.Lo++
		} else if g.is(f.Hi) && f.Lo < f.Hi {
			result.Hi--
		}
	case relation&arith.Greater == 0 && (signed || g.Lo >= 0) && g.Hi > math.MinInt64:
		result.Hi = g.Hi - gap
		if !signed {
			result.Lo = 0
		}
	case relation&arith.Less == 0 && (signed || f.Lo >= 0 && g.Lo >= 0) && g.Lo < math.MaxInt64:
		result.Lo = g.Lo + gap
	}
	return f.narrowed(result)
}

// deduce returns the facts of all of v's lanes.
func (f *Func) deduce(v *Value) facts {
	return f.deduceFrom(v, func(arg *Value) facts { return arg.facts })
}

// deduceFrom returns v's facts, given those of its arguments.
func (f *Func) deduceFrom(v *Value, of func(*Value) facts) facts {
	known := fullRange(v.Kind)
	switch {
	case v.Op.IsLeaf():
		known = f.deduceLeaf(v)
	case v.Op == Load && v.Size < 4:
		known = facts{Hi: 1<<(8*v.Size) - 1}
	case v.Op == Phi && !v.Block.isHeader():
		known = of(v.Args[0])
		for _, arg := range v.Args[1:] {
			known = known.union(of(arg))
		}
	case v.Op == OnesCount || v.Op == LeadingZeros:
		known = facts{Hi: 32}
	case v.Op == FloatToInt && v.Args[0].real.isWithin(math.MinInt32, math.MaxInt32):
		known = facts{Lo: int64(v.Args[0].real.lo), Hi: int64(v.Args[0].real.hi)}
	case v.Op == Compare:
		known = deduceComparison(v, of(v.Args[0]), of(v.Args[1]))
	case v.Op == Select:
		known = deduceSelection(v, of)
	case v.Op == Extend:
		known = of(v.Args[0])
		if !v.Signed && known.Lo < 0 {
			known.Lo, known.Hi = 0, math.MaxUint32
		}
	case v.Op == Truncate || v.Op == Copy || v.Op == Spread || v.Op == First:
		known = of(v.Args[0])
	case v.Kind == Pred && v.Op >= And && v.Op <= Xor:
		known = deduceLogic(v.Op, of(v.Args[0]), of(v.Args[1]))
	case v.Op >= Add && v.Op <= Shr:
		x := of(v.Args[0])
		known = deduceBinary(v, x, of(v.Args[1]))
		if divisor, signed, ok := divisorOfRemainder(v, of); ok && divisor.Lo > 0 {
			known = known.within(v.Kind).narrowed(deduceRemainder(x, divisor, signed))
		}
	}
	return known.within(v.Kind)
}

func (f *Func) deduceLeaf(v *Value) facts {
	switch v.Op {
	case Const:
		return exactly(v.Aux)
	case Thread:
		table := f.Table(v)
		known := exactly(table[0])
		for _, n := range table {
			known = known.union(exactly(n))
		}
		return known
	case BlockIndex, GridSize:
		if blocks := f.Fixed.Grid[v.Aux]; blocks != 0 && v.Op == BlockIndex {
			return facts{Hi: blocks - 1}
		}
		if most := f.Bounds.Threads[v.Aux]; most != Unbounded {
			return facts{Hi: most / int64(f.launchBlock()[v.Aux])}
		}
		return facts{Hi: math.MaxInt32}
	case FirstRow:
		return facts{Hi: int64(f.MergedFrom[1] - f.Block[alongRows])}
	case Address:
		known := fullRange(Long)
		known.Zeros = f.alignmentZeros(int(v.Aux))
		return known
	case DynamicShared:
		return facts{Hi: isa.MaxSharedBytes}
	case Param:
		if v.Size < 4 {
			return facts{Hi: 1<<(8*v.Size) - 1}
		}
		for _, p := range f.Bounds.Params {
			if p.Extent == (isa.Extent{Offset: int(v.Aux), Size: v.Size}) && p.Most != Unbounded {
				return facts{Hi: p.Most}
			}
		}
	}
	return fullRange(v.Kind)
}

func deduceComparison(v *Value, x, y facts) facts {
	// Numbers of one sign are in the same order whether they are read as signed or not.
	hasOneSign := x.Lo >= 0 && y.Lo >= 0 || x.Hi < 0 && y.Hi < 0
	if !v.Signed && !hasOneSign && isOrder(v.Relation) {
		return fullRange(Pred)
	}
	var possible arith.Relation
	if x.Lo < y.Hi {
		possible |= arith.Less
	}
	if x.Hi > y.Lo {
		possible |= arith.Greater
	}
	if x.Lo <= y.Hi && y.Lo <= x.Hi {
		possible |= arith.Equal
	}
	switch possible & v.Relation {
	case 0:
		return exactly(0)
	case possible:
		return exactly(-1)
	}
	return fullRange(Pred)
}

func deduceSelection(v *Value, of func(*Value) facts) facts {
	switch cond := of(v.Args[0]); {
	case cond.is(0):
		return of(v.Args[2])
	case cond.is(-1):
		return of(v.Args[1])
	}
	return of(v.Args[1]).union(of(v.Args[2]))
}

// deduceLogic returns the facts of a logical operation on predicates. True is -1, so it is less than false.
func deduceLogic(op Op, x, y facts) facts {
	switch {
	case op == And:
		return facts{Lo: max(x.Lo, y.Lo), Hi: max(x.Hi, y.Hi)}
	case op == Or:
		return facts{Lo: min(x.Lo, y.Lo), Hi: min(x.Hi, y.Hi)}
	case x.Lo == x.Hi && y.Lo == y.Hi:
		return exactly(x.Lo ^ y.Lo)
	}
	return fullRange(Pred)
}

// divisorOfRemainder recognises x - x/y*y, also if it divides in words what it multiplies in longs.
func divisorOfRemainder(v *Value, of func(*Value) facts) (divisor facts, signed, ok bool) {
	if v.Op != Sub {
		return facts{}, false, false
	}
	// bare skips the conversions that leave a non-negative number unchanged.
	bare := func(v *Value) *Value {
		for (v.Op == Extend || v.Op == Truncate) && of(v.Args[0]).fitsBelow(31) {
			v = v.Args[0]
		}
		return v
	}
	isEqual := func(x, y *Value) bool { return bare(x) == bare(y) || y.Op == Const && y.Aux > 0 && x.isConst(y.Aux) }
	// A long that is a word plus a constant is truncated by adding the constant to the word.
	isSame := func(word, long *Value) bool {
		word = bare(word)
		areSums := word.Op == Add && long.Op == Add && long.Args[1].Op == Const && word.Args[1].isConst(long.Args[1].Aux)
		return isEqual(word, long) || areSums && of(long).fitsBelow(31) && isEqual(word.Args[0], long.Args[0])
	}
	x, product := v.Args[0], v.Args[1]
	for i := 0; i < 2 && (product.Op == Mul || product.Op == Shl && i == 0); i++ {
		quotient, y := bare(product.Args[i]), product.Args[1-i]
		if len(quotient.Args) != 2 || !isSame(quotient.Args[0], x) || !isSame(quotient.Args[1], y) {
			continue
		}
		if product.Op == Mul && quotient.Op == Div {
			return of(y), quotient.Signed, true
		}
		if product.Op == Shl && quotient.Op == Shr && y.Op == Const && y.Aux < 31 {
			return exactly(1 << y.Aux), false, true
		}
	}
	return facts{}, false, false
}

func deduceRemainder(x, divisor facts, signed bool) facts {
	if signed && x.Lo < 0 {
		return facts{Lo: 1 - divisor.Hi, Hi: divisor.Hi - 1}
	}
	return facts{Hi: divisor.Hi - 1}
}

// deduceBinary returns the facts of an operation's true result, before it is wrapped.
func deduceBinary(v *Value, x, y facts) facts {
	known := fullRange(Long)
	nonNegative := x.Lo >= 0 && y.Lo >= 0
	switch op := v.Op; {
	case op == Shl && y.Lo >= 0 && y.Hi < safeBits:
		return deduceBinary(&Value{Op: Mul}, x, facts{1 << y.Lo, 1 << y.Hi, int(y.Lo)})
	case op == Mul:
		if x.magnitude()+y.magnitude() <= safeBits {
			corners := []int64{x.Lo * y.Lo, x.Lo * y.Hi, x.Hi * y.Lo, x.Hi * y.Hi}
			known.Lo, known.Hi = slices.Min(corners), slices.Max(corners)
		}
		known.Zeros = x.Zeros + y.Zeros
		return known
	case op == MulHigh && nonNegative && v.Kind == Word:
		return facts{Lo: x.Lo * y.Lo >> 32, Hi: x.Hi * y.Hi >> 32}
	case op == Shr && y.Lo == y.Hi && y.Lo > 0 && y.Lo < int64(v.Kind.Bits()):
		if v.Signed || x.Lo >= 0 {
			return facts{x.Lo >> y.Lo, x.Hi >> y.Lo, max(x.Zeros-int(y.Lo), 0)}
		}
		return facts{Hi: fullRange(v.Kind).Hi >> (y.Lo - 1)}
	case op == Shr && x.Lo >= 0:
		return facts{Hi: x.Hi}
	case op == Div && nonNegative && y.Lo > 0:
		return facts{Lo: x.Lo / y.Hi, Hi: x.Hi / y.Lo}
	case op == Shl || op == Shr || op == Div || op == MulHigh:
		return known
	case op == Xor && y.is(-1):
		return facts{Lo: ^x.Hi, Hi: ^x.Lo}
	case op == And && x.Lo == x.Hi && y.Lo == y.Hi:
		return exactly(x.Lo & y.Lo)
	case op == And:
		for _, operand := range []facts{x, y} {
			if operand.Lo >= 0 {
				known.Lo, known.Hi = 0, min(known.Hi, operand.Hi)
			}
		}
		known.Zeros = max(x.Zeros, y.Zeros)
		return known
	case op == Add && max(x.magnitude(), y.magnitude()) <= safeBits:
		known.Lo, known.Hi = x.Lo+y.Lo, x.Hi+y.Hi
	case op == Sub && max(x.magnitude(), y.magnitude()) <= safeBits:
		known.Lo, known.Hi = x.Lo-y.Hi, x.Hi-y.Lo
	case (op == Or || op == Xor) && nonNegative:
		known.Lo, known.Hi = 0, int64(1<<bits.Len64(uint64(x.Hi|y.Hi))-uint64(1))
	case op == Min && (v.Signed || nonNegative):
		known.Lo = min(x.Lo, y.Lo)
		known.Hi = min(x.Hi, y.Hi)
	case op == Min && y.Lo >= 0:
		known.Lo, known.Hi = 0, y.Hi
	case op == Max && (v.Signed || nonNegative):
		known.Lo = max(x.Lo, y.Lo)
		known.Hi = max(x.Hi, y.Hi)
	}
	known.Zeros = min(x.Zeros, y.Zeros)
	return known
}
