// Package variables moves the __device__ and __constant__ variables of a PTX module into buffers.
//
// A variable inside a loaded module would be reset by each load, and each device and each entry would have its
// own copy. In a buffer it is shared, restored after a failure, rolled back and moved between devices like any
// other state. So the PTX is rewritten to take the address of each moved variable as an extra parameter.
//
// A variable that nothing writes stays in the module, where a GPU reads constants fastest.
package variables

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// Module is a PTX text, with what each of its functions does to its variables.
type Module struct {
	text   string
	parsed *ptx.Module
	// variables are the variables that the module defines in global or constant memory.
	variables []*ptx.Var
	effects   map[*ptx.Func]effects
	// pointedTo are the variables whose address is in some initializer.
	pointedTo map[*ptx.Var]bool
}

// Variable is an index among a module's variables.
type Variable int

// Analyse reads a text that [ptx.Clean] has returned.
func Analyse(file, text string) (*Module, error) {
	parsed, err := ptx.Parse(file, text)
	if err != nil {
		return nil, err
	}
	m := &Module{text: text, parsed: parsed, effects: map[*ptx.Func]effects{}, pointedTo: map[*ptx.Var]bool{}}
	known := map[*ptx.Var]bool{}
	add := func(v *ptx.Var) {
		if !known[v] && (v.Space == ptx.Global || v.Space == ptx.Const) && !v.Extern && v.Size() > 0 {
			known[v] = true
			m.variables = append(m.variables, v)
		}
	}
	for _, v := range parsed.Vars {
		add(v)
	}
	for _, f := range parsed.Funcs {
		// A function can declare such variables too.
		f.EachOperand(func(_ *ptx.Instr, o *ptx.Operand) {
			if o.Kind == ptx.Symbol {
				add(o.Var)
			}
		})
	}
	for _, v := range m.variables {
		for _, initial := range v.Init {
			if initial.Ref != nil && initial.Ref.Kind == ptx.Symbol {
				m.pointedTo[initial.Ref.Var] = true
			}
		}
	}
	for _, f := range parsed.Funcs {
		m.effects[f] = findEffects(f, known)
	}
	return m, nil
}

// Written lists the variables that some kernel may write.
func (m *Module) Written() (written []Variable) {
	for i, v := range m.variables {
		if m.mayWrite(m.parsed.Funcs, v) {
			written = append(written, Variable(i))
		}
	}
	return written
}

// compilerData holds the name prefixes of the variables that compilers emit for strings, virtual tables and the
// like.
var compilerData = []string{"$str", "__unnamed_", "__const_", "__cudart_", "_ZTV", "_ZTT", "_ZTC", "_ZTI", "_ZTS"}

// mayWrite reports whether any of funcs may write a variable. A variable whose address has escaped is assumed
// to be written, unless it is compilerData.
//
// A variable that holds addresses cannot be moved, so its module is refused if it may be written. To refuse
// fewer modules, an escape is not enough for such a variable: some function must also store through a loaded
// pointer.
func (m *Module) mayWrite(funcs []*ptx.Func, v *ptx.Var) bool {
	if v.Space == ptx.Const {
		return false
	}
	effect := none
	if m.pointedTo[v] {
		effect = escapes
	}
	for _, f := range funcs {
		effect = max(effect, m.effects[f][v])
	}
	if effect != escapes {
		return effect == stores
	}
	isCompilerData := slices.ContainsFunc(compilerData, func(prefix string) bool { return strings.HasPrefix(v.Name, prefix) })
	if isCompilerData || !holdsAddresses(v) {
		return !isCompilerData
	}
	return slices.ContainsFunc(funcs, func(f *ptx.Func) bool { return m.effects[f][anyEscaped] == stores })
}

func holdsAddresses(v *ptx.Var) bool {
	return slices.ContainsFunc(v.Init, func(initial ptx.Initial) bool { return initial.Ref != nil })
}

// Find returns the variable with a name, as PTX or C++ spells it, and all the variables that have to move if it
// does. Constants all move together, since a pointer does not say which of them it points to. Constants that
// hold addresses stay in the module, and [Module.Rewrite] puts them in global memory.
func (m *Module) Find(name string) (found Variable, moves []Variable, err error) {
	index := slices.IndexFunc(m.variables, func(v *ptx.Var) bool { return v.Name == name })
	if index < 0 {
		index = slices.IndexFunc(m.variables, func(v *ptx.Var) bool { return ptx.CppName(v.Name) == name })
	}
	if index < 0 {
		return 0, nil, diag.At(m.parsed.File, 0, fmt.Sprintf("the PTX has no __device__ or __constant__ variable %q", name), m.adviseNames())
	}
	for i, v := range m.variables {
		movesWithIt := v.Space == ptx.Const && m.variables[index].Space == ptx.Const && !holdsAddresses(v)
		if i == index || movesWithIt {
			moves = append(moves, Variable(i))
		}
	}
	return Variable(index), moves, nil
}

func (m *Module) adviseNames() string {
	const most = 12
	if len(m.variables) == 0 {
		return "declare one, and use it in a kernel so that the compiler keeps it"
	}
	var names []string
	for _, v := range m.variables[:min(len(m.variables), most)] {
		names = append(names, ptx.CppName(v.Name))
	}
	return "name one that it has, such as " + strings.Join(names, ", ")
}

// Content returns a variable's size and its initial bytes. If start is shorter than size, the rest is zeros.
func (m *Module) Content(variable Variable) (size int64, start []byte, err error) {
	v := m.variables[variable]
	if holdsAddresses(v) {
		return 0, nil, diag.At(m.parsed.File, v.Line,
			fmt.Sprintf("the variable %s may be changed and holds an address, which would be wrong after a restart or on another device", v.Name),
			"keep an index in it instead of a pointer, or declare it __constant__")
	}
	width := v.Type.Size()
	for _, initial := range v.Init {
		at := initial.Index * width
		start = append(start, make([]byte, max(0, at+width-len(start)))...)
		copy(start[at:at+width], binary.LittleEndian.AppendUint64(nil, initial.Bits))
	}
	return v.Size(), start, nil
}
