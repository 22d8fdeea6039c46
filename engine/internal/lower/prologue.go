package lower

import (
	"fmt"
	"strconv"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

var specialRegisters = [tree.Coordinates]string{
	tree.LocalID: "%tid", tree.BlockID: "%ctaid", tree.BlockDim: "%ntid", tree.GridDim: "%nctaid",
}

// prologue reads the leaves that the kernel uses, and zeroes shared memory.
func (l *lowering) prologue() {
	rowsOnly := l.readLeaves()
	if l.kernel.Rendezvous != nil {
		l.read(l.kernel.Rendezvous)
	}
	if base := l.bases[tree.Shared]; base != "" {
		l.zeroShared(base, rowsOnly)
	}
}

// readLeaves reports whether the kernel never looks at y or z.
func (l *lowering) readLeaves() (rowsOnly bool) {
	rowsOnly = true
	for _, n := range l.order {
		for _, leaf := range n.Args {
			if leaf.Op.IsLeaf() && leaf.Op != tree.Const && l.operands[leaf.ID] == "" {
				l.operands[leaf.ID] = l.read(leaf)
				rowsOnly = rowsOnly && (leaf.Op != tree.Builtin || leaf.Imm%3 == 0)
			}
		}
	}
	return rowsOnly
}

func (l *lowering) read(leaf *tree.Node) string {
	if l.virtual != nil && (leaf.Op == tree.Argument || leaf.Op == tree.Length) {
		return l.virtual.argument(leaf)
	}
	switch leaf.Op {
	case tree.Argument:
		index, offset := leaf.Param()
		if leaf.Type == tree.Global {
			return l.addressParameter(l.parameterName(index))
		}
		return l.load("ld.param", leaf.Type, displace(l.parameterName(index), offset))
	case tree.Table:
		return l.compute(tree.Global, "mov.u64", l.declareTable(int(leaf.Imm)))
	case tree.Lane:
		return l.lane()
	case tree.Length:
		return l.load("ld.param", tree.U64, l.parameterName(int(leaf.Imm))+"_len")
	case tree.Builtin:
		return l.special(tree.Coordinate(leaf.Imm/3), int(leaf.Imm%3))
	default:
		space, base := leaf.Type, l.base(leaf.Type)
		if offset := l.offsets[space][leaf.Imm]; offset != 0 {
			return l.compute(space, "add."+valueSuffix(space), base, strconv.FormatInt(offset, 10))
		}
		return base
	}
}

func (l *lowering) base(space tree.Type) string {
	if l.bases[space] == "" {
		l.bases[space] = l.compute(space, "mov."+valueSuffix(space), l.storageName(space))
	}
	return l.bases[space]
}

// declareTable returns the table's name.
func (l *lowering) declareTable(index int) string {
	const bytesPerLine = 32
	name, data := l.entry+"_table_"+strconv.Itoa(index), l.kernel.Tables[index]+"\x00" // never empty
	if l.virtual != nil {
		name += "_" + strconv.Itoa(l.virtual.index)
	}
	l.declarations = fmt.Appendf(l.declarations, ".global .align %d .b8 %s[%d] = {", bufferAlignment, name, len(data))
	for i := range len(data) {
		if i > 0 {
			l.declarations = append(l.declarations, ',')
		}
		if i%bytesPerLine == 0 {
			l.declarations = append(l.declarations, "\n\t"...)
		}
		l.declarations = strconv.AppendUint(l.declarations, uint64(data[i]), 10)
	}
	l.declarations = append(l.declarations, "\n};\n\n"...)
	return name
}

func (l *lowering) addressParameter(name string) string {
	return l.compute(tree.Global, "cvta.to.global.u64", l.load("ld.param", tree.U64, name))
}

func (l *lowering) special(c tree.Coordinate, axis int) string {
	if l.virtual != nil {
		return l.virtual.coordinate(c, axis)
	}
	return l.compute(tree.U32, "mov.u32", specialRegisters[c]+"."+"xyz"[axis:axis+1])
}

// zeroShared has the block's threads clear a word each in turn, and then meet.
// If the kernel never looks at y or z, its blocks are likely to be rows, and any
// further rows just clear the same words.
func (l *lowering) zeroShared(base string, rowsOnly bool) {
	_, size := l.kernel.Layout(tree.Shared)
	word, threads := l.special(tree.LocalID, 0), l.special(tree.BlockDim, 0)
	if !rowsOnly {
		row := l.compute(tree.U32, "mad.lo.s32", l.special(tree.LocalID, 2), l.special(tree.BlockDim, 1), l.special(tree.LocalID, 1))
		word, threads = l.compute(tree.U32, "mad.lo.s32", row, threads, word), l.volume(tree.BlockDim)
	}
	words, zero := strconv.FormatInt(size/4, 10), l.inRegister(tree.U32, "0")
	again := l.placeNew()
	address := l.compute(tree.Shared, "add.s32", base, l.compute(tree.U32, "shl.b32", word, "2"))
	l.put("@"+l.compute(tree.Bool, "setp.lt.s32", word, words)+" st.shared.u32", "["+address+"]", zero)
	l.put("add.s32", word, word, threads)
	l.jumpIf(l.compute(tree.Bool, "setp.lt.s32", word, words), again)
	l.barrier()
}
