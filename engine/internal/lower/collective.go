package lower

import (
	"strconv"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// collectiveFunction declares the function that a device with distributed collectives supplies.
const collectiveFunction = `.extern .func vyre_collective(
	.param .b32 kind, .param .b32 combine, .param .b32 element, .param .b32 group, .param .b32 root,
	.param .b64 dst, .param .b64 dst_len, .param .b64 src, .param .b64 src_len
);

`

var combineCodes = map[tree.Op]uint32{tree.Add: 0, tree.Min: 1, tree.Max: 2, tree.And: 3, tree.Or: 4, tree.Xor: 5}

func (l *lowering) collective(n *tree.Node) {
	c := l.kernel.Collectives[n.Imm]
	var arguments []string
	for _, code := range []uint32{uint32(c.Kind), combineCodes[c.Combine], uint32(c.Element), c.Group, c.Root} {
		arguments = append(arguments, l.inRegister(tree.U32, strconv.FormatUint(uint64(code), 10)))
	}
	for i, arg := range n.Args {
		value := l.inRegister(arg.Type, l.operand(n, i))
		if arg.Type == tree.Global {
			value = l.compute(tree.Global, "cvta.global.u64", value)
		}
		arguments = append(arguments, value)
	}
	const hasResult = false
	l.call("vyre_collective", hasResult, arguments)
	l.link(collectiveFunction)
}
