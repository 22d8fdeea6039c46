package isa

import (
	"fmt"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// subroutine is a recursive function, which cannot be inlined. It is built from ordinary branches and local
// memory, so the engines need no support for calls. Its frame holds the number of its call site, its results
// and parameters, and its locals.
type subroutine struct {
	function   *ptx.Func
	places     map[*ptx.Var]place
	frameBytes int
	calls      []int // the branches to it; each returns to the next instruction

	from, to   int32 // its body, and the branch that ends it
	localBytes int
}

type stack struct {
	// pointer is the start of the current frame. saves is the top of a second stack, of saved registers, as
	// an offset from the end of local memory.
	pointer, saves Reg
	routines       []*subroutine
	byFunction     map[*ptx.Func]*subroutine
}

const frameAlignment = 32

func onStack(offset int) place {
	return place{space: ptx.Local, address: uint64(offset), onStack: true}
}

func (d *decoder) subroutineOf(f *ptx.Func) *subroutine {
	if d.stack.pointer == NoReg {
		d.stack.pointer = d.variable(64)
		d.stack.saves = d.variable(64)
		d.stack.byFunction = map[*ptx.Func]*subroutine{}
	}
	s := d.stack.byFunction[f]
	if s == nil {
		s = &subroutine{function: f, places: map[*ptx.Var]place{}, frameBytes: 4}
		for _, vars := range [][]*ptx.Var{f.Results, f.Params} {
			for _, v := range vars {
				s.places[v] = onStack(int(d.reserve(v, &s.frameBytes, StackBytes)))
			}
		}
		d.stack.byFunction[f] = s
		d.stack.routines = append(d.stack.routines, s)
	}
	return s
}

func (d *decoder) callSubroutine(callee *ptx.Func, results, args []ptx.Operand) {
	s := d.subroutineOf(callee)
	// The new frame starts above these, so they need their places first.
	for _, o := range slices.Concat(args, results) {
		if o.Kind == ptx.Symbol {
			d.placeOf(o.Var)
		}
	}
	if d.frame.routine == nil {
		d.move(d.stack.pointer, d.constant(ptx.U64, 0))
		d.move(d.stack.saves, d.constant(ptx.U64, 0))
	}
	top := uint64(ptx.AlignUp(int64(d.localTop), frameAlignment))
	d.localPeak = max(d.localPeak, int(top)+s.frameBytes)
	inNewFrame := func(p place) place { return onStack(int(top + p.address)) }

	for i, v := range callee.Params {
		if passedInMemory(v, &args[i]) {
			d.copyVar(v, inNewFrame(s.places[v]), d.placeOf(args[i].Var))
		} else {
			d.storeParts(inNewFrame(s.places[v]), d.readArgument(v, &args[i]))
		}
	}
	d.storeTo(inNewFrame(place{}), d.u32(uint64(len(s.calls))))
	d.move(d.stack.pointer, d.op(Add, ptx.U64, d.stack.pointer, d.constant(ptx.U64, top)))
	s.calls = append(s.calls, d.emit(Instr{Op: Branch}))
	d.move(d.stack.pointer, d.op(Sub, ptx.U64, d.stack.pointer, d.constant(ptx.U64, top)))
	for i, v := range callee.Results {
		if passedInMemory(v, &results[i]) {
			d.copyVar(v, d.placeOf(results[i].Var), inNewFrame(s.places[v]))
		} else {
			d.writeArgument(v, &results[i], d.loadParts(v, inNewFrame(s.places[v])))
		}
	}
}

func (d *decoder) copyVar(v *ptx.Var, to, from place) {
	size := uint64(8)
	for (uint64(v.Size())|to.address|from.address)%size != 0 {
		size /= 2
	}
	t := Unsigned(8 * int(size))
	for left := uint64(v.Size()); left > 0 && d.err == nil && len(d.program.Instrs) <= MaxInstrs; left -= size {
		d.storeTo(to, d.loadFrom(from, t))
		d.tempsUsed[uint8(t.Width())]--
		to.address, from.address = to.address+size, from.address+size
	}
}

// emitSubroutines emits the recursive functions. It is called after the kernel's own code has been emitted.
func (d *decoder) emitSubroutines() {
	d.program.LocalBytes = d.localPeak
	if len(d.stack.routines) == 0 {
		return
	}
	d.program.LocalBytes = int(ptx.AlignUp(int64(d.localPeak), frameAlignment)) + StackBytes
	// Decoding one can add another, or another call to an earlier one.
	for i := 0; i < len(d.stack.routines) && d.err == nil; i++ {
		s := d.stack.routines[i]
		fr := newFrame(s.function, nil)
		fr.routine, fr.locals = s, s.places
		s.from = d.here()
		d.localTop = s.frameBytes
		d.localPeak = s.frameBytes
		d.frame = fr
		d.guard = NoReg
		d.converged = false
		for _, v := range s.function.Params {
			if v.Space == ptx.Reg {
				d.writeArgument(v, operandOf(v), d.loadParts(v, s.places[v]))
			}
		}
		d.inline(fr)
		for _, v := range s.function.Results {
			if v.Space == ptx.Reg {
				d.storeParts(s.places[v], d.readArgument(v, operandOf(v)))
			}
		}
		s.to = int32(d.emit(Instr{Op: Branch}))
		s.localBytes = d.localPeak
	}
	for i := 0; i < len(d.stack.routines) && d.err == nil; i++ {
		d.emitPrologueAndEpilogue(d.stack.routines[i])
	}
	d.emit(Instr{Op: Exit})
}

// emitPrologueAndEpilogue emits the code that enters and leaves a subroutine's body. It saves the
// subroutine's registers on a second stack, which grows down from the end of local memory.
func (d *decoder) emitPrologueAndEpilogue(s *subroutine) {
	d.line = s.function.Line
	saved := d.liveAcrossBranches(s.from, s.to)
	top := d.stack.saves
	size := d.constant(ptx.U64, uint64(8*len(saved)))
	eachSlot := func(op Op, visit func(r Reg, access Instr)) {
		for i, r := range saved {
			clear(d.tempsUsed)
			t := Unsigned(max(d.width(r), 8))
			visit(r, Instr{Op: op, Type: t, Space: ptx.Local, Align: uint8(t.Size()), Src: [4]Reg{top}, Offset: int64(d.program.LocalBytes + 8*i)})
		}
	}

	for _, at := range s.calls {
		d.program.Instrs[at].Target = d.here()
	}
	d.move(top, d.op(Sub, ptx.U64, top, size))
	used := d.op(Sub, ptx.S64, d.stack.pointer, top)
	room := d.constant(ptx.S64, uint64(d.program.LocalBytes-s.localBytes))
	fits := d.compare(ptx.S64, used, arith.Less, room)
	d.emit(Instr{Op: Branch, Src: [4]Reg{fits}, Target: d.here() + 2})
	d.emit(Instr{Op: Trap, Reason: fmt.Sprintf("recursion overflowed a thread's stack of %d KiB", StackBytes>>10)})
	eachSlot(Store, func(r Reg, store Instr) {
		store.Src[1] = r
		if d.width(r) == 1 {
			store.Src[1] = d.pick(r, d.constant(ptx.U8, 1), d.constant(ptx.U8, 0))
		}
		d.emit(store)
	})
	d.emit(Instr{Op: Branch, Target: s.from})

	d.program.Instrs[s.to].Target = d.here()
	eachSlot(Load, func(r Reg, load Instr) {
		value := d.result(load.Type, load)
		if d.width(r) == 1 {
			value = d.equals(value, 1)
		}
		d.move(r, value)
	})
	d.move(top, d.op(Add, ptx.U64, top, size))
	site := d.loadFrom(onStack(0), ptx.U32)
	for i, at := range s.calls {
		d.emit(Instr{Op: Branch, Src: [4]Reg{d.equals(site, uint64(i))}, Target: int32(at + 1)})
	}
	d.emit(Instr{Op: Trap, Reason: "the stack was overwritten"})
}

// liveAcrossBranches returns the registers of a run of code that some basic
// block reads before it writes them. No other can be live across a call.
func (d *decoder) liveAcrossBranches(from, to int32) (live []Reg) {
	instrs := d.program.Instrs[from:to]
	targets := map[int32]bool{}
	for _, in := range instrs {
		if in.Op == Branch {
			targets[in.Target] = true
		}
	}
	listed := map[Reg]bool{d.stack.pointer: true, d.stack.saves: true, d.carry: true}
	block, writtenIn := 1, map[Reg]int{}
	for i, in := range instrs {
		if targets[from+int32(i)] {
			block++
		}
		for _, r := range in.Src {
			if d.program.Regs[r].Source == Variable && writtenIn[r] != block && !listed[r] {
				listed[r] = true
				live = append(live, r)
			}
		}
		writtenIn[in.Dst] = block
		if in.Op == Branch {
			block++
		}
	}
	return live
}
