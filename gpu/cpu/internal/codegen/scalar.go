package codegen

import (
	"math"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

var aluOps = map[ssa.Op]x64.ALU{ssa.Add: x64.Add, ssa.Sub: x64.Sub, ssa.And: x64.And, ssa.Or: x64.Or, ssa.Xor: x64.Xor}

func fitsInt32(n int64) bool { return n == int64(int32(n)) }

// immediate returns a constant that an instruction can carry.
func immediate(v *ssa.Value) (int32, bool) {
	return int32(v.Aux), v.Op == ssa.Const && fitsInt32(v.Aux)
}

func shiftOf(v *ssa.Value) x64.Shift {
	switch {
	case v.Op == ssa.Shl:
		return x64.Shl
	case v.Signed:
		return x64.Sar
	}
	return x64.Shr
}

func condition(r arith.Relation, signed bool) x64.Cond {
	if signed {
		return [...]x64.Cond{1: x64.Less, x64.Zero, x64.AtMost, x64.Greater, x64.NotZero, x64.AtLeast}[r]
	}
	return [...]x64.Cond{1: x64.Below, x64.Zero, x64.BelowOrEqual, x64.Above, x64.NotZero, x64.AboveOrEqual}[r]
}

// scalarPlaces is the register allocator that scalarOp uses. Vector code and serial code each have their own.
type scalarPlaces interface {
	regOrMem(*ssa.Value) x64.Operand
	reg(*ssa.Value) x64.Reg
	ownReg(*ssa.Value) x64.Reg
	tempReg() x64.Reg
	defineReg(x64.Reg)
}

// compareScalars sets the flags for a Compare.
func (g *generator) compareScalars(v *ssa.Value, p scalarPlaces) {
	x, y := v.Args[0], v.Args[1]
	if n, ok := immediate(y); ok {
		g.DoInt(x64.Cmp, sizeOf(x), p.regOrMem(x), n)
		return
	}
	right := p.regOrMem(y)
	g.Do(x64.Cmp, sizeOf(x), p.reg(x), right)
}

// scalarOp computes one thread's value, or the base of a Scalar from the bases
// of its arguments.
func (g *generator) scalarOp(v *ssa.Value, p scalarPlaces) {
	x := v.Args[0]
	y := v.Args[len(v.Args)-1]
	size := sizeOf(v)
	n, isImmediate := immediate(y)
	other := p.regOrMem(y)
	var dst x64.Reg
	switch v.Op {
	case ssa.Below:
		first := p.reg(x)
		dst = p.tempReg()
		g.below(v, dst, first, other)
	case ssa.LowOnes:
		count := p.reg(x)
		dst = p.tempReg()
		g.KeepLow(dst, g.ones(), count)
	case ssa.Copy, ssa.First:
		dst = p.ownReg(x)
	case ssa.Extend, ssa.Truncate:
		dst = p.tempReg()
		if v.Signed {
			g.LoadSigned(dst, other)
		} else {
			g.Load(4, dst, other)
		}
	case ssa.OnesCount:
		dst = p.tempReg()
		g.OnesCount(dst, other)
	case ssa.LeadingZeros:
		dst = p.tempReg()
		g.LeadingZeros(dst, other)
	case ssa.Mul:
		dst = p.ownReg(x)
		g.Multiply(size, dst, other)
	case ssa.Shl, ssa.Shr:
		dst = p.ownReg(x)
		if isImmediate {
			g.ShiftInt(shiftOf(v), size, dst, int(n))
		} else {
			g.Load(4, x64.RCX, other)
			g.ShiftBy(shiftOf(v), size, dst, dst, x64.RCX)
		}
	case ssa.Min, ssa.Max:
		worse := arith.Greater
		if v.Op == ssa.Max {
			worse = arith.Less
		}
		dst = p.ownReg(x)
		g.Do(x64.Cmp, size, dst, other)
		g.LoadIf(condition(worse, v.Signed), size, dst, other)
	case ssa.Compare:
		g.compareScalars(v, p)
		dst = p.tempReg()
		g.Set(dst, 0)
		g.SetIf(condition(v.Relation, v.Signed), dst)
		g.Apply(x64.Neg, 4, dst)
	case ssa.Select:
		cond := p.regOrMem(x)
		dst = p.ownReg(v.Args[1])
		g.DoInt(x64.Cmp, 4, cond, 0)
		g.LoadIf(x64.Zero, size, dst, other)
	case ssa.Div, ssa.MulHigh:
		g.Load(size, x64.RAX, p.regOrMem(x))
		g.Load(size, x64.RCX, other)
		g.divideOrMulHigh(v)
		dst = p.tempReg()
		g.Load(size, dst, x64.RAX)
	default:
		dst = p.ownReg(x)
		if isImmediate {
			g.DoInt(aluOps[v.Op], size, dst, n)
		} else {
			g.Do(aluOps[v.Op], size, dst, other)
		}
	}
	p.defineReg(dst)
}

// below emits an ssa.Below. It compares each lane only if the first and last lanes do not decide the result.
func (g *generator) below(v *ssa.Value, dst, first x64.Reg, bound x64.Operand) {
	size := sizeOf(v.Args[0])
	holds := condition(v.Relation, v.Signed)
	wraps := x64.Below
	done := g.NewLabel()
	if v.Signed {
		wraps = x64.Overflow
	}
	eachLane := g.OutOfLine(func() {
		g.Set(x64.RCX, int64(g.f.Lanes))
		top := g.Here()
		g.Set(x64.RDX, 0)
		g.Do(x64.Cmp, size, x64.RAX, bound)
		g.SetIf(holds, x64.RDX)
		g.Lea(4, dst, x64.At(x64.RDX, 0).By(dst, 2))
		g.DoInt(x64.Sub, size, x64.RAX, int32(v.Aux))
		g.DoInt(x64.Sub, 4, x64.RCX, 1)
		g.JumpIf(x64.NotZero, top)
		g.Jump(done)
	})
	g.Set(dst, math.MaxUint32)
	g.Load(size, x64.RAX, first)
	g.DoInt(x64.Add, size, x64.RAX, int32(v.Aux)*int32(g.f.Lanes-1))
	g.JumpIf(wraps, eachLane)
	g.Do(x64.Cmp, size, x64.RAX, bound)
	g.JumpIf(holds^1, g.OutOfLine(func() {
		g.Do(x64.Cmp, size, first, bound)
		g.JumpIf(holds, eachLane)
		g.Set(dst, 0)
		g.Jump(done)
	}))
	g.Bind(done)
}

// divideOrMulHigh computes RAX = RAX op RCX for a Div or a MulHigh. It changes RDX.
func (g *generator) divideOrMulHigh(v *ssa.Value) {
	size := sizeOf(v)
	multiply := x64.Mul
	divide := x64.Div
	if v.Signed {
		multiply, divide = x64.Imul, x64.Idiv
	}
	if v.Op == ssa.MulHigh {
		g.Apply(multiply, size, x64.RCX)
		g.Load(size, x64.RAX, x64.RDX)
		return
	}
	// The processor traps on a zero divisor, and on the least integer over -1.
	done := g.NewLabel()
	g.DoInt(x64.Cmp, size, x64.RCX, 0)
	g.JumpIf(x64.Zero, g.OutOfLine(func() {
		g.DoInt(x64.Or, size, x64.RAX, -1)
		g.Jump(done)
	}))
	if v.Signed {
		g.DoInt(x64.Cmp, size, x64.RCX, -1)
		g.JumpIf(x64.Zero, g.OutOfLine(func() {
			g.Apply(x64.Neg, size, x64.RAX)
			g.Jump(done)
		}))
		g.SpreadSign(size)
	} else {
		g.Set(x64.RDX, 0)
	}
	g.Apply(divide, size, x64.RCX)
	g.Bind(done)
}
