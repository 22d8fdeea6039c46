package interp

import (
	"unsafe"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// runGroup runs threads from pc until they branch, wait, exit or reach stop.
func (b *block) runGroup(w *warp, group machine.Lanes, pc, stop int32, fuel *int) *machine.Fault {
	for ; pc < stop && *fuel > 0; pc++ {
		*fuel--
		in := &b.program.Instrs[pc]
		switch {
		case in.Op.IsPure():
			w.compute(in, group)
		case in.Op == isa.Branch:
			w.branch(in, group, pc)
			return nil
		case in.Op == isa.Exit:
			b.rendezvous.Live[w.index] &^= group
			return b.rendezvous.Settle(w.index)
		case in.Op.IsService():
			if fault := b.serve(w, in, group); fault != nil {
				return fault
			}
		case in.Op.Waits():
			return b.wait(w, in, group, pc)
		case in.Op == isa.Fence:
			machine.Fence()
		case in.Op == isa.Pause:
			w.jump(group, pc+1)
			w.yielded |= group
			*fuel = 0
			return nil
		case in.Op == isa.Permute || in.Op == isa.GetRows:
			w.exchange(in)
		case in.Op == isa.ActiveMask:
			w.fill(in.Dst, group, uint64(group))
		case in.Op == isa.SetLatch || in.Op == isa.GetLatch:
			w.useLatch(in, group)
		case in.Op == isa.LoadParam:
			w.fill(in.Dst, group, machine.Load(unsafe.Pointer(&b.launch.Params[in.Offset]), in.Type))
		default:
			if fault := b.access(w, in, group); fault != nil {
				return fault
			}
		}
	}
	w.jump(group, pc)
	return nil
}

func (w *warp) compute(in *isa.Instr, group machine.Lanes) {
	dst, eval := &w.regs[in.Dst], in.Eval
	a := &w.regs[in.Src[0]]
	b := &w.regs[in.Src[1]]
	c := &w.regs[in.Src[2]]
	d := &w.regs[in.Src[3]]
	for lane := range group.All() {
		dst[lane] = eval(a[lane], b[lane], c[lane], d[lane])
	}
}

func (w *warp) fill(dst isa.Reg, group machine.Lanes, value uint64) {
	for lane := range group.All() {
		w.regs[dst][lane] = value
	}
}

func (w *warp) useLatch(in *isa.Instr, group machine.Lanes) {
	for lane := range group.All() {
		if in.Op == isa.GetLatch {
			w.regs[in.Dst][lane] = uint64(w.latch[lane][in.Offset])
			continue
		}
		for word, r := range in.Src {
			w.latch[lane][word] = uint32(w.regs[r][lane])
		}
	}
}

// exchange executes an instruction that moves values between the lanes of a whole warp.
func (w *warp) exchange(in *isa.Instr) {
	var result row
	for lane := range result {
		if in.Op == isa.Permute {
			result[lane] = w.regs[in.Src[0]][in.Lanes[lane]]
		} else {
			result[lane] = uint64(w.latch[8*int(in.Offset)+lane/4][lane%4])
		}
	}
	w.regs[in.Dst] = result
}

func (w *warp) branch(in *isa.Instr, group machine.Lanes, pc int32) {
	var taken machine.Lanes
	for lane := range group.All() {
		if in.Src[0] == isa.NoReg || (w.regs[in.Src[0]][lane] != 0) != in.Negated {
			taken |= 1 << lane
		}
	}
	w.jump(taken, in.Target)
	w.jump(group&^taken, pc+1)
	if in.Target > pc || taken == 0 {
		return
	}
	w.loopCount++
	if w.loopCount >= loopsBeforeYield {
		// The loop may be waiting for other lanes, so the lanes that go round it again yield.
		w.yielded |= taken
		w.loopCount = 0
	}
}

func (b *block) wait(w *warp, in *isa.Instr, group machine.Lanes, pc int32) *machine.Fault {
	for lane := range group.All() {
		b.rendezvous.Arrivals[w.index*isa.WarpSize+lane] = machine.Arrival{Instr: pc,
			Args: [3]uint64{w.regs[in.Src[0]][lane], w.regs[in.Src[1]][lane], w.regs[in.Src[2]][lane]}}
	}
	w.jump(group, pc+1)
	w.parked |= group
	b.rendezvous.Waiting[w.index] |= group
	return b.rendezvous.Settle(w.index)
}

func (b *block) serve(w *warp, in *isa.Instr, group machine.Lanes) *machine.Fault {
	for lane := range group.All() {
		args := [3]uint64{w.regs[in.Src[0]][lane], w.regs[in.Src[1]][lane], w.regs[in.Src[2]][lane]}
		result, fault := machine.Serve(b.launch, b.memory, in, w.index*isa.WarpSize+lane, args)
		if fault != nil {
			return fault
		}
		w.regs[in.Dst][lane] = result
	}
	return nil
}

func (b *block) access(w *warp, in *isa.Instr, group machine.Lanes) *machine.Fault {
	if in.Ordered {
		machine.Fence()
		defer machine.Fence()
	}
	if in.Op == isa.Load && in.Ordered || in.Op == isa.Atomic && in.Dst != isa.NoReg {
		w.loopCount += pollCost
	}
	wrap := ^uint64(0) >> (64 - b.program.Regs[in.Src[0]].Width)
	for lane := range group.All() {
		thread := w.index*isa.WarpSize + lane
		address := (w.regs[in.Src[0]][lane] + uint64(in.Offset)) & wrap
		p := b.memory.Locate(in, address, thread)
		switch {
		case p == nil:
			return b.memory.Explain(b.launch, in, address, thread)
		case in.Type == ptx.B128:
			machine.MoveLatch(p, in.Op, &w.latch[lane])
		case in.Op == isa.Load:
			w.regs[in.Dst][lane] = machine.Load(p, in.Type)
		case in.Op == isa.Store:
			machine.Store(p, in.Type, w.regs[in.Src[1]][lane])
		default:
			old := machine.Update(p, in, w.regs[in.Src[1]][lane], w.regs[in.Src[2]][lane])
			if in.Dst != isa.NoReg {
				w.regs[in.Dst][lane] = old
			}
		}
	}
	return nil
}
