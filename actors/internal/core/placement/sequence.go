package placement

import (
	"encoding/binary"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// fitSequence gives each step its geometry on a device, and lists the programs to compile.
func fitSequence(sequence *requests.Sequence, d *target) (*build, error) {
	type form struct {
		program *engine.Program
		// block is what the program is specialised for, or zero.
		block [3]int
	}
	b := &build{isRepeatable: true}
	kernels := map[form]int{}
	for i := range sequence.Steps {
		step := &sequence.Steps[i]
		needs := NeedsOf(step.Program)
		launch, err := Plan(step.Shape, needs, d.name, &d.profile)
		if err != nil {
			return nil, step.Origin.Wrap(err)
		}
		b.isRepeatable = b.isRepeatable && (step.Repeatable || step.Program.RepeatableIn(launch.Grid, launch.Block))
		f := form{program: step.Program}
		// A cooperative step keeps the general code, of which more blocks may be resident.
		if !d.profile.IsCPU && !needs.isPTX && !launch.Cooperative {
			f.block = launch.Block
		}
		kernel, known := kernels[f]
		if !known {
			kernel = len(b.programs)
			kernels[f] = kernel
			b.programs = append(b.programs, specialized(f.program, f.block))
		}
		b.steps = append(b.steps, gpu.Step{
			Kernel: kernel, Grid: launch.Grid, Block: launch.Block, SharedBytes: launch.SharedBytes, Cooperative: launch.Cooperative,
			Args: step.Args, After: step.After, StatusBytes: b.programs[kernel].StatusBytes(),
		})
	}
	return b, nil
}

func specialized(program *engine.Program, block [3]int) *engine.Program {
	if block != [3]int{} {
		if variant, err := program.Specialize(block); err == nil {
			return variant
		}
	}
	return program
}

func (b *build) finishSequence(sequence *requests.Sequence) {
	canTrap := make([]bool, len(b.lowered))
	for i, module := range b.lowered {
		canTrap[i] = b.programs[i].StatusBytes() > 0 && engine.CanTrap(module.PTX)
		b.canTrap = b.canTrap || canTrap[i]
	}
	for i := range b.steps {
		b.steps[i].CanTrap = canTrap[b.steps[i].Kernel]
	}
	b.module = gpu.Module{File: sequence.Name, Sequence: &gpu.Sequence{Kernels: b.lowered, Steps: b.steps}}
	b.kernel = sequenceKernel{sequence, b}
}

// sequenceKernel reads the status of a sequence's launch.
type sequenceKernel struct {
	sequence *requests.Sequence
	build    *build
}

func (sequenceKernel) StatusBytes() int { return gpu.SequenceStatusBytes }

func (k sequenceKernel) Trap(status []byte) error {
	if binary.LittleEndian.Uint32(status) == 0 {
		return nil
	}
	if step := int(binary.LittleEndian.Uint32(status[gpu.TrappedStepAt:])); step < len(k.build.steps) {
		program := k.build.programs[k.build.steps[step].Kernel]
		record := make([]byte, program.StatusBytes())
		copy(record, status[:gpu.TrappedStepAt])
		if trap := program.Trap(record); trap != nil {
			return k.sequence.Steps[step].Origin.Wrap(trap)
		}
	}
	return diag.New("the status of the sequence names a step that cannot trap", "look for PTX that writes outside its buffers")
}
