package codegen

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// fuelLeft stands for Header.Fuel within a serial loop.
const fuelLeft = x64.R11

// serial is a loop that each active thread in turn runs to its end, and then
// parks. Once the fuel is gone each gets a single turn and stays active, so
// that none can keep another from running.
type serial struct {
	g      *generator
	loop   *ssa.Loop
	blocks []*ssa.Block
	places map[*ssa.Value]x64.Operand
	value  *ssa.Value
	labels map[*ssa.Block]x64.Label

	keptVector, keptPending x64.Mem
	nextThread              x64.Label
}

func (g *generator) serialLoop(s *stretch) {
	head := s.blocks[0]
	l := &serial{g: g, loop: head.Loop, blocks: s.blocks, places: map[*ssa.Value]x64.Operand{}, labels: map[*ssa.Block]x64.Label{},
		keptVector: inHeader(g.header.scalar()), keptPending: inHeader(g.header.scalar()), nextThread: g.NewLabel()}
	for _, b := range s.blocks {
		l.labels[b] = g.NewLabel()
	}
	inputs := l.placeValues()
	defer g.withAVX2()()
	g.startRun(nil, nil)
	g.arrive(head)
	resume := g.Here()
	g.findActiveVectors()
	g.Load(4, fuelLeft, fuel)
	g.eachActiveVector(func(x64.Label) {
		g.Store(4, l.keptVector, vector)
		g.Load(g.maskBytes, x64.RAX, activeLanes)
		g.DoTo(x64.Xor, g.maskBytes, activeLanes, x64.RAX)
		thread := g.Here()
		g.Store(4, l.keptPending, x64.RAX)
		g.TrailingZeros(x64.RCX, x64.RAX)
		for _, v := range inputs {
			l.copyIn(v)
		}
		for _, b := range s.blocks {
			l.block(b)
		}
		g.Bind(l.nextThread)
		g.ClearLowest(x64.RAX, l.keptPending)
		g.JumpIf(x64.NotZero, thread)
		g.Load(4, vector, l.keptVector)
	})
	g.Store(4, fuel, fuelLeft)
	g.Test(4, fuelLeft, fuelLeft)
	g.JumpIf(x64.AtLeast, g.drain(s.last()))
	g.testActive()
	g.JumpIf(x64.Zero, g.drain(s.last()))
	g.leave(yieldAt(head), resume, g.drain(s.last()))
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
	case v.Shape.Class == ssa.Varying || v.Op == ssa.Thread:
		g.copyBetween(size, l.places[v], g.laneHome(v))
	case v.Shape.Step() == 0:
		g.copyBetween(size, l.places[v], g.home(part{v, scalarForm}))
	default:
		g.Set(x64.RAX, v.Shape.Step())
		g.Multiply(size, x64.RAX, x64.RCX)
		g.Do(x64.Add, size, x64.RAX, g.home(part{v, scalarForm}))
		g.copyBetween(size, l.places[v], x64.RAX)
	}
}

func (l *serial) block(b *ssa.Block) {
	g := l.g
	g.Bind(l.labels[b])
	for _, l.value = range b.Values {
		switch v := l.value; {
		case v == fusedCondition(b):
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
	}
	if b.Cond == nil {
		l.edge(b, 0)
		return
	}
	holds, near := x64.NotZero, nearer(b)
	if c := fusedCondition(b); c != nil {
		g.compareScalars(c, l)
		holds = condition(c.Relation, c.Signed)
	} else {
		g.DoInt(x64.Cmp, 4, l.places[b.Cond], 0)
	}
	if far := b.Succs[1-near]; l.loop.Contains(far) && len(far.Phis) == 0 {
		g.JumpIf(holds^x64.Cond(1-near), l.labels[far])
	} else {
		g.JumpIf(holds^x64.Cond(1-near), g.Aside(func() {
			if l.edge(b, 1-near); l.loop.Contains(far) && far.Index == b.Index+1 {
				g.Jump(l.labels[far])
			}
		}))
	}
	l.edge(b, near)
}

// edge takes the thread to a successor, falling through if that is next.
func (l *serial) edge(b *ssa.Block, succ int) {
	g, to := l.g, b.Succs[succ]
	if !l.loop.Contains(to) {
		l.exit(b, succ)
		return
	}
	for _, m := range moves(b) {
		if m.succ == succ {
			g.copyBetween(sizeOf(m.to), l.places[m.to], l.places[m.from])
		}
	}
	switch {
	case to == l.blocks[0]:
		g.DoInt(x64.Sub, 4, fuelLeft, int32(l.cost()))
		g.JumpIf(x64.AtLeast, l.labels[to])
		g.TrailingZeros(x64.RCX, l.keptPending)
		for _, phi := range to.Phis {
			g.copyBetween(sizeOf(phi), g.laneHome(phi), l.places[phi])
		}
		l.join(active)
		g.Jump(l.nextThread)
	case to.Index != b.Index+1:
		g.Jump(l.labels[to])
	}
}

func (l *serial) cost() (n int) {
	const ofAccess = 4
	for _, b := range l.blocks {
		for _, v := range b.Values {
			if n++; v.Access != nil {
				n += ofAccess
			}
		}
	}
	return n + 1
}

func (l *serial) exit(b *ssa.Block, succ int) {
	g := l.g
	if to := b.Succs[succ]; to != nil {
		g.TrailingZeros(x64.RCX, l.keptPending)
		for _, m := range moves(b) {
			if m.succ == succ {
				g.copyBetween(sizeOf(m.to), g.laneHome(m.to), l.places[m.from])
			}
		}
		l.join(inHeader(g.parkings[to.Index].Threads))
		g.occupy(to)
	}
	g.Jump(l.nextThread)
}

// join adds the thread to a block's mask.
func (l *serial) join(mask x64.Mem) {
	g := l.g
	g.Load(4, x64.RAX, l.keptVector)
	g.KeepLowest(x64.RDX, l.keptPending)
	g.DoTo(x64.Or, g.maskBytes, mask.By(x64.RAX, 1), x64.RDX)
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

func (l *serial) access(v *ssa.Value) {
	g, a := l.g, l.g.newAccess(v)
	a.base = l.places[a.Base]
	address := func() {
		index, inReg := l.places[a.Index].(x64.Reg)
		switch {
		case a.Index == nil:
			g.Load(8, x64.RAX, a.base)
			return
		case inReg && (!a.Signed || a.Index.Kind == ssa.Long) && (a.Scale == 2 || a.Scale == 4 || a.Scale == 8):
			g.Lea(8, x64.RAX, x64.Scaled(index, int(a.Scale)))
		default:
			a.scaleIndex(x64.RAX, l.places[a.Index])
		}
		a.addBase()
	}
	finish := func(place x64.Mem, private bool) {
		data, isFloat := l.places[a.Data].(x64.Vec)
		switch _, inMemory := l.places[v].(x64.Mem); {
		case v.Op == ssa.Load && v.Size >= 4 && !inMemory:
			g.copyBetween(v.Size, l.places[v], place)
		case v.Op == ssa.Load:
			g.Load(v.Size, l.tempReg(), place)
			l.defineReg(l.tempReg())
		case isFloat:
			g.copyBetween(sizeOf(a.Data), x64.RDX, data)
			a.writeRDX(place, private)
		default:
			if a.write(place, l.places[a.Data], l.places[a.Swap], private); v.Uses > 0 {
				l.defineReg(x64.RDX)
			}
		}
	}
	careful := func() {
		address()
		g.addInt(x64.RAX, a.offsetInKernel())
		l.rank()
		finish(a.locate(a.fault()), isa.Window(a.instr.Space) != 0)
	}
	if a.Slot == 0 || a.Slot == isa.LocalSlot {
		careful()
		return
	}
	address()
	a.checkOffset(0, g.Aside(func() {
		careful()
		g.Jump(a.done)
	}))
	finish(x64.At(x64.RAX, 0), a.Private)
	g.Bind(a.done)
}

// float works in the lowest lane of the vector instructions.
func (l *serial) float(v *ssa.Value) {
	g, x := l.g, v.Args[0]
	size := sizeOf(x)
	arg := func(i int) x64.Vec {
		r, ok := l.places[v.Args[i]].(x64.Vec)
		if !ok {
			r = scratchA + x64.Vec(i)
			g.copyBetween(sizeOf(v.Args[i]), r, l.places[v.Args[i]])
		}
		return r
	}
	dst, ok := l.places[v].(x64.Vec)
	if !ok {
		dst = scratchC
	}
	switch v.Op {
	case ssa.FMA:
		g.copyBetween(size, dst, l.places[v.Args[2]])
		g.V3(bySize(size, x64.Vfmadd231ps, x64.Vfmadd231pd).Narrow(), dst, arg(0), arg(1))
	case ssa.FCompare:
		g.V3Int(bySize(size, x64.Vcmpps, x64.Vcmppd).Narrow(), dst, arg(0), arg(1), floatPredicates[v.Relation])
	case ssa.FSqrt:
		g.V2(bySize(size, x64.Vsqrtps, x64.Vsqrtpd).Narrow(), dst, arg(0))
	case ssa.FRound:
		g.V2Int(bySize(size, x64.Vroundps, x64.Vroundpd).Narrow(), dst, arg(0), roundingBits[arith.Rounding(v.Aux)]|quietly)
	case ssa.FResize:
		g.V2(bySize(size, x64.Vcvtps2pd, x64.Vcvtpd2ps).Narrow(), dst, arg(0))
	case ssa.FloatToInt:
		g.V2(bySize(size, x64.Vcvttss2si, x64.Vcvttsd2si), x64.RAX, arg(0))
		g.Load(sizeOf(v), x64.RAX, x64.RAX)
		l.defineReg(x64.RAX)
		return
	case ssa.IntToFloat:
		if size == 4 {
			g.V2(bySize(sizeOf(v), x64.Vcvtdq2ps, x64.Vcvtdq2pd).Narrow(), dst, arg(0))
			break
		}
		g.V3(x64.Vpxor.Narrow(), dst, dst, dst)
		g.V3(bySize(sizeOf(v), x64.Vcvtsi2ss, x64.Vcvtsi2sd), dst, dst, l.places[x])
	default:
		g.V3(direct[v.Op][halves(v)-1].Narrow(), dst, arg(0), arg(1))
	}
	g.copyBetween(sizeOf(v), l.places[v], dst)
}
