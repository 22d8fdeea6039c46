package lower

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

const printFunction = ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);\n\n"

// print writes a call of vprintf. The call is skipped if the launch is marked as quiet, as a replay is: see package
// statuschain.
func (l *lowering) print(n *tree.Node) {
	var done label
	if l.target.Chained {
		quiet := l.compute(tree.U64, "and.b64", l.load("ld.param", tree.U64, l.statusParameter()), "1")
		l.jumpIf(l.compute(tree.Bool, "setp.ne.u64", quiet, "0"), &done)
	}
	memory := l.inRegister(tree.Local, l.operand(n, 1))
	for i := 2; i < len(n.Args); i++ {
		t, value := n.Args[i].Type, l.operand(n, i)
		if t == tree.Global {
			t = tree.U64
			value = l.compute(tree.Global, "cvta.global.u64", value)
		}
		l.store("st.local", t, displace(memory, 8*int64(i-2)), value)
	}
	format := l.compute(tree.Global, "cvta.global.u64", l.operand(n, 0))
	const hasResult = true
	l.call("vprintf", hasResult, []string{format, l.compute(tree.Local, "cvta.local.u64", memory)})
	l.place(&done)
	l.link(printFunction)
}

// link declares something that the device supplies, once.
func (l *lowering) link(declaration string) {
	if !slices.Contains(l.linked, declaration) {
		l.linked = append(l.linked, declaration)
		l.declarations = append(l.declarations, declaration...)
	}
}
