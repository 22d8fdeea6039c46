package lower

import (
	"slices"
	"strconv"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
	"github.com/vyre-runtime/vyre/internal/workqueue"
)

// virtualBlock is the state of writing one kernel within a megakernel, where a real block stands in for each
// block of an item in turn. The real block is one-dimensional, and at least as wide as any item's.
//
// A thread that returns, traps or lies outside the item's block cannot exit, because the real block has more
// work. It retires instead: it keeps joining the other threads' barriers and warp operations, as an absent
// thread, until they have all retired too. Whole warps outside the item's block take no part at all.
type virtualBlock struct {
	*megakernel
	index int
	// arguments holds the offset of each parameter within the item.
	arguments            []int
	hasBarrier, hasWarps bool
	// These are registers. epoch counts the barriers passed. present counts the threads of the warps that take part,
	// and isFull says whether that is the whole real block.
	epoch, present, isFull string
}

// runBlock writes one kernel, which every thread of the block enters and leaves.
func (m *megakernel) runBlock(index int) {
	k := m.kernels[index]
	m.begin(k)
	v := &virtualBlock{
		megakernel: m, index: index,
		hasBarrier: slices.ContainsFunc(m.order, func(n *tree.Node) bool { return n.Op == tree.Barrier }),
		hasWarps:   slices.ContainsFunc(m.order, func(n *tree.Node) bool { return n.Op.IsWarp() }),
	}
	at := m.layout.ArgumentsAt()
	for _, p := range k.Params {
		v.arguments = append(v.arguments, at)
		if p.Buffer {
			at += 2 * workqueue.WordBytes
		} else {
			at += workqueue.Padded(int(p.Element().Size))
		}
	}
	if v.hasBarrier {
		m.emit("@"+m.leader+" st.shared.u64", field(control, barrierWordsAt), m.inRegister(tree.U64, "0"))
	}
	if _, size := k.PlaceStorage(tree.Shared); size > 0 {
		const rowsOnly = true // the real block is one-dimensional
		m.zeroShared(m.base(tree.Shared), rowsOnly)
	} else if v.hasBarrier {
		m.barrier()
	}
	var idle label
	threads := m.loadWord(m.item, workqueue.ItemThreadsAt)
	if v.hasBarrier || v.hasWarps {
		roundedUp := m.compute(tree.U32, "add.u32", threads, strconv.Itoa(tree.WarpSize-1))
		v.present = m.compute(tree.U32, "and.b32", roundedUp, strconv.Itoa(-tree.WarpSize))
		v.epoch = m.inRegister(tree.U32, "0")
		v.isFull = m.compareWords("ge", v.present, m.specialRegister(tree.BlockDim, 0))
		m.jumpIf(m.compareWords("ge", m.thread, v.present), &idle)
	}
	m.virtual = v
	m.jumpIf(m.compareWords("ge", m.thread, threads), &m.end)
	m.readLeaves()
	if m.list(k.Body) && len(m.failures) > 0 {
		m.jump(&m.end)
	}
	m.trapPaths()
	m.place(&m.end)
	m.virtual = nil
	v.retire()
	m.place(&idle)
	m.reserveStorage()
}

// retire writes the loop in which a finished thread waits for the rest of the virtual block.
func (v *virtualBlock) retire() {
	again := v.placeNewLabel()
	if v.hasWarps {
		// A running lane votes true before a warp operation, and false before a barrier. A retired lane always
		// votes false, and keeps voting until no lane votes true.
		v.jumpIf(v.compareWords("ne", v.vote(false), "0"), again)
	}
	if v.hasBarrier {
		barrierWord := v.nextBarrierWord()
		v.waitForWarps()
		v.jumpIf(v.compareWords("eq", v.compute(tree.U32, "ld.shared.u32", barrierWord), v.epoch), again)
	}
}

// sync writes a kernel's block-wide barrier.
func (v *virtualBlock) sync() {
	if v.hasWarps {
		v.vote(false)
	}
	v.emit("st.volatile.shared.u32", v.nextBarrierWord(), v.epoch)
	v.waitForWarps()
}

// waitForWarps waits for the warps that take part. The others wait at barrier 0 for the end
// of the virtual block.
func (v *virtualBlock) waitForWarps() {
	v.emit("@"+v.isFull+" barrier.sync", "0")
	v.emit("@"+negate(v.isFull)+" barrier.sync", "1", v.present)
}

// nextBarrierWord increments epoch, and returns the control word for this barrier. Running threads store epoch
// there, which tells retired threads to keep waiting. Two words alternate, so that the next is never written
// while the last is being read. barrier.red would work too, but is slow on the CPU device.
func (v *virtualBlock) nextBarrierWord() string {
	v.emit("add.u32", v.epoch, v.epoch, "1")
	turn := v.compute(tree.U32, "shl.b32", v.compute(tree.U32, "and.b32", v.epoch, "1"), "2")
	return field(v.inControl(turn), barrierWordsAt)
}

func (v *virtualBlock) inControl(offset string) string {
	return v.compute(tree.Shared, "add.u32", v.compute(tree.Shared, "mov.u32", control), offset)
}

// argument reads the value of a parameter, or the address or the length of a buffer.
func (v *virtualBlock) argument(leaf *tree.Node) string {
	index, offset := leaf.Param()
	at := v.arguments[index]
	switch {
	case leaf.Op == tree.Length:
		return v.compute(tree.U64, "ld.global.u64", field(v.item, at+workqueue.WordBytes))
	case leaf.Type != tree.Global:
		return v.load("ld.global", leaf.Type, displace(v.item, int64(at)+offset))
	}
	slot := v.inControl(v.compute(tree.U32, "mul.lo.u32", v.loadWord(v.item, at), strconv.Itoa(workqueue.WordBytes)))
	return v.addOffset(v.compute(tree.Global, "ld.shared.u64", field(slot, slotsAt)), v.loadWord(v.item, at+4))
}

// coordinate returns what a special register would hold in a launch of the item.
func (v *virtualBlock) coordinate(c tree.Coordinate, axis int) string {
	isSize := c == tree.BlockDim || c == tree.GridDim
	rank := v.thread
	countAt := workqueue.ItemThreadsAt
	sizesAt := workqueue.ItemBlockAt
	if c == tree.BlockID || c == tree.GridDim {
		rank = v.block
		countAt = workqueue.ItemBlocksAt
		sizesAt = workqueue.ItemGridAt
	}
	switch flat := v.layout.Flat; {
	case flat && axis > 0 && isSize:
		return v.inRegister(tree.U32, "1")
	case flat && axis > 0:
		return v.inRegister(tree.U32, "0")
	case flat && isSize:
		return v.loadWord(v.item, countAt)
	case flat:
		return rank
	case isSize:
		return v.loadWord(v.item, sizesAt+4*axis)
	}
	divide := func(n string, axis int) string {
		if c == tree.BlockID {
			return v.compute(tree.U32, "div.u32", n, v.loadWord(v.item, sizesAt+4*axis))
		}
		scaled := v.compute(tree.U32, "mul.lo.u32", n, v.loadWord(v.item, workqueue.ItemInverseAt+4*axis))
		return v.compute(tree.U32, "shr.u32", scaled, strconv.Itoa(workqueue.InverseBits))
	}
	for lower := range axis {
		rank = divide(rank, lower)
	}
	if axis == 2 {
		return rank
	}
	return v.compute(tree.U32, "sub.u32", rank, v.compute(tree.U32, "mul.lo.u32", divide(rank, axis), v.loadWord(v.item, sizesAt+4*axis)))
}

// trapRecord returns the address at which the item's trap is recorded, and a predicate that holds if the trap
// fails the whole launch.
func (v *virtualBlock) trapRecord() (address, fatal string) {
	offset := v.loadWord(v.item, workqueue.ItemRecordAt)
	fatal = v.compareWords("eq", offset, "0")
	return v.compute(tree.Global, "selp.b64", v.launchStatus, v.addOffset(v.output, offset), fatal), fatal
}

// stopIfFatal writes code that, if the trap fails the launch, tells the real block to exit after this virtual
// block.
func (v *virtualBlock) stopIfFatal() {
	_, fatal := v.trapRecord()
	v.emit("@"+fatal+" st.volatile.shared.u32", field(control, stopAt), v.inRegister(tree.U32, "1"))
}

// recordItem adds the item and its kernel to the record of a trap.
func (v *virtualBlock) recordItem(record string) {
	v.emit("st.global.u32", field(record, itemAt), v.loadWord(v.item, workqueue.ItemIndexAt))
	v.emit("st.global.u32", field(record, kernelAt), v.inRegister(tree.U32, strconv.Itoa(v.index)))
}
