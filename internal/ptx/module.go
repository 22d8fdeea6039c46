// Package ptx parses the syntax of PTX and resolves its names.
//
// It gives instructions no meaning, and accepts ones it has never seen: a GPU
// must not be refused PTX because this parser is older than the driver.
package ptx

import (
	"fmt"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// Module is one PTX text.
type Module struct {
	File        string
	Version     int // major*100 + minor
	Target      int // 90 for sm_90 and sm_90a
	TargetName  string
	AddressSize int // 64 unless it is declared, which is ptxas's default too
	// HeaderEnd is the offset after the directives that have to come first, in the text that [Clean] returns.
	HeaderEnd int
	Funcs     []*Func
	Vars      []*Var
}

// Func is a kernel entry or a device function.
type Func struct {
	Name    string
	Line    int
	IsEntry bool
	Defined bool // false for a prototype
	Params  []*Var
	Results []*Var
	// ParamsEnd is the offset after the ")" of the parameters, in the text that [Clean] returns.
	ParamsEnd int
	// MaxThreads comes from .maxntid and RequiredBlock from .reqntid. Each is
	// zero when absent.
	MaxThreads    int
	RequiredBlock [3]int
	Body          []Instr
}

// Var is a declared name: a register, a parameter or a variable.
type Var struct {
	Name    string
	Line    int
	Space   Space
	Type    Type
	Lanes   int // 1, or the length of a .v2, .v4 or .v8
	Align   int // as declared, else the natural alignment
	Count   int // an array's elements, or 0 if it has no size; 1 for anything else
	IsArray bool
	Extern  bool
	Series  int // N in a declaration of the registers name<N>
	Init    []Initial
	// Start and End bound the variable's name, dimensions and initializer, without the qualifiers that a
	// declaration may share among several variables. They are offsets in the text that [Clean] returns.
	Start, End int32
}

// Initial is the value of one scalar in a variable's initializer.
type Initial struct {
	Index int
	Bits  uint64
	// Ref, if set, is an address to store. Bits is then 0, or the mask of the
	// one byte of it that is wanted.
	Ref *Operand
}

// Size is in bytes.
func (v *Var) Size() int64 { return int64(v.Type.Size()) * int64(v.Lanes) * int64(v.Count) }

// Instr is one instruction.
type Instr struct {
	Line int
	// Start and End bound the instruction, from its guard to its ";", in the text that [Clean] returns.
	Start, End int32
	// Name is the opcode with its modifiers, as in "ld.global.f32".
	Name     string
	Guard    *Operand
	Operands []Operand
	// Unreadable is set when the operands have a syntax unknown to this parser.
	Unreadable error
}

// OperandKind tells the forms of operand apart.
type OperandKind uint8

// The kinds of operand.
const (
	Register OperandKind = iota // Var, Index in its series, and Component; plus Bits
	Symbol                      // the address of Var, plus Bits
	Function                    // Func
	Label                       // Label
	Unbound                     // Name: a special register, or a mistake; plus Bits
	Integer                     // Bits
	Single                      // Bits of a float32
	Double                      // Bits of a float64
	Address                     // [Elems[0] + Bits], or [Bits] with no Elems
	Vector                      // {Elems}
	List                        // (Elems)
	Pair                        // Elems[0]|Elems[1]
	Sink                        // _
)

// Operand is an instruction's operand.
type Operand struct {
	Kind      OperandKind
	Negated   bool  // !p
	IsGeneric bool  // generic(symbol), in an initializer
	IsElement bool  // symbol[index], where any register of the index is in Elems
	Component uint8 // of a vector register, from 1; 0 for the whole
	Index     int32
	Bits      uint64
	Name      string
	Var       *Var
	Func      *Func
	Label     *Target
	Elems     []Operand
}

// Target is what a label names: a place in a body, or a table of them.
type Target struct {
	Index int // into Func.Body; it is len(Body) for a label at the end
	Table []Operand
}

// Entry returns the kernel called name, or the only one if name is empty.
func (m *Module) Entry(name string) (*Func, error) {
	var entries []*Func
	for _, f := range m.Funcs {
		if f.IsEntry && f.Defined {
			if f.Name == name {
				return f, nil
			}
			entries = append(entries, f)
		}
	}
	switch {
	case len(entries) == 0:
		return nil, diag.At(m.File, 0, "the PTX defines no kernel",
			"give it a .entry; in CUDA C++, a __global__ function")
	case name == "" && len(entries) == 1:
		return entries[0], nil
	case name == "":
		return nil, diag.At(m.File, 0, fmt.Sprintf("the PTX has %d kernels", len(entries)),
			"name the entry to run: "+listNames(entries))
	}
	return nil, diag.At(m.File, 0, fmt.Sprintf("the PTX has no entry %q", name),
		"name one that it has (C++ mangles a name unless it is extern \"C\"): "+listNames(entries))
}

func listNames(funcs []*Func) string {
	const most = 12
	var names []string
	for _, f := range funcs[:min(len(funcs), most)] {
		names = append(names, f.Name)
	}
	if len(funcs) > most {
		names = append(names, fmt.Sprintf("and %d more", len(funcs)-most))
	}
	return strings.Join(names, ", ")
}

// AlignUp rounds n up to a multiple of align.
func AlignUp(n int64, align int) int64 {
	a := int64(max(align, 1))
	return (n + a - 1) / a * a
}
