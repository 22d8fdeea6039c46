package gofront

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
	"github.com/vyre-runtime/vyre/internal/textfile"
)

// Importer returns the files of a package, or none if it does not know the path.
type Importer func(importPath string) ([]File, error)

// userPackage is the kernel's own package, or one that it imports.
type userPackage struct {
	path, name string
	// unread holds an imported package's files until the kernel turns out to use it.
	unread []File
	// failure is why the package cannot be used, or nil.
	failure error

	types    *types.Package
	checking bool
}

var majorVersion = regexp.MustCompile(`[/.]v\d+$`)

func likelyName(importPath string) string {
	return strings.TrimPrefix(path.Base(majorVersion.ReplaceAllString(importPath, "")), "go-")
}

// importsOf returns the packages that a file imports under a name, apart from the library's.
func (u *unit) importsOf(f *source, name string) (packages []*userPackage) {
	if f.imports != nil {
		return f.imports[name]
	}
	f.imports = map[string][]*userPackage{}
	for _, spec := range f.syntax.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		if spec.Name.String() == "_" || isImportable(importPath) {
			continue
		}
		p := u.findPackage(importPath)
		if p == nil {
			continue
		}
		as := p.name
		if spec.Name != nil {
			as = spec.Name.Name
		}
		f.imports[as] = append(f.imports[as], p)
	}
	return f.imports[name]
}

// findPackage asks the importer for a package, once for each path. It returns nil if there is no such package.
func (u *unit) findPackage(importPath string) *userPackage {
	if p, asked := u.packages[importPath]; asked || u.importer == nil {
		return p
	}
	files, err := u.importer(importPath)
	if err == nil && len(files) == 0 {
		u.packages[importPath] = nil
		return nil
	}
	p := &userPackage{path: importPath, name: likelyName(importPath), unread: files, failure: err}
	for _, f := range files {
		clause, err := parser.ParseFile(token.NewFileSet(), f.Name, string(textfile.Text(f.Source)), parser.PackageClauseOnly|parser.ParseComments)
		if err == nil && !isIgnored(clause) {
			p.name = clause.Name.Name
			break
		}
	}
	u.packages[importPath] = p
	return p
}

// open parses the files of an imported package, and returns them. It returns none the second time.
func (u *unit) open(p *userPackage) (opened []*source) {
	var firstFailure error
	for _, f := range p.unread {
		f.Sibling = true
		err := catchRefusal(func() {
			parsed := u.parse(f)
			if !isIgnored(parsed.syntax) && parsed.syntax.Name.Name == p.name {
				parsed.pkg = p
				opened = append(opened, parsed)
				u.files = append(u.files, parsed)
			}
		})
		firstFailure = cmp.Or(firstFailure, err)
	}
	if len(opened) == 0 {
		p.failure = cmp.Or(p.failure, firstFailure)
	}
	p.unread = nil
	u.skipped = cmp.Or(u.skipped, firstFailure)
	return opened
}

// Import implements [types.Importer]. It fails for a package whose source is not available. go/types then
// accepts every use of that package, and the compiler refuses only the uses that a kernel reaches.
func (u *unit) Import(importPath string) (*types.Package, error) {
	switch {
	case isImportable(importPath):
		return libraries[importPath]().pkg, nil
	case importPath == "unsafe":
		return types.Unsafe, nil
	}
	p := u.packages[importPath]
	if p == nil {
		return types.NewPackage(importPath, likelyName(importPath)), errors.ErrUnsupported
	}
	if p.checking {
		p.failure = tree.Position{File: u.files[0].Name}.Error(fmt.Sprintf("the package %q imports itself, directly or indirectly", brief(importPath)),
			"break the cycle of imports, as Go requires")
	}
	if p.failure != nil || p.unread != nil {
		return types.NewPackage(importPath, p.name), errors.ErrUnsupported
	}
	if p.types == nil {
		u.checkPackage(p)
	}
	return p.types, nil
}

// refuseUnavailablePackage refuses a use of a package that is not in the library, and whose source was not supplied.
func (u *unit) refuseUnavailablePackage(use *ast.SelectorExpr) {
	name, _ := use.X.(*ast.Ident)
	pkg, ok := u.info.Uses[name].(*types.PkgName)
	if !ok || isImportable(pkg.Imported().Path()) || u.ownPackages[pkg.Imported()] {
		return
	}
	importPath := pkg.Imported().Path()
	if p := u.packages[importPath]; p != nil && p.failure != nil {
		panic(refusal{p.failure})
	}
	refuse(u.position(use.Pos()), brief(fmt.Sprintf("%s.%s, of the package %q imported on line %d,",
		name.Name, use.Sel.Name, importPath, u.position(pkg.Pos()).Line))+" is not supported in a kernel",
		"of the standard library, use only "+standardLibrary+"; supply the source of any other package by the module's go.mod, or by vyre.Imports")
}
