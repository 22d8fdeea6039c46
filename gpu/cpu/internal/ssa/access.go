package ssa

import (
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// Access describes the address of a Load, Store or Atomic as
//
//	Base + Index×Scale + Offset
//
// which is an offset within the region in Slot.
type Access struct {
	// Slot is the region. In a named state space it is certain. Otherwise it is a guess, and an
	// address outside it is looked for in the other regions. 0 means that there is no guess.
	Slot   int
	Base   *Value // a Scalar long
	Index  *Value // nil, a word to extend, or a Varying long, whose Scale is a power of two
	Signed bool
	Scale  int64
	Offset int64
	// Skew is added after the check: where each thread's local memory starts.
	Skew *Value
	// Cell, unless 0, is how many bytes of a thread's local memory lie together.
	// The same cell of the next thread in the warp follows.
	Cell int
	// These three are set only if they have been proved. Aligned applies only to the active lanes.
	Aligned, EveryLaneFits, ActiveLanesFit bool
	// InBounds means that the access needs no check. Base is then a host address, and there is no Index.
	InBounds bool
	// Private means that no other core accesses the memory.
	Private bool
	// PrefetchAhead is how many iterations or blocks ahead to prefetch: 1, 2 or 4. It is 0 if the access is
	// left to the processor's own prefetcher.
	PrefetchAhead int
	// Streams marks a Store that gains nothing from the cache.
	Streams bool
	// Fences marks an Atomic that also acts as the Fence which came before it, and which has been removed.
	Fences bool
	// MayBeConsecutive marks a Varying Index whose lanes are likely to be consecutive when the code runs.
	MayBeConsecutive bool
	// Feeds is set on a Load that walks along a list of indices, in a Serial. It is the access that uses
	// those indices. The code reads ahead in the list, to prefetch for that access.
	Feeds *Access
	// Members are copies of the original loads that a Locate checks, or that a Fetch replaces. Reach is the
	// distance in bytes from the lowest to the highest.
	Members []*Value
	Reach   int64
	// Data is the operand of a Store or an Atomic. In a compare-and-swap, Data is the expected value and Swap
	// is the new one.
	Data, Swap *Value
}

// Step returns the distance in bytes between neighbouring lanes, and whether they are evenly spaced. If there
// is an Index, the result holds only in vectors where the index does not wrap.
func (a *Access) Step() (step int64, ok bool) {
	if a.Index == nil {
		return a.Base.Variation.Step(), true
	}
	return a.Base.Variation.Step() + a.Index.Variation.Step()*a.Scale, a.Index.Variation.Class == Scalar && a.Skew == nil
}

// spansLines reports whether the lanes are evenly spaced in a buffer, and each has a cache line of its own.
func (a *Access) spansLines() bool {
	const lineBytes = 64
	step, isRegular := a.Step()
	return isRegular && a.Slot >= isa.FirstBufferSlot && max(step, -step) >= lineBytes
}

// formAccesses gives each load, store and atomic its Access.
func (f *Func) formAccesses() {
	private := f.findTallies()
	streams := f.findStreams()
	b, s := builder{f: f}, f.inferrer(oneVector)
	local := b.layOutLocalMemory()
	for _, block := range f.Blocks {
		values := block.Values
		block.Values = nil
		b.continueIn(block)
		var lastEffect *Value
		for _, v := range values {
			if v.IsAccess() {
				slot := v.slot
				v.Access = b.formAccess(v, slot, local)
				v.Access.Private = private[slot] || slot == isa.SharedSlot || slot == isa.LocalSlot
				f.NeedsTiles = f.NeedsTiles || v.Access.spansLines()
				if streams[slot] {
					v.Access.Streams, f.Streams = true, true
				}
				if v.Op == Atomic && !v.Access.Private && lastEffect != nil && lastEffect.Op == Fence {
					v.Access.Fences = true
					block.Values = slices.DeleteFunc(block.Values, func(w *Value) bool { return w == lastEffect })
				}
				for _, arg := range v.Args {
					s.inferNew(arg)
				}
			}
			b.keep(v)
			if v.Op > Phi {
				lastEffect = v
			}
		}
	}
}

// inferNew infers the variation of a value that was created after inferVariations ran, and those of its new
// arguments.
func (s inferrer) inferNew(v *Value) {
	if v.Variation.Class == unseen {
		for _, arg := range v.Args {
			s.inferNew(arg)
		}
		v.Variation = s.transfer(v)
	}
}

func (b *builder) formAccess(v *Value, slot int, local localLayout) *Access {
	in, address := &b.f.Program.Instrs[v.Instr], v.Args[0]
	a := &Access{Slot: slot, Base: b.constant(Long, 0), Aligned: 1<<min(max(address.Zeros, v.addressZeros), b.f.alignmentZeros(slot)) >= int(in.Align)}
	if v.Op != Load {
		a.Data = v.Args[1]
	}
	if len(v.Args) > 2 {
		a.Swap = v.Args[2]
	}
	if in.Space == ptx.Local {
		a.Cell = local.cell
	}

	const depth = 8
	whole := *a
	inForm := b.addTerm(a, address, 1, depth)
	b.f.inferrer(oneVector).inferNew(a.Base)
	// A vector of indices can be added only to a base that all lanes share.
	scattered := slot == isa.LocalSlot || a.Index != nil && a.Index.Variation.Class == Varying
	switch serial := b.block.isSerial(); {
	case serial && inForm:
	case serial:
		*a = whole
		a.Index, a.Scale = address, 1
	case a.Cell != 0 && address.Variation.flat():
		*a = whole
		a.Base = address
	case !inForm || v.Size < a.Cell || scattered && (a.Index == nil || a.Base.Variation.Step() != 0):
		*a = whole
		a.Index, a.Scale = address, 1
		if slot != isa.LocalSlot && a.Cell == 0 && address.Op == Add && address.Args[1].Op == Const && address.Args[1].magnitude() < 24 {
			// Neighbouring accesses then share their index.
			a.Index, a.Offset = address.Args[0], address.Args[1].Aux
		}
		if a.Index.FitsWord() {
			a.Index, a.Signed = b.narrow(ptx.U32, a.Index), true
		}
		a.Index = b.op(Spread, a.Index)
	}
	size := int64(v.Size)
	isPlain := slot != isa.LocalSlot && v.Op != Atomic && !v.Is128Bit() && !in.OnBarrier
	canStepBySize := a.Index != nil && (a.Scale == 1 || a.Scale == size) && a.Scale<<min(a.Index.Zeros, 4) <= size
	a.MayBeConsecutive = isPlain && canStepBySize && !address.loaded && b.f.Table(a.Index) == nil
	if slot == isa.LocalSlot && !b.block.isSerial() {
		a.Skew = local.apart
		if a.Cell != 0 {
			a.Skew = local.interleaved
		}
	}

	a.EveryLaneFits = address.Lo >= 0 && address.Hi <= b.f.knownSize(v)-size
	a.ActiveLanesFit = v.isProven
	if b.f.needsNoCheck(v, a) {
		a.InBounds = true
		a.Base = b.addHost(a.Base, slot)
	}

	v.Args = nil
	for _, arg := range []*Value{a.Base, a.Index, a.Skew, a.Data, a.Swap} {
		if arg != nil {
			v.Args = append(v.Args, arg)
		}
	}
	return a
}

// isSumOfRowAndColumn reports whether v adds two non-negative words, of which one is the same in all lanes.
// Accesses to several rows can share the other word as their index.
func isSumOfRowAndColumn(v *Value) bool {
	if v.Op != Add || v.Variation.Class != Varying || v.Block.isSerial() {
		return false
	}
	x, y := v.Args[0], v.Args[1]
	return x.Lo >= 0 && y.Lo >= 0 && x.Hi+y.Hi <= math.MaxInt32 && (x.Variation.flat() || y.Variation.flat())
}

func (b *builder) inferred(v *Value) *Value {
	b.f.inferrer(oneVector).inferNew(v)
	return v
}

// addTerm adds v×scale to an address, and reports whether the address can still be described by an Access.
func (b *builder) addTerm(a *Access, v *Value, scale int64, depth int) bool {
	const largestScale = 1 << 20
	var last *Value
	if len(v.Args) > 0 {
		last = v.Args[len(v.Args)-1]
	}
	switch {
	case v.Op == Const:
		a.Offset += v.Aux * scale
	case depth > 0 && v.Op == Add && (last.Op == Const || v.Variation.Class == Varying):
		return b.addTerm(a, v.Args[0], scale, depth-1) && b.addTerm(a, last, scale, depth-1)
	case v.Variation.Class == Scalar:
		rest, constant := b.splitConstant(v, depth)
		if b.inferred(rest).Variation.Class == Scalar {
			v = rest
			a.Offset += constant * scale
		}
		a.Base = b.op(Add, a.Base, b.op(Mul, v, b.constant(Long, scale)))
	case depth > 0 && v.Op == Shl && last.Op == Const && last.Aux < 20 && scale<<last.Aux <= largestScale:
		return b.addTerm(a, v.Args[0], scale<<last.Aux, depth-1)
	case depth > 0 && v.Op == Mul && last.Op == Const && last.Aux > 0 && last.Aux <= largestScale/scale:
		return b.addTerm(a, v.Args[0], scale*last.Aux, depth-1)
	case depth > 0 && v.Op == Extend && isSumOfRowAndColumn(last):
		return b.addTerm(a, b.inferred(b.widen(last.Args[0], asUnsigned)), scale, depth-1) &&
			b.addTerm(a, b.inferred(b.widen(last.Args[1], asUnsigned)), scale, depth-1)
	case v.Op == Extend && a.Index == nil:
		a.Index = last
		a.Signed = v.Signed
		a.Scale = scale
	case a.Index == nil && scale&(scale-1) == 0:
		a.Index, a.Scale = v, scale
	default:
		return false
	}
	return true
}

// knownSize returns how many bytes of its region an access is certainly allowed to touch, or 0 if the size is
// not known when compiling.
func (f *Func) knownSize(v *Value) int64 {
	switch buffer := v.slot - isa.FirstBufferSlot; {
	case v.slot == isa.SharedSlot:
		return int64(f.Program.SharedBytes) + f.Fixed.DynamicSharedBytes
	case v.slot == isa.GlobalsSlot:
		return int64(f.Program.Globals.Size)
	case v.slot == isa.ConstSlot && v.Op == Load:
		return int64(f.Program.Const.Size)
	case buffer < 0 || buffer >= len(f.Fixed.Buffers):
		return 0
	case v.Op == Load:
		return f.Fixed.Buffers[buffer].Readable
	default:
		return f.Fixed.Buffers[buffer].Writable
	}
}

// needsNoCheck reports whether an access has evenly spaced lanes, and is safe without a bounds check. A load
// also reads for its inactive lanes, so those must be in bounds too, or within the region's padding.
func (f *Func) needsNoCheck(v *Value, a *Access) bool {
	const longestStep = 1 << 24
	step := max(a.Base.Variation.Step(), -a.Base.Variation.Step())
	if a.Index != nil || !a.Aligned || step < 0 || step > longestStep || a.Offset <= math.MinInt32/2 || a.Offset >= math.MaxInt32/2 {
		return false
	}
	return a.EveryLaneFits || a.ActiveLanesFit && (v.Op != Load || v.Block.isSerial() || step*int64(f.Lanes) <= machine.Padding/2)
}

// addHost turns an offset in a region into a host address. It adds to the part that the whole
// block shares, if there is one.
func (b *builder) addHost(offset *Value, slot int) *Value {
	host := b.leaf(leafKey{op: Host, kind: Long, aux: int64(slot)})
	if offset.Op == Add && offset.Args[0].Variation.Uniform() && offset.Args[1].Op == Thread {
		return b.op(Add, b.op(Add, host, offset.Args[0]), offset.Args[1])
	}
	return b.op(Add, host, offset)
}

// splitConstant returns v as a sum of a value and a constant, so that neighbouring accesses
// share the value.
func (b *builder) splitConstant(v *Value, depth int) (rest *Value, constant int64) {
	if v.Op == Const {
		return b.constant(v.Kind, 0), v.Aux
	}
	if depth == 0 || v.Block == nil || v.Block.isSerial() || crossesLoopExit(v, b.block) {
		return v, 0
	}
	y := v.Args[len(v.Args)-1:]
	switch {
	case v.Op == Add:
		left, leftConstant := b.splitConstant(v.Args[0], depth-1)
		right, rightConstant := b.splitConstant(y[0], depth-1)
		if leftConstant != 0 || rightConstant != 0 {
			return b.op(Add, left, right), v.Kind.wrap(leftConstant + rightConstant)
		}
	case (v.Op == Shl || v.Op == Mul) && y[0].Op == Const:
		rest, constant = b.splitConstant(v.Args[0], depth-1)
		if constant != 0 {
			return b.op(v.Op, rest, y[0]), v.Kind.wrap(operationOf(v)([3]int64{constant, y[0].Aux}))
		}
	case v.Op == Extend && (v.Signed || v.Args[0].Lo >= 0):
		rest, constant = b.splitConstant(v.Args[0], depth-1)
		if constant != 0 && (facts{Lo: rest.Lo + constant, Hi: rest.Hi + constant}).FitsWord() {
			return b.widen(rest, asSigned), constant
		}
	}
	return v, 0
}
