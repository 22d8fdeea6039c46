package cudriver

import (
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/extend"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// arguments are a launch's values, laid out for the driver to copy.
type arguments struct {
	values []byte
	// pointers holds the address of each argument within values.
	pointers []uintptr
}

const argAlignment = 16

// pack lays out args, and checks them against the widths of a kernel's parameters. The driver does not
// check: it reads as many bytes from each as the kernel declares. memoryOf returns the buffer that an
// argument points into, or a zero buffer if the argument is a value.
func (a *arguments) pack(args []gpu.Arg, widths []int64, memoryOf func(arg int) (buffer, error)) error {
	const fix = "pass one argument of the right type for each of the kernel's parameters"
	if count := extend.CountParams(args); count != len(widths) {
		return diag.New(fmt.Sprintf("the kernel has %d parameters and was given %d arguments", len(widths), count), fix)
	}
	a.values = a.values[:0]
	a.pointers = a.pointers[:0]
	for i, arg := range args {
		memory, err := memoryOf(i)
		if err != nil {
			return err
		}
		if err := extend.CheckArg(args, i, memory.address != 0, memory.size); err != nil {
			return err
		}
		pointer := uint64(memory.address) + uint64(arg.Offset)
		if arg.Field != nil {
			structStart := int(a.pointers[arg.Field.Arg])
			binary.LittleEndian.PutUint64(a.values[structStart+arg.Field.Offset:], pointer)
			continue
		}
		start := len(a.values)
		if memory.address == 0 {
			a.values = append(a.values, arg.Value...)
		} else {
			a.values = binary.LittleEndian.AppendUint64(a.values, pointer)
		}
		width := int64(len(a.values) - start)
		if width != widths[i] {
			return diag.New(fmt.Sprintf("argument %d has %d bytes and its parameter has %d", i+1, width, widths[i]), fix)
		}
		a.pointers = append(a.pointers, uintptr(start))
		a.values = append(a.values, make([]byte, ptx.AlignUp(width, argAlignment)-width)...)
	}
	// The pointers held offsets so far, since appending could move values. Make them addresses.
	for i := range a.pointers {
		a.pointers[i] += uintptr(unsafe.Pointer(unsafe.SliceData(a.values)))
	}
	return nil
}

// valueOf returns the bytes of a parameter that has been packed.
func (a *arguments) valueOf(param int, width int64) []byte {
	return a.values[a.pointers[param]-a.pointers[0]:][:width]
}
