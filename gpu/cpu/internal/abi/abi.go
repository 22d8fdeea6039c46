// Package abi defines the interface between generated code and the Go that runs it. It is the same for every
// processor.
//
// All state lives in a frame: a header for the block, then a section for each vector of threads. Registers
// hold nothing from one schedule.Stretch to the next, so the code can return to Go between any two stretches
// and resume there.
package abi

import (
	"unsafe"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
)

// RegisterBytes is the size of the widest vector register of any processor.
const RegisterBytes = 64

// Quantum is the Fuel for one time slice, of about a tenth of a millisecond. One unit of fuel is a simple
// operation on one register.
const Quantum = 1 << 19

// Header is the start of a frame. The address space follows it.
type Header struct {
	// Active is the threads that are running. Each vector's mask is a part of it.
	Active machine.Threads
	// Taken has the threads for which the condition of the latest branch held.
	Taken machine.Threads
	// These are scratch memory. A vector is copied here when its lanes have to be handled one by one.
	First, Second, Third, Result [ssa.MaxLanes]uint64
	// These are scratch memory for the operands of an access that do not get a register.
	Bound, Origin [RegisterBytes]byte

	// Fuel is spent at back edges, and the code yields when it is negative.
	Fuel int32
	// Others is nonzero if some live thread of the block is not Active. The
	// code adds one for each Parking that is occupied.
	Others int32
	// Exit indexes Code.Exits.
	Exit int32
	// Thread and Address describe a Faulted access.
	Thread  int32
	Address uint64
	// Following is how many more blocks along x the code may start without returning to Go. Passed is how
	// many it has started that way.
	Following, Passed int32

	// No vector outside this range has an active thread.
	FirstVector, LastVector int32
	// VectorEmptied is set when every active thread of some vector has taken a side exit.
	VectorEmptied int32
	// KeptAddress holds an address while a loop over lanes needs the registers.
	KeptAddress uint64
	_           [8]byte
}

// Absorb adds the active threads of another frame, which must be stopped at the same place in the code.
func (h *Header) Absorb(other *Header) {
	for warp, lanes := range other.Active {
		h.Active[warp] |= lanes
	}
	h.FirstVector = min(h.FirstVector, other.FirstVector)
	h.LastVector = max(h.LastVector, other.LastVector)
}

// RegionsAt is the offset of the address space: a machine.Region for each slot.
const RegionsAt = int(unsafe.Sizeof(Header{}))

// Code is a compiled kernel. It starts at offset 0.
type Code struct {
	Text  []byte
	Exits []Exit
	Lanes int // the number of threads in a vector
	// ZeroesSubnormals means that the caller must set the processor to read subnormal operands as zeros.
	ZeroesSubnormals bool
	// HeaderBytes is the offset of the first vector's section.
	HeaderBytes, VectorBytes int
	// MaskBytes is how much of a machine.Threads a Parking stores.
	MaskBytes int
	Inputs    []Input
	Parkings  []Parking
}

// Parking is where threads that have branched ahead wait for execution to reach their basic block.
type Parking struct {
	// These are offsets in the header: of a word that is nonzero if any thread is parked, and of their mask.
	Occupied, Threads int
	// Idle means that the parked threads cannot signal any other thread before they reach a block-wide
	// barrier or exit. Running them early would therefore help no waiting loop.
	Idle bool
}

// Input is a part of the frame to fill in before the code runs.
type Input struct {
	At int
	// Leaf is the value to store. Most leaves take 8 bytes in the header. A Thread leaf is stored in each
	// vector's section: only its first lane, or every lane if PerLane is set.
	Leaf    *ssa.Value
	PerLane bool
	// Limit applies if there is no Leaf.
	Limit Limit
}

// Limit is the number of multiples of Scale at which Span bytes fit in a region.
// It is stored in 8 bytes, and then in 4 as at most 2³¹-1.
type Limit struct {
	Slot        int
	Write       bool
	Span, Scale int64
}

// Reason says why the code returned.
type Reason uint8

// The reasons.
const (
	Finished Reason = iota // every thread in this frame has exited
	Yielded
	Called // Go must execute Instr for the Active threads
	Faulted
)

// Exit is a place where the code returns.
type Exit struct {
	Reason Reason
	// Waiting says, for a yield in a loop, whether the loop seems to wait for other threads.
	Waiting ssa.Waiting
	Instr   int
	Args    [4]Operand
	Result  Operand
	// Joins marks a barrier at which forked groups may merge. Live then lists the values that later code
	// reads.
	Joins bool
	Live  []Home
	// Resume and Drain are offsets in Text. Resume continues with the Active threads. Drain is for a frame
	// with no Active threads: it continues with the next threads that are parked.
	Resume, Drain int
}

// Home is the place in the frame where a value is stored. It has Size bytes for the block, for each vector or
// for each thread, as Scope says.
type Home struct {
	At, Size int
	Scope    Scope
}

// Scope is the threads that share a Home.
type Scope uint8

// The scopes. A ForBlock value is in the header, and the others are in each vector's section.
const (
	ForBlock Scope = iota
	ForVector
	ForThread
)

// Operand is a constant, or a place in each vector's section.
type Operand struct {
	Kind    ssa.Kind // Void if there is none
	IsConst bool
	Bits    uint64
	At      int
}
