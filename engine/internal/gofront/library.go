package gofront

import (
	"embed"
	"errors"
	"io/fs"
	"path"
	"sync"

	"github.com/vyre-runtime/vyre/engine/internal/portable"
)

const (
	kernelPath   = "github.com/vyre-runtime/vyre/engine/kernel"
	complexPath  = "math/cmplx"
	portablePath = "github.com/vyre-runtime/vyre/engine/internal/portable"
)

// Each file declares all that its package exports, which a test checks. A
// function is an intrinsic, or else is inlined: from its own body, or from the
// function of the same name in package portable. Any other is refused.
//
//go:embed library
var libraryFiles embed.FS

// standardLibrary lists the standard packages that a kernel can import, for use in messages.
const standardLibrary = "math, math/bits, math/cmplx, cmp, iter and sync/atomic"

// libraries holds a loader for each package of the library. A package is type-checked on first use, and only
// read after that.
var libraries = map[string]func() *unit{}

func init() {
	for _, importPath := range []string{kernelPath, "sync/atomic", "math", "math/bits", complexPath, "cmp", "iter"} {
		libraries[importPath] = sync.OnceValue(func() *unit {
			return loadLibrary(importPath, libraryFiles, "library/"+path.Base(importPath)+".go.txt")
		})
	}
	libraries[portablePath] = sync.OnceValue(func() *unit { return loadLibrary(portablePath, portable.Source, "*.go") })
}

func isImportable(importPath string) bool {
	return libraries[importPath] != nil && importPath != portablePath
}

func loadLibrary(importPath string, files fs.FS, pattern string) *unit {
	u := newUnit(importPath)
	names, err := fs.Glob(files, pattern)
	for _, name := range names {
		text, unread := fs.ReadFile(files, name)
		err = errors.Join(err, unread)
		u.add(File{Name: name, Source: text}, false)
	}
	u.check()
	if len(u.typeErrors) > 0 {
		err = u.typeErrors[0]
	}
	if err != nil {
		panic(err)
	}
	return u
}
