package jit

import (
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/abi"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
)

const (
	// yieldsBeforeGivingWay is how many time slices a loop may run while other threads of its block are
	// parked. The parked threads then get to run, in case the loop is waiting for them.
	yieldsBeforeGivingWay = 256
	// A loop that seems to wait gives way after this many stalls instead. A stall is a time slice in which no
	// thread left the loop. A loop that only polls global memory gets many, because its slices are very
	// short.
	stallsIfContending, stallsIfSpinning = 1, 512
	// laneCost is the fuel for doing one thread's instruction in Go.
	laneCost = 32
	// pauseCost is the fuel for changing groups.
	pauseCost = 512
)

// block runs a thread block. It is normally one group in lockstep. When some
// threads have to wait for others that lockstep holds back, the group forks.
type block struct {
	*kernel
	launch  *machine.Launch
	memory  machine.Memory
	all     machine.Threads
	warps   int
	timerAt int // the offset in the frame of the timer input, or 0 if there is none
	// firstRow is set by a mergedBlock. Unless firstRowAt is 0, Start stores firstRow at that offset in the
	// frame.
	firstRow, firstRowAt int
	indices              []input // the inputs that hold the block's index

	groups []*group
	spare  []*group // not in use; their frames can be reused
	turn   int      // the index of the group that runs next
	passed int      // as in abi.Header
	// rendezvous is allocated when some block first needs it. usesRendezvous reports that it has been reset
	// for the current block.
	rendezvous     *machine.Rendezvous
	usesRendezvous bool
}

func (k *kernel) NewBlock(state []byte) machine.Block {
	b := &block{kernel: k, all: machine.FirstThreads(k.threads),
		warps: (k.threads + isa.WarpSize - 1) / isa.WarpSize, spare: []*group{{frame: state}}}
	k.fillTables(state)
	for _, in := range k.inputs {
		if in.op == ssa.BlockIndex {
			b.indices = append(b.indices, in)
		}
		if in.op == ssa.Timer {
			b.timerAt = in.at
		}
		if in.op == ssa.FirstRow {
			b.firstRowAt = in.at
		}
	}
	if k.isMerged {
		return &mergedBlock{block: b}
	}
	return b
}

func (b *block) Bind(l *machine.Launch, memory machine.Memory) {
	// Only the first frame is kept. The frames that earlier forks made hold another launch's inputs.
	b.spare = slices.Delete(b.spare, 1, len(b.spare))
	b.launch, b.memory = l, memory
	b.fillInputs(b.spare[0].frame, l, memory)
}

func (b *block) Passed() int { return b.passed }

func (b *block) Start(index machine.Dim, following int) {
	g := b.spare[len(b.spare)-1]
	b.spare = b.spare[:len(b.spare)-1]
	b.groups = append(b.groups, g)
	b.usesRendezvous = false
	g.resume = 0
	g.yields = 0
	g.lastYield = nil
	b.passed = 0
	h := g.frame.header()
	h.Active = b.all
	h.Others = 0
	h.Following = int32(following)
	h.Passed = 0
	for _, in := range b.indices {
		littleEndian.PutUint32(g.frame[in.at:], uint32(index[in.aux]))
	}
	if b.firstRowAt != 0 {
		littleEndian.PutUint32(g.frame[b.firstRowAt:], uint32(b.firstRow))
	}
}

func (b *block) Run() (bool, *machine.Fault) {
	for fuel, idle := int32(abi.Quantum), 0; len(b.groups) > 0 && fuel >= 0; {
		if b.turn >= len(b.groups) {
			b.turn = 0
		}
		g := b.groups[b.turn]
		if fault := b.wake(g); fault != nil {
			return false, fault
		}
		if g.waitingAt != nil {
			b.turn++
			idle++
			if idle > len(b.groups) {
				if fault := b.rendezvous.Deadlock(); fault != nil {
					return false, fault
				}
			}
			continue
		}
		h := g.frame.header()
		idle = 0
		h.Fuel = fuel
		if b.timerAt != 0 {
			littleEndian.PutUint64(g.frame[b.timerAt:], machine.Now())
		}
		b.text.enter(g.resume, h, b.ZeroesSubnormals)
		fuel = h.Fuel
		b.passed = int(h.Passed)
		if fault := b.handle(g, &b.Exits[h.Exit], &fuel); fault != nil {
			return false, fault
		}
	}
	return len(b.groups) == 0, nil
}

// handle acts on the exit through which a group's code has returned to Go.
func (b *block) handle(g *group, exit *abi.Exit, fuel *int32) *machine.Fault {
	h := g.frame.header()
	g.resume = exit.Resume
	switch exit.Reason {
	case abi.Finished:
		b.groups = slices.Delete(b.groups, b.turn, b.turn+1)
		b.spare = append(b.spare, g)
		if len(b.groups) == 0 {
			return nil
		}
		if len(b.groups) == 1 {
			b.groups[0].frame.header().Others &^= notAlone
		}
		return b.noteExits()
	case abi.Yielded:
		b.turn++
		if g.shouldGiveWay(exit) {
			return b.giveWay(g, exit)
		}
		return nil
	case abi.Faulted:
		return b.memory.Explain(b.launch, &b.program.Instrs[exit.Instr], h.Address, int(h.Thread))
	}
	in := &b.program.Instrs[exit.Instr]
	if in.Op == isa.Pause {
		b.turn++
		*fuel -= pauseCost
		return b.giveWay(g, exit)
	}
	for _, lanes := range h.Active[:b.warps] {
		*fuel -= laneCost * int32(lanes.Count())
	}
	if in.Op.Waits() {
		return b.wait(g, exit)
	}
	return b.perform(g, exit, in)
}

// giveWay forks off a group's parked threads, so that they can run. The group may be waiting for them.
func (b *block) giveWay(g *group, exit *abi.Exit) *machine.Fault {
	if len(b.groups) == 1 && !b.parkedCouldHelp(g) {
		return nil
	}
	if fault := b.forkParked(g, exit); fault != nil || !b.usesRendezvous {
		return fault
	}
	return b.noteExits()
}

// perform executes in Go, for each active thread, an instruction that the JIT cannot compile.
func (b *block) perform(g *group, exit *abi.Exit, in *isa.Instr) *machine.Fault {
	var args [4]callOperand
	for i, arg := range exit.Args {
		args[i] = b.operandIn(g.frame, arg)
	}
	result := b.operandIn(g.frame, exit.Result)
	for warp, active := range g.frame.header().Active[:b.warps] {
		for lane := range active.All() {
			thread := warp*isa.WarpSize + lane
			first := args[0].get(thread)
			switch in.Op {
			case isa.Clock, isa.Copy, isa.Print, isa.Assert, isa.Trap:
				value, fault := machine.Serve(b.launch, b.memory, in, thread, [3]uint64{first, args[1].get(thread), args[2].get(thread)})
				if fault != nil {
					return fault
				}
				result.set(thread, value)
			case isa.ActiveMask:
				result.set(thread, uint64(active))
			case isa.Atomic:
				p := b.memory.Locate(in, first, thread)
				if p == nil {
					return b.memory.Explain(b.launch, in, first, thread)
				}
				result.set(thread, machine.Update(p, in, args[1].get(thread), args[2].get(thread)))
			default:
				result.set(thread, in.Eval(first, args[1].get(thread), args[2].get(thread), args[3].get(thread)))
			}
		}
	}
	return nil
}
