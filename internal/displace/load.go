package displace

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/internal/ptx"
)

// registers declares the registers of a patch. In a patch's code, "#" is short for "%" followed by prefix.
const registers = ".reg .b64 #pointer, #other, #address, #distance; .reg .b32 #shift; .reg .pred #hit; "

// patch is the code around one ld.param.
type patch struct {
	*rewriter
	in *ptx.Instr
	// element is the type of each value that is loaded.
	element ptx.Type
	// guard is the load's predicate, such as "!%p1", or empty.
	guard string
	after strings.Builder
}

// patchLoad returns the code that replaces an ld.param. A load that cannot read a pointer is returned
// unchanged.
func (r *rewriter) patchLoad(in *ptx.Instr, text string) (string, error) {
	if len(in.Operands) < 2 || in.Operands[1].Kind != ptx.Address || len(in.Operands[1].Elems) != 1 {
		return "", r.refuse(in.Line, "a parameter is loaded from an address of an unknown form")
	}
	address := &in.Operands[1]
	base := &address.Elems[0]
	isDirect := base.Kind == ptx.Symbol
	mayReadPointer := len(r.addressTaken) > 0
	if isDirect {
		mayReadPointer = r.holdsPointer(base.Var)
	}
	if !mayReadPointer {
		return text, nil
	}
	p, destinations, err := r.newPatch(in)
	if err != nil {
		return "", err
	}
	var before string
	if !isDirect {
		if base.Kind != ptx.Register || base.Var.Type.Size() != pointerBytes {
			return "", r.refuse(in.Line, "a parameter is loaded through a register of less than 64 bits")
		}
		before = "mov.b64 #address, " + nameOf(base) + "; " // The load may overwrite that register.
	}
	for i := range destinations {
		if destinations[i].Kind == ptx.Sink {
			continue
		}
		at := int64(address.Bits+base.Bits) + int64(i*p.element.Size())
		for pointer := range r.pointers {
			if isDirect {
				err = p.replaceAt(&destinations[i], base.Var, at, pointer)
			} else {
				err = p.replaceIfHit(&destinations[i], at, pointer)
			}
			if err != nil {
				return "", err
			}
		}
	}
	if p.after.Len() == 0 {
		return text, nil
	}
	named := strings.NewReplacer("#", "%"+prefix)
	return "{ " + named.Replace(registers+before) + text + named.Replace(p.after.String()) + " }", nil
}

func (r *rewriter) newPatch(in *ptx.Instr) (p *patch, destinations []ptx.Operand, err error) {
	p = &patch{rewriter: r, in: in, element: ptx.TypeNamed(in.Name[strings.LastIndexByte(in.Name, '.')+1:])}
	if p.element.Size() == 0 {
		return nil, nil, r.refuse(in.Line, in.Name+" has an unknown type")
	}
	destinations = in.Operands[:1]
	if destinations[0].Kind == ptx.Vector {
		destinations = destinations[0].Elems
	}
	for _, d := range destinations {
		if d.Kind != ptx.Sink && (d.Kind != ptx.Register || d.Var.Lanes != 1) {
			return nil, nil, r.refuse(in.Line, "a parameter is loaded into a vector register")
		}
	}
	if in.Guard == nil {
		return p, destinations, nil
	}
	if in.Guard.Kind != ptx.Register {
		return nil, nil, r.refuse(in.Line, "the guard of a load is not a register")
	}
	p.guard = nameOf(in.Guard)
	if in.Guard.Negated {
		p.guard = "!" + p.guard
	}
	return p, destinations, nil
}

func nameOf(register *ptx.Operand) string {
	if register.Var.Series > 0 {
		return register.Var.Name + strconv.Itoa(int(register.Index))
	}
	return register.Var.Name
}

func (p *patch) emit(format string, args ...any) {
	fmt.Fprintf(&p.after, " "+format+";", args...)
}

// replaceAt patches a load from a named parameter at a known offset, if that offset lies within the
// pointer.
func (p *patch) replaceAt(to *ptx.Operand, param *ptx.Var, at int64, pointer int) error {
	distance := at - int64(p.pointers[pointer].Offset)
	size := int64(p.element.Size())
	if p.entry.Params[p.pointers[pointer].Param] != param || distance <= -size || distance >= pointerBytes {
		return nil
	}
	if distance < 0 || distance+size > pointerBytes {
		return p.refuse(p.in.Line, "one value is loaded from a pointer and from what lies beside it")
	}
	p.computePointer(pointer)
	if distance > 0 {
		p.emit("shr.u64 #pointer, #pointer, %d", 8*distance)
	}
	return p.store(to, p.guard)
}

// replaceIfHit patches a load from #address+at. The added code checks at run time whether that address lies
// within the pointer.
func (p *patch) replaceIfHit(to *ptx.Operand, at int64, pointer int) error {
	offset := p.pointers[pointer].Offset
	param := p.entry.Params[p.pointers[pointer].Param]
	if !p.addressTaken[param] {
		return nil
	}
	// A load is aligned to its size. If the pointer has that alignment too, the load lies wholly inside or
	// wholly outside it.
	if size := p.element.Size(); size > pointerBytes || offset%size != 0 || param.Align < size {
		return p.refuse(p.in.Line, "one value may be loaded from a pointer and from what lies beside it")
	}
	p.emit("mov.u64 #other, %s", param.Name)
	p.emit("sub.s64 #distance, #address, #other")
	p.emit("add.s64 #distance, #distance, %d", at-int64(offset))
	if p.guard == "" {
		p.emit("setp.lt.u64 #hit, #distance, %d", pointerBytes)
	} else {
		p.emit("setp.lt.and.u64 #hit, #distance, %d, %s", pointerBytes, p.guard)
	}
	p.computePointer(pointer)
	if p.element.Size() < pointerBytes {
		p.emit("cvt.u32.u64 #shift, #distance")
		p.emit("shl.b32 #shift, #shift, 3")
		p.emit("shr.u64 #pointer, #pointer, #shift")
	}
	return p.store(to, "#hit")
}

func (p *patch) computePointer(pointer int) {
	p.emit("ld.param.u64 #pointer, [%s]", p.allocationParam(pointer))
	p.emit("ld.param.u64 #other, [%s]", offsetParam(pointer))
	p.emit("add.s64 #pointer, #pointer, #other")
}

// store writes the low bytes of #pointer to a register, as the load would have.
func (p *patch) store(to *ptx.Operand, guard string) error {
	if guard != "" {
		guard = "@" + guard + " "
	}
	size := p.element.Size()
	width := to.Var.Type.Size()
	switch {
	case size == pointerBytes && width == size:
		p.emit("%smov.b64 %s, #pointer", guard, nameOf(to))
	case size == 4 && width == size:
		p.emit("cvt.u32.u64 #shift, #pointer")
		p.emit("%smov.b32 %s, #shift", guard, nameOf(to))
	case p.element.IsFloat() || to.Var.Type.IsFloat() || width > pointerBytes:
		return p.refuse(p.in.Line, "a pointer is loaded by "+p.in.Name)
	case p.element.IsSigned():
		p.emit("%scvt.s%d.s64 %s, #pointer", guard, 8*size, nameOf(to))
	default:
		p.emit("%scvt.u%d.u64 %s, #pointer", guard, 8*size, nameOf(to))
	}
	return nil
}
