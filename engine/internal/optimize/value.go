package optimize

import (
	"math"
	"math/bits"
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// expression identifies a value by its operation and operands. It is the key for sharing common subexpressions.
type expression struct {
	op    tree.Op
	t     tree.Type
	imm   uint64
	epoch uint64 // of a Load
	args  [3]*tree.Node
}

// isConstant reports whether n is the constant with these bits.
func isConstant(n *tree.Node, bits uint64) bool {
	return n.Op == tree.Const && n.Imm == n.Type.Wrap(bits)
}

func (s *simplifier) leaf(op tree.Op, t tree.Type, imm uint64) *tree.Node {
	key := expression{op: op, t: t, imm: imm}
	n := s.leaves[key]
	if n == nil {
		n = s.node(op, t, imm)
		s.leaves[key] = n
		s.out.ranges[n.ID] = s.leafRange(n)
	}
	return n
}

func (s *simplifier) constant(t tree.Type, bits uint64) *tree.Node {
	return s.leaf(tree.Const, t, t.Wrap(bits))
}

func (s *simplifier) boolConstant(v bool) *tree.Node {
	if v {
		return s.constant(tree.Bool, 1)
	}
	return s.constant(tree.Bool, 0)
}

// emitOnce emits an expression, unless it has been computed already.
func (s *simplifier) emitOnce(e expression) *tree.Node {
	n := s.available.get(e)
	if n == nil {
		args := e.args[:]
		if end := slices.Index(args, nil); end >= 0 {
			args = args[:end]
		}
		n = s.emit(e.op, e.t, e.imm, slices.Clone(args)...)
		s.out.ranges[n.ID] = s.rangeAt(n, rangeDepth+1)
		s.available.set(e, n)
	}
	return s.constantIfKnown(n)
}

func (s *simplifier) not(x *tree.Node) *tree.Node { return s.compute(tree.Not, tree.Bool, x) }

func (s *simplifier) convert(x *tree.Node, to tree.Type) *tree.Node {
	if x.Type == to {
		return x
	}
	return s.compute(tree.Convert, to, x)
}

// compute returns the cheapest node that it can find for a pure operation.
func (s *simplifier) compute(op tree.Op, t tree.Type, args ...*tree.Node) *tree.Node {
	e := expression{op: op, t: t}
	constants := [3]uint64{}
	allConstant := true
	for i, arg := range args {
		e.args[i] = arg
		constants[i] = arg.Imm
		allConstant = allConstant && arg.Op == tree.Const
	}
	if allConstant {
		if result, ok := fold(op, t, args[0].Type, constants); ok {
			return s.constant(t, result)
		}
	} else if commutes(op) && args[0].Op == tree.Const {
		e.args[0], e.args[1] = args[1], args[0]
	}
	if simpler := s.rewrite(e); simpler != nil {
		return simpler
	}
	if s.final {
		if narrower := s.narrow(e, len(args)); narrower != nil {
			return narrower
		}
	}
	if (op == tree.Div || op == tree.Rem) && t.IsInteger() && !(valueRange{-1, -1}).within(s.rangeOf(e.args[1])) {
		e.imm = tree.NotMinusOne
	}
	if op == tree.Convert && isWide(t) && args[0].Type == tree.I32 && s.rangeOf(args[0]).lo >= 0 {
		e.imm = tree.NotNegative
	}
	n := s.emitOnce(e)
	if s.forGPU() {
		s.refineByOrder(n)
	}
	return n
}

func commutes(op tree.Op) bool {
	return op == tree.Add || op == tree.Mul || op == tree.And || op == tree.Or || op == tree.Xor || op == tree.Eq || op == tree.Ne
}

// rewrite applies algebraic identities, and returns nil if none fits.
func (s *simplifier) rewrite(e expression) *tree.Node {
	x, y := e.args[0], e.args[1]
	switch {
	case e.op == tree.Select:
		return s.rewriteSelect(x, y, e.args[2])
	case e.op == tree.DotProduct:
		return nil
	case e.op == tree.Convert:
		return s.rewriteConversion(e.t, x)
	case e.op == tree.Bitcast && x.Op == tree.Bitcast && x.Args[0].Type == e.t, e.op == tree.Not && x.Op == tree.Not:
		return x.Args[0]
	case e.op == tree.Not && x.Op.IsComparison() && !x.Args[0].Type.IsFloat():
		op, a, b := opposite(x.Op, x.Args[0], x.Args[1])
		return s.compute(op, tree.Bool, a, b)
	case e.op == tree.Not && x.Op == tree.And && e.t == tree.Bool && s.forGPU():
		// By De Morgan's law. Each part of a loop's test then appears as a separate exit condition.
		return s.compute(tree.Or, tree.Bool, s.not(x.Args[0]), s.not(x.Args[1]))
	case e.op.IsComparison() && x.Type.IsInteger():
		if holds, known := s.decideComparison(e.op, x, y); known {
			return s.boolConstant(holds)
		}
	case e.op.IsComparison() && !x.Type.IsFloat() && x == y:
		return s.boolConstant(e.op == tree.Eq)
	case e.op == tree.Div && e.t.IsFloat() && y.Op == tree.Const:
		// Only the reciprocal of a power of two is exact.
		divisor := e.t.FloatValue(y.Imm)
		inverse := e.t.FloatBits(1 / divisor)
		if fraction, _ := math.Frexp(divisor); math.Abs(fraction) == 0.5 && e.t.FloatValue(inverse)*divisor == 1 {
			return s.compute(tree.Mul, e.t, x, s.constant(e.t, inverse))
		}
	case y != nil && !e.op.IsComparison() && !e.t.IsFloat():
		return s.rewriteBinary(e.op, e.t, x, y)
	}
	return nil
}

func (s *simplifier) rewriteSelect(condition, yes, no *tree.Node) *tree.Node {
	switch {
	case isConstant(condition, 1) || yes == no:
		return yes
	case isConstant(condition, 0):
		return no
	case condition.Op == tree.Not:
		return s.compute(tree.Select, yes.Type, condition.Args[0], no, yes)
	case yes.Type != tree.Bool:
		return nil
	case s.contradicts(no, condition, false, true):
		return s.compute(tree.And, tree.Bool, condition, yes)
	case s.contradicts(yes, condition, true, false):
		return s.compute(tree.Or, tree.Bool, condition, no)
	case s.contradicts(yes, condition, true, true):
		return s.compute(tree.And, tree.Bool, s.not(condition), no)
	case s.contradicts(no, condition, false, false):
		return s.compute(tree.Or, tree.Bool, s.not(condition), yes)
	default:
		return s.compute(tree.Or, tree.Bool,
			s.compute(tree.And, tree.Bool, condition, yes), s.compute(tree.And, tree.Bool, s.not(condition), no))
	}
}

func (s *simplifier) rewriteConversion(to tree.Type, x *tree.Node) *tree.Node {
	if x.Op != tree.Convert {
		return nil
	}
	switch inner := x.Args[0]; {
	case to.IsInteger() && x.Type.IsInteger() && inner.Type.IsInteger() && (to.Size() <= x.Type.Size() || s.cannotWrap(x)):
		return s.convert(inner, to)
	case to == tree.F32 && inner.Type == tree.F32 && x.Type == tree.F64:
		return inner
	default:
		return nil
	}
}

// rewriteBinary is rewrite for a binary operation on integers or bools. If the operation commutes, any constant
// is already on the right.
func (s *simplifier) rewriteBinary(op tree.Op, t tree.Type, x, y *tree.Node) *tree.Node {
	ones := isConstant(y, math.MaxUint64) || (t == tree.Bool && isConstant(y, 1))
	switch {
	case isConstant(y, 0) && (op == tree.Add || op == tree.Sub || op == tree.Or || op == tree.Xor || op == tree.Shl || op == tree.Shr),
		isConstant(y, 1) && (op == tree.Mul || op == tree.Div), ones && op == tree.And,
		x == y && (op == tree.And || op == tree.Or || op == tree.Min || op == tree.Max):
		return x
	case isConstant(y, 0) && (op == tree.Mul || op == tree.And), ones && op == tree.Or:
		return y
	case x == y && (op == tree.Sub || op == tree.Xor):
		return s.constant(t, 0)
	case t == tree.Bool:
		return nil
	case op == tree.Sub && x.Op == tree.Add && x.Args[0] == y:
		return x.Args[1]
	case op == tree.Min || op == tree.Max:
		if holds, known := s.decideComparison(tree.Le, x, y); known && holds == (op == tree.Min) {
			return x
		} else if known {
			return y
		}
	case y.Op == tree.Const:
		return s.rewriteByConstant(op, t, x, y.Imm)
	}
	return nil
}

func (s *simplifier) rewriteByConstant(op tree.Op, t tree.Type, x *tree.Node, c uint64) *tree.Node {
	powerOfTwo := bits.OnesCount64(c) == 1 && (!t.IsSigned() || (int64(c) > 0 && s.rangeOf(x).lo >= 0))
	switch {
	case op == tree.Sub:
		return s.compute(tree.Add, t, x, s.constant(t, -c))
	case op == tree.Add && x.Op == tree.Add && x.Args[1].Op == tree.Const:
		return s.compute(tree.Add, t, x.Args[0], s.constant(t, x.Args[1].Imm+c))
	case op == tree.Div && powerOfTwo:
		return s.compute(tree.Shr, t, x, s.constant(tree.U32, uint64(bits.TrailingZeros64(c))))
	case op == tree.Rem && powerOfTwo:
		return s.compute(tree.And, t, x, s.constant(t, c-1))
	case op == tree.And && c&(c+1) == 0 && s.rangeOf(x).within(valueRange{0, int64(c)}):
		return x
	case !s.forGPU() || x.Op != tree.Add || x.Args[1].Op != tree.Const:
		return nil
	// The next two cases reveal that e%8 and e/8 differ by constants between unrolled iterations.
	case op == tree.And && c&(c+1) == 0 && x.Args[1].Imm&c == 0:
		return s.compute(op, t, x.Args[0], s.constant(t, c))
	case op == tree.Shr && uint64(bits.TrailingZeros64(x.Args[1].Imm)) >= c && s.addsNonNegatives(x):
		shifted := s.compute(op, t, x.Args[0], s.constant(tree.U32, c))
		return s.compute(tree.Add, t, shifted, s.constant(t, x.Args[1].Imm>>c))
	default:
		return nil
	}
}

// addsNonNegatives reports whether a sum does not wrap, and neither term is negative.
func (s *simplifier) addsNonNegatives(sum *tree.Node) bool {
	return s.cannotWrap(sum) && s.rangeOf(sum.Args[0]).lo >= 0 && s.rangeOf(sum.Args[1]).lo >= 0
}

// offset returns the address base + index*stride. It adds the constant part last, so that neighbouring accesses
// visibly share the rest, and the constant can become an instruction's displacement.
func (s *simplifier) offset(base, index *tree.Node, stride uint64) *tree.Node {
	var bytes uint64
	if inner, by := base.Displacement(); inner != base {
		base, bytes = inner, uint64(by)
	}
	index = s.stripConversions(index)
	if index.Op == tree.Add && index.Args[1].Op == tree.Const && s.canSplitIndex(base.Type, index) {
		bytes += index.Args[1].Imm * stride
		index = s.stripConversions(index.Args[0])
	}
	if index.Op == tree.Const || stride == 0 {
		bytes += index.Imm * stride
	} else {
		if s.final {
			index = s.narrowIndex(base.Type, index)
		}
		base = s.emitOnce(expression{op: tree.Offset, t: base.Type, imm: stride, args: [3]*tree.Node{base, index}})
	}
	if bytes == 0 {
		return base
	}
	return s.emitOnce(expression{op: tree.Offset, t: base.Type, imm: 1, args: [3]*tree.Node{base, s.constant(tree.I64, bytes)}})
}

// canSplitIndex reports whether the two terms of an index can be added to an address one after the other. The
// intermediate address may be out of bounds, which is safe only for the 64-bit address of a buffer.
func (s *simplifier) canSplitIndex(space tree.Type, sum *tree.Node) bool {
	if space == tree.Global {
		return isWide(sum.Type) || s.cannotWrap(sum)
	}
	return s.cannotWrap(sum) && s.rangeOf(sum.Args[0]).lo >= 0 && int64(sum.Args[1].Imm) > 0
}
