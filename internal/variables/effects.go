package variables

import (
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/internal/ptx"
)

// effect is the strongest thing that a function may do with a variable's address.
type effect uint8

const (
	none effect = iota
	// escapes means that the address goes to memory or to another function.
	escapes
	stores
)

type effects map[*ptx.Var]effect

// anyEscaped stands for the target of a pointer that was loaded from memory, or passed to a
// device function. That may be any variable whose address has escaped.
var anyEscaped = &ptx.Var{}

// register identifies one of a function's registers. The components of a vector register count as one.
type register struct {
	declared *ptx.Var
	index    int32
}

// tracker follows addresses through a function's registers, ignoring the order of its instructions.
type tracker struct {
	isEntry   bool
	params    []*ptx.Var
	body      []ptx.Instr
	variables map[*ptx.Var]bool
	// pointsTo has the variables whose address a register may be derived from.
	pointsTo map[register][]*ptx.Var
	// readers lists the instructions that use each register.
	readers map[register][]int
	// pending are the instructions to look at, or to look at again.
	pending []int
	found   effects
}

func findEffects(f *ptx.Func, variables map[*ptx.Var]bool) effects {
	t := &tracker{isEntry: f.IsEntry, params: f.Params, body: f.Body, variables: variables, pointsTo: map[register][]*ptx.Var{}, readers: map[register][]int{}, found: effects{}}
	for _, param := range f.Params {
		if param.Space == ptx.Reg {
			t.pointsTo[register{declared: param}] = []*ptx.Var{anyEscaped}
		}
	}
	for i := range f.Body {
		if t.yieldsPointer(&f.Body[i]) || len(t.sources(f.Body[i].Operands, nil)) > 0 {
			t.pending = append(t.pending, i)
		}
	}
	if len(t.pending) == 0 {
		return nil
	}
	for i := range f.Body {
		eachRegister(f.Body[i].Operands, func(r register) { t.readers[r] = append(t.readers[r], i) })
	}
	for len(t.pending) > 0 {
		next := t.pending[len(t.pending)-1]
		t.pending = t.pending[:len(t.pending)-1]
		t.visit(next)
	}
	return t.found
}

func eachRegister(operands []ptx.Operand, visit func(register)) {
	for i := range operands {
		if o := &operands[i]; o.Kind == ptx.Register {
			visit(register{o.Var, o.Index})
		} else {
			eachRegister(o.Elems, visit)
		}
	}
}

// sources appends the variables whose address may be in some operands.
func (t *tracker) sources(operands []ptx.Operand, to []*ptx.Var) []*ptx.Var {
	for i := range operands {
		switch o := &operands[i]; {
		case o.Kind == ptx.Symbol && t.variables[o.Var]:
			to = append(to, o.Var)
		case o.Kind == ptx.Register:
			to = append(to, t.pointsTo[register{o.Var, o.Index}]...)
		default:
			to = t.sources(o.Elems, to)
		}
	}
	return to
}

func (t *tracker) note(e effect, operands []ptx.Operand) {
	for _, v := range t.sources(operands, nil) {
		t.found[v] = max(t.found[v], e)
	}
}

func opcode(in *ptx.Instr) string {
	name, _, _ := strings.Cut(in.Name, ".")
	return name
}

func isOutsideGlobalMemory(in *ptx.Instr) bool {
	return strings.Contains(in.Name, ".local") || strings.Contains(in.Name, ".shared") || strings.Contains(in.Name, ".param")
}

func isAddress(o ptx.Operand) bool { return o.Kind == ptx.Address }

// yieldsPointer reports whether an instruction's result may be an address that had escaped. A kernel's own
// parameters come from the host, so they cannot be.
func (t *tracker) yieldsPointer(in *ptx.Instr) bool {
	switch opcode(in) {
	case "call":
		return len(in.Operands) > 0 && in.Operands[0].Kind != ptx.Function
	case "ld", "ldu", "atom":
		isWide := strings.HasSuffix(in.Name, "b64") || strings.HasSuffix(in.Name, "u64") || strings.HasSuffix(in.Name, "s64")
		return isWide && !t.loadsKernelParam(in)
	}
	return false
}

func (t *tracker) loadsKernelParam(in *ptx.Instr) bool {
	address := &in.Operands[len(in.Operands)-1]
	return t.isEntry && len(address.Elems) > 0 && slices.Contains(t.params, address.Elems[0].Var)
}

func (t *tracker) visit(index int) {
	in := &t.body[index]
	operands := in.Operands
	address := slices.IndexFunc(in.Operands, isAddress)
	if t.yieldsPointer(in) {
		eachRegister(operands[:1], func(r register) { t.derive(r, []*ptx.Var{anyEscaped}) })
	}
	switch op := opcode(in); {
	case slices.Contains([]string{"ld", "ldu", "prefetch", "prefetchu", "setp", "isspacep"}, op), strings.HasPrefix(in.Name, "wmma.load"):
	case op == "call":
		t.note(escapes, operands)
	case op == "cp" && address >= 0:
		t.note(stores, operands[address:address+1]) // Any later address is the copy's source.
	case address >= 0:
		if !isOutsideGlobalMemory(in) {
			t.note(stores, operands[address:address+1])
		}
		if !t.feedsExternalCall(index) {
			t.note(escapes, operands[address+1:])
		}
	case len(operands) > 1:
		sources := t.sources(operands[1:], nil)
		eachRegister(operands[:1], func(r register) { t.derive(r, sources) })
	}
}

func (t *tracker) derive(r register, from []*ptx.Var) {
	for _, v := range from {
		if !slices.Contains(t.pointsTo[r], v) {
			t.pointsTo[r] = append(t.pointsTo[r], v)
			t.pending = append(t.pending, t.readers[r]...)
		}
	}
}

// feedsExternalCall reports whether an instruction passes an argument to vprintf or another
// function of the driver's. None of those writes to a variable.
func (t *tracker) feedsExternalCall(index int) bool {
	if !strings.HasPrefix(t.body[index].Name, "st.param") {
		return false
	}
	for i := index + 1; i < len(t.body); i++ {
		switch in := &t.body[i]; opcode(in) {
		case "call":
			return slices.ContainsFunc(in.Operands, func(o ptx.Operand) bool { return o.Kind == ptx.Function && !o.Func.Defined })
		case "ret", "bra":
			return false
		}
	}
	return false
}
