package algo

import (
	"context"
	"embed"
	"reflect"
	"strings"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/algo/internal/kernels"
	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine/kernel"
)

//go:embed internal/kernels
var sources embed.FS

// entry names a kernel of package kernels, with its type arguments.
type entry string

func instance(name string, types ...string) entry {
	return entry(name + "[" + strings.Join(types, ", ") + "]")
}

// typeName returns the built-in type that a number is defined from.
func typeName[E kernel.Number]() string { return reflect.TypeFor[E]().Kind().String() }

// dispatch records a launch of a repeatable kernel, which is compiled once for each runtime.
func dispatch(r *vyre.Recorder, name entry, shape vyre.Shape, args ...any) {
	dispatchWithRepeatable(r, true, name, shape, args...)
}

// dispatchWithRepeatable is dispatch for a kernel that may not be repeatable.
func dispatchWithRepeatable(r *vyre.Recorder, isRepeatable bool, name entry, shape vyre.Shape, args ...any) {
	rt := r.Runtime()
	r.DispatchCached(name, func(ctx context.Context) (*vyre.Pipeline, error) {
		const folder = "internal/kernels"
		options := []vyre.CompileOption{vyre.FileName("algo/" + folder)}
		if isRepeatable {
			options = append(options, vyre.Repeatable())
		}
		return rt.CompileGoFS(ctx, sources, folder, string(name), options...)
	}, shape, args...)
}

// target describes the runtime's devices, for choosing among kernels. The choice affects only speed: a kernel
// that was chosen for a CPU is also correct on a GPU, and the reverse.
type target struct {
	// isCPU means that the runtime has no GPU.
	isCPU bool
	// tensorCores holds the matrix operations that every GPU of the runtime has hardware for.
	tensorCores devices.Capabilities
	// units counts the cores or the multiprocessors of the largest device.
	units int
}

// unknownGPU is the target while there is no GPU yet, but one may open or join. A sequence that is recorded now
// may later run on that GPU, where the kernels for a CPU would leave most of it idle.
var unknownGPU = target{units: 64}

func targetOf(r *vyre.Recorder) target {
	t := target{isCPU: true, tensorCores: devices.MatrixOps | devices.WideMatrixOps}
	all := r.Runtime().Devices()
	isWaiting := len(all) == 0
	for _, device := range all {
		profile := device.Profile
		if profile.ComputeUnits == 0 {
			isWaiting = true // It has never opened.
			continue
		}
		t.units = max(t.units, profile.ComputeUnits)
		if profile.IsCPU {
			continue
		}
		t.isCPU = false
		t.tensorCores &= profile.Capabilities
		if !profile.Hardware.TensorCores {
			t.tensorCores = 0
		}
	}
	if t.isCPU && isWaiting {
		return unknownGPU
	}
	return t
}

const blockThreads = 256

// threads is the shape of a kernel with a thread for each of n items.
func threads(n int) vyre.Shape { return vyre.Threads(n).Block(blockThreads) }

// warps is the shape of a kernel with a warp for each of n items. The CPU device runs a block
// in lockstep, so a block of one warp reads its memory in order.
func warps(r *vyre.Recorder, n int) vyre.Shape {
	shape := vyre.Threads(n * kernel.WarpSize)
	if targetOf(r).isCPU {
		return shape.Block(kernel.WarpSize)
	}
	return shape.Block(4 * kernel.WarpSize)
}

// spansIn returns the number of spans in n elements. One warp takes each: see [kernels.Span].
func spansIn(n int) int { return divideUp(n, kernels.Span) }

func divideUp(a, b int) int { return (a + b - 1) / b }
