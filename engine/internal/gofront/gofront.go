// Package gofront compiles a kernel written in Go to the IR. It needs no Go toolchain: the standard packages that a
// kernel can import are declared in library/.
//
// Every call is inlined, and every generic function is compiled for its type arguments. A variable is split into
// cells, one for each scalar, pointer or slice in it, and each cell becomes variables of the IR. Only arrays of
// plain data lie in memory. A pointer carries the set of places that it can point to, so most pointers cost nothing
// at run time.
//
// That set can depend on assignments later in the source. So the kernel is compiled in passes, until a pass learns
// nothing new about its pointers.
package gofront

import (
	"fmt"
	"go/ast"
	"go/types"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

const (
	// maxSteps bounds the statements and expressions visited in a pass, since
	// inlining can multiply even code that makes no nodes.
	maxSteps = 10 * tree.MaxNodes
	// maxPasses bounds how often a kernel is compiled to learn about its pointers.
	maxPasses = 16
)

// File is one source file of a package.
type File struct {
	Name   string
	Source []byte
	// Sibling marks a file that is read only for the declarations that the other files use. Kernels are not
	// looked for in it.
	Sibling bool
}

// Request is a kernel to compile.
type Request struct {
	Files []File
	// Entry is the kernel's name, with its type arguments if it is generic. It can be
	// empty if there is only one kernel.
	Entry string
	// Importer, which can be nil, supplies the packages that are not in the library.
	Importer Importer
	// Constants holds the values of the parameters that are fixed, by name.
	Constants map[string]any
	// FastMath replaces math functions with the hardware's approximations. The caller then has to pass the
	// kernel to optimize.FastMath.
	FastMath bool
}

// Compile returns the kernel and the name of its file. Its errors are of type *diag.Error.
func Compile(r Request) (k *tree.Kernel, file string, err error) {
	defer recoverRefusal(r, &err)
	u, entry := load(r)
	spec := u.resolveKernel(entry, r)
	return u.compile(spec, r.FastMath), u.position(spec.decl.Name.Pos()).File, nil
}

// resolveKernel finds the kernel that a request names, with its type arguments and its block.
func (u *unit) resolveKernel(entry entryName, r Request) kernelSpec {
	decl := u.findKernel(entry.name)
	u.requireValid(u.info.Defs[decl.Name])
	spec := kernelSpec{
		decl:      decl,
		name:      decl.Name.Name,
		typeArgs:  u.typeArguments(decl, entry),
		block:     u.declaredBlock(decl, r.Constants),
		constants: r.Constants,
	}
	if entry.instance != nil {
		spec.name = types.ExprString(entry.instance)
	}
	return spec
}

// compile repeats passes over the kernel until one learns nothing new about its pointers.
func (u *unit) compile(spec kernelSpec, fastMath bool) *tree.Kernel {
	facts := &pointerFacts{targets: map[int]pointsTo{}, escapes: map[int]bool{}}
	for pass, steps := 0, 0; pass < maxPasses && steps < 3*maxSteps; pass++ {
		facts.changed = false
		c := newCompiler(u, spec, facts)
		c.fastMath = fastMath
		completed := c.pass(spec)
		steps += c.steps
		if !completed {
			continue
		}
		k, err := c.b.Finish()
		if err != nil {
			panic(refusal{err})
		}
		if !facts.changed {
			k.Body = append(c.prologue, k.Body...)
			return k
		}
	}
	refuse(u.position(spec.decl.Name.Pos()),
		fmt.Sprintf("the kernel passes a pointer, slice or function through too long a chain of variables: the limit is %d, or less in a very large kernel", maxPasses),
		"store indexes in some of those variables instead")
	return nil
}

// kernelSpec is a kernel's function, and everything else that is needed to compile it.
type kernelSpec struct {
	decl      *ast.FuncDecl
	name      string
	typeArgs  []types.Type
	block     [3]int
	constants map[string]any
}
