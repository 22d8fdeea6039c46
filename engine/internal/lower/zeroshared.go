package lower

import (
	"slices"
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// zeroShared writes code in which the block's threads clear shared memory together, and then wait at a barrier.
// rowsOnly means that the kernel never reads y or z. Its blocks are then probably one-dimensional, and any
// further rows just clear the same words.
func (l *lowering) zeroShared(base string, rowsOnly bool) {
	_, size := l.kernel.PlaceStorage(tree.Shared)
	if l.virtual == nil && size <= maxClearSteps*l.target.threads()*l.target.clearWidth(size) {
		l.zeroSharedUnrolled(base, size)
		return
	}
	word := l.specialRegister(tree.LocalID, 0)
	threads := l.specialRegister(tree.BlockDim, 0)
	if !rowsOnly {
		row := l.compute(tree.U32, "mad.lo.s32", l.specialRegister(tree.LocalID, 2), l.specialRegister(tree.BlockDim, 1), l.specialRegister(tree.LocalID, 1))
		word = l.compute(tree.U32, "mad.lo.s32", row, threads, word)
		threads = l.volume(tree.BlockDim)
	}
	words := strconv.FormatInt(size/4, 10)
	zero := l.inRegister(tree.U32, "0")
	again := l.placeNewLabel()
	address := l.compute(tree.Shared, "add.s32", base, l.compute(tree.U32, "shl.b32", word, "2"))
	l.emit("@"+l.compute(tree.Bool, "setp.lt.s32", word, words)+" st.shared.u32", "["+address+"]", zero)
	l.emit("add.s32", word, word, threads)
	l.jumpIf(l.compute(tree.Bool, "setp.lt.s32", word, words), again)
	l.barrier()
}

// maxClearSteps bounds the stores that a thread makes without a loop, to clear shared memory.
const maxClearSteps = 16

// clearWidth returns the bytes of each store that clears shared memory. It prefers a narrower store if each
// thread still needs only one, since that takes fewer registers.
func (t Target) clearWidth(size int64) int64 {
	width := int64(16)
	for width > 4 && (8*width > int64(t.PackBits) || size%width != 0 || size <= t.threads()*width/2) {
		width /= 2
	}
	return width
}

// zeroSharedUnrolled zeroes shared memory with a block of known shape.
func (l *lowering) zeroSharedUnrolled(base string, size int64) {
	block, threads := l.target.Block, l.target.threads()
	rank := l.specialRegister(tree.LocalID, 0)
	stride := block[0]
	for axis := 1; axis < 3; axis++ {
		if block[axis] > 1 {
			rank = l.compute(tree.U32, "mad.lo.s32", l.specialRegister(tree.LocalID, axis), strconv.Itoa(stride), rank)
		}
		stride *= block[axis]
	}
	width := l.target.clearWidth(size)
	stores := size / width
	zero := l.inRegister(tree.U32, "0")
	instruction, value := "st.shared.u32", zero
	if lanes := int(width / 4); lanes > 1 {
		instruction = "st.shared.v" + strconv.Itoa(lanes) + ".u32"
		value = "{" + strings.Join(slices.Repeat([]string{zero}, lanes), ", ") + "}"
	}
	address := l.compute(tree.Shared, "mad.lo.s32", rank, strconv.FormatInt(width, 10), base)
	for done := int64(0); done < stores; done += threads {
		guard := ""
		if left := stores - done; left < threads {
			guard = "@" + l.compute(tree.Bool, "setp.lt.u32", rank, strconv.FormatInt(left, 10)) + " "
		}
		l.emit(guard+instruction, "["+displace(address, done*width)+"]", value)
	}
	l.barrier()
}
