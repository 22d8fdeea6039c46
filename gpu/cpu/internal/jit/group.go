package jit

import (
	"fmt"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/abi"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
)

const (
	// notAlone is set in Header.Others while a block has several groups.
	notAlone = 1 << 30
	// maxForkBytes bounds the frames of one block's groups.
	maxForkBytes = 1 << 30
)

// group is a set of a block's threads that run in lockstep. Each group has its own frame.
type group struct {
	frame  frame
	resume int
	// waitingAt is set while the active threads are in the rendezvous.
	waitingAt *abi.Exit
	yields    int
	// stalls counts the yields in a row at one place with the same threads.
	stalls     int
	lastYield  *abi.Exit
	lastActive machine.Threads
}

// shouldGiveWay records a yield, and reports whether the group has looped for so long that it may be waiting
// for other threads.
func (g *group) shouldGiveWay(exit *abi.Exit) bool {
	if exit.Waiting == ssa.NotWaiting {
		g.yields++
		return g.yields%yieldsBeforeGivingWay == 0
	}
	active := &g.frame.header().Active
	if exit != g.lastYield || *active != g.lastActive {
		g.stalls = 0
		g.lastYield, g.lastActive = exit, *active
		return false
	}
	g.stalls++
	return exit.Waiting != ssa.Spins && g.stalls >= stallsIfContending || g.stalls%stallsIfSpinning == 0
}

func (g *group) hasParked() bool { return g.frame.header().Others&^notAlone != 0 }

// parkedCouldHelp reports that a loop may be waiting for some parked thread.
func (b *block) parkedCouldHelp(g *group) bool {
	return slices.ContainsFunc(b.Parkings, func(p abi.Parking) bool { return !p.Idle && littleEndian.Uint32(g.frame[p.Occupied:]) != 0 })
}

// fork makes a copy of a group. The parked threads move to the copy. The caller decides which active threads
// each of the two keeps.
func (b *block) fork(g *group, exit *abi.Exit) (*group, *machine.Fault) {
	if len(b.spare) == 0 {
		if (len(b.groups)+1)*len(g.frame) > maxForkBytes {
			return nil, &machine.Fault{Line: int(b.program.Instrs[exit.Instr].Line), Cause: "the kernel diverged too far",
				Detail: fmt.Sprintf("its threads wait for each other in %d separate groups", len(b.groups)),
				Fix:    "use smaller blocks, or choose the interpreter"}
		}
		b.spare = append(b.spare, &group{frame: make(frame, len(g.frame))})
	}
	forked := b.spare[len(b.spare)-1]
	b.spare = b.spare[:len(b.spare)-1]
	b.groups = append(b.groups, forked)
	h := g.frame.header()
	h.Others |= notAlone
	h.Following = 0
	copy(forked.frame, g.frame)
	forked.yields = 0

	h.Others = notAlone
	for _, p := range b.Parkings {
		littleEndian.PutUint32(g.frame[p.Occupied:], 0)
		clear(g.frame[p.Threads:][:b.MaskBytes])
	}
	return forked, nil
}

// forkParked moves g's parked threads to a new group, where they need not wait for g's active threads.
func (b *block) forkParked(g *group, exit *abi.Exit) *machine.Fault {
	if !g.hasParked() {
		return nil
	}
	forked, fault := b.fork(g, exit)
	if fault == nil {
		forked.frame.header().Active = machine.Threads{}
		forked.resume = exit.Drain
	}
	return fault
}

// noteExits tells the rendezvous which threads have exited since the last call. A block's first call also
// resets the rendezvous.
func (b *block) noteExits() *machine.Fault {
	if !b.usesRendezvous {
		if b.rendezvous == nil {
			b.rendezvous = machine.NewRendezvous(b.program, b.threads)
		}
		b.rendezvous.Reset()
		b.usesRendezvous = true
		for _, g := range b.groups {
			g.frame.header().Following = 0 // the next block must start from Go, which clears usesRendezvous
		}
	}
	var live machine.Threads
	for _, g := range b.groups {
		for warp, lanes := range g.frame.header().Active[:b.warps] {
			live[warp] |= lanes
		}
		for i := 0; i < len(b.Parkings) && g.hasParked(); i++ {
			for warp := range b.warps {
				live[warp] |= machine.Lanes(littleEndian.Uint32(g.frame[b.Parkings[i].Threads+4*warp:]))
			}
		}
	}
	for warp := range b.warps {
		if b.rendezvous.Live[warp] != live[warp] {
			b.rendezvous.Live[warp] = live[warp]
			if fault := b.rendezvous.Settle(warp); fault != nil {
				return fault
			}
		}
	}
	return nil
}

// wait enters a group's active threads in the rendezvous.
func (b *block) wait(g *group, exit *abi.Exit) *machine.Fault {
	if b.program.Instrs[exit.Instr].Op == isa.Converge {
		// The parts of a warp have to rejoin, which a group with parked threads cannot.
		if fault := b.forkParked(g, exit); fault != nil {
			return fault
		}
	}
	if fault := b.noteExits(); fault != nil {
		return fault
	}
	g.waitingAt = exit
	x := b.operandIn(g.frame, exit.Args[0])
	y := b.operandIn(g.frame, exit.Args[1])
	z := b.operandIn(g.frame, exit.Args[2])
	for warp, active := range g.frame.header().Active[:b.warps] {
		for lane := range active.All() {
			thread := warp*isa.WarpSize + lane
			arrival := &b.rendezvous.Arrivals[thread]
			arrival.Instr = int32(exit.Instr)
			arrival.Args[0], arrival.Args[1], arrival.Args[2] = x.get(thread), y.get(thread), z.get(thread)
		}
		b.rendezvous.Waiting[warp] |= active
		if fault := b.rendezvous.Settle(warp); fault != nil {
			return fault
		}
	}
	b.rejoin(g)
	return nil
}

// wake resumes the threads of a waiting group that the rendezvous has released. If it has released only some,
// they become a new group.
func (b *block) wake(g *group) *machine.Fault {
	exit := g.waitingAt
	if exit == nil {
		return nil
	}
	active := &g.frame.header().Active
	var released, held machine.Threads
	for warp, lanes := range active[:b.warps] {
		released[warp] = lanes &^ b.rendezvous.Waiting[warp]
		held[warp] = lanes & b.rendezvous.Waiting[warp]
	}
	if fault := b.checkWhole(exit, &released); fault != nil {
		return fault
	}
	switch none := (machine.Threads{}); {
	case released == none:
		return b.forkParked(g, exit)
	case held == none:
		g.waitingAt = nil
	default:
		forked, fault := b.fork(g, exit)
		if fault != nil {
			return fault
		}
		*active = held
		forked.frame.header().Active = released
		forked.resume = exit.Resume
		g = forked
	}
	result := b.operandIn(g.frame, exit.Result)
	if exit.Result.Kind != 0 {
		for warp, lanes := range released[:b.warps] {
			for lane := range lanes.All() {
				thread := warp*isa.WarpSize + lane
				result.set(thread, uint64(b.rendezvous.Arrivals[thread].Result))
			}
		}
	}
	return nil
}

// checkWhole returns a fault if a warp leaves a Converge with its threads in more than one group.
func (b *block) checkWhole(exit *abi.Exit, released *machine.Threads) *machine.Fault {
	in := &b.program.Instrs[exit.Instr]
	for warp, lanes := range released[:b.warps] {
		if in.Op == isa.Converge && lanes != 0 && lanes != ^machine.Lanes(0) {
			return &machine.Fault{Line: int(in.Line), Thread: warp*isa.WarpSize + lanes.First(), Cause: "the kernel diverged too far",
				Detail: "a warp reached this matrix instruction in parts that could not be joined", Fix: "choose the interpreter"}
		}
	}
	return nil
}
