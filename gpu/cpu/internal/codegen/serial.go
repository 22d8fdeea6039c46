package codegen

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/abi"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/schedule"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// fuelLeft stands for Header.Fuel within serial code.
const fuelLeft = x64.R11

// serial holds the state for emitting an ssa.Serial. Each active thread in turn runs the code to its end, and
// then parks. When the fuel runs out, each remaining thread is suspended at its next back edge, and stays
// active. So every thread makes some progress, and none can starve another.
type serial struct {
	*ssa.Serial
	g      *generator
	blocks []*ssa.Block
	places map[*ssa.Value]x64.Operand
	fused  map[*ssa.Value]bool
	// carried has, for each loop, the values of a thread that is suspended in it.
	carried map[*ssa.Loop][]*ssa.Value
	// lookedUp is the limit that lookUp last loaded, or nil if RCX and RDX may have changed since.
	lookedUp *abi.Limit
	value    *ssa.Value
	labels   map[*ssa.Block]x64.Label

	// usualExit is the successor that most threads are expected to leave by. They park there together, once
	// the whole vector has run. keptForExit has their lanes, and a thread that goes elsewhere clears its bit.
	usualExit *ssa.Block

	keptVector, keptPending, keptForExit x64.Mem
	// suspendedAt holds, for lane RCX, the index of the loop header at which that thread was suspended.
	suspendedAt x64.Mem
	nextThread  x64.Label
}

func (g *generator) serial(s *schedule.Stretch) {
	head := s.Blocks[0]
	l := &serial{Serial: head.Serial, g: g, blocks: s.Blocks, places: map[*ssa.Value]x64.Operand{},
		fused: map[*ssa.Value]bool{}, carried: map[*ssa.Loop][]*ssa.Value{}, labels: map[*ssa.Block]x64.Label{}, nextThread: g.NewLabel(),
		keptVector: inHeader(g.header.scalar()), keptPending: inHeader(g.header.scalar()), keptForExit: inHeader(g.header.scalar()),
		suspendedAt: x64.At(section, int32(g.section.bytes(4*g.f.Lanes))).By(x64.RCX, 4)}
	for _, b := range s.Blocks {
		l.labels[b] = g.NewLabel()
		if b.Cond != nil {
			l.fuse(b.Cond, b)
		}
		for _, to := range b.Succs {
			if to != nil && !l.Contains(to) {
				l.usualExit = to
			}
		}
	}
	inputs := l.placeValues()
	resuming := inHeader(g.header.scalar())
	defer g.withAVX2()()
	g.resetAllocator(nil, nil)
	g.arrive(head)
	g.StoreInt(4, resuming, 0)
	resume := g.Here()
	if !g.hasFewVectors() {
		g.findActiveVectors()
	}
	g.Load(4, fuelLeft, fuel)
	g.eachActiveVector(func(nextVector x64.Label) {
		g.Store(4, l.keptVector, vector)
		g.Load(g.maskBytes, x64.RAX, activeLanes)
		g.DoTo(x64.Xor, g.maskBytes, activeLanes, x64.RAX)
		g.Store(4, l.keptForExit, x64.RAX)
		thread := g.Here()
		g.Store(4, l.keptPending, x64.RAX)
		g.TrailingZeros(x64.RCX, x64.RAX)
		for _, v := range inputs {
			l.copyIn(v)
		}
		g.DoInt(x64.Cmp, 4, resuming, 0)
		g.JumpIf(x64.NotZero, g.OutOfLine(l.resumeThread))
		for _, b := range s.Blocks {
			l.block(b)
		}
		g.Bind(l.nextThread)
		g.ClearLowest(x64.RAX, l.keptPending)
		g.JumpIf(x64.NotZero, thread)
		g.Load(4, vector, l.keptVector)
		if l.usualExit != nil {
			l.parkTheRest(nextVector)
		}
	})
	g.Store(4, fuel, fuelLeft)
	g.Test(4, fuelLeft, fuelLeft)
	g.JumpIf(x64.AtLeast, g.drain(s.Last()))
	g.testActive()
	g.JumpIf(x64.Zero, g.drain(s.Last()))
	g.StoreInt(4, resuming, 1)
	g.leave(yieldAt(s.Last()), resume, g.drain(s.Last()))
}

func (l *serial) isLoopHeader(b *ssa.Block) bool { return b.Loop != nil && b.Loop.First == b.Index }

// publish stores a value in its home, if code after the Serial reads it.
func (l *serial) publish(v *ssa.Value) {
	if g := l.g; g.plan.Escapes[v.ID] {
		g.TrailingZeros(x64.RCX, l.keptPending)
		g.copyBetween(sizeOf(v), g.laneHome(v), l.places[v])
	}
}

// laneHome is where lane RCX of a vector is kept.
func (g *generator) laneHome(v *ssa.Value) x64.Mem {
	if v.IsAlike() {
		return g.home(part{v, 0})
	}
	return g.home(part{v, 0}).By(x64.RCX, sizeOf(v))
}

func (l *serial) copyIn(v *ssa.Value) {
	g, size := l.g, sizeOf(v)
	switch {
	case v.Variation.Class == ssa.Varying || v.Op == ssa.Thread:
		g.copyBetween(size, l.places[v], g.laneHome(v))
	case v.Variation.Step() == 0:
		g.copyBetween(size, l.places[v], g.home(part{v, scalarForm}))
	default:
		g.Set(x64.RAX, v.Variation.Step())
		g.Multiply(size, x64.RAX, x64.RCX)
		g.Do(x64.Add, size, x64.RAX, g.home(part{v, scalarForm}))
		g.copyBetween(size, l.places[v], x64.RAX)
	}
}

func (l *serial) block(b *ssa.Block) {
	g := l.g
	g.Bind(l.labels[b])
	for _, phi := range b.Phis {
		l.publish(phi)
	}
	l.lookedUp = nil
	for _, l.value = range b.Values {
		switch v := l.value; {
		case l.fused[v]:
		case v.Access != nil:
			l.access(v)
		case v.Op == ssa.Fence:
			g.fence()
		case v.Op == ssa.Spread || v.Op == ssa.Copy:
			l.copy(v)
		case v.Op == ssa.Span:
			l.span(v)
		case v.IsFloat():
			l.float(v)
		default:
			g.scalarOp(v, l)
		}
		l.publish(l.value)
		if !l.preservesLookUp(l.value) {
			l.lookedUp = nil
		}
	}
	if b.Cond == nil {
		l.edge(b, 0)
		return
	}
	near := schedule.Nearer(b)
	far := b.Succs[1-near]
	toFar := l.labels[far]
	switch {
	case b.Succs[near] != nil && b.Succs[near].Index <= b.Index: // the way out of a loop follows its end
		toFar = g.NewLabel()
		l.jumpIf(b.Cond, near == 1, toFar)
		l.edge(b, near)
		g.Bind(toFar)
		l.edge(b, 1-near)
		return
	case !l.Contains(far) || len(far.Phis) > 0:
		toFar = g.OutOfLine(func() {
			l.edge(b, 1-near)
			if l.Contains(far) && far.Index == b.Index+1 {
				g.Jump(l.labels[far])
			}
		})
	}
	l.jumpIf(b.Cond, near == 1, toFar)
	l.edge(b, near)
}

// jumpIf goes to a label if a condition has the given outcome.
func (l *serial) jumpIf(cond *ssa.Value, outcome bool, to x64.Label) {
	g, holds := l.g, x64.NotZero
	switch {
	case !l.fused[cond]:
		g.DoInt(x64.Cmp, 4, l.places[cond], 0)
	case cond.Op == ssa.Compare:
		g.compareScalars(cond, l)
		holds = condition(cond.Relation, cond.Signed)
	case (cond.Op == ssa.Or) == outcome: // either half settles it
		l.jumpIf(cond.Args[0], outcome, to)
		l.jumpIf(cond.Args[1], outcome, to)
		return
	default:
		past := g.NewLabel()
		l.jumpIf(cond.Args[0], !outcome, past)
		l.jumpIf(cond.Args[1], outcome, to)
		g.Bind(past)
		return
	}
	if !outcome {
		holds ^= 1
	}
	g.JumpIf(holds, to)
}

// edge takes the thread to a successor, falling through if that is next.
func (l *serial) edge(b *ssa.Block, succ int) {
	g, to := l.g, b.Succs[succ]
	if !l.Contains(to) {
		l.exit(b, succ)
		return
	}
	for _, m := range schedule.Moves(b) {
		if m.Succ == succ {
			g.copyBetween(sizeOf(m.To), l.places[m.To], l.places[m.From])
		}
	}
	switch {
	case to.Index <= b.Index:
		g.DoInt(x64.Sub, 4, fuelLeft, int32(l.cost(to.Loop)))
		g.JumpIf(x64.AtLeast, l.labels[to])
		g.Jump(g.OutOfLine(func() { l.suspendThread(to.Loop) }))
	case to.Index != b.Index+1:
		g.Jump(l.labels[to])
	}
}

func (l *serial) cost(loop *ssa.Loop) (n int) {
	const ofAccess = 4
	for _, b := range l.g.f.Blocks[loop.First : loop.Last+1] {
		for _, v := range b.Values {
			n++
			if v.Access != nil {
				n += ofAccess
			}
		}
	}
	return n + 1
}

// rank puts the thread's rank in RCX. It changes RDX.
func (l *serial) rank() {
	g := l.g
	g.TrailingZeros(x64.RCX, l.keptPending)
	g.Load(4, x64.RDX, l.keptVector)
	g.Lea(4, x64.RCX, x64.At(x64.RCX, 0).By(x64.RDX, 8))
}

func (l *serial) copy(v *ssa.Value) { l.g.copyBetween(sizeOf(v), l.places[v], l.places[v.Args[0]]) }

func (l *serial) span(v *ssa.Value) {
	g := l.g
	l.rank()
	g.Set(x64.RAX, 0)
	g.Set(x64.RDX, -1)
	g.Do(x64.Cmp, 4, x64.RCX, l.places[v.Args[0]])
	g.LoadIf(x64.Less, 4, x64.RDX, x64.RAX)
	g.Do(x64.Cmp, 4, x64.RCX, l.places[v.Args[1]])
	g.LoadIf(x64.AtLeast, 4, x64.RDX, x64.RAX)
	l.defineReg(x64.RDX)
}
