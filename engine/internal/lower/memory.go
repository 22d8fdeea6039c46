package lower

import (
	"strconv"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

func displace(address string, bytes int64) string {
	if bytes == 0 {
		return address
	}
	return address + "+" + strconv.FormatInt(bytes, 10)
}

// address returns the first argument of n, as it goes between brackets.
func (l *lowering) address(n *tree.Node) string {
	if displaced := n.Args[0]; isFoldedIntoUse(displaced) {
		_, bytes := displaced.Displacement()
		return displace(l.inRegister(displaced.Type, l.operand(displaced, 0)), bytes)
	}
	return l.inRegister(n.Args[0].Type, l.operand(n, 0))
}

func (l *lowering) access(n *tree.Node) {
	switch {
	case l.info(n).pack != nil:
		l.writePack(n)
	case n.Op == tree.Load:
		l.operands[n.ID] = l.load("ld"+l.stateSpace(n), n.Type, l.address(n))
	default:
		l.store("st"+l.stateSpace(n), n.Args[1].Type, l.address(n), l.operand(n, 1))
	}
}

// stateSpace returns the qualifiers of a Load or a Store that say where its memory is.
// A load of memory that nothing writes during the launch takes the non-coherent path, which
// lets ptxas move it past stores. In a megakernel, an earlier item may have written any buffer.
func (l *lowering) stateSpace(n *tree.Node) string {
	address := n.Args[0]
	if l.regions.readOnly(address) && (l.virtual == nil || address.Root().Op == tree.Table) {
		return ".global.nc"
	}
	return "." + spaceName(address.Type)
}

// load reads a t with an instruction such as "ld.global".
func (l *lowering) load(instruction string, t tree.Type, address string) string {
	if t == tree.Bool {
		return l.compute(t, "setp.ne.u32", l.load(instruction, tree.U8, address), "0")
	}
	return l.compute(t, instruction+"."+memorySuffix(t), "["+address+"]")
}

func (l *lowering) store(instruction string, t tree.Type, address, value string) {
	if t == tree.Bool {
		t = tree.U8
		value = l.compute(tree.U8, "selp.b32", "1", "0", value)
	}
	l.emit(instruction+"."+memorySuffix(t), "["+address+"]", l.inRegister(t, value))
}
