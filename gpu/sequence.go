package gpu

// Sequence is a fixed list of launches, which is loaded and launched like one kernel.
//
// Its launch has a grid and a block of 1. The steps take their memory, and the values that change from run
// to run, from that launch's Args. The last argument is a status of [SequenceStatusBytes] bytes.
type Sequence struct {
	// Kernels are the modules that the steps launch.
	Kernels []Module
	Steps   []Step
}

// Step is one launch of a [Sequence].
type Step struct {
	// Kernel is an index into the sequence's Kernels.
	Kernel      int
	Grid, Block [3]int
	SharedBytes int
	Cooperative bool
	// Args are laid out as those of a [Launch], but leave out a Go kernel's status.
	Args []StepArg
	// StatusBytes is the size of the status that the kernel takes as its last parameter,
	// or 0. The device provides it, and need not read it unless CanTrap.
	StatusBytes int
	CanTrap     bool
	// After lists the earlier steps that must end before this one begins. Steps that are
	// not ordered, directly or through others, may overlap.
	After []int
}

// StepArg is a constant or, if Value is nil, one of the Args of the sequence's launch.
type StepArg struct {
	Value []byte
	// From is the index of the launch's argument. If that is a pointer, the fields below narrow it,
	// and mean what they do in an [Arg]. Offset is added to the argument's own Offset.
	From         int
	Offset, Size int64
	ReadOnly     bool
	Field        *Field
}

// The layout of a sequence's status, which stays zero unless a step traps. It then starts with
// the status of the first step that trapped, and has that step's index, as a uint32, at TrappedStepAt.
const (
	TrappedStepAt       = 72
	SequenceStatusBytes = 76
)
