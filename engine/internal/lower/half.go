package lower

import "github.com/vyre-runtime/vyre/engine/internal/tree"

// bfloatGeneration is the first architecture with instructions for bfloat16.
const bfloatGeneration = 80

// half does arithmetic on 16-bit floats. Most of it goes by way of float32,
// which has over twice their precision, so that rounding twice does no harm.
func (l *lowering) half(op tree.Op, t tree.Type, args []string) string {
	if t == tree.F16 && (op == tree.Add || op == tree.Sub || op == tree.Mul) {
		return l.compute(t, floatInstructions[op]+".f16", l.inRegister(t, args[0]), l.inRegister(t, args[1]))
	}
	wide := make([]string, len(args))
	for i, arg := range args {
		wide[i] = l.fromHalf(t, arg)
	}
	return l.toHalf(t, tree.F32, l.float(op, tree.F32, wide))
}

func (l *lowering) fromHalf(t tree.Type, x string) string {
	x = l.inRegister(t, x)
	if t == tree.F16 {
		return l.compute(tree.F32, "cvt.f32.f16", x)
	}
	return l.compute(tree.F32, "mov.b32", l.compute(tree.U32, "shl.b32", l.compute(tree.U32, "cvt.u32.u16", x), "16"))
}

func (l *lowering) toHalf(t, from tree.Type, x string) string {
	if t == tree.F16 {
		return l.compute(t, "cvt.rn.f16."+valueSuffix(from), x)
	}
	if from == tree.F64 {
		x = l.roundToOdd(x)
	}
	if l.target.Generation >= bfloatGeneration {
		return l.compute(t, "cvt.rn.bf16.f32", x)
	}
	word := l.compute(tree.U32, "mov.b32", x)
	odd := l.compute(tree.U32, "bfe.u32", word, "16", "1")
	carried := l.compute(tree.U32, "add.s32", l.compute(tree.U32, "add.s32", word, "0x7fff"), odd)
	rounded := l.compute(tree.U32, "selp.b32", "0x7fff", l.compute(tree.U32, "shr.u32", carried, "16"), l.compute(tree.Bool, "setp.nan.f32", x, x))
	return l.compute(t, "cvt.u16.u32", rounded)
}

// roundToOdd truncates a float64 to a float32, and sets the last bit if any digits were lost. A second rounding
// then sees no false tie.
func (l *lowering) roundToOdd(x string) string {
	truncated := l.compute(tree.F32, "cvt.rz.f32.f64", x)
	inexact := l.compute(tree.Bool, "setp.ne.f64", l.compute(tree.F64, "cvt.f64.f32", truncated), x)
	mark := l.compute(tree.U32, "selp.b32", "1", "0", inexact)
	return l.compute(tree.F32, "mov.b32", l.compute(tree.U32, "or.b32", l.compute(tree.U32, "mov.b32", truncated), mark))
}
