package kernels

import (
	"embed"
	"io/fs"
)

//go:embed *.go *.txt
var files embed.FS

// Source is the package's files, with the algorithm of that name chosen.
type Source string

// The algorithms.
const (
	Search     Source = "chosen.go"
	Paths      Source = "chosen_paths.txt"
	Components Source = "chosen_components.txt"
)

// Open implements [fs.FS].
func (s Source) Open(name string) (fs.File, error) {
	if name == string(Search) {
		name = string(s)
	}
	return files.Open(name)
}
