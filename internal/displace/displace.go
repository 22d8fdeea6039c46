// Package displace rewrites a kernel's PTX so that its pointers can have offsets, and can be embedded in
// struct parameters. It is for devices that can pass only whole allocations, and only as parameters of
// their own.
//
// The new kernel takes extra parameters. Wherever the kernel loads a pointer's bytes from its original
// parameters, added code replaces the loaded value with the allocation's address plus an offset. Every line
// keeps its number.
package displace

import (
	"fmt"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// Pointer locates an 8-byte pointer among a kernel's parameters.
//
// Each Pointer adds parameters to the new kernel, in order: the allocation, if the pointer is Embedded, and
// then the offset in bytes as a uint64.
type Pointer struct {
	// Param is the parameter's index. An Embedded pointer lies at Offset within that parameter.
	// Any other pointer is the whole parameter.
	Param, Offset int
	Embedded      bool
}

const (
	pointerBytes = 8
	// prefix begins every name that the rewrite adds.
	prefix = "vyre_view_"
)

type rewriter struct {
	file     string
	entry    *ptx.Func
	pointers []Pointer
	// addressTaken marks the parameters that may be loaded through a register.
	addressTaken map[*ptx.Var]bool
}

// Rewrite returns the PTX text with the named entry rewritten for the given pointers.
func Rewrite(file, text, entry string, pointers []Pointer) (string, error) {
	text, err := ptx.Clean(file, text)
	if err != nil {
		return "", err
	}
	module, err := ptx.Parse(file, text)
	if err != nil {
		return "", err
	}
	r := rewriter{file: file, pointers: pointers, addressTaken: map[*ptx.Var]bool{}}
	if r.entry, err = module.Entry(entry); err != nil {
		return "", err
	}
	if strings.Contains(text, prefix) {
		return "", r.refuse(0, "it has a name with "+prefix)
	}
	if err := r.checkPointers(); err != nil {
		return "", err
	}
	if err := r.findTakenAddresses(); err != nil {
		return "", err
	}

	var out strings.Builder
	copied := r.entry.ParamsEnd - len(")")
	out.WriteString(text[:copied])
	r.declareParams(&out)
	for i := range r.entry.Body {
		in := &r.entry.Body[i]
		if !loadsParam(in) {
			continue
		}
		patched, err := r.patchLoad(in, text[in.Start:in.End])
		if err != nil {
			return "", err
		}
		out.WriteString(text[copied:in.Start])
		out.WriteString(patched)
		copied = int(in.End)
		if out.Len() > ptx.MaxBytes {
			return "", r.refuse(in.Line, "it loads too many pointers through registers")
		}
	}
	out.WriteString(text[copied:])
	return out.String(), nil
}

func (r *rewriter) refuse(line int, reason string) error {
	return diag.At(r.file, line, fmt.Sprintf("this device cannot give %s a view or a pointer in a struct, since %s", r.entry.Name, reason),
		"pass whole buffers as parameters of their own, or use one of vyre's devices with no wrapper around it")
}

func (r *rewriter) checkPointers() error {
	params := r.entry.Params
	for _, p := range r.pointers {
		fits := p.Param >= 0 && p.Param < len(params) && p.Offset >= 0 && int64(p.Offset) <= params[p.Param].Size()-pointerBytes
		if !fits || (!p.Embedded && params[p.Param].Size() != pointerBytes) {
			return diag.At(r.file, r.entry.Line, fmt.Sprintf("%s has no room for a pointer at byte %d of parameter %d", r.entry.Name, p.Offset, p.Param+1),
				"pass one argument of the right type for each parameter")
		}
	}
	if len(r.pointers) == 0 {
		return r.refuse(r.entry.Line, "it takes no pointer")
	}
	return nil
}

func (r *rewriter) holdsPointer(v *ptx.Var) bool {
	for _, p := range r.pointers {
		if r.entry.Params[p.Param] == v {
			return true
		}
	}
	return false
}

// findTakenAddresses fills in r.addressTaken. It refuses a kernel that could read a pointer in any way
// other than an ld.param in the entry itself.
func (r *rewriter) findTakenAddresses() (err error) {
	r.entry.EachOperand(func(in *ptx.Instr, o *ptx.Operand) {
		if o.Kind != ptx.Symbol || loadsParam(in) || !r.holdsPointer(o.Var) {
			return
		}
		r.addressTaken[o.Var] = true
		if !strings.HasPrefix(in.Name, "mov.") {
			err = r.refuse(in.Line, in.Name+" uses the address of "+o.Var.Name)
		}
	})
	if err != nil {
		return err
	}
	_, funcs := r.entry.Reach()
	for _, f := range funcs {
		for i := range f.Body {
			in := &f.Body[i]
			isDeviceFunction := f != r.entry
			escapes := strings.HasPrefix(in.Name, "cvta.param") || (isDeviceFunction && strings.Contains(in.Name, ".param::entry"))
			switch {
			case in.Unreadable != nil && f == r.entry && (loadsParam(in) || strings.HasPrefix(in.Name, "mov.")):
				return r.refuse(in.Line, "the operands of "+in.Name+" have an unknown syntax")
			case escapes && len(r.addressTaken) > 0:
				return r.refuse(in.Line, "it reads its parameters through a pointer")
			}
		}
	}
	return nil
}

func loadsParam(in *ptx.Instr) bool {
	return strings.HasPrefix(in.Name, "ld.") && strings.Contains(in.Name, ".param")
}

func (r *rewriter) declareParams(out *strings.Builder) {
	for i, p := range r.pointers {
		if p.Embedded {
			fmt.Fprintf(out, ", .param .u64 %s", r.allocationParam(i))
		}
		fmt.Fprintf(out, ", .param .u64 %s", offsetParam(i))
	}
}

func (r *rewriter) allocationParam(pointer int) string {
	if p := r.pointers[pointer]; !p.Embedded {
		return r.entry.Params[p.Param].Name
	}
	return fmt.Sprint(prefix, "memory", pointer)
}

func offsetParam(pointer int) string { return fmt.Sprint(prefix, "offset", pointer) }
