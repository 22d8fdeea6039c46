package device

import (
	"strings"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// defaultStackBytes is what CUDA reserves for each thread when a context is made, so it is
// not part of the free memory.
const defaultStackBytes = 1 << 10

// workingBytes estimates the memory that a GPU reserves in order to launch a kernel. Its
// driver sets the kernel's local memory aside for every thread that the GPU can hold,
// however few are launched.
func workingBytes(m gpu.Module, device devices.Profile) int64 {
	if device.IsCPU {
		return 0
	}
	if m.Sequence != nil {
		var most int64
		for _, kernel := range m.Sequence.Kernels {
			most = max(most, workingBytes(kernel, device))
		}
		return most
	}
	// This runs for every kernel of every new sequence. Few kernels have a stack, so skip parsing the others.
	if !strings.Contains(m.PTX, ".local") && !strings.Contains(m.PTX, ".func") {
		return 0
	}
	module, err := ptx.Parse(m.File, m.PTX)
	if err != nil {
		return 0
	}
	entry, err := module.Entry(m.Entry)
	if err != nil {
		return 0
	}
	threads := int64(device.Limits.ThreadsPerUnit) * int64(device.ComputeUnits)
	return max(0, entry.StackBytes()-defaultStackBytes) * threads
}
