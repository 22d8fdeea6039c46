// Package devices describes what a device is and what it can do: the [Profile]
// that a live one reports, and the [Signature] of its architecture.
package devices

import "strings"

// Profile is what a live device reports about itself.
type Profile struct {
	// Model is the product's name, such as "NVIDIA H100".
	Model string
	// IsCPU marks the CPU device, which runs PTX for any architecture and block.
	IsCPU bool
	// UUID stays the same when a GPU is reopened. It is empty if the device has none.
	UUID string
	// Generation is the compute capability times ten: 90 for sm_90.
	Generation int
	// PTXVersion is the newest PTX the device loads, as major*100 + minor:
	// 902 for ".version 9.2". Zero means unknown.
	PTXVersion int
	// ComputeUnits counts multiprocessors, or the cores of a CPU device.
	ComputeUnits int
	WarpSize     int
	// MemoryBytes is all the device's memory. FreeBytes is what the driver and other
	// processes left of it when the device was opened, or 0 if that is unknown.
	MemoryBytes, FreeBytes int64
	Limits                 Limits
	Capabilities           Capabilities
	// Warning is set if the device works, but far more slowly than it could.
	Warning Warning

	// Signature is the ID of the [Signature] that was applied, or empty. Tuning and
	// Hardware come from that signature.
	Signature string
	Tuning    Tuning
	Hardware  Hardware
}

// Warning says what slows a device down, and how to fix it.
type Warning struct{ Message, Fix string }

// UsableBytes is the memory that the runtime plans with, or 0 if that is unknown.
func (p Profile) UsableBytes() int64 {
	if p.FreeBytes > 0 {
		return min(p.FreeBytes, p.MemoryBytes)
	}
	return p.MemoryBytes
}

// Tuning holds the figures that shape PTX and launches. A zero leaves the
// choice to the runtime.
type Tuning struct {
	// UnrollDepth is how many times the compiler unrolls a loop.
	UnrollDepth int
	// VectorPackBits is the widest load or store that the lowering forms.
	VectorPackBits int
	// Tile is the default block of a launch with two axes.
	Tile [3]int
}

// Hardware describes a device's architecture. A zero means unknown.
type Hardware struct {
	WarpShuffle        bool
	SharedMemory       bool
	TensorCores        bool
	RegistersPerThread int
	L1Bytes, L2Bytes   int64
	// MemoryGBps is the memory's bandwidth, in 10⁹ bytes a second.
	MemoryGBps int
	// Banks is the number of banks of shared memory, and BankBytes is the width of each.
	Banks, BankBytes int
}

// Limits bound the shape of a launch.
type Limits struct {
	ThreadsPerBlock int
	Block           [3]int // the largest block on each axis
	Grid            [3]int // the largest grid on each axis
	ThreadsPerUnit  int    // 0 means unknown
	BlocksPerUnit   int    // 0 means unknown
	// SharedBytesPerBlock bounds static and dynamic shared memory together.
	SharedBytesPerBlock int
}

// Capabilities is a set of optional features.
type Capabilities uint64

// The features that a program can need.
const (
	// Traps means that a failed check ends only its own dispatch.
	Traps Capabilities = 1 << iota
	// WarpOps covers shuffles, votes and reductions within a warp.
	WarpOps
	// Float16 is IEEE half-precision arithmetic.
	Float16
	// BFloat16 is bfloat16 arithmetic.
	BFloat16
	// GridSync is the cooperative launch that a grid-wide barrier needs.
	GridSync
	// IndirectDispatch is a launch whose grid is read from a device buffer.
	IndirectDispatch
	// DistributedCollectives are collectives among several ranks. A device
	// without them still runs those of a single rank.
	DistributedCollectives
	// MatrixOps are the tensor cores' products of f16 and of 8-bit integers.
	MatrixOps
	// WideMatrixOps are the tensor cores' products of bf16 and of TF32.
	WideMatrixOps
	// DotProduct is the instruction dp4a.
	DotProduct
	// WarpMatch finds the lanes of a warp that hold the same value.
	WarpMatch
	// DynamicShared is shared memory whose size is set by the launch.
	DynamicShared
)

var capabilityNames = []string{
	"trap propagation", "warp operations", "f16", "bf16", "grid sync", "indirect dispatch", "distributed collectives",
	"matrix products", "bf16 and tf32 matrix products", "dp4a", "warp match", "dynamic shared memory",
}

// String lists the capabilities by name, as in "f16, grid sync".
func (c Capabilities) String() string {
	var names []string
	for bit, name := range capabilityNames {
		if c.Has(1 << bit) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// Has reports whether c holds every capability in want.
func (c Capabilities) Has(want Capabilities) bool { return c&want == want }
