package optimize

import "github.com/vyre-runtime/vyre/engine/internal/tree"

// This file moves arithmetic from 64 bits to 32 where the ranges allow it. A
// narrowed value is widened again at once, and the conversions between two
// narrowed operations cancel.

func isWide(t tree.Type) bool { return t == tree.I64 || t == tree.U64 }

// narrowType returns a 32-bit type that holds a range, or else t.
func narrowType(t tree.Type, values valueRange) tree.Type {
	for _, candidate := range [...]tree.Type{tree.I32, tree.U32} {
		if values.within(rangeOfType(candidate)) {
			return candidate
		}
	}
	return t
}

func (s *simplifier) narrowest(x *tree.Node) *tree.Node {
	x = s.stripConversions(x)
	if isWide(x.Type) {
		return s.convert(x, narrowType(x.Type, s.rangeOf(x)))
	}
	return x
}

// narrowIndex returns an index in 32 bits if it fits. An index into shared memory always fits, since shared
// addresses have 32 bits.
func (s *simplifier) narrowIndex(space tree.Type, index *tree.Node) *tree.Node {
	if space == tree.Shared && isWide(index.Type) {
		return s.convert(index, tree.I32)
	}
	return s.narrowest(index)
}

// narrowCoordinates expresses the thread's 64-bit coordinates in terms of the device's 32-bit registers.
func (s *simplifier) narrowCoordinates() {
	widen := func(op tree.Op, imm uint64) *tree.Node {
		wide := s.convert(s.leaf(op, tree.I32, imm), tree.I64)
		s.leaves[expression{op: op, t: tree.I64, imm: imm}] = wide
		return wide
	}
	widen(tree.Lane, 0)
	for axis := range uint64(3) {
		of := func(c tree.Coordinate) *tree.Node { return widen(tree.Builtin, c.Along(axis)) }
		of(tree.GridDim)
		start := s.compute(tree.Mul, tree.I64, of(tree.BlockID), of(tree.BlockDim))
		s.leaves[expression{op: tree.Builtin, t: tree.I64, imm: tree.GlobalID.Along(axis)}] = s.compute(tree.Add, tree.I64, start, of(tree.LocalID))
	}
}

// modular reports whether the low bits of an operation's result depend only on
// the low bits of its operands.
func modular(op tree.Op) bool {
	switch op {
	case tree.Add, tree.Sub, tree.Mul, tree.And, tree.Or, tree.Xor, tree.Neg, tree.Not, tree.Shl, tree.Select:
		return true
	default:
		return false
	}
}

// narrow returns a 32-bit equivalent of an operation, or nil if the operation is best left as it is.
func (s *simplifier) narrow(e expression, arity int) *tree.Node {
	args := e.args[:arity]
	x, last := args[0], args[arity-1]
	switch {
	case e.op == tree.Convert && isWide(x.Type):
		return s.narrowConversion(e.t, x)
	case e.op.IsComparison() && isWide(x.Type):
		both := s.rangeOf(x).union(s.rangeOf(last))
		if t := narrowType(x.Type, both); t != x.Type {
			if x.Type == tree.U64 && both.lo < 0 {
				t = tree.U32 // the negative values stay above the others
			}
			return s.compute(e.op, tree.Bool, s.convert(x, t), s.convert(last, t))
		}
	case (e.op == tree.Shl || e.op == tree.Shr) && isWide(last.Type):
		if last.Op != tree.Const && s.rangeOf(last).within(rangeOfType(tree.U32)) {
			return s.compute(e.op, e.t, x, s.convert(last, tree.U32))
		}
		count := s.compute(tree.Min, tree.U64, last, s.constant(tree.U64, 64))
		return s.compute(e.op, e.t, x, s.convert(count, tree.U32))
	case e.t.IsInteger() && e.op != tree.Convert && e.op != tree.Bitcast:
		return s.narrowArithmetic(e.op, e.t, args)
	}
	return nil
}

func (s *simplifier) narrowArithmetic(op tree.Op, t tree.Type, args []*tree.Node) *tree.Node {
	result, _ := s.resultRangeAt(op, t, args, rangeDepth)
	operands := s.rangeOf(args[0])
	if op != tree.Shr {
		operands = operands.union(s.rangeOf(args[len(args)-1]))
	}
	divides := op == tree.Div || op == tree.Rem
	computedType := t
	switch {
	case divides && operands.lo >= 0 && t.Size() >= 4: // Unsigned division is cheaper.
		computedType = tree.U64
		if operands.within(rangeOfType(tree.U32)) {
			computedType = tree.U32
		}
	case !isWide(t):
	case modular(op):
		computedType = narrowType(t, result)
	case (divides || op == tree.Shr || op == tree.Min || op == tree.Max) && (t == tree.I64 || operands.lo >= 0):
		computedType = narrowType(t, result.union(operands))
	}
	if computedType != t {
		narrowed := s.computeIn(computedType, op, args)
		s.refine(narrowed, result)
		return s.convert(narrowed, t)
	}
	if op == tree.Add && s.forGPU() {
		return s.regroup(args[0], args[1])
	}
	if factor := narrowType(t, operands); op == tree.Mul && isWide(t) && factor != t {
		if operands.lo >= 0 {
			factor = tree.U32
		}
		return s.compute(tree.MulWide, t, s.convert(args[0], factor), s.convert(args[1], factor))
	}
	return nil
}

// computeIn does an operation in another type, to which it converts all but a
// condition and a shift's count.
func (s *simplifier) computeIn(t tree.Type, op tree.Op, args []*tree.Node) *tree.Node {
	converted := make([]*tree.Node, len(args))
	for i, arg := range args {
		converted[i] = arg
		if arg.Type != tree.Bool && (i == 0 || (op != tree.Shl && op != tree.Shr)) {
			converted[i] = s.convert(arg, t)
		}
	}
	return s.compute(op, t, converted...)
}

func (s *simplifier) narrowConversion(to tree.Type, x *tree.Node) *tree.Node {
	switch values := s.rangeOf(x); {
	case to.IsFloat() && (x.Type == tree.I64 || values.lo >= 0) && narrowType(x.Type, values) != x.Type:
		return s.convert(s.narrowest(x), to)
	case !to.IsInteger() || isWide(to) || s.checkedIndices.get(x) || !madeOfNarrow(x, 3):
		return nil
	case x.Op == tree.MulWide:
		return s.convert(s.computeIn(tree.I32, tree.Mul, x.Args), to)
	case modular(x.Op):
		return s.convert(s.computeIn(tree.I32, x.Op, x.Args), to)
	default:
		return nil
	}
}

// noteCheckedIndex records that a GPU computes all 64 bits of an index for its bounds check. The low half is
// then free, and need not be computed again from narrow operands.
func (s *simplifier) noteCheckedIndex(condition *tree.Node) {
	if s.final && s.forGPU() && isBoundsTest(condition) {
		s.checkedIndices.set(s.stripConversions(condition.Args[0]), true)
	}
}

// regroup rewrites (a*b + c) + d as a*b + (c + d) if c + d fits in 32 bits, since a GPU adds one value to a
// wide product at no cost. It returns nil for any other sum.
func (s *simplifier) regroup(x, d *tree.Node) *tree.Node {
	if x.Op != tree.Add || x.Args[0].Op != tree.MulWide || d.Op == tree.Const {
		return nil
	}
	terms, exact := rangeFromCorners(s.rangeOf(x.Args[1]), s.rangeOf(d), add)
	if !exact || narrowType(x.Type, terms) == x.Type {
		return nil
	}
	return s.compute(tree.Add, x.Type, x.Args[0], s.compute(tree.Add, x.Type, x.Args[1], d))
}

// madeOfNarrow reports whether the low half of x needs no 64-bit value.
func madeOfNarrow(x *tree.Node, depth int) bool {
	switch {
	case x.Op == tree.Const || x.Op == tree.MulWide || !isWide(x.Type):
		return true
	case x.Op == tree.Convert:
		return x.Args[0].Type.IsInteger() && !isWide(x.Args[0].Type)
	case depth == 0 || !modular(x.Op):
		return false
	}
	for _, arg := range x.Args {
		if !madeOfNarrow(arg, depth-1) {
			return false
		}
	}
	return true
}
