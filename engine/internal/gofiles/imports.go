package gofiles

import (
	"bytes"
	"go/build"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/vyre-runtime/vyre/engine/internal/gofront"
	"github.com/vyre-runtime/vyre/internal/gomodule"
	"github.com/vyre-runtime/vyre/internal/textfile"
)

// Root is a tree of packages, whose top folder has the import path Path.
type Root = gomodule.Root

// ModuleAround returns the packages of the module that a file or a folder of fsys is in, if any.
func ModuleAround(fsys fs.FS, name string) []Root {
	for folder := name; ; folder = path.Dir(folder) {
		if top, err := fs.Sub(fsys, folder); err == nil {
			if roots := gomodule.At(top); roots != nil {
				return roots
			}
		}
		if folder == path.Dir(folder) {
			return nil
		}
	}
}

// Importer takes each package from the first root that has it. Messages name its files
// by its import path.
func Importer(roots []Root) gofront.Importer {
	r := reader{room: maxBytes} // for all the packages together
	return func(importPath string) ([]gofront.File, error) {
		for _, root := range roots {
			folder, ok := folderOf(root, importPath)
			if !ok {
				continue
			}
			// As in the go command, a folder that cannot be listed counts as empty.
			entries, _ := fs.ReadDir(root.FS, folder)
			r.fsys, r.files = root.FS, nil
			for _, entry := range entries {
				if !isSource(entry) || !isPortable(root.FS, folder, entry.Name()) {
					continue
				}
				if err := r.add(path.Join(folder, entry.Name()), importPath+"/"+entry.Name(), false); err != nil {
					return nil, err
				}
			}
			if len(r.files) > 0 {
				return r.files, nil
			}
		}
		return nil, nil
	}
}

// isPortable reports whether a file's build constraints hold. A library can have code for some processors,
// often in assembly, beside a version in plain Go. To get the plain version, the constraints are evaluated for
// a 64-bit processor that libraries have no special code for, with the tags that ask for plain Go.
func isPortable(fsys fs.FS, folder, name string) bool {
	target := build.Context{
		GOOS:        "linux",
		GOARCH:      "mips64le",
		Compiler:    "gc",
		BuildTags:   []string{"purego", "noasm"},
		ReleaseTags: build.Default.ReleaseTags,
		JoinPath:    path.Join,
		OpenFile:    func(name string) (io.ReadCloser, error) { return readHead(fsys, name) },
	}
	matches, err := target.MatchFile(folder, name)
	return matches || err != nil // The compiler reports a file that cannot be read or parsed.
}

// readHead returns the start of a file, which has its build constraints.
func readHead(fsys fs.FS, name string) (io.ReadCloser, error) {
	const headBytes = 64 << 10
	if info, err := fs.Stat(fsys, name); err != nil || !info.Mode().IsRegular() {
		return nil, fs.ErrInvalid // Opening a pipe could block.
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), headBytes))
	return io.NopCloser(bytes.NewReader(head)), err
}

func folderOf(root Root, importPath string) (folder string, ok bool) {
	top := strings.TrimSuffix(root.Path, "/")
	switch {
	case !fs.ValidPath(importPath):
		return "", false
	case top == "":
		return importPath, true
	case top == importPath:
		return ".", true
	}
	return strings.CutPrefix(importPath, top+"/")
}
