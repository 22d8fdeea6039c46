package vyre

import (
	"context"
	"io/fs"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/engine/ir"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/dump"
	"github.com/vyre-runtime/vyre/internal/host"
	"github.com/vyre-runtime/vyre/internal/nvrtc"
)

// CompileOption adjusts a compile.
type CompileOption func(*compileOptions)

type compileOptions struct {
	file       string
	repeatable bool
	fastMath   bool
	forGo      []engine.GoOption
	// fixesParams means that forGo includes a [Constant].
	fixesParams bool
	forCUDA     []func(*nvrtc.Input)
}

// FileName gives the name by which errors and traps refer to the source. The
// default is "kernel.go", "kernel.cu", "kernel.ptx", or the name given to [Runtime.CompileGoFS].
func FileName(name string) CompileOption {
	return func(o *compileOptions) { o.file = name }
}

// Repeatable declares that the kernel always gives the same outputs for the same
// inputs and shape, whatever the order of its threads.
//
// The runtime works that out by itself for a Go or IR kernel in which it can see no race, no
// order-dependent atomic and no [FastMath] approximation. It treats any other kernel as not
// repeatable, and so takes a checkpoint before a caller sees what the kernel wrote to a [Buffer].
func Repeatable() CompileOption { return func(o *compileOptions) { o.repeatable = true } }

// FastMath trades accuracy for speed in a Go or IR kernel. It fuses multiply-adds,
// and uses the hardware's approximations for float32 division, square roots,
// exponentials, logarithms, powers and trigonometry. Those differ between devices,
// so a kernel that uses one is not taken to be [Repeatable]. For CUDA C++ it means
// --use_fast_math. PTX is refused with an [InputError].
func FastMath() CompileOption { return func(o *compileOptions) { o.fastMath = true } }

// Imports lets a Go kernel import packages from fsys. The top folder of fsys is the package at
// importPath, and its subfolders are the packages below that path. With an empty importPath, each
// folder is named by a whole import path, as in a vendor folder.
func Imports(importPath string, fsys fs.FS) CompileOption {
	return func(o *compileOptions) { o.forGo = append(o.forGo, engine.Imports(importPath, fsys)) }
}

// Constant gives a fixed value to a Go kernel's parameter that is a number or a bool. The compiler
// then optimises it like any constant, and a dispatch passes no argument for it.
func Constant(param string, value any) CompileOption {
	return func(o *compileOptions) {
		o.forGo = append(o.forGo, engine.Constant(param, value))
		o.fixesParams = true
	}
}

func apply[T any, Option ~func(*T)](settings T, options []Option) T {
	for _, option := range options {
		if option != nil {
			option(&settings)
		}
	}
	return settings
}

// CompileGo compiles the kernel called entry from the source of a Go file, which
// a service usually embeds. An empty entry picks the file's only kernel, and a
// generic one is named as in "Score[float32]". It needs no Go toolchain. Package
// engine/kernel describes how to write one.
func (r *Runtime) CompileGo(ctx context.Context, source, entry string, options ...CompileOption) (*Pipeline, error) {
	o := apply(compileOptions{file: "kernel.go"}, options)
	return r.compilePipeline(ctx, o, func() (*engine.Program, error) { return engine.FromGo(o.file, []byte(source), entry, o.forGo...) })
}

// CompileGoFS is [Runtime.CompileGo] for a kernel that spans several files of one
// package, such as those of an [embed.FS]. The name is a folder's, or that of the
// file with the kernel, which may then use what the files beside it declare. If fsys
// has a go.mod in or above the folder, the kernel can import that module's packages.
func (r *Runtime) CompileGoFS(ctx context.Context, fsys fs.FS, name, entry string, options ...CompileOption) (*Pipeline, error) {
	o := apply(compileOptions{file: name}, options)
	return r.compilePipeline(ctx, o, func() (*engine.Program, error) { return engine.FromGoFS(o.file, fsys, name, entry, o.forGo...) })
}

// CompileIR compiles a kernel that was built with package engine/ir.
func (r *Runtime) CompileIR(ctx context.Context, kernel *ir.Kernel, options ...CompileOption) (*Pipeline, error) {
	return r.compilePipeline(ctx, apply(compileOptions{}, options), func() (*engine.Program, error) { return engine.FromIR(kernel) })
}

// CompilePTX compiles the kernel called entry from PTX, such as nvcc's. An empty
// entry picks the module's only kernel.
func (r *Runtime) CompilePTX(ctx context.Context, ptx, entry string, options ...CompileOption) (*Pipeline, error) {
	o := apply(compileOptions{file: "kernel.ptx"}, options)
	return r.compilePipeline(ctx, o, func() (*engine.Program, error) {
		program, err := engine.FromPTX(o.file, []byte(ptx), entry)
		if err != nil {
			return nil, dump.Failed().SaveRefused(ptx, err)
		}
		return program, nil
	})
}

func (r *Runtime) compilePipeline(ctx context.Context, o compileOptions, read func() (*engine.Program, error)) (*Pipeline, error) {
	if r == nil {
		return nil, errNilRuntime
	}
	kernel, err := r.host.Compile(ctx, host.CompileOptions{Repeatable: o.repeatable}, func() (*engine.Program, error) { return o.program(read) })
	if err != nil {
		return nil, err
	}
	p := &Pipeline{kernel, r}
	host.ReleaseWhenCollected(r.host, p, kernel)
	return p, nil
}

// program reads a kernel, and applies the options or refuses those that do not suit its language.
func (o *compileOptions) program(read func() (*engine.Program, error)) (*engine.Program, error) {
	if o.forCUDA != nil {
		return nil, errOnlyForCUDA
	}
	program, err := read()
	switch {
	case err != nil:
		return nil, err
	case o.fixesParams && !program.IsGo():
		return nil, diag.New("vyre.Constant applies only to Go kernels", "leave it out, and pass the value as an argument")
	case o.fastMath:
		return program.FastMath()
	}
	return program, nil
}
