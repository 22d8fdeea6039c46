package lower

import (
	"strconv"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// wholeWarp names every lane. PTX waits only for those that have not exited,
// but what a shuffle reads from the others is undefined, so no result here
// depends on it.
const wholeWarp = "0xffffffff"

// reduxGeneration is the first architecture that reduces in one instruction.
const reduxGeneration = 80

func (l *lowering) warp(n *tree.Node) string {
	if l.members = wholeWarp; l.virtual != nil {
		l.members = l.vote(true)
	}
	switch n.Op {
	case tree.WarpBarrier:
		l.put("bar.warp.sync", l.members)
		return ""
	case tree.Ballot:
		return l.ballot(l.operand(n, 0))
	case tree.WarpReduce:
		return l.reduce(tree.Op(n.Imm), n.Type, l.inRegister(n.Type, l.operand(n, 0)))
	}
	own, lane := l.inRegister(n.Type, l.operand(n, 0)), l.operand(n, 1)
	if classOf(n.Args[1].Type) == b64 {
		lane = l.compute(tree.U32, "cvt.u32.u64", l.compute(tree.U64, "min.u64", l.inRegister(tree.U64, lane), "32"))
	}
	// A shift past the width leaves 0, so a lane out of range counts as absent.
	bit := l.compute(tree.U32, "and.b32", l.compute(tree.U32, "shr.u32", l.liveLanes(), lane), "1")
	present := l.compute(tree.Bool, "setp.ne.u32", bit, "0")
	return l.shuffle(n.Type, own, l.compute(tree.U32, "selp.b32", lane, l.lane(), present))
}

func (l *lowering) lane() string { return l.compute(tree.U32, "mov.u32", "%laneid") }

func (l *lowering) ballot(predicate string) string {
	return l.compute(tree.U32, "vote.sync.ballot.b32", predicate, l.members)
}

// vote meets every lane that has not exited, and returns those that vote yes.
func (l *lowering) vote(yes bool) string {
	predicate := map[bool]string{false: "0", true: "-1"}[yes]
	return l.compute(tree.U32, "vote.sync.ballot.b32", l.inRegister(tree.Bool, predicate), wholeWarp)
}

func (l *lowering) liveLanes() string {
	if l.members != wholeWarp {
		return l.members
	}
	return l.vote(true)
}

// shuffle moves a value of any type, 32 bits at a time.
func (l *lowering) shuffle(t tree.Type, value, lane string) string {
	word := func(x string) string { return l.compute(tree.U32, "shfl.sync.idx.b32", x, lane, "31", l.members) }
	switch classOf(t) {
	case pred:
		return l.compute(t, "setp.ne.u32", word(l.compute(tree.U32, "selp.b32", "1", "0", value)), "0")
	case b16:
		return l.compute(t, "cvt.u16.u32", word(l.compute(tree.U32, "cvt.u32.u16", value)))
	case b32:
		return word(value)
	case f32:
		return l.compute(t, "mov.b32", word(l.compute(tree.U32, "mov.b32", value)))
	default:
		low, high := l.register(tree.U32), l.register(tree.U32)
		l.put("mov.b64", "{"+low+", "+high+"}", value)
		return l.compute(t, "mov.b64", "{"+word(low)+", "+word(high)+"}")
	}
}

// reduce doubles the groups of lanes that share a total. Each lane takes the
// total of the next group from any of its lanes that is still running.
func (l *lowering) reduce(op tree.Op, t tree.Type, value string) string {
	if classOf(t) == b32 && l.target.Generation >= reduxGeneration {
		suffix := valueSuffix(t)
		if op == tree.And || op == tree.Or || op == tree.Xor {
			suffix = "b32"
		}
		return l.narrow(t, l.compute(t, "redux.sync."+op.String()+"."+suffix, value, l.members))
	}
	live, lane := l.liveLanes(), l.lane()
	for size := 1; size < tree.WarpSize; size *= 2 {
		first := l.compute(tree.U32, "and.b32", l.compute(tree.U32, "xor.b32", lane, strconv.Itoa(size)), strconv.Itoa(-size))
		others := l.compute(tree.U32, "and.b32", live, l.compute(tree.U32, "shl.b32", strconv.Itoa(1<<size-1), first))
		theirs := l.shuffle(t, value, l.compute(tree.U32, "bfind.u32", others))
		value = l.compute(t, "selp."+bitsSuffix(t), l.combine(op, t, value, theirs), value, l.compute(tree.Bool, "setp.ne.u32", others, "0"))
	}
	return value
}
