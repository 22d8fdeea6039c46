package placement

import (
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// Code is a program or a sequence, with its state on each device.
type Code struct {
	ID requests.ID
	// Pipeline is the ID of the caller's pipeline. It differs from ID only in a variant.
	Pipeline requests.ID

	// One of program and sequence is set.
	program  *engine.Program
	sequence *requests.Sequence
	needs    Needs
	variants []*Code

	placements []placement
}

// stage is how far some code has got towards being loaded on a device.
type stage uint8

const (
	unchecked stage = iota
	validating
	lowering
	// ready code has its PTX, but is not loaded.
	ready
	loading
	loaded
	refusedByCompiler
	// refusedByDevice means that the load failed. The reason may pass: see [Table.RetryRefusedLoads].
	refusedByDevice
)

// placement is the state of one Code on one device.
type placement struct {
	stage   stage
	refusal error
	// build is the compile that is under way, or its result.
	build *build

	// handle is in use if the stage is loaded. Otherwise it is stale, or zero.
	handle    gpu.Pipeline
	wasLoaded bool
	// workingBytes is what the device reserves for the kernel's local memory.
	workingBytes int64
	// tooManyBlocks is the smallest cooperative grid that did not fit, or 0.
	tooManyBlocks float64

	// lossScore grows with each load in a row during which the device was lost. See maxLossScore.
	lossScore int
	// crashes counts the validation and store actors that crashed before they had answered about this code.
	crashes int
	// hasFreedMemory means that memory was freed for the present attempt to load the code.
	hasFreedMemory bool
}

func (at *placement) loseHandle() {
	at.handle = 0
	if at.stage == loading || at.stage == loaded {
		at.stage = ready
	}
}

func (c *Code) on(device int) *placement { return &c.placements[device] }

// Name returns the name of the kernel or the sequence.
func (c *Code) Name() string {
	if c.sequence != nil {
		return c.sequence.Name
	}
	return c.program.Name()
}

// IsVariant reports whether the code was compiled for one particular block.
func (c *Code) IsVariant() bool { return c.ID != c.Pipeline }

// IsLoaded reports whether a device can launch the code now.
func (c *Code) IsLoaded(device int) bool { return c.on(device).stage == loaded }

// WasLoaded reports whether the code has ever loaded on a device.
func (c *Code) WasLoaded(device int) bool { return c.on(device).wasLoaded }

// Refusal returns why the code cannot run on a device, or nil.
func (c *Code) Refusal(device int) error { return c.on(device).refusal }

// WorkingBytes is the memory that a device reserves for the kernel's threads.
func (c *Code) WorkingBytes(device int) int64 { return c.on(device).workingBytes }

// IsRepeatable reports whether the compiler can see that a launch always gives the same outputs
// for the same inputs. A sequence must have been compiled for the device.
func (c *Code) IsRepeatable(device int, launch *gpu.Launch) bool {
	if c.sequence != nil {
		return c.on(device).build.isRepeatable
	}
	return Blocks(launch) == 0 || c.program.RepeatableIn(launch.Grid, launch.Block)
}

// Bind makes a step launch the code, which is loaded on the device.
func (c *Code) Bind(step *protocol.Step, device int) {
	at := c.on(device)
	step.Kernel = at.build.kernel
	step.CanTrap = at.build.canTrap
	step.Launch.Pipeline = at.handle
}

// MarkStale marks loaded code as needing another load. It reports false if the code was not loaded.
func (c *Code) MarkStale(device int) bool {
	if !c.IsLoaded(device) {
		return false
	}
	c.on(device).stage = ready
	return true
}

// Plan fits a shape to a device. A sequence's steps were fitted when it was compiled.
func (c *Code) Plan(shape requests.LaunchConfig, name string, device *devices.Profile) (gpu.Launch, error) {
	if c.sequence != nil {
		return gpu.Launch{Grid: [3]int{1, 1, 1}, Block: [3]int{1, 1, 1}}, nil
	}
	return Plan(shape, c.needs, name, device)
}

// A GPU runs a Go kernel faster if the kernel is compiled for the exact block of the launch. So a
// pipeline's general code gets a variant for each block that a GPU runs it with. The CPU
// device needs none, since its JIT compiles for each block by itself.
const (
	// MaxVariants bounds a pipeline's variants. Further blocks run the general code.
	MaxVariants = 16
	// variantIDs is the first ID of a variant. Callers' IDs never get that high.
	variantIDs requests.ID = 1 << 63
)

// BestVariant returns the variant that a device should use for a launch, or general if no variant suits.
func (t *Table) BestVariant(general *Code, device int, launch *gpu.Launch) *Code {
	if t.devices[device].profile.IsCPU || general.sequence != nil || general.needs.isPTX || Blocks(launch) == 0 {
		return general
	}
	variant := t.variant(general, launch.Block)
	if variant == nil || variant.Refusal(device) != nil {
		return general
	}
	// A variant may take more registers, so that fewer of its blocks are resident.
	if tooMany := variant.on(device).tooManyBlocks; launch.Cooperative && tooMany > 0 && Blocks(launch) >= tooMany {
		return general
	}
	return variant
}

// variant finds or makes the variant for a block. It returns nil if there can be none.
func (t *Table) variant(general *Code, block [3]int) *Code {
	for _, variant := range general.variants {
		if variant.needs.block == block {
			return variant
		}
	}
	if len(general.variants) == MaxVariants {
		return nil
	}
	program, err := general.program.Specialize(block)
	if err != nil {
		return nil // The device allows a block that CUDA does not.
	}
	t.variants++
	variant := &Code{ID: variantIDs + t.variants, Pipeline: general.ID, program: program}
	general.variants = append(general.variants, variant)
	t.add(variant)
	return variant
}

// NotResident notes that a device could not hold all the blocks of a cooperative launch of a variant.
func (c *Code) NotResident(device int, launch *gpu.Launch) {
	c.on(device).tooManyBlocks = Blocks(launch)
}

// isWorthReloading reports whether a device that has just opened is likely to launch the code.
// Code whose last load lost the device is reloaded only when a job needs it.
func (c *Code) isWorthReloading(device int) bool {
	switch {
	case c.on(device).lossScore > 0:
		return false
	case c.IsVariant():
		return c.WasLoaded(device)
	}
	return !slices.ContainsFunc(c.variants, func(variant *Code) bool { return variant.WasLoaded(device) })
}

// Blocks counts the blocks of a launch.
func Blocks(l *gpu.Launch) float64 { return volume(l.Grid) }
