package lower

import (
	"math"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

var atomicNames = map[tree.Op]string{
	tree.AtomicAdd: "add", tree.AtomicAnd: "and", tree.AtomicOr: "or", tree.AtomicXor: "xor",
	tree.AtomicMin: "min", tree.AtomicMax: "max", tree.AtomicSwap: "exch", tree.AtomicCAS: "cas",
}

func atomicOperation(op tree.Op, t tree.Type) string {
	suffix := bitsSuffix(t)
	switch {
	case op == tree.AtomicMin || op == tree.AtomicMax:
		suffix = valueSuffix(t)
	case op == tree.AtomicAdd && t.IsInteger():
		suffix = "u" + suffix[1:]
	}
	return "." + atomicNames[op] + "." + suffix
}

// atomicSite is the memory that an atomic acts on, and how. Its strings are PTX.
type atomicSite struct {
	address      string
	scope, space string
	acquires     bool
}

// qualifiers returns the memory order, scope and space for an atomic instruction that reads.
func (s atomicSite) qualifiers() string {
	if s.acquires {
		return ".acquire" + s.scope + s.space
	}
	return ".relaxed" + s.scope + s.space
}

// atomic gives sequential consistency as CUDA's C++ library does: a fence.sc, and then
// an access that acquires. It leaves out what the kernel's ordering does not need.
func (l *lowering) atomic(n *tree.Node) string {
	space := n.Args[0].Type
	site := atomicSite{address: l.address(n), scope: ".gpu", space: "." + spaceName(space)}
	if space == tree.Shared {
		site.scope = ".cta"
	}
	if !l.ordering.synchronises[n] || l.ordering.scope == noFences {
		return l.atomicAccess(n, site)
	}
	fence := site.scope
	if l.ordering.scope == blockFences {
		fence = ".cta"
	}
	if n != l.ordering.firstAtomic {
		l.emit("fence.sc" + fence)
	}
	site.acquires = fence == site.scope
	result := l.atomicAccess(n, site)
	if !site.acquires && n.Op != tree.AtomicStore {
		// The access has to be atomic for the device, but acquires only for the block.
		l.emit("fence.acq_rel.cta")
	}
	return result
}

func (l *lowering) atomicAccess(n *tree.Node, site atomicSite) string {
	operands := []string{"[" + site.address + "]"}
	for i := 1; i < len(n.Args); i++ {
		operands = append(operands, l.operand(n, i))
	}
	isFloatExtreme := n.Type.IsFloat() && n.Op != tree.AtomicAdd
	switch {
	case n.Op == tree.AtomicLoad:
		return l.load("ld"+site.qualifiers(), n.Type, site.address)
	case n.Op == tree.AtomicStore:
		l.store("st.relaxed"+site.scope+site.space, n.Args[1].Type, site.address, operands[1])
	case isFloatExtreme && l.ordering.isReduction[n]:
		l.reduceMinMax(n.Op, n.Type, site, operands[1])
	case isFloatExtreme:
		return l.minMaxByCompareAndSwap(n.Op, n.Type, site, operands[1])
	case n.Op.IsUpdate() && !l.ordering.used[n.ID] && !l.ordering.synchronises[n]:
		l.emit("red"+site.space+atomicOperation(n.Op, n.Type), operands...)
	default:
		return l.compute(n.Type, "atom"+site.qualifiers()+atomicOperation(n.Op, n.Type), operands...)
	}
	return ""
}

// integersOf returns the integer types that are as wide as a float type.
func integersOf(t tree.Type) (signed, unsigned tree.Type) {
	if t == tree.F32 {
		return tree.I32, tree.U32
	}
	return tree.I64, tree.U64
}

// minMaxBits returns the bits of the minimum or the maximum of v and the float in old.
func (l *lowering) minMaxBits(op tree.Op, t tree.Type, old, v string) string {
	_, word := integersOf(t)
	move := "mov." + bitsSuffix(word)
	return l.compute(word, move, l.combine(op.UpdateOp(), t, l.compute(t, move, old), v))
}

// minMaxByCompareAndSwap writes a float AtomicMin or AtomicMax, which PTX lacks, as a compare-and-swap loop. A
// failed swap writes nothing, so one fence before the loop is enough for every attempt.
func (l *lowering) minMaxByCompareAndSwap(op tree.Op, t tree.Type, site atomicSite, v string) (old string) {
	_, word := integersOf(t)
	bits := "." + bitsSuffix(word)
	var done label
	seen := l.load("ld"+site.qualifiers(), word, site.address)
	again := l.placeNewLabel()
	wanted := l.minMaxBits(op, t, seen, v)
	l.jumpIf(l.compute(tree.Bool, "setp.eq"+bits, wanted, seen), &done)
	found := l.compute(word, "atom"+site.qualifiers()+".cas"+bits, "["+site.address+"]", seen, wanted)
	failed := l.compute(tree.Bool, "setp.ne"+bits, found, seen)
	l.emit("mov"+bits, seen, found)
	l.jumpIf(failed, again)
	l.place(&done)
	return l.compute(t, "mov"+bits, seen)
}

// reduceMinMax writes a float AtomicMin or AtomicMax whose result is not used, as an integer atomic with no
// loop. Floats with the sign bit clear are ordered like signed integers. Floats with it set are ordered like
// unsigned integers, in reverse.
//
// A NaN operand is replaced by the NaN whose bits win every such comparison. Any other NaN in memory must have
// been there from the start, so the first load sees it, and the update is skipped.
func (l *lowering) reduceMinMax(op tree.Op, t tree.Type, site atomicSite, v string) {
	signed, word := integersOf(t)
	bits := "." + bitsSuffix(word)
	reversed := tree.AtomicMax
	winner := word.Wrap(math.MaxUint64)
	if op == tree.AtomicMax {
		reversed, winner = tree.AtomicMin, winner>>1
	}
	var done label
	seen := l.load("ld"+site.qualifiers(), word, site.address)
	wanted := l.minMaxBits(op, t, seen, v)
	l.jumpIf(l.compute(tree.Bool, "setp.eq"+bits, wanted, seen), &done)
	l.jumpIf(l.isNaN(t, l.compute(t, "mov"+bits, seen)), &done)
	wanted = l.compute(word, "selp"+bits, immediate(word, winner), wanted, l.isNaN(t, l.inRegister(t, v)))
	negative := l.compute(tree.Bool, "setp.lt."+valueSuffix(signed), wanted, "0")
	l.emit("@"+negate(negative)+" red"+site.space+atomicOperation(op, signed), "["+site.address+"]", wanted)
	l.emit("@"+negative+" red"+site.space+atomicOperation(reversed, word), "["+site.address+"]", wanted)
	l.place(&done)
}

func (l *lowering) isNaN(t tree.Type, x string) string {
	return l.compute(tree.Bool, "setp.nan."+valueSuffix(t), x, x)
}
