package lower

import (
	"fmt"
	"strconv"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// The grid barrier is one word of the status memory, with three fields: the blocks that wait, the blocks that have
// ended, and the barriers passed. The block that brings the sum of the first two to the size of the grid opens the
// barrier. Each block also keeps two words of shared memory: whether a thread has become its leader for this
// barrier, and how many of its threads have ended.
const (
	fieldBits = 24
	fieldMask = 1<<fieldBits - 1
	oneEnded  = 1 << fieldBits
	onePassed = 1 << (2 * fieldBits)

	leaderAt = 0
	endedAt  = 4
)

func (l *lowering) gridBarrierWord(offset int64) string {
	return fmt.Sprintf("[%s+%d]", l.storageName(tree.Shared), l.offsets[tree.Shared][l.kernel.GridBarrierState.Imm]+offset)
}

func (l *lowering) gridBarrier() {
	var met label
	// Any thread may have ended, so the first one to arrive acts for the block.
	taken := l.compute(tree.U32, "atom.shared.exch.b32", l.gridBarrierWord(leaderAt), "1")
	l.barrier()
	l.jumpIf(l.compute(tree.Bool, "setp.ne.u32", taken, "0"), &met)
	l.emit("st.shared.u32", l.gridBarrierWord(leaderAt), l.inRegister(tree.U32, "0"))
	word := l.statusField(l.status(), gridAt)
	passed := l.compute(tree.U64, "shr.u64", l.countBlock(word, 1), strconv.Itoa(2*fieldBits))
	again := l.placeNewLabel()
	now := l.compute(tree.U64, "shr.u64", l.compute(tree.U64, "ld.acquire.gpu.global.u64", word), strconv.Itoa(2*fieldBits))
	l.jumpIf(l.compute(tree.Bool, "setp.eq.u64", now, passed), again)
	l.place(&met)
	l.barrier()
}

// leaveGrid counts a thread as ended. The last thread of a block counts the block as ended.
func (l *lowering) leaveGrid() {
	var done label
	l.emit("fence.acq_rel.cta")
	earlier := l.compute(tree.U32, "atom.shared.add.u32", l.gridBarrierWord(endedAt), "1")
	l.jumpIf(l.compute(tree.Bool, "setp.ne.u32", l.compute(tree.U32, "add.s32", earlier, "1"), l.volume(tree.BlockDim)), &done)
	l.countBlock(l.statusField(l.status(), gridAt), oneEnded)
	l.place(&done)
}

// countBlock writes code that counts a block as waiting or as ended, by adding amount to the barrier's word. It
// opens the barrier if this block is the last, and returns the word's value after the addition. The last block
// to end leaves the word zero, ready for another launch.
func (l *lowering) countBlock(word string, amount int) string {
	var done label
	l.emit("fence.acq_rel.gpu")
	sum := l.compute(tree.U64, "add.s64", l.compute(tree.U64, "atom.global.add.u64", word, strconv.Itoa(amount)), strconv.Itoa(amount))
	waiting := l.compute(tree.U64, "and.b64", sum, strconv.Itoa(fieldMask))
	ended := l.compute(tree.U64, "and.b64", l.compute(tree.U64, "shr.u64", sum, strconv.Itoa(fieldBits)), strconv.Itoa(fieldMask))
	blocks := l.compute(tree.U64, "cvt.u64.u32", l.volume(tree.GridDim))
	l.jumpIf(l.compute(tree.Bool, "setp.ne.u64", l.compute(tree.U64, "add.s64", waiting, ended), blocks), &done)
	opened := l.compute(tree.U64, "add.s64", l.compute(tree.U64, "sub.s64", sum, waiting), strconv.FormatInt(onePassed, 10))
	l.emit("fence.acq_rel.gpu")
	l.emit("st.relaxed.gpu.global.u64", word, l.compute(tree.U64, "selp.b64", "0", opened, l.compute(tree.Bool, "setp.eq.u64", waiting, "0")))
	l.place(&done)
	return sum
}

// volume returns the product of the three axes of BlockDim or GridDim. It uses 32 bits, which is enough for a
// grid whose blocks are all resident.
func (l *lowering) volume(c tree.Coordinate) string {
	return l.compute(tree.U32, "mul.lo.s32", l.compute(tree.U32, "mul.lo.s32", l.specialRegister(c, 0), l.specialRegister(c, 1)), l.specialRegister(c, 2))
}
