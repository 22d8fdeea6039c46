// Package arrayfile reads NumPy's .npy and .npz files and .safetensors files, such as
// embeddings and model weights. It tells them apart by their content.
//
//	weights, shape, err := arrayfile.Load[float32]("model.safetensors", "dense.weight")
//
// An array of any shape is a flat slice in row-major order. Nothing is converted: the slice's elements must be
// of the file's type. Every problem with a file is reported as a *vyre.InputError.
package arrayfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/spelling"
)

// ErrUnknownFormat matches the error for a file that starts like none of the formats.
var ErrUnknownFormat = errors.New("this is not a .npy, .npz or .safetensors file")

// File is an open file of arrays. Several goroutines can read from it at once.
type File struct {
	// MaxBytes is the size of the largest array that may be read. The default is half of the
	// machine's memory.
	MaxBytes int64

	path   string
	arrays map[string]opener
	names  []string
	closer io.Closer
}

// opener reads the header of one array, and leaves its data unread.
type opener func() (storedArray, *diag.Error)

// Array describes an array.
type Array struct {
	// Name is empty in a .npy file, which holds one array.
	Name string
	// Type is one of i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64 and bool.
	// A type that cannot be read is spelled as in the file.
	Type  string
	Shape []int
}

// Open opens a file, and reads only its list of arrays.
func Open(path string) (*File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, withPath(path, unreadable(err))
	}
	if !info.Mode().IsRegular() { // opening a pipe would block
		return nil, diag.At(path, 0, "this is not a regular file", "name a .npy, .npz or .safetensors file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, withPath(path, unreadable(err))
	}
	f, err := NewFile(file, info.Size(), path)
	if err != nil {
		_ = file.Close() // nothing was written to it
		return nil, err
	}
	f.closer = file
	return f, nil
}

// NewFile is like [Open], for the first size bytes of r, such as an embedded file.
// name is the file's name in error messages.
func NewFile(r io.ReaderAt, size int64, name string) (*File, error) {
	if r == nil || size < 0 {
		return nil, diag.At(name, 0, "the reader is nil, or its size is negative", "pass the file's content and its size")
	}
	content := io.NewSectionReader(r, 0, size)
	head, err := io.ReadAll(io.NewSectionReader(content, 0, 64))
	if err != nil {
		return nil, withPath(name, unreadable(err))
	}
	f := &File{path: name, arrays: map[string]opener{}}
	var problem *diag.Error
	switch {
	case bytes.HasPrefix(head, []byte(npyMagic)):
		problem = f.add("", func() (storedArray, *diag.Error) {
			return openNPY(io.NewSectionReader(content, 0, size), size)
		})
	case bytes.HasPrefix(head, []byte(zipMagic)), bytes.HasPrefix(head, []byte(emptyZipMagic)):
		problem = f.listNPZ(content)
	case isSafetensors(head):
		problem = f.listSafetensors(content)
	default:
		problem = unknownFormat(head)
	}
	if problem != nil {
		return nil, withPath(name, problem)
	}
	return f, nil
}

func unknownFormat(head []byte) *diag.Error {
	problem := &diag.Error{Message: ErrUnknownFormat.Error(), Fix: "save the array with numpy.save, or as .safetensors", Err: ErrUnknownFormat}
	switch {
	case len(head) < len(npyMagic):
		problem.Message += ": it is empty or truncated"
	case bytes.HasPrefix(head, []byte("version https://git-lfs")):
		problem.Message += ": it is a Git LFS pointer"
		problem.Fix = "fetch the file itself with `git lfs pull`"
	}
	return problem
}

func (f *File) add(name string, open opener) *diag.Error {
	if f.arrays[name] != nil {
		return diag.New(fmt.Sprintf("two arrays have the name %.80q", name), "save them again, each with its own name")
	}
	f.arrays[name] = open
	f.names = append(f.names, name)
	return nil
}

// Close closes a file that [Open] opened. The arrays that were read from it stay valid.
func (f *File) Close() error {
	if f == nil || f.closer == nil {
		return nil
	}
	return f.closer.Close()
}

// Names lists the arrays.
func (f *File) Names() []string { return slices.Clone(f.names) }

// Describe returns an array's type and shape without reading its data. Here and
// elsewhere, the empty name stands for a file's only array.
func (f *File) Describe(name string) (Array, error) {
	s, err := f.open(name)
	return s.Array, err
}

func (f *File) open(name string) (storedArray, error) {
	if f == nil || len(f.names) == 0 {
		return storedArray{}, diag.New("the file is not open", "open it with arrayfile.Open")
	}
	if name == "" && len(f.names) == 1 {
		name = f.names[0]
	}
	open := f.arrays[name]
	if open == nil {
		return storedArray{}, withPath(f.path, f.missingArray(name))
	}
	s, problem := open()
	if problem != nil {
		return storedArray{}, f.arrayError(name, problem)
	}
	s.Name = name
	return s, nil
}

// missingArray returns the error for a name that the file does not have.
func (f *File) missingArray(name string) *diag.Error {
	const mostShown = 10
	list := fmt.Sprintf("%.80q", f.names[:min(len(f.names), mostShown)])
	if len(f.names) > mostShown {
		list += " and more"
	}
	switch {
	case name == "":
		return diag.New(fmt.Sprintf("the file holds %d arrays: %s", len(f.names), list), "name one of them as the key")
	case f.names[0] == "":
		return diag.New(fmt.Sprintf("there is no array %.80q: a .npy file holds one, with no name", name), "leave the key out")
	}
	return diag.New(fmt.Sprintf("there is no array %.80q among %s", name, list), fmt.Sprintf("did you mean %.80q?", spelling.Nearest(name, f.names)))
}

// arrayError adds the file's path and an array's name to a problem.
func (f *File) arrayError(name string, problem *diag.Error) error {
	if name != "" {
		problem.Message = fmt.Sprintf("array %.80q: %s", name, problem.Message)
	}
	return withPath(f.path, problem)
}

func withPath(path string, problem *diag.Error) error {
	problem.File = path
	return problem
}

func unreadable(err error) *diag.Error {
	if inPath, ok := errors.AsType[*fs.PathError](err); ok {
		return &diag.Error{Message: "cannot read the file: " + inPath.Err.Error(), Fix: "correct its path or its permissions", Err: err}
	}
	return &diag.Error{Message: "the file is damaged or truncated: " + err.Error(), Fix: fixCopyAgain, Err: err}
}

const fixCopyAgain = "copy or download the whole file again"
