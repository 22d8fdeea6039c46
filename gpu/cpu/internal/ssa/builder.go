package ssa

import "github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"

// These are the values of an argument named signed.
const asSigned, asUnsigned = true, false

// builder appends values to a block. It simplifies each value, and reuses an equal one if the block has it.
type builder struct {
	f     *Func
	block *Block
	known map[valueKey]*Value
	// tabulates lets emit fold arithmetic on the thread's index into tables. A table has no strides, so this
	// is set only by splitUniforms, after the strides have been used.
	tabulates bool
}

type leafKey struct {
	op      Op
	kind    Kind
	aux     int64
	size    int
	strides Strides
}

type valueKey struct {
	op       Op
	kind     Kind
	signed   bool
	relation arith.Relation
	aux      int64
	args     [3]*Value
}

func keyOf(v *Value) valueKey {
	key := valueKey{op: v.Op, kind: v.Kind, signed: v.Signed, relation: v.Relation, aux: v.Aux}
	copy(key.args[:], v.Args)
	return key
}

func (b *builder) startBlock(block *Block) { b.block, b.known = block, map[valueKey]*Value{} }

// continueIn is startBlock for a pass that takes the blocks in order. The previous block's values stay
// available for reuse if only that block leads here, and if nothing between the two would empty the
// registers.
func (b *builder) continueIn(block *Block) {
	before, known := b.block, b.known
	b.startBlock(block)
	if len(block.Preds) == 1 && block.Preds[0] == before && before.Cond != nil && before.Loop == block.Loop &&
		before.Serial == block.Serial && block.Call == nil {
		b.known = known
	}
}

func (f *Func) newValue(v *Value) *Value {
	v.ID = f.Values
	f.Values++
	v.facts = f.deduce(v)
	v.real = deduceReal(v)
	return v
}

func (b *builder) leaf(k leafKey) *Value {
	v := b.f.leaves[k]
	if v == nil {
		v = b.f.newValue(&Value{Op: k.op, Kind: k.kind, Aux: k.aux, Size: k.size, Strides: k.strides})
		b.f.leaves[k] = v
	}
	return v
}

func (b *builder) constant(kind Kind, n int64) *Value {
	return b.leaf(leafKey{op: Const, kind: kind, aux: kind.normal(n)})
}

func (b *builder) thread(kind Kind, strides Strides) *Value {
	strides = strides.within(b.f.Block)
	if strides == (Strides{}) {
		return b.constant(kind, 0)
	}
	return b.leaf(leafKey{op: Thread, kind: kind, strides: strides})
}

// append adds a value to the block as it is, without simplifying it or reusing an equal one.
func (b *builder) append(v *Value) *Value {
	v.Block = b.block
	b.block.Values = append(b.block.Values, b.f.newValue(v))
	return v
}

// emit returns a value equal to the pure operation v on args.
func (b *builder) emit(v *Value, args ...*Value) *Value {
	v.Args = args
	if simpler := b.simplify(v); simpler != nil {
		return simpler
	}
	if b.tabulates && v.Op.hasScalarForm() && v.Op != Copy {
		if folded := b.tabulate(v); folded != nil {
			return folded
		}
	}
	if b.f.isBroadcast(v) {
		return b.append(v)
	}
	key := keyOf(v)
	if b.known[key] == nil {
		b.known[key] = b.append(v)
	}
	return b.known[key]
}

// keep puts a value back in its block. If it is scalar arithmetic, emit will reuse it.
func (b *builder) keep(v *Value) {
	b.block.Values = append(b.block.Values, v)
	if v.Op.hasScalarForm() && v.Op != Copy && v.Variation.Class == Scalar && b.known[keyOf(v)] == nil {
		b.known[keyOf(v)] = v
	}
}

func (b *builder) op(op Op, args ...*Value) *Value { return b.signedOp(op, asUnsigned, args...) }

func (b *builder) signedOp(op Op, signed bool, args ...*Value) *Value {
	matters := op == MulHigh || op == Div || op == Min || op == Max || op == Shr
	return b.emit(&Value{Op: op, Kind: args[0].Kind, Signed: signed && matters}, args...)
}

func (b *builder) compare(x *Value, r arith.Relation, y *Value, signed bool) *Value {
	return b.emit(&Value{Op: Compare, Kind: Pred, Relation: r, Signed: signed}, x, y)
}

func (b *builder) pick(cond, ifTrue, ifFalse *Value) *Value {
	return b.emit(&Value{Op: Select, Kind: ifTrue.Kind}, cond, ifTrue, ifFalse)
}

func (b *builder) not(x *Value) *Value { return b.op(Xor, x, b.constant(x.Kind, -1)) }

func (b *builder) widen(x *Value, signed bool) *Value {
	if x.Kind == Long {
		return x
	}
	return b.emit(&Value{Op: Extend, Kind: Long, Signed: signed}, x)
}
