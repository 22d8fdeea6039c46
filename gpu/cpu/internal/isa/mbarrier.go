package isa

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// An mbarrier is opaque to a kernel. Here it has, from the lowest bit up: the arrivals still
// pending, the arrivals expected in each phase, the phase, and the bytes still to be copied.
// Every update is an addition, after which the phase ends if nothing is outstanding.
const (
	ExpectedShift = 20
	phaseShift    = 2 * ExpectedShift
	bytesShift    = phaseShift + 1

	PendingMask = 1<<ExpectedShift - 1
	PhaseBit    = 1 << phaseShift
	// OutstandingMask has the pending arrivals and the bytes.
	OutstandingMask int64 = PendingMask | -1<<bytesShift
)

func addToBarrier(word, change, _, _ uint64) uint64 {
	word += change
	if int64(word)&OutstandingMask == 0 {
		return (word | word>>ExpectedShift&PendingMask) ^ PhaseBit
	}
	return word
}

func (d *decoder) barrierAt(operand int) Instr {
	d.choice("relaxed", "acquire", "release")
	d.choice("cta", "cluster")
	return d.at(Instr{Type: ptx.U64, Space: d.space(), Align: 8}, d.operand(operand))
}

// inField moves a word to a field of an mbarrier.
func (d *decoder) inField(word Reg, shift uint64) Reg {
	return d.op(Shl, ptx.U64, d.resize(word, ptx.U32, 64), d.u32(shift))
}

// updateBarrier returns the state before the change.
func (d *decoder) updateBarrier(in Instr, change Reg) Reg {
	in.Op = Atomic
	in.Eval = addToBarrier
	in.Src[1] = change
	in.OnBarrier = true
	// The JIT counts several arrivals as one, and gives them all the same state. That would
	// show in the pending count, which only .noComplete lets a kernel ask for.
	if !d.flag("noComplete") {
		in.Combine = Arrive
	}
	return d.result(ptx.U64, in)
}

func (d *decoder) hasOperands(least int) bool {
	if len(d.in.Operands) < least {
		d.malformed("takes at least %d operands", least)
	}
	return len(d.in.Operands) >= least
}

func (d *decoder) mbarrier() {
	const t = ptx.U64
	switch {
	case d.flag("inval"):
		d.space()
	case !d.hasOperands(2):
	case d.flag("init"):
		store := d.barrierAt(0)
		count := d.source(1, ptx.U32)
		store.Op, store.Src[1] = Store, d.op(Add, t, d.inField(count, 0), d.inField(count, ExpectedShift))
		d.emit(store)
	case d.flag("arrive"):
		d.arrive(1)
	case d.flag("arrive_drop"):
		d.arrive(1 + 1<<ExpectedShift)
	case d.flag("expect_tx"):
		d.updateBarrier(d.barrierAt(0), d.inField(d.source(1, ptx.U32), bytesShift))
	case d.flag("complete_tx"):
		d.updateBarrier(d.barrierAt(0), d.op(Sub, t, d.constant(t, 0), d.inField(d.source(1, ptx.U32), bytesShift)))
	case d.flag("pending_count"):
		d.finish(ptx.U32, d.op(And, ptx.U32, d.field(d.source(1, t), 32, 0), d.u32(PendingMask)))
	default:
		d.testBarrier()
	}
}

// arrive decodes an instruction that counts some arrivals. each is the amount that one arrival subtracts from
// the barrier's state.
func (d *decoder) arrive(each uint64) {
	const t = ptx.U64
	count, bytes := d.u32(1), d.u32(0)
	switch {
	case len(d.in.Operands) < 3:
	case d.flag("expect_tx"):
		bytes = d.source(2, ptx.U32)
	default:
		count = d.source(2, ptx.U32)
	}
	change := d.op(Sub, t, d.inField(bytes, bytesShift), d.op(Mul, t, d.inField(count, 0), d.constant(t, each)))
	d.write(d.operand(0), t, d.updateBarrier(d.barrierAt(1), change))
}

// testBarrier reads only the word that has the phase. A thread that finds the phase
// unfinished lets the others run, since only they can finish it.
func (d *decoder) testBarrier() {
	const t, shift = ptx.U32, phaseShift - 32
	d.need("test_wait", "try_wait")
	if !d.hasOperands(3) {
		return
	}
	var awaited Reg
	if d.flag("parity") {
		awaited = d.op(Shl, t, d.source(2, t), d.u32(shift))
	} else {
		awaited = d.field(d.source(2, ptx.U64), 32, 1)
	}
	load := d.barrierAt(1)
	load.Op = Load
	load.Type = t
	load.Ordered = true
	load.OnBarrier = true
	difference := d.op(And, t, d.op(Xor, t, d.result(t, load.next()), awaited), d.u32(1<<shift))
	ended := d.compare(t, difference, arith.Equal, d.u32(1<<shift))
	skip := d.emit(Instr{Op: Branch, Src: [4]Reg{ended}})
	d.emit(Instr{Op: Pause})
	d.setTargetHere(skip)
	d.write(d.operand(0), ptx.Pred, ended)
}
