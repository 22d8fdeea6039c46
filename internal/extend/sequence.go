package extend

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// maxStatusBytes bounds a step's StatusBytes.
const maxStatusBytes = 4 << 10

func badSequence(format string, args ...any) error {
	return diag.New("the sequence is malformed: "+fmt.Sprintf(format, args...), "build it as gpu.Sequence describes")
}

// CheckSequence refuses a sequence whose indices or sizes are out of range. A device checks
// each step's geometry and arguments as it does a launch's.
func CheckSequence(s *gpu.Sequence) error {
	if slices.ContainsFunc(s.Kernels, func(m gpu.Module) bool { return m.Sequence != nil }) {
		return badSequence("one of its kernels is a sequence")
	}
	for i := range s.Steps {
		step := &s.Steps[i]
		lacksTrapCode := step.CanTrap && step.StatusBytes < 4
		switch {
		case step.Kernel < 0 || step.Kernel >= len(s.Kernels):
			return badSequence("step %d launches kernel %d of %d", i, step.Kernel, len(s.Kernels))
		case step.StatusBytes < 0 || step.StatusBytes > maxStatusBytes || lacksTrapCode:
			return badSequence("step %d has a status of %d bytes", i, step.StatusBytes)
		case slices.ContainsFunc(step.After, func(earlier int) bool { return earlier < 0 || earlier >= i }):
			return badSequence("step %d comes after %v, and those are not all earlier", i, step.After)
		case slices.ContainsFunc(step.Args, func(a gpu.StepArg) bool { return a.From < 0 || a.Offset < 0 || a.Size < 0 }):
			return badSequence("an argument of step %d has a negative index, offset or size", i)
		}
	}
	return nil
}

// CloneSequence returns a deep copy of a sequence.
func CloneSequence(s *gpu.Sequence) *gpu.Sequence {
	clone := &gpu.Sequence{Kernels: slices.Clone(s.Kernels), Steps: slices.Clone(s.Steps)}
	for i := range clone.Steps {
		step := &clone.Steps[i]
		step.After = slices.Clone(step.After)
		step.Args = slices.Clone(step.Args)
		for j := range step.Args {
			arg := &step.Args[j]
			arg.Value = bytes.Clone(arg.Value)
			if arg.Field != nil {
				arg.Field = new(*arg.Field)
			}
		}
	}
	return clone
}

// AppendStepArgs appends the arguments of a step's launch. run holds the arguments of the sequence's
// launch. If the step's kernel takes a status, the status goes after the kernel's other parameters and
// before any embedded pointers.
func AppendStepArgs(to []gpu.Arg, s *gpu.Step, run []gpu.Arg, status gpu.Arg) ([]gpu.Arg, error) {
	needsStatus := s.StatusBytes > 0
	for i := range s.Args {
		stepArg := &s.Args[i]
		if needsStatus && stepArg.Field != nil {
			to = append(to, status)
			needsStatus = false
		}
		if stepArg.Value != nil {
			to = append(to, gpu.Arg{Value: stepArg.Value})
			continue
		}
		if stepArg.From >= len(run) {
			return to, badSequence("a step takes argument %d of %d", stepArg.From, len(run))
		}
		from := &run[stepArg.From]
		if from.Memory == 0 {
			to = append(to, gpu.Arg{Value: from.Value, Field: stepArg.Field})
			continue
		}
		size := stepArg.Size
		if from.Size > 0 {
			if stepArg.Offset > from.Size || size > from.Size-stepArg.Offset {
				return to, badSequence("a step takes %d bytes at offset %d of a view of %d", size, stepArg.Offset, from.Size)
			}
			if size == 0 {
				size = from.Size - stepArg.Offset
			}
		}
		to = append(to, gpu.Arg{
			Memory:   from.Memory,
			ReadOnly: stepArg.ReadOnly || from.ReadOnly,
			Offset:   from.Offset + stepArg.Offset,
			Size:     size,
			Field:    stepArg.Field,
		})
	}
	if needsStatus {
		to = append(to, status)
	}
	return to, nil
}
