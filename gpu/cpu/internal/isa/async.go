package isa

import (
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

func asyncRules() map[string]rule {
	return map[string]rule{
		"cp":       {decode: (*decoder).asyncCopy, most: 6},
		"mbarrier": {decode: (*decoder).mbarrier, least: 1, most: 4},
	}
}

// asyncCopy copies at once, which leaves nothing to commit or to wait for.
func (d *decoder) asyncCopy() {
	d.need("async")
	isBulk := d.flag("bulk")
	switch operands := len(d.in.Operands); {
	case d.choice("commit_group", "wait_group", "wait_all", "prefetch") >= 0:
		d.modifiers = nil
	case operands == 1 && d.flag("mbarrier"):
		d.need("arrive")
		// Without .noinc, the arrival only undoes the instruction's own increment.
		barrier := d.barrierAt(0)
		if d.flag("noinc") {
			d.updateBarrier(barrier, d.constant(ptx.U64, math.MaxUint64))
		}
	case operands < 3:
		d.malformed("takes at least 3 operands")
	case isBulk:
		d.bulkCopy()
	default:
		d.smallCopy()
	}
}

// copyAccesses consumes the state spaces of a copy, and returns its load and its store.
func (d *decoder) copyAccesses(t ptx.Type) (load, store Instr) {
	d.modifiers = slices.DeleteFunc(d.modifiers, isCacheHint)
	to, from := d.space(), d.space()
	load = d.at(Instr{Op: Load, Type: t, Space: from, Align: uint8(t.Size())}, d.operand(1))
	store = d.at(Instr{Op: Store, Type: t, Space: to, Align: uint8(t.Size())}, d.operand(0))
	return load, store
}

func (d *decoder) transfer(load, store Instr) {
	if load.Type == ptx.B128 {
		d.emit(load)
	} else {
		store.Src[1] = d.result(load.Type, load)
	}
	d.emit(store)
}

func (d *decoder) smallCopy() {
	size, _ := d.operand(2).Immediate(ptx.U32)
	t, ok := map[uint64]ptx.Type{4: ptx.U32, 8: ptx.U64, 16: ptx.B128}[size]
	if !ok {
		d.malformed("copies 4, 8 or 16 bytes")
		return
	}
	present := d.u32(size)
	hinted := slices.Contains(d.modifiers, "L2::cache_hint")
	if extra := len(d.in.Operands) - 3; extra == 2 || extra == 1 && !hinted {
		if o := d.operand(3); o.Kind == ptx.Register && o.Var.Type == ptx.Pred {
			present = d.pick(d.source(3, ptx.Pred), d.u32(0), present)
		} else {
			present = d.source(3, ptx.U32)
		}
	}
	load, store := d.copyAccesses(t)
	if present == d.u32(size) {
		d.transfer(load, store)
		return
	}

	// Bytes past the source's size are not read, and become zeros.
	partial := d.branchUnless(d.compare(ptx.U32, present, arith.Greater|arith.Equal, d.u32(size)))
	d.transfer(load, store)
	done := d.emit(Instr{Op: Branch})
	d.setTargetHere(partial)
	store.Type = ptx.U32
	d.storeVector(store, slices.Repeat([]Reg{d.u32(0)}, int(size/4)))
	load.Type, load.Align = ptx.U8, 1
	store.Type, store.Align = ptx.U8, 1
	d.repeat(present, 1, func(at Reg) { d.transfer(d.moved(load, at), d.moved(store, at)) })
	d.setTargetHere(done)
}

func (d *decoder) bulkCopy() {
	size := d.source(2, ptx.U32)
	if d.flag("reduce") {
		d.flag("noftz")
		load, update := d.copyAccesses(d.typeOf(wordBits | wordIntegers | scalarFloats))
		update.Op = Atomic
		d.chooseUpdate(&update)
		d.repeat(size, load.Type.Size(), func(at Reg) { d.transfer(d.moved(load, at), d.moved(update, at)) })
	} else {
		load, store := d.copyAccesses(ptx.B128)
		d.emit(Instr{Op: Copy, Src: [4]Reg{d.genericAddress(store), d.genericAddress(load), size}})
	}
	switch {
	case d.need("bulk_group", "mbarrier::complete_tx::bytes") == 0:
	case len(d.in.Operands) < 4:
		d.malformed("needs an mbarrier")
	default:
		barrier := d.at(Instr{Type: ptx.U64, Space: ptx.Shared, Align: 8}, d.operand(3))
		d.updateBarrier(barrier, d.op(Sub, ptx.U64, d.constant(ptx.U64, 0), d.inField(size, bytesShift)))
	}
}

func (d *decoder) genericAddress(access Instr) Reg {
	address := d.resize(access.Src[0], Unsigned(d.width(access.Src[0])), 64)
	if d.width(access.Src[0]) == 32 {
		address = d.resize(d.op(Add, ptx.U32, access.Src[0], d.u32(uint64(access.Offset))), ptx.U32, 64)
		access.Offset = 0
	}
	return d.op(Add, ptx.U64, address, d.constant(ptx.U64, place{space: access.Space, address: uint64(access.Offset)}.generic()))
}
