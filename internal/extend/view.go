package extend

import (
	"fmt"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// CountParams returns how many arguments are the kernel's parameters. The rest are embedded pointers.
func CountParams(args []gpu.Arg) int {
	count := len(args)
	for count > 0 && args[count-1].Field != nil {
		count--
	}
	return count
}

// CheckArg checks argument i, whose allocation is memoryBytes long. The argument's view must lie within the
// allocation, and its Field, if it has one, must lie within an earlier struct argument.
func CheckArg(args []gpu.Arg, i int, isPointer bool, memoryBytes int64) error {
	arg := &args[i]
	if arg.Offset < 0 || arg.Size < 0 || arg.Offset > memoryBytes || arg.Size > memoryBytes-arg.Offset {
		return diag.New(fmt.Sprintf("argument %d is %d bytes at offset %d of an allocation of %d", i+1, arg.Size, arg.Offset, memoryBytes),
			"keep the view within the allocation")
	}
	f := arg.Field
	if f == nil {
		return nil
	}
	const pointerBytes = 8
	params := CountParams(args)
	hasStruct := i >= params && f.Arg >= 0 && f.Arg < params && args[f.Arg].Memory == 0
	if !isPointer || !hasStruct || f.Offset < 0 || f.Offset > len(args[f.Arg].Value)-pointerBytes {
		return diag.New(fmt.Sprintf("argument %d cannot be embedded at byte %d of argument %d", i+1, f.Offset, f.Arg+1),
			"list embedded pointers after the parameters, and give each 8 bytes within a struct")
	}
	return nil
}
