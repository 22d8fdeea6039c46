package gofront

import (
	"go/types"
	"slices"
)

// Outline is what a package declares.
type Outline struct {
	Name string
	// Names are all that the package declares at package level.
	Names   []string
	Kernels []*types.Func
}

// ReadOutline lists the kernels in a package's files. It compiles none, and reads no import.
func ReadOutline(files []File) (outline Outline, err error) {
	r := Request{Files: files, Entry: "-"} // No function has this name, so no body is checked.
	defer recoverRefusal(r, &err)
	u, _ := load(r)
	outline = Outline{Name: u.pkg.Name(), Names: u.pkg.Scope().Names()}
	for _, decl := range functions(u.files) {
		if u.whyNotKernel(decl) == "" {
			outline.Kernels = append(outline.Kernels, u.info.Defs[decl.Name].(*types.Func))
		}
	}
	return outline, nil
}

// Description is what generated code needs to know about a kernel.
type Description struct {
	// Package is the kernel's own.
	Package *types.Package
	// Params are the parameters after the thread, with the type arguments substituted.
	Params []*types.Var
	// Files are the files that the kernel cannot be compiled without.
	Files []NeededFile
}

// NeededFile is a source file, as UTF-8 with LF line endings.
type NeededFile struct {
	File
	// ImportPath is empty for a file of the kernel's own package.
	ImportPath string
}

// Describe compiles a kernel as [Compile] does, and returns its description.
func Describe(r Request) (d Description, err error) {
	defer recoverRefusal(r, &err)
	u, entry := load(r)
	spec := u.resolveKernel(entry, r)
	u.compile(spec, r.FastMath)

	signature := u.signature(spec.decl)
	if entry.instance != nil {
		signature = u.instanceOf(entry).Type.(*types.Signature)
	}
	params := slices.Collect(signature.Params().Variables())
	return Description{Package: u.pkg, Params: params[1:], Files: u.neededFiles()}, nil
}

// neededFiles returns the files that declare something which the kernel uses. The methods of a type that it uses
// count too, since a constraint can ask for a method that is never called.
func (u *unit) neededFiles() (files []NeededFile) {
	isNeeded := map[string]bool{}
	for object, syntax := range u.declarations {
		if u.validated[object] || u.validated[receiverType(object)] {
			isNeeded[u.position(syntax[0].Pos()).File] = true
		}
	}
	for _, f := range u.files {
		if !isNeeded[f.Name] {
			continue
		}
		needed := NeededFile{File: f.File}
		if f.pkg != u.root {
			needed.ImportPath = f.pkg.path
		}
		files = append(files, needed)
	}
	return files
}

// receiverType returns the type that a method belongs to. Any other object stands for itself.
func receiverType(object types.Object) types.Object {
	method, isFunction := object.(*types.Func)
	if !isFunction || method.Signature().Recv() == nil {
		return object
	}
	receiver := types.Unalias(method.Signature().Recv().Type())
	if pointer, isPointer := receiver.(*types.Pointer); isPointer {
		receiver = types.Unalias(pointer.Elem())
	}
	if named, isNamed := receiver.(*types.Named); isNamed {
		return named.Obj()
	}
	return object
}
