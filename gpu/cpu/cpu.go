// Package cpu is a device that runs PTX on the host's own cores, in pure Go.
//
// It runs the same PTX as a GPU would. Every memory access is checked, so a kernel
// that goes out of bounds fails with [gpu.KernelFault] and corrupts nothing. A
// kernel that never ends is stopped when its context ends.
package cpu

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/hostmem"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/jit"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// Engine is a way of running PTX.
type Engine string

// The engines.
const (
	// Auto is the JIT where it can run, and the interpreter elsewhere or for a
	// kernel too complex to compile.
	Auto Engine = ""
	// JIT compiles kernels to vector code. It needs an x86-64 processor with
	// AVX2, under Linux or macOS, and uses AVX-512 where there is that too.
	JIT Engine = "jit"
	// AVX2 is the JIT without AVX-512. Its results are the same.
	AVX2 Engine = "avx2"
	// Interpreter runs anywhere, far more slowly.
	Interpreter Engine = "interpreter"
)

// Options configure a CPU device. The zero value works.
type Options struct {
	// Name defaults to "cpu:0".
	Name   string
	Engine Engine
	// Cores bounds the goroutines of one launch. The default is GOMAXPROCS, which
	// follows a container's CPU quota.
	Cores int
	// MemoryBytes bounds the device's buffers and its kernels' working memory.
	// The default is half of the machine's or container's memory on Linux, and
	// 4 GiB elsewhere.
	MemoryBytes int64
	// Output gets what kernels print, up to 1 MiB as each launch ends. The
	// default is standard error.
	Output io.Writer
}

// New returns a CPU device, for a runtime's configuration.
func New(o Options) gpu.Opener { return opener{o} }

type opener struct{ Options }

func (o opener) Name() string { return cmp.Or(o.Options.Name, "cpu:0") }

func (o opener) Open(ctx context.Context) (gpu.Device, error) {
	switch {
	case ctx.Err() != nil:
		return nil, stopped(ctx)
	case o.Engine != Auto && o.Engine != JIT && o.Engine != AVX2 && o.Engine != Interpreter:
		return nil, diag.New(fmt.Sprintf("there is no CPU engine %q", o.Engine), `use "jit", "avx2" or "interpreter"`)
	case (o.Engine == JIT || o.Engine == AVX2) && !jit.Supported():
		return nil, diag.New("the JIT cannot run, since "+jit.Unsupported().Message, jit.Unsupported().Fix+"; or choose the interpreter")
	case o.Cores < 0 || o.MemoryBytes < 0:
		return nil, diag.New(fmt.Sprintf("a CPU device cannot have %d cores and %d bytes", o.Cores, o.MemoryBytes),
			"use 0 for the default, or a positive number")
	}
	d := &device{
		engine:    o.Engine,
		output:    cmp.Or[io.Writer](o.Output, os.Stderr),
		usesJIT:   o.Engine != Interpreter && jit.Supported(),
		target:    jit.Target{AVX512: o.Engine != AVX2 && jit.HasAVX512()},
		cores:     cmp.Or(o.Cores, runtime.GOMAXPROCS(0)),
		addresses: newAddressSpace(),
		pipelines: map[gpu.Pipeline]*pipeline{},
		buffers:   map[gpu.Memory]*buffer{},
	}
	d.budget.Limit = cmp.Or(o.MemoryBytes, hostmem.Installed()/2)
	return d, nil
}

// minResidentBlocks is the number of blocks that a cooperative launch may always
// have, however few cores the device has.
const minResidentBlocks = 64

var limits = devices.Limits{
	ThreadsPerBlock:     machine.MaxThreads,
	Block:               [3]int{machine.MaxThreads, machine.MaxThreads, 64},
	Grid:                [3]int{math.MaxInt32, math.MaxUint16, math.MaxUint16},
	SharedBytesPerBlock: isa.MaxSharedBytes,
}

func (d *device) Profile() devices.Profile {
	p := devices.Profile{
		Model:        "CPU (interpreter)",
		IsCPU:        true,
		Generation:   121, // the newest there is, so that no target is refused
		ComputeUnits: d.cores,
		WarpSize:     isa.WarpSize,
		MemoryBytes:  d.budget.Limit,
		Limits:       limits,
		Capabilities: devices.Traps | devices.WarpOps | devices.Float16 | devices.BFloat16 | devices.GridSync |
			devices.IndirectDispatch | devices.MatrixOps | devices.WideMatrixOps | devices.DotProduct | devices.WarpMatch | devices.DynamicShared,
	}
	switch {
	case d.usesJIT && d.target.AVX512:
		p.Model = "CPU (AVX-512 JIT)"
	case d.usesJIT:
		p.Model = "CPU (AVX2 JIT)"
	case d.engine == Auto:
		p.Warning = devices.Warning{
			Message: "kernels run in the interpreter, hundreds of times slower than in the JIT, since " + jit.Unsupported().Message,
			Fix:     jit.Unsupported().Fix,
		}
	}
	p.Limits.BlocksPerUnit = d.residentBlocks() / d.cores
	p.Limits.ThreadsPerUnit = p.Limits.BlocksPerUnit * machine.MaxThreads
	return p
}

func (d *device) residentBlocks() int { return (minResidentBlocks + d.cores - 1) / d.cores * d.cores }
