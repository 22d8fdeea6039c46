package lower

import (
	"math/big"
	"math/bits"
	"slices"
	"strconv"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// A GPU has no instruction for integer division. ptxas expands a 32-bit division to about twenty instructions,
// and calls a long routine for a 64-bit one, even if the divisor is constant. This file writes cheaper code for
// the common cases. It does so only when the block is known, which means that the target is a GPU. The CPU
// device is faster with the plain instruction.

// division is a Div or Rem that has been written, with both of its results.
type division struct {
	node                *tree.Node
	quotient, remainder string
}

// divide writes an integer Div or Rem.
func (l *lowering) divide(n *tree.Node, x, y string) string {
	t, divisor := n.Type, n.Args[1]
	hasShortcut := t.Size() == 8
	if divisor.Op == tree.Const {
		hasShortcut = t.Size() >= 4 && magnitude(divisor) >= 2
	}
	if !hasShortcut || !l.target.hasKnownBlock() {
		return l.divideByInstruction(n.Op, n, x, y)
	}
	x = l.inRegister(t, x)
	operands := [2]*tree.Node(n.Args)
	d, found := l.divisions[operands]
	if !found || !l.dominates(d.node, n) {
		d = division{node: n}
		if divisor.Op == tree.Const {
			d.quotient = l.divideByConstant(t, x, divisor)
			d.remainder = l.remainder(t, x, y, d.quotient)
		} else {
			d.quotient, d.remainder = l.divideNarrowIfPossible(n, x, y)
		}
		l.divisions[operands] = d
	}
	if n.Op == tree.Rem {
		return d.remainder
	}
	return d.quotient
}

// dominates reports whether every thread that reaches n has already run other. It is not enough that other was
// written first, since unlikely paths are written last.
func (p *plan) dominates(other, n *tree.Node) bool {
	parent := p.info(other).parent
	for n != nil && p.info(n).parent != parent {
		n = p.info(n).parent
	}
	if n == nil || p.info(n).first < p.info(other).first {
		return false
	}
	return parent == nil || slices.Contains(parent.Tail, other) == slices.Contains(parent.Tail, n)
}

func (l *lowering) remainder(t tree.Type, x, y, quotient string) string {
	return l.combine(tree.Sub, t, x, l.combine(tree.Mul, t, quotient, y))
}

// divideByInstruction writes op, a Div or a Rem, on the operands of n.
func (l *lowering) divideByInstruction(op tree.Op, n *tree.Node, x, y string) string {
	t, divisor := n.Type, n.Args[1]
	name := op.String() + "." + valueSuffix(t)
	if divisor.Op == tree.Const && divisor.Imm == 0 {
		y = l.inRegister(t, y) // ptxas refuses an immediate zero, even behind its check
	}
	switch {
	case !t.IsSigned() || n.Imm == tree.NotMinusOne:
		return l.compute(t, name, x, y)
	case t.Size() < 4:
		return l.narrow(t, l.compute(t, name, x, y))
	}
	// The smallest integer over -1 wraps in Go, and is unspecified in PTX.
	byMinusOne := l.compute(tree.Bool, "setp.eq."+valueSuffix(t), y, "-1")
	result := l.compute(t, name, x, l.compute(t, "selp."+bitsSuffix(t), "1", y, byMinusOne))
	if op == tree.Rem {
		return result
	}
	return l.compute(t, "selp."+bitsSuffix(t), l.compute(t, "neg."+valueSuffix(t), x), result, byMinusOne)
}

// divideNarrowIfPossible divides in 32 bits when both operands turn out to fit.
func (l *lowering) divideNarrowIfPossible(n *tree.Node, x, y string) (quotient, remainder string) {
	var wide, done label
	high := l.compute(tree.U64, "and.b64", l.compute(tree.U64, "or.b64", x, y), "0xffffffff00000000")
	l.jumpIf(l.compute(tree.Bool, "setp.ne.u64", high, "0"), &wide)

	narrowX := l.convert(x, tree.U64, tree.U32)
	narrowY := l.convert(y, tree.U64, tree.U32)
	narrow := l.compute(tree.U32, "div.u32", narrowX, narrowY)
	quotient = l.convert(narrow, tree.U32, tree.U64)
	remainder = l.convert(l.remainder(tree.U32, narrowX, narrowY, narrow), tree.U32, tree.U64)
	l.jump(&done)

	l.place(&wide)
	l.emit("mov.b64", quotient, l.divideByInstruction(tree.Div, n, x, y))
	l.emit("mov.b64", remainder, l.remainder(n.Type, x, y, quotient))
	l.place(&done)
	return quotient, remainder
}

// magnitude returns the absolute value of an integer constant.
func magnitude(c *tree.Node) uint64 {
	if c.Type.IsSigned() && int64(c.Imm) < 0 {
		return -c.Imm
	}
	return c.Imm
}

// divideByConstant multiplies by a reciprocal, after Granlund and Montgomery's "Division
// by Invariant Integers using Multiplication". The divisor's magnitude is at least 2.
func (l *lowering) divideByConstant(t tree.Type, x string, divisor *tree.Node) string {
	d := magnitude(divisor)
	if !t.IsSigned() {
		return l.divideUnsigned(t, x, d)
	}
	quotient := l.divideSigned(t, x, d)
	if int64(divisor.Imm) < 0 {
		return l.combine(tree.Neg, t, quotient)
	}
	return quotient
}

func (l *lowering) divideUnsigned(t tree.Type, x string, d uint64) string {
	width := int(8 * t.Size())
	m, shift := reciprocal(d, width, width)
	high := l.multiplyHigh(t, x, m)
	if m.BitLen() <= width {
		return l.shiftRight(t, high, shift)
	}
	// The multiplier's top bit adds x. Halving the sum as it is formed avoids an overflow.
	half := l.shiftRight(t, l.combine(tree.Sub, t, x, high), 1)
	return l.shiftRight(t, l.combine(tree.Add, t, half, high), shift-1)
}

func (l *lowering) divideSigned(t tree.Type, x string, d uint64) string {
	width, unsigned := 64, tree.U64
	if t == tree.I32 {
		width, unsigned = 32, tree.U32
	}
	if bits.OnesCount64(d) == 1 {
		// Adding d-1 to a negative x makes the shift round towards zero.
		shift := bits.TrailingZeros64(d)
		bias := l.shiftRight(unsigned, l.shiftRight(t, x, width-1), width-shift)
		return l.shiftRight(t, l.combine(tree.Add, t, x, bias), shift)
	}
	m, shift := reciprocal(d, width, width-1)
	high := l.multiplyHigh(t, x, m)
	if m.BitLen() == width {
		high = l.combine(tree.Add, t, high, x) // the multiplier was read as negative
	}
	return l.combine(tree.Add, t, l.shiftRight(t, high, shift), l.shiftRight(unsigned, x, width-1))
}

// reciprocal returns the least m and shift for which x*m >> (width+shift) is x/d, for
// every x of so many significant bits.
func reciprocal(d uint64, width, significant int) (m *big.Int, shift int) {
	divisor := new(big.Int).SetUint64(d)
	for ; ; shift++ {
		// m is 2^(width+shift) / d, rounded up. excess is m*d - 2^(width+shift).
		negated := new(big.Int).Lsh(big.NewInt(-1), uint(width+shift))
		floor, excess := new(big.Int).DivMod(negated, divisor, new(big.Int))
		if excess.BitLen() <= width+shift-significant {
			return floor.Neg(floor), shift
		}
	}
}

// multiplyHigh returns the upper half of the product of x and m, wrapped to the type.
func (l *lowering) multiplyHigh(t tree.Type, x string, m *big.Int) string {
	return l.combine(tree.MulHigh, t, x, immediate(t, t.Wrap(new(big.Int).SetBit(m, 64, 0).Uint64())))
}

func (l *lowering) shiftRight(t tree.Type, x string, count int) string {
	if count == 0 {
		return x
	}
	return l.compute(t, "shr."+valueSuffix(t), x, strconv.Itoa(count))
}
