package cpu

import (
	"slices"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/jit"
)

// PreferLanes makes later pipelines use vectors of n threads where they can.
func PreferLanes(d gpu.Device, n int) { d.(*device).target.Lanes = n }

// Overran reports a write to the padding after an allocation.
func Overran(d gpu.Device, m gpu.Memory) bool {
	data := d.(*device).buffers[m].Bytes
	return slices.ContainsFunc(data[len(data):cap(data)], func(b byte) bool { return b != 0 })
}

// Compiled counts the compiled forms of a pipeline.
func Compiled(d gpu.Device, p gpu.Pipeline) int { return d.(*device).pipelines[p].compiled.Len() }

// Specialize sets when later pipelines are compiled for a launch's exact sizes.
func Specialize(d gpu.Device, when jit.Policy) { d.(*device).target.Specialize = when }

// CompiledInAll counts the compiled forms of all of a device's pipelines.
func CompiledInAll(d gpu.Device) (n int) {
	for p := range d.(*device).pipelines {
		n += Compiled(d, p)
	}
	return n
}
