package variables

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// Use is a moved variable that a kernel takes as a parameter.
type Use struct {
	Variable Variable
	Written  bool
}

// Rewritten is a module with some variables moved out.
type Rewritten struct {
	Text string
	// Uses has, for each entry's name, the parameters that follow its own.
	Uses map[string][]Use
}

// edit replaces part of the text. No edit adds or removes a line, so errors keep their line numbers.
type edit struct {
	start, end int
	text       string
}

type rewriter struct {
	*Module
	moved map[*ptx.Var]Variable
	// movesConstants means that constant memory becomes global memory.
	movesConstants bool
	edits          []edit
}

// Rewrite returns the module with some variables in buffers.
//
// A kernel loads such a variable's address from its new parameter. Device functions cannot see that parameter,
// so they read the address from a pointer in the module, which the kernel sets on entry.
func (m *Module) Rewrite(moved []Variable) (Rewritten, error) {
	r := &rewriter{Module: m, moved: map[*ptx.Var]Variable{}}
	for _, variable := range moved {
		v := m.variables[variable]
		r.moved[v] = variable
		r.movesConstants = r.movesConstants || v.Space == ptx.Const
		r.shrink(v)
	}
	if r.movesConstants {
		r.redeclareConstants()
	}
	result := Rewritten{Uses: map[string][]Use{}}
	for _, f := range m.parsed.Funcs {
		if f.IsEntry && f.Defined {
			uses, err := r.extendEntry(f)
			if err != nil {
				return result, err
			}
			result.Uses[f.Name] = uses
		}
		for i := range f.Body {
			if err := r.rewriteInstruction(f, &f.Body[i]); err != nil {
				return result, err
			}
		}
	}
	r.declarePointers(moved)
	result.Text = r.apply()
	return result, nil
}

func (r *rewriter) replace(start, end int, text string) {
	lines := strings.Repeat("\n", strings.Count(r.text[start:end], "\n"))
	r.edits = append(r.edits, edit{start, end, text + lines})
}

func (r *rewriter) apply() string {
	slices.SortStableFunc(r.edits, func(a, b edit) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end)) })
	var out strings.Builder
	done := 0
	for _, e := range r.edits {
		out.WriteString(r.text[done:e.start])
		out.WriteString(e.text)
		done = e.end
	}
	out.WriteString(r.text[done:])
	return out.String()
}

// shrink redeclares a moved array as one element. Debugging sections and initializers still need its name, but
// not its memory.
func (r *rewriter) shrink(v *ptx.Var) {
	if v.IsArray {
		r.replace(int(v.Start), int(v.End), v.Name)
	}
}

// redeclareConstants puts the constants that stay in the module in global memory, where the
// rewritten instructions look for them.
func (r *rewriter) redeclareConstants() {
	const space = ".const"
	done := map[int]bool{} // One declaration can have several variables.
	for _, v := range r.variables {
		if _, isMoved := r.moved[v]; isMoved || v.Space != ptx.Const {
			continue
		}
		if at := strings.LastIndex(r.text[:v.Start], space); !done[at] {
			done[at] = true
			r.replace(at, at+len(space), ".global")
		}
	}
}

func paramName(variable Variable) string { return fmt.Sprint("vyre_variable_", int(variable)) }

func pointerName(variable Variable) string { return fmt.Sprint("vyre_address_", int(variable)) }

// declarePointers adds the pointers after the module's header.
func (r *rewriter) declarePointers(moved []Variable) {
	var text string
	for _, variable := range moved {
		text += fmt.Sprintf(" .global .align 8 .u64 %s;", pointerName(variable))
	}
	r.replace(r.parsed.HeaderEnd, r.parsed.HeaderEnd, text)
}

// extendEntry gives a kernel its new parameters, and the code that passes them on.
func (r *rewriter) extendEntry(entry *ptx.Func) (uses []Use, err error) {
	vars, funcs := entry.Reach()
	var params []string
	var prologue string
	for _, v := range vars {
		if variable, isMoved := r.moved[v]; isMoved {
			uses = append(uses, Use{variable, r.mayWrite(funcs, v)})
			params = append(params, ".param .u64 "+paramName(variable))
			if len(funcs) > 1 {
				prologue += setPointer("["+pointerName(variable)+"]", variable, 0)
			}
			continue
		}
		fixes, err := r.fixInitializer(v)
		if err != nil {
			return nil, err
		}
		prologue += fixes
	}
	if len(uses) == 0 {
		return nil, nil
	}

	list, end := strings.Join(params, ", "), entry.ParamsEnd
	switch {
	case len(entry.Params) > 0:
		r.replace(end-1, end, ", "+list+")")
	case r.text[end-1] == ')':
		r.replace(end-1, end, list+")")
	default:
		r.replace(end, end, "("+list+")")
	}
	r.replace(int(entry.Body[0].Start), int(entry.Body[0].Start), prologue)
	return uses, nil
}

// setPointer returns code that stores a moved variable's address, plus an offset, at a place in global memory.
// Each thread stores only if the value there differs, so few threads do.
func setPointer(at string, variable Variable, offset uint64) string {
	return fmt.Sprintf("{ .reg .u64 %%vyre_new, %%vyre_old; .reg .pred %%vyre_differs; "+
		"ld.param.u64 %%vyre_new, [%s]; add.s64 %%vyre_new, %%vyre_new, %d; ld.global.u64 %%vyre_old, %s; "+
		"setp.ne.u64 %%vyre_differs, %%vyre_new, %%vyre_old; @%%vyre_differs st.global.u64 %[3]s, %%vyre_new; } ",
		paramName(variable), int64(offset), at)
}

// fixInitializer returns the code that corrects v's initial value, where that holds the address of a moved
// variable. v itself stays in the module.
func (r *rewriter) fixInitializer(v *ptx.Var) (code string, err error) {
	for _, initial := range v.Init {
		if initial.Ref == nil || initial.Ref.Kind != ptx.Symbol {
			continue
		}
		variable, isMoved := r.moved[initial.Ref.Var]
		// An initializer can give an address one byte at a time. The whole address is then stored once, at its
		// first byte.
		if !isMoved || initial.Bits > 0xff {
			continue
		}
		at := initial.Index * v.Type.Size()
		isWritable := v.Space == ptx.Global || r.movesConstants
		if !isWritable || at%8 != 0 {
			return "", diag.At(r.parsed.File, v.Line,
				fmt.Sprintf("%s is constant or unaligned, and holds the address of %s, which moves when it is restored", v.Name, initial.Ref.Var.Name),
				"name that variable in the kernel instead, or make the pointer an aligned __device__ variable")
		}
		code += setPointer(fmt.Sprintf("[%s+%d]", v.Name, at), variable, initial.Ref.Bits)
	}
	return code, nil
}

var comment = regexp.MustCompile(`//.*|(?s:/\*.*?\*/)`)

func (r *rewriter) rewriteInstruction(f *ptx.Func, in *ptx.Instr) error {
	name := in.Name
	if r.movesConstants {
		name = withGlobalMemory(name)
	}
	isMoved := func(o ptx.Operand) bool { _, _, moved := r.movedSymbol(&o); return moved }
	if name == in.Name && !slices.ContainsFunc(in.Operands, isMoved) {
		// A kernel writes the corrected initializers on entry, so loads must not use the read-only cache (.nc).
		if !strings.Contains(name, ".nc") || !r.fixesInitializers() {
			return nil
		}
	}
	if r.fixesInitializers() {
		name = strings.Replace(name, ".nc", "", 1)
	}

	text := comment.ReplaceAllString(r.text[in.Start:in.End], " ")
	guard, rest, _ := strings.Cut(strings.TrimSuffix(strings.ReplaceAll(text, "\n", " "), ";"), in.Name)
	operands := splitOperands(rest)
	var setup string
	for i := range in.Operands {
		variable, offset, moved := r.movedSymbol(&in.Operands[i])
		if !moved {
			continue
		}
		isAddress := in.Operands[i].Kind == ptx.Address
		if len(operands) != len(in.Operands) || (!isAddress && !strings.HasSuffix(name, "64")) {
			return diag.At(r.parsed.File, in.Line, "this instruction cannot take the 64-bit address of a variable that is kept in a buffer",
				"compile the kernel with 64-bit pointers for every kind of memory")
		}
		register := "%vyre_address" + strconv.Itoa(i)
		source := "ld.param.u64 %s, [" + paramName(variable) + "];"
		if !f.IsEntry {
			source = "ld.global.u64 %s, [" + pointerName(variable) + "];"
		}
		setup += fmt.Sprintf(".reg .u64 %[1]s; %[2]s add.s64 %[1]s, %[1]s, %[3]d; ", register, fmt.Sprintf(source, register), int64(offset))
		operands[i] = register
		if isAddress {
			operands[i] = "[" + register + "]"
		}
	}
	r.replace(int(in.Start), int(in.End), fmt.Sprintf("{ %s%s%s %s; }", setup, guard, name, strings.Join(operands, ", ")))
	return nil
}

func (r *rewriter) fixesInitializers() bool {
	for v := range r.pointedTo {
		if _, isMoved := r.moved[v]; isMoved {
			return true
		}
	}
	return false
}

// movedSymbol returns the moved variable that an operand names, and the offset within it.
func (r *rewriter) movedSymbol(o *ptx.Operand) (variable Variable, offset uint64, isMoved bool) {
	if o.Kind == ptx.Address && len(o.Elems) > 0 {
		offset, o = o.Bits, &o.Elems[0]
	}
	if o.Kind != ptx.Symbol {
		return 0, 0, false
	}
	variable, isMoved = r.moved[o.Var]
	return variable, offset + o.Bits, isMoved
}

// withGlobalMemory returns the opcode for global memory that matches one for constant memory.
func withGlobalMemory(name string) string {
	parts := strings.Split(name, ".")
	if i := slices.Index(parts, "const"); i >= 0 {
		parts[i] = "global"
		if parts[0] == "ld" {
			parts[i] = "global.nc"
		}
	}
	return strings.Join(parts, ".")
}

// splitOperands splits at the commas that are outside all brackets.
func splitOperands(text string) (operands []string) {
	depth, start := 0, 0
	for i, c := range text {
		switch {
		case strings.ContainsRune("{([", c):
			depth++
		case strings.ContainsRune("})]", c):
			depth--
		case c == ',' && depth == 0:
			operands = append(operands, text[start:i])
			start = i + 1
		}
	}
	return append(operands, text[start:])
}
