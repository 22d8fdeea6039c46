package gofront

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

const kernelSignatureFix = "declare it as in func Name(t *kernel.Thread, data []float32), importing " + kernelPath

// maxFragmentBytes bounds an entry's name, and a directive.
const maxFragmentBytes = 1000

// entryName is the kernel that a caller asks for.
type entryName struct {
	name string
	// instance is set if it has type arguments, as in Score[float32].
	instance ast.Expr
}

// parseFragment parses a short expression. It returns nil if text is not one.
func (u *unit) parseFragment(file, text string) ast.Expr {
	if len(text) > maxFragmentBytes || strings.Contains(text, "{") {
		return nil
	}
	e, err := parser.ParseExprFrom(u.fset, file, text, parser.SkipObjectResolution)
	if err != nil {
		return nil
	}
	return e
}

func (u *unit) parseEntry(entry string) entryName {
	if !strings.Contains(entry, "[") {
		return entryName{name: entry}
	}
	instance := u.parseFragment(u.files[0].Name, entry)
	name, ok := withoutTypeArguments(instance).(*ast.Ident)
	if !ok {
		refuse(tree.Position{File: u.files[0].Name}, fmt.Sprintf("%q is not the name of a kernel", brief(entry)), "write it as in Score, or Score[float32] for a generic one")
	}
	return entryName{name.Name, instance}
}

// typeArguments returns the type arguments that the entry gives the kernel, including any that are inferred
// from them.
func (u *unit) typeArguments(decl *ast.FuncDecl, entry entryName) (arguments []types.Type) {
	at := u.position(decl.Name.Pos())
	name := brief(decl.Name.Name)
	switch isGeneric := decl.Type.TypeParams != nil; {
	case isGeneric && entry.instance == nil:
		refuse(at, name+" is generic", "name an instance as the entry, such as "+name+"[float32]")
	case !isGeneric && entry.instance != nil:
		refuse(at, name+" is not generic", "set the entry to "+name)
	case !isGeneric:
		return nil
	}
	// The entry sees the imports of the kernel's file.
	if err := types.CheckExpr(u.fset, u.pkg, decl.Pos(), entry.instance, u.info); err != nil {
		problem, _ := errors.AsType[types.Error](err)
		refuse(at, fmt.Sprintf("%s is not an instance of %s: %s", brief(types.ExprString(entry.instance)), name, brief(problem.Msg)),
			"give it types that its file can name, and that satisfy its constraints")
	}
	u.requireValidNamesIn(entry.instance)
	return slices.Collect(u.instanceOf(entry).TypeArgs.Types())
}

// instanceOf returns the instance that a generic entry names, once that has been checked.
func (u *unit) instanceOf(entry entryName) types.Instance {
	return u.info.Instances[nameOf(withoutTypeArguments(entry.instance))]
}

// requireValidNamesIn calls requireValid for each declaration that an expression refers to.
func (u *unit) requireValidNamesIn(e ast.Expr) {
	for node := range ast.Preorder(e) {
		switch node := node.(type) {
		case *ast.Ident:
			u.requireValid(u.info.Uses[node])
		case *ast.SelectorExpr:
			u.refuseUnavailablePackage(node)
		}
	}
}

// functions returns the functions that the files declare. It leaves out methods, and sibling files.
func functions(files []*source) (decls []*ast.FuncDecl) {
	for _, f := range files {
		for _, d := range f.syntax.Decls {
			if decl, ok := d.(*ast.FuncDecl); ok && decl.Recv == nil && !f.Sibling {
				decls = append(decls, decl)
			}
		}
	}
	return decls
}

func (u *unit) findKernel(entry string) *ast.FuncDecl {
	var kernels []*ast.FuncDecl
	var names []string
	var nearMiss *ast.FuncDecl
	var plain []*ast.FuncDecl
	for _, decl := range functions(u.files) {
		if u.whyNotKernel(decl) == "" {
			kernels = append(kernels, decl)
			names = append(names, decl.Name.Name)
			if decl.Type.TypeParams == nil {
				plain = append(plain, decl)
			}
			if decl.Name.Name == entry {
				return decl
			}
		} else if decl.Name.Name == entry || (entry == "" && looksMoreLikeKernel(decl, nearMiss)) {
			nearMiss = decl
		}
	}
	file := tree.Position{File: u.files[0].Name}
	what := "file"
	if len(u.files) > 1 && !u.files[1].Sibling {
		what = "package"
	}
	choices := "set the entry to one of " + brief(strings.Join(names, ", "))
	switch {
	case nearMiss != nil && (entry != "" || len(kernels) == 0):
		u.refuseTypeErrorIn(nearMiss.Type)
		refuse(u.position(nearMiss.Name.Pos()), fmt.Sprintf("%s is not a kernel: %s", brief(nearMiss.Name.Name), u.whyNotKernel(nearMiss)), kernelSignatureFix)
	case len(kernels) == 0:
		refuse(file, "the "+what+" has no kernel", kernelSignatureFix)
	case entry != "":
		refuse(file, fmt.Sprintf("the %s has no kernel called %q", what, brief(entry)), choices)
	case len(plain) == 1:
		return plain[0]
	case len(kernels) > 1:
		refuse(file, fmt.Sprintf("the %s has %d kernels", what, len(kernels)), choices)
	}
	return kernels[0]
}

// looksMoreLikeKernel reports whether decl has a higher kernelScore than other, which can be nil.
func looksMoreLikeKernel(decl, other *ast.FuncDecl) bool {
	return other == nil || kernelScore(decl) > kernelScore(other)
}

// kernelScore rates from its syntax how much a function looks like a kernel.
func kernelScore(decl *ast.FuncDecl) (score int) {
	if decl.Name.IsExported() {
		score++
	}
	if params := decl.Type.Params.List; len(params) > 0 && strings.HasSuffix(types.ExprString(params[0].Type), "Thread") {
		score += 2
	}
	return score
}

func (u *unit) whyNotKernel(decl *ast.FuncDecl) string {
	switch signature := u.signature(decl); {
	case signature == nil:
		return "its name is declared twice"
	case signature.Params().Len() == 0 || !isThread(signature.Params().At(0).Type()):
		return "its first parameter is not a *kernel.Thread"
	case !decl.Name.IsExported():
		return "it is not exported"
	case signature.Results().Len() > 0:
		return "it returns a value, where a kernel writes its results to a slice"
	default:
		return ""
	}
}

func isThread(t types.Type) bool {
	pointer, ok := t.Underlying().(*types.Pointer)
	if !ok {
		return false
	}
	named, ok := types.Unalias(pointer.Elem()).(*types.Named)
	return ok && named.Obj().Name() == "Thread" && named.Obj().Pkg() != nil && named.Obj().Pkg().Path() == kernelPath
}
