package isa

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

type registerName struct {
	declared  *ptx.Var
	index     int32
	component uint8
}

// frame is one inlined copy of a function.
type frame struct {
	function *ptx.Func
	caller   *frame
	depth    int
	// routine is set within a subroutine, whose locals are on the stack.
	routine   *subroutine
	registers map[registerName]Reg
	locals    map[*ptx.Var]place
	// branches still have an index into the function's body as their Target.
	branches []int
}

func newFrame(f *ptx.Func, caller *frame) *frame {
	fr := &frame{function: f, caller: caller, registers: map[registerName]Reg{}, locals: map[*ptx.Var]place{}}
	if caller != nil {
		fr.depth, fr.routine = caller.depth+1, caller.routine
	}
	return fr
}

func (d *decoder) inline(fr *frame) {
	d.frame = fr
	localTop := d.localTop
	isTarget, hasTable := map[int]bool{}, false
	fr.function.EachOperand(func(_ *ptx.Instr, o *ptx.Operand) {
		d.work++
		if o.Kind == ptx.Symbol && o.Var.Space == ptx.Local {
			d.placeOf(o.Var) // placed now, so that no inlined callee reuses its memory
		}
		if o.Kind == ptx.Label {
			isTarget[o.Label.Index] = true
			hasTable = hasTable || len(o.Label.Table) > 0
		}
	})
	body := fr.function.Body
	starts := make([]int32, len(body)+1)
	for i := 0; i < len(body) && d.err == nil; i++ {
		starts[i] = d.here()
		if isTarget[i] || hasTable {
			d.converged = false
		}
		d.instruction(&body[i])
	}
	starts[len(body)] = d.here()
	d.converged = false
	for _, at := range fr.branches {
		in := &d.program.Instrs[at]
		in.Target = starts[in.Target]
	}
	d.localTop = localTop
}

func (d *decoder) branchTo(bodyIndex int, condition Reg, negated bool) {
	at := d.emit(Instr{Op: Branch, Src: [4]Reg{condition}, Negated: negated, Target: int32(bodyIndex)})
	d.frame.branches = append(d.frame.branches, at)
}

func (d *decoder) label(o *ptx.Operand) *ptx.Target {
	if o.Kind != ptx.Label {
		d.malformed("goes to %q, which is not a label of this function", o.Name)
		return &ptx.Target{}
	}
	return o.Label
}

func controlRules() map[string]rule {
	trap := func(d *decoder) { d.emit(Instr{Op: Trap, Reason: "the kernel executed " + d.in.Name}) }
	return map[string]rule{
		"bra":  {decode: (*decoder).bra, least: 1, most: 1},
		"brx":  {decode: (*decoder).brx, least: 2, most: 2},
		"call": {decode: (*decoder).call, least: 1, most: 4},
		"ret": {decode: func(d *decoder) {
			d.flag("uni")
			d.branchTo(len(d.frame.function.Body), NoReg, false)
		}},
		"exit":      {decode: func(d *decoder) { d.emit(Instr{Op: Exit}) }},
		"trap":      {decode: trap},
		"brkpt":     {decode: trap},
		"nanosleep": {decode: func(*decoder) {}, least: 1, most: 1},
	}
}

func (d *decoder) bra() {
	d.flag("uni")
	condition, negated := NoReg, false
	if d.in.Guard != nil {
		guard := *d.in.Guard
		negated, guard.Negated = guard.Negated, false
		condition = d.read(&guard, ptx.Pred)
	}
	d.branchTo(d.label(d.operand(0)).Index, condition, negated)
}

func (d *decoder) brx() {
	d.need("idx")
	d.flag("uni")
	index := d.source(0, ptx.U32)
	table := d.label(d.operand(1)).Table
	d.work += len(table)
	if d.work > maxWork {
		d.malformed("has more targets than the limit of %d instructions allows", MaxInstrs)
		return
	}
	for i := range table {
		d.branchTo(d.label(&table[i]).Index, d.equals(index, uint64(i)), false)
	}
	d.emit(Instr{Op: Trap, Reason: "the index of a branch is outside its table"})
}

// equals returns a predicate for r == n. Its register is reused by the next temporary predicate.
func (d *decoder) equals(r Reg, n uint64) Reg {
	t := Unsigned(d.width(r))
	defer func() { d.tempsUsed[1]-- }()
	return d.compare(t, r, arith.Equal, d.constant(t, n))
}
