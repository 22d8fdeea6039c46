package kernels

import (
	"embed"
	"io"
	"io/fs"
	"strings"
)

//go:embed *.go
var files embed.FS

// Algorithm names a [walker].
type Algorithm string

// The algorithms.
const (
	Search     Algorithm = "search"
	Paths      Algorithm = "paths"
	Components Algorithm = "components"
)

// Source is the package's files, made ready to compile one kernel.
type Source struct {
	// Algorithm is empty unless the entry is a method of [launch].
	Algorithm Algorithm
	Entry     string
}

// Open implements [fs.FS].
func (s Source) Open(name string) (fs.File, error) {
	file, err := files.Open(name)
	if err != nil || name != "pattern.go" || s.Algorithm == "" {
		return file, err
	}
	pattern, err := io.ReadAll(file)
	text := strings.NewReplacer(string(Search), string(s.Algorithm), "Sparse", s.Entry).Replace(string(pattern))
	return rewritten{file, strings.NewReader(text)}, err
}

type rewritten struct {
	fs.File
	text io.Reader
}

func (r rewritten) Read(p []byte) (int, error) { return r.text.Read(p) }
