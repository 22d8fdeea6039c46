// Package isa decodes a PTX kernel into the small instruction set that the interpreter and the JIT both run.
//
// Decoding does the work that the two engines have in common. It inlines calls, lays out memory, and splits
// vectors and compound instructions. It refuses an instruction that the CPU device cannot run, and names its
// line. Every instruction that comes out has at most one result.
package isa

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// Limits on a kernel.
const (
	MaxInstrs      = 1 << 20 // after inlining
	MaxRegisters   = 1 << 18
	MaxCallDepth   = 256
	MaxParamBytes  = 32764
	MaxSharedBytes = 227 << 10
	MaxLocalBytes  = 512 << 10          // for each thread
	StackBytes     = ptx.RecursionBytes // more for each thread, if the kernel recurses
	MaxConstBytes  = 64 << 10
	MaxGlobalBytes = 1 << 30 // of a module's own variables
)

// WarpSize is the number of threads in a warp.
const WarpSize = 32

// Barriers is the number of barriers that a block has.
const Barriers = 16

// A generic address has a region's number in its top bits, and an offset below. The number of a state space,
// and of the grid barrier's memory, is its slot. The device numbers the buffers and each module's variables,
// from FirstNumber on.
//
// An address in a named state space, other than global, is a bare offset.
const (
	SlotShift   = 40
	OffsetMask  = 1<<SlotShift - 1
	FirstNumber = 1 << 16
)

// A slot is the index of a region in a launch's address space. Slot 0 is empty, so a null pointer faults.
const (
	SharedSlot = 1 + iota
	LocalSlot
	ConstSlot
	ParamSlot
	GlobalsSlot
	GridBarrierSlot // the counter of nvcc's grid barrier
	FirstBufferSlot
)

// Window returns the slot of the region that holds a whole state space. It returns 0 for generic and global
// addresses, which carry their region's number.
func Window(s ptx.Space) int {
	switch s {
	case ptx.Shared:
		return SharedSlot
	case ptx.Local:
		return LocalSlot
	case ptx.Const:
		return ConstSlot
	case ptx.Param:
		return ParamSlot
	}
	return 0
}

// Program is a decoded kernel. Its last instruction is an Exit.
type Program struct {
	File   string
	Instrs []Instr
	Regs   []Register
	Params []Extent
	// SharedBytes is where dynamic shared memory starts.
	SharedBytes, LocalBytes, ParamBytes int
	Const, Globals                      Image
	// GlobalsAddress is where the module's variables start.
	GlobalsAddress uint64
	// HasDynamicShared is set if there is a shared array whose size the launch gives.
	HasDynamicShared bool
	// LocalEscapes reports that a generic address may be made for local memory.
	LocalEscapes bool
}

// LocalStride is the distance between one thread's local memory and the next's.
func (p *Program) LocalStride() int64 { return ptx.AlignUp(int64(p.LocalBytes), 8) }

// Extent is a range of bytes.
type Extent struct{ Offset, Size int }

// Image is the size and the initial contents of a region.
type Image struct {
	Size   int
	Values []ImageValue
}

// ImageValue is one initialized scalar.
type ImageValue struct {
	Extent
	Bits uint64
}

// Reg indexes Program.Regs.
type Reg int32

// NoReg stands for an absent operand. It reads as zero.
const NoReg Reg = 0

// Register holds a value of Width bits, zero-extended.
type Register struct {
	Source Source
	Width  uint8
	Value  uint64 // of a Constant; the axis of an index or a size
}

// Source says where a register's value comes from.
type Source uint8

// The sources. All but Variable are read-only.
const (
	Constant Source = iota
	Variable
	ThreadIndex
	BlockIndex
	BlockSize
	GridSize
	ThreadRank // the thread's place in its block, counting along x first
	DynamicSharedSize
)

// Op is an operation.
type Op uint8

// Pure operations. Instr.Eval computes each. The JIT uses the Op to emit vector code instead of calling Eval.
const (
	Other Op = iota // nothing but Eval is known
	Move
	Add
	Sub
	Mul
	MulHigh
	Div
	Rem
	Min
	Max
	And
	Or
	Xor
	Shl
	Shr
	Compare
	Select // Src[0] if Src[2], else Src[1]
	Convert
	FMA
	Sqrt
	Flush
	RoundToWhole
	OnesCount
	LeadingZeros
	Reverse
	ExtractBits // Src[2] bits of Src[0], from bit Src[1]
	InsertBits  // Src[3] bits of Src[0] into Src[1], from bit Src[2]
	PermuteBytes
	lastPure
)

// Operations on memory, at the address Src[0] + Offset.
const (
	Load   = lastPure + iota
	Store  // of Src[1]
	Atomic // stores Eval(old, Src[1], Src[2]) and gives old; Combine names Eval,
	// as Move for an exchange, Compare for a compare-and-swap and Arrive for an mbarrier
	LoadParam
	// A Load or Store of the type B128 is one access, and has no register for its data.
	// It uses the thread's latch: four words that last for one source instruction.
	SetLatch // to the four operands
	GetLatch // the word number Offset
	Fence
	Pause // gives other threads a turn, since this one waits for them

	// machine.Serve does these, up to Trap.
	Clock
	Timer  // a Clock that may stand still for as long as a block's turn lasts
	Copy   // Src[2] bytes to the generic address Src[0] from Src[1], all multiples of 16
	Print  // the format at Src[0], with the values at Src[1]
	Assert // failed: the text at Src[0], in the file Src[1] at the line Src[2]
	Trap

	// Branch goes to Target if Src[0] is absent, or differs from Negated.
	Branch
	Exit

	ActiveMask
	// These two come after a Converge, with no branch and no wait in between.
	Permute // Src[0] of the lane that Lanes gives
	GetRows // a word from the latch of lane 8×Offset + lane/4: the word number lane%4

	// The rest wait for other threads: those of the warp's mask Src[0]...
	Shuffle  // Src[1] of lane Src[2]
	Ballot   // of Src[1]
	Match    // the lanes with an equal Src[1]
	Reduce   // of Src[1] by Eval
	Converge // brings the warp into lockstep, and faults unless all 32 threads arrive
	// ...or Src[1] threads, or all if it is absent, at the barrier Src[0].
	Barrier // gives the count of true Src[2]
	Arrive
)

// IsPure reports whether o is an operation whose only effect is its result.
func (o Op) IsPure() bool { return o < lastPure }

// IsService reports whether o is an operation that needs the host.
func (o Op) IsService() bool { return o >= Clock && o <= Trap }

// Ends reports whether the operation ends the thread.
func (o Op) Ends() bool { return o == Exit || o == Trap || o == Assert }

// IsWithinWarp reports whether o is an operation among the threads of one warp.
func (o Op) IsWithinWarp() bool { return o >= ActiveMask && o < Barrier }

// Waits reports whether the operation waits for other threads.
func (o Op) Waits() bool { return o >= Shuffle }

// AddsIntegers reports whether in is an Atomic that is an integer addition.
func (in *Instr) AddsIntegers() bool { return in.Combine == Add && !in.Type.IsFloat() }

// Instr is one instruction.
type Instr struct {
	Op       Op
	Type     ptx.Type // of the operands; for Convert, of the result
	From     ptx.Type // of Convert's operand
	Rounding arith.Rounding
	Relation arith.Relation
	Space    ptx.Space
	Combine  Op
	Align    uint8 // of an address; it exceeds the type's size in the first element of a vector
	// Ordered marks an access that threads synchronize through, or a fence
	// that orders stores before loads across blocks.
	Ordered bool
	Negated bool
	// IgnoresSubnormals marks arithmetic whose result is the same if a subnormal operand is read as zero.
	IgnoresSubnormals bool
	// OnBarrier marks an access to an mbarrier, whose address a warp usually agrees on.
	OnBarrier bool
	Dst       Reg
	Src       [4]Reg
	Line      int32
	Target    int32
	Offset    int64
	Eval      arith.Func
	Reason    string // of a Trap
	Lanes     *Permutation
}

// Permutation gives, for each lane of a warp, the lane that it reads. It may name one twice.
type Permutation [WarpSize]uint8

// AddressOf returns the generic address of a region whose slot is below FirstBufferSlot.
func (p *Program) AddressOf(slot int) uint64 {
	if slot == GlobalsSlot {
		return p.GlobalsAddress
	}
	return uint64(slot) << SlotShift
}
