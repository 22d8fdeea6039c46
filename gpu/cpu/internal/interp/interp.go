// Package interp runs a kernel in portable Go, a warp at a time.
//
// It is the reference for the JIT, so it prefers being plain to being fast:
// every thread has its own program counter, and those at the lowest one run
// together.
package interp

import (
	"math"
	"unsafe"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
)

const (
	// quantum is the number of instructions that a warp runs in one turn.
	quantum = 1024
	// loopsBeforeYield is the number of backward branches after which looping threads let the rest of their
	// warp run, in case they are waiting for it. Polling memory strongly suggests such a wait, so each poll
	// counts as pollCost branches.
	loopsBeforeYield = 1 << 16
	pollCost         = loopsBeforeYield / 16
)

// row holds one register for every lane of a warp.
type row = [isa.WarpSize]uint64

type kernel struct {
	program        *isa.Program
	threads, warps int
}

// New prepares a program for blocks of the given size.
func New(p *isa.Program, block machine.Dim) machine.Kernel {
	return kernel{p, int(block.Count()), (int(block.Count()) + isa.WarpSize - 1) / isa.WarpSize}
}

func (k kernel) StateBytes() int64 {
	return int64(k.warps) * int64(len(k.program.Regs)) * int64(unsafe.Sizeof(row{}))
}

func (kernel) BlocksAtOnce() int { return 1 }

func (kernel) Tallies() []machine.Tally { return nil }

type warp struct {
	index int
	regs  []row
	pc    [isa.WarpSize]int32
	latch [isa.WarpSize]machine.Latch
	// parked threads have entered the rendezvous, and have not yet collected their results.
	parked machine.Lanes
	// yielded threads do not run while any other thread of the warp can.
	yielded machine.Lanes
	// loopCount counts towards loopsBeforeYield.
	loopCount int
}

type block struct {
	program    *isa.Program
	launch     *machine.Launch
	memory     machine.Memory
	rendezvous *machine.Rendezvous
	warps      []warp
	turn       int
}

func (k kernel) NewBlock(state []byte) machine.Block {
	regs := len(k.program.Regs)
	rows := unsafe.Slice((*row)(unsafe.Pointer(unsafe.SliceData(state))), k.warps*regs)
	b := &block{program: k.program, warps: make([]warp, k.warps), rendezvous: machine.NewRendezvous(k.program, k.threads)}
	for i := range b.warps {
		b.warps[i] = warp{index: i, regs: rows[i*regs : (i+1)*regs]}
	}
	return b
}

func (b *block) Bind(l *machine.Launch, memory machine.Memory) {
	b.launch, b.memory = l, memory
	for i := range b.warps {
		for r, reg := range b.program.Regs {
			for lane := range isa.WarpSize {
				b.warps[i].regs[r][lane] = initial(l, reg, i*isa.WarpSize+lane)
			}
		}
	}
}

func (b *block) Passed() int { return 0 }

// initial returns the value that a register has in a thread before the kernel starts. It leaves the
// block's index to Start.
func initial(l *machine.Launch, r isa.Register, thread int) uint64 {
	switch r.Source {
	case isa.Constant:
		return r.Value
	case isa.ThreadIndex:
		return uint64(l.Block.At(int64(thread))[r.Value])
	case isa.BlockSize:
		return uint64(l.Block[r.Value])
	case isa.GridSize:
		return uint64(l.Grid[r.Value])
	case isa.ThreadRank:
		return uint64(thread)
	case isa.DynamicSharedSize:
		return uint64(l.DynamicSharedBytes)
	}
	return 0
}

func (b *block) Start(index machine.Dim, _ int) {
	b.rendezvous.Reset()
	b.turn = 0
	for i := range b.warps {
		b.warps[i] = warp{index: i, regs: b.warps[i].regs}
	}
	for r, reg := range b.program.Regs {
		if reg.Source != isa.BlockIndex {
			continue
		}
		for i := range b.warps {
			for lane := range isa.WarpSize {
				b.warps[i].regs[r][lane] = uint64(index[reg.Value])
			}
		}
	}
}

func (b *block) Run() (bool, *machine.Fault) {
	for fuel := quantum; fuel > 0 && !b.rendezvous.Done(); {
		if fault := b.runWarp(&b.warps[b.turn], &fuel); fault != nil {
			return false, fault
		}
		b.turn = (b.turn + 1) % len(b.warps)
		if fault := b.rendezvous.Deadlock(); fault != nil {
			return false, fault
		}
	}
	return b.rendezvous.Done(), nil
}

// runWarp returns when the fuel is spent or no thread of the warp can run.
func (b *block) runWarp(w *warp, fuel *int) *machine.Fault {
	for *fuel > 0 {
		b.collectResults(w)
		runnable := b.rendezvous.Live[w.index] &^ w.parked
		if runnable == 0 {
			return nil
		}
		if runnable&^w.yielded == 0 {
			w.yielded = 0
		}
		group, pc, next := w.lowest(runnable &^ w.yielded)
		if fault := b.runGroup(w, group, pc, next, fuel); fault != nil {
			return fault
		}
	}
	return nil
}

func (b *block) collectResults(w *warp) {
	released := w.parked &^ b.rendezvous.Waiting[w.index]
	w.parked &^= released
	w.yielded &^= released // so that those released together stay together
	for lane := range released.All() {
		arrival := &b.rendezvous.Arrivals[w.index*isa.WarpSize+lane]
		if dst := b.program.Instrs[arrival.Instr].Dst; dst != isa.NoReg {
			w.regs[dst][lane] = uint64(arrival.Result)
		}
	}
}

// lowest returns the threads that are at the lowest program counter, and that counter. next is the second
// lowest counter, where other threads can join them.
func (w *warp) lowest(among machine.Lanes) (group machine.Lanes, pc, next int32) {
	pc, next = math.MaxInt32, math.MaxInt32
	for lane := range among.All() {
		switch at := w.pc[lane]; {
		case at < pc:
			group, pc, next = 1<<lane, at, pc
		case at == pc:
			group |= 1 << lane
		default:
			next = min(next, at)
		}
	}
	return group, pc, next
}

func (w *warp) jump(group machine.Lanes, pc int32) {
	for lane := range group.All() {
		w.pc[lane] = pc
	}
}
