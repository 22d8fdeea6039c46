package ptxstore

import (
	"encoding/hex"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"time"
)

// Kind is what a file of the store is.
type Kind string

// The kinds of file.
const (
	// Entry is stored PTX.
	Entry Kind = "entry"
	// SetAside is an entry that was found damaged, and is kept for inspection.
	SetAside Kind = "set_aside"
	// Temporary is an entry being written, or one whose writer crashed.
	Temporary Kind = "temporary"
)

// File is one file of the disk tier.
type File struct {
	Kind  Kind
	Key   Key
	Path  string
	Bytes int64
	// Used is when it was last written or, to within a minute, read.
	Used time.Time
}

// List returns the store's files in the order of their paths. It carries on after an error, and returns the
// first error with the files that it could list.
func (s *Store) List() ([]File, error) {
	failures := firstFailure{op: "list"}
	files := s.list(&failures)
	return files, failures.err
}

// Verify checks an entry, and changes nothing. The error for one whose bytes are
// wrong matches [ErrDamaged]. An entry that has gone since it was listed passes.
func (s *Store) Verify(f File) error {
	_, err := s.read(f.Path, f.Key)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	failure := &Error{Op: "read", Path: f.Path, Err: err}
	if errors.Is(err, ErrDamaged) {
		failure.fix = "remove it with `vyre-runtime cache prune`; it is lowered again when needed"
	}
	return failure
}

// Remove deletes a file that [Store.List] returned.
func (s *Store) Remove(f File) error {
	failure := firstFailure{op: "remove"}
	failure.note(f.Path, s.files.Remove(f.Path))
	return failure.err
}

// firstFailure keeps the first error of an operation on many files, so that the operation can carry on.
type firstFailure struct {
	op  string
	err error
}

// note records err if it is the first failure, and reports whether the step succeeded. A missing file counts as
// success, since other processes prune too.
func (f *firstFailure) note(path string, err error) bool {
	failed := err != nil && !errors.Is(err, fs.ErrNotExist)
	if failed && f.err == nil {
		f.err = &Error{Op: f.op, Path: path, Err: err}
	}
	return !failed
}

// list returns the store's own files. Anything else under the root is left out, and is never touched.
func (s *Store) list(failures *firstFailure) (files []File) {
	if s.root == "" {
		return nil
	}
	folders, err := s.files.ReadDir(s.root)
	failures.note(s.root, err)
	for _, folder := range folders {
		if !folder.IsDir() || !ownFolder.MatchString(folder.Name()) {
			continue
		}
		folderPath := filepath.Join(s.root, folder.Name())
		children, err := s.files.ReadDir(folderPath)
		failures.note(folderPath, err)
		for _, child := range children {
			if child.IsDir() || !ownFile.MatchString(child.Name()) {
				continue
			}
			path := filepath.Join(folderPath, child.Name())
			info, err := s.files.Stat(path)
			failures.note(path, err)
			if err == nil {
				files = append(files, fileAt(path, info))
			}
		}
	}
	return files
}

func fileAt(path string, info fs.FileInfo) File {
	f := File{Kind: Entry, Path: path, Bytes: info.Size(), Used: info.ModTime()}
	_, _ = hex.Decode(f.Key[:], []byte(filepath.Base(path)[:2*len(f.Key)])) // the name has matched ownFile
	switch {
	case strings.HasSuffix(path, damagedSuffix):
		f.Kind = SetAside
	case strings.HasSuffix(path, ".tmp"):
		f.Kind = Temporary
	}
	return f
}
