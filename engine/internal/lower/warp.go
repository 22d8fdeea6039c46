package lower

import (
	"strconv"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// wholeWarp names every lane. PTX waits only for those that have not exited,
// but what a shuffle reads from the others is undefined.
const wholeWarp = "0xffffffff"

// reduxGeneration is the first architecture that reduces in one instruction.
const reduxGeneration = 80

func (l *lowering) warp(n *tree.Node) string {
	l.memberMask = wholeWarp
	if l.virtual != nil {
		l.memberMask = l.vote(true)
	}
	switch n.Op {
	case tree.WarpBarrier:
		l.emit("bar.warp.sync", l.memberMask)
		return ""
	case tree.Ballot:
		return l.ballot(l.operand(n, 0))
	case tree.Match:
		t := n.Args[0].Type
		return l.compute(tree.U32, "match.any.sync."+bitsSuffix(t), l.inRegister(t, l.operand(n, 0)), l.memberMask)
	case tree.WholeWarp:
		if l.isFullWarp(n) {
			return l.inRegister(tree.Bool, immediate(tree.Bool, 1))
		}
		return l.compute(tree.Bool, "setp.eq.u32", l.liveLanes(), wholeWarp)
	case tree.WarpReduce:
		return l.reduce(n)
	default:
		return l.readLane(n)
	}
}

// readLane writes a Shuffle.
func (l *lowering) readLane(n *tree.Node) string {
	own := l.inRegister(n.Type, l.operand(n, 0))
	isFull := l.isFullWarp(n)
	if mode, amount := shuffleMode(n.Args[1]); isFull && mode != "" {
		return l.shuffle(mode, n.Type, own, strconv.FormatUint(amount, 10))
	}
	lane := l.operand(n, 1)
	if classOf(n.Args[1].Type) == b64 {
		lane = l.compute(tree.U32, "cvt.u32.u64", l.compute(tree.U64, "min.u64", l.inRegister(tree.U64, lane), "32"))
	}
	var present string
	if isFull {
		present = l.compute(tree.Bool, "setp.lt.u32", lane, strconv.Itoa(tree.WarpSize))
	} else {
		// A shift past the width leaves 0, so a lane out of range counts as absent.
		bit := l.compute(tree.U32, "and.b32", l.liveLanes(), l.compute(tree.U32, "shl.b32", "1", lane))
		present = l.compute(tree.Bool, "setp.ne.u32", bit, "0")
	}
	return l.shuffle("idx", n.Type, own, l.compute(tree.U32, "selp.b32", lane, l.lane(), present))
}

// shuffleMode returns the mode of shfl, and its constant operand, that select the given source lane. The mode
// is "" if there is none. Past either end of the warp, shfl gives a lane its own value.
func shuffleMode(lane *tree.Node) (mode string, amount uint64) {
	lane = withoutWidening(lane)
	if lane.Op == tree.Const && lane.Imm < tree.WarpSize {
		return "idx", lane.Imm
	}
	if len(lane.Args) != 2 || lane.Type.Size() < 4 || withoutWidening(lane.Args[0]).Op != tree.Lane || lane.Args[1].Op != tree.Const {
		return "", 0
	}
	amount = lane.Args[1].Imm
	back := lane.Type.Wrap(-amount)
	switch {
	case lane.Op == tree.Xor && amount < tree.WarpSize:
		return "bfly", amount
	case lane.Op == tree.Add && amount < tree.WarpSize:
		return "down", amount
	case lane.Op == tree.Add && back < tree.WarpSize:
		return "up", back
	default:
		return "", 0
	}
}

// withoutWidening takes off the conversions between integers that lose no bits.
func withoutWidening(n *tree.Node) *tree.Node {
	for n.Op == tree.Convert && n.Type.IsInteger() && n.Args[0].Type.IsInteger() && n.Type.Size() >= n.Args[0].Type.Size() {
		n = n.Args[0]
	}
	return n
}

func (l *lowering) lane() string { return l.compute(tree.U32, "mov.u32", "%laneid") }

func (l *lowering) ballot(predicate string) string {
	return l.compute(tree.U32, "vote.sync.ballot.b32", predicate, l.memberMask)
}

// vote waits for every lane that has not exited, and returns a mask of those that vote yes.
func (l *lowering) vote(yes bool) string {
	predicate := map[bool]string{false: "0", true: "-1"}[yes]
	return l.compute(tree.U32, "vote.sync.ballot.b32", l.inRegister(tree.Bool, predicate), wholeWarp)
}

func (l *lowering) liveLanes() string {
	if l.memberMask != wholeWarp {
		return l.memberMask
	}
	return l.vote(true)
}

// shuffle moves a value of any type, 32 bits at a time.
func (l *lowering) shuffle(mode string, t tree.Type, value, lane string) string {
	farthest := strconv.Itoa(tree.WarpSize - 1)
	if mode == "up" {
		farthest = "0"
	}
	word := func(x string) string {
		return l.compute(tree.U32, "shfl.sync."+mode+".b32", x, lane, farthest, l.memberMask)
	}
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
		low := l.register(tree.U32)
		high := l.register(tree.U32)
		l.emit("mov.b64", "{"+low+", "+high+"}", value)
		return l.compute(t, "mov.b64", "{"+word(low)+", "+word(high)+"}")
	}
}

// reduce writes a WarpReduce. If the warp is not known to be full, the code tests for that at run time.
func (l *lowering) reduce(n *tree.Node) string {
	op, t := tree.Op(n.Imm), n.Type
	value := l.inRegister(t, l.operand(n, 0))
	if classOf(t) == b32 && l.target.Generation >= reduxGeneration {
		suffix := valueSuffix(t)
		if op == tree.And || op == tree.Or || op == tree.Xor {
			suffix = "b32"
		}
		return l.narrow(t, l.compute(t, "redux.sync."+op.String()+"."+suffix, value, l.memberMask))
	}
	if l.isFullWarp(n) {
		return l.reduceFull(op, t, value)
	}
	var partial, done label
	live := l.liveLanes()
	move := "mov." + bitsSuffix(t)
	l.jumpIf(l.compute(tree.Bool, "setp.ne.u32", live, wholeWarp), &partial)
	members := l.memberMask
	l.memberMask = wholeWarp
	total := l.compute(t, move, l.reduceFull(op, t, value))
	l.jump(&done)
	l.place(&partial)
	l.memberMask = members
	l.emit(move, total, l.reducePartial(op, t, value, live))
	l.place(&done)
	return total
}

// reduceFull writes a butterfly reduction for a full warp. Each step doubles the number of lanes that share a
// total.
func (l *lowering) reduceFull(op tree.Op, t tree.Type, value string) string {
	for size := 1; size < tree.WarpSize; size *= 2 {
		value = l.combine(op, t, value, l.shuffle("bfly", t, value, strconv.Itoa(size)))
	}
	return value
}

// reducePartial combines in the same order as reduceFull. Each lane takes the total of
// the next group from any of its lanes that is still running.
func (l *lowering) reducePartial(op tree.Op, t tree.Type, value, live string) string {
	lane := l.lane()
	for size := 1; size < tree.WarpSize; size *= 2 {
		first := l.compute(tree.U32, "and.b32", l.compute(tree.U32, "xor.b32", lane, strconv.Itoa(size)), strconv.Itoa(-size))
		others := l.compute(tree.U32, "and.b32", live, l.compute(tree.U32, "shl.b32", strconv.Itoa(1<<size-1), first))
		theirs := l.shuffle("idx", t, value, l.compute(tree.U32, "bfind.u32", others))
		value = l.compute(t, "selp."+bitsSuffix(t), l.combine(op, t, value, theirs), value, l.compute(tree.Bool, "setp.ne.u32", others, "0"))
	}
	return value
}
