package codegen

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/schedule"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// exit takes the thread out of the serial code, and sets the phis of the block that it goes to.
func (l *serial) exit(b *ssa.Block, succ int) {
	g := l.g
	g.TrailingZeros(x64.RCX, l.keptPending)
	for _, m := range schedule.Moves(b) {
		if m.Succ != succ {
			continue
		}
		if l.fused[m.From] {
			l.value, l.places[m.From] = m.From, x64.RDX
			g.scalarOp(m.From, l)
		}
		g.copyBetween(sizeOf(m.To), g.laneHome(m.To), l.places[m.From])
	}
	switch to := b.Succs[succ]; to {
	case nil:
		l.skipUsualExit()
	case l.usualExit:
	default:
		l.join(inHeader(g.parkings[to.Index].Threads))
		g.occupy(to)
	}
	g.Jump(l.nextThread)
}

// skipUsualExit removes the thread from those that park at the usual exit, and leaves its bit in RDX.
func (l *serial) skipUsualExit() {
	l.g.KeepLowest(x64.RDX, l.keptPending)
	l.g.DoTo(x64.Xor, 4, l.keptForExit, x64.RDX)
}

// join adds the thread to a mask, and removes it from those that park at the usual exit.
func (l *serial) join(mask x64.Mem) {
	g := l.g
	l.skipUsualExit()
	g.Load(4, x64.RAX, l.keptVector)
	g.DoTo(x64.Or, g.maskBytes, mask.By(x64.RAX, 1), x64.RDX)
}

// parkTheRest parks the threads that took the usual exit, once the whole vector has run.
func (l *serial) parkTheRest(done x64.Label) {
	g := l.g
	g.Load(4, x64.RAX, l.keptForExit)
	g.Test(4, x64.RAX, x64.RAX)
	g.JumpIf(x64.Zero, done)
	g.DoTo(x64.Or, g.maskBytes, inHeader(g.parkings[l.usualExit.Index].Threads).By(vector, 1), x64.RAX)
	g.occupy(l.usualExit)
}

func (l *serial) suspendThread(in *ssa.Loop) {
	g := l.g
	g.TrailingZeros(x64.RCX, l.keptPending)
	g.StoreInt(4, l.suspendedAt, int32(in.First))
	for _, v := range l.carried[in] {
		g.copyBetween(sizeOf(v), g.laneHome(v), l.places[v])
	}
	l.join(active)
	g.Jump(l.nextThread)
}

func (l *serial) resumeThread() {
	g := l.g
	for _, b := range l.blocks {
		if !l.isLoopHeader(b) {
			continue
		}
		other := g.NewLabel()
		g.DoInt(x64.Cmp, 4, l.suspendedAt, int32(b.Index))
		g.JumpIf(x64.NotZero, other)
		for _, v := range l.carried[b.Loop] {
			g.copyBetween(sizeOf(v), l.places[v], g.laneHome(v))
		}
		g.Jump(l.labels[b])
		g.Bind(other)
	}
	g.Jump(l.nextThread)
}
