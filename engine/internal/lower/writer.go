package lower

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// class is a kind of PTX register. An integer narrower than 32 bits is kept in a b32, always sign- or
// zero-extended according to its type.
type class uint8

const (
	pred class = iota
	b16
	b32
	b64
	f32
	f64
	classes
)

var classInfo = [classes]struct{ suffix, prefix string }{
	pred: {"pred", "%p"}, b16: {"b16", "%rs"}, b32: {"b32", "%r"}, b64: {"b64", "%rd"}, f32: {"f32", "%f"}, f64: {"f64", "%fd"},
}

func classOf(t tree.Type) class {
	switch t {
	case tree.Bool:
		return pred
	case tree.F16, tree.BF16:
		return b16
	case tree.F32:
		return f32
	case tree.F64:
		return f64
	case tree.I64, tree.U64, tree.Global, tree.Local:
		return b64
	default:
		return b32
	}
}

// memorySuffix returns the PTX type of a scalar in memory, such as "s8".
func memorySuffix(t tree.Type) string {
	letter := "u"
	switch {
	case t.IsHalf():
		letter = "b"
	case t.IsFloat():
		letter = "f"
	case t.IsSigned():
		letter = "s"
	}
	return letter + strconv.FormatInt(8*t.Size(), 10)
}

// valueSuffix returns the PTX type of a value in a register, such as "s32" for an int8.
func valueSuffix(t tree.Type) string {
	switch class := classOf(t); {
	case class != b32 && class != b64:
		return classInfo[class].suffix
	case t.IsSigned():
		return "s" + classInfo[class].suffix[1:]
	default:
		return "u" + classInfo[class].suffix[1:]
	}
}

// bitsSuffix returns the PTX type for instructions that ignore the sign, such as "b32".
func bitsSuffix(t tree.Type) string { return classInfo[classOf(t)].suffix }

func immediate(t tree.Type, bits uint64) string {
	switch {
	case t == tree.F32:
		return fmt.Sprintf("0f%08X", bits)
	case t == tree.F64:
		return fmt.Sprintf("0d%016X", bits)
	case t == tree.Bool:
		return strconv.FormatInt(-int64(bits), 10)
	case classOf(t) == b32:
		return strconv.FormatInt(int64(int32(bits)), 10)
	default:
		return strconv.FormatInt(int64(bits), 10)
	}
}

// writer holds the text of a kernel's body, and counts its registers and labels.
type writer struct {
	text      strings.Builder
	registers [classes]int
	labels    int
}

func (w *writer) register(t tree.Type) string {
	class := classOf(t)
	w.registers[class]++
	return classInfo[class].prefix + strconv.Itoa(w.registers[class])
}

// emit writes an instruction.
func (w *writer) emit(name string, operands ...string) {
	w.text.WriteString("\t" + name)
	if len(operands) > 0 {
		w.text.WriteString(" " + strings.Join(operands, ", "))
	}
	w.text.WriteString(";\n")
}

// compute writes an instruction whose result goes to a new register of type t, and returns that register.
func (w *writer) compute(t tree.Type, name string, operands ...string) string {
	result := w.register(t)
	w.emit(name, append([]string{result}, operands...)...)
	return result
}

// inRegister returns a register that holds the operand, for instructions that take no immediate.
func (w *writer) inRegister(t tree.Type, operand string) string {
	if operand[0] == '%' {
		return operand
	}
	return w.compute(t, "mov."+bitsSuffix(t), operand)
}

// call passes registers of 32 or 64 bits to a function, and ignores its result of 32 bits if it has one.
func (w *writer) call(function string, hasResult bool, arguments []string) {
	names := make([]string, len(arguments))
	w.text.WriteString("\t{\n")
	for i, register := range arguments {
		names[i] = "argument" + strconv.Itoa(i)
		width := "b32"
		if strings.HasPrefix(register, classInfo[b64].prefix) {
			width = "b64"
		}
		w.emit(".param ."+width, names[i])
		w.emit("st.param."+width, "["+names[i]+"]", register)
	}
	if hasResult {
		w.emit(".param .b32", "result")
		function = "(result), " + function
	}
	w.emit("call", function, "("+strings.Join(names, ", ")+")")
	w.text.WriteString("\t}\n")
}

// label is a place in the text, which is named when it is first needed.
type label struct{ name string }

func (w *writer) nameOf(l *label) string {
	if l.name == "" {
		w.labels++
		l.name = "$L" + strconv.Itoa(w.labels)
	}
	return l.name
}

// place writes a label at the current position. It writes nothing if no jump to the label has been written.
func (w *writer) place(l *label) {
	if l.name != "" {
		w.text.WriteString(l.name + ":\n")
	}
}

// placeNewLabel puts a label here for later jumps back.
func (w *writer) placeNewLabel() *label {
	l := &label{}
	w.nameOf(l)
	w.place(l)
	return l
}

func (w *writer) jump(to *label) { w.emit("bra", w.nameOf(to)) }

func (w *writer) jumpIf(predicate string, to *label) { w.emit("@"+predicate+" bra", w.nameOf(to)) }
