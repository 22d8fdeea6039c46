package lower

import (
	"strconv"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
	"github.com/vyre-runtime/vyre/internal/statuschain"
)

// This file writes the two things that a kernel does in a chain of launches, which package statuschain describes. It
// does nothing if an earlier launch has trapped, and if it traps itself, it cancels the later ones.

// statusParameter names the last parameter. The name tells a device whether the kernel is chained.
func (l *lowering) statusParameter() string {
	if l.target.Chained && l.prints {
		return l.entry + statuschain.PrintingParamSuffix
	}
	if l.target.Chained {
		return l.entry + statuschain.ParamSuffix
	}
	return l.entry + "_status"
}

// skipAfterEarlierTrap ends every thread if an earlier launch of the chain has trapped.
// The word does not change while this launch runs, so all threads agree on it.
func (l *lowering) skipAfterEarlierTrap() {
	skip := l.compute(tree.U32, "ld.global.nc.u32", l.statusField(l.status(), statuschain.SkipAt))
	l.emit("@" + l.compute(tree.Bool, "setp.ne.u32", skip, "0") + " ret")
}

// cancelFollowers writes code that sets the skip word in the status of each later launch of the chain, and then
// ends the thread.
func (l *lowering) cancelFollowers(status string) {
	left := l.compute(tree.U32, "ld.global.u32", l.statusField(status, statuschain.FollowersAt))
	record := l.compute(tree.Global, "mov.b64", status)
	one := l.inRegister(tree.U32, "1")
	again := l.placeNewLabel()
	l.emit(`.pragma "nounroll"`)
	l.jumpIf(l.compute(tree.Bool, "setp.eq.u32", left, "0"), &l.end)
	l.emit("add.s64", record, record, strconv.Itoa(statuschain.RecordBytes))
	l.emit("st.global.u32", l.statusField(record, statuschain.SkipAt), one)
	l.emit("sub.u32", left, left, "1")
	l.jump(again)
}
