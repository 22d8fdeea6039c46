package isa

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

const (
	malformedFix   = "correct the PTX, or generate it again with nvcc -ptx"
	unsupportedFix = "run this kernel on a GPU, or write it without that; docs/cpu-device.md lists what the CPU device runs"
)

const maxWork = 8 * MaxInstrs

// decoder translates PTX instructions. After an error it keeps that first error and carries on with harmless
// values, so the rule for each instruction needs no error checks.
type decoder struct {
	program *Program
	err     error
	work    int // source instructions and operands seen, to bound inlining

	fixed     map[Register]Reg
	places    map[*ptx.Var]place // of module variables and static shared ones
	temps     map[uint8][]Reg    // by width; reused by every source instruction
	tempsUsed map[uint8]int
	carry     Reg
	localTop  int // the local memory in use, and the most so far
	localPeak int
	frame     *frame
	calls     callGraph
	stack     stack
	// converged means that no branch, label or wait has come since the last Converge.
	converged bool
	// ignoresSubnormals is copied to every Instr that is emitted for the current source instruction.
	ignoresSubnormals bool

	// The current source instruction.
	in        *ptx.Instr
	line      int
	modifiers []string
	types     []ptx.Type
	guard     Reg
}

// Decode translates one entry of a module. Its errors are *diag.Error.
func Decode(m *ptx.Module, entry *ptx.Func, globalsAddress uint64) (*Program, error) {
	d := &decoder{
		program:   &Program{File: m.File, GlobalsAddress: globalsAddress, Regs: []Register{NoReg: {Width: 32}}},
		fixed:     map[Register]Reg{},
		places:    map[*ptx.Var]place{},
		temps:     map[uint8][]Reg{},
		tempsUsed: map[uint8]int{},
	}
	if m.AddressSize != 64 {
		d.fail(fmt.Sprintf("the PTX declares .address_size %d", m.AddressSize), "compile it for a 64-bit machine")
	}
	d.carry = d.variable(1)
	d.layOut(m, entry)
	d.inline(newFrame(entry, nil))
	d.emit(Instr{Op: Exit})
	d.emitSubroutines()
	if d.err != nil {
		return nil, d.err
	}
	return d.program, nil
}

func (d *decoder) fail(message, fix string) {
	if d.err == nil {
		d.err = diag.At(d.program.File, d.line, message, fix)
	}
}

func (d *decoder) malformed(format string, args ...any) {
	d.fail(d.in.Name+" "+fmt.Sprintf(format, args...), malformedFix)
}

func (d *decoder) unsupported(what string) {
	d.fail("the CPU device does not run "+what, unsupportedFix)
}

// rule decodes one opcode.
type rule struct {
	decode      func(*decoder)
	least, most int // operands
	// computes marks an instruction that only writes registers, so that a
	// guard can choose between values and need not branch.
	computes bool
}

// rules is filled by init, since the rule for a call refers back to it.
var rules = map[string]rule{}

// refused has the opcodes of the PTX ISA that have no rule.
var refused = strings.Fields(`alloca stacksave stackrestore mapa getctarank clusterlaunchcontrol multimem
	tex tld4 txq istypep suld sust sured suq tensormap wgmma tcgen05
	vadd vsub vabsdiff vmin vmax vshl vshr vmad vset`)

func init() {
	for _, group := range []map[string]rule{arithmeticRules(), bitRules(), compareRules(), memoryRules(), controlRules(), warpRules(), asyncRules(), videoRules(), matrixRules()} {
		for name, r := range group {
			rules[name] = r
		}
	}
}

func computing(operands int, decode func(*decoder)) rule {
	return rule{decode, operands, operands, true}
}

func (d *decoder) instruction(in *ptx.Instr) {
	d.in, d.line = in, in.Line
	d.guard = NoReg
	d.ignoresSubnormals = false
	clear(d.tempsUsed)
	words := strings.Split(in.Name, ".")
	d.modifiers, d.types = nil, nil
	for _, w := range words[1:] {
		if t := ptx.TypeNamed(w); t != ptx.None {
			d.types = append(d.types, t)
		} else {
			d.modifiers = append(d.modifiers, w)
		}
	}
	r, known := rules[words[0]]
	d.work++
	switch {
	case !known && slices.Contains(refused, words[0]):
		d.unsupported(in.Name)
	case !known:
		d.fail(fmt.Sprintf("the CPU device has no instruction %s", in.Name), "check its spelling; otherwise "+unsupportedFix)
	case slices.Contains(words, "tensor") || slices.Contains(words, "sp") || slices.Contains(words, "sp::ordered_metadata"):
		d.unsupported(in.Name)
	case in.Unreadable != nil:
		d.err = in.Unreadable
	case len(in.Operands) < r.least || len(in.Operands) > r.most:
		d.malformed("has %d operands where it takes %d", len(in.Operands), max(r.least, min(r.most, len(in.Operands))))
	case d.work > maxWork || len(d.program.Instrs) > MaxInstrs || len(d.program.Regs) > MaxRegisters:
		d.fail(fmt.Sprintf("with its calls inlined, the kernel exceeds the limit of %d instructions or %d registers",
			MaxInstrs, MaxRegisters), "split it into smaller kernels")
	}
	if d.err != nil {
		return
	}

	skip := -1
	if in.Guard != nil && words[0] != "bra" {
		holds := d.read(in.Guard, ptx.Pred)
		if r.computes {
			d.guard = d.copyOf(holds) // the instruction may write its own guard
		} else {
			skip = d.emit(Instr{Op: Branch, Src: [4]Reg{holds}, Negated: true})
		}
	}
	r.decode(d)
	if skip >= 0 {
		d.setTargetHere(skip)
	}
	if len(d.modifiers) > 0 {
		d.unsupported(fmt.Sprintf("%s, because of its .%s", in.Name, d.modifiers[0]))
	}
}

// flag consumes a modifier if it is present.
func (d *decoder) flag(name string) bool { return d.choice(name) == 0 }

// choice consumes the first modifier that is among names, and returns its index in names, or -1.
func (d *decoder) choice(names ...string) int {
	for at, m := range d.modifiers {
		if i := slices.Index(names, m); i >= 0 {
			d.modifiers = slices.Delete(d.modifiers, at, at+1)
			return i
		}
	}
	return -1
}

// need is choice for a modifier that must be there.
func (d *decoder) need(names ...string) int {
	i := d.choice(names...)
	if i < 0 {
		d.malformed("needs one of the modifiers .%s", strings.Join(names, ", ."))
	}
	return max(i, 0)
}

// typeSet has a bit for each ptx.Type.
type typeSet uint32

const (
	bitTypes       typeSet = 1<<ptx.B16 | 1<<ptx.B32 | 1<<ptx.B64
	signedTypes    typeSet = 1<<ptx.S16 | 1<<ptx.S32 | 1<<ptx.S64
	integerTypes           = signedTypes | 1<<ptx.U16 | 1<<ptx.U32 | 1<<ptx.U64
	byteTypes      typeSet = 1<<ptx.B8 | 1<<ptx.U8 | 1<<ptx.S8
	fullFloats     typeSet = 1<<ptx.F32 | 1<<ptx.F64
	scalarFloats           = fullFloats | 1<<ptx.F16 | 1<<ptx.BF16
	floatTypes             = scalarFloats | 1<<ptx.F16x2 | 1<<ptx.BF16x2 | 1<<ptx.F32x2
	packedIntegers typeSet = 1<<ptx.U16x2 | 1<<ptx.S16x2
	numberTypes            = integerTypes | floatTypes
	int32Types     typeSet = 1<<ptx.U32 | 1<<ptx.S32
	wordBits       typeSet = 1<<ptx.B32 | 1<<ptx.B64
	wordIntegers           = int32Types | 1<<ptx.U64 | 1<<ptx.S64
)

// typeOf consumes the instruction's next type, which must be in allowed.
func (d *decoder) typeOf(allowed typeSet) ptx.Type {
	switch {
	case len(d.types) > 0 && allowed>>d.types[0]&1 == 1:
		t := d.types[0]
		d.types = d.types[1:]
		return t
	case len(d.types) > 0 || len(d.modifiers) > 0:
		d.unsupported(d.in.Name)
	default:
		d.malformed("has no type")
	}
	t := ptx.F64
	for allowed>>t&1 == 0 {
		t--
	}
	return t
}
