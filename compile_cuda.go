package vyre

import (
	"context"
	"io/fs"
	"path"
	"time"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/dump"
	"github.com/vyre-runtime/vyre/internal/nvrtc"
)

// ErrNoNVRTC is the cause of an [InputError] from [Runtime.CompileCUDA] on a machine
// that lacks NVRTC, or a worker to load it.
var ErrNoNVRTC = nvrtc.ErrUnavailable

var errOnlyForCUDA = diag.New("an option of this compile applies only to CUDA C++",
	"leave out Headers, Define, Instances, Arch, NVRTCFlags and CompileTimeout")

// cudaOption makes an option that any other kind of compile refuses.
func cudaOption(set func(*nvrtc.Input)) CompileOption {
	return func(o *compileOptions) { o.forCUDA = append(o.forCUDA, set) }
}

// Headers lets CUDA C++ include the files of fsys, as nvcc's -I does with a folder.
// Several are searched in order, before the toolkit's headers.
func Headers(fsys fs.FS) CompileOption {
	return cudaOption(func(in *nvrtc.Input) {
		if fsys != nil {
			in.Headers = append(in.Headers, fsys)
		}
	})
}

// Define sets a macro for CUDA C++, as nvcc's -Dname=value does.
func Define(name, value string) CompileOption {
	return cudaOption(func(in *nvrtc.Input) { in.Defines[name] = value })
}

// Instances names the template kernels that will be taken from one CUDA C++ source. Compiles that
// give the same list, with their entry in it, share one run of NVRTC and share their variables.
func Instances(names ...string) CompileOption {
	return cudaOption(func(in *nvrtc.Input) { in.Instances = append(in.Instances, names...) })
}

// Arch compiles CUDA C++ for an architecture such as "sm_90" or "sm_90a". Devices that
// cannot run it do not get the pipeline. The default is that of the runtime's oldest device.
func Arch(name string) CompileOption {
	return cudaOption(func(in *nvrtc.Input) { in.Arch = name })
}

// NVRTCFlags passes further options to NVRTC, such as "--std=c++20" or "--fmad=false".
// Those that name files or an architecture are refused.
func NVRTCFlags(flags ...string) CompileOption {
	return cudaOption(func(in *nvrtc.Input) { in.Flags = append(in.Flags, flags...) })
}

// CompileTimeout is how long NVRTC may run before it is killed. The default is two minutes.
func CompileTimeout(limit time.Duration) CompileOption {
	return cudaOption(func(in *nvrtc.Input) { in.Timeout = limit })
}

// CompileCUDA compiles a kernel from CUDA C++. The entry is its name in C++, such as "scale",
// "physics::step" or "reduce<float>". An empty entry picks the source's only kernel.
//
// It needs NVIDIA's NVRTC and [Config.Worker], but no GPU. NVRTC runs in a process of its own,
// so a compile that crashes or hangs harms no device. The PTX is kept in the store.
//
// An error in the source is an [*InputError] with the file and line. Its Err has NVRTC's whole log.
func (r *Runtime) CompileCUDA(ctx context.Context, source, entry string, options ...CompileOption) (*Pipeline, error) {
	o := apply(compileOptions{file: "kernel.cu"}, options)
	return r.compileCUDA(ctx, o, &nvrtc.Input{Source: []byte(source), Entry: entry})
}

// CompileCUDAFS is [Runtime.CompileCUDA] for a file of fsys, such as an [embed.FS].
// The file can include the others by their relative paths.
func (r *Runtime) CompileCUDAFS(ctx context.Context, fsys fs.FS, name, entry string, options ...CompileOption) (*Pipeline, error) {
	o := apply(compileOptions{file: name}, options)
	if fsys == nil {
		return nil, diag.New("the file system is nil", "pass the one that holds "+name)
	}
	source, err := nvrtc.ReadFile(fsys, name, nvrtc.MaxSourceBytes)
	if err != nil {
		return nil, &diag.Error{File: o.file, Message: "cannot read the kernel: " + err.Error(), Fix: "give the path of a .cu file in the file system", Err: err}
	}
	return r.compileCUDA(ctx, o, &nvrtc.Input{Source: source, Entry: entry, Headers: []fs.FS{fsys}, Folder: path.Dir(name)})
}

func (r *Runtime) compileCUDA(ctx context.Context, o compileOptions, in *nvrtc.Input) (*Pipeline, error) {
	in.File = o.file
	in.FastMath = o.fastMath
	in.Defines = map[string]string{}
	for _, set := range o.forCUDA {
		set(in)
	}
	// NVRTC applies these options, so compilePipeline must not.
	o.fastMath = false
	o.forCUDA = nil
	return r.compilePipeline(ctx, o, func() (*engine.Program, error) {
		in.Generation = r.commonGeneration()
		out, err := r.nvrtc.Compile(ctx, in)
		if err != nil {
			return nil, err
		}
		program, err := engine.FromCompiledPTX(o.file+".ptx", []byte(out.PTX), out.Symbol, out.Name)
		if err != nil {
			return nil, dump.Failed().SaveRefused(out.PTX, err)
		}
		return program, nil
	})
}

// cpuGeneration is what CUDA C++ is compiled for on a CPU device. From sm_90, libraries
// choose instructions that it refuses, such as wgmma.
const cpuGeneration = 89

// commonGeneration returns the newest architecture that every device runs. A device that
// has never opened has no profile, and counts as the oldest.
func (r *Runtime) commonGeneration() int {
	common := engine.Target{}.Generation()
	for i, d := range r.Devices() {
		generation := engine.TargetFor(d.Profile).Generation()
		if d.Profile.IsCPU {
			generation = min(generation, cpuGeneration)
		}
		if i == 0 || generation < common {
			common = generation
		}
	}
	return common
}
