package engine

import (
	"embed"
	"io/fs"
	"slices"
	"unique"

	"github.com/vyre-runtime/vyre/engine/internal/gofiles"
	"github.com/vyre-runtime/vyre/engine/internal/gofront"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// GoOption adjusts how a Go kernel is read.
type GoOption func(*goOptions)

type goOptions struct {
	roots     []gofiles.Root
	constants map[string]any
}

// Imports lets a kernel import packages from fsys. The top folder of fsys is the package importPath, and its
// subfolders are the packages below that path. If importPath is empty, each folder's path is a whole import
// path, as in a vendor folder.
func Imports(importPath string, fsys fs.FS) GoOption {
	return func(o *goOptions) { o.roots = append(o.roots, gofiles.Root{Path: importPath, FS: fsys}) }
}

// Constant fixes a parameter that is a number or a bool. It then folds as a constant does,
// and is no longer one of [Program.Params]. The value is converted as an untyped constant is.
func Constant(param string, value any) GoOption {
	return func(o *goOptions) { o.constants[param] = value }
}

// ownLibraries holds the packages below package kernel, which every kernel can import.
//
//go:embed kernel
var ownLibraries embed.FS

var ownRoot = gofiles.Root{Path: "github.com/vyre-runtime/vyre/engine", FS: ownLibraries}

// FromGo reads a kernel from the source of a Go file. The entry is its name, with type
// arguments if it is generic, as in "Score[float32]". An empty entry picks the only kernel.
// The file's name is used in messages alone.
func FromGo(file string, source []byte, entry string, options ...GoOption) (*Program, error) {
	return fromGoFiles([]gofront.File{{Name: file, Source: source}}, entry, nil, options)
}

// FromGoFS is [FromGo] for a kernel that spans several files of one package. The name is the path in fsys of
// the package's folder, or of the file with the kernel. That file may use what the files beside it declare.
// Errors and traps refer to the folder or file by the name in shown.
//
// If fsys has a go.mod in or above the folder, the kernel can import that module's packages.
// The files can hold any other code that parses: only what the kernel uses has to build, and
// be in the subset.
func FromGoFS(shown string, fsys fs.FS, name, entry string, options ...GoOption) (*Program, error) {
	if fsys == nil {
		return nil, diag.New("the file system is nil", "pass an embed.FS, or os.DirFS of a folder")
	}
	files, err := gofiles.Read(fsys, name, shown)
	if err != nil {
		return nil, err
	}
	return fromGoFiles(files, entry, gofiles.ModuleAround(fsys, name), options)
}

func fromGoFiles(files []gofront.File, entry string, module []gofiles.Root, options []GoOption) (*Program, error) {
	o := goOptions{constants: map[string]any{}}
	for _, option := range options {
		if option != nil {
			option(&o)
		}
	}
	if slices.ContainsFunc(o.roots, func(r gofiles.Root) bool { return r.FS == nil }) {
		return nil, diag.New("the file system to import from is nil", "pass an embed.FS, or os.DirFS of a folder")
	}
	source := &goSource{entry: entry, constants: o.constants, files: internFiles(files), packages: map[string][]internedFile{}}
	find := gofiles.Importer(slices.Concat([]gofiles.Root{ownRoot}, o.roots, module))
	importer := func(importPath string) ([]gofront.File, error) {
		imported, err := find(importPath)
		source.packages[importPath] = internFiles(imported)
		return imported, err
	}
	k, file, err := gofront.Compile(gofront.Request{Files: files, Entry: entry, Importer: importer, Constants: o.constants})
	if err != nil {
		return nil, err
	}
	p := fromTree(file, k)
	p.source = source
	return p, nil
}

// goSource is the source of a Go kernel. It is kept because [Program.FastMath] compiles it again.
type goSource struct {
	entry     string
	constants map[string]any
	files     []internedFile
	packages  map[string][]internedFile
}

// internedFile interns its text, so that the kernels of one file share a copy.
type internedFile struct {
	name    string
	text    unique.Handle[string]
	sibling bool
}

func internFiles(files []gofront.File) (kept []internedFile) {
	for _, f := range files {
		kept = append(kept, internedFile{f.Name, unique.Make(string(f.Source)), f.Sibling})
	}
	return kept
}

func requestFiles(kept []internedFile) (files []gofront.File) {
	for _, f := range kept {
		files = append(files, gofront.File{Name: f.name, Source: []byte(f.text.Value()), Sibling: f.sibling})
	}
	return files
}

func (s *goSource) fastRequest() gofront.Request {
	importer := func(importPath string) ([]gofront.File, error) { return requestFiles(s.packages[importPath]), nil }
	return gofront.Request{Files: requestFiles(s.files), Entry: s.entry, Importer: importer, Constants: s.constants, FastMath: true}
}
