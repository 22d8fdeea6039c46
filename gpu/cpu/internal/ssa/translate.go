package ssa

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// translate returns the value of an instruction. An instruction with no operation in this package becomes a
// Call.
func (c *constructor) translate(index int, in *isa.Instr) *Value {
	var args []*Value
	var bits [4]uint64
	constant := in.Op.IsPure()
	for i, r := range in.Src {
		args = append(args, c.read(r))
		constant = constant && args[i].Op == Const
		bits[i] = uint64(args[i].Aux) & arith.Mask(isa.Unsigned(int(c.f.Program.Regs[r].Width)))
	}
	kind := Void
	if in.Dst != isa.NoReg {
		kind = c.kindOfReg(in.Dst)
	}

	var v *Value
	switch {
	case constant:
		v = c.constant(kind, int64(in.Eval(bits[0], bits[1], bits[2], bits[3])))
	case in.Op == isa.Move:
		v = args[0]
	case in.Op == isa.Select:
		v = c.pick(args[2], args[0], args[1])
	case in.Op == isa.Convert:
		v = c.convert(in, args[0])
	case in.Op == isa.Other:
	case in.Op >= isa.OnesCount && in.Op <= isa.PermuteBytes:
		v = c.bitwise(in, args)
	case in.Op.IsPure() && in.Type.IsFloat():
		v = c.float(in, args)
	case in.Op.IsPure():
		v = c.integer(in, args[0], args[1])
	case in.Op == isa.LoadParam:
		v = c.param(in)
	case in.Op == isa.SetLatch:
		v = c.setLatch(args)
	case in.Op == isa.GetLatch:
		v = c.emit(&Value{Op: GetLatch, Kind: Word, Aux: in.Offset}, c.wideLoad)
	case in.Op == isa.GetRows:
		v = c.emit(&Value{Op: GetRows, Kind: Word, Aux: in.Offset}, c.wideLoad)
	case in.Op == isa.Permute:
		v = c.permute(args[0], *in.Lanes)
	case in.Op == isa.Timer:
		v = c.op(Copy, c.leaf(leafKey{op: Timer, kind: Long}))
	case in.Op == isa.Fence:
		c.effects = true
		v = c.constant(Word, 0)
		if in.Ordered {
			v = c.append(&Value{Op: Fence})
		}
	case in.Op == isa.Load || in.Op == isa.Store || in.Op == isa.Atomic:
		// No named state space is as large as 2³¹ bytes, so a negative address faults whether it is
		// sign-extended or not. Sign extension keeps the lanes evenly spaced when inactive ones lie before
		// the start of the space.
		args[0] = c.widen(c.op(Add, args[0], c.constant(args[0].Kind, in.Offset)), isa.Window(in.Space) != 0)
		v = c.access(index, in, kind, args)
	}
	if v == nil {
		v = c.call(index, kind, args)
	}
	return v
}

// setLatch fills the latch for a 16-byte store. It emits nothing if the latch already holds the words, as it
// does when the kernel copies 16 bytes.
func (c *constructor) setLatch(words []*Value) *Value {
	isCopy := c.latchIsLoaded && c.wideLoad.Block == c.block
	for i, word := range words {
		isCopy = isCopy && word.Op == GetLatch && word.Args[0] == c.wideLoad && word.Aux == int64(i)
	}
	if isCopy {
		return c.wideLoad
	}
	c.latchIsLoaded = false
	return c.append(&Value{Op: SetLatch, Args: words})
}

// param returns the value of a parameter: a buffer's address, a constant that the code is specialised on, or
// a Param leaf.
func (c *constructor) param(in *isa.Instr) *Value {
	for i, p := range c.f.Pointers {
		if int64(p.At) == in.Offset && in.Type.Size() == 8 {
			return c.address(isa.FirstBufferSlot + i)
		}
	}
	if value, ok := c.f.Fixed.Params[isa.Extent{Offset: int(in.Offset), Size: in.Type.Size()}]; ok {
		return c.constant(kindOf(in.Type.Width()), value)
	}
	return c.leaf(leafKey{op: Param, kind: kindOf(in.Type.Width()), aux: in.Offset, size: in.Type.Size()})
}

func (c *constructor) access(index int, in *isa.Instr, kind Kind, args []*Value) *Value {
	v := &Value{Kind: kind, Instr: index, Size: in.Type.Size(), Args: args[:2], afterEffect: c.effects}
	switch {
	case in.Op == isa.Load:
		v.Op, v.Args = Load, args[:1]
		if v.Is128Bit() {
			c.wideLoad, c.latchIsLoaded = v, true
		}
	case in.Op == isa.Store:
		v.Op = Store
		if v.Is128Bit() && c.latchIsLoaded {
			c.wideLoad.fillsLatch = true
		}
		if in.Ordered && in.Space != ptx.Global {
			// Older kernels pass values round a warp through volatile shared
			// memory, and count on its threads moving in step.
			c.splitBlock()
			defer c.splitBlock()
		}
	case in.Combine == isa.Other || v.Size < 4 || in.Type == ptx.F16x2 || in.Type == ptx.BF16x2 || in.Type.IsFloat() && in.Combine != isa.Add:
		return nil
	case in.Combine == isa.Arrive:
		v.Op = Atomic
		defer c.splitBlock() // every thread arrives before any tests the barrier
	case in.Combine == isa.Compare:
		v.Op, v.Args = Atomic, args[:3]
	default:
		v.Op = Atomic
	}
	c.effects = c.effects || v.Op != Load || in.Ordered
	return c.append(v)
}

var integerOps = map[isa.Op]Op{
	isa.Add: Add, isa.Sub: Sub, isa.Mul: Mul, isa.MulHigh: MulHigh, isa.Div: Div, isa.Min: Min, isa.Max: Max,
	isa.And: And, isa.Or: Or, isa.Xor: Xor, isa.Shl: Shl, isa.Shr: Shr,
	isa.OnesCount: OnesCount, isa.LeadingZeros: LeadingZeros,
}

func (b *builder) integer(in *isa.Instr, x, y *Value) *Value {
	t, signed := in.Type, in.Type.IsSigned()
	if in.Op == isa.Shl || in.Op == isa.Shr {
		return b.narrow(t, b.shift(integerOps[in.Op], b.toWord(t, x), y, signed))
	}
	x, y = b.toWord(t, x), b.toWord(t, y)
	switch {
	case in.Op == isa.Compare:
		return b.compare(x, in.Relation, y, signed)
	case in.Op == isa.Rem:
		return b.narrow(t, b.remainder(x, y, signed))
	case in.Op == isa.MulHigh && t.Width() < 32:
		return b.narrow(t, b.op(Shr, b.op(Mul, x, y), b.constant(Word, int64(t.Width()))))
	}
	return b.narrow(t, b.signedOp(integerOps[in.Op], signed, x, y))
}

func (b *builder) remainder(x, y *Value, signed bool) *Value {
	if isPowerOfTwo(y) && (!signed || x.Lo >= 0) {
		return b.op(And, x, b.constant(x.Kind, y.Aux-1))
	}
	return b.op(Sub, x, b.op(Mul, b.signedOp(Div, signed, x, y), y))
}

// shift shifts x as PTX does, where the amount may exceed the width.
func (b *builder) shift(op Op, x, amount *Value, signed bool) *Value {
	last := b.constant(Word, int64(x.Kind.Bits()-1))
	if op == Shr && signed {
		return b.signedOp(Shr, asSigned, x, b.op(Min, amount, last))
	}
	within := b.compare(amount, arith.Less|arith.Equal, last, asUnsigned)
	return b.pick(within, b.op(op, x, b.op(And, amount, last)), b.constant(x.Kind, 0))
}

// toWord sign-extends a narrow signed integer, and leaves the rest alone.
func (b *builder) toWord(t ptx.Type, x *Value) *Value {
	if !t.IsSigned() || t.Width() >= 32 {
		return x
	}
	spare := b.constant(Word, int64(32-t.Width()))
	return b.signedOp(Shr, asSigned, b.op(Shl, x, spare), spare)
}

// narrow is the inverse of toWord, for any integer type.
func (b *builder) narrow(t ptx.Type, x *Value) *Value {
	if x.Kind == Long && t.Width() < 64 {
		x = b.emit(&Value{Op: Truncate, Kind: Word}, x)
	}
	if t == ptx.Pred || t.Width() >= 32 {
		return x
	}
	return b.op(And, x, b.constant(Word, int64(arith.Mask(t))))
}
