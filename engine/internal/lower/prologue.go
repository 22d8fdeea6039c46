package lower

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

var specialRegisters = [tree.Coordinates]string{
	tree.LocalID: "%tid", tree.BlockID: "%ctaid", tree.BlockDim: "%ntid", tree.GridDim: "%nctaid",
}

// prologue reads the leaves that the kernel uses, and zeroes shared memory.
func (l *lowering) prologue() {
	rowsOnly := l.readLeaves()
	if l.kernel.GridBarrierState != nil {
		l.read(l.kernel.GridBarrierState)
	}
	if base := l.bases[tree.Shared]; base != "" {
		l.zeroShared(base, rowsOnly)
	}
}

// readLeaves loads each leaf that the kernel uses into a register. It reports whether none of them reads the y or z
// axis.
func (l *lowering) readLeaves() (rowsOnly bool) {
	rowsOnly = true
	for _, n := range l.order {
		for _, leaf := range n.Args {
			if leaf.Op.IsLeaf() && leaf.Op != tree.Const && l.operands[leaf.ID] == "" {
				l.operands[leaf.ID] = l.read(leaf)
				rowsOnly = rowsOnly && (leaf.Op != tree.Builtin || leaf.Axis() == 0)
			}
		}
	}
	return rowsOnly
}

func (l *lowering) read(leaf *tree.Node) string {
	if l.virtual != nil && (leaf.Op == tree.Argument || leaf.Op == tree.Length) {
		return l.virtual.argument(leaf)
	}
	if l.kernel.IsDynamicShared(leaf) {
		name := l.entry + "_dynamic"
		l.link(".extern .shared .align 16 .b8 " + name + "[];\n\n")
		return l.compute(tree.Shared, "mov.u32", name)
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
	case tree.SharedBytes:
		return l.convert(l.compute(tree.U32, "mov.u32", "%dynamic_smem_size"), tree.U32, leaf.Type)
	case tree.Lane:
		return l.lane()
	case tree.Length:
		return l.load("ld.param", tree.U64, l.parameterName(int(leaf.Imm))+"_len")
	case tree.Builtin:
		return l.specialRegister(leaf.Coordinate(), int(leaf.Axis()))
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
	name := l.entry + "_table_" + strconv.Itoa(index)
	data := l.kernel.Tables[index] + "\x00" // never empty
	if l.virtual != nil {
		name += "_" + strconv.Itoa(l.virtual.index)
	}
	if slices.Contains(l.tables, name) {
		return name
	}
	l.tables = append(l.tables, name)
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

// specialRegister reads one axis of %tid, %ctaid, %ntid or %nctaid. In a megakernel it computes the value for
// the virtual block.
func (l *lowering) specialRegister(c tree.Coordinate, axis int) string {
	if l.virtual != nil {
		return l.virtual.coordinate(c, axis)
	}
	return l.compute(tree.U32, "mov.u32", specialRegisters[c]+"."+"xyz"[axis:axis+1])
}

// threads returns the number of threads in the block, or 0 if the block is not known.
func (t Target) threads() int64 { return int64(t.Block[0] * t.Block[1] * t.Block[2]) }

// hasKnownBlock reports whether the kernel is compiled for one block shape, as it is for a GPU.
func (t Target) hasKnownBlock() bool { return t.threads() > 0 }
