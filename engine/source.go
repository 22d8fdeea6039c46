package engine

import (
	"io/fs"

	"github.com/vyre-runtime/vyre/engine/internal/gofiles"
	"github.com/vyre-runtime/vyre/engine/internal/gofront"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// FromGoFS is [FromGo] for a kernel that spans several files of one package. The
// name is a folder's in fsys, or that of the file with the kernel, which may then use
// what the files beside it declare. Errors and traps call that folder or file shown.
//
// The files can hold any other code that parses: only what the kernel uses has to
// build, and be in the subset.
func FromGoFS(shown string, fsys fs.FS, name, entry string) (*Program, error) {
	if fsys == nil {
		return nil, diag.New("the file system is nil", "pass an embed.FS, or os.DirFS of a folder")
	}
	files, err := gofiles.Read(fsys, name, shown)
	if err != nil {
		return nil, err
	}
	return fromGoFiles(files, entry)
}

func fromGoFiles(files []gofront.File, entry string) (*Program, error) {
	k, file, err := gofront.Compile(files, entry)
	if err != nil {
		return nil, err
	}
	return fromTree(file, k), nil
}
