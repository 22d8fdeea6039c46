package generate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/mod/module"

	"github.com/vyre-runtime/vyre/engine/internal/gofiles"
	"github.com/vyre-runtime/vyre/engine/internal/gofront"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// packageFinder asks the go command where packages are. So it follows go.mod, go.work and
// the vendor folder exactly as a build does.
type packageFinder struct {
	ctx context.Context
	// folder is the folder that holds the kernels.
	folder string
	known  map[string]foundPackage
}

type foundPackage struct {
	files []gofront.File
	err   error
}

// listedPackage is a part of what "go list -json" prints.
type listedPackage struct {
	ImportPath string
	Dir        string
	Standard   bool
	Error      *struct{ Err string }
}

func newPackageFinder(ctx context.Context, folder string) *packageFinder {
	return &packageFinder{ctx: ctx, folder: folder, known: map[string]foundPackage{}}
}

// ownImportPath returns the import path of the kernels' package.
func (f *packageFinder) ownImportPath() (string, error) {
	listed, err := f.list(".")
	if err != nil {
		return "", err
	}
	if module.CheckImportPath(listed.ImportPath) != nil {
		return "", diag.At(f.folder, 0, "the folder is not a package of a Go module", `run "go mod init" in it or above it`)
	}
	return listed.ImportPath, nil
}

// read is a [gofront.Importer]. The compiler reports its error only if a kernel uses the package.
func (f *packageFinder) read(importPath string) ([]gofront.File, error) {
	found, isKnown := f.known[importPath]
	if !isKnown {
		found.files, found.err = f.find(importPath)
		f.known[importPath] = found
	}
	return found.files, found.err
}

func (f *packageFinder) find(importPath string) ([]gofront.File, error) {
	if module.CheckImportPath(importPath) != nil || strings.Contains(importPath, "...") {
		return nil, nil
	}
	listed, err := f.list(importPath)
	switch {
	case err != nil:
		return nil, err
	case listed.Standard:
		return nil, nil // The compiler has its own copy of what a kernel can use.
	case listed.Dir == "" && listed.Error != nil:
		return nil, diag.At(f.folder, 0, fmt.Sprintf("cannot find the imported package %s: %s", quoteUser(importPath), oneLine(listed.Error.Err)),
			`correct the import, or run "go mod tidy"`)
	case listed.Dir == "":
		return nil, nil
	}
	return gofiles.Importer([]gofiles.Root{{Path: importPath, FS: os.DirFS(listed.Dir)}})(importPath)
}

func (f *packageFinder) list(importPath string) (listed listedPackage, err error) {
	command := exec.CommandContext(f.ctx, "go", "list", "-e", "-find", "-json=ImportPath,Dir,Standard,Error", "--", importPath)
	command.Dir = f.folder
	out, err := command.Output()
	if exit, isExit := errors.AsType[*exec.ExitError](err); isExit {
		return listed, diag.At(f.folder, 0, "go list failed: "+oneLine(string(exit.Stderr)), `keep the kernels in a Go module, in which "go list" works`)
	}
	if err == nil {
		err = json.Unmarshal(out, &listed)
	}
	if err != nil {
		return listed, diag.At(f.folder, 0, "cannot run go list: "+err.Error(), "install Go, and put the go command on PATH")
	}
	return listed, nil
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
