package cpu

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// countParams counts the arguments that are parameters, and not pointers embedded in a struct.
func countParams(args []gpu.Arg) (n int) {
	for i := range args {
		if args[i].Field == nil {
			n++
		}
	}
	return n
}

// bindArgs fills in the parameters, and then the pointers within them.
func (g *grid) bindArgs(args []gpu.Arg) error {
	param := 0
	for i := range args {
		if args[i].Field != nil {
			continue
		}
		if err := g.bindParam(param, &args[i]); err != nil {
			return err
		}
		param++
	}
	for i := range args {
		if args[i].Field == nil {
			continue
		}
		if err := g.bindField(args, &args[i]); err != nil {
			return err
		}
	}
	return nil
}

func (g *grid) bindParam(i int, arg *gpu.Arg) error {
	param := g.pipeline.program.Params[i]
	size := len(arg.Value)
	if arg.Memory != 0 {
		size = 8
	}
	if size != param.Size {
		return diag.At(g.pipeline.program.File, g.pipeline.entry.Params[i].Line,
			fmt.Sprintf("parameter %d of %s has %d bytes, and its argument has %d", i+1, g.pipeline.entry.Name, param.Size, size),
			"pass an argument of the parameter's type")
	}
	if arg.Memory == 0 {
		copy(g.launch.Params[param.Offset:], arg.Value)
		return nil
	}
	return g.bindPointer(machine.Pointer{Param: i, At: param.Offset}, arg)
}

func (g *grid) bindField(args []gpu.Arg, arg *gpu.Arg) error {
	field := arg.Field
	isStruct := field.Arg >= 0 && field.Arg < len(args) && args[field.Arg].Field == nil && args[field.Arg].Memory == 0
	if !isStruct || field.Offset < 0 || field.Offset > len(args[field.Arg].Value)-8 {
		return diag.New(fmt.Sprintf("a pointer does not fit at byte %d of argument %d", field.Offset, field.Arg+1),
			"place it within a struct argument")
	}
	param := countParams(args[:field.Arg])
	pointer := machine.Pointer{Param: param, At: g.pipeline.program.Params[param].Offset + field.Offset}
	for _, other := range g.launch.Pointers {
		if max(other.At-pointer.At, pointer.At-other.At) < 8 {
			return diag.New(fmt.Sprintf("two pointers overlap at byte %d of argument %d", field.Offset, field.Arg+1),
				"give each its own 8 bytes")
		}
	}
	return g.bindPointer(pointer, arg)
}

// bindPointer lets the launch reach an argument's memory, and writes its address among the
// parameters. Each pointer has its own region, so a view is checked against its own bounds.
func (g *grid) bindPointer(pointer machine.Pointer, arg *gpu.Arg) error {
	b, err := g.device.hold(arg.Memory)
	if err != nil {
		return err
	}
	l := &g.launch
	earlier := g.held[len(g.held)-len(l.Pointers):] // the allocations of this launch's earlier pointers
	g.held = append(g.held, b)

	address := b.address
	if first := slices.Index(earlier, b); first >= 0 {
		l.Pointers[first].Aliased = true
		pointer.Aliased = true
		address = l.Memory[isa.FirstBufferSlot+first].Address &^ isa.OffsetMask
	} else if arg.Temporary {
		address = g.device.temporaryAddress()
	}
	rest := int64(len(b.Bytes)) - arg.Offset
	if arg.Offset < 0 || arg.Size < 0 || arg.Size > rest {
		return diag.New(fmt.Sprintf("%d bytes at offset %d do not fit an allocation of %d", arg.Size, arg.Offset, len(b.Bytes)),
			"keep the view within the allocation")
	}
	view := b.Bytes[arg.Offset:][:cmp.Or(arg.Size, rest)]
	region := machine.NewRegion(view, address+uint64(arg.Offset))
	if arg.ReadOnly {
		region = region.ReadOnly()
	}
	l.Pointers = append(l.Pointers, pointer)
	l.Memory = append(l.Memory, region)
	binary.LittleEndian.PutUint64(l.Params[pointer.At:], region.Address)
	return nil
}
