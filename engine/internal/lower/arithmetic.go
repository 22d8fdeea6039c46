package lower

import (
	"math"
	"math/bits"
	"strconv"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// Each instruction that rounds names its rounding mode, which also stops ptxas from fusing a multiply with an
// add.
var floatInstructions = map[tree.Op]string{
	tree.Add: "add.rn", tree.Sub: "sub.rn", tree.Mul: "mul.rn", tree.Div: "div.rn", tree.FMA: "fma.rn",
	tree.Sqrt: "sqrt.rn", tree.Neg: "neg", tree.Abs: "abs", tree.Min: "min", tree.Max: "max",
}

// nanGeneration is the first architecture whose min and max can return a NaN, as Go's do.
const nanGeneration = 80

var wholeRoundings = map[tree.Op]string{tree.Floor: "rmi", tree.Ceil: "rpi", tree.Trunc: "rzi", tree.RoundEven: "rni"}

// arithmetic writes a pure node, and returns the operand that holds its value.
func (l *lowering) arithmetic(n *tree.Node) string {
	args := make([]string, len(n.Args))
	for i := range args {
		args[i] = l.operand(n, i)
	}
	t, from := n.Type, n.Args[0].Type
	switch {
	case n.Op.IsComparison():
		return l.compare(n.Op, from, args[0], args[1])
	case n.Op.IsApproximate():
		return l.approximate(n.Op, args[0])
	case n.Op == tree.Offset:
		return l.offset(n, args[0], args[1])
	case sharesRegister(n):
		return l.inRegister(t, args[0])
	case n.Op == tree.Convert && n.Imm == tree.NotNegative:
		return l.convert(args[0], tree.U32, t)
	case n.Op == tree.Convert:
		return l.convert(args[0], from, t)
	case n.Op == tree.Bitcast && t.IsHalf():
		return l.compute(t, "cvt.u16.u32", l.inRegister(from, args[0]))
	case n.Op == tree.Bitcast && from.IsHalf():
		return l.compute(t, "cvt."+valueSuffix(t)+"."+memorySuffix(t), l.inRegister(from, args[0]))
	case n.Op == tree.Bitcast:
		return l.compute(t, "mov.b"+memorySuffix(t)[1:], l.inRegister(from, args[0]))
	case n.Op == tree.MulWide:
		return l.compute(t, "mul.wide."+valueSuffix(from), args...)
	case n.Op == tree.DotProduct:
		return l.compute(t, "dp4a."+valueSuffix(t)+"."+valueSuffix(t), l.inRegister(t, args[0]), l.inRegister(t, args[1]), l.inRegister(t, args[2]))
	case n.Op == tree.Select:
		return l.compute(t, "selp."+bitsSuffix(t), args[1], args[2], args[0])
	case n.Op == tree.Div && t.IsInteger(), n.Op == tree.Rem:
		return l.divide(n, args[0], args[1])
	case n.Op == tree.Shl:
		return l.narrow(t, l.compute(t, "shl."+bitsSuffix(t), args[0], args[1]))
	case n.Op == tree.Shr:
		return l.compute(t, "shr."+valueSuffix(t), args[0], args[1])
	default:
		return l.combine(n.Op, t, args...)
	}
}

// combine writes an operation whose operands and result are all of one type.
func (l *lowering) combine(op tree.Op, t tree.Type, args ...string) string {
	switch {
	case t.IsHalf():
		return l.half(op, t, args)
	case t.IsFloat():
		return l.float(op, t, args)
	default:
		return l.integer(op, t, args)
	}
}

func (l *lowering) float(op tree.Op, t tree.Type, args []string) string {
	suffix := "." + valueSuffix(t)
	if rounding, isRounding := wholeRoundings[op]; isRounding {
		return l.compute(t, "cvt."+rounding+suffix+suffix, l.inRegister(t, args[0]))
	}
	if (op == tree.Min || op == tree.Max) && t == tree.F32 && l.target.Generation >= nanGeneration {
		return l.compute(t, floatInstructions[op]+".NaN"+suffix, args...)
	}
	result := l.compute(t, floatInstructions[op]+suffix, args...)
	if op != tree.Min && op != tree.Max {
		return result
	}
	// PTX ignores a NaN here, and Go returns it.
	unordered := l.compute(tree.Bool, "setp.nan"+suffix, args...)
	return l.compute(t, "selp"+suffix, immediate(t, t.FloatBits(math.NaN())), result, unordered)
}

// integer writes an operation on integers or on bools.
func (l *lowering) integer(op tree.Op, t tree.Type, args []string) string {
	signed := ".s" + bitsSuffix(t)[1:]
	switch op {
	case tree.Add, tree.Sub, tree.Neg:
		return l.narrow(t, l.compute(t, op.String()+signed, args...))
	case tree.Mul:
		return l.narrow(t, l.compute(t, "mul.lo"+signed, args...))
	case tree.MulHigh:
		return l.compute(t, "mul.hi."+valueSuffix(t), args...)
	case tree.Min, tree.Max:
		return l.compute(t, op.String()+"."+valueSuffix(t), args...)
	case tree.Not:
		return l.narrow(t, l.compute(t, "not."+bitsSuffix(t), args...))
	case tree.Reverse:
		return l.compute(t, "brev."+bitsSuffix(t), args...)
	case tree.OnesCount:
		return l.convert(l.compute(tree.U32, "popc."+bitsSuffix(t), args...), tree.U32, t)
	case tree.LeadingZeros:
		return l.convert(l.compute(tree.U32, "clz."+bitsSuffix(t), args...), tree.U32, t)
	default:
		return l.compute(t, op.String()+"."+bitsSuffix(t), args...)
	}
}

// narrow wraps a 32-bit result to a type of 8 or 16 bits.
func (l *lowering) narrow(t tree.Type, operand string) string {
	switch {
	case !t.IsInteger() || t.Size() >= 4:
		return operand
	case t.IsSigned():
		return l.compute(t, "cvt.s32."+memorySuffix(t), operand)
	default:
		return l.compute(t, "and.b32", operand, strconv.FormatUint(t.Wrap(math.MaxUint64), 10))
	}
}

func (l *lowering) compare(op tree.Op, t tree.Type, x, y string) string {
	switch {
	case t.IsHalf():
		return l.compare(op, tree.F32, l.fromHalf(t, x), l.fromHalf(t, y))
	case t == tree.Bool && op == tree.Ne:
		return l.compute(t, "xor.pred", x, y)
	case t == tree.Bool:
		return l.compute(t, "not.pred", l.compute(t, "xor.pred", x, y))
	case t.IsFloat() && op == tree.Ne: // true of a NaN
		return l.compute(tree.Bool, "setp.neu."+valueSuffix(t), x, y)
	default:
		return l.compute(tree.Bool, "setp."+op.String()+"."+valueSuffix(t), x, y)
	}
}

func (l *lowering) convert(operand string, from, to tree.Type) string {
	operand = l.inRegister(from, operand)
	rounding := ""
	switch {
	case from.IsHalf():
		return l.fromHalf(from, operand)
	case to.IsHalf():
		return l.toHalf(to, from, operand)
	case from.IsFloat() && to.IsInteger():
		rounding = ".rzi"
	case to.IsFloat() && from != tree.F32:
		rounding = ".rn"
	case classOf(from) == classOf(to):
		return l.narrow(to, operand)
	}
	return l.narrow(to, l.compute(to, "cvt"+rounding+"."+valueSuffix(to)+"."+valueSuffix(from), operand))
}

func (l *lowering) offset(n *tree.Node, base, index string) string {
	t, stride, from := n.Type, n.Imm, n.Args[1].Type
	width := bitsSuffix(t)[1:]
	switch {
	case n.Args[1].Op == tree.Const:
		index, stride = immediate(t, n.Args[1].Imm*stride), 1
	case classOf(t) != classOf(from) && stride == 1:
		index = l.convert(index, from, tree.I64)
	case classOf(t) != classOf(from):
		return l.compute(t, "mad.wide."+valueSuffix(from), index, immediate(from, stride), base)
	}
	switch {
	case bits.OnesCount64(stride) != 1:
		return l.compute(t, "mad.lo.s"+width, index, immediate(t, stride), base)
	case stride > 1:
		index = l.compute(t, "shl.b"+width, index, strconv.Itoa(bits.TrailingZeros64(stride)))
	}
	return l.compute(t, "add.s"+width, base, index)
}
