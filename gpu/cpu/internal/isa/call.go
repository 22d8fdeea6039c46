package isa

import (
	"fmt"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

func (d *decoder) call() {
	d.flag("uni")
	results, callee, args := callParts(d.in)
	if callee.Kind == ptx.Function {
		d.callFunction(callee.Func, results, args)
		return
	}
	// A pointer is compared with every function that it could point to.
	var returns []int
	spent := 0
	for _, f := range d.calls.callees(d.in, &spent) {
		skip := d.emit(Instr{Op: Branch, Src: [4]Reg{d.equals(d.read(callee, ptx.U64), d.calls.addresses[f])}, Negated: true})
		d.callFunction(f, results, args)
		returns = append(returns, d.emit(Instr{Op: Branch}))
		d.program.Instrs[skip].Target = d.here()
	}
	d.work -= spent
	d.read(callee, ptx.U64) // even with nothing to call, it must be a pointer
	d.emit(Instr{Op: Trap, Reason: "a call through a pointer found no function of that type"})
	for _, at := range returns {
		d.program.Instrs[at].Target = d.here()
	}
}

func (d *decoder) callFunction(callee *ptx.Func, results, args []ptx.Operand) {
	switch {
	case d.err != nil:
	case len(args) != len(callee.Params) || len(results) != len(callee.Results):
		d.malformed("does not match the parameters of %s", callee.Name)
	case callee.Name == "vprintf" && !callee.Defined && len(args) == 2:
		count := d.result(ptx.U32, Instr{Op: Print}, d.argument(&args[0], ptx.U64), d.argument(&args[1], ptx.U64))
		for i := range results {
			d.writeResult(&results[i], count)
		}
	case callee.Name == "__assertfail" && !callee.Defined && len(args) >= 3:
		d.emit(Instr{Op: Assert, Src: [4]Reg{d.argument(&args[0], ptx.U64), d.argument(&args[1], ptx.U64), d.argument(&args[2], ptx.U32)}})
	case !callee.Defined || callee.IsEntry:
		d.unsupported("a call to " + callee.Name + ", which this PTX does not define as a function")
	case d.calls.recursive[callee]:
		d.callSubroutine(callee, results, args)
	default:
		d.inlineCall(callee, results, args)
	}
}

// accessTo returns a load or a store of one value in local memory.
func (d *decoder) accessTo(op Op, t ptx.Type, p place) Instr {
	in := Instr{Op: op, Type: t, Space: p.space, Align: uint8(t.Size()), Offset: int64(p.address), Src: [4]Reg{d.constant(ptx.U64, 0)}}
	if p.onStack {
		in.Src[0] = d.stack.pointer
	}
	return in
}

func (d *decoder) loadFrom(p place, t ptx.Type) Reg { return d.result(t, d.accessTo(Load, t, p)) }

func (d *decoder) storeTo(p place, value Reg) {
	in := d.accessTo(Store, Unsigned(d.width(value)), p)
	in.Src[1] = value
	d.emit(in)
}

func (d *decoder) argument(o *ptx.Operand, t ptx.Type) Reg {
	if o.Kind == ptx.Symbol {
		return d.loadFrom(d.placeOf(o.Var), t)
	}
	return d.read(o, t)
}

func (d *decoder) writeResult(o *ptx.Operand, value Reg) {
	if o.Kind == ptx.Symbol {
		d.storeTo(d.placeOf(o.Var), value)
	} else {
		d.write(o, Unsigned(d.width(value)), value)
	}
}

func (d *decoder) inlineCall(callee *ptx.Func, results, args []ptx.Operand) {
	caller, in := d.frame, d.in
	if caller.depth == MaxCallDepth {
		d.fail(fmt.Sprintf("calls nest more than %d deep", MaxCallDepth), "flatten them")
		return
	}
	fr := newFrame(callee, caller)
	for i, param := range callee.Params {
		if !d.share(fr, param, &args[i]) {
			values := d.readArgument(param, &args[i])
			d.frame = fr
			d.writeArgument(param, operandOf(param), values)
			d.frame = caller
		}
	}
	isShared := make([]bool, len(results))
	for i, result := range callee.Results {
		isShared[i] = d.share(fr, result, &results[i])
	}
	modifiers := d.modifiers
	d.inline(fr)
	d.in, d.line = in, in.Line
	d.modifiers = modifiers
	d.guard = NoReg
	d.ignoresSubnormals = false
	for i, result := range callee.Results {
		if !isShared[i] {
			d.frame = fr
			values := d.readArgument(result, operandOf(result))
			d.frame = caller
			d.writeArgument(result, &results[i], values)
		}
	}
	d.frame = caller
}

// share lets a callee's parameter use the storage of its argument, if both are in memory, and reports whether
// it did. Otherwise a parameter that is in memory gets its own place.
func (d *decoder) share(fr *frame, param *ptx.Var, arg *ptx.Operand) (shared bool) {
	shared = passedInMemory(param, arg)
	switch {
	case shared:
		fr.locals[param] = d.placeOf(arg.Var)
	case param.Space == ptx.Param:
		fr.locals[param] = d.placeOf(new(*param))
	}
	return shared
}

func passedInMemory(param *ptx.Var, arg *ptx.Operand) bool {
	return param.Space == ptx.Param && arg.Kind == ptx.Symbol && arg.Var.Size() >= param.Size()
}

// operandOf returns a parameter as its own function sees it.
func operandOf(param *ptx.Var) *ptx.Operand {
	if param.Space == ptx.Reg {
		return &ptx.Operand{Kind: ptx.Register, Var: param, Name: param.Name}
	}
	return &ptx.Operand{Kind: ptx.Symbol, Var: param, Name: param.Name}
}

// partsOf says how a parameter is copied: as n values of type t.
func (d *decoder) partsOf(param *ptx.Var) (t ptx.Type, n int) {
	switch {
	case param.IsArray || param.Type == ptx.None:
		d.unsupported("this way of passing " + param.Name)
		return ptx.B32, 1
	case param.Type == ptx.B128:
		return ptx.B64, 2
	}
	return param.Type, param.Lanes
}

func isParamVariable(o *ptx.Operand) bool { return o.Kind == ptx.Symbol && o.Var.Space == ptx.Param }

// readArgument reads a value of a parameter's type, from registers or from memory.
func (d *decoder) readArgument(param *ptx.Var, o *ptx.Operand) (values []Reg) {
	if isParamVariable(o) {
		return d.loadParts(param, d.placeOf(o.Var))
	}
	t, n := d.partsOf(param)
	for _, part := range d.elements(o, n) {
		values = append(values, d.read(&part, t))
	}
	return values
}

func (d *decoder) writeArgument(param *ptx.Var, o *ptx.Operand, values []Reg) {
	if isParamVariable(o) {
		d.storeParts(d.placeOf(o.Var), values)
		return
	}
	t, n := d.partsOf(param)
	for i, part := range d.elements(o, n) {
		d.write(&part, t, values[i])
	}
}

// loadParts and storeParts keep a predicate in a byte.
func (d *decoder) loadParts(param *ptx.Var, p place) (values []Reg) {
	t, n := d.partsOf(param)
	for range n {
		value := d.loadFrom(p, Unsigned(8*t.Size()))
		if t == ptx.Pred {
			value = d.compare(ptx.U8, value, arith.Greater, d.constant(ptx.U8, 0))
		}
		values = append(values, value)
		p.address += uint64(t.Size())
	}
	return values
}

func (d *decoder) storeParts(p place, values []Reg) {
	for _, value := range values {
		if d.width(value) == 1 {
			value = d.pick(value, d.constant(ptx.U8, 1), d.constant(ptx.U8, 0))
		}
		d.storeTo(p, value)
		p.address += uint64(d.width(value) / 8)
	}
}
