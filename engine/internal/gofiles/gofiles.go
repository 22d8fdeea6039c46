// Package gofiles finds the source files of a Go kernel, and of the packages that it imports.
package gofiles

import (
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/vyre-runtime/vyre/engine/internal/gofront"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// The limits on the files of one kernel. Siblings beyond them are left out.
const (
	maxFiles = 1024
	maxBytes = 64 << 20
)

// Read returns the Go files of the folder called name. If name is a file, Read returns it first and then its
// siblings, which are the other Go files of its folder. Messages refer to name by the text in shown.
func Read(fsys fs.FS, name, shown string) ([]gofront.File, error) {
	r := reader{fsys: fsys, room: maxBytes}
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return nil, unreadable(shown, err)
	}
	folder := name
	prefix := strings.TrimPrefix(strings.TrimRight(shown, `/\`)+"/", "./")
	if !info.IsDir() {
		if err := r.add(name, shown, false); err != nil {
			return nil, err
		}
		folder = path.Dir(name)
		prefix = shown[:strings.LastIndexAny(shown, `/\`)+1]
	}
	areSiblings := !info.IsDir()
	entries, err := fs.ReadDir(fsys, folder)
	if err != nil && !areSiblings {
		return nil, unreadable(shown, err)
	}
	for _, entry := range entries {
		file := path.Join(folder, entry.Name())
		if !isSource(entry) || file == name {
			continue
		}
		// A sibling that cannot be read is left out. A kernel that needs it will say what is undefined.
		if err := r.add(file, prefix+entry.Name(), areSiblings); err != nil && !areSiblings {
			return nil, err
		}
	}
	if len(r.files) == 0 {
		return nil, diag.At(shown, 0, "the folder has no Go files", "name the folder or the file that holds the kernel")
	}
	return r.files, nil
}

// GeneratedFile is the name of the file of launch functions that "vyre-runtime generate" writes.
const GeneratedFile = "vyre_gen.go"

// isSource reports whether an entry is a Go file to read. It skips the files that the go command skips, and the
// generated file, which no kernel needs.
func isSource(entry fs.DirEntry) bool {
	name := entry.Name()
	isHidden := strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_")
	if entry.IsDir() || isHidden || name == GeneratedFile {
		return false
	}
	return strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go")
}

type reader struct {
	fsys  fs.FS
	files []gofront.File
	room  int64 // the bytes that may still be read
}

func (r *reader) add(name, shown string, sibling bool) error {
	info, err := fs.Stat(r.fsys, name)
	switch {
	case err != nil:
		return unreadable(shown, err)
	case !info.Mode().IsRegular():
		return diag.At(shown, 0, "it is not a regular file", "name a Go file, or a folder of them")
	case info.Size() > r.room || len(r.files) == maxFiles:
		return diag.At(shown, 0, fmt.Sprintf("the kernel's package has more than %d files or %d MiB", maxFiles, maxBytes>>20),
			"move the kernel to a package of its own")
	}
	file, err := r.fsys.Open(name)
	if err != nil {
		return unreadable(shown, err)
	}
	defer file.Close()
	source, err := io.ReadAll(io.LimitReader(file, r.room))
	if err != nil {
		return unreadable(shown, err)
	}
	r.files = append(r.files, gofront.File{Name: shown, Source: source, Sibling: sibling})
	r.room -= int64(len(source))
	return nil
}

func unreadable(shown string, err error) error {
	if known, ok := err.(*diag.Error); ok { //nolint:errorlint // only this package's own is passed on as it is
		return known
	}
	return &diag.Error{File: shown, Message: "cannot read the kernel: " + err.Error(), Fix: "correct its path or its permissions", Err: err}
}
