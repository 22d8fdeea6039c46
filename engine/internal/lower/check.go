package lower

import (
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// check is a Check node, and the predicate register that holds its condition.
type check struct {
	*tree.Node
	holds string
}

// failure is the code that a thread jumps to when any of a group of checks fails. It is written after the
// kernel's body.
type failure struct {
	start  *label
	checks []check
}

// check delays the branch of a Check, in case the next Check can share it.
func (l *lowering) check(n *tree.Node) {
	if !n.IsTerminator() {
		l.pendingChecks = append(l.pendingChecks, check{n, l.operand(n, 0)})
		if l.inTrapPath { // Here, saving registers matters more than saving branches.
			l.pendingChecks[0].holds = l.recomputeCondition(l.pendingChecks[0])
			l.flushChecks()
		}
		return
	}
	l.flushChecks()
	l.failures = append(l.failures, failure{&label{}, []check{{Node: n}}})
	l.jump(l.failures[len(l.failures)-1].start)
}

// flushChecks writes one branch for all the pending checks.
func (l *lowering) flushChecks() {
	if len(l.pendingChecks) == 0 {
		return
	}
	f := failure{&label{}, l.pendingChecks}
	all := f.checks[0].holds
	for _, c := range f.checks[1:] {
		all = l.compute(tree.Bool, "and.pred", all, c.holds)
	}
	l.jumpIf(negate(all), f.start)
	l.failures = append(l.failures, f)
	l.pendingChecks = nil
}

// trapLabel begins the label of the code that reports a trap, and no other line.
const trapLabel = "$trap"

// HasTrapPath reports whether text that this package wrote can report a trap.
func HasTrapPath(text string) bool { return strings.Contains(text, "\n"+trapLabel) }

// trapPaths writes the code that records a trap in the status. It then ends the thread as a return does, since the
// trap instruction would make the CUDA context unusable.
func (l *lowering) trapPaths() {
	if len(l.failures) == 0 {
		return
	}
	report := label{name: trapLabel + strconv.Itoa(l.labels)}
	trap := l.register(tree.U32)
	values := [2]string{l.register(tree.U64), l.register(tree.U64)}
	for _, f := range l.failures {
		l.place(f.start)
		for i, c := range f.checks {
			l.emit("mov.u32", trap, strconv.FormatUint(c.Imm+1, 10))
			for j, register := range values {
				l.emit("mov.b64", register, l.reportedValue(c.Node, j+1))
			}
			if i < len(f.checks)-1 {
				l.jumpIf(negate(l.recomputeCondition(c)), &report)
			}
		}
		l.jump(&report)
	}
	l.place(&report)
	if l.virtual != nil {
		l.virtual.stopIfFatal()
	}
	status := l.status()
	if l.target.Chained {
		// This changes no bit. It stops ptxas from keeping the address that the test on
		// entry used, in two registers, all through the kernel.
		status = l.compute(tree.Global, "and.b64", status, strconv.Itoa(-bufferAlignment))
	}
	earlier := l.compute(tree.U32, "atom.global.cas.b32", l.statusField(status, trapAt), "0", trap)
	l.jumpIf(l.compute(tree.Bool, "setp.ne.u32", earlier, "0"), &l.end)
	l.emit("st.global.v2.u64", l.statusField(status, valuesAt), "{"+values[0]+", "+values[1]+"}")
	var words []string
	for _, c := range recordedCoordinates {
		words = append(words, l.specialRegister(c, 0), l.specialRegister(c, 1), l.specialRegister(c, 2))
	}
	l.emit("st.global.v4.u32", l.statusField(status, coordinatesAt), "{"+strings.Join(words[:4], ", ")+"}")
	l.emit("st.global.v4.u32", l.statusField(status, coordinatesAt+16), "{"+strings.Join(words[4:8], ", ")+"}")
	l.emit("st.global.u32", l.statusField(status, coordinatesAt+32), words[8])
	if l.virtual != nil {
		l.virtual.recordItem(status)
	}
	if l.target.Chained {
		l.cancelFollowers(status)
	} else {
		l.jump(&l.end)
	}
}

// recomputeCondition returns the condition of a check, for code that leads to a trap. On a GPU it repeats a
// bounds test, in a form that ptxas does not recognise as the same. Otherwise ptxas would keep a predicate live
// for each check, as well as the one for the branch that they share.
func (l *lowering) recomputeCondition(c check) (holds string) {
	cause := l.kernel.Traps[c.Imm].Cause
	if !l.target.hasKnownBlock() || cause != tree.IndexOutOfRange || len(c.Args) < 3 {
		return c.holds
	}
	index := l.reportedValue(c.Node, 1)
	length := l.inRegister(tree.U64, l.reportedValue(c.Node, 2))
	return l.compute(tree.Bool, "setp.ne.u64", l.compute(tree.U64, "min.u64", length, index), length)
}

// reportedValue returns argument i of a Check as 64 bits, or 0 if it has no such argument.
func (l *lowering) reportedValue(n *tree.Node, i int) string {
	switch {
	case i >= len(n.Args):
		return "0"
	case n.Args[i].Op == tree.Const:
		return immediate(tree.U64, n.Args[i].Imm)
	default:
		return l.convert(l.operand(n, i), n.Args[i].Type, tree.U64)
	}
}
