package gofiles

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
)

func TestRead(t *testing.T) {
	fsys := fstest.MapFS{
		"k/a.go": {}, "k/b.go": {}, "k/a_test.go": {}, "k/_old.go": {}, "k/.#a.go": {}, "k/notes.txt": {}, "k/sub.go/c.go": {},
		"odd/a.go": {}, "odd/pipe.go": {Mode: fs.ModeNamedPipe}, "empty/notes.txt": {},
	}
	for name, want := range map[string]string{
		"k":        "[{in/k/a.go [] false} {in/k/b.go [] false}]",
		"k/b.go":   "[{in/k/b.go [] false} {in/k/a.go [] true}]",
		"odd/a.go": "[{in/odd/a.go [] false}]",
		"odd":      "in/odd/pipe.go: it is not a regular file",
		"empty":    "in/empty: the folder has no Go files",
		"missing":  "in/missing: cannot read the kernel",
	} {
		files, err := Read(fsys, name, "in/"+name)
		got := fmt.Sprint(files)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
