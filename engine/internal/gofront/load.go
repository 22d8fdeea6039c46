package gofront

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/build/constraint"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
	"github.com/vyre-runtime/vyre/internal/textfile"
)

const (
	maxSourceBytes  = 1 << 20
	maxPackageBytes = 4 << 20
	maxFiles        = 1000
	maxMessageBytes = 400
)

// unit is source that is type-checked together: one package of the library, or the user's package with all those
// that it imports.
type unit struct {
	fset  *token.FileSet
	files []*source
	bytes int // of the files
	root  *userPackage
	pkg   *types.Package // the root's
	info  *types.Info

	importer Importer
	// packages holds the imported packages by path. The value is nil if the importer has no such package.
	packages map[string]*userPackage
	// ownPackages holds the packages that were checked as part of this unit.
	ownPackages map[*types.Package]bool
	blocks      map[*ast.FuncDecl]*blockDirective

	index
	// typeErrors are the type errors, in source order. Only those in code that a kernel uses are reported.
	typeErrors []types.Error
	// skipped is why a sibling file or a file of an imported package had to be left out, or nil.
	skipped error
}

type source struct {
	File
	syntax *ast.File
	pkg    *userPackage
	// imports is filled by importsOf.
	imports map[string][]*userPackage
}

func newUnit(importPath string) *unit {
	return &unit{
		fset: token.NewFileSet(), root: &userPackage{path: importPath},
		packages: map[string]*userPackage{}, ownPackages: map[*types.Package]bool{}, blocks: map[*ast.FuncDecl]*blockDirective{},
	}
}

// load reads the user's files, or refuses them.
func load(r Request) (*unit, entryName) {
	u := newUnit("kernels")
	u.importer = r.Importer
	for _, f := range r.Files {
		if !f.Sibling {
			u.add(f, len(r.Files) > 1)
		}
	}
	if len(u.files) == 0 {
		refuse(tree.Position{}, "there is no Go file to find a kernel in", "pass at least one that is neither a sibling nor ignored by a build constraint")
	}
	for _, f := range r.Files {
		if f.Sibling {
			u.skipped = cmp.Or(u.skipped, catchRefusal(func() { u.add(f, true) }))
		}
	}
	entry := u.parseEntry(r.Entry)
	prepare := func() {
		u.prune(entry)
		u.limitTypeChecking(entry)
	}
	if err := catchRefusal(prepare); err != nil {
		u.skipped = err
		u.dropSiblings()
		prepare()
	}
	u.check()
	return u, entry
}

// dropSiblings removes the sibling files, and the imported packages with them.
func (u *unit) dropSiblings() {
	u.files = slices.DeleteFunc(u.files, func(f *source) bool { return f.Sibling })
	u.bytes = 0
	for _, f := range u.files {
		f.imports = nil
		u.bytes += len(f.Source)
	}
	clear(u.packages)
}

func decodeText(f File) []byte {
	at := tree.Position{File: f.Name}
	if len(f.Source) > maxSourceBytes {
		refuse(at, fmt.Sprintf("the file has %d bytes, over the limit of %d", len(f.Source), maxSourceBytes), "split it, and pass large tables as slices")
	}
	text := textfile.Text(f.Source)
	if bytes.IndexByte(text, 0) >= 0 {
		refuse(at, "the file is binary, or UTF-16 with no byte-order mark", "save it as UTF-8")
	}
	return text
}

func (u *unit) parse(f File) *source {
	f.Source = decodeText(f)
	u.bytes += len(f.Source)
	if u.bytes > maxPackageBytes || len(u.files) == maxFiles {
		refuse(tree.Position{File: f.Name}, fmt.Sprintf("the package, with those that it imports, is over the limit of %d bytes or %d files", maxPackageBytes, maxFiles),
			"keep the kernels in a package of their own")
	}
	base := u.fset.Base()
	// A string, because the parser would read a nil slice from the disk.
	syntax, err := parser.ParseFile(u.fset, f.Name, string(f.Source), parser.SkipObjectResolution|parser.ParseComments)
	if err != nil {
		at := tree.Position{File: f.Name}
		message := err.Error()
		if list := (scanner.ErrorList{}); errors.As(err, &list) && len(list) > 0 {
			first := slices.MinFunc(list, func(a, b *scanner.Error) int { return a.Pos.Offset - b.Pos.Offset })
			at = u.position(token.Pos(base + first.Pos.Offset))
			message = first.Msg
		}
		refuse(at, "syntax error: "+brief(message), "correct the file, which has to be valid Go")
	}
	u.limitSyntaxDepth(syntax)
	return &source{File: f, syntax: syntax, pkg: u.root}
}

// add parses a file, and keeps it if it belongs to the root package. A file with "//go:build ignore" is kept
// only if it is the first, and either is the only file or seems to hold a kernel.
func (u *unit) add(f File, oneOfMany bool) {
	parsed := u.parse(f)
	switch syntax := parsed.syntax; {
	case len(u.files) == 0 && (!oneOfMany || seemsToHoldKernel(parsed)):
		u.files = append(u.files, parsed)
	case isIgnored(syntax):
	case len(u.files) == 0 || syntax.Name.Name == u.files[0].syntax.Name.Name:
		u.files = append(u.files, parsed)
	case !f.Sibling && !strings.HasSuffix(syntax.Name.Name, "_test"):
		refuse(u.position(syntax.Name.Pos()), fmt.Sprintf("the file is in package %s, and %s is in package %s",
			brief(syntax.Name.Name), u.files[0].Name, brief(u.files[0].syntax.Name.Name)), "pass the files of one package")
	}
}

// seemsToHoldKernel reports whether a file seems to hold a kernel.
func seemsToHoldKernel(f *source) bool {
	return slices.ContainsFunc(functions([]*source{f}), func(decl *ast.FuncDecl) bool { return kernelScore(decl) >= 2 })
}

// isIgnored reports whether a file has "//go:build ignore", as a program that lies in a package's folder does.
func isIgnored(file *ast.File) bool {
	for _, group := range file.Comments {
		for _, line := range group.List {
			if line.Pos() < file.Package && constraint.IsGoBuild(line.Text) {
				return strings.TrimSpace(strings.TrimPrefix(line.Text, "//go:build")) == "ignore"
			}
		}
	}
	return false
}

// position converts pos. It ignores //line comments, which would name other files.
func (u *unit) position(pos token.Pos) tree.Position {
	p := u.fset.PositionFor(pos, false)
	return tree.Position{File: p.Filename, Line: p.Line, Column: p.Column}
}
