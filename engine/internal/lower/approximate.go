package lower

import (
	"math"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// Without .ftz, ptxas wraps each of these in code that scales subnormal numbers.
var approximateInstructions = map[tree.Op]string{
	tree.ApproxReciprocal:     "rcp.approx.ftz.f32",
	tree.ApproxSqrt:           "sqrt.approx.ftz.f32",
	tree.ApproxReciprocalSqrt: "rsqrt.approx.ftz.f32",
	tree.ApproxExp2:           "ex2.approx.ftz.f32",
	tree.ApproxLog2:           "lg2.approx.ftz.f32",
	tree.ApproxSin:            "sin.approx.ftz.f32",
	tree.ApproxCos:            "cos.approx.ftz.f32",
	tree.ApproxTanh:           "tanh.approx.f32",
}

// tanhVersion is the first version of PTX that has tanh.
const tanhVersion = 700

func (l *lowering) approximate(op tree.Op, x string) string {
	if op == tree.ApproxTanh && l.target.Version < tanhVersion {
		return l.tanhByExp(x)
	}
	return l.compute(tree.F32, approximateInstructions[op], l.inRegister(tree.F32, x))
}

// tanhByExp computes tanh as 1 - 2/(exp(2x) + 1). Near zero that formula loses precision, so it returns x
// there.
func (l *lowering) tanhByExp(x string) string {
	const nearZero = 0x1p-7
	power := l.approximate(tree.ApproxExp2, l.compute(tree.F32, "mul.rn.f32", x, float32Immediate(2*math.Log2E)))
	inverse := l.approximate(tree.ApproxReciprocal, l.compute(tree.F32, "add.rn.f32", power, float32Immediate(1)))
	far := l.compute(tree.F32, "fma.rn.f32", inverse, float32Immediate(-2), float32Immediate(1))
	isNear := l.compute(tree.Bool, "setp.lt.f32", l.compute(tree.F32, "abs.f32", x), float32Immediate(nearZero))
	return l.compute(tree.F32, "selp.f32", x, far, isNear)
}

func float32Immediate(v float64) string { return immediate(tree.F32, tree.F32.FloatBits(v)) }
