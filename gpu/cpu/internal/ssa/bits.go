package ssa

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
)

// bitwise expands the instructions that count and move bits into simpler operations.
func (c *constructor) bitwise(in *isa.Instr, args []*Value) *Value {
	x := args[0]
	switch in.Op {
	case isa.OnesCount:
		return c.onesCount(x)
	case isa.LeadingZeros:
		if original := c.reversed[x]; original != nil {
			// This is how PTX counts trailing zeros.
			return c.onesCount(c.op(And, c.not(original), c.op(Add, original, c.constant(x.Kind, -1))))
		}
		return c.leadingZeros(x)
	case isa.Reverse:
		v := c.reverse(x)
		c.reversed[v] = x
		return v
	case isa.ExtractBits:
		return c.extractBits(x, c.lowByte(args[1]), c.lowByte(args[2]), in.Type.IsSigned())
	case isa.InsertBits:
		position := c.lowByte(args[2])
		field := c.shift(Shl, c.lowOnes(x.Kind, c.lowByte(args[3])), position, asUnsigned)
		return c.op(Or, c.op(And, args[1], c.not(field)), c.op(And, c.shift(Shl, x, position, asUnsigned), field))
	}
	return c.permuteBytes(x, args[1], args[2])
}

func (b *builder) word(n int64) *Value { return b.constant(Word, n) }

func (b *builder) lowByte(x *Value) *Value { return b.op(And, x, b.word(0xff)) }

func (b *builder) lowOnes(kind Kind, n *Value) *Value {
	return b.not(b.shift(Shl, b.constant(kind, -1), n, asUnsigned))
}

func (b *builder) halves(x *Value) (low, high *Value) {
	return b.emit(&Value{Op: Truncate, Kind: Word}, x), b.emit(&Value{Op: Truncate, Kind: Word}, b.op(Shr, x, b.word(32)))
}

func (b *builder) onesCount(x *Value) *Value {
	if x.Kind == Word {
		return b.op(OnesCount, x)
	}
	low, high := b.halves(x)
	return b.op(Add, b.op(OnesCount, low), b.op(OnesCount, high))
}

func (b *builder) leadingZeros(x *Value) *Value {
	if x.Kind == Word {
		return b.op(LeadingZeros, x)
	}
	low, high := b.halves(x)
	return b.pick(b.compare(high, arith.Equal, b.word(0), asUnsigned), b.op(Add, b.op(LeadingZeros, low), b.word(32)), b.op(LeadingZeros, high))
}

func (b *builder) reverse(x *Value) *Value {
	for width, mask := x.Kind.Bits()/2, ^uint64(0)>>(64-x.Kind.Bits()/2); width > 0; width /= 2 {
		lower := b.constant(x.Kind, int64(mask))
		n := b.word(int64(width))
		x = b.op(Or, b.op(Shl, b.op(And, x, lower), n), b.op(And, b.op(Shr, x, n), lower))
		mask ^= mask << (width / 2)
	}
	return x
}

func (b *builder) extractBits(x, position, length *Value, signed bool) *Value {
	field := b.op(And, b.shift(Shr, x, position, signed), b.lowOnes(x.Kind, length))
	if !signed {
		return field
	}
	width := b.word(int64(x.Kind.Bits()))
	spare := b.op(Sub, width, b.op(Min, length, width))
	return b.shift(Shr, b.shift(Shl, field, spare, asUnsigned), spare, asSigned)
}

func (b *builder) permuteBytes(low, high, selectors *Value) *Value {
	result := b.word(0)
	for i := range int64(4) {
		selector := func(mask int64) *Value { return b.op(And, b.op(Shr, selectors, b.word(4*i)), b.word(mask)) }
		lacks := func(bit int64) *Value { return b.compare(selector(bit), arith.Equal, b.word(0), asUnsigned) }
		picked := b.op(Shr, b.pick(lacks(4), low, high), b.op(Shl, selector(3), b.word(3)))
		picked = b.pick(lacks(8), picked, b.signedOp(Shr, asSigned, b.op(Shl, picked, b.word(24)), b.word(31)))
		result = b.op(Or, result, b.op(Shl, b.lowByte(picked), b.word(8*i)))
	}
	return result
}
